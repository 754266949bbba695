"""Verdicts to a spreadsheet, and labels back from it."""

import csv
import signal
import tempfile
import zipfile
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

import pytest
import xlsxwriter
from conftest import streamer, wait_for
from hypothesis import example, given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from streamer.errors import InputError, SettingsError
from streamer.formats import PostFile, Problems, open_output, workbooks
from streamer.formats.sheets import Sheet
from streamer.model import Router
from streamer.service.labels import read_labels
from streamer.types import Company, Evidence, Post, Verdict

ADDED = ["company", "related", "probability", "reason", "label", "key"]
EXPORT = [
    ["Likes", "Tweet ID", "Full Text", "Zip"],
    ["3", "1275840892285399041", "Apple’s new iPhone,\nin two lines", "007"],
    ["-2", "1275840892285399042", "Rain all day", ""],
    ["0", "1275840892285399043", '=HYPERLINK("x") apple pie', "+1 555"],
    ["1", "1275840892285399044", "@apple app store on Orange roaming", ""],
]
ROUTER = Router([Company("Apple"), Company("Orange")])


def load(path):
    if path.suffix == ".xlsx":
        with CalamineWorkbook.from_path(path) as book:
            return book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def save(path, rows, **dialect):
    if path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, **dialect).writerows(rows)
    return path


def edit(path, *changes):
    rows = load(path)
    for number, name, value in changes:
        rows[number][rows[0].index(name)] = value
    save(path, rows)


def column(path, name):
    header, *rows = load(path)
    return [row[header.index(name)] for row in rows]


def verdict(text, probability=0.9, key="x:1", **fields):
    return Verdict("apple", Post(text, key=key, **fields), probability, (Evidence("keyword", "iphone", 3),))


def write(path, *verdicts, **options):
    with open_output(path, **options) as output:
        output.write([[each] for each in verdicts])
    return path


def labels_in(path, **options):
    problems = Problems((said := []).append)
    labels = read_labels(PostFile(path, **options), ROUTER, problems)
    return [(label.post.key, label.related) for label in labels], said


@pytest.fixture
def replay(tmp_path, companies):
    export = save(tmp_path / "export.csv", EXPORT)

    def replay(out, *words, **options):
        settings = "--companies", companies, "--method", "active", "--state", tmp_path / "state"
        return streamer("replay", export, *settings, "--out", out, *words, **options)

    return replay


def test_a_workbook_has_the_users_rows_as_text_and_is_the_same_every_time(tmp_path, replay):
    replay(out := tmp_path / "out.xlsx")
    header, *rows = load(out)
    assert header == EXPORT[0] + ADDED
    assert [row[:4] for row in rows] == [[int(row[0]), *row[1:]] for row in [*EXPORT[1:], EXPORT[4]]]
    judged = [("apple", True), ("", ""), ("apple", False), ("apple", True), ("orange", True)]
    assert [tuple(row[4:6]) for row in rows] == judged
    assert column(out, "reason")[1] == "Mentions no company."
    assert column(out, "reason")[2].startswith("Unrelated. Against: pie")
    assert set(column(out, "label")) == {""}
    with zipfile.ZipFile(out) as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")
    first = out.read_bytes()
    replay(out)
    assert out.read_bytes() == first


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_typed_labels_are_not_overwritten_until_taught_and_then_stay(tmp_path, replay, name):
    """The sheet is saved again with its ids rounded, as Excel does."""
    replay(out := tmp_path / name)
    rounded = [(number, "Tweet ID", 1.27584e18) for number in range(1, 6)]
    edit(out, (1, "label", "No"), (3, "related", True), (5, "label", 0), *rounded)
    typed = out.read_bytes()
    assert "3 labels not yet taught" in replay(out, status=2).stderr
    assert out.read_bytes() == typed
    assert "Stored 3 new labels" in streamer("label", out, "--state", tmp_path / "state").stderr
    replay(out)
    assert [str(each).upper() for each in column(out, "related")] == ["FALSE", "", "TRUE", "TRUE", "FALSE"]
    assert ["as labelled" in each for each in column(out, "reason")] == [True, False, True, False, True]


def test_rows_without_a_key_find_their_posts_even_with_a_rounded_id_or_no_mention(tmp_path, replay):
    replay(out := tmp_path / "out.csv")
    rows = [["id", "text", "label"], ["1,27584E+18", EXPORT[1][2], "nein"], ["1275840892285390000", EXPORT[3][2], "1"]]
    state = "--state", tmp_path / "state", "--company", "apple"
    streamer("label", save(tmp_path / "labels.csv", rows, delimiter=";"), *state)
    edit(out, (2, "label", "yes"))
    streamer("label", out, *state)
    replay(out)
    assert column(out, "reason")[:3] == ["Unrelated, as labelled.", "Related, as labelled.", "Related, as labelled."]


def test_a_stopped_replay_leaves_the_earlier_sheet(tmp_path, companies, start):
    (posts := tmp_path / "posts.txt").write_text("apple pie\n" * 1000)
    earlier = write(out := tmp_path / "out.csv", verdict("a")).read_bytes()
    settings = "--companies", companies, "--method", "active", "--listen", "127.0.0.1:0"
    process = start("replay", posts, *settings, "--rate", 5, "--out", out)
    wait_for(lambda: process.metric("streamer_verdicts_total"))
    process.stop(signal.SIGINT)
    assert "Stopped before the end" in process.log
    assert out.read_bytes() == earlier


def test_a_failed_output_leaves_the_file_and_nothing_else(tmp_path):
    earlier = write(out := tmp_path / "out.xlsx", verdict("a")).read_bytes()
    with suppress(ZeroDivisionError), open_output(out) as output:
        output.write([[verdict("b")]])
        raise ZeroDivisionError
    assert (out.read_bytes(), list(tmp_path.iterdir())) == (earlier, [out])


@pytest.mark.parametrize("typed", ["yes", "not sure"])
def test_labels_typed_during_a_run_are_spared_too(tmp_path, typed):
    out = write(tmp_path / "out.csv", verdict("a"))
    with pytest.raises(SettingsError, match="1 label not yet taught"), open_output(out):
        edit(out, (1, "label", typed))
    assert (column(out, "label"), list(tmp_path.iterdir())) == ([typed], [out])


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(tmp_path):
    extra = {"=a": "+b", "c": "-2", "d": "@e", "f": "\t-g"}
    header, row = load(write(tmp_path / "out.csv", verdict("=1+1", id=1275840892285399041, extra=extra)))
    assert (header[2], row[:6]) == ("'=a", ["1275840892285399041", "'=1+1", "'+b", "-2", "'@e", "'\t-g"])


def test_the_users_columns_make_way_for_the_added_ones_and_bad_rows_come_back(tmp_path):
    rows = [
        ["words", "Label", "key", "day"],
        ["apple", "happy", "C", date(2020, 5, 1)],
        ["x" * 200_001, "sad", "D", ""],
    ]
    with open_output(out := tmp_path / "out.csv") as output:
        for row in PostFile(save(tmp_path / "in.csv", rows), text_column="words").rows(str, Problems(print)):
            output.expect(row)
    with out.open(encoding="utf-8-sig") as file:
        assert file.readline().strip().split(",")[:4] == ["words", "original_Label", "original_key", "day"]
    assert column(out, "reason")[1].startswith("Skipped: the text is longer")
    edit(out, (1, "label", "yes"))
    assert [related for _, related in labels_in(out)[0]] == [True]


def test_a_changed_verdict_counts_as_a_label_unless_the_label_says_otherwise(tmp_path):
    verdicts = [verdict("a", each, f"x:{number}") for number, each in enumerate((0.5, 0.4999, 0.5, 0.4999, 0.9))]
    out = write(tmp_path / "out.csv", *verdicts)
    with pytest.raises(InputError, match="no post has a label"):
        labels_in(out)
    edit(out, (1, "related", "no"), (2, "related", "WAHR"), (5, "related", "no"), (5, "label", "yes"))
    for _ in ("with the reason", "by the probability alone"):
        labels, (said,) = labels_in(out)
        assert labels == [("x:0", False), ("x:1", True)]
        assert "line 6: `related` was changed" in said
        edit(out, *((number, "reason", "") for number in range(1, 6)))


def test_a_label_is_never_taught_to_another_company_or_from_a_score(tmp_path):
    path = save(tmp_path / "labels.csv", [["text", "company", "label"], ["a", "orange", "1"], ["b", "Acme", "0"]])
    labels, said = labels_in(path, company="apple")
    assert (len(labels), "the label is for orange" in said[0]) == (1, True)
    with pytest.raises(InputError, match="holds 2, but a label is yes or no"):
        labels_in(save(path, [["text", "label"], ["apple", "1"], ["apple pie", "2"]]))


def test_rows_that_do_not_fit_on_one_sheet_go_on_to_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "_SHEET_ROWS", 2)
    out = write(tmp_path / "out.xlsx", *(verdict(text) for text in "abcde"))
    assert [post.text for post in PostFile(out).posts(str, Problems(print))] == list("abcde")


@given(st.text(st.sampled_from("=+-@' \t\n\",<>&_x0é😀"), max_size=12), st.sampled_from([".csv", ".tsv", ".xlsx"]))
@example("<r><t>a</t></r>", ".xlsx")
@example("_x0041_\x1b", ".xlsx")
def test_any_text_comes_back_from_a_sheet(text, suffix):
    with tempfile.TemporaryDirectory() as folder:
        out = write(Path(folder, f"out{suffix}"), verdict(text, id="0" * 20))
        ((_, post),) = PostFile(out).numbered(str, Problems(print), own_keys=True)
    assert (post.text.split(), post.id, post.key, post.label) == (text.split(), "0" * 20, "x:1", None)


def test_more_columns_than_a_workbook_holds_are_refused(tmp_path):
    with pytest.raises(InputError, match="write CSV instead"):
        write(tmp_path / "out.xlsx", verdict("a", extra={f"field{n}": n for n in range(16_380)}))
    assert list(tmp_path.iterdir()) == []


def test_a_full_temporary_folder_is_named_in_one_line():
    with closing(Sheet()) as sheet, pytest.raises(SettingsError, match="temporary folder"):  # noqa: PT012
        sheet._db.execute("PRAGMA max_page_count = 8")
        sheet.add_verdicts([[verdict("apple " * 2000)]] * 20)
