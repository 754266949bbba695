"""The files in ops/, against a real Prometheus that scrapes two real daemons."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import services
import tomlkit
import yaml
from conftest import PATIENCE_SECONDS, ROOT, Process, need_program, read_lines, wait_for
from packaging.requirements import Requirement

OPS = ROOT / "ops"
DASHBOARD = OPS / "grafana/dashboards/streamer.json"
BOARD = json.loads(DASHBOARD.read_text())
QUERIES = [(panel, target) for panel in BOARD["panels"] for target in panel.get("targets", ())]
POSTS = (ROOT / "config/demo-posts.jsonl").read_text()
EVERYTHING = {"set": ".*", "company": ".*", "focus": "apple", "__range": "10m", "__rate_interval": "10m"}


def read_yaml(path):
    return yaml.safe_load(path.read_text())


RULES = [rule for group in read_yaml(OPS / "prometheus/alerts.yml")["groups"] for rule in group["rules"]]
SERVICES = read_yaml(OPS / "compose.yaml")["services"]


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def with_token(file, *command, given=""):
    env = os.environ | {"TOKEN_FILE": str(file), "STREAMER_TOKEN": given}
    return output(OPS / "docker/with-token", *command, env=env).strip()


def metrics_in(text):
    return set(re.findall(r"\b(?:streamer_\w+|process_\w+|up\b|ALERTS\b)", text))


def filled(query, **chosen):
    """With its variables replaced, as Grafana would send it."""
    return re.sub(r"\$(\w+)", lambda name: (EVERYTHING | chosen)[name[1]], query)


class Prometheus:
    def __init__(self, folder, stack):
        self._now, log = None, folder / "log"
        command = [need_program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with log.open("w") as file:
            process = subprocess.Popen([*command, "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=file)
        stack.enter_context(process)
        stack.callback(process.kill)
        wait_for(lambda: "Server is ready" in log.read_text() or process.poll() is not None, "Prometheus to start")
        assert process.poll() is None, log.read_text()
        address = wait_for(lambda: re.search(r'"Listening on".* address=(\S+)', log.read_text()), "its address")[1]
        self._client = stack.enter_context(httpx.Client(base_url=f"http://{address}/api/v1", timeout=PATIENCE_SECONDS))

    def get(self, path, **parameters):
        reply = self._client.get(path, params=parameters).json()
        assert reply["status"] == "success", (parameters, reply)
        return reply["data"]

    def query(self, query):
        return self.get("query", query=query, time=self._now or time.time())["result"]

    def hold(self, *queries):
        """Stop the clock, as a later scrape may time out on a busy machine. True if these queries have results."""
        self._now, moment = None, time.time()
        wait_for(lambda: self.query(f"min(timestamp(up)) > {moment}"), "scrapes under way to end")
        self._now = moment
        return all(map(self.query, queries))

    def drawn(self, target, **chosen):
        """The labels of each series in which a panel would have a number to show."""
        query, now = filled(target["expr"], **chosen), self._now
        if target.get("instant"):
            series = [each | {"values": [each["value"]]} for each in self.query(query)]
        else:
            series = self.get("query_range", query=query, start=now - 60, end=now, step=1)["result"]
        return [each["metric"] for each in series if any(math.isfinite(float(value)) for _, value in each["values"])]


def start_demo(folder, token, stack):
    """The image's demo, on loopback and at full speed, with no posts yet."""
    shutil.copy(ROOT / "config/demo-companies.toml", folder)
    (folder / "demo-posts.jsonl").touch()
    settings = tomlkit.parse((OPS / "docker/streamer.toml").read_text()).unwrap()
    settings |= {"state": "state", "listen": "127.0.0.1:0", "method": "active"}
    teacher = stack.enter_context(services.Teacher({post["text"]: post["label"] for post in read_lines(POSTS)}.get))
    settings["teacher"] = {"base_url": teacher.url, "model": "stand-in"}
    settings["source"][0]["rate"], settings["sink"][0]["path"] = 1000, "verdicts.jsonl"
    (folder / "streamer.toml").write_text(tomlkit.dumps(settings))
    daemon = Process(folder, ["run", folder / "streamer.toml"], {"STREAMER_TOKEN": token})
    stack.callback(daemon.stop, signal.SIGKILL)
    return daemon


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two daemons have judged the demo and met a bad line. One has a token; the other has refused a reload."""
    need_program("prometheus")
    folder = shutil.copytree(
        OPS / "prometheus", tmp_path_factory.mktemp("ops") / "prometheus", ignore=shutil.ignore_patterns("secrets")
    )
    (folder / "secrets").mkdir()
    tokens = {"open": "", "guarded": with_token(folder / "secrets/token", "printenv", "STREAMER_TOKEN")}
    homes = {name: tmp_path_factory.mktemp(name) for name in tokens}
    config = folder / "prometheus.yml"
    config.write_text(config.read_text().replace("_interval: 15s", "_interval: 1s"))
    with ExitStack() as stack:
        daemons = {name: start_demo(homes[name], token, stack) for name, token in tokens.items()}
        for name, file in (("open", "daemons.yml"), ("guarded", "daemons-with-token.yml")):
            targets = [{"targets": [daemons[name].url.removeprefix("http://")], "labels": {"set": name}}]
            (folder / file).write_text(yaml.safe_dump(targets))
        prometheus = Prometheus(folder, stack)

        def wait_for_both(query):
            wait_for(lambda: len(prometheus.query(query)) == 2, query)

        wait_for_both("streamer_sink_verdicts_total")  # a rate needs a sample from before the posts
        for home in homes.values():
            with (home / "demo-posts.jsonl").open("a") as file:
                file.write("not a post\n" + POSTS)
        wait_for_both(f"streamer_sink_verdicts_total >= {len(POSTS.splitlines())}")
        wait_for_both("count by (set) (rate(streamer_profile_changes_total[10m])) == 6")
        (homes["open"] / "demo-companies.toml").write_text("[[company")
        daemons["open"].process.send_signal(signal.SIGHUP)
        wait_for(lambda: prometheus.hold("sum(up) == 2", 'ALERTS{alertname="StreamerReloadRefused"}'), "the alert")
        yield SimpleNamespace(prometheus=prometheus, daemons=daemons, config=config)


def test_both_daemons_are_scraped_as_one_job_though_one_needs_its_token(site):
    assert httpx.get(f"{site.daemons['guarded'].url}/metrics", timeout=PATIENCE_SECONDS).status_code == 401
    scraped = site.prometheus.query('up{job="streamer"} == 1')
    assert {each["metric"]["set"] for each in scraped} == {"open", "guarded"}
    assert "SUCCESS" in output(need_program("promtool"), "check", "config", site.config)


def test_every_query_of_every_panel_returns_data(site):
    assert {panel["id"] for panel, _ in QUERIES} == {each["id"] for each in BOARD["panels"] if each["type"] != "row"}
    assert [(panel["title"], target["expr"]) for panel, target in QUERIES if not site.prometheus.drawn(target)] == []


def test_every_label_in_a_legend_exists(site):
    for panel, target in QUERIES:
        named = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        assert all(named <= labels.keys() for labels in site.prometheus.drawn(target)), panel["title"]


def test_choosing_a_set_and_a_company_hides_the_others(site):
    chosen = {"set": "guarded", "company": "orange", "focus": "orange"}
    shown = [labels for _, target in QUERIES for labels in site.prometheus.drawn(target, **chosen)]
    assert {labels["set"] for labels in shown if "set" in labels} == {"guarded"}
    assert {labels["company"] for labels in shown if "company" in labels} == {"orange"}


def test_every_variable_offers_its_choices(site):
    offered = {}
    for variable in (each for each in BOARD["templating"]["list"] if each["type"] == "query"):
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", filled(variable["query"])).groups()
        offered[variable["name"]] = site.prometheus.get(f"label/{label}/values", **{"match[]": series})
    companies = ["apple", "blackberry", "orange"]
    assert offered == {"set": ["guarded", "open"], "company": companies, "focus": companies}


def test_every_metric_that_a_rule_or_panel_names_exists(site):
    named = metrics_in(" ".join(each["expr"] for each in (*RULES, *(target for _, target in QUERIES))))
    assert len(named) > len(RULES)
    assert named <= set(site.prometheus.get("label/__name__/values"))


def test_of_all_the_rules_only_the_refused_reload_matches(site):
    matching = {
        (rule["alert"], each["metric"]["set"]) for rule in RULES for each in site.prometheus.query(rule["expr"])
    }
    assert matching == {("StreamerReloadRefused", "open")}


def test_the_manual_lists_every_metric_and_alert(site):
    manual = (ROOT / "docs/monitoring.md").read_text()
    scrape = httpx.get(f"{site.daemons['open'].url}/metrics", timeout=PATIENCE_SECONDS).text
    assert set(re.findall(r"# TYPE (streamer_\w+)", scrape)) == set(re.findall(r"`(streamer_\w+)`", manual))
    assert {rule["alert"] for rule in RULES} == set(re.findall(r"`(Streamer\w+)`", manual))


def test_alerts_fire_when_they_should_and_not_otherwise():
    cases = OPS / "prometheus/alerts.test.yml"
    assert "SUCCESS" in output(need_program("promtool"), "test", "rules", cases)
    checks = [check for case in read_yaml(cases)["tests"] for check in case["alert_rule_test"]]
    covered = {(check["alertname"], "exp_alerts" in check) for check in checks}
    assert covered == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}


def test_the_committed_dashboard_is_what_its_script_prints():
    assert output(sys.executable, OPS / "grafana/dashboard.py") == DASHBOARD.read_text()


def test_no_panel_covers_another():
    cells = [
        (box["x"] + across, box["y"] + down)
        for box in (panel["gridPos"] for panel in BOARD["panels"])
        for across in range(box["w"])
        for down in range(box["h"])
    ]
    assert len(cells) == len(set(cells))
    assert max(across for across, _ in cells) == 23


def test_a_container_makes_its_own_token_once_and_does_not_print_it(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    assert with_token(first, "true") == ""
    token = first.read_text().strip()
    assert first.stat().st_mode & 0o777 == 0o640
    assert with_token(first, "printenv", "STREAMER_TOKEN") == token
    assert with_token(second, "printenv", "STREAMER_TOKEN") != token
    assert with_token(first, "printenv", "STREAMER_TOKEN", given="the-operator's-own") == "the-operator's-own"


def test_compose_publishes_only_on_loopback():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert [port.partition(":")[0] for port in ports] == ["127.0.0.1", "127.0.0.1"]


def test_every_file_that_is_mounted_or_copied_is_there():
    mounted = [each.partition(":")[0] for service in SERVICES.values() for each in service["volumes"] if each[0] == "."]
    assert [each for each in mounted if not (OPS / each).exists()] == []
    copies = re.findall(r"^COPY (?!--from)(?:--\S+ )*(.+) \S+$", (OPS / "docker/Dockerfile").read_text(), re.MULTILINE)
    allowed = [ROOT / each for each in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)]
    assert copies
    for path in (ROOT / each for line in copies for each in line.split()):
        assert path.exists()
        assert any(path.is_relative_to(each) for each in allowed), path


def test_the_image_pins_every_dependency_to_a_version_that_is_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [line for line in (OPS / "docker/requirements.txt").read_text().splitlines() if not line.startswith("#")]
    pinned = dict(line.split("==") for line in lines)
    for needed in map(Requirement, project["dependencies"] + project["optional-dependencies"]["kafka"]):
        assert pinned[needed.name] in needed.specifier
