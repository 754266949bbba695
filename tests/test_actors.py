"""The real actors on a real store."""

import sqlite3

import pytest
import trio
from msgspec.structs import replace
from streams import APPLE, ORANGE, Stream, actors, memory_of

from streamer.actors import learner, open_pipeline, roster, shares
from streamer.messages import Label, Post
from streamer.model import Classifier, Recipe
from streamer.model.asking import Question
from streamer.model.reading import Reader
from streamer.sources import Delivery
from streamer.sources.replay import replay
from streamer.store import Store, changes


def stored(played):
    return [each.verdict for each in played.store.verdicts.after(0, 10_000)]


async def test_the_ipad_story(tmp_path):
    """A new word rides along with known ones, enters the profile, decides a post alone, and fades when unused."""
    stream = Stream()
    usual = ("apple iphone", "apple iphone", "apple pie", "apple juice", "apple pie")

    async def alone():
        return (await played.play([stream.post("apple ipad")]))[0]

    async with actors(tmp_path) as played:
        await played.play(stream.mix(30, *usual))
        assert not (await alone()).related

        await played.play(stream.mix(60, "apple iphone ipad", *usual[1:]))
        verdict = await alone()
        assert verdict.related
        assert max(verdict.evidence, key=lambda each: each.weight).kind == "stream"
        assert "ipad" in [each.text for each in verdict.evidence]

        await played.play(stream.mix(700, *usual))
        verdict = await alone()
        assert not verdict.related
        assert "ipad" not in [each.text for each in verdict.evidence]


async def test_the_active_profiles_overlap_rises_above_the_basic_ones(tmp_path):
    stream = Stream()

    def overlaps():
        return [played.gauge("profile_overlap_ratio", company="apple", profile=each) for each in ("basic", "active")]

    async with actors(tmp_path) as played:
        await played.play(stream.mix(7, "apple iphone", "apple pie"))
        await trio.lowlevel.checkpoint()
        basic, early = overlaps()
        await played.play(stream.mix(100, "apple iphone ipad screen", "apple pie crust oven"))
        await trio.lowlevel.checkpoint()
        basic, active = overlaps()
    assert active > basic + 0.05
    assert active > early


@pytest.mark.parametrize("size", [1, 17, 500])
async def test_the_actors_give_what_the_plain_model_gives_however_epochs_are_cut(tmp_path, size):
    posts = Stream().mix(25, "apple iphone ipad", "apple pie", "orange roaming", "apple orange peel")
    async with actors(tmp_path, [APPLE, ORANGE]) as played:
        for start in range(0, len(posts), size):
            await played.pipeline.inbox.send(Delivery(posts[start : start + size]))
    for company in (APPLE, ORANGE):
        plain = Classifier(company, Recipe("active")).follow([post for post in posts if company.id in post.text])
        assert [each for each in played.verdicts if each.company == company.id] == plain


async def test_a_classifier_that_was_put_to_sleep_goes_on_from_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "MOST_BYTES", 1)
    stream, apples = Stream(), []
    async with actors(tmp_path, [APPLE, ORANGE]) as played:
        for _ in range(6):
            apples += await played.play(stream.mix(5, "apple iphone ipad", "apple pie"))
            await played.play(stream.mix(1, "orange peel"))
    assert apples == Classifier(APPLE, Recipe("active")).follow([each.post for each in apples])


async def test_work_for_many_companies_is_cut_into_epochs_and_the_cursor_goes_with_the_last(tmp_path, monkeypatch):
    monkeypatch.setattr(shares, "MOST_WOKEN", 1)
    commit, committed = changes.commit, []
    monkeypatch.setattr(changes, "commit", lambda db, what: committed.append(what) or commit(db, what))
    stream = Stream()
    posts, labels = (
        stream.mix(8, "apple iphone ipad", "apple orange peel"),
        stream.labels(2, "apple ipad", "apple tart"),
    )
    async with actors(tmp_path, [APPLE, ORANGE]) as played:
        played.store.labels.add(labels)
        await played.pipeline.commit(Delivery(posts, cursors={"source": b"1"}))
    assert {len(each.outcomes) for each in committed} == {1}
    assert [each for each in committed if each.cursors] == committed[-1:]
    plain = Classifier(APPLE, Recipe("active"))
    plain.teach(labels)
    assert [each for each in played.verdicts if each.company == "apple"] == plain.follow(posts)
    assert [each.company for each in played.verdicts] == ["apple", "apple", "orange"] * 8


async def test_backpressure_reaches_the_source(tmp_path):
    stream, release, accepted = Stream(), trio.Event(), 0
    with Store(tmp_path, create=True) as store:
        store.set_companies([APPLE])
        async with open_pipeline(
            store, Recipe("active"), show=lambda _: trio.from_thread.run(release.wait)
        ) as pipeline:
            for _ in range(100):
                with trio.move_on_after(0.5) as waiting:
                    await pipeline.inbox.send(Delivery([stream.post("apple")]))
                    accepted += 1
                if waiting.cancelled_caught:
                    break
            release.set()
        assert accepted <= 10
        assert store.verdicts.last_place() == accepted


async def test_a_rate_paces_the_replay(autojump_clock, monkeypatch):
    async def here(function, *arguments, **_):  # virtual time would run on while a thread works
        return function(*arguments)

    monkeypatch.setattr(trio.to_thread, "run_sync", here)
    send, receive = trio.open_memory_channel(1000)
    await replay(iter(Stream().mix(600, "apple")), send, 10, pipe=False)
    assert trio.current_time() == pytest.approx(59.9)
    assert len(receive.receive_nowait().posts) == 1


async def test_a_live_post_seen_twice_gets_one_verdict_even_after_a_restart(tmp_path):
    post = Stream().post("apple iphone")
    for _ in range(2):
        async with actors(tmp_path, live=True) as played:
            await played.pipeline.inbox.send(Delivery([post, post]))
            await played.play([post])
            assert len(stored(played)) == 1
            assert memory_of(played.store, "apple").record.posts == 1


async def test_a_label_overrules_its_post_at_once_and_is_learned_at_the_next_epoch(tmp_path):
    stream = Stream()
    post = stream.post("apple gadget", id="7")
    async with actors(tmp_path) as played:
        await played.play([post])
        assert played.store.labels.add([Label("apple", Post(post.text, "7", key="elsewhere"), False)] * 2) == 1
        assert stored(played)[0].probability == 0
        (similar,) = await played.play([stream.post("apple gadget")])
        assert ("labels", "gadget") in [(each.kind, each.text) for each in similar.evidence]
        assert played.store.labels.waiting() == {}


async def test_a_post_that_breaks_one_company_waits_in_the_store_while_the_rest_go_on(tmp_path, monkeypatch):
    stream, read = Stream(), Reader.read
    posts = [stream.post(words) for words in ("apple iphone", "apple poison", "orange peel", "apple pie")]
    async with actors(tmp_path, [APPLE, ORANGE], live=True) as played:
        with monkeypatch.context() as broken:
            broken.setattr(Reader, "read", lambda self, post: 1 / 0 if "poison" in post.text else read(self, post))
            await played.play(posts)
        assert [each.post for each in stored(played)] == [posts[0], *posts[2:]]
        assert played.gauge("errors_total", part="company", name="apple") == 1
        with played.store.database.writing() as db:
            assert db.execute("UPDATE verdicts SET due = 0 WHERE due > arrived").rowcount == 1
        await played.play([])
        assert stored(played)[-1].post == posts[1]
        assert memory_of(played.store, "apple").record.posts == 3


async def test_a_fault_in_the_learner_is_retried_and_loses_nothing(tmp_path, monkeypatch):
    faults, learn = iter([True]), learner.learn
    monkeypatch.setattr(learner, "learn", lambda lesson: 1 / 0 if next(faults, False) else learn(lesson))
    posts = Stream().mix(20, "apple iphone ipad", "apple pie")
    async with actors(tmp_path) as played:
        assert await played.play(posts) == Classifier(APPLE, Recipe("active")).follow(posts)


async def test_an_epoch_that_fails_half_way_leaves_no_verdict_state_or_cursor(tmp_path, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("the last step of the commit")

    monkeypatch.setattr(changes, "erase", fail)
    with pytest.RaisesGroup(sqlite3.OperationalError):
        async with actors(tmp_path, live=True) as played:
            await played.pipeline.commit(Delivery(Stream().mix(9, "apple"), cursors={"source test": b"9"}))
    with Store(tmp_path) as store:
        assert (store.verdicts.after(0), memory_of(store, "apple").record.posts, store.note("source test", int)) == (
            [],
            0,
            None,
        )


async def test_a_deletion_removes_the_text_everywhere_and_for_good(tmp_path, encoder):
    stream = Stream()
    secret, queued = (stream.post(f"apple laptop zyzzyva{each}", key=f"bluesky:at://did/{each}") for each in "ab")
    async with actors(tmp_path, recipe=Recipe("semantic", encoder), live=True) as played:
        await played.play([secret])
        played.store.labels.add([Label("apple", secret, True)])
        await played.play(stream.mix(20, "apple laptop"))
        assert "zyzzyva" in str(stored(played)[1].evidence)

        await played.pipeline.inbox.send(Delivery([queued]))
        await played.pipeline.commit(Delivery(deleted=["bluesky:at://did/"]))
        await played.play([secret, *stream.mix(20, "apple laptop")])
        assert len(stored(played)) == 40
        assert played.store.statistics()["apple"].labels == 1
        assert not is_on_disk(played, "zyzzyva")


async def test_a_label_records_who_picked_its_post(tmp_path):
    async with actors(tmp_path) as played:
        seen, asked, drawn = await played.play(Stream().mix(3, "apple iphone"))
        played.store.verdicts.mark_asked([Question(asked, random=False), Question(drawn, random=True)])
        posts = [seen.post, asked.post, drawn.post, Post("apple", key="new")]
        played.store.labels.add([Label("apple", post, False) for post in posts])
        origins = [each.origin for each in played.store.labels.waiting().values()]
        assert origins == ["volunteered", "asked", "random", "given"]


def is_on_disk(played, word):
    assert played.store.database.scrub()
    return any(word.encode() in path.read_bytes() for path in played.store.folder.iterdir())


async def test_a_key_that_ends_in_a_slash_deletes_one_post_unless_it_is_a_bluesky_account(tmp_path):
    stream, account = Stream(), "bluesky:at://did:plc:gone/"
    pages = [stream.post("apple", key=f"api:https://blog.example/{path}") for path in ("news/", "news/mac/")]
    own = [stream.post("apple zyzzyva", key=f"{account}post/{number}", author="did:plc:gone") for number in range(3)]
    async with actors(tmp_path, live=True) as played:
        await played.play([*pages, *own, *stream.mix(30, "apple")])
        learned = memory_of(played.store, "apple").learned
        assert {"zyzzyva", "@did:plc:gone"} <= {*learned.words.terms, *learned.authors.terms}
        await played.pipeline.commit(Delivery(deleted=[pages[0].key, account]))
        assert stored(played)[0].post == pages[1]
        assert len(stored(played)) == 31
        assert not is_on_disk(played, "zyzzyva")
        assert not memory_of(played.store, "apple").learned.authors.terms.count("@did:plc:gone")


async def test_a_deletion_reaches_a_label_that_found_its_post_by_id_and_text(tmp_path):
    post = Stream().post("apple zyzzyva", id=7)
    async with actors(tmp_path, live=True) as played:
        played.store.labels.add([Label("apple", replace(post, key="file:labels:1"), True)])
        await played.play([post])
        assert stored(played)[0].labelled
        await played.pipeline.commit(Delivery(deleted=[post.key]))
        assert not is_on_disk(played, "zyzzyva")


async def test_a_label_given_while_its_post_is_being_deleted_is_learned_without_the_text(tmp_path, monkeypatch):
    post = Stream().post("apple zyzzyva")
    async with actors(tmp_path, live=True) as played:
        await played.play([post])
        commit, later = played.store.commit, Delivery()

        async def until_another_epoch_is_planned():
            await played.pipeline.inbox.send(later)
            while not played.gauge("queue_depth", queue="writer"):  # noqa: ASYNC110
                await trio.sleep(0.01)

        def label_first(changes):
            if changes.deleted:
                played.store.labels.add([Label("apple", post, True)])
                trio.from_thread.run(until_another_epoch_is_planned)
            return commit(changes)

        monkeypatch.setattr(played.store, "commit", label_first)
        await played.pipeline.commit(Delivery(deleted=[post.key]))
        await played.play([])
        assert played.store.statistics()["apple"].labels == 1
        assert not is_on_disk(played, "zyzzyva")


async def test_a_post_that_is_deleted_at_once_is_erased_in_its_own_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr(shares, "MOST_WOKEN", 1)
    posts, shown = Stream().mix(1, "apple", "orange"), []
    async with actors(tmp_path, [APPLE, ORANGE], live=True) as played:
        commit = played.store.commit
        monkeypatch.setattr(played.store, "commit", lambda what: (commit(what), shown.extend(stored(played)))[0])
        await played.pipeline.commit(Delivery(posts, deleted=[posts[0].key]))
    assert [each.post for each in shown] == posts[1:]


async def test_what_was_learned_survives_a_new_id_new_keywords_and_removal(tmp_path):
    stream, renamed = Stream(), replace(APPLE, id="aapl", positive=("iphone", "macbook"))
    async with actors(tmp_path, [APPLE, ORANGE]) as played:
        await played.play(stream.mix(50, "apple iphone ipad", "apple pie"))
        await played.pipeline.reload([ORANGE])
        assert await played.play([stream.post("apple ipad")]) == []
        await played.pipeline.reload([renamed])
        (verdict,) = await played.play([stream.post("apple ipad macbook")])
        assert verdict.company == "aapl"
        assert {("stream", "ipad"), ("keyword", "macbook")} <= {(each.kind, each.text) for each in verdict.evidence}
        assert {each.company for each in stored(played)} == {"aapl"}


async def test_judging_again_publishes_only_what_changed_as_a_correction(tmp_path):
    stream = Stream()
    posts = [stream.post("apple gadget"), stream.post("apple iphone")]
    async with actors(tmp_path, live=True) as played:
        await played.play(posts)
        played.store.labels.add(stream.labels(5, "apple", "apple gadget"))
        await played.pipeline.commit(Delivery(again=[("apple", post) for post in posts]))
        (correction,) = played.store.verdicts.after(2)
        assert (correction.verdict.post, correction.verdict.related, correction.corrections) == (posts[0], False, 1)


async def test_a_label_that_disagrees_reaches_the_sinks_as_a_correction_and_is_not_counted_again(tmp_path):
    post = Stream().post("apple iphone")
    async with actors(tmp_path, live=True) as played:
        await played.play([post])
        played.store.labels.add([Label("apple", post, False)])
        await played.play([])
        (correction,) = played.store.verdicts.after(1)
        assert (correction.verdict.related, correction.corrections) == (False, 1)
        counted = [played.gauge("verdicts_total", company="apple", related=side) for side in ("true", "false")]
        assert counted == [1, 0]
