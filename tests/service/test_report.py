import math
import re

import pytest
from conftest import read_lines, streamer

from streamer import Company, Filter, Post, StreamerError
from streamer.model.events import Delete
from streamer.service import Service
from streamer.service import report as reporting
from streamer.service.periods import period
from streamer.store import Store

SHELL = Company("Shell", positive=("fuel",), negative=("beach",))
WEEK = period("2026-03-09", "15 March 2026")


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    before = [Post(f"Shell fuel price {n} today", created_at=f"2026-03-0{2 + n % 7}") for n in range(30)]
    strike = [
        Post(
            f"Shell fuel refinery strike day {n}",
            author="wire",
            links=("https://www.news.example/a",),
            created_at="2026-03-10",
        )
        for n in range(10, 30)
    ]
    usual = [Post(f"Shell fuel price {n} today", created_at="2026-03-15T23:59:00Z") for n in range(40, 55)]
    copies = [
        Post(f"RT @a{n}: <b>Shell</b> fuel leak in the bay", n, author="bot", created_at="2026-03-11")
        for n in range(25)
    ]
    noise = [Post(f"a shell on the beach {n}", created_at="2026-03-09") for n in range(12)]
    late = [Post("Shell fuel later", created_at="2026-03-15T23:00:00-05:00")]
    with Filter([SHELL], "basic", state=(folder := tmp_path_factory.mktemp("state"))) as watch:
        watch.follow([*late, *before, *strike, *usual, *copies, *noise])
    return folder


def report(state, since, until):
    with Store(state) as store:
        return reporting.report(Service(store), SHELL, since, until)


def test_a_week_is_counted_by_the_posts_own_dates_against_the_week_before(state):
    found = report(state, *WEEK)
    assert (found.now.mentions, found.now.noise) == ([0, 20, 25, 0, 0, 0, 15], [12, 0, 0, 0, 0, 0, 0])
    assert found.before.mentions == [5, 5, 4, 4, 4, 4, 4]
    assert (found.stories[0].copies, found.distinct) == (25, 36)
    assert (found.authors, found.sites) == ([("wire", 20), ("bot", 1)], [("news.example", 20)])
    rising = " ".join(each.word for each in found.rising).split()
    assert "strike" in rising
    assert {"price", "leak", "beach", "shell"}.isdisjoint(rising)


def test_open_ends_reach_all_stored_posts_and_an_empty_range_has_none(state):
    assert sum(report(state, -math.inf, math.inf).now.mentions) == 91
    assert sum(report(state, WEEK[0], math.inf).before.mentions) == 30
    for since, until in (("2020-01-01", "2020-01-31"), ("", "2020-01-31"), ("2999-01-01", "")):
        assert sum(report(state, *period(since, until)).now.mentions) == 0


def test_a_large_range_is_sampled_and_scaled(state, monkeypatch):
    monkeypatch.setattr(reporting, "_MOST_READ", 30)
    found = report(state, *WEEK)
    assert (found.sample, sum(found.now.mentions)) == (30, 60)
    assert found.stories[0].copies == pytest.approx(25, abs=10)


def test_a_deleted_post_counts_on_its_day_but_is_not_listed(tmp_path):
    with Filter([SHELL], "basic", state=tmp_path) as watch:
        watch.follow([Post("Shell fuel secret", key="x:1", created_at="2026-03-10")])
    with Store(tmp_path) as store:
        Service(store).send([("shell", Delete("x:1"))])
    found = report(tmp_path, *WEEK)
    assert (found.now.mentions[1], found.stories) == (1, [])


def test_the_commands_write_one_file_that_loads_nothing_and_an_export_of_the_same_posts(state, tmp_path):
    range_ = ["--state", state, "--since", "2026-03-09", "--until", "2026-03-15"]
    assert "60 mentions" in streamer("report", *range_, "--out", tmp_path / "week.html").stderr
    html = (tmp_path / "week.html").read_text()
    assert all(each in html for each in ("9 March 2026 to 15 March 2026", "+100%", "&lt;b&gt;Shell", "This is a guess"))
    assert (html.count("<svg"), re.findall(r"<script|<link|src=|url\(", html)) == (2, [])
    assert len(read_lines(streamer("export", *range_, "--only", "related").stdout)) == 60


@pytest.mark.parametrize(
    ("since", "until", "message"),
    [("03/04/2026", "", "either way round"), ("soon", "", "not a date"), ("2026-03-09", "2026-03-08", "before it")],
)
def test_a_range_that_is_unclear_is_refused(since, until, message):
    with pytest.raises(StreamerError, match=message):
        period(since, until)
