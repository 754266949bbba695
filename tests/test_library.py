import asyncio

import pytest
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
