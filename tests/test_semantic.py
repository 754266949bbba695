"""The default method, with the real encoder, on the demo's model-written posts."""

import os
import random
import select
import shutil
import signal
from pathlib import Path
from statistics import fmean

import msgspec
import pytest
from conftest import PATIENCE_SECONDS, ROOT, streamer, wait_for
from huggingface_hub import try_to_load_from_cache
from msgspec.structs import replace
from streams import Stream

from streamer.encoder import REPOSITORY, MiniLM
from streamer.formats import read_companies
from streamer.messages import Company, Label, Post, Shown
from streamer.model import Classifier, Recipe, Router
from streamer.model.semantic import examples
from streamer.model.semantic.vectors import passage
from streamer.store.codec import changed_parts

COMPANIES = {company.id: company for company in read_companies(ROOT / "config/demo-companies.toml")}
DEMO = [ROOT / "config/demo-posts.jsonl", "--companies", ROOT / "config/demo-companies.toml"]


def demo_posts(company):
    posts = [msgspec.json.decode(line, type=Post) for line in DEMO[0].read_bytes().splitlines()]
    router = Router([COMPANIES[company]])
    return [replace(post, key=post.id) for post in posts if router.route(post)]


def accuracy(verdicts):
    return fmean(each.related == each.post.label for each in verdicts if each.post.label is not None)


@pytest.fixture
def semantic(encoder):
    return lambda company: Classifier(COMPANIES.get(company, company), Recipe("semantic", encoder))


@pytest.mark.parametrize("company", COMPANIES)
def test_it_beats_keywords_with_no_labels(semantic, company):
    posts = demo_posts(company)
    keywords = accuracy(Classifier(COMPANIES[company], Recipe("active")).follow(posts))
    assert accuracy(semantic(company).follow(posts)) > max(keywords, 0.85)


def test_a_line_of_description_is_enough(semantic):
    classifier = semantic(Company("Jaguar Cars", description="British maker of luxury cars"))
    texts = ["Took the new Jaguar for a test drive, lovely engine", "A jaguar stalks its prey in the rainforest"]
    assert [each.related for each in classifier.judge([Post(text) for text in texts])] == [True, False]


def test_corrections_carry_over_to_posts_much_like_them_and_overturn_few_others(semantic):
    """They are all "no". As a fair sample, they would say that the name hardly ever means the company."""
    posts = [replace(post, label=None) for post in demo_posts("apple")]
    (before := semantic("apple")).follow(posts)
    kept = sorted((each for each in before.judge(posts) if each.related), key=lambda each: each.probability)
    corrected, others = kept[:12:2], [each.post for each in kept[12:]]

    def still_kept(texts, *, volunteered=True):
        (classifier := semantic("apple")).follow(posts)
        classifier.teach(
            [Label("apple", each.post, False, shown=each.shown if volunteered else None) for each in corrected]
        )
        return fmean(each.related for each in classifier.judge(texts))

    assert still_kept([Post(f"{each.post.text} wow really") for each in corrected]) < 0.3
    assert still_kept(others) > 0.95 > still_kept(others, volunteered=False)


def test_labels_that_were_merged_can_all_be_taken_back(semantic, monkeypatch):
    monkeypatch.setattr(examples, "MOST_EXAMPLES", 10)
    classifier, labels = semantic("apple"), Stream().labels(12, "apple tablet", "apple orchard")
    labels = [replace(each, shown=Shown(related=True, confidence=0.9)) for each in labels]
    classifier.teach(labels)
    classifier.teach([Label("apple", each.post, None, replaces=each) for each in labels])
    taught = classifier.memory.taught
    assert (taught.examples, taught.words.terms, taught.disputes, taught.labels) == ((), (), (0, 0), 0)


def test_a_label_carries_over_to_a_post_with_other_words_and_is_quoted(semantic):
    classifier, other = semantic("apple"), Post("Our orchard's apple harvest was huge this autumn")
    before = classifier.judge([other])[0]
    classifier.teach([Label("apple", Post("Picking ripe apples from the trees on the farm", key="farm"), True)])
    after = classifier.judge([other])[0]
    (example,) = [each for each in after.evidence if each.kind == "example"]
    assert after.probability > 4 * before.probability
    assert example.key == "farm"
    assert example.weight > 0
    assert example.text.endswith("related: Picking ripe apples from the trees on the farm")


def test_in_a_long_post_the_text_around_the_name_decides(semantic):
    classifier, padding = semantic("apple"), "We talked for a long while about nothing much. " * 100
    texts = ["Apple announced record quarterly revenue from laptops.", "I baked an apple with cinnamon and sugar."]
    assert [each.related for each in classifier.judge([Post(padding + text + padding) for text in texts])] == [
        True,
        False,
    ]


def test_the_encoder_has_no_say_in_a_language_that_it_cannot_read(semantic):
    classifier = semantic("apple")
    classifier.follow(demo_posts("apple"))
    texts = {
        "ja": "Appleの新しい製品を買いました",
        "es": "Me compré un portátil de Apple",
        None: "Купил новый ноутбук Apple вчера",
    }
    for verdict in classifier.judge([Post(text, lang=lang) for lang, text in texts.items()]):
        assert 0.25 < verdict.probability < 0.75
        assert not {"prior", "neighbours"} & {each.kind for each in verdict.evidence}


def test_a_flood_of_near_identical_spam_leaves_the_other_verdicts_alone(semantic):
    posts, rng = demo_posts("orange"), random.Random(0)
    flooded = list(posts)
    for number in range(300):
        spam = Post(f"WIN a free orange juice maker, follow and click to enter {number}", author=f"spam{number}")
        flooded.insert(rng.randrange(len(flooded)), spam)
    assert accuracy(semantic("orange").follow(flooded)) == pytest.approx(
        accuracy(semantic("orange").follow(posts)), abs=0.03
    )


def test_rare_mentions_get_the_benefit_of_the_doubt_once_one_is_labelled(semantic):
    classifier, stream = semantic("apple"), Stream()
    classifier.follow(stream.mix(100, "baked an apple pie with cinnamon"))
    assert classifier.scorer.threshold == 0.5
    classifier.teach(
        stream.labels(12, "Apple shares fell", "an apple tree")[1::2] + stream.labels(1, "Apple shares fell", "apple")
    )
    verdict = classifier.judge([Post("apple")])[0]
    assert verdict.as_dict()["threshold"] < 0.25


def test_labels_past_the_bound_still_count_but_take_no_more_room(semantic, monkeypatch):
    monkeypatch.setattr(examples, "MOST_EXAMPLES", 20)
    classifier, stream, sizes = semantic("apple"), Stream(), []
    for _ in range(2):
        classifier.teach(stream.labels(60, "apple pie recipe", "apple iphone launch"))
        taught = classifier.memory.taught
        sizes.append(
            len(
                changed_parts(None, replace(classifier.memory, taught=type(taught)(examples=taught.examples)))["taught"]
            )
        )
    assert (len(taught.examples), sum(each.labels for each in taught.examples)) == (20, 240)
    assert sizes[1] < 1.15 * sizes[0]
    assert classifier.judge([stream.post("apple pie recipe")])[0].probability > 0.9


@pytest.fixture
def model_folder(encoder, tmp_path):
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copy(try_to_load_from_cache(REPOSITORY, name), tmp_path / Path(name).name)
    return tmp_path


def no_hub(tmp_path):
    return {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}


def test_a_folder_gives_the_same_verdicts_as_the_download_and_neither_needs_the_network(model_folder):
    from_folder = streamer("replay", *DEMO, "--encoder", model_folder, env=no_hub(model_folder))
    assert from_folder.stdout == streamer("replay", *DEMO, env={"HF_HUB_OFFLINE": "1"}).stdout


def test_without_the_encoder_it_says_so_and_does_not_fall_back(tmp_path):
    done = streamer("replay", *DEMO, env=no_hub(tmp_path), status=2)
    assert done.stdout == ""
    assert "--method active" in done.stderr


def test_a_model_with_another_hash_is_refused(model_folder):
    with (model_folder / "model_quantized.onnx").open("ab") as file:
        file.write(b"\0")
    assert "not the expected" in streamer("replay", *DEMO, "--encoder", model_folder, status=2).stderr


def test_corrections_that_all_say_no_do_not_make_common_mentions_rare(semantic):
    classifier, posts = semantic("apple"), demo_posts("apple")
    classifier.follow(posts)
    unrelated, related = ([post for post in posts if post.label is side] for side in (False, True))
    classifier.teach([Label("apple", post, post.label) for post in [*unrelated[:15], related[0]]])
    assert classifier.scorer.threshold == 0.5


def test_the_encoder_gives_the_same_in_a_process_of_its_own(encoder):
    passages = [passage(encoder, f"Number {number} bought an", "Apple", "phone") for number in range(30)]
    assert (MiniLM(apart=True).encode(passages) == encoder.encode(passages)).all()


def test_a_replay_that_is_killed_leaves_no_encoder_behind(encoder, start):
    replay = start("replay", *DEMO, "--rate", 5)
    wait_for(lambda: replay.out)
    (child,) = Path(f"/proc/{replay.process.pid}/task/{replay.process.pid}/children").read_text().split()
    ended = os.pidfd_open(int(child))
    replay.stop(signal.SIGKILL)
    assert select.select([ended], [], [], PATIENCE_SECONDS)[0]
    os.close(ended)
