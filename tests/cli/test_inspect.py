"""`streamer explain`, `profile`, `export` and `review`."""

import json
import shutil
import subprocess

import pytest
from api_rig import TEXTS, client_of, configured, ok, texts
from conftest import COMPANIES, PATIENCE_SECONDS, at_a_terminal, read_lines, streamer, wait_for, write_lines


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replayed")
    (folder / "companies.toml").write_text(COMPANIES)
    posts = write_lines(folder / "posts.jsonl", [{"text": text} for text in TEXTS])
    streamer(
        "replay", posts, "--companies", folder / "companies.toml", "--method", "active", "--state", folder / "state"
    )
    return folder / "state"


@pytest.fixture
def state(replayed, tmp_path):
    return shutil.copytree(replayed, tmp_path / "state")


def test_explain_needs_only_a_companies_file_and_keeps_text_as_text(companies):
    shown = streamer("explain", "[bold]Apple pie \x1b[2J", "--companies", companies, "--method", "active").stdout
    assert "[bold]Apple pie" in shown
    assert "\x1b" not in shown
    assert "Not about Apple Inc." in shown
    assert any(line.split()[1:] == ["keyword", "pie"] for line in shown.splitlines())


def test_explain_and_profile_use_labels_that_no_daemon_has_learned_yet(state, tmp_path):
    labels = [{"text": f"Apple strudel {n}", "label": False} for n in range(3)] + [{"text": TEXTS[0], "label": True}]
    streamer("label", write_lines(tmp_path / "labels.jsonl", labels), "--state", state)
    (verdict,) = read_lines(streamer("explain", "strudel", "--state", state, "--company", "apple", "--json").stdout)
    assert [each["weight"] < 0 for each in verdict["evidence"] if each["text"] == "strudel"] == [True]
    sources = json.loads(streamer("profile", "Apple Inc.", "--state", state, "--json").stdout)["sources"]
    assert "strudel" in [each["word"] for each in sources["labels"]]


def test_profile_lists_keywords_under_their_sources(companies):
    yours, _, described = streamer("profile", "orange", "--companies", companies).stdout.partition("Description")
    assert "Your keywords" in yours
    assert "peel" in yours
    assert "operator" in described


def test_export_writes_the_selection(state):
    done = streamer("export", "--state", state, "--company", "apple", "--only", "related", "--search", "iphone")
    assert [each["text"] for each in read_lines(done.stdout)] == [TEXTS[0], TEXTS[4]]
    assert "Exported 2 verdicts" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["explain", "a pear"], "--company"),
        (["profile", "aple"], 'did you mean "apple"'),
        (["export", "--out", "state/streamer.sqlite"], "would be overwritten"),
        (["review"], "add --json"),
    ],
)
def test_a_mistake_gets_one_line(state, words, message):
    done = streamer(*words, "--state", state, status=2, cwd=state.parent, stdin=subprocess.DEVNULL)
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_review_prints_one_company_s_posts_to_label(state):
    asked = read_lines(streamer("review", "--state", state, "--json", "--company", "apple", "--per-company", 3).stdout)
    assert [(each["company"], each["label"]) for each in asked] == [("apple", None)] * 3


def test_review_takes_single_keys_and_undo_while_a_daemon_runs(start, state):
    daemon = start("run", configured(state.parent))
    with at_a_terminal("review", "--state", state, "--company", "apple", "--per-company", 3) as (press, review):
        # Yes; undo; F4, which arrives as an escape and "OS", then no; skip; yes; undo that last answer; quit.
        for prompts, keys in enumerate([b"y", b"u", b"\x1bOSN", b"s", b"y", b"u", b"q"], 1):
            shown = press(keys, prompts)
        assert b"Stored 1 label." in review.communicate(timeout=PATIENCE_SECONDS)[1]
    assert b"pun" in shown
    with client_of(daemon) as api:
        (labelled,) = texts(api, only="labelled")
        assert labelled in texts(api, only="unrelated")
        wait_for(lambda: ok(api.get("/api/companies?search=apple"))["companies"][0]["labels"] == 1)
