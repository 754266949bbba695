"""Loopback servers that behave as X, Bluesky, Jetstream, Mastodon, feeds and the other services are documented to.

Each can be made to fail: `faults` holds what happens to the next requests, and `chaos` draws faults by lot.
"""

import json
import random
import re
import socket
import struct
import threading
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import formatdate
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit

from wsproto.frame_protocol import FrameProtocol
from wsproto.utilities import generate_accept_token

from streamer.formats.feeds import feed_posts

FAULTS = ("429", "500", "503", "time-out", "reset", "cut off", "not JSON")
TOKEN, HANDLE, PASSWORD = "sesame-token-71c2", "watcher.example.com", "sesame-password-93fa"
CREDENTIALS = {
    "X_BEARER_TOKEN": TOKEN,
    "MASTODON_TOKEN": TOKEN,
    "BLUESKY_IDENTIFIER": HANDLE,
    "BLUESKY_APP_PASSWORD": PASSWORD,
}
POSTS = "app.bsky.feed.post"
WEEK = 7 * 86_400


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def unix(text):
    return datetime.fromisoformat(text).timestamp()


def says(text, term):
    return bool(re.search(rf"(?<!\w){re.escape(term.strip(chr(34)))}(?!\w)", text, re.IGNORECASE))


@dataclass
class Request:
    method: str
    path: str
    params: dict
    headers: dict
    body: bytes
    at: float

    @property
    def token(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def serve(self):
        url, headers = urlsplit(self.path), {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, body, time.time())
        self.server.service.requests.append(request)
        self.server.service.serve(self, request)

    do_GET = do_POST = do_OPTIONS = serve

    def reply(self, status, body, headers=None, cut=False):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if cut else content)
        self.close_connection = cut

    def hang(self):
        """Until the client gives up."""
        self.close_connection = True
        self.connection.settimeout(60)
        self.connection.recv(1)

    def reset(self):
        self.close_connection = True
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()

    def log_message(self, *_):
        pass


class Service:
    def __init__(self):
        self.requests, self.posts, self.faults, self.injected = [], [], deque(), Counter()
        self.now, self.headers, self.closed = time.time, {}, False
        self._lot, self._rate, self._lock, self._numbers = random.Random(0), 0, threading.RLock(), count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed = True
        self._server.shutdown()
        self._server.server_close()

    def chaos(self, seed, rate):
        self._lot, self._rate = random.Random(seed), rate

    def next_fault(self):
        """A name from FAULTS, a whole reply as a tuple, or None."""
        with self._lock:
            drawn = self._lot.choice(FAULTS) if self._lot.random() < self._rate else None
            if isinstance(fault := self.faults.popleft() if self.faults else drawn, str):
                self.injected[fault] += 1
            return fault

    def serve(self, handler, request):
        if self.refuse(handler, fault := self.next_fault()):
            return
        with self._lock:  # the work is done, and billed, even if its reply is then lost
            status, body = self.answer(request)
        if fault == "time-out":
            handler.hang()
        elif fault == "reset":
            handler.reset()
        else:
            body = b"<html>Just a moment...</html>" if fault == "not JSON" else body
            handler.reply(status, body, self.headers, cut=fault == "cut off")

    def refuse(self, handler, fault):
        if isinstance(fault, tuple):
            handler.reply(*fault)
        elif fault == "429":
            handler.reply(429, {"error": "Too many requests"}, self.limit_headers(time.time() + 0.2))
        elif fault in ("500", "503"):
            handler.reply(int(fault), b"<html>Bad day</html>")
        else:
            return False
        return True

    def limit_headers(self, reset):
        return {"Retry-After": "1"}


class X(Service):
    """Ids are snowflakes, which hold their time. `billed` has an entry for each post in each reply."""

    def __init__(self):
        super().__init__()
        self.billed, self.originals = [], {}

    def add(self, text, age=0, lang="en", long=False, **references):
        """`references` are texts, as in quoted="...". None stands for a post that has gone."""
        with self._lock:
            post = self._post(text, age, lang, long)
            for how, original in references.items():
                other = self._post(original or "", age, lang, False)
                self.originals |= {other["id"]: other} if original else {}
                post.setdefault("referenced_tweets", []).append({"type": how, "id": other["id"]})
                if how == "quoted":
                    post["entities"] = {"urls": [{"expanded_url": f"https://x.com/a/status/{other['id']}"}]}
            self.posts.append(post)
        return f"x:{post['id']}"

    def _post(self, text, age, lang, long):
        at = self.now() - age
        post = {"id": str(int(at * 1000) * 2**22 + next(self._numbers)), "text": escape(text, quote=False)}
        post |= {"text": post["text"][:277] + "…", "note_tweet": {"text": post["text"]}} if long else {}
        return post | {"author_id": "7", "lang": lang, "created_at": iso(at), "edit_history_tweet_ids": [post["id"]]}

    def limit_headers(self, reset):
        return {"x-rate-limit-remaining": "0", "x-rate-limit-reset": str(int(reset) + 1)}

    def answer(self, request):
        params = request.params
        if request.token != TOKEN or request.path not in ("/2/tweets/search/recent", "/2/tweets"):
            return 401, {"title": "Unauthorized", "detail": f"{request.token} is unknown", "status": 401}
        if request.path == "/2/tweets":
            found = [self.originals[each] for each in params["ids"].split(",") if each in self.originals]
            self.billed += [(self.now(), post["text"]) for post in found]
            return 200, {"data": found}
        query, size = params["query"], int(params.get("max_results", 10))
        since_id, start = int(params.get("since_id", 0)), unix(params.get("start_time", iso(self.now() - WEEK + 1)))
        below, _, bound = params.get("next_token", "").partition("/")
        wrong = {
            "query": len(query) > 512 or query.count('"') % 2,
            "lang": re.search(r"lang:(?:he|id|zh)(?![\w-])", query),
            "max_results": not 10 <= size <= 100,
            "since_id": since_id and (since_id // 2**22 / 1000 < self.now() - WEEK or "start_time" in params),
            "start_time": not self.now() - WEEK <= start <= self.now() - 10,
            "next_token": below and bound != params.get("since_id", params.get("start_time", "")),
        }
        if name := next((name for name in wrong if wrong[name]), None):
            return 400, {"errors": [{"parameters": {name: [params.get(name)]}, "message": f"Invalid '{name}'"}]}
        languages = re.findall(r"lang:([\w-]+)", query)
        terms = [each for each in re.findall(r'"[^"]*"|[^\s()]+', query) if each != "OR" and each[:5] != "lang:"]
        hits = [
            post
            for post in sorted(self.posts, key=lambda post: -int(post["id"]))
            if since_id < int(post["id"]) < int(below or 2**99) and unix(post["created_at"]) >= start
            if any(says(post.get("note_tweet", post)["text"], term) for term in terms)
            if post["lang"] in languages or not languages
            if "retweeted" not in [each["type"] for each in post.get("referenced_tweets", [])]
        ]
        return 200, self._page(hits, size, params)

    def _page(self, hits, size, params):
        fields = {"id", "text", *params.get("tweet.fields", params.get("post.fields", "")).split(",")}
        expansions, page = params.get("expansions", ""), hits[:size]
        if not page:
            return {"meta": {"result_count": 0}}
        meta = {"result_count": len(page), "newest_id": page[0]["id"], "oldest_id": page[-1]["id"]}
        if len(hits) > size:
            meta["next_token"] = f"{page[-1]['id']}/{params.get('since_id', params.get('start_time', ''))}"
        ids = [each["id"] for post in page for each in post.get("referenced_tweets", []) if "referenced" in expansions]
        includes = {"tweets": [self.originals[each] for each in ids if each in self.originals]}
        includes |= {"users": [{"id": "7", "username": "poster"}]} if "author_id" in expansions else {}
        self.billed += [(self.now(), post["text"]) for post in page + includes["tweets"]]
        errors = [{"title": "Not Found Error", "resource_id": each} for each in ids if each not in self.originals]
        reply = {"data": page, "includes": includes, "meta": meta} | ({"errors": errors} if errors else {})
        if "post.fields" in params:
            reply = json.loads(re.sub(r'(?<=[_"])tweet(?=s?":|_ids)', "post", json.dumps(reply)))
            fields |= {"author_id"} | ({"referenced_posts"} if "referenced" in expansions else set())
        reply["data"] = [{name: value for name, value in post.items() if name in fields} for post in reply["data"]]
        return reply


class Bluesky(Service):
    """Terms are ANDed, "OR" among them. The cursor is an offset, which reaches only so far."""

    def __init__(self):
        super().__init__()
        self.logins, self.access, self.refresh, self.reach = 0, set(), set(), 2500

    def add(self, text, age=0, lang="en"):
        uri, at = f"at://did:plc:poster/{POSTS}/s{next(self._numbers)}", self.now()
        record = {"$type": POSTS, "text": text, "createdAt": iso(at - age), "langs": [lang]}
        self.posts.append({"uri": uri, "author": {"handle": "poster.test"}, "record": record, "indexedAt": iso(at)})
        return f"bluesky:{uri}"

    def limit_headers(self, reset):
        return {"RateLimit-Remaining": "0", "RateLimit-Reset": str(int(reset) + 1)}

    def answer(self, request):
        if request.path == "/xrpc/com.atproto.server.createSession":
            self.logins += 1
            if json.loads(request.body) != {"identifier": HANDLE, "password": PASSWORD}:
                return 401, {"error": "AuthenticationRequired", "message": f"Invalid: {request.body.decode()}"}
            return 200, self._session()
        if request.path == "/xrpc/com.atproto.server.refreshSession":
            if request.token not in self.refresh or request.body:
                return 400, {"error": "ExpiredToken", "message": "Token has been revoked"}
            self.refresh.remove(request.token)
            return 200, self._session()
        if not request.token:
            return 403, b"<html>Forbidden</html>"
        if request.token not in self.access:
            return 400, {"error": "ExpiredToken", "message": "Token has expired"}
        return 200, self._search(request.params)

    def _session(self):
        access, refresh = (f"sesame-{kind}-{next(self._numbers)}" for kind in ("access", "refresh"))
        self.access.add(access)
        self.refresh.add(refresh)
        return {"accessJwt": access, "refreshJwt": refresh, "did": "did:plc:watcher"}

    def _search(self, params):
        since, until = unix(params.get("since", iso(0))), unix(params.get("until", iso(2**32)))
        terms = re.findall(r'"[^"]*"|\S+', params["q"])
        hits = [
            post
            for post in sorted(self.posts, key=lambda post: post["record"]["createdAt"], reverse=True)
            if since <= unix(post["record"]["createdAt"]) < until
            if all(says(post["record"]["text"], term) for term in terms)
            if params.get("lang") in (None, *post["record"]["langs"])
        ][: self.reach]
        start = int(params.get("cursor", 0))
        end = start + int(params.get("limit", 25))
        return {"posts": hits[start:end]} | ({"cursor": str(end)} if end < len(hits) else {})


class Mastodon(Service):
    def __init__(self):
        super().__init__()
        self.full_text = True

    def add(self, text, age=0, visibility="public"):
        # These ids gain a digit after the fifth post, as real ones have over the years.
        id_ = str(994 + next(self._numbers))
        content = re.sub(r"#(\w+)", r'<a href="/tags/\1" class="mention hashtag">#<span>\1</span></a>', escape(text))
        status = {"id": id_, "uri": f"{self.url}/statuses/{id_}", "url": None, "created_at": iso(self.now() - age)}
        status |= {"content": f"<p>{content}</p>", "text": text, "visibility": visibility, "language": None}
        self.posts.append(status | {"account": {"acct": "poster@toots.test"}, "reblog": None})
        return f"mastodon:{status['uri']}"

    def limit_headers(self, reset):
        return {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": iso(reset)}

    def answer(self, request):
        params = request.params
        limit = min(40, int(params.get("limit", 20)))
        if request.token not in ("", TOKEN):
            return 401, {"error": "The access token is invalid"}
        if request.path == "/api/v2/search":
            if params.keys() & {"min_id", "max_id"}:
                return 422, {"error": "Invalid date"}
            hits = [each for each in self.posts if request.token and self.full_text and says(each["text"], params["q"])]
            hits.sort(key=lambda each: each["created_at"], reverse=True)
            offset = int(params.get("offset", 0)) if "type" in params else 0
            return 200, {"accounts": [], "statuses": hits[offset : offset + limit], "hashtags": []}
        tag = unquote(request.path.removeprefix("/api/v1/timelines/tag/"))
        low, high = int(params.get("min_id", params.get("since_id", 0))), int(params.get("max_id", 2**99))
        hits = [each for each in self.posts if says(each["text"], f"#{tag}") and low < int(each["id"]) < high]
        return 200, (hits[:limit] if "min_id" in params else hits[-limit:])[::-1]


class Jetstream(Service):
    """Both versions, by path. Here a fault is drawn for each connection, and then for every `stride` events."""

    V2 = "/xrpc/network.bsky.jetstream.subscribeEvents"

    def __init__(self, sharing=None):
        super().__init__()
        self.posts = sharing.posts if sharing else []
        self.connections, self.stride, self.silent = 0, 20, False
        self.ping = self.pong = None
        self.handles, self.segment = {}, 3600 * 1e6

    def add(self, text, age=0, did="did:plc:poster", once=None, **record):
        """`once` is sent in its place the first time."""
        rkey = f"j{self._server.server_port}n{len(self.posts)}"
        record = {"$type": POSTS, "text": text, "createdAt": iso(self.now()), **record}
        commit = {"operation": "create", "collection": POSTS, "rkey": rkey, "record": record, "rev": rkey}
        self._event(did, age, commit=commit, once=once)
        return f"bluesky:at://{did}/{POSTS}/{rkey}"

    def delete(self, key):
        did, _, rkey = key.removeprefix("bluesky:at://").split("/")
        self._event(did, 0, commit={"operation": "delete", "collection": POSTS, "rkey": rkey})

    def set_account(self, did, status):
        self._event(did, 0, account={"did": did, "active": False, "status": status})

    def resync(self, did, *kept):
        """Version 2 alone sends a sync, and then each post that the account still has, as if it were new."""
        self._event(did, 0, sync={"did": did})
        for key, text in kept:
            record = {"$type": POSTS, "text": text, "createdAt": iso(self.now() - WEEK)}
            commit = {"operation": "create", "collection": POSTS, "rkey": key.rpartition("/")[2], "record": record}
            self._event(did, 0, commit=commit | {"rev": "history"})

    def _event(self, did, age, **part):
        self.posts.append({"did": did, "time_us": int((self.now() - age) * 1e6), "kind": next(iter(part)), **part})

    def serve(self, handler, request):
        if did := self.handles.get(request.params.get("handle")):
            return handler.reply(200, {"did": did})
        v2, cursor = request.path == self.V2, int(request.params.get("cursor", 0))
        seq = cursor if 0 < cursor < 10**15 else 0
        if request.params.get("collections" if v2 else "wantedCollections") != POSTS or (seq and not v2):
            return handler.reply(400, {"error": "InvalidRequest"})
        if seq and self.posts[seq - 1]["time_us"] < (self.now() - 36 * 3600) * 1e6:
            return handler.reply(400, {"error": "CursorTooOld"})
        if self.refuse(handler, fault := self.next_fault()):
            return None
        floor, sent = (self.now() - 36 * 3600) * 1e6, 0
        place = seq - 1 if seq else 0 if cursor else len(self.posts)
        accept = generate_accept_token(request.headers["sec-websocket-key"].encode()).decode()
        handler.reply(101, b"", {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": accept})
        handler.close_connection = True
        self.connections += 1
        protocol = FrameProtocol(client=False, extensions=[])
        frame = protocol.send_data
        if self.ping:
            handler.wfile.write(protocol.ping(self.ping))
            protocol.receive_bytes(handler.connection.recv(200))
            self.pong = next(((each.opcode, each.payload) for each in protocol.received_frames()), None)
        if v2 and not seq and 0 < cursor < floor:
            handler.wfile.write(frame(json.dumps(self._v2("info", name="OutdatedCursor"))))
        while not self.closed:
            if self.silent or fault == "time-out":
                return handler.hang()
            if place == len(self.posts):
                time.sleep(0.005)
                continue
            event, place = self.posts[place], place + 1
            if event["time_us"] < max(cursor - self.segment * v2, floor):  # v2 starts where the time's segment does
                continue
            if once := event.pop("once", None):
                return handler.wfile.write(frame(once))
            text = event.get("raw") or json.dumps(self._as_v2(event, place) if v2 else event)
            if fault == "reset":
                return handler.reset()
            if fault == "cut off":
                return handler.wfile.write(frame(text)[:40])
            if fault in ("429", "500", "503"):
                return handler.wfile.write(frame(json.dumps({"$type": "error", "error": "ConsumerTooSlow"})))
            handler.wfile.write(frame(text[: random.randrange(1, len(text))] if fault else text))
            sent += 1
            fault = None if sent % self.stride else self.next_fault()
        return None

    def _as_v2(self, event, seq):
        part = event.get("commit") or {event["kind"]: event[event["kind"]]}
        return self._v2(event["kind"], seq=seq, did=event["did"], time=iso(event["time_us"] / 1e6), **part)

    def _v2(self, kind, **payload):
        return {"$type": "message", "payload": {"$type": f"network.bsky.jetstream.subscribeEvents#{kind}", **payload}}


class Feed(Service):
    """RSS with an ETag. It shows the latest `size` entries."""

    def __init__(self):
        super().__init__()
        self.size = 5000

    def add(self, text, age=0):
        guid = f"https://news.example/{next(self._numbers)}"
        date = formatdate(self.now() - age)
        self.posts.append(f"<item><guid>{guid}</guid><title>{escape(text)}</title><pubDate>{date}</pubDate></item>")
        return feed_posts(self._document(self.posts[-1:]))[0].key

    def answer(self, request):
        self.headers = {"ETag": f'"{len(self.posts)}"', "Content-Type": "application/rss+xml"}
        if request.headers.get("if-none-match") == self.headers["ETag"]:
            return 304, b""
        return 200, self._document(self.posts[-self.size :][::-1])

    def _document(self, items):
        return f'<rss version="2.0"><channel><title>News</title>{"".join(items)}</channel></rss>'.encode()


class HackerNews(Service):
    """Matching is loose unless the request says otherwise, and a query reaches a thousand hits."""

    def limit_headers(self, reset):
        return {"Retry-After": str(round(reset - time.time(), 2))}

    def add(self, text, age=0):
        id_, at = str(next(self._numbers)), int(self.now() - age)
        hit = {"objectID": id_, "author": "poster", "created_at": iso(at), "created_at_i": at, "title": None}
        self.posts.append(hit | {"comment_text": escape(text), "story_title": "A thread"})
        return f"hackernews:{id_}"

    def answer(self, request):
        params = request.params
        exact = (params.get("typoTolerance"), params.get("queryType")) == ("false", "prefixNone")
        hits = [
            each
            for each in sorted(self.posts, key=lambda each: (-each["created_at_i"], -int(each["objectID"])))
            if (says(each["comment_text"], params["query"]) if exact else params["query"][1:4] in each["comment_text"])
            if all(
                each["created_at_i"] >= int(bound) if side == ">=" else each["created_at_i"] <= int(bound)
                for side, bound in re.findall(r"created_at_i([<>]=)(\d+)", params.get("numericFilters", ""))
            )
        ][:1000]
        size, page = int(params.get("hitsPerPage", 20)), int(params.get("page", 0))
        return 200, {"hits": hits[page * size : (page + 1) * size], "hitsPerPage": size, "nbHits": len(hits)}


class Receiver(Service):
    """`posts` holds each body that was accepted, with its idempotency key."""

    def __init__(self):
        super().__init__()
        self.refuses = lambda body: False

    def answer(self, request):
        if request.method != "POST":
            return 405, b""
        if self.refuses(body := json.loads(request.body)):
            return 400, f"invalid_payload at {request.path}".encode()
        self.posts.append((request.headers.get("idempotency-key"), body))
        return 200, b"ok"


class Teacher(Service):
    """Chat completions. `knows` gives a text's answer, or else the whole content of the reply as a string."""

    def __init__(self, knows):
        super().__init__()
        self.knows, self.refuses, self.delay, self.busy, self.busiest = knows, (), 0, 0, 0

    def serve(self, handler, request):
        with self._lock:
            self.busy += 1
            self.busiest = max(self.busiest, self.busy)
        time.sleep(self.delay)
        with self._lock:
            self.busy -= 1
        super().serve(handler, request)

    def answer(self, request):
        body = json.loads(request.body)
        if option := next((name for name in self.refuses if name in body), None):
            return 400, {"error": {"message": f"Unsupported parameter: '{option}'", "param": option}}
        self.posts.append(question := json.loads(body["messages"][-1]["content"]))
        if not isinstance(content := self.knows(question["post"]), str):
            content = json.dumps({"reason": "It <b>reads</b> so.", "related": content})
        return 200, {"choices": [{"message": {"content": content}}], "usage": {"total_tokens": 100}}
