"""The README's commands, run as printed from outside the checkout, and the docs' examples and links."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess

import httpx
import pytest
from conftest import PATIENCE_SECONDS, ROOT, at_a_terminal, need_program, read_lines, streamer, wait_for

from streamer.cli import app
from streamer.config import read_config

README = (ROOT / "README.md").read_text()
POSTS = read_lines((ROOT / "config/demo-posts.jsonl").read_text())


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def section(title):
    return README.partition(f"## {title}\n")[2].partition("\n## ")[0]


def commands(title):
    return [
        shlex.split(line, comments=True)[1:] for block in blocks(section(title), "sh") for line in block.splitlines()
    ]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(
        ROOT / "config", tmp_path / "config", ignore=shutil.ignore_patterns("demo-state", "demo-verdicts.*")
    )
    (tmp_path / "companies.toml").write_text(blocks(section("Filter an export"), "toml")[0])
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_demo_runs(folder, start, encoder):
    demo = folder / "config/demo.toml"
    demo.write_text(demo.read_text().replace(":9464", ":0").replace("rate = 10", "rate = 1000"))
    daemon = start(*shlex.split(blocks(README, "sh")[0].splitlines()[0], comments=True)[3:])
    wait_for(lambda: daemon.metric("streamer_sink_verdicts_total") == len(POSTS))
    assert "BlackBerry" in httpx.get(daemon.url, timeout=60).text
    assert daemon.metric("streamer_accuracy_ratio", company="apple") > 0.85
    assert daemon.stop() == 0


def test_an_analyst_filters_an_export(folder, encoder):
    with (folder / "export.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("Author", "Full Text"), *((post["author"], post["text"]) for post in POSTS)])
    first, review, second, explain, report = commands("Filter an export")
    streamer(*first)
    with at_a_terminal(*review) as (press, reviewing):
        for prompts, key in enumerate([b"y", b"n", b"q"], 1):
            press(key, prompts)
        assert b"Stored 2 labels." in reviewing.communicate(timeout=PATIENCE_SECONDS)[1]
    assert "110 verdicts" in streamer(*second).stderr
    assert (folder / "checked.xlsx").exists()
    assert "apple crumble" in streamer(*explain).stdout
    streamer(*report)
    assert "Top stories" in (folder / "report.html").read_text()


def test_the_config_for_going_live_is_valid(folder):
    (folder / "streamer.toml").write_text(blocks(section("Go live"), "toml")[0])
    config = read_config(folder / commands("Go live")[1][1])
    assert [each.name for each in (*config.source, *config.sink)] == ["jetstream", "file"]


def test_a_researcher_replays_and_evaluates(folder, encoder):
    """On the demo's posts in the layout of WePS-3, since its tweets cannot be shipped."""
    texts = [(" ".join(re.sub("(?i)apple", "Bayer", post["text"]).split()), post["label"]) for post in POSTS]
    rows = [
        f"bayer\t{n}\t{n}\t{text}\t{str(label).upper()}\n" for n, (text, label) in enumerate(texts) if "Bayer" in text
    ]
    (folder / "weps-3_task-2_training.tsv").write_text("".join(rows))
    for command in commands("Replay WePS-3"):
        streamer(*command)
    assert len(read_lines((folder / "verdicts.jsonl").read_text())) == len(rows)
    assert "BPRA1" in (folder / "report.html").read_text()


def test_the_library_example_runs(encoder, capsys):
    exec(blocks((ROOT / "docs/library.md").read_text(), "python")[0])
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["True", "False"]


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_wheel_holds_all_that_a_replay_needs(folder, encoder):
    subprocess.run([need_program("uv"), "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    shutil.unpack_archive(next(folder.glob("*.whl")), folder / "unpacked", "zip")
    shipped = {path.relative_to(folder / "unpacked") for path in (folder / "unpacked/streamer").rglob("*.*")}
    assert shipped == {path.relative_to(ROOT) for path in (ROOT / "streamer").rglob("*.*") if path.suffix != ".pyc"}
    words = ["replay", "-", "--companies", "companies.toml"]
    done = streamer(*words, input='{"text": "Apple sells phones"}', env={"PYTHONPATH": os.fspath(folder / "unpacked")})
    assert json.loads(done.stdout)["related"]


@pytest.mark.parametrize("name", [name for name in app if not name.startswith("-")])
def test_each_command_has_an_example_that_parses_and_each_option_a_line_of_help(name):
    command = app[name]
    example = re.search(r"Example: streamer (.*)", command.default_command.__doc__)[1]
    assert app.parse_args(shlex.split(example), exit_on_error=False)[0] is command.default_command
    options = command.assemble_argument_collection(parse_docstring=True)
    assert [each.name for each in options if each.show and not each.parameter.help] == []
