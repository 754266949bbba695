"""The real actors on a real store."""

import sqlite3

import pytest
import trio
import trio.testing
from msgspec.structs import replace
from rig import until
from streams import APPLE, ORANGE, Stream, actors, memory_of, published, stored

from streamer import host
from streamer.actors import classifier, hosts, open_pipeline, roster, upkeep
from streamer.errors import first_cause
from streamer.identity import erasure_tag
from streamer.model import Classifier, Memory, Recipe
from streamer.model.bags import hashed
from streamer.model.events import Rejudge
from streamer.model.reading import Reader
from streamer.sources import Delivery
from streamer.sources.replay import replay
from streamer.store import Store, journal
from streamer.types import Label, Post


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
        assert overlaps() == [None, None]  # too few words have come twice
        neutral = "red green blue black white pink grey brown"
        await played.play(stream.mix(10, f"apple iphone {neutral}", f"apple pie {neutral}"))
        await trio.lowlevel.checkpoint()
        _, early = overlaps()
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
        plain = Classifier(company, Recipe("active")).follow(
            [post for post in posts if company.id in f"{post.text}{post.links}"]
        )
        assert repr([each for each in played.verdicts if each.company == company.id]) == repr(plain)


async def test_a_classifier_that_was_put_to_sleep_goes_on_from_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "MOST_BYTES", 1)
    stream, apples = Stream(), []
    async with actors(tmp_path, [APPLE, ORANGE]) as played:
        for _ in range(6):
            apples += await played.play(stream.mix(5, "apple iphone ipad", "apple pie"))
            await played.play(stream.mix(1, "orange peel"))
    assert apples == Classifier(APPLE, Recipe("active")).follow([each.post for each in apples])


async def test_companies_move_to_processes_under_load_and_give_the_same_verdicts(tmp_path, monkeypatch, encoder):
    monkeypatch.setattr(hosts, "_BEHIND_SECONDS", -1)
    monkeypatch.setattr(hosts, "cores", lambda: 2)
    monkeypatch.setattr(hosts._Process, "call", moved := counting(hosts._Process.call))
    stream, posts, recipe = Stream(), [], Recipe("semantic", encoder)
    async with actors(tmp_path, [APPLE, ORANGE], recipe) as played:
        with trio.fail_after(90):
            while moved.methods.count("resume") < 4:
                posts += (more := stream.mix(5, "apple iphone ipad", "apple pie", "orange roaming"))
                more.append(Post("look", key=f"k{len(posts)}", links=("https://apple.example/",)))
                posts.append(more[-1])
                await played.play(more)
    for company in (APPLE, ORANGE):
        plain = Classifier(company, recipe).follow([post for post in posts if company.id in f"{post.text}{post.links}"])
        assert repr([each for each in played.verdicts if each.company == company.id]) == repr(plain)


async def test_a_company_that_moves_from_one_process_to_another_gives_the_same_verdicts(tmp_path, monkeypatch):
    monkeypatch.setattr(hosts, "_BEHIND_SECONDS", -1)
    monkeypatch.setattr(hosts, "cores", lambda: 2)
    monkeypatch.setattr(hosts, "_FAR_BEHIND", 0)
    monkeypatch.setattr(hosts, "_WORTH_A_MOVE", 0)
    stream = Stream()
    async with actors(tmp_path, [APPLE, ORANGE]) as played:
        with trio.fail_after(60):
            while played.gauge("model_loads_total") < 10:  # four without a move between the processes
                await played.play(stream.mix(9, "apple iphone ipad", "apple pie", "orange roaming"))
                await played.play(stream.mix(1, "apple tart", "orange peel"))
                await played.play(stream.mix(3, "orange peel"))
    for company in (APPLE, ORANGE):
        verdicts = [each for each in played.verdicts if each.company == company.id]
        assert verdicts == Classifier(company, Recipe("active")).follow([each.post for each in verdicts])


async def test_a_model_that_waits_for_its_turn_counts_against_the_memory_limit(tmp_path, monkeypatch):
    stream = Stream()
    monkeypatch.setattr(roster, "MOST_BYTES", 1.5 * Memory().size)
    async with actors(tmp_path, [APPLE, ORANGE], live=True) as played:
        await played.play(stream.mix(1, "apple"))
        release = hold_up(APPLE, monkeypatch)
        await played.pipeline.inbox.send(Delivery(stream.mix(1, "apple")))
        for _ in range(3):
            await played.play(stream.mix(1, "orange"))
            await trio.testing.wait_all_tasks_blocked()
        assert played.gauge("model_loads_total") == 1 + 3
        release.set()


async def test_a_daemon_whose_networks_cannot_be_loaded_fails_before_its_first_post(tmp_path, broken_encoder):
    with pytest.RaisesGroup(FileNotFoundError, flatten_subgroups=True):
        async with actors(tmp_path / "state", recipe=Recipe("semantic", broken_encoder), live=True):
            pass


def hold_up(company, monkeypatch):
    """Its classifier works only once the event is set."""
    release, do = trio.Event(), classifier.ClassifierActor.do

    async def slowly(self, tasks):
        if tasks[0].company == company:
            await release.wait()
        await do(self, tasks)

    monkeypatch.setattr(classifier.ClassifierActor, "do", slowly)
    return release


def counting(call):
    def counted(self, method, *arguments):
        counted.methods.append(method)
        return call(self, method, *arguments)

    counted.methods = []
    return counted


async def test_a_process_that_is_killed_ends_the_run_with_one_line(tmp_path, monkeypatch):
    async def killed(open_process=hosts._open_process):
        (process := await open_process()).kill()
        return process

    monkeypatch.setattr(hosts, "_BEHIND_SECONDS", -1)
    monkeypatch.setattr(hosts, "cores", lambda: 2)
    monkeypatch.setattr(hosts, "_open_process", killed)

    async def play():
        async with actors(tmp_path) as played:
            await played.play(Stream().mix(1, "apple"))
            await trio.sleep_forever()

    with pytest.raises(ExceptionGroup) as raised:
        await play()
    assert "processes was ended" in str(first_cause(raised.value))


async def test_only_so_many_classifiers_work_at_once_and_the_cursor_goes_with_the_last(tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "MOST_BUSY", 1)
    posts, write, commits = Stream().mix(8, "apple iphone ipad", "apple orange peel"), journal.write, []
    monkeypatch.setattr(journal, "write", lambda db, *what: commits.append(what) or write(db, *what))
    async with actors(tmp_path, [APPLE, ORANGE]) as played:
        await played.play(posts, cursors={"source": b"1"})
    said = [([each.company for each in changes], cursors) for changes, cursors in commits if changes]
    assert sorted(companies for companies, _ in said) == [["apple"], ["orange"]]  # trio picks who goes first
    assert [cursors for _, cursors in said] == [{}, {"source": b"1"}]
    assert [each.company for each in played.verdicts] == ["apple", "apple", "orange"] * 8


async def test_a_company_that_is_busy_holds_up_no_other_and_no_cursor_passes_it(tmp_path, monkeypatch):
    stream, release = Stream(), hold_up(APPLE, monkeypatch)
    async with actors(tmp_path, [APPLE, ORANGE], live=True) as played:
        await played.pipeline.inbox.send(
            Delivery(stream.mix(1, "apple", "orange"), cursors={"cursor": b"1"}, renew=True)
        )
        await until(lambda: stored(played.store))
        await played.play(stream.mix(3, "orange"))
        assert ([each.company for each in stored(played.store)], played.store.note("cursor", int)) == (
            ["orange"] * 4,
            None,
        )
        release.set()
        await played.play([])
        assert (len(stored(played.store)), played.store.note("cursor", int)) == (5, 1)


async def test_an_edit_reaches_the_next_post_and_touches_no_other_company(tmp_path):
    stream = Stream()
    async with actors(tmp_path, [APPLE, ORANGE]) as played:

        def pin():
            played.store.edit_company("apple", lambda company: replace(company, negative=("tart",)))
            return played.store.watchlist()

        await played.play(stream.mix(1, "apple", "orange"))
        await played.pipeline.reconfigure(pin, settle=False)
        tart, _ = await played.play(stream.mix(1, "apple tart", "orange"))
        assert not tart.related
        assert played.gauge("model_loads_total") == 3


@pytest.mark.parametrize(("mentions", "most"), [(1, 39), (2000, 15)])
async def test_backpressure_reaches_the_source(tmp_path, mentions, most):
    """Posts that mention no company cost little, so more of them may be on their way."""
    stream, release, accepted = Stream(), trio.Event(), 0
    with Store(tmp_path, create=True) as store:
        store.set_companies([APPLE])
        async with open_pipeline(
            store.journal, Recipe("active"), store.watchlist(), show=lambda _: trio.from_thread.run(release.wait)
        ) as pipeline:
            for _ in range(100):
                with trio.move_on_after(0.5) as waiting:
                    await pipeline.inbox.send(
                        Delivery(stream.mix(1, *["apple"] * mentions, *["pear"] * (2000 - mentions)))
                    )
                    accepted += 1
                if waiting.cancelled_caught:
                    break
            release.set()
        assert accepted <= most
        assert store.journal.last_place() == accepted * mentions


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
            assert len(stored(played.store)) == 1
            assert memory_of(played.store, "apple").record.posts == 1


async def test_a_post_that_breaks_one_company_waits_in_the_store_while_the_rest_go_on(tmp_path, monkeypatch):
    stream, read = Stream(), Reader.read
    posts = [stream.post(words) for words in ("apple iphone", "apple poison", "orange peel", "apple pie")]
    async with actors(tmp_path, [APPLE, ORANGE], live=True) as played:
        with monkeypatch.context() as broken:
            broken.setattr(Reader, "read", lambda self, post: 1 / 0 if "poison" in post.text else read(self, post))
            await played.play(posts)
        assert [each.post for each in stored(played.store)] == [posts[0], *posts[2:]]
        assert played.gauge("errors_total", part="company", name="apple") == 1
        ((_, key),) = played.store.journal.due(float("inf"))
        await played.send(Rejudge(key))
        assert [each.post for each in stored(played.store)] == posts
        assert played.store.journal.due(float("inf")) == []
        assert memory_of(played.store, "apple").record.posts == 3


async def test_a_fault_in_the_learner_costs_no_verdict(tmp_path, monkeypatch):
    faults, learn = iter([True]), host.learn
    monkeypatch.setattr(host, "learn", lambda *what: 1 / 0 if next(faults, False) else learn(*what))
    async with actors(tmp_path) as played:
        assert len(await played.play(Stream().mix(20, "apple iphone ipad", "apple pie"))) == 40
        assert played.gauge("errors_total", part="company", name="apple") == 1
        assert "ipad" in memory_of(played.store, "apple").learned.words.terms


async def test_a_commit_that_fails_half_way_leaves_no_verdict_state_or_cursor(tmp_path, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("the last step of the commit")

    monkeypatch.setattr(journal, "_last_place", fail)
    with pytest.RaisesGroup(sqlite3.OperationalError):
        async with actors(tmp_path, live=True) as played:
            await played.play(Stream().mix(9, "apple"), cursors={"source test": b"9"})
    with Store(tmp_path) as store:
        assert (stored(store), store.journal.memory("apple"), store.note("source test", int)) == ([], {}, None)


async def test_a_deletion_removes_the_text_everywhere_and_for_good(tmp_path, encoder):
    stream = Stream()
    secret, queued = (stream.post(f"apple laptop zyzzyva{each}", key=f"bluesky:at://did/{each}") for each in "ab")
    async with actors(tmp_path, recipe=Recipe("semantic", encoder), live=True) as played:
        await played.play([secret])
        await played.teach([Label("apple", secret, True)])
        await played.play(stream.mix(20, "apple laptop"))
        assert "zyzzyva" in str(stored(played.store)[1].evidence)

        await played.pipeline.inbox.send(Delivery([queued]))
        await played.pipeline.commit(Delivery(deleted=["bluesky:at://did/"]))
        await played.play([secret, *stream.mix(20, "apple laptop")])
        assert len(stored(played.store)) == 40
        assert played.store.statistics()["apple"].labels == 1
        assert not is_on_disk(played, "zyzzyva")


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
        assert "@did:plc:gone" in learned.authors.terms
        assert hashed(["zyzzyva"])[0] in learned.words.hashes
        await played.pipeline.commit(Delivery(deleted=[pages[0].key, account]))
        assert stored(played.store)[0].post == pages[1]
        assert len(stored(played.store)) == 31
        assert not is_on_disk(played, "zyzzyva")
        learned = memory_of(played.store, "apple").learned
        assert {*hashed(["zyzzyva", "@did:plc:gone"])}.isdisjoint([*learned.words.hashes, *learned.authors.hashes])


async def test_a_deletion_reaches_a_label_that_found_its_post_by_id_and_text(tmp_path):
    post = Stream().post("apple zyzzyva", id=7)
    async with actors(tmp_path, live=True) as played:
        await played.teach([Label("apple", replace(post, key="file:labels:1"), True)])
        await played.play([post])
        assert stored(played.store)[0].labelled
        await played.pipeline.commit(Delivery(deleted=[post.key]))
        assert not is_on_disk(played, "zyzzyva")


async def test_a_post_that_is_deleted_at_once_never_shows(tmp_path):
    posts = Stream().mix(1, "apple", "orange")
    async with actors(tmp_path, [APPLE, ORANGE], live=True) as played:
        await played.play(posts, deleted=[posts[0].key])
        assert played.store.journal.last_place() == 1
        assert [each.verdict.post for each in published(played.store)] == posts[1:]


async def test_an_author_whose_posts_are_deleted_one_by_one_leaves_no_trace(tmp_path):
    stream = Stream()
    own = [stream.post("apple iphone", author="zyzzyva") for _ in range(2)]
    async with actors(tmp_path, live=True) as played:
        await played.play([*own, *stream.mix(30, "apple")])
        assert "@zyzzyva" in memory_of(played.store, "apple").learned.authors.terms
        for post in own:
            await played.play([], deleted=[post.key])
        assert not is_on_disk(played, "zyzzyva")


async def expire_once(played, keep_days):
    async with trio.open_nursery() as nursery:
        scrub, played.store.database.scrub = (
            played.store.database.scrub,
            lambda: trio.from_thread.run_sync(nursery.cancel_scope.cancel),
        )
        nursery.start_soon(upkeep.expire, played.store, played.pipeline, keep_days)
    played.store.database.scrub = scrub


async def test_a_phrase_expires_with_the_last_post_that_used_it_and_a_label_stays(tmp_path):
    stream = Stream()
    old = stream.mix(40, "apple iphone zyzzyva", "apple pie")
    async with actors(tmp_path, live=True) as played:
        await played.play(old)
        await played.teach([Label("apple", old[1], True)])
        await expire_once(played, 1e-9)
        assert (stored(played.store), played.gauge("expired_posts_total")) == ([], 80)
        assert not is_on_disk(played, "zyzzyva")
        await played.play([old[1]])
        assert stored(played.store)[0].labelled


async def test_a_post_that_its_source_may_keep_only_for_a_while_is_erased_even_if_labelled(tmp_path):
    due, young = (stream := Stream()).post("apple zyzzyva"), stream.post("apple")
    async with actors(tmp_path, live=True) as played:
        await played.play([due], tag=erasure_tag(upkeep.time.time() - 1))
        await played.play([young], tag=erasure_tag(upkeep.time.time() + 3600))
        await played.teach([Label("apple", due, True)])
        await expire_once(played, 90)
        assert ([each.post for each in stored(played.store)], played.store.statistics()["apple"].labels) == ([young], 1)
        assert not is_on_disk(played, "zyzzyva")


async def test_a_clock_that_jumps_a_year_ahead_erases_nothing_at_once(tmp_path, monkeypatch):
    async with actors(tmp_path, live=True) as played:
        await played.play(Stream().mix(5, "apple"))
        later = upkeep.time.time() + 365 * 86_400
        monkeypatch.setattr(upkeep.time, "time", lambda: later)
        for _ in range(2):
            await expire_once(played, 1)
        assert len(stored(played.store)) == 5


async def test_what_was_learned_survives_a_new_id_new_keywords_and_removal(tmp_path):
    stream, renamed = Stream(), replace(APPLE, id="aapl", positive=("iphone", "macbook"))
    async with actors(tmp_path, [APPLE, ORANGE]) as played:
        await played.play(stream.mix(50, "apple iphone ipad", "apple pie"))
        await played.follow([ORANGE])
        assert await played.play([stream.post("apple ipad")]) == []
        await played.follow([renamed])
        (verdict,) = await played.play([stream.post("apple ipad macbook")])
        assert verdict.company == "aapl"
        assert {("stream", "ipad"), ("keyword", "macbook")} <= {(each.kind, each.text) for each in verdict.evidence}
        assert {each.company for each in stored(played.store)} == {"aapl"}


async def test_a_correction_is_not_counted_as_a_new_verdict(tmp_path):
    post = Stream().post("apple iphone")
    async with actors(tmp_path, live=True) as played:
        await played.play([post])
        await played.teach([Label("apple", post, False)])
        counted = [played.gauge("verdicts_total", company="apple", related=side) for side in ("true", "false")]
        assert counted == [1, 0]
