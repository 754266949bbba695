"""Wikidata and Wikipedia, played by loopback servers."""

# ruff: noqa: F811 - imported fixtures are named again as arguments

import httpx
import pytest
from sites import as_json, item, items, serve, wikidata, wikipedia  # noqa: F401

from streamer.errors import ServiceError
from streamer.profiles import Plan, gather
from streamer.profiles.fetching import new_client
from streamer.profiles.mediawiki import MediaWiki
from streamer.types import Company

SITE = "https://lemon.test"


async def ask(serve, company, known=None, **options):
    data, pedia = serve(wikidata(known or items("http://www.lemon.test/"))), serve(wikipedia())
    plan = Plan(httpx.URL(data.url), httpx.URL(pedia.url), skip=("site", "wordnet"), **options)
    findings = []
    company = await gather(company, plan, findings.append)
    assert not [each for each in findings if each.failed]
    return company, data.requests + pedia.requests


async def test_the_item_is_found_by_its_website_and_gives_products_people_tickers_and_peers(serve):
    company, requests = await ask(serve, Company("Lemon", url=SITE))
    assert not [query for _, query, _ in requests if query["action"] == "wbsearchentities"]
    assert (company.description, company.category) == ("maker of smartphones and computers", "software")
    knowledge = set(company.gathered.knowledge)
    assert {"Squeezepad", "LMX", "Quince", "Medlar", "tarrowmere", "Lemon Computer"} <= knowledge
    assert not {"Former Chief", "History of computing"} & knowledge


async def test_names_stored_only_under_mul_are_used(serve):
    company, _ = await ask(serve, Company("Lemon"))
    assert {"Pithwatch", "Marisol Quenby", "Lemon Computer"} <= set(company.gathered.knowledge)


async def test_every_request_names_the_contact_and_does_not_wait_for_lagging_replicas(serve):
    _, requests = await ask(serve, Company("Lemon"), contact="ops@lemon.test")
    assert {(headers["User-Agent"].partition(" ")[2], query.get("maxlag")) for _, query, headers in requests} == {
        ("(ops@lemon.test)", None)
    }


@pytest.mark.parametrize("company", [Company("Lemon", url="https://plumbers.test"), Company("Lemon", category="pipes")])
async def test_a_namesake_is_not_taken_for_the_company_unless_the_user_chooses_it(serve, company):
    assert not (await ask(serve, company))[0].gathered.knowledge
    assert "Pithwatch" in (await ask(serve, company, entity="Q3"))[0].gathered.knowledge


async def test_the_category_chooses_between_namesakes(serve):
    known = items(SITE) | {"Q20": item("Lemon", "budget airline", P159=["Q99"])}
    assert (await ask(serve, Company("Lemon", category="airline"), known))[0].description == "budget airline"


async def test_other_senses_come_from_every_part_of_the_disambiguation_page_but_never_the_companys(serve):
    company, _ = await ask(serve, Company("Lemon", url=SITE))
    senses = " ".join(company.gathered.other_senses).lower()
    assert all(word in senses for word in ("citrus", "fruit", "defective", "automobile", "lemon creek"))
    assert not any(word in senses for word in ("technology", "inc", "tablet", "slate", "surname", "green"))


async def test_without_wikidata_an_organisation_of_the_name_is_still_no_other_sense(serve):
    company, _ = await ask(serve, Company("Lemon"), {"Q1": item("other")})
    assert "citrus" in company.gathered.other_senses
    assert "technology" not in company.gathered.other_senses


@pytest.fixture
def waits(monkeypatch):
    """A virtual clock would jump while real sockets are busy, so only the waits are taken out."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr("streamer.retrying.sleep", sleep)
    return asked


async def call(serve, *replies):
    waiting = list(replies)
    server = serve({"/w/api.php": lambda _: waiting.pop(0) if waiting[1:] else waiting[0]})
    async with new_client("") as client:
        return await MediaWiki(client, httpx.URL(server.url)).call(dict, action="query")


async def test_retry_after_is_obeyed_on_429_and_on_maxlag(serve, waits):
    lagged = as_json({"error": {"code": "maxlag"}}, **{"Retry-After": "7"})
    dated = (503, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, "")
    assert await call(serve, (429, {"Retry-After": "11"}, ""), lagged, dated, as_json({"ok": 1})) == {"ok": 1}
    assert waits == [11, 7, 0]


@pytest.mark.parametrize(
    ("reply", "message", "waited"),
    [
        ((429, {"Retry-After": "3600"}, ""), "3600 seconds.*--contact", []),
        (as_json({"error": {"code": "maxlag"}}), "maxlag", [5, 5, 5]),
        (as_json({"error": {"code": "badvalue", "info": "No."}}), "badvalue: No", []),
        ("<html>Sign in to the wifi", "not a reply of the MediaWiki API", []),
    ],
)
async def test_a_lasting_refusal_is_one_clear_error(serve, waits, reply, message, waited):
    with pytest.raises(ServiceError, match=message):
        await call(serve, reply)
    assert waits == waited
