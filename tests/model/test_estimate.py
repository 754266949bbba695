"""The accuracy that a classifier reports of itself."""

import pytest
from msgspec.structs import replace
from streams import APPLE, Stream

from streamer.model import Classifier, Recipe
from streamer.types import Label


@pytest.fixture
def classifier():
    classifier = Classifier(APPLE, Recipe("basic"))
    classifier.follow(Stream(1).mix(50, "apple iphone", "apple pie"))
    return classifier


def estimate(classifier):
    return classifier.statistics().estimate


def test_accuracy_is_measured_on_random_labels_only_and_before_they_are_learned(classifier):
    for origin in ("given", "volunteered", "asked"):
        (other := Classifier(APPLE, Recipe("active"))).teach(Stream().labels(20, "apple pie", "apple iphone", origin))
        assert other.statistics().accuracy is None
    classifier.teach(Stream().labels(10, "apple pie", "apple iphone", "random"))
    assert classifier.statistics().accuracy == 0


def test_it_is_a_wide_guess_until_random_labels_narrow_and_correct_it(classifier):
    guess, stream = estimate(classifier), Stream()
    classifier.teach([Label("apple", stream.post("apple iphone"), n % 10 < 7, "random") for n in range(25)])
    checked = estimate(classifier)
    assert (guess.guess, checked.guess) == (True, False)
    assert checked.accuracy < guess.accuracy - 0.05
    assert checked.high - checked.low < 2 * (guess.accuracy - guess.low)


def test_labels_that_a_person_picked_are_no_check(classifier):
    before = estimate(classifier)
    classifier.teach(Stream().labels(30, "apple iphone", "apple pie", "volunteered"))
    assert estimate(classifier) == before


def test_answers_move_it_even_where_the_posts_came_with_labels(classifier):
    classifier.follow(posts := [Stream(seed).post("apple iphone", label=True) for seed in range(30)])
    right, wrong = (Classifier(APPLE, classifier.recipe, classifier.memory) for _ in range(2))
    right.teach([Label("apple", post, True, "random") for post in posts[:4]])
    wrong.teach([Label("apple", post, False, "random") for post in posts[:4]])
    assert estimate(wrong).accuracy + 0.05 < estimate(classifier).accuracy < estimate(right).accuracy


def test_an_answer_counts_once_however_often_it_is_changed_and_not_at_all_once_it_is_undone(classifier):
    before, label = estimate(classifier), Label("apple", Stream().post("apple iphone"), False, "random")
    classifier.teach([label])
    once = estimate(classifier)
    classifier.teach([changed := replace(label, related=True, replaces=label)])
    classifier.teach([again := replace(label, replaces=changed)])
    assert estimate(classifier) == once != before
    classifier.teach([replace(label, related=None, replaces=again)])
    assert estimate(classifier) == before


def test_it_describes_the_verdicts_as_they_stand():
    classifier, stream = Classifier(APPLE, Recipe("active", learn=False)), Stream()
    classifier.follow(posts := stream.mix(50, "apple tablet", "apple orchard"))
    before = estimate(classifier)
    classifier.teach(stream.labels(20, "apple tablet", "apple orchard"))
    assert estimate(classifier) == before
    classifier.rejudge(posts)
    assert estimate(classifier).accuracy > before.accuracy + 0.2
