import pytest
import services
from rig import APPLE, Rig, serving, until

from streamer.errors import ServiceError
from streamer.sources.feed import FeedSource
from streamer.sources.hackernews import HackerNewsSource

server, elsewhere, news = serving(services.Feed), serving(services.Feed), serving(services.HackerNews)


def rig_for(server, **settings):
    return Rig(FeedSource(**{"url": f"{server.url}/feed.xml", "poll_seconds": 0.01} | settings))


async def test_each_entry_comes_once_across_restarts_and_an_unchanged_feed_is_not_sent_again(server):
    keys, rig = [server.add(f"apple {n}", age=9 - n) for n in range(3)], rig_for(server)
    for _ in range(2):
        async with rig.running():
            keys.append(server.add("apple again"))
            await rig.has(keys)
            await rig.settles()
    assert (rig.keys, rig.gaps, rig.errors) == (keys, [], [])
    assert server.requests[-1].headers["if-none-match"] == '"5"'


async def test_a_feed_that_has_turned_over_between_polls_is_a_gap(server):
    server.size, rig = 2, rig_for(server)
    async with rig.running():
        await rig.has([server.add("apple")])
    keys = [server.add(f"apple {n}") for n in range(5)]
    async with rig.running():
        await rig.has(keys[-2:])
        await rig.settles()
    assert rig.gaps == ["too many"]


async def test_a_feed_survives_every_fault_and_loses_nothing(server):
    keys = []
    async with rig_for(server, timeout_seconds=0.5).running() as rig:
        for fault in services.FAULTS:
            server.faults += [fault, fault]
            keys.append(server.add(f"apple {fault}"))
            await until(lambda: not server.faults)
            await rig.has(keys)
    assert (rig.keys, rig.gaps) == (keys, [])


async def test_a_secret_address_shows_in_no_error_post_or_cursor(server, monkeypatch):
    monkeypatch.setenv("ALERT", f"{server.url}/alerts/sesame/1")
    server.posts.append("<item><title>apple</title><link>story.html</link></item>")
    server.faults += ["500", "reset", "not JSON", (302, b"", {"Location": "gopher://sesame"})]
    async with rig_for(server, url=None, url_env="ALERT").running() as rig:
        await until(lambda: rig.posts)
    assert (len(rig.errors), rig.posts[0].links) == (4, (f"{server.url}/story.html",))
    assert "sesame" not in repr((rig.errors, rig.posts, rig.cursor))


async def test_a_redirect_is_followed_but_not_to_another_host_on_this_network(server, elsewhere):
    server.faults.append((301, b"", {"Location": "/moved.xml"}))
    server.add("Apple shares rise")
    server.add("AAPL falls")
    server.add("AAPL rises")
    said = await rig_for(server).source.check([APPLE])
    assert said.startswith('3 posts in the feed, of which 2 mention no company; 2 say "AAPL"')
    server.faults.append((301, b"", {"Location": elsewhere.url.replace("127.0.0.1", "localhost")}))
    with pytest.raises(ServiceError, match="a private address"):
        await rig_for(server).source.check([APPLE])
    assert elsewhere.requests == []


async def test_hacker_news_is_searched_exactly_and_further_back_than_a_query_reaches(news):
    rig = Rig(HackerNewsSource(base_url=news.url, poll_seconds=0.01))
    keys = [news.add("apple", age=9000)]
    async with rig.running():
        await rig.has(keys)
    keys += [news.add(f"Apple {n}", age=(1300 - n) // 3) for n in range(1300)]
    news.add("applied science")
    async with rig.running():
        await rig.has(keys)
        keys.append(news.add("apple, which the crawler found late", age=1200))
        await rig.has(keys)
    assert set(rig.keys) == set(keys)
    assert rig.posts[0].extra == {"url": "https://news.ycombinator.com/item?id=1"}
