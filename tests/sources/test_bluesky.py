import pytest
import services
from rig import APPLE, Rig, serving, until

from streamer.errors import ServiceError
from streamer.sources import bluesky
from streamer.sources.bluesky import BlueskySource
from streamer.types import Company

server = serving(services.Bluesky)


def rig_for(server, *companies, **settings):
    return Rig(BlueskySource(base_url=server.url, **{"poll_seconds": 0.01} | settings), *companies)


async def test_every_page_is_delivered_once_across_a_restart(server):
    rig, keys = rig_for(server), [server.add(f"apple {n}") for n in range(130)]
    async with rig.running():
        await rig.has(keys)
    keys += [server.add(f"apple {n}") for n in range(250)]
    async with rig.running():
        await rig.has(keys)
        await rig.settles()
    assert (sorted(rig.keys), rig.gaps, rig.errors) == (sorted(keys), [], [])
    assert b"sesame" not in rig.cursor


async def test_posts_beyond_the_cursors_reach_are_fetched_by_time(server, monkeypatch):
    monkeypatch.setattr(bluesky, "_CURSOR_REACH", 200)
    server.reach, rig = 250, rig_for(server)
    async with rig.running():
        await rig.settles()
    keys = [server.add(f"apple {n}", age=n) for n in range(700)]
    async with rig.running():
        await rig.has(keys)
    assert rig.gaps == []


async def test_a_post_that_reaches_the_index_late_is_found(server):
    async with rig_for(server).running() as rig:
        await rig.has([server.add("apple")])
        await rig.has([server.add("apple, late", age=240)])
    assert len(rig.keys) == 2


async def test_a_refused_second_page_is_an_error_and_is_made_up_for(server):
    keys = [server.add(f"apple {n}") for n in range(150)]
    server.faults += [None, None, (403, b"<html>Forbidden</html>")]
    async with rig_for(server).running() as rig:
        await rig.has(keys)
    assert [str(each) for each in rig.errors] == ["Bluesky answered 403 Forbidden (searching for apple)"]
    assert (len(rig.keys), rig.gaps) == (150, [])


async def test_one_login_serves_through_faults_and_expired_tokens(server):
    async with rig_for(server).running() as rig:
        for _ in range(3):
            await rig.has([server.add("apple")])
            server.faults += ["500", "reset"]
            await until(lambda: not server.faults)
            server.access.clear()
        await rig.has([server.add("apple")])
    assert server.logins == 1


async def test_a_dead_refresh_token_is_tried_once_and_replaced_by_one_login(server):
    async with rig_for(server).running() as rig:
        await rig.has([server.add("apple")])
        server.refresh.clear()
        server.access.clear()
        await rig.has([server.add("apple")])
        await rig.settles()
    assert (server.logins, sum("refreshSession" in each.path for each in server.requests), rig.errors) == (2, 1, [])


async def test_a_wrong_password_is_tried_once_and_then_left_for_long(server, monkeypatch):
    monkeypatch.setenv("BLUESKY_APP_PASSWORD", "sesame-wrong")
    error = await (rig := rig_for(server, APPLE, Company("Orange"))).first_error()
    assert (server.logins, error.retry_after) == (1, 900)
    assert "check the handle and the app password" in str(error)
    assert "sesame" not in str(error)
    with pytest.raises(ServiceError, match="401"):
        await rig.source.check([APPLE])


async def test_each_alias_and_language_is_a_search_of_its_own(server):
    company = Company("Apple", aliases=("apple", "tim cook"), languages=("en", "es"))
    keys = [server.add("apple"), server.add("Tim Cook habla", lang="es")]
    server.add("apple", lang="ja")
    server.add("cook for Tim")
    async with rig_for(server, company).running() as rig:
        await rig.has(keys)
        await rig.settles()
    assert sorted(rig.keys) == keys


async def test_a_broken_post_is_a_gap_and_the_rest_of_its_page_arrives(server):
    key = server.add("apple")
    server.faults += [None, (200, {"posts": [{"uri": "at://a/b/c", "record": {}}, *server.posts]})]
    async with rig_for(server).running() as rig:
        await rig.has([key])
    assert rig.gaps == ["bad post"]
