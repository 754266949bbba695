"""Reading posts from files as users have them."""

import csv
import gzip
import io
import json
import tempfile
import zipfile
from datetime import datetime
from pathlib import Path

import pytest
import xlsxwriter
from conftest import SAMPLE_PAYLOADS, shared
from hypothesis import given
from hypothesis import strategies as st

from streamer.errors import InputError
from streamer.formats import PostFile, Problems, documents, workbooks
from streamer.formats.records import MOST_LINE, MOST_NESTING, MOST_TEXT
from streamer.model import Router
from streamer.text import repaired
from streamer.types import Company

ROUTER = Router([Company("Apple Inc."), Company("Orange")])
TEXTS = ["Apple’s café, “new” iPhone", 'Apple "pie"; two\nlines', "Orange roaming"]
ROWS = [["id", "author", "text"], *([str(number), "anna", text] for number, text in enumerate(TEXTS, 1))]


def read(path, **options):
    """The posts, what was reported, and the number of bad lines."""
    problems = Problems((said := []).append)
    return list(PostFile(path, **options).posts(ROUTER.resolve, problems)), said, problems.count


def read_content(content, name, **options):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, **options)


def texts_of(content, name, **options):
    posts, said, bad = read_content(content, name, **options)
    assert not bad, said
    return [post.text for post in posts]


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def workbook(first_row=0, **sheets):
    options = {"strings_to_formulas": False, "strings_to_urls": False, "default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(content := io.BytesIO(), options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, first_row):
                sheet.write_row(number, 0, row)
    return content.getvalue()


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("name", "count"), [*SAMPLE_PAYLOADS, ("snscrape.json", 100), ("crowdflower.csv", 3886)])
def test_real_files_give_every_post_even_packed_and_nameless(name, count, packed):
    path = shared(f"samples/{name}")
    posts, said, bad = read_content(gzip.compress(path.read_bytes(), 1), "download") if packed else read(path)
    assert len(posts) == count
    assert all(post.text and post.key for post in posts)
    assert bad == ("cut-off" in name)
    assert not bad or "line 8: not JSON" in said[0]


@pytest.mark.parametrize("name", ["posts.csv", "posts.txt"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_separator_encoding_and_titles_change_nothing(name, delimiter, encoding):
    rows = [["Mentions, June"], ["Content", "all"], [], ROWS[0], ["", "", ""], *ROWS[1:3], [], ROWS[0], ROWS[3]]
    assert texts_of(table(rows, delimiter=delimiter).encode(encoding), name) == TEXTS


def test_an_encoding_is_found_however_late_the_first_accent_comes():
    content = "id,text\n" + "1,plain apple\n" * 30_000 + "2,Apple’s café\n"
    assert texts_of(content.encode("cp1252"), "posts.csv")[-1] == "Apple’s café"


@pytest.mark.parametrize(
    "header",
    [
        "id,full_text,user.screen_name,expanded_urls,lang,created_at,company,label",
        "Resource Id,Full Text,Author,Expanded URLs,Language,Date,Company,Relevant",
        "Tweet ID,Hit Sentence,Influencer,Links,Language,Date (UTC),Brand,Label",
        "ID, Message, Username, URLs, Language Code, Published At, Entity, is_relevant",
    ],
)
def test_columns_are_found_under_their_usual_names(header):
    others = [f"metric {number}" for number in range(40)]
    row = ["7", "Nice", "@anna", "['https://a.example/x', 'https://b.example']", "en", "1 May", "APPLE", "Yes"]
    (post,), _, _ = read_content(table([others + header.split(","), others + row]), "posts.csv")
    assert (post.id, post.text, post.author, post.lang, post.created_at) == ("7", "Nice", "anna", "en", "1 May")
    assert (post.links, post.company, post.label) == (("https://a.example/x", "https://b.example"), "apple", True)
    assert list(post.extra) == others


def test_a_posts_own_address_on_a_network_is_no_link():
    posts, _, _ = read_content("text,url\na,https://x.com/a/status/1\nb,https://apple.com/news\n", "posts.csv")
    assert [post.links for post in posts] == [(), ("https://apple.com/news",)]


@pytest.mark.parametrize("labels", [("positive", "negative", "neutral"), ("0", "1", "2")])
def test_a_label_or_company_column_that_means_something_else_loses_no_row(labels):
    rows = [("text", "company", "label"), *zip(TEXTS, ("Acme", "Orange", "Initech"), labels, strict=True)]
    posts, said, bad = read_content(table(rows), "posts.csv")
    assert [(post.text, post.company, post.label) for post in posts] == [(text, None, None) for text in TEXTS]
    assert posts[1].extra == {"original_company": "Orange", "original_label": labels[1]}
    assert (bad, len(said)) == (0, 2)


def test_a_column_of_links_or_blanks_is_not_the_text_and_a_title_stands_in_for_none():
    content = "text,tweet,content,title\n,https://x.com/1,Apple pie,A\n,https://x.com/2,,Apple news\n"
    assert texts_of(content, "posts.csv") == ["Apple pie", "Apple news"]


@pytest.mark.parametrize("header", ["id,words,type", "id,message,content"])
def test_an_unclear_text_column_gets_the_columns(header):
    content = f"{header}\n1,Apple pie,Tweet\n2,Apple juice,Tweet\n"
    with pytest.raises(InputError, match=f"posts.csv: .*the columns are: {header.replace(',', ', ')}"):
        read_content(content, "posts.csv")
    assert texts_of(content, "posts.csv", text_column=header.split(",")[1].upper()) == ["Apple pie", "Apple juice"]
    with pytest.raises(InputError, match='no column "nothing"'):
        read_content(content, "posts.csv", text_column="nothing")


def test_a_stray_quote_costs_one_line_at_most():
    posts, said, _ = read_content('id,text\n1,"Apple pie\n2,juice\n3,"two\nlines"\n4,"Apple" rocks\n', "posts.csv")
    assert [post.id for post in posts] == ["2", "3", "4"]
    assert said[0].endswith("line 2: a quote is opened and never closed")


def test_tsv_without_quoting_keeps_its_quotes():
    texts = ['"Apple pie', "juice", 'a 13"', '"Apple" rocks']
    assert texts_of("id\ttext\n" + "".join(f"1\t{text}\n" for text in texts), "posts.tsv") == texts


def test_an_unquoted_separator_is_mended_only_where_the_text_comes_last():
    assert texts_of("id,text\n1,Apple, pear, plum\n", "posts.csv") == ["Apple, pear, plum"]
    _, said, _ = read_content("text,id\nApple, pear,1\n", "posts.csv")
    assert "line 2: 3 cells, but the header has 2" in said[0]


@pytest.mark.parametrize(
    "lines",
    [
        ["Apple, pear, plum", "One, two, three"],
        ["[Video] Apple event", '"Quoted', "message", "Apple, message, ok"],
        ["Only one, really"],
    ],
)
def test_plain_text_has_a_post_on_each_line(lines):
    assert texts_of("\r\n\r\n".join(lines), "posts.txt") == lines


def test_a_single_column_needs_no_header():
    assert texts_of(table([[text] for text in TEXTS]), "posts.csv") == TEXTS
    assert texts_of(table([["Beitrag"], *([text] for text in TEXTS)]), "posts.csv") == TEXTS


def test_a_workbook_gives_the_rows_of_every_sheet_that_has_posts():
    dated = [["Report"], [], ["id", "date", "text"], [7, datetime(2020, 5, 1, 9, 30), "Apple"], [8, "", "x", "", ""]]
    posts, _, _ = read_content(workbook(Summary=[["total", 5]], May=ROWS, June=dated), "posts.xlsx")
    assert [post.text for post in posts] == [*TEXTS, "Apple", "x"]
    assert (posts[3].id, posts[3].created_at) == ("7", "2020-05-01T09:30:00")
    assert len({post.key for post in posts}) == 5


def test_a_bad_row_in_a_workbook_is_named_as_the_spreadsheet_shows_it(tmp_path):
    (path := tmp_path / "labels.xlsx").write_bytes(workbook(3, May=[["text", "label"], ["a", "maybe"]]))
    list(PostFile(path).numbered(str, Problems((said := []).append), own_keys=True))
    assert "labels.xlsx, May, row 5: the label" in said[0]


RECORDS = [{"text": text} for text in TEXTS]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps(TEXTS),
        json.dumps(RECORDS, indent=2).encode("utf-16"),
        "\n".join(json.dumps(record, indent=4) for record in RECORDS),
        f"```json\n{json.dumps(RECORDS, indent=2)}\n```\n",
        json.dumps({"message": "ok", "results": RECORDS}, indent=1),
        json.dumps([{"tweet": {"full_text": text}} for text in TEXTS]),
        "\n".join(json.dumps({"Content": text, "label": "happy", "company": "Acme"}) for text in TEXTS),
    ],
)
def test_json_is_read_in_any_layout(content):
    assert texts_of(content, "posts.json") == TEXTS


def test_loosely_typed_fields_and_inner_objects_are_understood():
    record = {"text": "a", "id": 7, "links": "https://a.example", "author": {"userName": "anna"}, "likes": 3}
    (post,), _, _ = read_content(json.dumps(record), "posts.jsonl")
    assert (post.id, post.links, post.author, post.extra["likes"]) == (7, ("https://a.example",), "anna", 3)
    assert texts_of('{"text": "a", "more": {"words": "b"}}', "posts.jsonl", text_column="more.words") == ["b"]


def test_a_broken_item_of_an_array_is_reported_and_the_rest_are_read():
    content = json.dumps([*RECORDS, {"text": "cut"}], indent=2).replace('"Apple \\"pie', "Apple")[:-12]
    posts, said, _ = read_content(content, "posts.json")
    assert [post.text for post in posts] == [TEXTS[0], TEXTS[2]]
    assert [each.split(", ")[1].split(":")[0] for each in said] == ["line 5", "line 11"]


def test_an_array_may_be_longer_than_a_line(monkeypatch):
    monkeypatch.setattr(documents, "MOST_LINE", 100_000)
    assert len(texts_of(json.dumps(RECORDS * 5000, indent=1), "posts.json")) == 15_000


def test_a_cut_off_gzip_gives_what_it_has_and_says_so():
    content = gzip.compress("".join(f'{{"text": "apple {number}"}}\n' for number in range(20_000)).encode())
    posts, said, bad = read_content(content[: len(content) // 2], "posts.jsonl.gz")
    assert (len(posts) > 5000, bad) == (True, 1)
    assert "damaged or cut off" in said[0]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (json.dumps({"text": "a", "more": "x" * MOST_LINE}), "longer than the limit of 16,000,000"),
        (json.dumps({"text": "x" * (MOST_TEXT + 1)}), "longer than the limit of 200,000"),
        ('{"text": "a", "more": ' + "[" * MOST_NESTING + "]" * MOST_NESTING + "}", "nested more than 64"),
        ('{"text": "a", "more": ' + "[" * 1_000_000, "nested more than 64"),
        ('{"text": "caf\udce9"}', "not UTF-8"),
        ('{"text": "a", "company": "aple"}', 'did you mean "apple"'),
        ('{"text": "a", "label": "maybe"}', 'the label "maybe"'),
        ('{"id": 1}', 'with a "text"'),
        ('"a"', 'with a "text"'),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_line_is_reported_by_number_and_its_neighbours_are_read(line, problem):
    content = f'{{"text": "before"}}\n\n{line}\n{{"text": "after"}}\n'.encode(errors="surrogateescape")
    posts, (said,), bad = read_content(content, "posts.jsonl")
    assert ([post.text for post in posts], bad) == (["before", "after"], 1)
    assert "line 3: " in said
    assert problem in said


def test_a_workbook_past_its_limits_is_refused_before_it_is_loaded(monkeypatch):
    with xlsxwriter.Workbook(sparse := io.BytesIO()) as book:
        (sheet := book.add_worksheet()).write("A1", "text")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(InputError, match="40,000,000 cells"):
        read_content(sparse.getvalue(), "posts.xlsx")
    monkeypatch.setattr(workbooks, "MOST_UNPACKED", 20_000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_content(workbook(Posts=[["text"], ["x" * 30_000]]), "posts.xlsx")


def test_files_that_hold_no_text_are_refused_with_the_cause():
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("posts.csv", "text")
    causes = {
        archive.getvalue(): "unpack it",
        workbook(Posts=ROWS)[:900]: "not a workbook",
        b"\xd0\xcf\x11\xe0" * 9: "xls workbook",
        b"\x89PNG\r\n\x1a\n" + bytes(range(256)): "not text",
    }
    for content, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_content(content, "posts")


awkward = st.text(
    st.sampled_from("ab é😀,;|\t\"'\n\\{[=") | st.characters(min_codepoint=32, codec="utf-8"), max_size=20
)
post_texts = st.lists(
    awkward.map(lambda text: f"{text}z").filter(lambda text: text == repaired(text)), min_size=1, max_size=8
)


@given(post_texts, st.sampled_from(",;\t|"), st.sampled_from(["utf-8-sig", "utf-16"]), st.booleans())
def test_whatever_a_csv_writer_saves_is_read_back(texts, delimiter, encoding, quote_all):
    rows = [("id", "text", "likes"), *((1, text, 0) for text in texts)]
    content = table(rows, delimiter=delimiter, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    assert texts_of(content.encode(encoding), "posts.csv") == texts


@given(post_texts, st.sampled_from([None, 0, 2]), st.booleans(), st.integers(1, 50))
def test_an_array_is_read_alike_wherever_its_chunks_end(texts, indent, escaped, size):
    records = [{"text": text, "more": [1.5e10, None, {"a": True}]} for text in texts]
    stream = io.StringIO(json.dumps(records, indent=indent, ensure_ascii=escaped))
    found = documents.document_texts(stream.read(1), lambda _: stream.read(size), 1)
    assert [json.loads(text) for _, text in found] == records


names = st.sampled_from(["text", "id", "label", "links", "company", "user", "content", "data", "key", "related"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | awkward,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=5),
)
fragments = st.sampled_from([b"text", b"id", b"label", b",", b"\t", b'"', b"\n", b"\r", b"{", b"[", b"]", b"\0", b"1"])
junk = st.lists(fragments | st.binary(max_size=3), max_size=30).map(b"".join)


@given(junk | values.map(json.dumps), st.sampled_from(["a.csv", "a.json", "a.txt"]))
def test_any_content_gives_posts_with_distinct_keys_or_a_message(content, name):
    try:
        posts, _, _ = read_content(content, name)
    except InputError as error:
        assert name in str(error)  # noqa: PT017
    else:
        assert len({post.key for post in posts}) == len(posts)


@pytest.mark.parametrize(
    ("name", "header", "usual", "odd"),
    [
        ("a.csv", "text,type,attachment\n", "apple {},Post,Photo", "apple {},Post,Link"),
        ("a.csv", "Message,Type,Role\n", "apple {},Post,Admin", "apple {},Comment,User"),
        ("a.csv", "", "apple {}", "Text"),
        ("a.txt", "", "apple {}", "Review, link"),
        ("a.txt", "", "apple {}", '{{"wow": 1}} apple'),
    ],
)
def test_a_row_far_down_that_looks_like_a_header_or_like_json_is_a_post_like_the_rest(name, header, usual, odd):
    rows = [(odd if number == 20 else usual).format(number) for number in range(30)]
    texts = texts_of(header + "\n".join(rows), name)
    assert (len(texts), texts[0]) == (30, "apple 0")


def test_a_verdict_that_is_related_by_a_lower_threshold_is_a_label_only_once_it_is_changed(tmp_path):
    verdict = {"text": "apple", "company": "apple", "probability": 0.3, "threshold": 0.1}
    (path := tmp_path / "out.jsonl").write_text(
        "".join(json.dumps(verdict | {"related": each}) + "\n" for each in (True, False))
    )
    rows = PostFile(path).rows(ROUTER.resolve, Problems(pytest.fail), own_keys=True)
    assert [row.post.label for row in rows] == [None, False]
