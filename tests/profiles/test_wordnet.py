"""The category's words and the name's other senses, from a real WordNet."""

# ruff: noqa: F811 - imported fixtures are named again as arguments

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import need
from sites import wordnet  # noqa: F401

from streamer.profiles.category import category_senses, category_words
from streamer.profiles.senses import other_senses
from streamer.types import Company


def words_for(wordnet, category, description=""):
    company = Company("Acme", category=category, description=description)
    return set(category_words(wordnet, company, category_senses(wordnet, company)))


def test_the_papers_category_gives_computer_words_and_not_its_junk(wordnet):
    words = words_for(wordnet, "Computers Software and Hardware")
    assert {"cpu", "operating system", "freeware"} <= words
    assert not words & {"opera", "brainchild", "movie", "freight", "contraband", "food", "cargo", "tank", "missile"}


@pytest.mark.parametrize(
    ("category", "description", "wanted", "unwanted"),
    [
        ("bank", "", "credit union", "riverbank"),
        ("automotive", "", "car", "locomotive"),
        ("pay television", "", "television", "salary"),
        ("hedge fund", "", "hedge fund", "shrubs"),
        ("hardware", "metal tools", "ironware", "cpu"),
        ("hardware", "electronic components of computers", "cpu", "ironware"),
    ],
)
def test_the_sense_of_a_category_follows_what_else_is_known(wordnet, category, description, wanted, unwanted):
    words = words_for(wordnet, category, description)
    assert wanted in words
    assert unwanted not in words


@pytest.mark.parametrize("category", ["", "zzyzx", "& / ,", "銀行"])
def test_an_unknown_category_gives_nothing(wordnet, category):
    assert not words_for(wordnet, category)


def test_other_senses_give_their_words_and_phrases(wordnet):
    assert {"fruit", "apple pie", "apple juice"} <= set(other_senses(wordnet, Company("Apple Inc.")))
    assert {"big cat", "leopard"} <= set(other_senses(wordnet, Company("Jaguar Cars")))


@pytest.mark.parametrize(
    ("company", "own"),
    [
        (Company("Harvard University"), {"harvard university", "university", "massachusetts"}),
        (Company("Cornell"), {"cornell university", "university"}),
        (Company("Ford", category="automotive"), {"henry ford", "henry ford ii", "automobiles"}),
        (Company("Tylenol"), {"analgesic", "acetaminophen"}),
        (Company("Apple", description="Grower of fruit"), {"fruit", "edible fruit"}),
    ],
)
def test_the_companys_own_sense_founder_and_product_are_no_evidence_against_it(wordnet, company, own):
    assert not own & set(other_senses(wordnet, company))


def test_the_zip_that_nltks_downloader_leaves_is_found_first(tmp_path):
    copy = Path("/usr/share/wordnet")
    need(copy.is_dir(), "Debian's wordnet-base")
    (tmp_path / "corpora").mkdir()
    with zipfile.ZipFile(tmp_path / "corpora/wordnet.zip", "w") as archive:
        for file in copy.iterdir():
            archive.write(file, f"wordnet/{file.name}")
    code = "from streamer.profiles.wordnet import *; w = load_wordnet(); print(w.root, w.defined_by('hotel'))"
    environment = os.environ | {"NLTK_DATA": str(tmp_path), "WNSEARCHDIR": ""}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert "wordnet.zip" in done.stdout, done.stderr
    assert "motel" in done.stdout
