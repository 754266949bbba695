import asyncio
import pickle

import pandas
import polars
import pytest
from api_rig import configured
from conftest import read_lines
from conftest import streamer as command
from streams import APPLE, ORANGE

import streamer
from streamer import Filter, Post, StreamerError


def test_nothing_is_public_by_accident():
    assert streamer.__all__ == [
        "Company",
        "Evidence",
        "Filter",
        "Post",
        "StreamerError",
        "Teacher",
        "Verdict",
        "read_companies",
    ]


def test_verdicts_come_in_order_and_one_for_each_company_mentioned():
    verdicts = Filter([APPLE, ORANGE], "active").follow(
        ["orange roaming", "nothing", Post("apple pie, orange peel", 7)]
    )
    assert [(each.company, each.related) for each in verdicts] == [
        ("orange", True),
        ("apple", False),
        ("orange", False),
    ]
    assert verdicts[1].as_dict()["id"] == 7


def test_a_label_overrules_its_post_teaches_others_and_can_be_taken_back():
    watch, texts = Filter([APPLE, ORANGE], "active"), ["apple crumble tonight", "apple crumble again"]
    watch.teach(texts[0], False)
    own, similar = watch.judge(texts)
    assert own.probability == 0 < similar.probability < 0.5
    watch.teach(texts[0], None)
    assert [each.probability for each in watch.judge(texts)] == [0.5, 0.5]


def test_it_works_inside_asyncio():
    async def main():
        return await asyncio.to_thread(Filter([APPLE], "active").follow, ["apple iphone"])

    assert asyncio.run(main())[0].related


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Filter([APPLE], "activ"), 'did you mean "active"'),
        (lambda: Filter([APPLE, APPLE], "active"), "both have the id"),
        (lambda: Filter([APPLE], "active").follow("apple"), "in a list"),
        (lambda: Filter([APPLE, ORANGE], "active").teach("apple and orange", True), "apple or orange"),
        (lambda: Filter([APPLE], "active").judge(pandas.DataFrame({"text": ["apple"]})), "one column"),
        (lambda: Filter([APPLE], "active").judge(polars.DataFrame({"text": ["apple"]})), "one column"),
        (lambda: Filter([APPLE, ORANGE], "active").judge(polars.Series(["apple"])), "which `company`"),
        (lambda: Filter([APPLE], "active").judge([["apple"]]), "not list"),
        (lambda: Filter([APPLE], "active").teach("apple", "perhaps"), "none of true"),
        (lambda: pickle.dumps(Filter([APPLE], "active")), "state folder"),
        (lambda: Filter(state="no such folder"), "not a state folder"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(StreamerError, match=message):
        mistake()


def test_a_posts_own_fields_never_pass_for_those_of_a_verdict():
    post = streamer.Post("apple", extra={"correction": "typo fixed", "threshold": 3, "probability": 7, "likes": 2})
    fields = streamer.Verdict("apple", post, 0.5, ()).as_dict()
    assert fields.keys().isdisjoint({"correction", "threshold"})
    assert (fields["original_correction"], fields["probability"], fields["likes"]) == ("typo fixed", 0.5, 2)


@pytest.mark.parametrize("column", [polars.Series, pandas.Series, lambda rows: pandas.Series(rows, dtype="string")])
def test_each_row_of_a_column_gets_one_verdict(column):
    rows = column(["apple iphone", None, "an iphone", "apple pie", "apple iphone", ""])
    for verdicts in (Filter([APPLE], "active").follow(rows), Filter([ORANGE, APPLE], "active").judge(rows, "Apple")):
        assert [each.related for each in verdicts] == [True, False, True, False, True, False]


def test_a_label_is_read_as_a_file_reads_it():
    watch = Filter([APPLE], "active")
    for typed, related in (("no", False), ("Yes", True), (0, False)):
        watch.teach("apple news", typed)
        assert watch.judge(["apple news"])[0].probability == related


def test_a_state_folder_is_shared_with_the_command_line_and_with_later_filters(tmp_path):
    with Filter([APPLE], "active", state=(state := tmp_path / "state")) as watch:
        watch.follow(["apple crumble tonight", "apple launch"])
        watch.teach("apple crumble tonight", False)
        exported = read_lines(command("export", "--state", state).stdout)
        assert [each["related"] for each in exported] == [False, True]
        command("label", "-", "--state", state, input='{"text": "apple strudel", "label": false}')
        assert not watch.judge(["warm apple strudel"])[0].related
        kept = pickle.dumps(watch)
    with pytest.raises(StreamerError, match="closed"):
        watch.judge(["apple"])
    for later in (Filter(state=state), pickle.loads(kept)):
        with later:
            assert [each.related for each in later.judge(["apple crumble again", "apple iphone"])] == [False, True]


def test_beside_a_daemon_it_judges_and_teaches_but_does_not_follow(tmp_path, start):
    start("run", configured(tmp_path)).url  # noqa: B018 (waits for the start)
    with Filter(state=tmp_path / "state") as watch:
        watch.teach("apple strudel", False)
        assert not watch.judge(["warm apple strudel"])[0].related
        with pytest.raises(StreamerError, match="in use"):
            watch.follow(["apple"])
