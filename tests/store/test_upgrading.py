"""What was stored opens whole, and what was learned can always be rebuilt from it."""

import gzip
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from conftest import ROOT
from msgspec.structs import replace
from streams import APPLE, ORANGE, Stream, actors, memory_of, published, stored

from streamer.formats import read_companies
from streamer.model import Recipe
from streamer.model.events import Rejudge
from streamer.store import Store
from streamer.store.database import FILE_NAME
from streamer.types import Label, Post

RELEASED = [1]
"""Each has a store in released/, with the demo's first 48 posts and 6 labels."""


@pytest.mark.parametrize("version", RELEASED)
async def test_a_released_format_opens_with_its_verdicts_and_labels_and_learns_from_them(tmp_path, encoder, version):
    with Store(unpacked(f"format-{version}.sqlite.gz", tmp_path)) as store:
        companies, before = store.companies(), stored(store)
        assert [each.post.id for each in before] == [f"demo-{number:03}" for number in range(1, 49)]
        assert sum(each.labelled for each in before) == 6
        assert sum(each.labels for each in store.statistics().values()) == 6
    async with actors(tmp_path, companies, Recipe("semantic", encoder)) as played:
        (verdict, *_) = await played.play([Post("Apple released a new iPhone, said Orange and BlackBerry", key="new")])
        assert verdict.related
        assert "example" in [each.kind for each in verdict.evidence]
        assert stored(played.store)[:48] == before
        memories = [memory_of(played.store, company.id) for company in companies]
    assert sum(each.taught.labels for each in memories) == 6
    assert all(each.learned.words.terms for each in memories)


def unpacked(name, folder):
    folder.mkdir(exist_ok=True)
    (folder / FILE_NAME).write_bytes(gzip.decompress((ROOT / "tests/store/released" / name).read_bytes()))
    return folder


def check_merged(folder):
    """Version 0.1.0 replayed 20 rows, then the same grown to 24. It had four labels, and had yet to learn the last."""
    with Store(folder) as store:
        verdicts = stored(store)
        assert [each.post.id for each in verdicts] == [*range(24), None]
        assert {each.post.id: each.related for each in verdicts if each.labelled} == {0: False, 1: True, 22: False}
        assert len(store.journal.labelled("apple")) == 4


async def test_posts_that_format_1_doubled_merge_with_every_label_and_every_key(tmp_path, companies):
    with closing(sqlite3.connect(unpacked("format-1-doubled.sqlite.gz", tmp_path) / FILE_NAME)) as db:
        keys = [key for (key,) in db.execute("SELECT key FROM verdicts WHERE post ->> 'id' = 2")]
        (place,) = db.execute("SELECT max(place) FROM verdicts").fetchone()
    check_merged(tmp_path)
    async with actors(tmp_path, read_companies(companies)) as played:
        await played.send(*(Rejudge(key) for _, key in played.store.journal.due(1)))
        for key, answer in zip(keys, (False, True), strict=True):
            await played.teach([Label("apple", Post("", key=key), answer)])
        await played.play([Post("apple pie number5", 5, author="user5")])
        sent = [(each.verdict.post.id, each.verdict.related) for each in published(played.store, place)]
        assert sent == [(1, True), (22, False), (2, False), (2, True)]
        assert played.store.browsing.totals()["apple"] == (24, 11)


@pytest.mark.parametrize("step", ["add_verdict", "add_label"])
def test_a_kill_in_the_middle_of_the_upgrade_leaves_format_1_whole(tmp_path, step):
    script = f"""
import itertools, os, pathlib, sys
from streamer.store import Store, upgrade
calls, real = itertools.count(), upgrade.{step}
upgrade.{step} = lambda *row: os.kill(os.getpid(), 9) if next(calls) == 2 else real(*row)
Store(pathlib.Path(sys.argv[1]))"""
    assert (
        subprocess.run([sys.executable, "-c", script, unpacked("format-1-doubled.sqlite.gz", tmp_path)]).returncode
        == -9
    )
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as db:
        assert db.execute("SELECT count(*), (SELECT * FROM pragma_user_version) FROM verdicts").fetchone() == (45, 1)
    check_merged(tmp_path)


async def fill(folder, company=APPLE):
    """200 posts, and labels of which one was changed and one taken back."""
    stream = Stream()
    labels = stream.labels(3, "apple tablet", "apple orchard")
    async with actors(folder, [company, ORANGE]) as played:
        await played.teach(labels)
        await played.play(stream.mix(100, "apple iphone keynote", "apple pie crumble") + stream.mix(5, "orange peel"))
        await played.teach([replace(labels[0], related=None), replace(labels[1], related=True)])
        await played.play([])


@pytest.mark.parametrize("part", ["basis", "learned", "taught", "record", "window"])
async def test_learned_state_that_is_damaged_is_rebuilt_and_no_company_stops(tmp_path, part):
    await fill(tmp_path)
    with Store(tmp_path) as store, store.database.writing() as db:
        cut = "UPDATE memories SET value = substr(value, 1, length(value) / 2) WHERE company = 'apple' AND part = ?"
        assert db.execute(cut, (part,)).rowcount == 1
    async with actors(tmp_path, [APPLE, ORANGE]) as played:
        verdicts = await played.play(Stream(1).mix(1, "apple keynote", "apple crumble", "orange roaming"))
        memory = memory_of(played.store, "apple")
    assert [each.related for each in verdicts] == [True, False, True]
    assert (memory.record.posts, memory.taught.labels, memory.taught.related) == (202, 5, 3)


async def test_a_profile_that_is_mended_leaves_no_trace_of_the_wrong_one(tmp_path):
    await fill(tmp_path / "mended", replace(APPLE, description="Bakery", positive=("pie",), negative=("iphone",)))
    async with actors(tmp_path / "mended") as played:
        verdicts = await played.play(Stream(1).mix(1, "apple keynote", "apple crumble"))
    assert [each.related for each in verdicts] == [True, False]
