"""One contract for every journal, and the rules of the state machine on top of each."""

import random
import sqlite3
from contextlib import contextmanager, suppress
from itertools import count

import msgspec
import pytest
from msgspec.structs import replace
from streams import APPLE, Stream, actors, published, stored

from streamer.model import Changes, Driver, Entry, MemoryJournal, Recipe
from streamer.model.events import Ask, Delete, Expire, Observe, Rejudge
from streamer.model.index import Lookup
from streamer.model.reading import Reader
from streamer.service import Service
from streamer.store import Selection, Store
from streamer.types import Evidence, Label, Post

RECIPE = Recipe("active")


@pytest.fixture(params=["memory", "sqlite", "kafka"])
def reopen(request, tmp_path):
    """Gives the journal as the next run would find it. For Kafka, that is on a worker with an empty folder."""
    if request.param == "kafka":
        yield request.getfixturevalue("kafka_journal")
    elif request.param == "memory":
        journal = MemoryJournal()
        yield lambda: journal
    else:
        with Store(tmp_path, create=True, durable=False) as store:
            store.set_companies([APPLE])
            yield lambda: store.journal


@pytest.fixture
def driver(reopen):
    return Driver(APPLE, RECIPE, reopen())


@pytest.fixture
def restarted(reopen):
    return lambda: Driver(APPLE, RECIPE, reopen())


def posts_seen(driver):
    return driver.classifier.memory.record.posts


def labelled(driver, *posts):
    return [each.labelled for each in driver.judge(posts)]


def test_a_restart_at_any_post_goes_on_as_if_there_had_been_none(driver, restarted):
    stream = Stream()
    posts, labels = stream.mix(30, "apple iphone ipad", "apple pie"), stream.labels(2, "apple ipad", "apple tart")
    (whole := Driver(APPLE, RECIPE)).teach(labels)
    driver.teach(labels)
    verdicts = driver.follow(posts[:19]) + driver.follow(posts[19:24])
    assert verdicts + restarted().follow(posts[24:]) == whole.follow(posts)


def test_a_model_that_is_loaded_for_each_post_never_reads_an_earlier_one_again(driver, restarted, monkeypatch):
    posts, read, readings = Stream().mix(4, "apple iphone"), Reader.read, []
    monkeypatch.setattr(Reader, "read", lambda self, post: readings.append(post) or read(self, post))
    for post in posts:
        restarted().follow([post])
    assert readings == posts


def test_posts_that_come_after_the_clock_was_set_back_are_still_learned_after_a_restart(restarted):
    posts = Stream().mix(90, "apple iphone")
    restarted().send([Observe(post, 2 * 10**15 + number) for number, post in enumerate(posts[:70])])
    driver = restarted()
    for number, post in enumerate(posts[70:]):
        driver.send([Observe(post, 10**15 + number)])
    assert posts_seen(restarted()) == 90


def test_the_latest_posts_go_back_only_as_far_as_they_are_asked_to(driver, reopen):
    driver.follow(Stream().mix(9, "apple"))
    assert [entry.number for entry in reopen().latest("apple", 5)] == [5, 6, 7, 8, 9]
    assert [entry.number for entry in reopen().latest("apple", 5, after=7)] == [7, 8, 9]


def test_an_export_that_overlaps_or_was_saved_again_adds_only_its_new_posts_and_keeps_its_labels(driver, restarted):
    rows = [Post(f"apple  iphone\r\nnumber{n}", 540123456789012345 + n * 10**6, author=f"@User{n}") for n in range(21)]
    first = driver.follow(rows[:20])
    driver.teach([Label("apple", Post("", key=first[3].post.key), False)])
    resaved = [Post(" ".join(row.text.split()), "5.40E+17", author=row.author[1:].lower()) for row in rows]
    again = (driver := restarted()).follow(resaved + resaved[:1])
    assert [each.post.key for each in again[:20]] == [each.post.key for each in first]
    assert [each.post.id for each in again] == ["5.40E+17"] * 22
    assert [number for number, each in enumerate(again) if each.labelled] == [3]
    assert posts_seen(driver) == 21


@pytest.mark.parametrize(
    "fields",
    [
        [{"id": 1}, {"id": 2}],
        [{"author": "ann"}, {"author": "bo"}],
        [{"created_at": "2026-05-01 09:00"}, {"created_at": "2026-05-02 09:00"}],
        [{"key": "api:1"}, {"key": "api:2"}],
    ],
    ids=["ids", "authors", "dates", "keys"],
)
def test_posts_with_one_text_are_told_apart_and_labelled_apart(driver, fields):
    one, other = (Post("apple iphone", **each) for each in fields)
    driver.teach([Label("apple", driver.follow([one, other])[0].post, False)])
    assert (posts_seen(driver), labelled(driver, one, other, Post("apple pie"))) == (2, [True, False, False])


def test_a_label_that_comes_first_finds_its_post_though_it_lacks_the_author(driver, restarted):
    driver.teach([Label("apple", Post("apple iphone", 7), False)])
    (verdict,) = restarted().follow([Post("apple iphone", "7", author="ann", key="x:7")])
    assert (verdict.related, verdict.labelled, verdict.post.key) == (False, True, "x:7")


def test_a_label_without_a_key_holds_for_every_post_that_fits_whichever_comes_first(driver):
    driver.teach([Label("apple", Post("apple iphone"), False)])
    early, late = ([Post(text, author=name) for name in ("ann", "bo", "cy")] for text in ("apple iphone", "apple ipad"))
    driver.follow(early + late)
    driver.teach([Label("apple", Post("apple ipad"), False)])
    assert labelled(driver, *early, *late) == [True] * 6


def test_a_label_that_is_taken_back_is_no_longer_quoted(reopen):
    journal, secret = reopen(), Post("apple zyzzyva", key="a")
    (driver := Driver(APPLE, RECIPE, journal)).teach([Label("apple", secret, True)])
    quoting = Entry(
        "b",
        Post("apple", key="b"),
        version=1,
        arrived=1,
        probability=0.5,
        evidence=(Evidence("example", secret.text, 0, "a"),),
    )
    journal.commit([Changes("apple", [quoting])], {})
    driver.teach([Label("apple", secret, None)])
    assert "zyzzyva" not in repr(reopen().find("apple", Lookup({"a", "b"})))


def test_what_a_journal_in_memory_forgets_does_not_depend_on_batches(monkeypatch):
    monkeypatch.setattr(MemoryJournal, "horizon", 50)
    monkeypatch.setattr("streamer.model.journal._HORIZON", 50)
    posts, seen = (stream := Stream()).mix(400, "apple iphone"), []
    posts += stream.rng.sample(posts, 200)
    for size in (1, 90, 600):
        driver = Driver(APPLE, RECIPE)
        seen.append([each for at in range(0, 600, size) for each in driver.follow(posts[at : at + size])])
    assert seen[0] == seen[1] == seen[2]
    assert 400 < posts_seen(driver) < 600


def test_a_stored_post_that_breaks_a_rebuild_stops_nothing(monkeypatch):
    journal = MemoryJournal()
    Driver(APPLE, RECIPE, journal).follow([Post("apple poison")])
    read = Reader.read
    monkeypatch.setattr(Reader, "read", lambda self, post: 1 / 0 if "poison" in post.text else read(self, post))
    assert Driver(replace(APPLE, description="Phones"), RECIPE, journal).follow([Post("apple iphone")])[0].related


def test_expiring_posts_that_have_long_faded_leaves_todays_words_alone(monkeypatch):
    monkeypatch.setattr("streamer.model.learning._MOST_LISTED", 100)
    (driver := Driver(APPLE, RECIPE)).follow(posts := Stream().mix(600, "apple iphone"))
    before = driver.classifier.memory.learned.words.posts[0]
    driver.send([Expire(post.key) for post in posts[:200]])
    assert driver.classifier.memory.learned.words.posts[0] == before


def test_a_label_records_who_picked_its_post(driver, reopen):
    posts = [each.post for each in driver.follow(Stream().mix(3, "apple iphone"))]
    driver.send([Ask(posts[1].key, "asked"), Ask(posts[2].key, "random")])
    driver.teach([Label("apple", post, False) for post in [*posts, Post("apple", key="new")]])
    origins = {each.key: each.label.origin for each in reopen().labelled("apple")}
    assert origins == {posts[0].key: "volunteered", posts[1].key: "asked", posts[2].key: "random", "new": "given"}


def test_an_undo_gives_the_models_own_verdict_back(driver, restarted):
    (before,) = driver.follow([Post("apple iphone")])
    for answer in (False, True, None):
        driver.teach([Label("apple", before.post, answer)])
    driver = restarted()
    assert driver.follow([before.post]) == [before]
    assert driver.classifier.memory.taught.labels == 0


def test_a_deleted_post_loses_its_text_keeps_its_label_and_is_not_taken_in_again(driver, reopen):
    post = Stream().post("apple zyzzyva")
    driver.follow([post])
    driver.teach([Label("apple", post, True)])
    driver.send([Delete(post.key)])
    journal = reopen()
    assert journal.holders({post.key, "other"}) == journal.holders((), ("test:",)) == [("apple", post.key)]
    assert journal.holders({"test:*", "*"}) == []
    assert "zyzzyva" not in repr((journal.find("apple", Lookup({post.key})), journal.memory("apple")))
    driver = Driver(APPLE, RECIPE, journal)
    assert driver.follow([post])[0].labelled
    assert "zyzzyva" not in repr((journal.find("apple", Lookup({post.key})), journal.memory("apple")))
    assert driver.classifier.memory.taught.labels == 1


def test_changes_are_a_plain_value():
    changes = Driver(APPLE, RECIPE).send([Observe(Stream().post("apple iphone"), 1)]).changes
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(changes), type=Changes) == changes


@contextmanager
def on_disk(folder):
    with Store(folder, create=True, durable=False) as store:
        store.set_companies([APPLE])
        yield store, Driver(APPLE, RECIPE, store.journal)


def heard(store, wants):
    return [
        (each.verdict.post.id, each.verdict.related, each.corrections)
        for each in store.journal.published(0, 99, wants)[0]
    ]


def test_a_sink_hears_of_a_post_once_it_wants_it_and_of_no_correction_before_that(tmp_path):
    with on_disk(tmp_path) as (store, driver):
        sure, unsure, no = (
            each.post for each in driver.follow([Post("apple iphone", 1), Post("apple", 2), Post("apple pie", 3)])
        )
        driver.teach([Label("apple", sure, True), Label("apple", unsure, False), Label("apple", no, False)])
        driver.teach([Label("apple", unsure, True)])
        driver.teach([Label("apple", sure, False)])
        assert heard(store, lambda answer: answer.probability >= 0.9) == [(1, True, 0), (2, True, 0), (1, False, 1)]
        assert heard(store, lambda answer: answer.related) == [
            (1, True, 0),
            (2, True, 0),
            (2, False, 1),
            (2, True, 2),
            (1, False, 1),
        ]


def test_judging_again_publishes_only_what_changed(tmp_path):
    with on_disk(tmp_path) as (store, driver):
        driver.follow(posts := (stream := Stream()).mix(1, "apple gadget", "apple iphone"))
        driver.teach(stream.labels(5, "apple", "apple gadget"))
        driver.send([Rejudge(post.key) for post in posts])
        (correction,) = published(store, 2)
        assert (correction.verdict.post, correction.verdict.related, correction.corrections) == (posts[0], False, 1)


@pytest.mark.parametrize("seed", range(6))
async def test_after_anything_the_list_the_export_the_counts_and_a_sink_agree(tmp_path, seed):
    rng, sink, place, deleted, answers = random.Random(seed), {}, 0, set(), {}
    words = ["iphone", "pie", "gadget", "tart", "juice"]
    pool = [Post(f"apple {rng.choice(words)} {rng.choice(words)}", n, key=f"api:{n}" * (n % 2)) for n in range(60)]
    for _ in range(4):  # each a restart
        company = replace(APPLE, positive=tuple(rng.sample(words, 1)), negative=(), description=rng.choice(words))
        async with actors(tmp_path, [company]) as played:
            for _ in range(12):
                key = rng.choice([each.post.key for each in stored(played.store)] or ["none"])
                match rng.choice(["posts", "posts", "label", "label", "undo", "delete", "rejudge", "edit"]):
                    case "posts":
                        await played.play(rng.sample(pool, 6), renew=rng.random() < 0.5)
                    case "label" | "undo" as step if key != "none":
                        answers[key] = None if step == "undo" else rng.random() < 0.5
                        await played.teach([Label("apple", Post("", key=key), answers[key])])
                    case "delete":
                        deleted.add(key)
                        await played.play([], deleted=[key])
                    case "rejudge":
                        await played.send(*(Rejudge(each.post.key) for each in stored(played.store)))
                    case "edit":
                        await played.follow([replace(company, negative=tuple(rng.sample(words, 2)))])
                if rng.random() < 0.5:  # the sink is often behind
                    news, place = played.store.journal.published(place, 999)
                    sink |= {each.verdict.post.key: each.verdict.related for each in news}
    with Store(tmp_path) as store:
        listed = {row.verdict.post.key: row.verdict for row in store.browsing.page(Selection(), 999).rows}
        standing = {key: verdict.related for key, verdict in listed.items()}
        Service(store).export(Selection(), tmp_path / "out.jsonl")
        exported = map(msgspec.json.decode, (tmp_path / "out.jsonl").read_bytes().splitlines())
        sink |= {each.verdict.post.key: each.verdict.related for each in published(store, place)}
        erased = [entry.answers[-1].related for entry in store.journal.find("apple", Lookup(deleted))]
        assert {each["key"]: each["related"] for each in exported} == standing
        assert {key: related for key, related in sink.items() if key not in deleted} == standing
        assert store.browsing.totals()["apple"] == (len(standing) + len(erased), sum(standing.values()) + sum(erased))
        said = {key: verdict.related for key, verdict in listed.items() if verdict.labelled}
        assert said == {key: answer for key, answer in answers.items() if answer is not None and key not in deleted}
        assert store.statistics()["apple"].labels == sum(answer is not None for answer in answers.values())


async def test_whichever_write_fails_nothing_that_was_acknowledged_is_lost_or_doubled(tmp_path, monkeypatch):
    posts = Stream().mix(10, "apple iphone", "apple pie")

    async def play(folder, acknowledged):
        async with actors(folder, live=True) as played:
            for step in range(len(acknowledged), 3):
                await (
                    played.teach([Label("apple", posts[0], False)])
                    if step == 1
                    else played.play(posts[: 10 + 5 * step])
                )
                acknowledged.append(step)

    connect, left = sqlite3.connect, [0]

    def failing(*words, **options):
        def allow(action, *_):
            left[0] -= action in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE)
            return (
                sqlite3.SQLITE_DENY if left[0] == 0 and action in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE) else 0
            )

        (db := connect(*words, **options, cached_statements=0)).set_authorizer(allow)
        return db

    for nth in count(1):
        Store(folder := tmp_path / str(nth), create=True, durable=False).database.close()
        left[0], acknowledged = nth, []
        with monkeypatch.context() as patched, suppress(sqlite3.DatabaseError, ExceptionGroup):
            patched.setattr(sqlite3, "connect", failing)
            await play(folder, acknowledged)
        if len(acknowledged) == 3:
            break
        await play(folder, acknowledged)
        with Store(folder) as store:
            sent = [(each.verdict.post, each.corrections) for each in published(store)]
            assert sent == [(post, 0) for post in posts[:10]] + [(posts[0], 1)] + [(post, 0) for post in posts[10:]]
    assert nth > 15
