"""A store of every format that has been released must open whole. Each holds the demo's first 48 posts and 6 labels."""

import gzip

import pytest
from conftest import ROOT

from streamer.messages import Post
from streamer.model import Classifier, Recipe
from streamer.store import Store
from streamer.store.database import FILE_NAME, MIGRATIONS


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_released_format_opens_with_its_verdicts_labels_and_learning(tmp_path, encoder, version):
    packed = ROOT / f"tests/stores/format-{version}.sqlite.gz"
    (tmp_path / FILE_NAME).write_bytes(gzip.decompress(packed.read_bytes()))
    with Store(tmp_path) as store:
        verdicts = [each.verdict for each in store.verdicts.after(0)]
        assert [each.post.id for each in verdicts] == [f"demo-{number:03}" for number in range(1, 49)]
        assert sum(each.labelled for each in verdicts) == sum(each.labels for each in store.statistics().values()) == 6
        memories = {company: store.memory(company) for company in ("apple", "orange", "blackberry")}
        assert sum(memory.record.posts for memory in memories.values()) == 42
        assert memories["apple"].learned.words.terms
        apple = Classifier(store.company("apple"), Recipe(store.setup().method, encoder), memories["apple"])
        verdict = apple.follow([Post("Apple released a new iPhone")] * 20)[-1]
        assert verdict.related
        assert "example" in [each.kind for each in verdict.evidence]
