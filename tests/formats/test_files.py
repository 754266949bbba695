"""`streamer replay` on files: WePS-3's layouts, bad lines, and the options that say how to read."""

import gzip

import pytest
from conftest import ROOT, read_lines, shared, streamer

from streamer.formats import PostFile, Problems, read_companies
from streamer.model import Router

ORGANISATIONS = (
    "queryTerm\tentity\tkind\turl\nApple \tApple_Inc\t\thttp://apple.com\nJaguar\tjaguar\t\thttp://j.example\n"
)
TRIAL_ORGANISATIONS = "apple_inc\tApple\ten\tcomputers\thttp://apple.com\njaguar\tJaguar\ten\tcars\thttp://j.example\n"
TWEETS = ['apple\t0\t11\t"New mac http://bit.ly/a.', "Apple_Inc\t1\t12\tpie", "Jaguar \t0\t13\tfast car"]
LABELS = ["TRUE", "FALSE", "UNKNOWN"]


def replay(*words, **options):
    return streamer("replay", "--method", "active", *words, **options)


def read_weps(tweets, organisations):
    problems = Problems(print)
    posts = list(PostFile(tweets).posts(Router(read_companies(organisations)).resolve, problems))
    assert not problems.count
    return posts


@pytest.mark.parametrize(
    ("ending", "organisations", "labels"),
    [
        ("\t{}\t5\t0\t0\tTRUE", ORGANISATIONS, [True, None, False]),
        ("\t{}", TRIAL_ORGANISATIONS, [True, None, False]),
        ("", ORGANISATIONS, [None] * 3),
        ("\t", ORGANISATIONS, [None] * 3),
    ],
)
def test_each_weps_layout_is_read_with_its_table_and_dealt_out_in_turn(tmp_path, ending, organisations, labels):
    lines = (f"{tweet}{ending.format(label)}\n" for tweet, label in zip(TWEETS, LABELS, strict=True))
    (tmp_path / "tweets.tsv").write_text("".join(lines))
    (tmp_path / "organizations.txt").write_text(organisations)
    (tmp_path / "short2long_url_table.tsv").write_text("short\tlong\nhttp://bit.ly/a\thttp://apple.com/mac\n")
    posts = {post.id: post for post in read_weps(tmp_path / "tweets.tsv", tmp_path / "organizations.txt")}
    assert [(posts[id_].company, posts[id_].label) for id_ in ("11", "13", "12")] == list(
        zip(["apple_inc", "jaguar", "apple_inc"], labels, strict=True)
    )
    assert (posts["11"].text, posts["11"].links) == ('"New mac http://bit.ly/a.', ("http://apple.com/mac",))


@pytest.mark.parametrize(
    ("tweets", "organisations", "count", "shipped"),
    [
        ("training/weps-3_task-2_training.tsv", "training/weps-3_task-2_organizations.txt", 16_408, "training"),
        ("test/weps-3_task-2_test.tsv", "test/weps-3_task-2_organizations.txt", 22_490, "test"),
        ("trial/data_Weps3_Task2_Trial.txt", "trial/organizations_WEPS3_Task2_Trial.txt", 2297, None),
    ],
)
def test_the_weps_release_is_read_whole_with_companies_interleaved(tweets, organisations, count, shipped):
    release = shared("data/weps3-release")
    posts = read_weps(release / tweets, release / organisations)
    assert len(posts) == count
    assert len({post.company for post in posts[:20]}) == 20
    if shipped:
        assert len(read_weps(release / tweets, ROOT / f"config/weps3-{shipped}.toml")) == count


def test_an_orm_output_is_a_run_file_for_the_official_scorer(tmp_path, companies):
    (tweets := tmp_path / "tweets.tsv").write_text(
        "Apple\t0\t11\tnew  iphone\nApple\t1\t12\tpie\nOrange\t0\t13\tpeel\n"
    )
    replay(tweets, "--companies", companies, "--out", tmp_path / "run.orm")
    assert (tmp_path / "run.orm").read_text() == (
        "Apple\t0\t11\tnew iphone\tTRUE\nOrange\t0\t13\tpeel\tFALSE\nApple\t1\t12\tpie\tFALSE\n"
    )


def test_bad_lines_are_reported_counted_and_skipped_and_the_status_shows_it(companies):
    lines = 'oops\n{"text": "apple pie"}\n\n{"text": "apple", "company": "aple"}\n{"text": "rain"}\n{"text": "cut'
    done = replay("-", "--companies", companies, input=lines, status=1)
    assert [verdict["text"] for verdict in read_lines(done.stdout)] == ["apple pie"]
    for said in ("line 1: not JSON", 'line 4: there is no company "aple"', "line 6: not JSON", "Skipped 3 bad lines"):
        assert said in done.stderr
    assert "1 post mentioned no company" in done.stderr


def test_a_cause_that_repeats_is_counted_but_not_repeated(tmp_path):
    (path := tmp_path / "posts.jsonl").write_text("oops\n" * 100)
    problems = Problems((said := []).append)
    assert not list(PostFile(path).posts(str, problems))
    assert (problems.count, len(said)) == (100, 3)


def test_company_and_text_column_send_every_row_to_one_company(tmp_path, companies):
    (path := tmp_path / "export.csv.gz").write_bytes(gzip.compress(b"id;words\n1;new iphone\n1;orange pie\n;\n;rain\n"))
    done = replay(path, "--companies", companies, "--company", "Apple", "--text-column", "words")
    verdicts = [(each["company"], each["text"]) for each in read_lines(done.stdout)]
    assert verdicts == [("apple", "new iphone"), ("apple", "orange pie"), ("apple", "rain")]


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "--text-column NAME from: id, words"), (["--company", "aple"], '--company: there is no company "aple"')],
)
def test_a_file_that_cannot_be_read_stops_the_run_before_the_output_is_touched(tmp_path, companies, options, message):
    (path := tmp_path / "export.csv").write_text("id,words\n1,apple\n")
    (out := tmp_path / "out.jsonl").write_text("earlier")
    assert message in replay(path, "--companies", companies, "--out", out, *options, status=2).stderr
    assert out.read_text() == "earlier"
