import copy
from contextlib import suppress

import msgspec
import pytest
from conftest import SAMPLE_PAYLOADS, shared
from hypothesis import given
from hypothesis import strategies as st

from streamer.errors import InputError
from streamer.formats.records import parse_json
from streamer.formats.services import posts_in
from streamer.types import Post

SHORT = {"url": "https://t.co/a", "expanded_url": "https://bit.ly/a", "unwound_url": "https://apple.com/q3"}
X_PAGE = {
    "data": [
        {
            "id": "11",
            "text": "Up &amp; up &lt;3 https://t.co/a",
            "author_id": "5",
            "lang": "en",
            "created_at": "2026-03-01T10:00:00.000Z",
            "entities": {"urls": [SHORT | {"title": "Q3 results"}, {"expanded_url": "https://x.com/b/status/9"}]},
            "referenced_tweets": [{"type": "quoted", "id": "9"}],
        }
    ],
    "includes": {"users": [{"id": "5", "username": "trader"}], "tweets": [{"id": "9", "text": "Apple reports today"}]},
    "meta": {"result_count": 1},
}
X_V1 = {
    "id_str": "12",
    "text": "RT @maker: Apple has…",
    "created_at": "Sun Mar 01 10:00:00 +0000 2026",
    "user": {"screen_name": "fan"},
    "retweeted_status": {
        "text": "Apple has…",
        "extended_tweet": {
            "full_text": "Apple has a new Mac",
            "entities": {"urls": [{"expanded_url": "https://a.co"}]},
        },
    },
}
URI = "at://did:plc:a/app.bsky.feed.post/3k"
RECORD = {
    "text": "apple.com/new...",
    "createdAt": "2026-03-01T10:00:00Z",
    "langs": ["de"],
    "facets": [{"features": [{"uri": "https://apple.com/newsroom"}, {"tag": "news"}]}],
    "embed": {"external": {"uri": "https://apple.com/newsroom", "title": "Newsroom"}},
}
VIEW = {"uri": URI, "author": {"handle": "a.test"}, "record": RECORD}
COMMIT = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "3k", "record": RECORD}
EVENT_V1 = {"did": "did:plc:a", "time_us": 1, "kind": "commit", "commit": COMMIT}
EVENT_V2 = {"payload": {"$type": "network.bsky.jetstream.subscribeEvents#commit", "did": "did:plc:a", **COMMIT}}
STATUS = {
    "id": "3",
    "uri": "https://toots.test/3",
    "url": None,
    "language": None,
    "spoiler_text": "Food",
    "account": {"acct": "cook@toots.test"},
    "content": '<p>Pie &amp; <a href="https://toots.test/tags/apple">#<span>apple</span></a><br>now</p><p>'
    '<a href="https://pies.test/a"><span class="invisible">https://</span><span>pies.test/a</span></a></p>',
}
PAYLOADS = [X_PAGE, X_V1, {"posts": [VIEW]}, EVENT_V1, EVENT_V2, [STATUS]]


@pytest.mark.parametrize(("name", "count"), SAMPLE_PAYLOADS)
def test_real_payloads_give_all_their_posts(name, count):
    text, payloads = shared(f"samples/{name}").read_text(), []
    try:
        payloads.append(parse_json(text))
    except InputError:
        for line in text.split("\n"):
            with suppress(InputError):
                payloads.append(parse_json(line))
    posts = [post for payload in payloads for post in posts_in(payload)]
    assert len(posts) == len({post.key for post in posts}) == count
    assert all(post.created_at and post.extra["url"].startswith("https://") for post in posts)


def test_a_post_from_x_has_its_author_links_card_and_quoted_text():
    assert posts_in(X_PAGE) == [
        Post(
            "Up & up <3 https://t.co/a\n\nQ3 results\n\nApple reports today",
            "11",
            author="trader",
            links=("https://apple.com/q3",),
            lang="en",
            created_at="2026-03-01T10:00:00.000Z",
            key="x:11",
            extra={"url": "https://x.com/trader/status/11"},
            parts={"card title": "Q3 results", "quoted post": "Apple reports today"},
        )
    ]


def test_a_v1_repost_has_the_whole_text_and_links_of_its_original():
    [post] = posts_in({"statuses": [X_V1], "search_metadata": {}})
    assert (post.text, post.links) == ("RT @maker: Apple has a new Mac", ("https://a.co",))
    assert post.created_at == "2026-03-01T10:00:00+00:00"


@pytest.mark.parametrize("payload", [VIEW, {"posts": [VIEW]}, {"feed": [{"post": VIEW}]}, EVENT_V1, EVENT_V2])
def test_a_bluesky_post_is_the_same_from_search_and_from_jetstream(payload):
    [post] = posts_in(payload)
    assert (post.key, post.text, post.lang) == (f"bluesky:{URI}", "apple.com/new...\n\nNewsroom", "de")
    assert post.links == ("https://apple.com/newsroom",)
    assert post.extra == {"url": "https://bsky.app/profile/did:plc:a/post/3k"}


def test_mastodons_html_breaks_at_paragraphs_and_never_inside_links_or_hashtags():
    [post] = posts_in({"accounts": [], "hashtags": [], "statuses": [STATUS]})
    assert post.text == "Food\n\nPie & #apple\nnow\n\nhttps://pies.test/a"
    assert (post.key, post.links) == ("mastodon:https://toots.test/3", ("https://pies.test/a",))


def test_a_boost_has_the_text_of_its_original():
    [post] = posts_in({"uri": "https://b.test/1", "content": "", "account": {"acct": "fan"}, "reblog": STATUS})
    assert (post.text, post.author) == (posts_in(STATUS)[0].text, "fan")


def test_a_label_that_was_added_to_a_saved_post_is_kept():
    [post] = posts_in(X_V1 | {"label": "yes", "company": "apple"})
    assert (post.label, post.company) == (True, "apple")


@pytest.mark.parametrize(
    "payload",
    [
        {"meta": {"result_count": 0}},
        {"posts": []},
        EVENT_V1 | {"commit": COMMIT | {"operation": "delete"}},
        EVENT_V1 | {"commit": COMMIT | {"collection": "app.bsky.feed.like"}},
        {"$type": "error", "error": "ConsumerTooSlow"},
    ],
)
def test_a_known_shape_with_no_new_post_is_empty(payload):
    assert posts_in(payload) == []


@pytest.mark.parametrize(
    "payload",
    [
        {"text": "apple", "id": "1440716895355764743", "author_id": "5", "lang": "en"},
        {"text": "apple", "id_str": "1", "user": "me", "data": [{"id": "1"}], "includes": {}},
        {"text": "apple", "uri": URI, "record": 3, "posts": [VIEW]},
        {"text": "apple", "id": 1, "author": "me", "entities": {"urls": [SHORT]}},
        {"data": [{"text": "apple", "id": "1"}]},
        {"posts": [{"text": "apple"}]},
        [{"text": "apple"}],
        *(post.as_dict() for payload in PAYLOADS for post in posts_in(payload)),
        [],
        "apple",
    ],
)
def test_a_users_own_record_is_never_taken_for_a_services(payload):
    assert posts_in(payload) is None


@pytest.mark.parametrize(
    "payload",
    [
        X_PAGE | {"data": [{"id": "1"}]},
        VIEW | {"record": None},
        EVENT_V1 | {"commit": COMMIT | {"record": {"text": "a" * 200_001}}},
        [STATUS, 3],
        STATUS | {"content": "<div>" * 50_000},
    ],
)
def test_a_broken_payload_is_an_input_error(payload):
    with pytest.raises(InputError):
        posts_in(payload)


@given(st.data())
def test_any_damage_gives_posts_that_can_be_stored_or_an_input_error(data):
    for payload in copy.deepcopy(PAYLOADS):
        holder = payload
        while True:
            place = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
            if not isinstance(holder[place], dict | list) or not data.draw(st.integers(0, 3)):
                break
            holder = holder[place]
        holder[place] = data.draw(st.sampled_from([None, 7, True, "", "&#xd800;", [], [None], [[]], {}, {"id": []}]))
        with suppress(InputError):
            posts = posts_in(payload) or []
            assert msgspec.json.decode(msgspec.json.encode(posts), type=list[Post]) == posts
