"""Loopback stand-ins for a company's site, Wikidata and Wikipedia. The company and the articles are invented."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from conftest import need

from streamer.errors import ServiceError
from streamer.profiles.wordnet import load_wordnet

HTML = {"Content-Type": "text/html"}


class Server:
    """`routes` maps a path to HTML, to (status, headers, body), or to a function of the query that gives either."""

    def __init__(self, routes, host="127.0.0.1", port=0, tls=None):
        self.routes, self.requests = routes, []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                outer.requests.append((url.path, query := dict(parse_qsl(url.query)), self.headers))
                reply = outer.routes.get(url.path, (404, {}, ""))
                reply = reply(query) if callable(reply) else reply
                status, headers, body = reply if isinstance(reply, tuple) else (200, HTML, reply)
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                with suppress(ConnectionError):
                    for chunk in [body] if isinstance(body, str | bytes) else body:
                        self.wfile.write(chunk.encode() if isinstance(chunk, str) else chunk)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((host, port), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://{host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def paths(self):
        return [path for path, _, _ in self.requests]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


@pytest.fixture
def serve():
    servers = []

    def serve(*arguments, **options):
        servers.append(Server(*arguments, **options))
        return servers[-1]

    yield serve
    for server in servers:
        server.close()


@pytest.fixture
def wordnet():
    try:
        return load_wordnet()
    except ServiceError:
        return need(None, "WordNet")


def redirect(target):
    return 302, {"Location": target}, ""


def links(*targets):
    return "".join(f'<a href="{target}">more</a>' for target in targets)


def company_site():
    menu = '<nav><a href="/phones">Phones</a> <a href="/laptops">Laptops</a> <a href="/privacy">Privacy</a></nav>'
    footer = "<p>Shipped from our Fernwood warehouse</p><footer>Copyright Lawyerly Holdings</footer>"
    about = {"@type": "Corporation", "founder": {"@type": "Person", "name": "Ottoline Brack"}}
    head = f"""<title>Lemon</title><meta name="Keywords" content="zestphone, RindOS, home">
        <meta property="og:description" content="Lemon designs handsets and ultrabooks">
        <script type="application/ld+json">{json.dumps({"@graph": [about]})}</script>"""
    return {
        "/": f"{head}{menu}<h1>Meet the Zestphone</h1><p>People say it is good. Learn more.</p>{footer}",
        "/phones": f"{menu}<h2>Zestphone Ultra</h2><p>The Zestphone Ultra has a titanium frame.</p>{footer}",
        "/laptops": f"{menu}<h2>Pipbook</h2><p>A Pipbook pairs with your Zestphone.</p>{footer}",
    }


def claim(value, rank="normal", **qualifiers):
    def snak(value):
        return {"snaktype": "value", "datavalue": {"value": {"id": value} if value[1:].isdigit() else value}}

    return {"mainsnak": snak(value), "rank": rank, "qualifiers": {k: [snak(v)] for k, v in qualifiers.items()}}


def item(label, description="", aliases=(), language="en", article="", **claims):
    return {
        "labels": {language: {"language": language, "value": label}},
        "descriptions": {"en": {"language": "en", "value": description}} if description else {},
        "aliases": {language: [{"language": language, "value": alias} for alias in aliases]},
        "sitelinks": {"enwiki": {"site": "enwiki", "title": article}} if article else {},
        "claims": {k: [claim(each) if isinstance(each, str) else each for each in v] for k, v in claims.items()},
    }


def items(website):
    return {
        "Q1": item("lemon", "citrus fruit", article="Lemon"),
        "Q2": item("Lemon Store", "chain of shops", P856=[website], P749=["Q3"]),
        "Q3": item(
            "Lemon Inc.",
            "maker of smartphones and computers",
            ["Lemon Computer", "LMCO", "LC", "SOUR"],
            "mul",
            "Lemon Inc.",
            P856=[website],
            P452=["Q4"],
            P1056=["Q5"],
            P169=[claim("Q6", P582="2009"), "Q7", {"mainsnak": {"snaktype": "somevalue"}}],
            P414=[claim("Q82059", P249="LMNN"), claim("Q99", P249="LMX")],
        ),
        "Q4": item("software industry"),
        "Q5": item("Pithwatch", language="mul"),
        "Q6": item("Former Chief"),
        "Q7": item("Marisol Quenby", language="mul"),
        "Q8": item("Squeezepad", P176=["Q3"]),
        "Q9": item("Quince Systems Ltd", P452=["Q4"]),
    }


def as_json(value, **headers):
    return 200, {"Content-Type": "application/json", **headers}, json.dumps(value)


def wikidata(known):
    def has(entity, statement):
        name, _, wanted = statement.partition("=")
        values = (each["mainsnak"].get("datavalue", {}).get("value") for each in entity["claims"].get(name, ()))
        return any(value in (wanted, {"id": wanted}) for value in values)

    def in_languages(entity, languages):
        texts = ("labels", "descriptions", "aliases")
        return entity | {part: {k: v for k, v in entity[part].items() if k in languages} for part in texts}

    def answer(query):
        if query["action"] == "wbgetentities":
            ids, languages = query["ids"].split("|"), query["languages"].split("|")
            found = {q: in_languages(known[q], languages) if q in known else {"missing": ""} for q in ids}
            return as_json({"entities": {q: {"id": q, **entity} for q, entity in found.items()}})
        if query["action"] == "wbsearchentities":
            named = (q for q, entity in known.items() if query["search"].lower() in str(entity["labels"]).lower())
            return as_json({"search": [{"id": q} for q in named]})
        statements = query["srsearch"].removeprefix("haswbstatement:").split("|")
        hits = [{"title": q} for q, entity in known.items() if any(has(entity, each) for each in statements)]
        return as_json({"query": {"search": hits}})

    return {"/w/api.php": answer}


SENSES = {
    "Lemon": "Yellow citrus fruit",
    "Lemon Inc.": "Technology company",
    "Lemon Tablet": "Slate sold by Lemon",
    "Lemon (automobile)": "Defective vehicle",
    "Lemon Creek, Alaska": "Neighborhood of Juneau",
    "Lemon (surname)": "Family name",
    "Lime": "Green thing that is merely linked",
}


def wikipedia():
    def pages(found, **rest):
        return as_json({"query": {"pages": found}, **rest})

    def answer(query):
        if query.get("generator") == "links":
            # As on the real site, a page may come first without its description, and again with it.
            if "desccontinue" in query:
                return pages([{"title": title, "description": text} for title, text in SENSES.items()])
            return pages([{"title": title} for title in SENSES], **{"continue": {"desccontinue": 1, "continue": "||"}})
        if query.get("generator") == "search":
            alike = {"Medlar Corporation": "Electronics company", "History of computing": "Overview"}
            found = [{"title": title, "description": text} for title, text in alike.items()]
            return pages(found, **{"continue": {"gsroffset": 20}})
        if query["prop"] == "extracts":
            return pages([{"title": query["titles"], "extract": "Lemon Inc. is a company in Tarrowmere."}])
        listing = {"pageprops": {"disambiguation": ""}}
        titles = query["titles"].split("|")
        return pages(
            [{"title": t, **(listing if t == "Lemon (disambiguation)" else {"missing": True})} for t in titles]
        )

    return {"/w/api.php": answer}
