"""The JSON API of a running daemon."""

import csv
import html
import io
import json
import re
import signal

import pytest
from api_rig import TEXTS, client_of, configured, corrections, ended, ok, texts
from conftest import COMPANIES, Process, read_lines, wait_for

from streamer.cli.run import check
from streamer.config import read_config


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("api")


@pytest.fixture(scope="module")
def api(folder):
    """Its posts are `TEXTS`. A test that changes anything does so in a company of its own."""
    process = Process(folder, ["run", configured(folder)])
    try:
        with client_of(process) as client:
            ok(client.post("/api/posts", json=[{"id": id_, "text": text} for id_, text in enumerate(TEXTS)]))
            yield client
    finally:
        process.stop(signal.SIGKILL)


@pytest.fixture
def jaguar(api, request):
    """The id of a new company with one accepted post, and two that nothing decides."""
    id_ = request.node.name
    ok(api.post("/api/companies", json={"id": id_, "name": "Jaguar", "positive": ["engine"], "negative": ["jungle"]}))
    lines = ["Jaguar engine recall", "A jaguar cub was born", "The jaguar sleeps"]
    posts = [{"id": f"{id_}-{n}", "text": text, "author": f"writer{n}", "company": id_} for n, text in enumerate(lines)]
    ok(api.post("/api/posts", json=posts))
    yield id_
    api.delete(f"/api/companies/{id_}")


def test_classify_answers_each_text_and_stores_nothing(api, folder):
    asked = [
        "Apple and Orange sign a secret iPhone roaming deal",
        "Nothing here",
        {"text": "secret pie", "company": "apple"},
    ]
    both, none, named = ok(api.post("/api/classify", json={"texts": asked}))["results"]
    assert [(each["company"], each["related"]) for each in both] == [("apple", True), ("orange", True)]
    assert none == []
    assert not named[0]["related"]
    assert "pie" in [each["text"] for each in named[0]["evidence"]]
    assert not any(b"secret" in path.read_bytes() for path in (folder / "state").iterdir())


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ({}, [5, 4, 3, 2, 1, 0]),
        ({"company": "Apple Inc.", "only": "unrelated"}, [2, 1]),
        ({"search": "IPHONE apple"}, [4, 0]),
        ({"search": "CAFE"}, [2]),
        ({"search": "%"}, []),
    ],
)
def test_verdicts_are_found_by_company_kind_and_words(api, query, rows):
    assert texts(api, **query) == [TEXTS[row] for row in rows]


def test_pages_of_verdicts_follow_on(api):
    first = ok(api.get("/api/verdicts?company=apple&limit=3"))
    second = ok(api.get(f"/api/verdicts?company=apple&limit=3&before={first['older']}"))
    assert [each["text"] for each in first["verdicts"] + second["verdicts"]] == TEXTS[4::-1]
    assert second["older"] is None


def test_an_export_holds_the_selection_oldest_first(api):
    reply = api.get("/api/export?company=apple&only=unrelated&format=csv")
    assert reply.headers["content-disposition"] == 'attachment; filename="verdicts-apple-unrelated.csv"'
    assert [row["text"] for row in csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig")))] == TEXTS[1:3]


def test_companies_come_with_their_counts_and_estimates(api):
    (apple,) = ok(api.get("/api/companies?search=APP"))["companies"]
    assert (apple["posts"], apple["related"], apple["labels"], apple["needs_labels"]) == (5, 3, 0, True)
    assert apple["estimate"]["low"] < apple["estimate"]["accuracy"] <= apple["estimate"]["high"]
    assert [sum(each) for each in zip(*ok(api.get("/api/volume?company=apple"))["buckets"], strict=True)] == [5, 3]


def test_a_label_overrules_reaches_the_sink_and_can_be_taken_back(api, jaguar, folder):
    def label(answer):
        labels = [{"company": jaguar, "key": f"api:{jaguar}-0", "label": answer}]
        return ok(api.post("/api/labels", json={"labels": labels}))["verdicts"][0]

    assert not label(False)["related"]
    assert texts(api, company=jaguar, only="labelled") == ["Jaguar engine recall"]
    asked = ok(api.post("/api/questions", json={"company": jaguar, "without": [f"api:{jaguar}-1"]}))["questions"]
    assert [each["verdict"]["text"] for each in asked] == ["The jaguar sleeps"]
    assert wait_for(lambda: corrections(folder, jaguar)) == [("Jaguar engine recall", False)]
    label(None)
    wait_for(lambda: corrections(folder, jaguar)[-1] == ("Jaguar engine recall", True))
    assert texts(api, company=jaguar, only="labelled") == []


def test_labels_are_stored_all_or_none(api, jaguar):
    labels = [{"company": jaguar, "key": key, "label": False} for key in (f"api:{jaguar}-0", "missing")]
    assert "missing" in api.post("/api/labels", json={"labels": labels}).json()["error"]
    assert texts(api, company=jaguar, only="labelled") == []


def test_a_preview_changes_nothing_and_foretells_the_correction(api, jaguar, folder):
    rule = {"company": jaguar, "action": "reject_author", "word": "@Writer0"}
    preview = ok(api.post("/api/preview", json=rule))
    assert (preview["posts"], [each["text"] for each in preview["flipped"]]) == (3, ["Jaguar engine recall"])
    assert "reject_authors" not in ok(api.get(f"/api/companies/{jaguar}"))
    ok(api.post("/api/rules", json=rule))
    assert "Jaguar engine recall" in texts(api, company=jaguar, only="related")
    job = ended(api, api.post("/api/rejudge", json={"company": jaguar}))
    assert job["posts"] == 3
    assert job["rejected"] >= 1
    wait_for(lambda: ("Jaguar engine recall", False) in corrections(folder, jaguar))


def test_a_keyword_is_in_one_list_at_a_time_however_it_is_spelled(api, jaguar):
    def lists(action, word):
        company = ok(api.post("/api/rules", json={"company": jaguar, "action": action, "word": word}))["company"]
        return [company.get(name, []) for name in ("positive", "negative", "banned")]

    assert lists("pin_against", "Engines") == [[], ["jungle", "Engines"], []]
    assert lists("ban", "engine") == [[], ["jungle"], ["engine"]]
    listed = ok(api.get("/api/profile", params={"company": jaguar}))["sources"]
    assert "engine" not in [each["word"] for entries in listed.values() for each in entries]
    assert lists("clear", "ENGINE") == [[], ["jungle"], []]


def test_a_paused_company_takes_no_posts_until_it_is_resumed(api, jaguar):
    for paused in (True, False):
        ok(api.patch(f"/api/companies/{jaguar}", json={"paused": paused}))
        ok(api.post("/api/posts", json={"text": f"jaguar, paused: {paused}"}))
    assert texts(api, company=jaguar, search="paused") == ["jaguar, paused: False"]


def test_an_upload_is_filtered_once_and_can_be_exported_alone(api, jaguar):
    content = "id;Inhalt\n1;Jaguar engine swap\n2;A jaguar in the jungle\n3;Nothing here\n"
    for _ in range(2):
        job = ended(
            api, api.post("/api/uploads", files={"file": ("../May.csv", content)}, data={"text_column": "Inhalt"})
        )
        assert [job[name] for name in ("state", "posts", "related", "unrelated", "unrouted")] == ["done", 3, 1, 1, 1]
    exported = read_lines(api.get("/api/export", params={"file": job["file"]}).text)
    assert [each["text"] for each in exported] == ["Jaguar engine swap", "A jaguar in the jungle"]


def test_an_upload_for_one_company_judges_every_post_and_names_its_bad_lines(api, jaguar):
    content = json.dumps({"text": "What an engine"}) + "\n{broken\n"
    job = ended(api, api.post("/api/uploads", files={"file": ("posts.jsonl", content)}, data={"company": jaguar}))
    assert (job["related"], job["skipped"]) == (1, 1)
    assert job["problems"][0].startswith("posts.jsonl, line 2")


def test_a_deleted_post_is_in_no_list_and_takes_no_label(api, jaguar):
    assert api.delete(f"/api/posts/api:{jaguar}-1").status_code == 204
    assert "cub" not in api.get("/api/export").text + api.get("/posts").text + api.get(f"/review?company={jaguar}").text
    labels = [{"company": jaguar, "key": f"api:{jaguar}-1", "label": True}]
    assert "deleted" in api.post("/api/labels", json={"labels": labels}).json()["error"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("GET", "/api/profile?company=aple", None, 404, 'did you mean "apple"'),
        ("GET", "/api/profile", None, 400, "say which company"),
        ("GET", "/api/verdicts?only=some", None, 400, "`only`"),
        ("GET", "/api/verdicts?before=99999999999999999999", None, 400, "`before`"),
        ("GET", "/api/query?company=orange", None, 409, "too few"),
        ("GET", "/api/jobs/none", None, 404, "no longer remembered"),
        ("POST", "/api/classify", "{", 400, "not JSON"),
        ("POST", "/api/classify", "[" * 5000, 400, "nested"),
        ("POST", "/api/classify", json.dumps({"texts": ["apple"] * 1001}), 400, "1000"),
        ("POST", "/api/classify", '{"texts": [{}]}', 400, "text 1"),
        ("POST", "/api/companies", '{"name": "Apple"}', 400, "already"),
        ("POST", "/api/companies", '{"name": " "}', 400, "empty"),
        ("POST", "/api/companies", json.dumps({"name": "x" * 201}), 400, "200 characters"),
        ("PATCH", "/api/companies/apple", '{"id": "pear"}', 400, "cannot be changed"),
        ("PATCH", "/api/companies/apple", '{"positive": "mac"}', 400, "`positive`"),
        ("DELETE", "/api/companies/apple", None, 400, "pause it"),
        ("POST", "/api/rules", '{"company": "apple", "action": "pin_for", "word": "the"}', 400, "too common"),
        ("POST", "/api/uploads", "", 400, "choose a file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_gets_one_line(api, method, path, body, status, words):
    reply = api.request(method, path, content=body)
    assert reply.status_code == status
    assert words in reply.json()["error"]


def test_edits_survive_a_reload_beside_those_of_the_file(start, tmp_path):
    daemon = start("run", configured(tmp_path))
    with client_of(daemon) as api:
        ok(api.post("/api/rules", json={"company": "apple", "action": "pin_for", "word": "cupertino"}))
        ok(api.post("/api/companies", json={"name": "Jaguar Cars"}))
        assert (tmp_path / "companies.toml").read_text() == COMPANIES
        (tmp_path / "companies.toml").write_text(COMPANIES.replace('"app store"', '"app store", "mac"'))
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reloaded" in daemon.log)
        assert ok(api.get("/api/companies/apple"))["positive"] == ["iphone", "app store", "mac", "cupertino"]
        ok(api.post("/api/posts", json={"text": "My Jaguar"}))
        assert texts(api, company="jaguar") == ["My Jaguar"]


def test_the_reply_to_a_post_for_a_paused_company_says_so(api, jaguar):
    ok(api.patch(f"/api/companies/{jaguar}", json={"paused": True}))
    reply = ok(api.post("/api/posts", json={"id": "late", "text": "a car", "company": jaguar}))
    assert reply["paused"] == [{"key": "api:late", "company": jaguar}]


def test_an_upload_with_the_right_text_column_follows_one_with_the_wrong_one(api, jaguar):
    for column in ("title", "body"):
        files, form = {"file": ("a.csv", b"title,body\nHello,my new car")}, {"company": jaguar, "text_column": column}
        job = ok(api.post("/api/uploads", files=files, data=form))
    assert "my new car" in texts(api, company=jaguar, file=job["file"])


def test_a_form_that_was_left_open_keeps_a_later_pin_and_an_entry_with_a_comma(api, jaguar):
    ok(api.patch(f"/api/companies/{jaguar}", json={"positive": ["car", "fast, low"]}))
    shown = html.unescape(
        re.search('name="was_positive" value="(.*?)">', api.get(f"/company?company={jaguar}").text)[1]
    )
    ok(api.post("/api/rules", json={"company": jaguar, "action": "pin_for", "word": "engine"}))
    api.post(f"/company?company={jaguar}", data={"was_positive": shown, "positive": shown.replace("car", "coupe")})
    assert ok(api.get(f"/api/companies/{jaguar}"))["positive"] == ["fast, low", "engine", "coupe"]


def test_the_page_asks_before_it_restores_a_company(api):
    ok(api.post("/api/companies", json={"name": "Ocelot", "banned": ["cat"]}))
    api.delete("/api/companies/ocelot")
    assert "Restore its labels and rules" in api.post("/company", data={"name": "Ocelot"}).text
    api.post("/company", data={"name": "Ocelot", "restore": "yes"})
    assert ok(api.get("/api/companies/ocelot"))["banned"] == ["cat"]


def test_a_sink_may_name_a_company_as_people_do_and_check_catches_a_typo(tmp_path, capsys):
    config = configured(tmp_path)
    config.write_text(config.read_text() + 'companies = ["APPLE", "ornage"]\n')
    assert read_config(config).sink[0].companies == ("apple", "ornage")
    assert check(config) == 2
    assert 'did you mean "orange"' in capsys.readouterr().out
