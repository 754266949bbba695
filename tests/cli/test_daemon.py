"""`streamer run` in a process of its own, with real files, sockets and signals."""

import json
import os
import random
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing

import httpx
import pytest
from conftest import COMPANIES, STREAMER, read_lines, streamer, wait_for, write_lines
from msgspec.structs import replace
from streams import Stream, memory_of, stored

from streamer.rotation import next_rotated
from streamer.store import Store, entries

CONFIG = """
companies = "companies.toml"
method = "active"
listen = "127.0.0.1:0"

[[source]]
kind = "file"
path = "in.jsonl"

[[sink]]
kind = "file"
path = "out.jsonl"
"""


class Site:
    """A folder with a config, the file that the daemon follows and the one that it writes."""

    def __init__(self, folder):
        self.folder, self.config, self.state = folder, folder / "config.toml", folder / "state"
        self.config.write_text(CONFIG)
        (folder / "in.jsonl").touch()
        self._stream, self.sent = Stream(), []

    def append(self, count, words="apple iphone", name="in.jsonl"):
        with (self.folder / name).open("a") as file:
            for _ in range(count):
                self.sent.append(str(len(self.sent)))
                file.write(json.dumps({"id": self.sent[-1], "text": self._stream.post(words).text}) + "\n")

    def verdicts(self, pattern="out.jsonl*"):
        texts = [path.read_text() for path in sorted(self.folder.glob(pattern), reverse=True)]
        return [each for text in texts for each in read_lines(text[: text.rfind("\n") + 1])]

    def wait_for_all(self):
        wait_for(lambda: len(self.verdicts()) >= len(self.sent), "the verdicts")
        assert [each["id"] for each in self.verdicts()] == self.sent


@pytest.fixture
def site(tmp_path, companies):
    return Site(tmp_path)


def test_it_follows_a_growing_file_logs_json_and_drains_on_sigterm(site, start):
    daemon = start("run", site.config)
    site.append(5)
    with (site.folder / "in.jsonl").open("a") as file:
        file.write('not json\n{"id": "5", "text": "app')
        file.flush()
        site.wait_for_all()
        file.write('le pie"}\n')
    site.sent.append("5")
    site.wait_for_all()
    assert daemon.metric("streamer_source_gaps_total", reason="bad line") == 1
    assert daemon.stop() == 0
    assert any("in.jsonl, line 6" in each.get("detail", "") for each in read_lines(daemon.log))


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize("rotation", ["rename", "copytruncate"])
def test_both_files_may_be_rotated(site, start, rotation, running):
    daemon = start("run", site.config)
    site.append(10)
    site.wait_for_all()
    wait_for(lambda: daemon.metric("streamer_sink_verdicts_total") == 10)
    if not running:
        daemon.stop(signal.SIGKILL)
        site.append(3)
    for name in ("out.jsonl", "in.jsonl"):
        if rotation == "rename":
            (site.folder / name).rename(site.folder / f"{name}.1")
        else:
            shutil.copy(site.folder / name, site.folder / f"{name}.1")
            (site.folder / name).write_text("")
    site.append(20)
    if not running:
        start("run", site.config)
    site.wait_for_all()
    assert len(site.verdicts("out.jsonl.1")) == 10


def test_every_file_that_was_rotated_during_a_stop_is_read_in_order(site, start):
    daemon = start("run", site.config)
    site.append(5)
    site.wait_for_all()
    daemon.stop()
    for age in (3, 2, 1):
        site.append(5)
        rotated = (site.folder / "in.jsonl").rename(site.folder / f"in.jsonl.{age}")
        os.utime(rotated, (time.time() - 100 * age,) * 2)
    site.append(5)
    start("run", site.config)
    site.wait_for_all()
    assert [each["id"] for each in site.verdicts()] == site.sent


def test_kills_at_random_moments_lose_and_double_nothing(site, start):
    rng, labelled = random.Random(0), 0
    for _ in range(5):
        daemon, before = start("run", site.config), len(site.verdicts())
        site.append(1500, rng.choice(["apple iphone", "orange peel"]))
        wait_for(lambda before=before: len(site.verdicts()) > before)
        labels = [{"text": f"apple {labelled + number}", "label": True} for number in range(3)]
        streamer("label", write_lines(site.folder / "labels.jsonl", labels), "--state", site.state)
        labelled += 3
        site.append(1500)
        time.sleep(rng.uniform(0, 0.5))
        daemon.stop(signal.SIGKILL)
    daemon = start("run", site.config)
    wait_for(lambda: len(site.verdicts()) >= len(site.sent), "the verdicts")
    assert sorted((each["id"] for each in site.verdicts()), key=int) == site.sent
    apples = [int(each["id"]) for each in site.verdicts() if each["company"] == "apple"]
    assert apples == sorted(apples)
    wait_for(lambda: daemon.metric("streamer_labels", company="apple") == labelled)
    with Store(site.state) as store:
        assert sum(memory_of(store, company).record.posts for company in ("apple", "orange")) == len(site.sent)


def test_a_sinks_tail_is_mended_after_a_crash_between_writing_and_committing(site, start):
    daemon = start("run", site.config)
    site.append(3)
    site.wait_for_all()
    daemon.stop()
    with Store(site.state) as store:
        earlier = store.note("sink file", dict)
    daemon = start("run", site.config)
    site.append(4)
    site.wait_for_all()
    daemon.stop()
    whole = (site.folder / "out.jsonl").read_bytes()
    (site.folder / "out.jsonl").write_bytes(whole[:-30])
    with Store(site.state) as store:
        store.set_note("sink file", earlier)
    start("run", site.config)
    wait_for(lambda: (site.folder / "out.jsonl").read_bytes() == whole)


def test_a_dead_sink_stalls_nothing_fails_the_health_check_and_catches_up(site, start):
    site.config.write_text(CONFIG + '[[sink]]\nkind = "file"\npath = "later/sure.jsonl"\nthreshold = 0.9')
    daemon = start("run", site.config)
    site.append(2)
    site.append(2, "apple pie")
    site.wait_for_all()
    wait_for(lambda: httpx.get(f"{daemon.url}/healthz").status_code == 503)
    assert daemon.metric("streamer_sink_backlog_verdicts", sink="file-2") == 4
    (site.folder / "later").mkdir()
    wait_for(lambda: httpx.get(f"{daemon.url}/healthz").status_code == 200)
    assert [each["id"] for each in site.verdicts("later/*")] == ["0", "1"]


def test_sighup_reloads_keywords_and_a_bad_file_keeps_the_old_ones(site, start, companies):
    daemon = start("run", site.config)
    assert daemon.url
    companies.write_text(COMPANIES.replace('"juice"', '"crumble"'))
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: '"reloaded"' in daemon.log)
    companies.write_text("[[company]]\nnmae = 1")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.metric("streamer_settings_valid") == 0)
    site.append(1, "apple crumble")
    site.wait_for_all()
    assert site.verdicts()[0]["evidence"][0] == {"kind": "keyword", "text": "crumble", "weight": -3}
    assert "companies.toml, line 2" in daemon.log


def test_posts_sent_over_http_are_judged_once_and_can_be_deleted(site, start):
    daemon = start("run", site.config)
    url, posts = f"{daemon.url}/api/posts", [{"id": "0", "text": "apple zyzzyva"}, {"id": "1", "text": "apple pie"}]
    refused = httpx.post(url, json=[{"text": "apple"}, {"text": "apple", "company": "aple"}], timeout=60)
    assert (refused.status_code, 'post 2: there is no company "aple"' in refused.json()["error"]) == (400, True)
    assert httpx.post(url, json=posts, timeout=60).json() == {"keys": ["api:0", "api:1"]}
    assert httpx.post(url, content="\n".join(map(json.dumps, posts)), timeout=60).status_code == 200
    site.sent += ["0", "1"]
    site.wait_for_all()
    assert httpx.delete(f"{url}/api:0", timeout=60).status_code == 204
    assert daemon.stop() == 0
    assert not any(b"zyzzyva" in path.read_bytes() for path in site.state.iterdir())


def test_old_text_expires_but_labels_and_daily_counts_stay(site, start):
    daemon = start("run", site.config)
    site.append(2)
    site.append(1, "apple zyzzyva")
    site.wait_for_all()
    streamer(
        "label",
        write_lines(site.folder / "labels.jsonl", [site.verdicts()[0] | {"label": True}]),
        "--state",
        site.state,
    )
    daemon.stop()
    with Store(site.state) as store, store.database.writing() as db:
        for days, entry in zip((91, 89, 91), entries.select(db, "1 ORDER BY arrived", {}), strict=True):
            entries.put(db, [("apple", replace(entry, arrived=entry.arrived - days * 86_400_000_000))])
    daemon = start("run", site.config)
    with Store(site.state) as store:
        wait_for(lambda: len(stored(store)) == 1)
        assert '"event": "expired"' in wait_for(lambda: "expired" in daemon.log and daemon.log)
        wait_for(lambda: daemon.metric("streamer_labels", company="apple") == 1)
        with store.database.reading() as db:
            assert db.execute("SELECT sum(posts) FROM days").fetchone() == (3,)
    daemon.stop()
    assert not any(b"zyzzyva" in path.read_bytes() for path in site.state.iterdir())


def test_a_backup_made_while_running_can_be_restored(site, start):
    daemon = start("run", site.config)
    site.append(30)
    site.wait_for_all()
    streamer("backup", site.folder / "copy", "--state", site.state)
    assert "exists already" in streamer("backup", site.folder / "copy", "--state", site.state, status=2).stderr
    site.append(10)
    site.wait_for_all()
    daemon.stop()
    shutil.rmtree(site.state)
    (site.folder / "copy").rename(site.state)
    start("run", site.config)
    site.append(5)
    site.wait_for_all()
    with Store(site.state) as store:
        assert memory_of(store, "apple").record.posts == 45


def test_a_second_daemon_on_the_same_folder_is_refused(site, start):
    daemon = start("run", site.config)
    assert daemon.url
    assert f"in use by another streamer (process {daemon.process.pid})" in streamer("run", site.config, status=2).stderr


def test_a_port_in_use_is_named(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        site.config.write_text(CONFIG.replace(":0", f":{taken.getsockname()[1]}"))
        assert "needs a port of its own" in streamer("run", site.config, status=2).stderr


def test_a_full_disk_stops_it_with_a_clear_error_and_nothing_is_lost(site, start):
    site.append(4000)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    done = subprocess.run(
        [STREAMER, "run", site.config], preexec_fn=small_disk, capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 2
    assert "disk is full" in done.stderr
    start("run", site.config)
    site.wait_for_all()


@pytest.mark.parametrize("offset", [0, 4096 * 3])
def test_a_damaged_database_is_left_as_it_is(site, offset):
    with Store(site.state, create=True) as store:
        path = store.database.path
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"damage" * 1000)
    before = path.read_bytes()
    assert "damaged" in streamer("run", site.config, status=2).stderr
    assert path.read_bytes() == before


def test_a_store_from_a_newer_release_is_refused(site):
    with Store(site.state, create=True) as store, closing(sqlite3.connect(store.database.path)) as db:
        db.execute("PRAGMA user_version = 99")
    assert "newer streamer" in streamer("run", site.config, status=2).stderr


def test_check_reports_each_part_and_changes_nothing(site):
    assert "FAILED" not in streamer("check", site.config).stdout
    (site.folder / "in.jsonl").unlink()
    assert "FAILED  source file" in streamer("check", site.config, status=2).stdout
    assert not site.state.exists()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("method", "methd", 'line 3: unknown key `methd`; did you mean "method"?'),
        ('"active"', '"activ"', 'line 3: `method` cannot be "activ"; did you mean "active"?'),
        ('path = "out', 'pth = "out', 'line 12: unknown key `pth`; did you mean "path"?'),
        ('"file"\npath = "in', '"fil"\npath = "in', 'line 7: `kind` cannot be "fil"; did you mean "file"?'),
    ],
)
def test_a_wrong_setting_gets_one_line_with_its_place_and_the_fix(site, right, wrong, message):
    site.config.write_text(CONFIG.replace(right, wrong))
    assert streamer("run", site.config, status=2).stderr == f"streamer: {site.config}, {message}\n"


def test_a_file_that_is_rewritten_with_one_more_post_gets_one_more_verdict(site, start):
    start("run", site.config)
    site.append(5)
    site.wait_for_all()
    (site.folder / "new").write_text("".join(reversed((site.folder / "in.jsonl").read_text().splitlines(True))))
    site.append(1, name="new")
    (site.folder / "in.jsonl").write_text((site.folder / "new").read_text())
    site.wait_for_all()


def test_two_files_whose_names_differ_in_a_number_are_not_mixed_up_when_they_rotate(tmp_path):
    for age, name in enumerate(["feed1.jsonl.2", "feed2.jsonl.2", "feed2.jsonl.1", "feed1.jsonl.1"]):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (age, age))
    following = next_rotated(tmp_path / "feed1.jsonl", tmp_path / "feed1.jsonl.2")
    assert following.inode == (tmp_path / "feed1.jsonl.1").stat().st_ino


@pytest.mark.parametrize("path", ["in.jsonl", "./state/streamer.sqlite", "companies.toml"])
def test_a_sink_that_would_write_into_an_input_or_the_state_is_refused(site, path):
    site.config.write_text(CONFIG.replace("out.jsonl", path))
    assert "would be overwritten" in streamer("run", site.config, status=2).stderr


def test_it_goes_on_when_the_reader_of_its_log_goes_away(site):
    with subprocess.Popen([STREAMER, "run", site.config], stderr=subprocess.PIPE) as daemon:
        daemon.stderr.readline()
        daemon.stderr.close()
        with (site.folder / "in.jsonl").open("a") as file:
            file.write("a bad line, which is logged\n")
        site.append(3)
        try:
            site.wait_for_all()
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


def test_with_no_company_it_starts_and_the_page_asks_for_one(site, start):
    site.config.write_text(CONFIG.replace('companies = "companies.toml"', ""))
    url = start("run", site.config).url
    for page in ("", "review", "posts", "profile", "upload"):
        shown = httpx.get(f"{url}/{page}", headers={"Accept": "text/html"}, follow_redirects=True, timeout=60)
        assert shown.is_success
    assert "Add a company" in httpx.get(url).text
