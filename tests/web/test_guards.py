"""What the server refuses, on loopback servers that these tests start."""

import signal
import time

import httpx
import pytest
from api_rig import client_of, configured
from conftest import PATIENCE_SECONDS, Process, wait_for, write_lines

from streamer.errors import SettingsError
from streamer.store import Store
from streamer.types import Post
from streamer.web import Listener
from streamer.web.guard import MOST_BODY
from streamer.web.rendering import see
from streamer.web.signin import Sessions

TOKEN = "a-token-for-these-tests"
PAGE = {"Accept": "text/html"}


def served(folder, token):
    process = Process(folder, ["run", configured(folder)], {"STREAMER_TOKEN": token})
    try:
        with client_of(process) as client:
            yield client
    finally:
        process.stop(signal.SIGKILL)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    yield from served(tmp_path_factory.mktemp("plain"), "")


@pytest.fixture(scope="module")
def _guarded(tmp_path_factory):
    yield from served(tmp_path_factory.mktemp("guarded"), TOKEN)


@pytest.fixture
def guarded(_guarded):
    _guarded.cookies.clear()
    return _guarded


@pytest.mark.parametrize(("token", "message"), [("", "needs a token"), ("short", "easy to guess")])
def test_an_address_beyond_loopback_is_refused_without_a_good_token(monkeypatch, token, message):
    monkeypatch.setenv("STREAMER_TOKEN", token)
    with pytest.raises(SettingsError, match=message):
        Listener.check("0.0.0.0:0", "STREAMER_TOKEN")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ],
    ids=str,
)
def test_another_site_can_neither_read_nor_write(plain, headers):
    for path in ("/posts", "/api/verdicts", "/metrics"):
        assert plain.get(path, headers=headers | PAGE).status_code == 403
    paused = plain.post("/company/manage", data={"company": "apple", "do": "pause"}, headers=headers)
    assert paused.status_code == 403
    assert "paused" not in plain.get("/api/companies/apple").json()


def test_another_site_may_link_to_a_page_and_to_nothing_else(plain):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"} | PAGE
    assert plain.get("/posts", headers=link).status_code == 200
    assert plain.get("/api/export", headers=link).status_code == 403
    assert plain.post("/rejudge", data={"company": "apple"}, headers=link).status_code == 403


@pytest.mark.parametrize("path", ["/", "/review", "/posts", "/profile", "/query", "/upload", "/company", "/missing"])
def test_pages_render_with_no_posts_and_forbid_inline_script_and_framing(plain, path):
    reply = plain.get(path, headers=PAGE)
    assert reply.status_code == (404 if path == "/missing" else 200)
    assert "<h1" in reply.text
    policy = reply.headers["content-security-policy"]
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))


def test_a_large_request_is_refused_whether_or_not_it_says_its_size(plain):
    body = b" " * (MOST_BODY + 1)
    for content in (body, iter([body])):
        reply = plain.post("/api/classify", content=content)
        assert (reply.status_code, reply.json()) == (413, {"error": "this request is limited to 16 MB"})


def test_a_client_that_sends_all_before_it_reads_still_gets_its_refusal(guarded):
    for _ in range(3):
        assert guarded.post("/api/classify", content=b" " * 3 * MOST_BODY).status_code == 401


@pytest.mark.parametrize("url", ["javascript:void(0)", " https://example.com", "data:text/html,x", "//example.com", 7])
def test_only_web_addresses_become_links(url):
    assert Post("", extra={"url": url}).url is None
    assert Post("", extra={"Link": "https://example.com/1"}).url == "https://example.com/1"


@pytest.mark.parametrize("path", ["https://other.example", "//other.example", "/\\other.example", "/\t/other.example"])
def test_a_form_never_leads_to_another_site(path):
    assert see(path).headers["location"] == "/"


@pytest.mark.parametrize("path", ["/", "/posts", "/metrics", "/api/verdicts", "/api/export"])
def test_with_a_token_scripts_need_it(guarded, path):
    assert guarded.get(path).status_code == 401
    assert guarded.get(path, headers={"Authorization": f"Bearer {TOKEN}x"}).status_code == 401
    assert guarded.get(path, headers={"Authorization": f"Bearer {TOKEN}", "Host": "streamer:9464"}).status_code == 200


def test_health_and_the_sign_in_form_need_no_token_and_name_no_company(guarded):
    assert guarded.get("/healthz").status_code == guarded.get("/static/base.css").status_code == 200
    form = guarded.get("/posts?only=related", headers=PAGE).text
    assert 'value="/posts?only=related"' in form
    assert "Apple" not in form


def test_signing_in_sets_a_strict_cookie_that_is_not_the_token(guarded):
    assert "set-cookie" not in guarded.post("/signin", data={"token": "wröng"}).headers
    reply = guarded.post("/signin", data={"token": TOKEN, "destination": "/posts"})
    assert reply.headers["location"] == "/posts"
    assert {"HttpOnly", "SameSite=strict"} <= set(reply.headers["set-cookie"].split("; "))
    assert TOKEN not in reply.headers["set-cookie"]
    assert guarded.get("/posts").status_code == 200
    assert guarded.get("/posts", headers={"Origin": "https://other.example"}).status_code == 403
    guarded.post("/signout")
    assert guarded.get("/posts").status_code == 401


def test_a_cookie_ends_with_its_time_with_its_token_and_at_sign_out(guarded, tmp_path, monkeypatch):
    def is_taken(cookie):
        return httpx.get(guarded.base_url, cookies={name: cookie}, timeout=PATIENCE_SECONDS).is_success

    guarded.post("/signin", data={"token": TOKEN})
    ((name, copy),) = guarded.cookies.items()
    with Store(tmp_path, create=True) as store, monkeypatch.context() as earlier:
        fresh, foreign = (Sessions(store, token).start() for token in (TOKEN, "another-token"))
        earlier.setattr(time, "time", lambda now=time.time: now() - 8 * 86_400)
        old = Sessions(store, TOKEN).start()
    assert list(map(is_taken, [copy, fresh, foreign, old, "x.y"])) == [True, True, False, False, False]
    guarded.post("/signout")
    assert list(map(is_taken, [copy, fresh])) == [False, True]


def test_a_replay_serves_the_page_and_a_label_adds_no_line_to_its_output(start, companies, tmp_path):
    posts = write_lines(tmp_path / "posts.jsonl", [{"text": "Apple iPhone"}])
    replay = start("replay", posts, "--companies", companies, "--method", "active", "--listen", "127.0.0.1:0")
    with httpx.Client(base_url=replay.url, timeout=PATIENCE_SECONDS) as client:
        (verdict,) = wait_for(lambda: client.get("/api/verdicts").json()["verdicts"])
        form = {"company": "apple", "key": verdict["key"], "label": "false"}
        reply = client.post("/label", data=form, headers={"Referer": f"{replay.url}/posts?only=all"})
        assert reply.headers["location"] == "/posts?only=all"
        assert "by your label" in client.get("/posts").text
        assert client.post("/api/posts", json={"text": "Apple"}).status_code == 404
    replay.stop()
    assert len(replay.out.splitlines()) == 1
