"""The default method, with the real verifier, on the demo's model-written posts and on others written here."""

import random
from statistics import fmean

import msgspec
import pytest
from conftest import ROOT
from msgspec.structs import replace
from streams import Stream

from streamer.formats import read_companies
from streamer.model import Classifier, Recipe, Router
from streamer.model.parts import changed_parts
from streamer.model.semantic.verifier import Tier
from streamer.types import Company, Gathered, Label, Post

COMPANIES = {company.id: company for company in read_companies(ROOT / "config/demo-companies.toml")}
APPLE = Company("Apple Inc.", description="Maker of the iPhone and the Mac")
BART = Company("Bay Area Rapid Transit", aliases=("BART",), category="public transport")


def demo_posts(company):
    lines = (ROOT / "config/demo-posts.jsonl").read_bytes().splitlines()
    posts, router = [msgspec.json.decode(line, type=Post) for line in lines], Router([COMPANIES[company]])
    return [replace(post, key=post.id) for post in posts if router.route(post) and post.label is not None]


def accuracy(verdicts):
    return fmean(each.related == each.post.label for each in verdicts if each.post.label is not None)


def judge(classifier, text, **fields):
    return classifier.judge([Post(text, **fields)])[0]


def given(posts):
    return [Label("apple", post, post.label) for post in posts]


@pytest.fixture
def semantic(encoder):
    return lambda company: Classifier(COMPANIES.get(company, company), Recipe("semantic", encoder))


@pytest.mark.parametrize("company", COMPANIES)
def test_it_beats_keywords_with_no_labels(semantic, company):
    posts = demo_posts(company)
    keywords = accuracy(Classifier(COMPANIES[company], Recipe("active")).follow(posts))
    assert accuracy(semantic(company).follow(posts)) > max(keywords, 0.85)


@pytest.mark.parametrize(
    ("company", "related", "unrelated"),
    [
        (APPLE, "apple wants 300 quid to fix my screen", "Made an Apple Strudel for the neighbours"),
        (
            Company("Sprout", description="Payroll software for small firms"),
            "is sprout down again? can't log in",
            "New payroll startups sprout up every week",
        ),
        (
            Company("Harbor University", category="university"),
            "Harbor researchers find a cheaper way to store hydrogen",
            "Two fishing boats sank in the harbor overnight",
        ),
        (
            Company("Kestrel Airlines"),
            "kestrel lost my bag and cancelled the flight",
            "A kestrel hovered over the field",
        ),
    ],
    ids=["a line", "the word in the company's own topic", "a category", "a name alone"],
)
def test_the_sense_of_the_name_decides_and_not_its_case_or_the_topic(semantic, company, related, unrelated):
    assert [judge(semantic(company), text).related for text in (related, unrelated)] == [True, False]


def test_other_languages_are_judged_on_their_meaning(semantic):
    related = [
        "Orange hat die Preise für Handyverträge erhöht",
        "In Paris hatte ich mit Orange überall Empfang",
        "Plus de réseau chez Orange depuis ce matin",
        "Le technicien Orange n'est jamais venu installer la box",
        "Me cambié a Orange y la fibra va fatal",
        "Orange me ha cobrado dos veces la factura del móvil",
        "OrangeのSIMカードを空港で買った",
        "フランスではOrangeの回線が一番つながる",
    ]
    unrelated = [
        "Zum Frühstück esse ich jeden Tag eine Orange",
        "Wir streichen die Küche orange und weiß",
        "Un jus d'orange et un croissant, s'il vous plaît",
        "Le ciel était tout orange ce soir",
        "Receta de pato a la orange con patatas",
        "Nos mudamos a Orange County en verano",
        "orange色のワンピースがかわいい",
        "朝ごはんにorangeジュースを飲んだ",
    ]
    classifier = semantic(Company("Orange S.A.", description="French mobile network operator"))
    assert accuracy(classifier.judge([Post(text, label=text in related) for text in related + unrelated])) >= 0.75


def test_what_was_gathered_tells_the_verifier_what_the_company_does(semantic):
    text, bare = "my new Corvid came with a cracked rim and loose brakes", Company("Corvid")
    bicycles, bank = (
        replace(bare, gathered=Gathered(knowledge=phrases))
        for phrases in [("bicycle maker", "mountain bikes"), ("investment bank", "wealth management")]
    )
    assert judge(semantic(bicycles), text).probability > judge(semantic(bank), text).probability + 0.2


def test_in_a_long_post_the_text_around_the_name_decides(semantic):
    classifier, padding = semantic("apple"), "We talked for a long while about nothing much. " * 100
    texts = ["Apple announced record quarterly revenue from laptops.", "I baked an apple with cinnamon and sugar."]
    assert [judge(classifier, padding + text + padding).related for text in texts] == [True, False]


def test_the_first_reason_is_a_word_of_the_post_that_the_verdict_leans_on(semantic):
    classifier, falls = semantic(APPLE), []
    for verdict in classifier.judge(demo_posts("apple")):
        first = verdict.evidence[0]
        assert first.kind in ("word", "phrase")
        if first.kind == "word" and first.text in (text := verdict.post.text.lower()):
            before, after = (judge(classifier, each) for each in (text, text.replace(first.text, "")))
            change = sum(each.weight for each in before.evidence) - sum(each.weight for each in after.evidence)
            falls.append(change if verdict.related else -change)
    assert len(falls) > 80
    assert fmean(falls) > 0.4


class Counting:
    """The real encoder, noting the posts that reach the verifier."""

    def __init__(self, encoder):
        self.encoder, self.version, self.verified = encoder, encoder.version, []

    def read(self, tier, description, readings):
        self.verified += [each.post.text for each in readings if tier == Tier.VERIFIER]
        return self.encoder.read(tier, description, readings)


def test_only_posts_in_doubt_reach_the_verifier_and_fewer_once_there_are_labels(encoder):
    classifier, posts = Classifier(APPLE, Recipe("semantic", counting := Counting(encoder))), demo_posts("apple")

    def verified():
        counting.verified.clear()
        verdicts = classifier.judge(posts[40:])
        assert accuracy([each for each in verdicts if each.post.text not in counting.verified]) > accuracy(verdicts)
        return len(counting.verified) / len(verdicts)

    before = verified()
    classifier.teach([replace(label, origin="random") for label in given(posts[:40])])
    assert 0 < verified() < before < 0.8


def test_the_words_tier_takes_over_familiar_posts_but_never_one_of_another_kind(semantic):
    classifier, stream = semantic(APPLE), Stream()
    verdicts = classifier.follow(
        stream.mix(200, "Apple unveils new iphone http://t.co/a", "Apple shares rise on ipad sales")
    )
    taken = [each.evidence[0].kind == "stream" for each in verdicts]
    assert not any(taken[:12])
    assert 0.7 < fmean(taken[200:]) < 1
    assert all(each.related for each in verdicts[200:])
    again = classifier.judge([verdicts[0].post])[0]
    first, last = (sum(each.weight for each in verdict.evidence) for verdict in (verdicts[0], again))
    assert 0.5 < last - first < 0.66  # all that a stream can add to a network's answer
    others = ["Stewed an apple with cinnamon http://t.co/b", "Planted a new apple tree beside the garden shed"]
    assert not any(each.related for each in classifier.follow(list(map(Post, others))))


def test_corrections_overrule_what_the_stream_has_taught(semantic):
    classifier, stream = semantic(APPLE), Stream()
    classifier.follow(stream.mix(150, "Apple unveils new iphone", "Apple shares rise on ipad sales"))
    classifier.teach(stream.labels(5, "Apple shares rise on ipad sales", "Apple unveils new iphone"))
    assert not any(each.related for each in classifier.follow(stream.mix(20, "Apple unveils new iphone")))


@pytest.mark.parametrize("first", [True, False])
def test_the_order_of_a_file_matters_little(semantic, first):
    posts = demo_posts("apple")
    in_order = sorted(posts, key=lambda post: post.label is not first)
    assert accuracy(semantic(APPLE).follow(in_order)) > accuracy(semantic(APPLE).follow(posts)) - 0.06


@pytest.mark.parametrize("side", [True, False])
def test_confirming_verdicts_of_one_side_does_not_drag_the_others_along(semantic, side):
    classifier = semantic(APPLE)
    verdicts = classifier.follow(posts := demo_posts("apple"))
    confirmed = [each.post for each in verdicts if each.related == each.post.label == side][:30]
    rest = [post for post in posts if post not in confirmed]
    before = accuracy(classifier.judge(rest))
    classifier.teach(given(confirmed))
    assert accuracy(classifier.judge(rest)) > before - 0.04


def test_corrections_that_all_say_no_overturn_few_other_verdicts(semantic):
    """As a fair sample, they would say that the name hardly ever means the company."""

    def still_kept(origin):
        classifier = semantic(APPLE)
        kept = sorted((each for each in classifier.follow(posts) if each.related), key=lambda each: each.probability)
        classifier.teach([Label("apple", each.post, False, origin) for each in kept[:12:2]])
        return fmean(each.related for each in classifier.judge([each.post for each in kept[12:]]))

    posts = demo_posts("apple")
    assert still_kept("volunteered") == still_kept("given") > 0.9 > still_kept("random")


def test_a_label_carries_over_to_a_post_with_other_words_and_is_quoted(semantic):
    classifier, other = semantic("apple"), Post("Our orchard's apple harvest was huge this autumn")
    before = classifier.judge([other])[0]
    classifier.teach(
        [Label("apple", Post("Picking ripe apples from the trees on the farm", key="farm"), True, "asked")]
    )
    after = classifier.judge([other])[0]
    (example,) = [each for each in after.evidence if each.kind == "example"]
    assert after.probability > 4 * before.probability
    assert example.key == "farm"
    assert example.weight > 0
    assert example.text.endswith("related: Picking ripe apples from the trees on the farm")


@pytest.mark.parametrize(
    ("banned", "text", "without"),
    [
        ("train", "the bart trains were late", "the bart were late"),
        ("train", "bart #TrainDelay", "bart"),
        ("fare gate", "bart fare gates and a garden gate", "bart and a garden gate"),
        ("電車", "bart 電車 遅い", "bart 遅い"),
    ],
)
def test_a_banned_word_weighs_nothing(semantic, banned, text, without):
    classifier = semantic(replace(BART, banned=(banned,)))
    assert judge(classifier, text).probability == judge(classifier, without).probability
    assert judge(semantic(BART), text).probability != judge(semantic(BART), without).probability


@pytest.mark.parametrize("word", ["pie", "store", "new", "iphone", "example.com"])
def test_a_pin_only_ever_pulls_its_own_way(semantic, word):
    company, posts = replace(APPLE, positive=("ipad", "laptop"), negative=("tree",)), demo_posts("apple")
    (classifier := semantic(company)).teach(given(posts[:20]))
    before = classifier.follow(posts) and classifier.judge(posts)
    for field, sign in (("positive", 1), ("negative", -1)):
        pinned = replace(company, **{field: (*getattr(company, field), word)})
        assert classifier.recipe.basis(pinned) == classifier.memory.basis
        after = Classifier(pinned, classifier.recipe, classifier.memory).judge(posts)
        assert all(sign * (new.probability - old.probability) > -0.005 for old, new in zip(before, after, strict=True))


def test_a_pinned_host_and_a_pinned_phrase_with_a_banned_word_are_evidence(semantic):
    classifier = semantic(replace(BART, positive=("transit.example.org", "night train"), banned=("train",)))
    linked = judge(classifier, "bart again", links=("https://www.transit.example.org/news",))
    assert (linked.evidence[0].kind, linked.evidence[0].text) == ("keyword", "link transit.example.org")
    assert ("keyword", "night train") in [(e.kind, e.text) for e in judge(classifier, "bart night train").evidence]


def test_a_flood_of_near_identical_spam_leaves_the_other_verdicts_alone(semantic):
    posts, rng = demo_posts("orange"), random.Random(0)
    flooded = list(posts)
    for number in range(300):
        spam = Post(f"WIN a free orange juice maker, follow and click to enter {number}", author=f"spam{number}")
        flooded.insert(rng.randrange(len(flooded)), spam)
    clean = accuracy(semantic("orange").follow(posts))
    assert accuracy(semantic("orange").follow(flooded)) == pytest.approx(clean, abs=0.03)


def test_a_rare_mention_is_found_after_many_answers_of_no(semantic):
    classifier, posts = semantic(APPLE), demo_posts("apple")
    related, unrelated = ([post for post in posts if post.label is side] for side in (True, False))
    classifier.follow(unrelated * 3)
    classifier.teach([Label("apple", post, post.label, "asked") for post in [*unrelated[:19], related[0]]])
    assert accuracy(classifier.follow(related[1:])) > 0.6


def test_labels_that_were_merged_can_all_be_taken_back(semantic, monkeypatch):
    monkeypatch.setattr("streamer.model.classifier.MOST_EXAMPLES", 10)
    classifier, labels = semantic("apple"), Stream().labels(12, "apple tablet", "apple orchard")
    classifier.teach(labels)
    classifier.teach([Label("apple", each.post, None, replaces=each) for each in labels])
    taught = classifier.memory.taught
    assert (taught.examples, taught.words.terms, taught.votes, taught.labels) == ((), (), (0, 0), 0)


def test_labels_past_the_bound_still_count_but_take_no_more_room(semantic, monkeypatch):
    monkeypatch.setattr("streamer.model.classifier.MOST_EXAMPLES", 20)
    classifier, stream, sizes = semantic("apple"), Stream(), []
    for _ in range(2):
        classifier.teach(stream.labels(60, "apple pie recipe", "apple iphone launch", "random"))
        taught = classifier.memory.taught
        only_examples = replace(classifier.memory, taught=type(taught)(examples=taught.examples))
        sizes.append(len(changed_parts(None, only_examples)["taught"]))
    assert (len(taught.examples), sum(each.labels for each in taught.examples)) == (20, 240)
    assert sizes[1] < 1.15 * sizes[0]
    assert classifier.judge([stream.post("apple pie recipe")])[0].probability > 0.9
