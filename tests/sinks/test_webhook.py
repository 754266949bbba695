import math
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest
import services
import trio
from rig import APPLE, serving, until

from streamer.actors import open_pipeline
from streamer.errors import ServiceError, SettingsError
from streamer.model import Published
from streamer.recipes import recipe_for
from streamer.sinks import Feed, slack
from streamer.sinks.webhook import WebhookSink, idempotency_key
from streamer.sources import Delivery
from streamer.store import Setup, Store
from streamer.types import Company, Post, Verdict

server = serving(services.Receiver)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "state", create=True) as store:
        store.set_setup(Setup("active"))
        store.set_companies([APPLE, Company("Orange", negative=("peel",))])
        Feed(WebhookSink(name="hook", url="http://127.0.0.1"), store, None, None)
        yield store


async def judge(store, *texts, deleted=()):
    async with open_pipeline(store.journal, recipe_for(store.setup()), store.watchlist()) as pipeline:
        await pipeline.commit(Delivery([Post(text, key=text) for text in texts], deleted))


@asynccontextmanager
async def sending(store, **settings):
    """Runs the sink again after each fault, and gives the faults."""
    sink, errors = WebhookSink(**{"name": "hook"} | settings), []
    events, _ = trio.open_memory_channel(math.inf)

    async def keep_running():
        while True:
            try:
                await sink.run(Feed(sink, store, events, trio.Event()))
            except ServiceError as error:
                errors.append(error)
                await trio.sleep(0.01)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(keep_running)
        yield errors
        nursery.cancel_scope.cancel()


def texts(server):
    return [body["text"] for _, body in server.posts]


async def test_each_verdict_arrives_through_every_fault_in_order_under_one_key(server, store):
    await judge(store, *(sent := [f"apple {n}" for n in range(10)]))
    server.faults += [each for fault in services.FAULTS for each in (None, fault)]
    async with sending(store, url=server.url, token_env="X_BEARER_TOKEN", timeout_seconds=0.5):
        await until(lambda: sent[-1] in texts(server))
    assert [body["text"] for body in dict(server.posts).values()] == sent
    assert len(server.posts) > len(sent)
    assert {each.token for each in server.requests} == {services.TOKEN}


async def test_retry_after_is_passed_on(server, store):
    await judge(store, "apple")
    server.faults.append((429, b"", {"Retry-After": "42"}))
    async with sending(store, url=server.url) as errors:
        await until(lambda: errors)
    assert errors[0].retry_after == 42


async def test_a_verdict_that_alone_is_refused_is_named_and_passed(server, store):
    server.refuses = lambda body: "bad" in body["text"]
    await judge(store, "apple one", "apple bad", "apple two", "apple three")
    async with sending(store, url=server.url) as errors:
        await until(lambda: len(server.posts) == 3)
    assert texts(server) == ["apple one", "apple two", "apple three"]
    [error] = errors
    assert str(error).endswith("400 Bad Request and took others, so these were skipped: apple bad for apple")


async def test_a_receiver_that_refuses_everything_loses_nothing(server, store):
    server.refuses = lambda _: True
    await judge(store, *(sent := [f"apple {n}" for n in range(30)]))
    async with sending(store, url=server.url) as errors:
        await until(lambda: len(errors) > 2)
        server.refuses = lambda _: False
        await until(lambda: len(server.posts) == len(sent))
    assert sorted(texts(server)) == sorted(sent)
    assert "verdicts wait until it takes one" in str(errors[0])


async def test_a_post_deleted_while_the_receiver_is_down_is_not_sent(server, store):
    await judge(store, "apple one", "apple two")
    server.faults += ["503"] * 100_000
    async with sending(store, url=server.url) as errors:
        await judge(store, deleted=["apple one"])
        enough = len(errors) + 1
        await until(lambda: len(errors) > enough)
        server.faults.clear()
        await until(lambda: server.posts)
    assert texts(server) == ["apple two"]


async def test_a_secret_url_is_used_and_never_shown(server, store, monkeypatch):
    monkeypatch.setenv("HOOK", f"{server.url}/sesame/?key=sesame")
    await judge(store, "apple")
    server.faults += [(404, b"no /sesame/"), (302, b"", {"Location": "/sesame/2"}), "reset"]
    async with sending(store, url_env="HOOK") as errors:
        await until(lambda: len(server.posts) == 2)
    shown = [*map(str, errors), await WebhookSink(url_env="HOOK").check()]
    assert (len(errors), "sesame" in str(shown), len(server.posts)) == (3, False, 2)
    assert {(each.path, each.params["key"]) for each in server.requests} == {("/sesame/", "sesame")}


async def test_check_finds_a_missing_or_unsafe_url_and_a_wrong_token(server, monkeypatch):
    with pytest.raises(SettingsError, match="HOOK is not set"):
        await WebhookSink(url_env="HOOK").check()
    monkeypatch.setenv("HOOK", "ftp://127.0.0.1/sesame")
    with pytest.raises(SettingsError, match="the URL in HOOK must be a whole URL"):
        await WebhookSink(url_env="HOOK").check()
    server.faults.append((401, b""))
    with pytest.raises(ServiceError, match="check the token"):
        await WebhookSink(url=server.url).check()


def published(text="apple", company="apple", corrections=0, place=1):
    post = Post(text, author="<@U1>", key="x:1", extra={"url": "https://x.com/a/status/1"})
    return Published(place, Verdict(company, post, 0.9, ()), corrections, 0)


def test_a_correction_and_another_company_have_keys_of_their_own():
    assert idempotency_key(published()) == idempotency_key(published(place=2))
    assert len({idempotency_key(each) for each in (published(), published(corrections=1), published(company="b"))}) == 3


async def test_check_fails_on_an_address_that_is_gone(server):
    for settings, status in (({}, 404), ({"format": "slack"}, 404), ({"format": "slack"}, 403)):
        server.faults.append((status, b""))
        with pytest.raises(ServiceError, match="check the URL"):
            await WebhookSink(url=server.url, **settings).check()


async def test_a_new_sink_starts_from_now_and_hears_only_of_its_companies(server, store):
    await judge(store, "orange before")
    async with sending(store, url=server.url, name="new", companies=("orange",)):
        await until(lambda: store.note("sink new", object))
        await judge(store, "apple after", "orange after")
        await until(lambda: server.posts)
    assert texts(server) == ["orange after"]


async def told_to_slack(store, sent):
    """Adds each message and its time to `sent`, on the virtual clock."""

    async def send(body):
        sent.append((trio.current_time(), body["text"]))

    (stopped := trio.Event()).set()
    feed = Feed(
        WebhookSink(name="hook", url="http://127.0.0.1", format="slack"),
        store,
        trio.open_memory_channel(math.inf)[0],
        stopped,
    )
    await slack.notify(feed, send)
    return [text for _, text in sent]


async def judge_posts(store, posts):
    async with open_pipeline(store.journal, recipe_for(store.setup()), store.watchlist()) as pipeline:
        await pipeline.commit(Delivery(posts))


async def test_slack_gets_copies_as_one_message_even_across_a_restart(store, mock_clock):
    mock_clock.rate = 100
    copies = [
        Post(f"RT @u{n}: Apple opens a shop in Leeds", n, extra={"URL": "https://example.com/1"}) for n in range(250)
    ]
    await judge_posts(store, [*copies[:200], Post("orange peel")])
    (text,) = await told_to_slack(store, [])
    assert text.splitlines() == [
        "About Apple Inc. (50% related), posted 200 times",
        "“RT @u0: Apple opens a shop in Leeds”",
        "Related. No evidence either way.",
        "<https://example.com/1>",
    ]
    await judge_posts(store, copies[200:])
    assert await told_to_slack(store, []) == []


async def test_slack_gets_a_few_posts_one_by_one_a_second_apart_and_a_burst_as_a_digest(store, mock_clock):
    mock_clock.rate, sent = 100, []
    await judge(store, "apple one", "apple two", "apple three")
    assert len(await told_to_slack(store, sent)) == 3
    assert min(later - earlier for (earlier, _), (later, _) in pairwise(sent)) >= 1
    await judge(store, *(f"apple number {n} " + "<" * 5000 for n in range(300)))
    (digest,) = await told_to_slack(store, [])
    assert digest.startswith("300 posts for Apple Inc. (300)")
    assert "The other 295 posts" in digest
    assert len(digest) < 40_000


def test_a_post_cannot_mention_link_or_unfurl_in_slack():
    body = slack.message([[published("<!channel> @here <https://evil.test|*bank*> & co", corrections=1)]], str.title)
    assert body.pop("text").splitlines()[:2] == [
        "Correction: About Apple (90% related)",
        "@&lt;@U1&gt;: “&lt;!channel&gt; @here &lt;https://evil.test|*bank*&gt; &amp; co”",
    ]
    assert body == {"parse": "none", "mrkdwn": False, "link_names": False, "unfurl_links": False, "unfurl_media": False}


async def test_a_slack_message_goes_over_http_and_is_sent_again_after_a_fault(server, store):
    await judge(store, "apple one")
    server.faults.append("503")
    async with sending(store, url=server.url, format="slack") as errors:
        await until(lambda: errors and server.posts)
    assert "“apple one”" in texts(server)[-1]
