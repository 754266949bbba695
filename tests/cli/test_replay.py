"""`streamer replay`, `review` and `label`, as a user runs them."""

import csv
import json
import os
import signal
import subprocess

import httpx
import pytest
from conftest import STREAMER, read_lines, shared, streamer, wait_for, write_lines
from streams import Stream

from streamer.store import Store

ACTIVE = ("--method", "active")


@pytest.fixture
def posts(tmp_path):
    stream = Stream()
    sides = {"apple iphone ipad": True, "apple pie": False, "orange roaming": True, "orange peel": False}
    records = [
        {"id": f"{turn} {words}", "text": stream.post(words).text, "label": label}
        for turn in range(50)
        for words, label in sides.items()
    ]
    return write_lines(tmp_path / "posts.jsonl", records)


def test_a_verdict_has_its_fields_and_the_posts_other_ones(tmp_path, companies):
    post = {"id": 5, "text": "Apple pie", "author": "a", "lang": "en", "links": ["https://example.com/"], "likes": [3]}
    path = write_lines(tmp_path / "posts.jsonl", [post, post, {"text": "no name here"}])
    done = streamer("replay", path, "--companies", companies, *ACTIVE)
    first, second = read_lines(done.stdout)
    assert first.items() >= (post | {"company": "apple", "related": False}).items()
    assert first["evidence"][0] == {"kind": "keyword", "text": "pie", "weight": -3}
    assert first == second
    assert "1 post" in done.stderr
    assert sorted(each.name for each in tmp_path.iterdir()) == ["companies.toml", "posts.jsonl"]


def test_the_same_seed_gives_the_same_bytes_and_taught_posts_are_not_scored(posts, companies):
    runs = [
        streamer(
            "replay",
            posts,
            "--companies",
            companies,
            "--sample-labels",
            10,
            "--seed",
            seed,
            *ACTIVE,
            env={"PYTHONHASHSEED": hashes},
        )
        for seed, hashes in ((1, "1"), (1, "2"), (2, "1"))
    ]
    assert runs[0].stdout == runs[1].stdout != runs[2].stdout
    taught = [each for each in read_lines(runs[0].stdout) if each["evidence"][0]["kind"] == "label"]
    assert len(taught) == 20
    scored = [each for each in read_lines(runs[0].stdout) if each["company"] == "apple" and each not in taught]
    majority = max(sum(each["label"] is side for each in scored) for side in (True, False)) / 90
    assert ["apple", "100", "50%", "1.000", f"{majority:.3f}"] in [
        line.split()[:5] for line in runs[0].stderr.splitlines()
    ]


def test_a_pipe_that_stays_open_gets_verdicts_and_stops_cleanly(companies):
    command = [STREAMER, "replay", "-", "--companies", companies, *ACTIVE]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        print(json.dumps({"text": "apple iphone"}), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["related"]
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
        assert "1 verdict" in process.stderr.read()


def test_a_reader_that_leaves_early_causes_no_noise(posts, companies):
    reader, writer = os.pipe()
    os.close(reader)
    command = [STREAMER, "replay", posts, "--companies", companies, *ACTIVE]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_replay_that_was_stopped_is_completed_as_if_it_never_had_been(posts, companies, tmp_path, start, number):
    command = ["replay", posts, "--companies", companies, "--sample-labels", 5, *ACTIVE]
    out, state = tmp_path / "out.jsonl", tmp_path / "state"
    process = start(*command, "--state", state, "--out", out, "--rate", 20)
    wait_for(lambda: out.exists() and out.read_text().count("\n") > 30)
    assert process.stop(number) == (-number if number == signal.SIGKILL else 128 + number)
    assert out.read_text().count("\n") < 200
    streamer(*command, "--state", state, "--out", out)
    assert out.read_text() == streamer(*command).stdout


def test_listen_goes_on_serving_when_the_file_ends(posts, companies, start):
    process = start("replay", posts, "--companies", companies, "--listen", "127.0.0.1:0", *ACTIVE)
    wait_for(lambda: "Still serving" in process.log)
    assert process.metric("streamer_verdicts_total", company="apple") == 100
    assert process.metric("streamer_accuracy_ratio", company="apple") == 1
    assert process.metric("streamer_relatedness_ratio", company="apple") == pytest.approx(0.5, abs=0.05)
    assert httpx.get(f"{process.url}/healthz").status_code == 200
    written = process.out
    httpx.post(f"{process.url}/api/uploads", files={"file": ("more.txt", "apple pie")}, timeout=60).raise_for_status()
    wait_for(lambda: process.metric("streamer_verdicts_total", company="apple") == 101)
    assert process.stop(signal.SIGINT) == 0
    assert process.out == written


def test_review_asks_label_teaches_and_the_next_run_follows(tmp_path, companies):
    stream, state = Stream(), ("--state", tmp_path / "state")
    texts = [stream.post(words).text for words in ["apple iphone"] * 30 + ["apple crumble"] * 12]
    posts = write_lines(tmp_path / "posts.jsonl", [{"text": text} for text in texts])
    assert all(
        each["related"]
        for each in read_lines(streamer("replay", posts, "--companies", companies, *ACTIVE, *state).stdout)
    )

    asked = read_lines(streamer("review", *state, "--json", "--per-company", 4).stdout)
    assert [(each["company"], each["label"], "crumble" in each["text"]) for each in asked] == [
        ("apple", None, True)
    ] * 4
    streamer("label", write_lines(tmp_path / "answers.jsonl", [each | {"label": False} for each in asked]), *state)

    again = read_lines(streamer("review", *state, "--json").stdout)
    assert not {each["key"] for each in asked} & {each["key"] for each in again}
    verdicts = read_lines(streamer("replay", posts, *state).stdout)
    answered = [each for each in verdicts if each["key"] in {post["key"] for post in asked}]
    assert [each["probability"] for each in answered] == [0] * 4
    for verdict in verdicts:
        taught = [each["weight"] for each in verdict["evidence"] if each["text"] == "crumble"]
        assert verdict in answered or ("crumble" in verdict["text"]) == (sum(taught) < 0)


def test_an_empty_profile_is_pointed_out(posts, tmp_path):
    (bare := tmp_path / "bare.toml").write_text('[[company]]\nname = "Apple Inc."\nurl = "https://apple.com"')
    assert "profile is empty for apple" in streamer("replay", posts, "--companies", bare, *ACTIVE).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["post.jsonl", "--companies", "companies.toml"], 'post.jsonl: no such file; did you mean "posts.jsonl"?'),
        (["posts.jsonl", "--companies", "company.toml"], 'did you mean "companies.toml"?'),
        (["posts.jsonl"], "--companies"),
        (["posts.jsonl", "--companies", "companies.toml", "--method", "activ"], "active"),
        (["posts.jsonl", "--companies", "companies.toml", "--out", "posts.jsonl"], "overwritten"),
        (["posts.jsonl", "--companies", "companies.toml", "--listen", "9464"], "HOST:PORT"),
        (["posts.jsonl", "--state", "nowhere"], "not a state folder"),
    ],
)
def test_a_mistake_gets_one_line(posts, companies, words, message):
    (line,) = streamer("replay", *words, cwd=posts.parent, status=2).stderr.splitlines()
    assert message in line


def test_every_tweet_of_the_weps3_training_file_gets_a_verdict():
    folder = shared("data/weps3-release/training")
    table, tweets = folder / "weps-3_task-2_organizations.txt", folder / "weps-3_task-2_training.tsv"
    verdicts = read_lines(streamer("replay", tweets, "--companies", table, "--sample-labels", 50, *ACTIVE).stdout)
    assert len(verdicts) == 16_408
    assert len({each["company"] for each in verdicts[:35]}) == 35


def test_an_output_that_is_the_state_or_the_piped_input_is_refused(posts, companies, tmp_path):
    state, before = tmp_path / "state", posts.read_bytes()
    options = "--companies", companies, "--method", "active", "--state", state
    streamer("replay", posts, *options)
    assert "state itself" in streamer("replay", posts, *options, "--out", state / "streamer.sqlite", status=2).stderr
    with posts.open() as piped:
        assert "also an input" in streamer("replay", "-", *options, "--out", posts, stdin=piped, status=2).stderr
    assert posts.read_bytes() == before
    assert streamer("export", "--state", state).stdout


def test_a_replay_that_is_refused_changes_nothing(posts, companies, tmp_path):
    state, other = tmp_path / "state", tmp_path / "other.toml"
    other.write_text('[[company]]\nname = "Other"')
    streamer(
        "replay", posts, "--companies", companies, "--method", "active", "--state", state, "--company", "no", status=2
    )
    assert not state.exists()
    streamer("replay", posts, "--companies", companies, "--method", "active", "--state", state)
    streamer("replay", posts, "--companies", other, "--method", "basic", "--state", state, "--company", "no", status=2)
    with Store(state) as store:
        assert (store.setup().method, len(store.companies())) == ("active", 2)


def test_every_row_gets_its_verdict_and_a_post_is_stored_once(companies, tmp_path):
    (sheet := tmp_path / "in.csv").write_text(
        "text,author\napple pie,ann\nnothing,bo\napple pie,ann\napple iphone,bo\n"
    )
    options = "--companies", companies, "--method", "active", "--state", tmp_path / "state"
    streamer("replay", sheet, sheet, *options, "--out", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["related"] for row in csv.DictReader(file)] == ["FALSE", "", "FALSE", "TRUE"] * 2
    assert len(read_lines(streamer("export", "--state", tmp_path / "state").stdout)) == 2


@pytest.mark.parametrize("method", ["basic", "active", "semantic"])
def test_a_row_of_totals_is_no_mention(tmp_path, companies, encoder, method):
    (sheet := tmp_path / "posts.csv").write_text("author,text,likes\nann,Apple ships a new iPhone,4\nTotal,,4\n")
    done = streamer("replay", sheet, "--companies", companies, "--company", "apple", "--method", method)
    post, totals = read_lines(done.stdout)
    assert (post["related"], totals["related"]) == (True, False)
    assert totals["evidence"][0]["text"] == "the row has no text"
