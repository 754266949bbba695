import json
import time

import pytest
import services
import trio
from rig import Rig, serving, until
from wsproto.frame_protocol import Opcode

from streamer.errors import ServiceError
from streamer.sources.jetstream import JetstreamSource
from streamer.types import Company

server = serving(services.Jetstream)
both_versions = pytest.mark.parametrize("path", ["/subscribe", services.Jetstream.V2], ids=["v1", "v2"])


def rig_for(server, path="", ago=1, **settings):
    """It was last connected `ago` seconds before."""
    rig = Rig(JetstreamSource(**{"base_url": server.url.replace("http", "ws") + path} | settings))
    rig.cursor = b"%d" % ((time.time() - ago) * 1e6)
    return rig


@both_versions
async def test_posts_deletions_and_closed_accounts_are_delivered_in_batches(server, path):
    keys = [server.add(f"post {n}") for n in range(300)]
    server.delete(keys[0])
    server.set_account("did:plc:resting", "deactivated")
    server.set_account("did:plc:gone", "deleted")
    async with rig_for(server, path).running() as rig:
        await until(lambda: len(rig.deleted) == 2)
    assert (rig.keys, rig.deleted, rig.errors) == (keys, [keys[0], "bluesky:at://did:plc:gone/"], [])
    assert rig.outlet.successes < 100


async def test_a_first_start_begins_at_the_live_end(server):
    server.add("before")
    async with Rig(JetstreamSource(base_url=server.url)).running() as rig:
        await until(lambda: server.connections)
        await rig.has([key := server.add("after")])
    assert rig.keys == [key]


async def test_a_silent_socket_is_left_for_another_host_and_resumed_by_time(server):
    with services.Jetstream(sharing=server) as other:
        urls = (server.url + server.V2, other.url + other.V2)
        async with rig_for(server, base_url=urls, timeout_seconds=1).running() as rig:
            await rig.has([server.add("first")])
            server.silent = True
            await until(lambda: rig.errors)
            await rig.has([server.add("second")])
        assert "sent nothing for 1 s" in str(rig.errors[0])
        assert int(other.requests[0].params["cursor"]) > 10**15


async def test_an_event_out_of_order_is_not_lost_to_a_reconnection(server):
    rig = rig_for(server)
    async with rig.running():
        await rig.has([server.add("on time")])
    late = server.add("stamped earlier, sent later", age=3)
    async with rig.running():
        await rig.has([late])
    assert json.loads(rig.cursor)["time"] == server.posts[0]["time_us"]


async def test_connections_that_each_break_within_the_rewind_still_get_on(server):
    keys = [server.add(f"post {n}") for n in range(100)]
    server.faults += [None, "cut off"] * 30
    async with rig_for(server).running() as rig:
        await rig.has(keys)
    assert server.faults


@both_versions
async def test_a_stop_longer_than_the_stream_keeps_is_one_gap(server, path):
    server.add("out of reach", age=40 * 3600)
    async with rig_for(server, path, ago=48 * 3600).running() as rig:
        await rig.has([key := server.add("in reach", age=3600)])
        await rig.has([server.add("live")])
    assert (rig.keys[0], rig.gaps) == (key, ["too old"])


async def test_an_event_that_is_always_garbled_is_tried_again_and_then_is_a_gap(server):
    server.add("garbled")
    server.posts[0]["raw"] = '{"did": "did:plc:'
    async with rig_for(server).running() as rig:
        await rig.has([server.add("next")])
    assert (len(rig.errors), rig.gaps) == (1, ["bad post"])


async def test_two_events_that_are_garbled_alike_are_each_fetched_again(server):
    async with rig_for(server).running() as rig:
        for _ in range(2):
            await rig.has([server.add("sound")])
            await rig.has([server.add("garbled", once='{"did"')])
    assert (len(rig.errors), rig.gaps) == (2, [])


async def test_large_and_odd_records_do_not_break_the_stream(server):
    keys = [server.add("large", padding="x" * 500_000), server.add("half an emoji \ud83d", facets=7, embed=[None])]
    server.add(None)
    async with rig_for(server).running() as rig:
        await rig.has([*keys, server.add("next")])
    assert (rig.posts[1].text, rig.errors, rig.gaps) == ("half an emoji \ufffd", [], ["bad post"])


async def test_an_event_past_the_size_limit_ends_the_connection(server):
    server.add("huge", padding="x" * 2_100_000)
    assert "code 1009" in str(await rig_for(server).first_error())


async def test_a_ping_is_answered(server):
    server.ping = b"still there?"
    async with rig_for(server).running() as rig:
        await rig.has([server.add("after the pong")])
    assert server.pong == (Opcode.PONG, server.ping)


async def test_check_waits_for_an_event_from_any_host(server):
    async def post_once_connected():
        await until(lambda: server.connections)
        server.add("hello")

    with services.Jetstream() as down:
        down.faults += ["503", "503"]
        with pytest.raises(ServiceError, match="answered 503"):
            await JetstreamSource(base_url=down.url).check([])
        async with trio.open_nursery() as nursery:
            nursery.start_soon(post_once_connected)
            assert "is sending events" in await JetstreamSource(base_url=(down.url, server.url)).check([])


async def test_version_2_goes_on_from_its_exact_place_on_the_same_host(server):
    server.add("an hour ago", age=3000)
    with services.Jetstream(sharing=server) as other:
        rig = rig_for(server, base_url=(other.url + other.V2, server.url + server.V2))
        other.faults.append("503")
        async with rig.running():
            await rig.has(keys := [server.add("first")])
        keys.append(server.add("while it was stopped"))
        async with rig.running():
            await rig.has(keys)
        assert (rig.keys, server.requests[-1].params["cursor"], len(other.requests)) == (keys, "2", 1)


async def test_a_replay_of_old_events_is_no_progress_but_a_flaky_link_gets_through_it(server):
    for n in range(200):
        server.add(f"old {n}", age=3000 - n)
    server.faults += [None, "cut off"] * 20
    async with rig_for(server, server.V2).running() as rig:
        await until(lambda: b'"seq":200' in rig.cursor)
        assert (rig.outlet.successes, rig.keys) == (0, [])
        await rig.has([server.add("new")])


async def test_a_place_that_the_host_has_forgotten_is_a_gap(server):
    async with rig_for(server, server.V2).running() as rig:
        await rig.has([server.add("first")])
    server.now = lambda: time.time() + 40 * 3600
    async with rig.running():
        await rig.has([server.add("much later")])
    assert rig.gaps == ["too old"]


async def test_a_handle_that_a_rule_names_takes_the_place_of_its_did(server):
    server.handles["spam.example.org"] = "did:plc:spam"
    rig = rig_for(server, directory_url=server.url)
    rig.companies = [Company("Apple", reject_authors=("@Spam.example.org", "no_handle"))]
    async with rig.running():
        await rig.has([server.add("apple", did="did:plc:spam"), server.add("apple")])
    assert [post.author for post in rig.posts] == ["spam.example.org", "did:plc:poster"]
