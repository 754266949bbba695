import json
import random

import pytest
from conftest import ROOT, need_program, read_lines, shared, streamer, write_lines
from msgspec.structs import replace

from streamer.errors import InputError
from streamer.evaluation import Case, Plan, read_cases, run_cases, summarise
from streamer.evaluation.factory import Factory
from streamer.evaluation.trials import Trial
from streamer.formats import PostFile, Problems, read_companies
from streamer.types import Company, Gathered, Post

APPLE = Company("Apple", positive=("iphone",), negative=("pie",))
QUICK = Plan(labels=20, seeds=2, semantic=False)
ACTIVE = ("--method", "active", "--seeds", 1, "--sample-labels", 20)


def posts_of(*groups):
    """From (words, label, how many). Words of chance keep the posts from being copies of each other."""
    rng = random.Random(str(groups))
    rows = [
        (f"apple {words} " + " ".join("".join(rng.choices("bcdfgklmnprt", k=7)) for _ in range(4)), label)
        for words, label, count in groups
        for _ in range(count)
    ]
    rng.shuffle(rows)
    return [Post(text, str(row), "apple", label=label, key=text) for row, (text, label) in enumerate(rows)]


def case_of(*groups, company=APPLE, stream=()):
    posts = posts_of(*groups)
    labels = {post.key: post.label for post in posts if post.label is not None}
    return Case(company, [replace(post, label=None) for post in posts], labels, list(stream))


def trial_of(case, seed=0):
    return Trial(case, QUICK, seed, Factory(None))


def accuracies(trial):
    return {name: scores["accuracy"] for name, scores in trial.scores().items()}


def share(trial, word):
    return sum(word in post.text for post in trial.scored) / len(trial.scored)


def as_records(posts):
    return [{"company": post.company, "id": post.id, "text": post.text, "label": post.label} for post in posts]


MIXED = (("iphone", True, 90), ("today", True, 50), ("pie", False, 50), ("hmm", None, 10))


def test_the_papers_classifiers_score_what_counting_says():
    trial = trial_of(case_of(*MIXED))
    found, silent, unrelated = accuracies(trial), share(trial, "today"), share(trial, "pie")
    assert len(trial.scored) == 190 - 20
    assert trial.relatedness == pytest.approx(1 - (50 - unrelated * 170) / 20)
    assert found["BP1"] == found["BP2"] == pytest.approx(1 - silent)
    assert trial.scores()["BP2"]["undecided"] == trial.scores()["basic"]["undecided"] == pytest.approx(silent)
    assert found["BPR"] == found["BPRA3"] == pytest.approx(1 - unrelated)
    assert found["no_stream"] == found["basic"] == 1


def test_random_decisions_score_about_what_is_expected():
    found = Trial(case_of(("today", True, 800), ("today", False, 200)), Plan(400, 1, False), 0, Factory(None))
    assert accuracies(found)["random"] == pytest.approx(0.8**2 + 0.2**2, abs=0.06)
    assert accuracies(found)["random_expected"] == pytest.approx(0.8**2 + 0.2**2, abs=0.05)


def test_only_the_products_methods_learn_words_from_the_labels():
    found = accuracies(trial_of(case_of(("keynote", True, 100), ("orchard", False, 100))))
    assert found["BPRA1"] == found["BPR"] < 0.6
    assert found["active"] == 1


def test_the_active_profile_can_be_learned_from_another_stream():
    groups = ("iphone", True, 130), ("orchard", False, 70)
    stream = [replace(post, label=None) for post in posts_of(("pie orchard", None, 100), ("iphone", None, 100))]
    with_stream, without = (accuracies(trial_of(case_of(*groups, stream=each))) for each in (stream, ()))
    assert with_stream["BPRA1"] == 1
    assert with_stream["no_stream"] == without["no_stream"] < 0.75


def test_homepage_keywords_are_what_sets_bp1_apart():
    case = case_of(*MIXED, company=replace(APPLE, gathered=Gathered(homepage=("today",))))
    report = summarise("posts", [case], run_cases([case], QUICK, lambda _: None), QUICK)
    assert report.overall["BP1"]["accuracy"].mean == 1 > report.overall["BP2"]["accuracy"].mean
    assert not any("BP1 is BP2" in note for note in report.notes)
    assert "untested" not in {claim.outcome for claim in report.claims}


def test_seeds_draw_other_labels_and_repeat():
    case = case_of(*MIXED)
    assert trial_of(case, 1).scored == trial_of(case, 1).scored != trial_of(case, 0).scored


@pytest.mark.parametrize("method", ["active", "semantic"])
def test_a_method_gives_the_verdicts_that_replay_gives(tmp_path, companies, request, method):
    encoder = request.getfixturevalue("encoder") if method == "semantic" else None
    case = case_of(*MIXED, company=read_companies(companies)[0])
    trial = Trial(case, replace(QUICK, semantic=bool(encoder)), 0, Factory(encoder))
    scored = {post.key for post in trial.scored}
    rest = [post for post in case.posts if post.key in scored or post.key not in case.labels]
    file = write_lines(tmp_path / "posts.jsonl", as_records(rest))
    taught = write_lines(
        tmp_path / "labels.jsonl", as_records(replace(p, label=case.labels[p.key]) for p in trial.drawn)
    )
    done = streamer("replay", file, "--companies", companies, "--labels", taught, "--method", method)
    replayed = {each["id"]: each["probability"] for each in read_lines(done.stdout)}
    ours = {each.post.id: each.probability for each in trial.one_pass[method]}
    assert ours == pytest.approx({id_: replayed[id_] for id_ in ours}, abs=1e-3)


def test_work_shared_between_processes_gives_the_same_findings():
    cases = [
        case_of(("iphone", True, 20), ("pie", False, 20), ("hmm", None, 2000), company=replace(APPLE, id=id_))
        for id_ in "ab"
    ]
    plan, done = replace(QUICK, seeds=1), []
    assert run_cases(cases, plan, done.append)[1:] == run_cases(cases[1:], plan, lambda _: None)
    assert sum(done) == 2 * 2040


def cases_from(tmp_path, posts, labels, names=("posts.tsv", "gold.tsv")):
    complaints = []
    for name, text in zip(names, (posts, labels), strict=True):
        (tmp_path / name).write_text(text)
    file, gold = (PostFile(tmp_path / name) for name in names)
    cases = read_cases([APPLE, Company("Orange")], file, Problems(complaints.append), labels=gold)
    found = {(case.company.id, post.text): case.labels[post.key] for case in cases for post in case.labelled}
    return found, complaints


def test_the_weps_gold_standard_labels_a_file_that_has_none(tmp_path):
    posts = (
        "apple\t1\t11\tapple and orange\norange\t1\t11\tapple and orange\napple\t2\t12\tan apple\napple\t3\t13\thm\n"
    )
    gold = (
        "Orange\t1\t11\tapple and orange\tFALSE\t0\t5\t0\tFALSE\n"
        "apple\t2\t12\tits text was mangled\tFALSE\n"
        "apple\t1\t11\tapple and orange\tTRUE\t5\t0\t0\tFALSE\n"
        "apple\t3\t13\thm\tUNKNOWN\n"
    )
    assert cases_from(tmp_path, posts, gold) == (
        {("apple", "apple and orange"): True, ("orange", "apple and orange"): False, ("apple", "an apple"): False},
        [],
    )


def test_labels_find_posts_by_text_where_ids_were_rounded_and_strays_are_reported(tmp_path):
    posts = "id,text\n5.4E+17,apple one\n5.4E+17,apple two\n3,apple or orange\n"
    labels = "id,text,label\n5.4E+17,apple two,yes\n5.4E+17,apple three,no\n3,apple or orange,no\n"
    found, complaints = cases_from(tmp_path, posts, labels, ("posts.csv", "labels.csv"))
    assert found == {("apple", "apple two"): True}
    assert "labels.csv, line 3: no post has" in complaints[0]
    assert "labels.csv, line 4: the post is for several companies" in complaints[1]


def test_labels_for_other_posts_are_refused(tmp_path):
    with pytest.raises(InputError, match="no label fits a post"):
        cases_from(tmp_path, "apple\t1\t11\tan apple\n", "apple\t1\t99\tanother apple\tTRUE\n")


def test_the_papers_own_companies_take_a_separate_gold_standard(tmp_path):
    file = shared("data/weps3-release/test/weps-3_task-2_test.tsv")
    lines = [line.rstrip(b"\t\r") + b"\tTRUE\n" for line in file.read_bytes().split(b"\n") if line.strip()]
    (tmp_path / "gold.tsv").write_bytes(b"".join(lines))
    companies, problems = read_companies(ROOT / "config/weps3-test.toml"), Problems(print)
    cases = read_cases(companies, PostFile(file), problems, labels=PostFile(tmp_path / "gold.tsv"))
    assert (len(cases), problems.count) == (47, 0)
    assert sum(len(case.labels) for case in cases) == len(lines)


@pytest.fixture
def file(tmp_path):
    stray = {"company": "orange", "text": "orange peel", "label": False}
    return write_lines(tmp_path / "posts.jsonl", [*as_records(posts_of(*MIXED)), stray])


def test_the_command_prints_tables_and_says_what_is_comparable(file, companies):
    done = streamer("evaluate", file, "--companies", companies, *ACTIVE, env={"COLUMNS": "80"})
    for expected in ("BPRA3", "p² + (1-p)²", "relatedness", "BP1 is BP2", "no like-for-like", "labelled posts: orange"):
        assert expected in done.stdout
    assert "…" not in done.stdout
    assert "100% done" in done.stderr


def test_json_has_every_measure_and_admits_that_semantic_is_flattered(file, companies, encoder):
    report = json.loads(streamer("evaluate", file, "--companies", companies, "--seeds", 1, "--json").stdout)
    assert report["overall"]["semantic"]["accuracy"]["mean"] > 0.9
    assert report["ambiguous"]["BPRA1"].keys() == report["companies"][0]["scores"]["BPRA1"].keys()
    assert list(report["label_curves"]["semantic, review"]) == ["0", "10", "20", "50"]
    assert sum(each["verdicts"] for each in report["calibration"]["semantic"]) == 190 - 50
    assert any("flattered" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--sample-labels", 500], "none has more than 190; give --sample-labels 95"),
        (["--report", "missing/report.html"], "there is no folder missing"),
        (["--report", "posts.jsonl"], "ends in .html"),
    ],
)
def test_mistakes_get_advice_before_any_work(file, companies, options, advice):
    assert advice in streamer("evaluate", file, "--companies", companies, *options, status=2, cwd=file.parent).stderr


def test_the_page_draws_every_figure_loads_nothing_and_keeps_text_as_text(tmp_path):
    from playwright.sync_api import sync_playwright

    chromium, markup, name = need_program("chromium"), "<img src=x onerror=alert(1)>", "</svg><i>$a$ 果"
    (tmp_path / "companies.toml").write_text(f'[[company]]\nname = "{name}"\nid = "{name}"\naliases = ["apple"]\n')
    file = write_lines(tmp_path / "posts.jsonl", as_records(posts_of(("today", True, 60), (markup, False, 10))))
    streamer("evaluate", file, "--companies", tmp_path / "companies.toml", *ACTIVE, "--report", tmp_path / "r.html")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page(
            viewport={"width": 390, "height": 800}
        )
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "r.html").as_uri())
        assert requests == [page.url]
        assert (page.locator("figure svg").count(), page.locator("img, i, script").count()) == (8, 0)
        assert markup in page.locator("blockquote").first.inner_text()
        assert name in page.locator("svg text").all_text_contents()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
