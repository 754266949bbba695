"""Word counts by hashes, beside plain counting."""

import random
from collections import Counter

import numpy as np
import pytest

from streamer.model import Classifier, Recipe
from streamer.model.bags import Bags, bag_of, hashed
from streamer.model.counts import WordCounts
from streamer.model.reading import Reader
from streamer.types import Company, Label, Post

WORDS = [*(f"word{number}" for number in range(60)), "žluťoučký", "林檎", "two words", "@author"]


def bags_of(*posts):
    return Bags([bag_of({term: term.upper() for term in post}) for post in posts])


def counted(counts):
    return dict(zip(counts.hashes.tolist(), counts.posts.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(5))
def test_counts_fade_and_add_up_and_a_term_is_named_just_while_it_is_common(seed):
    rng, counts, plain = random.Random(seed), WordCounts(), Counter()
    for _ in range(25):
        posts = [rng.sample(WORDS, rng.randrange(9)) for _ in range(rng.randrange(12))]
        ones = np.ones(sum(map(len, posts)))
        counts = counts.add(bags_of(*posts), ones, ones, most=1000, fade=0.5, least=1.7)
        plain = Counter({term: count / 2 for term, count in plain.items()}) + Counter(t for p in posts for t in p)
        plain = {term: count for term, count in plain.items() if count > 0.1}
        assert counted(counts) == pytest.approx(dict(zip(hashed(plain).tolist(), plain.values(), strict=True)))
        assert set(counts.terms) == {term for term, count in plain.items() if count >= 1.7}
        assert hashed(counts.terms).tolist() == counts.hashes[: len(counts.terms)].tolist()
        assert counts.spellings == [term.upper() for term in counts.terms]


def test_taking_a_post_out_drops_what_it_alone_kept_up_and_leaves_the_other_names_on_their_rows():
    bags = bags_of(["a", "b", "c", "rare"], ["a", "b", "c"], ["a", "c", "other"])
    counts = WordCounts().add(bags, np.ones(10), np.ones(10), most=10, least=1.7)
    left = counts.less(bags_of(["b", "c", "rare", "unknown"]), np.ones(4), 1.7)
    assert dict(zip(left.terms, left.named()[0].tolist(), strict=True)) == {"a": 3, "c": 2}
    assert set(counted(left)) == set(hashed(["a", "c", "other"]).tolist())


def test_a_line_end_in_an_author_or_a_link_does_not_shift_the_terms_of_other_posts():
    odd = Post("apple pie", author="two\nlines", links=("https://broken\nhost/",))
    terms = [Reader(Company("Apple")).read(post).terms for post in (odd, Post(""), Post("apple tart"))]
    bags = Bags(list(map(bag_of, terms)))
    assert bags.posts.tolist() == [0, 0, 0, 0, 2, 2]
    assert bags.is_author.tolist() == [False, False, False, True, False, False]
    assert bags.names([4]) == (["tart"], ["tart"])


def test_a_deleted_label_leaves_no_word_even_if_another_labels_word_has_the_same_hash():
    assert hashed(["plumless"]) == hashed(["buckeroo"])
    first, second = (Label("apple", Post(f"apple {word}", key=word), True) for word in ("plumless", "buckeroo"))
    (classifier := Classifier(Company("Apple"), Recipe("active"))).teach([first, second])
    classifier.forget([], [first])
    assert set(classifier.memory.taught.words.terms) == {"buckeroo", "appl buckeroo"}
