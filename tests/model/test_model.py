"""The paper's methods, and what every method promises."""

import msgspec
import pytest
from msgspec.structs import replace
from streams import APPLE, Stream

from streamer.model import Classifier, Recipe
from streamer.model.bags import hashed
from streamer.model.learning import MOST_WORDS, TOP_K
from streamer.model.odds import logit, sigmoid
from streamer.model.parts import changed_parts, memory_from
from streamer.model.questions import ask
from streamer.types import Company, Label, Post


@pytest.fixture(params=["basic", "relatedness", "active", "semantic"])
def recipe(request):
    return Recipe(request.param, request.getfixturevalue("encoder") if request.param == "semantic" else None)


def active(company=APPLE, **options):
    return Classifier(company, Recipe("active", **options))


def judge(classifier, text, **fields):
    return classifier.judge([Post(text, **fields)])[0]


def learned(classifier):
    return {word.spelling: word.weight for word in classifier.scorer.profile.values() if word.source == "stream"}


def trained(recipe, stream):
    classifier = Classifier(APPLE, recipe)
    classifier.teach(stream.labels(5, "apple iphone tablet", "apple juice orchard", "random"))
    classifier.follow(stream.mix(20, "apple iphone tablet", "apple pie orchard", "apple"))
    return classifier


def test_the_evidence_adds_up_to_the_probability(recipe):
    stream = Stream()
    for verdict in trained(recipe, stream).judge(stream.mix(5, "apple iphone orchard", "apple pie", "apple tablet")):
        assert verdict.probability == pytest.approx(sigmoid(sum(each.weight for each in verdict.evidence)), abs=1e-4)


def test_verdicts_do_not_depend_on_batches_or_on_being_stored_in_between(recipe):
    posts = Stream().mix(30, "apple iphone tablet", "apple pie orchard", "apple tablet")
    whole, classifier, pieces = Classifier(APPLE, recipe).follow(posts), Classifier(APPLE, recipe), []
    for start in range(0, len(posts), 7):
        pieces += classifier.follow(posts[start : start + 7])
        classifier = Classifier(APPLE, recipe, memory_from(changed_parts(None, classifier.memory)))
    assert pieces == whole


def test_a_posts_own_label_never_reaches_its_verdict_or_a_later_one(recipe):
    posts = Stream().mix(25, "apple iphone tablet", "apple pie orchard", "apple tablet")
    blind = Classifier(APPLE, recipe).follow(posts)
    told = Classifier(APPLE, recipe).follow([replace(post, label=False) for post in posts])
    assert [(each.probability, each.evidence) for each in told] == [(each.probability, each.evidence) for each in blind]


def test_a_label_that_is_taken_back_leaves_no_trace(recipe):
    classifier, label = trained(recipe, stream := Stream()), Label("apple", stream.post("apple tablet"), False)
    before = judge(classifier, "apple tablet").probability
    classifier.teach([label])
    classifier.teach([replace(label, related=None, replaces=label)])
    assert judge(classifier, "apple tablet").probability == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize(
    "text", ["", "apple", "🍎", "http://t.co/x", "apple " * 30_000, "\x00[SEP] apple [MASK]"], ids=len
)
def test_odd_posts_get_a_verdict_and_can_be_taught(recipe, text):
    classifier = Classifier(Company("Apple"), recipe)
    classifier.teach([Label("apple", Post(text, key="odd"), True)])
    assert all(0 <= each.probability <= 1 for each in classifier.follow([Post(text)] * 15))


def test_rules_on_authors_decide_alone(recipe):
    classifier = Classifier(replace(APPLE, accept_authors=("@Friend",), reject_authors=("bot",)), recipe)
    assert judge(classifier, "apple pie", author="friend").probability == 1
    assert judge(classifier, "apple iphone", author="Bot").probability == 0


def test_a_forgotten_post_leaves_none_of_its_own_words(recipe):
    classifier = trained(recipe, stream := Stream())
    taught, early, late = (stream.post(f"apple zyzzyva{letter}") for letter in "abc")
    classifier.teach([Label("apple", taught, True)])
    classifier.follow([early, *stream.mix(80, "apple"), late])

    def traces():
        """A word that few posts have had is kept only as its hash."""
        stored = b"".join(changed_parts(None, classifier.memory).values())
        words = [f"zyzzyva{letter}" for letter in "abc"]
        return [word.encode() in stored or hashed([word]).tobytes() in stored for word in words]

    assert all(traces())
    classifier.forget([early, late], [Label("apple", taught, True)])
    assert not any(traces())
    assert b"zyzzyva" not in b"".join(changed_parts(None, classifier.memory).values())


def test_basic_weighs_keywords_by_source_and_is_undecided_without_them():
    classifier = Classifier(replace(APPLE, description="Maker of computers"), Recipe("basic"))
    evidence = [judge(classifier, f"apple {word}").evidence for word in ("iPhones", "computer", "pie", "store")]
    assert [[(each.kind, each.weight) for each in found] for found in evidence] == [
        [("keyword", 3)],
        [("description", 1.5)],
        [("keyword", -3)],
        [],
    ]


def test_only_a_link_to_the_companys_own_site_counts():
    on_wikipedia = replace(APPLE, url="https://en.wikipedia.org/wiki/Apple_Inc.")
    for company, link, counts in [
        (APPLE, "https://support.apple.com/help", True),
        (APPLE, "https://apple.com.example.org/", False),
        (APPLE, "https://pineapple.com/", False),
        (on_wikipedia, "https://en.wikipedia.org/wiki/Apple_Inc.", True),
        (on_wikipedia, "https://en.wikipedia.org/wiki/Cider", False),
    ]:
        assert bool(judge(Classifier(company, Recipe("basic")), "apple", links=(link,)).evidence) is counts


def test_relatedness_answers_with_the_majority_of_the_labels():
    classifier, stream = Classifier(APPLE, Recipe("relatedness")), Stream()
    classifier.teach([Label("apple", stream.post("apple"), number < 10, "random") for number in range(50)])
    assert judge(classifier, "apple iphone").probability == pytest.approx(0.2, abs=0.02)


def test_relatedness_is_estimated_from_the_stream_when_there_are_no_labels():
    classifier = active()
    classifier.follow(Stream().mix(60, "apple iphone", "apple pie", "apple juice", "apple pie juice"))
    assert classifier.memory.relatedness == pytest.approx(0.25, abs=0.03)
    assert not judge(classifier, "apple").related


def test_labels_move_a_keywords_weight_to_the_share_of_its_posts_that_are_related():
    classifier, stream = active(), Stream()
    classifier.teach(stream.labels(100, "apple iphone", "apple iphone") + stream.labels(200, "apple iphone", "apple"))
    assert classifier.scorer.profile["iphon"].weight == pytest.approx(logit(300 / 400), abs=0.05)


def test_labels_outrank_guesses():
    classifier, stream = active(), Stream()
    classifier.follow(stream.mix(100, "apple iphone crumble", "apple pie"))
    assert judge(classifier, "apple crumble").related
    classifier.teach(stream.labels(5, "apple", "apple crumble"))
    assert not judge(classifier, "apple crumble").related


def test_guesses_never_overturn_the_users_keywords():
    classifier, stream = active(), Stream()
    classifier.follow(stream.mix(150, "apple iphone app store tablet laptop watch juice", "apple pie"))
    assert classifier.scorer.profile["juic"].weight == -3
    assert judge(classifier, "apple tablet laptop watch").related
    assert not judge(classifier, "apple tablet laptop watch juice").related


def test_a_banned_word_is_never_learned_and_never_weighs():
    classifier = active(replace(APPLE, banned=("tablets", "pie")))
    classifier.follow(Stream().mix(60, "apple iphone tablet", "apple juice"))
    assert not any("tablet" in word for word in learned(classifier))
    assert [each.kind for each in judge(classifier, "apple pie tablet").evidence if each.kind != "relatedness"] == []


def test_retweets_and_near_duplicates_count_once():
    classifier, stream = active(), Stream()
    for number in range(150):
        text = (
            f"RT @user{number}: win an apple iphone in our grand giveaway, enter today {number} {stream.rng.random()}"
        )
        classifier.follow([Post(text, author=f"user{number}"), *stream.mix(1, "apple iphone tablet", "apple pie")])
    assert "tablet" in learned(classifier)
    assert "giveaway" not in learned(classifier)


def test_no_single_author_can_steer_the_profile():
    classifier, stream = active(), Stream()
    for _ in range(400):
        classifier.follow(
            [stream.post("apple iphone coin", author="shill"), *stream.mix(1, "apple iphone", "apple pie")]
        )
    assert "coin" not in learned(classifier)


def test_switching_stream_learning_off_learns_nothing():
    classifier = active(learn=False)
    classifier.follow(Stream().mix(60, "apple iphone tablet", "apple pie"))
    assert learned(classifier) == {}


def test_memory_stays_bounded_on_an_endless_vocabulary():
    classifier, stream, sizes = active(), Stream(), []
    for _ in range(2):
        classifier.follow(stream.mix(1664, "apple iphone", "apple pie"))
        sizes.append(len(changed_parts(None, classifier.memory)["learned"]))
    assert len(classifier.memory.learned.words.hashes) == MOST_WORDS
    assert TOP_K < len(learned(classifier)) <= 2 * TOP_K
    assert sizes[1] < 1.05 * sizes[0]


def test_questions_are_doubtful_and_varied_and_every_fifth_is_random():
    stream = Stream()
    copies = [Post("apple mystery word", key=f"copy{number}") for number in range(20)]
    posts = stream.mix(40, "apple iphone", "apple pie") + copies + stream.mix(8, "apple")
    questions = ask(active(), posts, 10)
    chosen = [each.verdict.post.text for each in questions if not each.random]
    assert [each.random for each in questions] == [False, False, False, False, True] * 2
    assert not any("iphone" in text or " pie " in text for text in chosen)
    assert chosen.count("apple mystery word") <= 1
    assert msgspec.json.encode(ask(active(), posts, 10)) == msgspec.json.encode(questions)
