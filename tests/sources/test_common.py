"""What every live source must do."""

import gzip
import subprocess
import sys
import time
from email.utils import formatdate

import pytest
import services
import trio
from rig import APPLE, Rig, serving, until

from streamer.config import read_config
from streamer.errors import ServiceError, SettingsError
from streamer.formats.records import post_from
from streamer.http import MOST_REPLY, open_service
from streamer.sources import BlueskySource, HackerNewsSource, JetstreamSource, MastodonSource, Outlet, XSource
from streamer.sources.polling import readable
from streamer.types import Company

POLLED = {
    "x": (services.X, XSource, {"max_posts_per_day": 10**6}),
    "bluesky": (services.Bluesky, BlueskySource, {}),
    "hackernews": (services.HackerNews, HackerNewsSource, {}),
    "mastodon search": (services.Mastodon, MastodonSource, {"hashtags": False}),
    "mastodon hashtags": (services.Mastodon, MastodonSource, {"search": False, "token_env": "MASTODON_TOKEN"}),
}
receiver = serving(services.Receiver)
jetstream = serving(services.Jetstream)


@pytest.fixture(params=POLLED)
def polled(request, receiver):
    """A server, and a way to make a rig for it."""
    service, source, defaults = POLLED[request.param]
    with service() as server:
        yield server, lambda **more: Rig(source(base_url=server.url, poll_seconds=0.01, **defaults, **more))


async def test_a_search_survives_every_fault_and_loses_nothing(polled):
    server, make = polled
    keys = [server.add(f"#apple {n}") for n in range(45)]
    async with make(timeout_seconds=0.5).running() as rig:
        for fault in services.FAULTS:
            server.faults += [None, fault]
            keys += [server.add(f"#apple {n}") for n in range(45)]
            await until(lambda: not server.faults)
        await rig.has(keys)
    assert (sorted(rig.keys), rig.gaps) == (sorted(keys), [])
    assert len(rig.errors) >= len(services.FAULTS)


@pytest.mark.parametrize("path", ["/subscribe", services.Jetstream.V2], ids=["v1", "v2"])
async def test_jetstream_survives_every_fault_and_loses_nothing(jetstream, path):
    rig = Rig(JetstreamSource(base_url=jetstream.url + path, timeout_seconds=0.5))
    rig.cursor = b"%d" % (time.time() * 1e6)
    keys = [jetstream.add(f"post {n}") for n in range(300)]
    jetstream.faults += [*services.FAULTS, *(each for fault in services.FAULTS for each in (None, fault))]
    async with rig.running():
        await rig.has(keys)
    assert (set(rig.keys), rig.gaps, len(jetstream.faults)) == (set(keys), [], 0)


async def test_json_of_another_shape_is_a_fault_and_not_an_empty_result(polled):
    server, make = polled
    server.faults.append((200, {"hello": "world"}))
    assert "check `base_url`" in str(await make().first_error())


async def test_a_429_says_when_to_come_back_in_the_services_own_headers(polled):
    server, make = polled
    server.faults.append((429, {}, server.limit_headers(time.time() + 600)))
    assert 500 < (await make().first_error()).retry_after <= 601


async def test_a_used_up_rate_limit_is_waited_out_before_it_is_hit(polled):
    server, make = polled
    server.headers = server.limit_headers(reset := time.time() + 0.3)
    async with make().running():
        await until(lambda: len(server.requests) > 1)
    assert server.requests[1].at > reset - 0.05


async def test_companies_can_change_while_it_runs(polled):
    server, make = polled
    async with make().running() as rig:
        await rig.has([server.add("#apple")])
        rig.companies = [Company("Orange")]
        await rig.has([server.add("#orange")])
        dropped = server.add("#apple")
        await rig.settles()
    assert dropped not in rig.keys
    assert b"apple" not in rig.cursor


async def test_a_broken_post_that_every_poll_shows_is_one_gap():
    events, counted = trio.open_memory_channel(5)
    outlet = Outlet("source", tuple, None, None, events)
    for _ in range(3):
        assert await readable(outlet, post_from, [{"id": 1}]) == []
    assert counted.statistics().current_buffer_used == 1


async def test_a_redirect_is_not_followed(polled, receiver):
    server, make = polled
    server.faults.append((307, b"", {"Location": receiver.url}))
    assert "redirects are not followed" in str(await make().first_error())
    assert receiver.requests == []


async def test_a_proxy_never_sees_loopback_traffic(polled, receiver, monkeypatch):
    server, make = polled
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", receiver.url)
    await make().source.check([APPLE])
    assert (bool(server.requests), receiver.requests) == (True, [])


@pytest.mark.parametrize("value", ["", "sesame wrong\nline"])
async def test_check_fails_in_one_line_without_the_secret(polled, monkeypatch, value):
    _, make = polled
    if isinstance(make().source, HackerNewsSource):
        pytest.skip("it needs no credential")
    for name in services.CREDENTIALS:
        monkeypatch.setenv(name, value)
    with pytest.raises((SettingsError, ServiceError)) as raised:
        await make().source.check([APPLE])
    assert ("is not set; it must hold" in str(raised.value)) == (not value)
    assert "sesame" not in str(raised.value)


async def test_a_token_pasted_in_place_of_its_variable_is_not_repeated(receiver):
    with pytest.raises(SettingsError, match="must name an environment variable") as raised:
        await XSource(base_url=receiver.url, token_env="AAAAsesame%3D").check([])
    assert "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ('[[source]]\nkind = "x"\nbase_url = "http://x.invalid"', "must start with https://"),
        ('[[source]]\nkind = "bluesky"\nbase_url = "https://me:sesame@b.invalid"', "come from the environment"),
        ('[[source]]\nkind = "mastodon"\nbase_url = "toots.invalid"', "must be a whole URL"),
        ('[[source]]\nkind = "mastodon"', "base_url"),
        ('[[source]]\nkind = "jetstream"\nbase_url = []', "must be a whole URL"),
        ('[[source]]\nkind = "x"\ntoken = "sesame"', 'did you mean "token_env"'),
        ('[[sink]]\nkind = "webhook"', "give either `url`"),
        ('[[sink]]\nkind = "webhook"\nurl = "http://w.invalid"\ntoken_env = "T"', "must start with https://"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused_with_their_line(tmp_path, table, problem):
    (path := tmp_path / "streamer.toml").write_text(f'[[company]]\nname = "Apple"\n{table}\n')
    with pytest.raises(SettingsError, match=rf"line \d: .*{problem}") as raised:
        read_config(path)
    assert "sesame" not in str(raised.value)


async def test_a_reply_that_unpacks_past_the_limit_is_refused(receiver):
    receiver.faults.append((200, gzip.compress(b" " * (2 * MOST_REPLY), 1), {"Content-Encoding": "gzip"}))
    async with open_service("it", receiver.url, 30) as service:
        with pytest.raises(ServiceError, match="over 16,000,000 bytes"):
            await service.json("/", None)


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [(lambda: "120", 120, 120), (lambda: formatdate(time.time() + 600, usegmt=True), 500, 600)]
    + [(lambda text=text: text, wait, wait) for text, wait in [("soon", 0), ("-5", 0), ("nan", 0), ("999999", 3600)]],
)
async def test_retry_after_is_read_in_both_forms_and_bounded(receiver, header, least, most):
    receiver.faults.append((503, b"", {"Retry-After": header()}))
    async with open_service("it", receiver.url, 30) as service:
        with pytest.raises(ServiceError) as raised:
            await service.json("/", None)
    assert least <= raised.value.retry_after <= most


def test_a_replay_does_not_pay_for_the_network_libraries():
    code = "import sys, streamer.sources, streamer.sinks; print({'httpx', 'wsproto', 'selectolax'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
