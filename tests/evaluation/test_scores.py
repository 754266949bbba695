"""Every expected value here was worked out on paper."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.evaluation.claims import outcome
from streamer.evaluation.diagnosis import diagnose
from streamer.evaluation.scores import Mean, averaged, over_companies, ratio_over_companies, score
from streamer.model import Classifier, Memory, Recipe
from streamer.model.memory import Taught
from streamer.types import Company, Post


def scored(*cells):
    """From (truth, answer, how many)."""
    return score(*zip(*[(truth, answer) for truth, answer, count in cells for _ in range(count)], strict=True))


def test_every_measure_of_a_confusion_matrix():
    assert scored((True, True, 6), (True, False, 2), (False, True, 3), (False, False, 9)) == pytest.approx(
        {
            "accuracy": 15 / 20,
            "precision_related": 2 / 3,
            "recall_related": 3 / 4,
            "f1_related": 12 / 17,
            "precision_unrelated": 9 / 11,
            "recall_unrelated": 3 / 4,
            "f1_unrelated": 18 / 23,
            "reliability": 6 / 11,
            "sensitivity": 9 / 16,
            "f_rs": 36 / 65,
            "undecided": 0,
        }
    )


def test_an_undecided_post_is_wrong_and_missed_but_costs_no_precision():
    scores = scored((True, True, 2), (True, None, 2), (False, False, 1), (False, None, 5))
    assert (scores["accuracy"], scores["undecided"]) == (0.3, 0.7)
    assert (scores["precision_related"], scores["recall_related"], scores["reliability"]) == (1, 0.5, 1)


def test_always_giving_one_answer_has_no_reliability_or_sensitivity():
    scores = scored((True, True, 9), (False, True, 1))
    assert (scores["accuracy"], scores["reliability"], scores["sensitivity"], scores["f_rs"]) == (0.9, 0, 0, 0)


def test_a_class_with_no_posts_is_left_out_of_means():
    one_sided, both = scored((True, True, 4)), scored((True, True, 1), (False, False, 1), (False, True, 1))
    assert not {"recall_unrelated", "reliability"} & one_sided.keys()
    means = averaged([one_sided, both])
    assert (means["accuracy"], means["recall_unrelated"]) == pytest.approx((5 / 6, 1 / 2))


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_swapping_the_classes_swaps_their_measures(pairs):
    truths, answers = zip(*pairs, strict=True)
    one, other = score(truths, answers), score([not each for each in truths], [not each for each in answers])
    assert all(0 <= value <= 1 for value in one.values())
    assert (one.get("f1_related"), one.get("f_rs")) == (other.get("f1_unrelated"), other.get("f_rs"))


def test_the_interval_of_a_hundred_coins_is_the_binomials():
    found = over_companies([0, 1] * 50)
    assert (found.mean, found.low, found.high) == pytest.approx((0.5, 0.4, 0.6), abs=0.011)


def test_few_companies_give_no_interval():
    assert over_companies([0.5, 1]) == Mean(0.75)


def test_a_ratio_keeps_each_companys_two_numbers_together():
    assert ratio_over_companies([1, 2, 3, 4, 50], [2, 4, 6, 8, 100]) == Mean(0.5, 0.5, 0.5)


@pytest.mark.parametrize(
    ("measured", "expected"),
    [
        (Mean(0.2, 0.1, 0.3), "holds"),
        (Mean(0.2, -0.1, 0.5), "unclear"),
        (Mean(0.2), "unclear"),
        (Mean(0, 0, 0), "fails"),
        (None, "untested"),
    ],
)
def test_a_claim_holds_only_if_its_whole_interval_does(measured, expected):
    assert outcome(measured, 0) == expected


def test_mistakes_fall_into_the_slides_classes():
    company = Company("Apple", positive=("phone", "store"), negative=("tree", "pie"))
    labelled = [
        ("apple weather", False),  # errorZero: nothing overlaps, and most posts are related
        *[("apple tree", True)] * 3,  # errorPN: "tree" is negative, but its posts are related
        *[("apple store", False)] * 2,  # errorNP
        ("apple pie", True),  # errorWeight: "pie" is rightly negative
        *[("apple pie", False)] * 4,
        *[("apple phone", True)] * 5,
    ]
    classifier = Classifier(company, Recipe("active"), Memory(taught=Taught(votes=(30, 20))))
    verdicts = classifier.judge([Post(text, key=str(row)) for row, (text, _) in enumerate(labelled)])
    found = diagnose(classifier, verdicts, {str(row): label for row, (_, label) in enumerate(labelled)})
    assert found.errors == {"errorZero": 1, "errorPN": 3, "errorNP": 2, "errorWeight": 1}
    assert {(each.kind, each.term) for each in found.examples} == {
        ("errorZero", ""),
        ("errorPN", "tree"),
        ("errorNP", "store"),
        ("errorWeight", "pie"),
    }
    assert (found.word_frequencies, found.basic_overlap) == ([5, 5, 3, 2, 1], 4)
