import json
import time
from collections import Counter
from types import SimpleNamespace

import pytest
import services
from hypothesis import given
from hypothesis import strategies as st
from rig import APPLE, Rig, serving, until

from streamer.errors import ServiceError
from streamer.http import open_service
from streamer.sources import x as module
from streamer.sources.x import Poller, XSource, queries
from streamer.types import Company

server = serving(services.X)
DAY = 86_400


def rig_for(server, *companies, **settings):
    return Rig(
        XSource(base_url=server.url, **{"poll_seconds": 0.01, "max_posts_per_day": 10**6} | settings), *companies
    )


@pytest.fixture
def clock(server, monkeypatch):
    """A wall clock for the source and the server, which starts at a UTC midnight."""
    clock = SimpleNamespace(now=time.time() // DAY * DAY)
    clock.time = server.now = lambda: clock.now
    monkeypatch.setattr(module, "time", clock)
    return clock


async def poll(rig):
    """One poll by a daemon that has just started."""
    async with open_service("X", rig.source.base_url, 30) as service:
        await Poller(rig.source, service, rig.start()).poll()


async def test_every_page_is_fetched_and_a_restart_buys_nothing_twice(server):
    rig = rig_for(server)
    keys = [server.add(f"apple {n}") for n in range(130)]
    await poll(rig)
    keys += [server.add(f"apple {n}") for n in range(250)]
    await poll(rig)
    await poll(rig)
    assert sorted(rig.keys) == sorted(keys)
    assert len(server.billed) == len(keys)
    assert (rig.posts[0].author, rig.gaps) == ("poster", [])


async def test_a_new_search_goes_back_only_as_far_as_backfill(server):
    keys = [server.add(f"apple {n}") for n in range(100)]
    await poll(rig := rig_for(server, backfill=30))
    assert (sorted(rig.keys), rig.gaps) == (keys[-30:], [])


async def test_a_week_old_since_id_of_a_quiet_search_is_dropped_with_no_gap(server, clock):
    rig, keys = rig_for(server), [server.add("apple")]
    for _ in range(3):
        await poll(rig)
        clock.now += 3 * DAY
    keys.append(server.add("apple again", age=DAY))
    await poll(rig)
    assert (rig.keys, rig.gaps) == (keys, [])
    assert "start_time" in server.requests[-1].params


async def test_a_stop_of_over_a_week_is_a_gap_and_the_rest_is_fetched(server, clock):
    rig, keys = rig_for(server), [server.add("apple")]
    await poll(rig)
    clock.now += 10 * DAY
    server.add("apple, out of reach", age=9 * DAY)
    keys.append(server.add("apple, in reach", age=6 * DAY))
    await poll(rig)
    assert (rig.keys, rig.gaps) == (keys, ["too old"])


async def test_pages_after_a_start_time_keep_that_bound_even_across_a_restart(server, clock):
    await poll(rig := rig_for(server))
    clock.now += 60
    keys = [server.add(f"apple {n}") for n in range(150)]
    server.faults += [None, "503"]
    with pytest.raises(ServiceError, match="503"):
        await poll(rig)
    clock.now += 60
    await poll(rig)
    assert sorted(rig.keys) == keys
    assert len({(each.params["start_time"], each.params.get("since_id")) for each in server.requests[1:]}) == 1


async def test_an_empty_page_with_a_token_is_not_the_end(server):
    key = server.add("apple")
    server.faults.append((200, {"meta": {"result_count": 0, "next_token": f"{2**90}/"}}))
    await poll(rig := rig_for(server))
    assert rig.keys == [key]


async def test_a_token_that_has_gone_stale_starts_the_sweep_again(server):
    keys = [server.add(f"apple {n}") for n in range(15)]
    server.faults += [None, (400, {"errors": [{"parameters": {"next_token": []}, "message": "Invalid"}]})]
    async with rig_for(server).running() as rig:
        await rig.has(keys)
    assert rig.gaps == []


@pytest.mark.parametrize("vocabulary", ["tweet", "post"])
async def test_long_posts_and_quotes_are_whole_and_what_is_only_answered_is_not_bought(server, vocabulary):
    long = "apple & " + "word " * 100 + "end"
    server.add(long, long=True)
    server.add("apple did this", quoted="The whole story")
    server.add("apple, see", quoted=None)
    server.add("apple, yes", replied_to="A question")
    await poll(rig := rig_for(server, vocabulary=vocabulary))
    assert [post.text for post in rig.posts] == [long, "apple did this\n\nThe whole story", "apple, see", "apple, yes"]
    assert len(server.billed) == json.loads(rig.cursor)["spending"]["today"] == 5


async def test_a_page_is_not_lost_when_what_it_quotes_cannot_be_had(server):
    key = server.add("apple did this", quoted="The whole story")
    server.faults += [None, "503"]
    await poll(rig := rig_for(server))
    assert rig.keys == [key]


async def test_languages_are_named_as_x_names_them_both_ways(server):
    for code in ("iw", "in", "zh-TW", "en"):
        server.add("apple", lang=code)
    await poll(rig := rig_for(server, Company("Apple", languages=("he", "id", "zh"))))
    assert [post.lang for post in rig.posts] == ["he", "id", "zh-TW"]


@pytest.mark.parametrize(("status", "kind"), [(429, "usage-capped"), (402, "credits-depleted")])
async def test_spent_credit_pauses_for_long_and_tells_the_operator(server, status, kind):
    server.faults.append((status, {"type": f"https://api.x.com/2/problems/{kind}"}, server.limit_headers(time.time())))
    error = await (rig := rig_for(server)).first_error()
    assert (error.retry_after, rig.capped) == (3600, [True])
    assert "credits or monthly posts are spent" in str(error)


async def test_a_refused_token_never_counts_as_a_success_or_as_spending(server, monkeypatch):
    monkeypatch.setenv("X_BEARER_TOKEN", "sesame-wrong")
    error = await (rig := rig_for(server)).first_error()
    assert "401 Unauthorized: [token] is unknown; check the credentials" in str(error)
    assert (rig.outlet.successes, json.loads(rig.cursor)["spending"]["today"]) == (0, 0)


async def test_a_search_that_is_refused_holds_up_no_other_company(server):
    keys = {server.add("apple"), server.add("orange")}
    server.faults.append((400, {"errors": [{"message": "Bad operator"}]}))
    error = await (rig := rig_for(server, APPLE, Company("Orange"), poll_seconds=77)).first_error()
    assert len(keys & set(rig.keys)) == 1
    assert ("Bad operator (searching for Apple)" in str(error), error.retry_after) == (True, 77)


async def test_languages_narrow_the_search_so_that_others_are_not_billed(server):
    keys = [server.add("apple", lang=lang) for lang in ("en", "es", "ja")]
    await poll(rig := rig_for(server, Company("Apple", aliases=("apple", "$AAPL"), languages=("en-GB", "es"))))
    assert server.requests[0].params["query"] == "(apple OR $AAPL) (lang:en OR lang:es)"
    assert rig.keys == keys[:2]


def test_operators_in_an_alias_stay_text():
    aliases = ('a" OR from:x "', "-apple", "OR", "AT&T", "b\\", "@apple")
    [query] = queries(Company("A", aliases=aliases))
    assert query.text == '("a OR from:x" OR "-apple" OR "OR" OR "AT&T" OR b OR @apple)'


@given(
    st.lists(st.builds(str.__mul__, st.text('a "\\()-é', max_size=8), st.integers(1, 90)), max_size=12),
    st.lists(st.sampled_from(["en", "fr"])),
)
def test_any_aliases_give_balanced_queries_within_the_limit(aliases, languages):
    for query in queries(Company("A", aliases=tuple(aliases), languages=tuple(languages))):
        assert len(query.text) <= 512
        assert query.text.count('"') % 2 == 0
        assert "\\" not in query.text


async def test_aliases_that_overflow_one_query_are_all_searched(server):
    aliases = tuple(f"product number {n}" for n in range(60))
    keys = [server.add(alias) for alias in aliases]
    await poll(rig := rig_for(server, Company("A", aliases=aliases)))
    assert sorted(rig.keys) == keys


async def test_the_cap_is_spread_over_the_day_and_shared_fairly(server, clock):
    """Two busy companies split what a quiet one leaves, and the quiet one loses nothing."""
    rig, quiet = rig_for(server, *map(Company, ("apple", "orange", "jaguar")), max_posts_per_day=1000), []
    midnight = clock.now
    for step in range(72):
        clock.now, server.posts = midnight + step * DAY / 72, server.posts[-300:]
        for name in ["apple"] * 90 + ["orange"] * 30:
            server.add(name)
        quiet.append(server.add("jaguar"))
        await poll(rig)
    bought = Counter(text for _, text in server.billed)
    assert 950 <= bought.total() <= 1000
    assert abs(bought["apple"] - bought["orange"]) <= 40
    assert set(quiet) <= set(rig.keys)
    quarters = Counter((at - midnight) // (DAY / 4) for at, _ in server.billed)
    assert 200 <= min(quarters.values()) <= max(quarters.values()) <= 320
    assert (set(rig.gaps), rig.capped[-1]) == ({"cap"}, True)


@pytest.mark.parametrize("cap", [10, 45, 200])
async def test_the_cap_holds_with_referenced_posts_and_lost_replies_and_opens_the_next_day(server, clock, cap):
    rig, midnight = rig_for(server, max_posts_per_day=cap), clock.now
    for step in range(24):
        clock.now, server.posts = midnight + step * 3600, []
        for _ in range(25):
            server.add("apple", quoted="one", replied_to="two")
        server.faults += ["cut off"] * (step % 3 == 1)
        try:
            await poll(rig)
        except ServiceError:
            continue
    assert 0 < (first_day := len(server.billed)) <= cap
    clock.now += 20 * 3600
    server.faults.clear()
    await poll(rig)
    assert len(server.billed) > first_day


async def test_a_kill_during_a_request_cannot_break_the_cap(server):
    rig = rig_for(server, max_posts_per_day=100)
    for _ in range(20):
        server.add("apple", quoted="one", replied_to="two")
    server.faults += ["time-out"] * 12
    for _ in range(12):
        before = len(server.billed), len(rig.capped)
        async with rig.running():
            await until(lambda: (len(server.billed), len(rig.capped)) != before)  # noqa: B023
    assert 0 < max(Counter(at // DAY for at, _ in server.billed).values()) <= 100


async def test_no_request_starts_just_before_midnight(server, clock, monkeypatch):
    async def sleep(seconds):
        clock.now += seconds

    monkeypatch.setattr(module, "trio", SimpleNamespace(sleep=sleep))
    midnight = clock.now
    clock.now -= 5
    server.add("apple")
    await poll(rig_for(server))
    assert server.billed == [(midnight, "apple")]


async def test_a_clock_that_is_set_back_earns_nothing(server, clock):
    rig = rig_for(server, max_posts_per_day=120)
    for shift in (0, -DAY, DAY, -DAY, DAY):
        clock.now += shift
        for _ in range(40):
            server.add("apple")
        await poll(rig)
    assert len(server.billed) == 20


async def test_check_is_free_and_says_the_most_that_x_can_cost(server):
    server.add("apple")
    assert "1,000 posts and $15.00 a day" in await XSource(base_url=server.url).check([APPLE])
    assert "$5.00 a day, or $150.00 in 30" in await XSource(base_url=server.url, authors=False).check([APPLE])
    assert server.billed == []
