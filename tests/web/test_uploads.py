import csv
import gzip
import io
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from api_rig import client_of, configured, ended, ok, texts
from conftest import streamer, wait_for

EXPORT = "Nr,Said,Likes\n1,Apple iPhone deal,3\n2,apple strudel warm,0\n3,Nothing here,9\n4,cold apple strudel,1\n"


@pytest.fixture
def api(start, tmp_path):
    with client_of(start("run", configured(tmp_path))) as api:
        yield api


def upload(api, content, name="may.csv", **form):
    return ended(api, api.post("/api/uploads", files={"file": (name, content)}, data=form))


def sheet(api, job):
    return list(csv.DictReader(io.StringIO(api.get(f"/api/uploads/{job['id']}/sheet").content.decode("utf-8-sig"))))


def saved(rows):
    writer = csv.DictWriter(file := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def counts(api):
    return {each["company"]["id"]: each["posts"] for each in ok(api.get("/api/companies"))["companies"]}


def test_the_sheet_is_what_a_replay_gives(api, tmp_path):
    (export := tmp_path / "may.csv").write_text(EXPORT)
    options = ["--companies", tmp_path / "companies.toml", "--method", "active", "--text-column", "Said"]
    streamer("replay", export, *options, "--out", tmp_path / "out.csv")
    job = upload(api, EXPORT, text_column="Said")
    assert api.get(f"/api/uploads/{job['id']}/sheet").content == (tmp_path / "out.csv").read_bytes()


@pytest.mark.parametrize("typed", [{"label": "no"}, {"related": "FALSE"}])
def test_labels_typed_into_the_sheet_are_taught_and_improve_the_first_upload(api, typed):
    rows = sheet(api, first := upload(api, EXPORT, text_column="Said", author_column="Nr"))
    assert [row["related"] for row in rows] == ["TRUE", "TRUE", "", "TRUE"]
    rows[1] |= typed
    second = upload(api, saved(rows))
    assert (second["labels"], second["posts"], counts(api)["apple"]) == (1, 4, 3)
    assert [row["related"] for row in sheet(api, first)] == ["TRUE", "FALSE", "", "FALSE"]
    assert ok(api.get(f"/api/jobs/{first['id']}"))["unrelated"] == 2
    api.delete(f"/api/uploads/{second['id']}?labels=true")
    assert (texts(api, only="labelled"), counts(api)["apple"]) == ([], 3)


def test_removing_takes_away_only_the_posts_that_came_no_other_way(api):
    ok(api.post("/api/posts", json={"text": "apple before"}))
    first = upload(api, "text\napple before\napple only\napple twice\napple later\n")
    second = upload(api, "text\napple twice\n")
    ok(api.post("/api/posts", json={"text": "apple later"}))
    assert api.delete(f"/api/uploads/{first['id']}").status_code == 204
    assert (sorted(texts(api)), counts(api)["apple"]) == (["apple before", "apple later", "apple twice"], 3)
    assert [each["id"] for each in ok(api.get("/api/uploads"))["uploads"]] == [second["id"]]
    api.delete(f"/api/uploads/{second['id']}")
    assert (sorted(texts(api)), counts(api)["apple"]) == (["apple before", "apple later"], 2)


def test_another_column_replaces_the_posts_and_another_company_adds_to_them(api):
    for column, company in (("Likes", "apple"), ("Said", "apple"), ("Said", "orange")):
        job = upload(api, EXPORT, text_column=column, company=company)
        assert job["related"] + job["unrelated"] == 4
    assert counts(api) == {"apple": 4, "orange": 4}


def test_another_label_column_takes_back_what_the_wrong_one_taught(api):
    content = "text,Happy,Ours\napple one,yes,\napple two,no,yes\n"
    for column, taught in (("Happy", ["apple two", "apple one"]), ("Ours", ["apple two"]), ("", [])):
        assert upload(api, content, label_column=column)["labels"] == len(taught)
        assert texts(api, only="labelled") == taught


def test_an_upload_neither_undoes_a_later_correction_nor_takes_back_labels_that_it_did_not_give(api):
    def answers():
        return {each["text"]: each["related"] for each in ok(api.get("/api/verdicts?only=labelled"))["verdicts"]}

    names = ["apple agreed", "apple overruled", "apple corrected", "apple new"]
    keys = ok(api.post("/api/posts", json=[{"text": name} for name in names]))["keys"]

    def label(place, related):
        ok(api.post("/api/labels", json={"labels": [{"company": "apple", "key": keys[place], "label": related}]}))

    label(0, True)
    label(1, False)
    job = upload(api, "text,label\n" + "".join(f"{name},yes\n" for name in names))
    label(2, False)
    ended(api, api.post(f"/api/uploads/{job['id']}/resume"))
    assert answers() == dict(zip(names, [True, True, False, True], strict=True))
    api.delete(f"/api/uploads/{job['id']}?labels=true")
    assert answers() == dict(zip(names, [True, False, False], strict=False))


def test_labels_can_be_left_out_of_json_a_mistyped_column_is_named_and_a_pause_keeps_the_sheet(api):
    job = upload(api, '{"text": "apple pie", "label": true}', "a.jsonl", label_column="")
    assert (job["labels"], texts(api, only="labelled")) == (0, [])
    reply = api.post("/api/uploads", files={"file": ("b.csv", "text,label\napple,yes")}, data={"label_column": "lable"})
    assert 'no column "lable"' in reply.json()["error"]
    ok(api.patch("/api/companies/apple", json={"paused": True}))
    assert '"related":false' in api.get(f"/api/uploads/{job['id']}/sheet?format=jsonl").text


def test_one_that_was_stopped_or_killed_is_marked_and_can_be_finished(start, tmp_path):
    daemon, rows = start("run", config := configured(tmp_path)), 30_000
    content = "text\n" + "".join(f"apple story {n} w{n % 997}\n" for n in range(rows))
    with client_of(daemon) as api, ThreadPoolExecutor(1) as thread:
        thread.submit(api.post, "/api/uploads", files={"file": ("big.csv", content)})
        id_ = wait_for(lambda: next((e["id"] for e in ok(api.get("/api/uploads"))["uploads"] if e["posts"]), None))
        stopped = ok(api.post(f"/api/uploads/{id_}/stop"))
        assert stopped["state"] == "stopped"
        judged = [bool(row["related"]) for row in sheet(api, stopped)]
        assert judged == [True] * stopped["posts"] + [False] * (rows - stopped["posts"])
        thread.submit(api.post, f"/api/uploads/{id_}/resume")
        wait_for(lambda: ok(api.get(f"/api/uploads/{id_}"))["state"] == "running")
        daemon.stop(signal.SIGKILL)
    with client_of(start("run", config)) as api:
        assert "Stopped part-way" in api.get("/upload").text
        assert ended(api, api.post(f"/api/uploads/{id_}/resume"))["posts"] == counts(api)["apple"] == rows


def test_a_file_that_is_cut_off_says_so_and_one_that_is_no_export_is_not_kept(api):
    packed = gzip.compress(("text\n" + "".join(f"apple {n**7}\n" for n in range(9000))).encode())
    job = upload(api, packed[:-9000], "cut.csv.gz")
    assert (job["skipped"], job["cut_off"]) == (0, True)
    assert "its end is missing" in api.get(f"/uploads/{job['id']}").text
    assert api.post("/api/uploads", files={"file": ("a.csv", b"%PDF-1.7 apple")}).status_code == 400
    assert len(ok(api.get("/api/uploads"))["uploads"]) == 1
