"""What was stored opens whole, and what was learned can always be rebuilt from it."""

import gzip

import pytest
from conftest import ROOT
from msgspec.structs import replace
from streams import APPLE, ORANGE, Stream, actors, memory_of

from streamer.messages import Label, Post
from streamer.model import Recipe
from streamer.store import Store
from streamer.store.database import FILE_NAME

RELEASED = [1]
"""Each has a store in stores/, with the demo's first 48 posts and 6 labels."""


@pytest.mark.parametrize("version", RELEASED)
async def test_a_released_format_opens_with_its_verdicts_and_labels_and_learns_from_them(tmp_path, encoder, version):
    packed = ROOT / f"tests/stores/format-{version}.sqlite.gz"
    (tmp_path / FILE_NAME).write_bytes(gzip.decompress(packed.read_bytes()))
    with Store(tmp_path) as store:
        companies, before = store.companies(), store.verdicts.after(0)
        assert [each.verdict.post.id for each in before] == [f"demo-{number:03}" for number in range(1, 49)]
        assert sum(each.verdict.labelled for each in before) == 6
        assert sum(each.labels for each in store.statistics().values()) == 6
    async with actors(tmp_path, companies, Recipe("semantic", encoder)) as played:
        (verdict, *_) = await played.play([Post("Apple released a new iPhone, said Orange and BlackBerry", key="new")])
        assert verdict.related
        assert "example" in [each.kind for each in verdict.evidence]
        assert played.store.verdicts.after(0)[:48] == before
        memories = [memory_of(played.store, company.id) for company in companies]
    assert (sum(each.record.posts for each in memories), sum(each.taught.labels for each in memories)) == (42 + 3, 6)


async def fill(folder, company=APPLE):
    """200 posts, and labels of which one was changed and one taken back."""
    stream = Stream()
    labels = stream.labels(3, "apple tablet", "apple orchard")
    async with actors(folder, [company, ORANGE]) as played:
        played.store.labels.add(labels)
        await played.play(stream.mix(100, "apple iphone keynote", "apple pie crumble") + stream.mix(5, "orange peel"))
        played.store.labels.add([replace(labels[0], related=None), replace(labels[1], related=True)])
        await played.play([])


@pytest.mark.parametrize("part", ["basis", "learned", "taught", "record", "window 000"])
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


async def test_a_label_that_is_still_waiting_is_learned_once_by_a_rebuilt_model(tmp_path):
    await fill(tmp_path)
    with Store(tmp_path) as store:
        store.labels.add([Label("apple", Stream(2).post("apple cider"), False)])
        assert store.latest_classifier(APPLE, Recipe("basic")).memory.taught.labels == 6
    async with actors(tmp_path, recipe=Recipe("basic")) as played:
        await played.play([])
        assert memory_of(played.store, "apple").taught.labels == 6
