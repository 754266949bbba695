"""All that a post says, out of files that are read by their structure."""

import json
from datetime import UTC, datetime

import pytest
from conftest import streamer
from test_formats import read_content, table, texts_of

from streamer import Company, Filter, Post
from streamer.errors import InputError
from streamer.formats.records import post_from
from streamer.formats.services import posts_in
from streamer.text import date_in, seconds_of, target_of

WATCH = Filter([Company("Orange", negative=("marmalade",)), Company("Google")], "active")


def posts_of(content, name="posts.csv", **options):
    posts, said, bad = read_content(
        content if isinstance(content, str | bytes) else json.dumps(content), name, **options
    )
    assert not bad, said
    return posts


def where(post):
    return [(each.company, *(e.text for e in each.evidence if e.kind == "place")) for each in WATCH.judge([post])]


@pytest.mark.parametrize(
    ("post", "place"),
    [
        (post_from({"text": "Look", "title": "Orange cuts jobs"}), "the title"),
        (post_from({"text": "Look", "parts": {"poll": "Orange or Free?"}}), "the poll"),
        (Post("Look", author="Orange_Help"), "the author's name"),
        (Post("Look https://l.facebook.com/l.php?u=https%3A%2F%2Forange.fr%2Fa&h=1"), "a link to orange.fr"),
        (Post("Look", links=("https://www.google.de/url?sa=t&q=https://orange.com/x",)), "a link to orange.com"),
    ],
)
def test_a_name_is_found_anywhere_and_the_evidence_says_where(post, place):
    assert where(post) == [("orange", f"the name is in {place}")]


def test_the_model_reads_every_part_and_a_verdict_read_again_keeps_them():
    (verdict,) = WATCH.judge([post_from({"text": "Which orange is best?", "alt_text": "A jar of marmalade"})])
    assert (verdict.related, where(verdict.post)) == (False, [("orange",)])
    assert posts_of([verdict.as_dict() | {"evidence": []}], "out.json")[0].parts == {"alt text": "A jar of marmalade"}
    assert post_from({"text": "a", "parts": 3}).extra == {"parts": 3}


def test_each_service_gives_its_alt_text_and_cards():
    video = {"$type": "app.bsky.embed.recordWithMedia", "media": {"alt": "Orange shop", "video": {}}}
    view = {"uri": "at://did:plc:a/app.bsky.feed.post/1", "record": {"text": "hm", "embed": video}}
    toot = {"uri": "u", "account": {"acct": "a"}, "media_attachments": [{"description": "Orange shop"}]}
    toot["content"] = '<p class="quote-inline">RE: <a href="https://google.example/1">google.example</a></p><p>hm</p>'
    tweet = {"data": [{"id": "1", "text": "hm", "attachments": {"media_keys": ["3_1"]}}]}
    tweet["includes"] = {"media": [{"media_key": "3_1", "alt_text": "Orange shop"}]}
    for payload in ({"post": view, "reason": {}}, toot, tweet):
        (post,) = posts_in(payload)
        assert (post.text, post.links, where(post)) == ("hm", (), [("orange", "the name is in the alt text")])


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("https://eur01.safelinks.protection.outlook.com/?url=https%3A%2F%2Fa.example%2F&data=1", "https://a.example/"),
        ("https://www.youtube.com/redirect?event=x&q=https%3A%2F%2Fa.example", "https://a.example"),
        ("https://www.google.com/amp/s/a.example/story", "https://a.example/story"),
        ("https://web.archive.org/web/2020/https://a.example/", "https://a.example/"),
        (
            "https://out.reddit.com/t3_1?url=https%3A%2F%2Fwww.google.com%2Furl%3Fq%3Dhttps://a.example",
            "https://a.example",
        ),
        ("https://news.google.com/rss/articles/CBMi", ""),
        ("https://feedproxy.google.com/SomeBlog", ""),
        ("https://a.example/login?url=https://b.example", "https://a.example/login?url=https://b.example"),
    ],
)
def test_a_redirecting_link_leads_to_its_target(link, target):
    assert target_of(link) == target


@pytest.mark.parametrize(
    "content",
    [
        {
            "kind": "Listing",
            "data": {"children": [{"kind": "t3", "data": {"selftext": "Late bill", "author": "ann", "id": "7"}}]},
        },
        {"hits": {"hits": [{"_source": {"id": "7", "message": "Late bill", "user": {"id": 1, "login": "ann"}}}]}},
        [{"node": {"id": "7", "owner": {"username": "ann"}, "caption": "Late bill", "parent": {"text": "Other"}}}],
        {
            "chats": {
                "list": [{"name": "A", "messages": [{"id": "7", "from": "ann", "text": ["Late ", {"text": "bill"}]}]}]
            }
        },
        'const saved = [\r\n{"post": {"id": "7", "body": "<p>Late <b>bill</b></p>", "by": "ann"}}\r\n];',
        table(
            [
                ["post/id", "post/author/handle", "post/record/text", "quotedPost/author/handle"],
                [7, "ann", "Late bill", "bo"],
            ]
        ),
        table([["id", "sender__name", "text"], [7, "ann", r"b'Late bill'"]]),
    ],
)
def test_nested_records_and_dotted_columns_are_read_by_their_structure(content):
    (post,) = posts_of(content, "export")
    assert (post.text, post.id, post.author) == ("Late bill", "7", "ann")


def test_text_that_is_spread_over_columns_is_all_read_but_not_the_authors_own_description():
    rows = [["Subject", "Description", "Image alt", "user_description"], ["A", "B", "C", "D"], ["Only", "", "", ""]]
    assert [post.said for post in posts_of(table(rows))] == ["A\n\nB\n\nC", "Only"]
    assert posts_of("text,description\nA,I work at Orange\n")[0].said == "A"
    one, other = posts_of("title,body\nOrange is down,[removed]\nOrange is up,[removed]\n")
    assert one.key != other.key


def test_a_column_of_sentences_is_the_text_whatever_its_name():
    rows = [[1, "Orange has been down all day", "Paris"], [2, "A glass of fresh orange juice", "Lyon"]]
    assert texts_of(table([["nr", "Beitrag", "Ort"], *rows]), "a.csv") == [row[1] for row in rows]


@pytest.mark.parametrize("column", [None, "4", "column 4"])
def test_a_table_with_no_header_loses_no_row(column):
    rows = [[11, "4 May 2026", "@ann", "Orange is down"], [12, "5 May 2026", "@bo", "orange juice"]]
    posts = posts_of(table(rows, delimiter=";"), text_column=column)
    assert [(post.id, post.created_at, post.author, post.text) for post in posts] == [
        (str(id_), date, author[1:], text) for id_, date, author, text in rows
    ]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (r"down\r\nOrange \u2764\ud83d\ude00", "down\nOrange ❤😀"),
        (r"b'Orange\xe2\x80\x99s bill'", "Orange’s bill"),
        ("CafÃ© at Orangeâ€™s", "Café at Orange’s"),
        (r"saved in C:\new\table", r"saved in C:\new\table"),
        ("SÃO PAULO, 3 < 4", "SÃO PAULO, 3 < 4"),
    ],
)
def test_text_is_as_its_author_wrote_it(cell, text):
    assert texts_of(table([["id", "text"], [1, cell]]), "a.csv") == [text]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n<!DOCTYPE html>\n<p>Orange</p>", "a web page"),
        ("<table><tr><td>Orange</td></tr></table>", "a web page"),
        ("%PDF-1.7\n1 0 obj\n(Orange)", "a PDF"),
        ("{\\rtf1 Orange}", "an RTF"),
        ('<?xml version="1.0"?>\n<posts><post>Orange</post></posts>', "XML, but no feed"),
        ('<posts>\n<post id="1">Orange</post>\n</posts>', "XML or HTML"),
        ("[04/03/2026, 10:01:22] Ann: Orange\n[04/03/2026, 10:02:00] Bo: yes", "a chat export"),
        ("<rss version='2.0'><channel><item><title>Orange", "cut off"),
    ],
)
def test_a_file_that_is_not_understood_is_refused_and_never_read_as_lines(content, cause):
    with pytest.raises(InputError, match=cause):
        read_content(content, "posts.csv")


@pytest.mark.parametrize(
    "written",
    [
        "15 Dec 2026 09:00",
        "Tue Dec 15 09:00:00 +0000 2026",
        "Tue, 15 Dec 2026 04:00:00 EST",
        "December 15th, 2026 at 9:00 AM",
        "mardi 15 décembre 2026 10:00 +01:00",
        "15. Dez. 2026, 09:00",
        "15.12.26 09:00",
        "12/15/2026 9:00",
        "2026/12/15 09:00:00 UTC",
        "2026年12月15日 09:00",
        "1797325200",
        "1797325200000",
        "46371.375",
    ],
)
def test_a_date_is_read_however_it_is_written(written):
    assert seconds_of(date_in(written)) == datetime(2026, 12, 15, 9, tzinfo=UTC).timestamp()


def test_day_and_month_are_settled_by_the_column_however_late_or_else_reported():
    rows = [["text", "date"], *([f"a {n}", "03/04/2026"] for n in range(500))]
    assert posts_of(table([*rows, ["b", "13/04/2026"]]))[0].date == datetime(2026, 4, 3)
    assert posts_of(table([*rows, ["b", "03/14/2026"]]))[0].date == datetime(2026, 3, 4)
    posts, (said,), _ = read_content(table(rows), "posts.csv")
    assert (posts[0].date, '"03/04/2026"' in said) == (None, True)


ATOM = """<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE feed [<!ENTITY x SYSTEM "file:///etc/hostname">]>
<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="fr"><id>tag:a,1:f</id><author><name>Le Journal</name></author>
<entry><id>2</id><title type="html">&lt;b>Orange&lt;/b> déçoit</title><updated>2026-05-02T00:00:00Z</updated>
<link href="https://www.google.com/url?url=https://a.example/2"/>
<content type="html">&lt;p>Une panne&x;</content></entry>
<entry><id>1</id><title>Avant</title><updated>2026-05-01T00:00:00Z</updated></entry></feed>"""


def test_a_saved_feed_gives_its_entries_oldest_first():
    earlier, post = posts_of(ATOM.encode("latin-1"), "alerts.xml")
    assert (earlier.text, post.text.removesuffix("&x;")) == ("Avant", "Orange déçoit\n\nUne panne")
    assert (post.author, post.lang, post.links, post.date.day) == ("Le Journal", "fr", ("https://a.example/2",), 2)
    assert posts_of(ATOM.replace("tag:a,1:f", "tag:b,1:f").encode("latin-1"), "other.xml")[1].key != post.key


def test_a_replay_shows_the_names_in_use_and_suggests_those_that_are_missing(tmp_path):
    (companies := tmp_path / "c.toml").write_text(
        'company = [{name = "Bellagio Resort and Spa"}, {name = "Microsoft"}]'
    )
    (posts := tmp_path / "p.txt").write_text("Night at the Bellagio\n" * 3 + "$MSFT up\n" * 4 + "Rain in Spain\n")
    said = streamer("replay", posts, "--companies", companies, "--method", "active").stderr
    assert "8 posts mentioned no company" in said
    assert '"Microsoft"' in said
    assert '4 say "MSFT", which you could add to the `aliases` of microsoft' in said
    assert ('3 say "Bellagio"' in said, "Spain" in said) == (True, False)
