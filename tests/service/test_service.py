"""What lies behind the pages: edits laid over the file, bounded searches, trends, volume and highlighting."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from streamer.model import Driver, Recipe
from streamer.model.events import Observe
from streamer.service import Service
from streamer.service.keywords import keywords
from streamer.service.marking import pieces
from streamer.service.standing import standings, volume
from streamer.store import Selection, Store, browsing
from streamer.text import DAY
from streamer.types import Company, Evidence, Label, Post, Verdict

APPLE = Company("Apple Inc.", description="Computers", positive=("iphone", "mac"), negative=("pie",))
RECIPE = Recipe("active")


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, create=True, durable=False) as store:
        store.set_companies([APPLE])
        yield store


def edit(store, **fields):
    store.edit_company("apple", lambda company: replace(company, **fields))


def follow(store, texts, company=APPLE, ago=0, **fields):
    posts = [Post(text, key=f"{ago}:{n}", **fields) for n, text in enumerate(texts)]
    events = [Observe(post, round((time.time() - ago) * 1e6) + n) for n, post in enumerate(posts)]
    return [entry.verdict(company.id) for (entry,) in Driver(company, RECIPE, store.journal).send(events).results]


def test_edits_hold_however_often_the_file_is_read(store):
    edit(store, description="Phones", positive=("mac", "ipad"), paused=True)
    edited = store.company("apple")
    for _ in range(2):
        store.set_companies([APPLE])
        assert store.companies() == [edited]


def test_what_the_file_changes_later_takes_effect_beside_the_edits(store):
    edit(store, description="Phones", category="tech", positive=("iphone", "mac", "ipad", "cider"), negative=())
    store.set_companies([replace(APPLE, description="Watches", positive=("iphone", "ios"), negative=("pie", "Cider"))])
    merged = store.company("apple")
    assert (merged.description, merged.category) == ("Watches", "tech")
    assert (merged.positive, merged.negative) == (("iphone", "ios", "ipad"), ("Cider",))


def test_edits_follow_a_change_of_id_even_if_the_name_was_edited(store):
    follow(store, ["Apple iPhone"])
    edit(store, name="Apple Computer", banned=("new",))
    store.set_companies([replace(APPLE, id="aapl")])
    assert store.companies() == [replace(APPLE, id="aapl", name="Apple Computer", banned=("new",))]
    assert len(store.browsing.recent("aapl", 5)) == 1


def test_a_company_added_on_the_page_stays_until_it_is_removed_or_the_file_adopts_it(store):
    jaguar = Company("Jaguar", url="https://example.com", positive=("engine",))
    store.add_company(jaguar)
    store.set_companies([APPLE, other := Company("Land Rover", url=jaguar.url)])
    assert store.companies() == [APPLE, other, jaguar]
    store.remove_company("jaguar")
    store.set_companies([APPLE])
    assert store.companies() == [APPLE]
    store.add_company(jaguar)
    store.set_companies([Company("Jaguar", positive=("car",))])
    assert store.companies() == [replace(jaguar, positive=("car", "engine"))]


def test_a_search_goes_a_bounded_way_on_each_page_and_misses_nothing(store, monkeypatch):
    monkeypatch.setattr(browsing, "_SEARCHED", 4)
    follow(store, [f"Apple {'needle' if n in (0, 9, 10) else 'hay'} {n}" for n in range(20)])
    pages = [store.browsing.page(selection := Selection("apple", search="needle"), 50)]
    while pages[-1].older:
        pages.append(store.browsing.page(selection, 50, pages[-1].older))
    assert pages[0].rows == []
    assert [row.verdict.post.text.split()[-1] for page in pages for row in page.rows] == ["10", "9", "0"]


def test_a_learned_word_is_new_or_rising_by_the_latest_posts(store):
    earlier = [f"Apple iPhone keynote {n}" + " headset" * (n < 2) for n in range(40)]
    verdicts = follow(store, earlier + [f"Apple iPhone keynote headset foldable {n}" for n in range(40, 60)])
    answers = [Label("apple", verdicts[-1].post, True), Label("apple", Post("Apple pie", key="pie"), False)]
    Service(store, RECIPE).label(answers)
    trends = {each.word: each.trend for each in keywords(Service(store, RECIPE), APPLE, 100).trending}
    assert (trends["foldable"], trends["headset"]) == ("new", "rising")
    assert "keynote" not in trends


def test_the_company_in_most_doubt_comes_first_and_a_paused_one_needs_nothing(store):
    store.set_companies([APPLE, orange := Company("Orange")])
    follow(store, [f"Apple iPhone Mac {n}" for n in range(30)])
    follow(store, [f"Orange {n}" for n in range(30)], orange)
    service = Service(store, RECIPE)
    assert [each.company.id for each in standings(service)] == ["orange", "apple"]
    store.edit_company("orange", lambda company: replace(company, paused=True))
    assert not standings(service)[-1].needs_labels
    assert standings(service)[-1].company.id == "orange"


def test_volume_goes_by_the_posts_own_times_until_there_are_some_days(store):
    follow(store, ["Apple pie"], created_at="2020-03-01T10:00:00Z")
    follow(store, ["Apple iPhone"], ago=1, created_at="2020-03-20")
    by_post = volume(store, "apple")
    assert (by_post.step, by_post.buckets[-20], by_post.buckets[-1]) == (DAY, (1, 0), (1, 1))
    for days in (3, 5):
        follow(store, ["Apple iPhone"] * days, ago=days * DAY)
    assert [posts for posts, _ in volume(store, "apple").buckets if posts][:2] == [5, 3]


def test_the_name_and_the_words_that_weighed_are_marked_as_the_post_spells_them():
    evidence = (
        Evidence("keyword", "app store, cafe", 2),
        Evidence("stream", "pies", -1),
        Evidence("prior", "its taste", 1),
    )
    verdict = Verdict("apple", Post("APPLE’s App Store Café, #HotPies taste https://example.com/apple"), 0.9, evidence)
    marked = [(each.text, each.name, each.weight) for each in pieces(verdict, APPLE) if each.name or each.weight]
    assert marked == [
        ("APPLE’s", True, 0),
        ("App", False, 2),
        ("Store", False, 2),
        ("Café", False, 2),
        ("#HotPies", False, -1),
    ]


@given(st.lists(st.sampled_from(["apple", " ", "pie", "#"]) | st.text(max_size=8), max_size=20).map("".join))
def test_marking_never_changes_the_text(text):
    verdict = Verdict("apple", Post(text), 0.1, (Evidence("keyword", "pie", -2),))
    assert "".join(each.text for each in pieces(verdict, APPLE)) == text


def test_a_long_post_is_shown_around_the_name():
    shown = "".join(each.text for each in pieces(Verdict("apple", Post("so " * 9000 + "Apple"), 1, ()), APPLE))
    assert shown.startswith("… ")
    assert shown.endswith("so Apple")
    assert len(shown) < 1300
