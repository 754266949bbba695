"""Reading a company's site: the crawl, the guard, the ranking and the metadata."""

# ruff: noqa: F811 - imported fixtures are named again as arguments

import gzip
import json
import ssl
import subprocess
import time
from ipaddress import ip_address

import httpx
import pytest
from conftest import need_program
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser
from sites import HTML, company_site, links, redirect, serve, wordnet  # noqa: F401

from streamer.addresses import Guard, is_public
from streamer.errors import ServiceError
from streamer.formats.html import unformatted
from streamer.profiles.crawl import Crawl, Limits
from streamer.profiles.fetching import fetch, new_client
from streamer.profiles.metadata import read_metadata
from streamer.profiles.page import read_page
from streamer.profiles.ranking import distinctive
from streamer.types import Company

# The test's own two servers play the internet and the private network, and no name is really looked up.
OUTSIDE, INSIDE = "127.0.0.1", "127.0.0.2"
PAGE = httpx.URL("http://lemon.test/")


async def look_up(host):
    return [ip_address(INSIDE if host == INSIDE or host.startswith("inside.") else OUTSIDE)]


async def crawl(server, path="/", host="lemon.test", look_up=look_up, scheme="http", **limits):
    guard = Guard(host, look_up, lambda address: str(address) == OUTSIDE)
    async with new_client("", guard) as client:
        done = Crawl(client, Company("Lemon"), Limits(**limits))
        await done.run(httpx.URL(f"{scheme}://{host}:{server.port}{path}"))
    return done


def read(done):
    return [page.url.path for page in done.pages]


async def test_same_site_links_are_followed_to_depth_two_and_once_each(serve):
    site = serve({"/a": links("/b", "/"), "/b": links("/c"), "/c": "deep", "/shop": "x", "/other": "x"})
    away = [f"http://{host}.test:{site.port}/other" for host in ("other", "notlemon")]
    odd = ["mailto:a@lemon.test", "javascript:go()", "http://[", "/file.pdf", "/privacy"]
    site.routes["/"] = links("a", "/a#part", f"//shop.lemon.test:{site.port}/shop", *away, *odd)
    assert read(await crawl(site)) == ["/", "/a", "/shop", "/b"]
    assert [path for path in site.paths if path != "/robots.txt"] == ["/", "/a", "/shop", "/b"]


async def test_only_the_homepage_may_redirect_to_another_site(serve):
    site = serve({"/new": links("/a", "/out"), "/a": "here", "/b": "elsewhere"})
    site.routes["/"] = redirect(f"http://lemons.test:{site.port}/new")
    site.routes["/out"] = redirect(f"http://other.test:{site.port}/b")
    assert read(await crawl(site)) == ["/new", "/a"]
    assert "/b" not in site.paths


async def test_on_a_shared_host_only_the_companys_folder_is_read(serve):
    site = serve({"/lemon": links("/lemon/news", "/lemonade", "/"), "/lemon/news": "x", "/lemonade": "x", "/": "x"})
    assert read(await crawl(site, "/lemon", "pages.test")) == ["/lemon", "/lemon/news"]


async def test_robots_txt_is_read_by_group_wildcard_and_longest_match(serve):
    rules = "\ufeffUser-agent: Streamer\nDisallow: /a\nAllow: /a/open\nDisallow: /*.php$\n\nUser-agent: *\nDisallow: /"
    paths = ["/a/shut", "/a/open", "/x.php", "/x.php5"]
    site = serve({"/robots.txt": redirect("/rules"), "/rules": rules, "/via": redirect("/a/shut")})
    site.routes |= {"/": links(*paths, "/via"), **dict.fromkeys(paths, "text")}
    assert read(await crawl(site)) == ["/", "/a/open", "/x.php5"]
    assert "/a/shut" not in site.paths


@pytest.mark.parametrize("robots", [(503, {}, ""), (429, {}, ""), "User-agent: *\nDisallow: /"])
async def test_a_site_whose_robots_txt_fails_or_forbids_is_not_read(serve, robots):
    site = serve({"/robots.txt": robots, "/": "text"})
    with pytest.raises(ServiceError, match=r"robots\.txt"):
        await crawl(site)
    assert site.paths == ["/robots.txt"]


async def test_a_robots_txt_that_is_withheld_allows_everything(serve):
    assert read(await crawl(serve({"/robots.txt": (403, {}, "User-agent: *\nDisallow: /"), "/": "text"}))) == ["/"]


@pytest.mark.parametrize(("limits", "pages"), [({"pages": 4}, 4), ({"total_bytes": 25_000}, 4)])
async def test_the_crawl_stops_at_its_budget(serve, limits, pages):
    paths = [f"/{number}" for number in range(50)]
    site = serve({"/": links(*paths), **dict.fromkeys(paths, "word " * 2000)})
    assert (await crawl(site, **limits)).stopped_by
    assert len(site.paths) == 1 + pages


async def test_a_page_that_trickles_is_given_up_and_the_others_are_kept(serve):
    def trickle():
        for _ in range(600):
            yield "slow "
            time.sleep(0.1)

    done = await crawl(serve({"/": links("/slow"), "/slow": (200, HTML, trickle())}), seconds=3)
    assert (read(done), done.stopped_by) == (["/"], "3 seconds")


async def test_the_limit_on_bytes_counts_them_after_decompression(serve):
    site = serve({"/": (200, {**HTML, "Content-Encoding": "gzip"}, gzip.compress(b"a " * 5_000_000))})
    async with new_client("") as client:
        assert (await fetch(client, httpx.URL(site.url), 1000)).body == b"a " * 500


async def test_a_failed_handshake_says_why(serve):
    async with new_client("") as client:
        with pytest.raises(ServiceError, match="SSL"):
            await fetch(client, httpx.URL(serve({}).url.replace("http", "https")), 1000)


async def test_broken_pages_are_skipped_and_named(serve):
    broken = {
        "/loop": redirect("/loop"),
        "/gone": (500, {}, ""),
        "/picture": (200, {"Content-Type": "image/png"}, "x"),
        "/garbled": (200, {**HTML, "Content-Encoding": "gzip"}, "not gzip"),
        "/nowhere": redirect("http://[/"),
    }
    done = await crawl(serve({"/": links(*broken, "/fine"), "/fine": "text", **broken}))
    assert read(done) == ["/", "/fine"]
    assert all(path in reason for path, reason in zip(broken, done.skipped, strict=True))


@pytest.mark.parametrize(
    ("kind", "head"),
    [("; charset=latin-1", ""), ("", '<meta charset="latin1">'), ("; charset=no", "<meta charset=l1>")],
)
async def test_a_page_is_decoded_as_it_declares(serve, kind, head):
    site = serve({"/": (200, {"Content-Type": f"text/html{kind}"}, f"{head}<p>Citroën".encode("latin-1"))})
    assert list((await crawl(site)).pages[0].blocks) == ["Citroën"]


@pytest.mark.parametrize("host", [INSIDE, "inside.lemon.test"])
@pytest.mark.parametrize("path", ["/", "/robots.txt"])
async def test_a_redirect_from_a_public_site_to_a_private_address_is_refused(serve, host, path):
    private = serve({"/": "secret"}, INSIDE)
    with pytest.raises(ServiceError, match="private address"):
        await crawl(serve({path: redirect(f"http://{host}:{private.port}/")}))
    assert not private.requests


async def test_a_link_to_a_private_subdomain_is_refused(serve):
    site = serve({})
    private = serve({"/": "secret"}, INSIDE, site.port)
    site.routes["/"] = links(f"http://inside.lemon.test:{site.port}/")
    assert "private address" in (await crawl(site)).skipped[0]
    assert not private.requests


@pytest.mark.parametrize("answers", [[[OUTSIDE], [INSIDE]], [[INSIDE, OUTSIDE]]])
async def test_a_name_that_turns_private_or_is_partly_so_is_reached_at_its_public_address(serve, answers):
    async def shifting(_):
        return list(map(ip_address, answers.pop(0) if answers[1:] else answers[0]))

    site = serve({"/": links("/a"), "/a": "text"})
    private = serve({"/": "secret"}, INSIDE, site.port)
    assert read(await crawl(site, look_up=shifting)) == ["/", "/a"]
    assert not private.requests
    assert {headers["Host"] for _, _, headers in site.requests} == {f"lemon.test:{site.port}"}


async def test_the_users_own_private_site_is_read_but_not_by_way_of_a_public_one(serve):
    private = serve({"/": links("/a"), "/a": "text", "/secret": "text"}, INSIDE)
    assert read(await crawl(private, host=INSIDE)) == ["/", "/a"]
    private.routes["/"] = redirect(serve({"/": redirect(f"{private.url}/secret")}).url)
    with pytest.raises(ServiceError, match="private address"):
        await crawl(private, host=INSIDE)
    assert "/secret" not in private.paths


async def test_a_certificate_is_checked_against_each_name_though_the_address_is_pinned(serve, certificate):
    site = serve({"/a": "text"}, tls=certificate)
    site.routes["/"] = links("/a", f"https://shop.lemon.test:{site.port}/a")
    done = await crawl(site, scheme="https")
    assert read(done) == ["/", "/a"]
    assert "certificate" in done.skipped[0]


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """For lemon.test alone, and trusted for the length of the test."""
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=lemon.test -addext subjectAltName=DNS:lemon.test"
    subprocess.run([need_program("openssl"), *request.split(), "-out", cert, "-keyout", key], capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    return context


def test_addresses_are_classed_without_any_connection():
    private = (
        "127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 :: ::1 fe80::1 fd00::1"
    )
    wrapped = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1 fec0::1"
    assert not any(is_public(ip_address(each)) for each in f"{private} {wrapped}".split())
    assert all(is_public(ip_address(each)) for each in ("93.184.216.34", "2606:2800::1", "64:ff9b::5db8:d822"))


async def test_distinctive_words_rank_above_boilerplate(serve, wordnet):
    words = distinctive([page.blocks for page in (await crawl(serve(company_site()))).pages], wordnet.uses)
    assert words[0] == "zestphone"
    assert max(words.index("zestphone ultra"), words.index("pipbook")) < words.index("fernwood")
    assert not {"learn", "privacy", "people", "good", "lawyerly"} & set(words)


def test_a_page_is_its_visible_text_in_blocks():
    html = b"<h1>Zest<b>phone</b></h1><ul><li>one<li>two</ul><script>code</script><!-- note --><p hidden>no</p>"
    assert read_page(PAGE, html).blocks == {"Zestphone": True, "one": False, "two": False}
    assert read_page(PAGE, b"<p>top</p>" + b"<span>" * 200_000).blocks == {"top": False}


def test_frames_refreshes_and_bases_give_links_and_nofollow_takes_them_away():
    html = b'<base href="/en/"><meta http-equiv="Refresh" content="0; URL=start"><frameset><frame src="main">'
    assert [link.path for link in read_page(PAGE, html).links] == ["/en/start", "/en/main"]
    assert not read_page(PAGE, b'<meta name="robots" content="nofollow"><a href="/a">a</a>').links


def with_json_ld(*scripts, head=""):
    html = head + "".join(f'<script type="application/ld+json">{script}</script>' for script in scripts)
    return read_metadata(read_page(PAGE, html.encode()), lambda _: 0)


def test_metadata_comes_from_meta_tags_open_graph_and_json_ld():
    organisation = {"@type": ["Organization"], "description": "Handsets", "tickerSymbol": "NASDAQ: LMNN"}
    organisation |= {
        "brand": [{"name": "Pipbook"}],
        "makesOffer": {"itemOffered": {"@type": "Product", "name": "Pith"}},
    }
    head = '<meta name="keywords" content="rind os; home"><meta property="og:title" content="Ultrabooks">'
    found = with_json_ld("{broken", "[" * 5000, json.dumps([organisation]), head=head)
    assert found.phrases == ["rind os", "Pipbook", "Pith", "LMNN", "handsets", "ultrabooks"]
    assert found.description == "Handsets"


KEYS = st.sampled_from(["@type", "name", "brand", "description", "tickerSymbol", "keywords", "@graph"])
LEAVES = st.none() | st.integers() | st.sampled_from(["Corporation", ":", "a: "]) | st.text(max_size=5)


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12))
def test_json_ld_of_any_shape_gives_only_text(value):
    found = with_json_ld(json.dumps({"@type": "Corporation", "tickerSymbol": value, "brand": value, "x": value}))
    assert all(isinstance(phrase, str) for phrase in found.phrases)


def test_formatting_tags_that_are_left_open_do_not_multiply():
    html = b"<p>" + b"".join(b"<b x=%d>" % number for number in range(200)) + b"<p>x" * 200
    assert len(LexborHTMLParser(unformatted(html)).css("*")) < 1000
