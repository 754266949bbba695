import json
import math
import random
import re
import sqlite3
from contextlib import closing

import pytest
from conftest import streamer, write_lines

from streamer.errors import InputError, SettingsError, TooFewPosts
from streamer.model import Changes, Entry
from streamer.query import Query, compile_query
from streamer.query.dialects import DIALECTS
from streamer.store import Store
from streamer.types import Company, Label, Post, Verdict

APPLE = Company("Apple Inc.", aliases=("apple",))
TECH, FRUIT = ["iphone", "mac", "shares", "keynote"], ["pie", "juice", "orchard", "cider"]


def verdicts(texts, probability, count=200, **fields):
    """Posts that say one of the texts each, among a few words of chance."""
    rng = random.Random(source := f"{texts}{probability}")
    posts = (
        Post(f"w{rng.randrange(10**9)} {rng.choice(texts)} w{rng.randrange(10**9)}", key=f"{source}{row}", **fields)
        for row in range(count)
    )
    return [Verdict("apple", post, probability, ()) for post in posts]


def about(words, probability, count=200, **fields):
    return verdicts([f"apple today {word}" for word in words], probability, count, **fields)


def keep(store, judged, label=None):
    entries = [
        Entry(each.post.key, each.post, arrived=n, probability=each.probability, label=label and label(each.post))
        for n, each in enumerate(judged, 1)
    ]
    store.journal.commit([Changes("apple", entries)], {})


@pytest.fixture
def stored(tmp_path):
    with Store(tmp_path, create=True, durable=False) as store:

        def stored(judged, company=APPLE):
            store.set_companies([company])
            keep(store, judged)
            return store

        yield stored


def excluded(query):
    return {term.strip('"') for term in re.findall(r' -("[^"]*"|\S+)', query.text)}


def test_words_of_the_other_sense_are_excluded_and_shared_words_are_not(stored):
    query = compile_query(stored(about(TECH, 1) + about(FRUIT, 0)), "apple")
    assert query.text.startswith("apple -")
    assert excluded(query) == set(FRUIT)
    assert (query.noise_removed, query.posts) == (1, 400)
    assert 0 < query.mentions_lost <= 0.02


def test_nothing_is_excluded_where_too_few_mentions_are_stored_to_show_that_it_is_safe(stored):
    store = stored(about(TECH, 1, 40) + about(FRUIT, 0))
    assert compile_query(store, "apple") == Query("apple", 0, 0, 240)
    assert excluded(compile_query(store, "apple", most_lost=0.1)) == set(FRUIT)


def test_a_common_word_is_never_excluded_however_safe_it_looks(stored):
    noise = verdicts(["apple w1 we'll", "apple w2 great", "apple w3 really nice"], 0, 600)
    terms = excluded(compile_query(stored(about(TECH, 1, 2000) + noise + about(["pie"], 0)), "apple", most_lost=0.2))
    assert "pie" in terms
    assert terms.isdisjoint({"ll", "we", "we ll", "great", "nice", "really nice"})


def test_the_stated_loss_is_an_upper_bound(tmp_path):
    """Every word is in some real mentions, and by chance a few look safer than they are."""
    held = []
    for seed in range(10):
        rng, shares = random.Random(seed), {f"word{number}x": 0.02 * (1 + number % 3) / 10 for number in range(40)}
        mentions = [" ".join(word for word, share in shares.items() if rng.random() < share) for _ in range(400)]
        texts = [(text, 1) for text in mentions] + [(rng.choice(list(shares)), 0) for _ in range(600)]
        judged = [Verdict("apple", Post(f"apple n{n} {t}", key=str(n)), p, ()) for n, (t, p) in enumerate(texts)]
        with Store(tmp_path / str(seed), create=True, durable=False) as store:
            store.set_companies([APPLE])
            keep(store, judged)
            query = compile_query(store, "apple", most_lost=0.1)
        assert excluded(query)
        held.append(1 - math.prod(1 - shares[word] for word in excluded(query)) <= query.mentions_lost <= 0.1)
    assert sum(held) >= 9


def test_a_real_search_engine_runs_the_boolean_form_with_the_estimated_result(stored):
    judged = about(TECH, 1) + about(FRUIT, 0) + verdicts(["apple today"], 0)
    query = compile_query(stored(judged), "apple", dialect="boolean")
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE posts USING fts5(text, related UNINDEXED)")
        db.executemany("INSERT INTO posts VALUES (?, ?)", [(each.post.text, each.related) for each in judged])
        # SQLite's NOT has the AND built in.
        search = "SELECT related, count(*) FROM posts(?) GROUP BY related"
        found = dict(db.execute(search, (query.text.replace("AND NOT", "NOT"),)))
    assert found == {True: 200, False: 200}
    assert query.noise_removed == pytest.approx(0.5, abs=0.12)


def test_a_word_that_real_mentions_use_too_is_excluded_only_if_the_limit_allows(stored):
    store = stored(about(TECH, 1, 900) + about(["tree"], 1, 100) + about(["tree"], 0, 400))
    careful, bold = (compile_query(store, "apple", most_lost=limit) for limit in (0.02, 0.2))
    assert (careful.text, careful.mentions_lost) == ("apple", 0)
    assert excluded(bold) == {"tree"}
    assert 0.1 < bold.mentions_lost < 0.2


def test_what_only_the_posts_built_from_have_in_common_earns_no_credit(stored):
    """Each text is there six times, so excluding its own word would seem to remove it."""
    copies = [
        Verdict("apple", Post(f"apple q{text}", key=f"{text}:{copy}"), 0, ()) for text in range(40) for copy in range(6)
    ]
    query = compile_query(stored(about(TECH, 1, 1000) + copies), "apple", most_lost=0.2)
    assert excluded(query)
    assert query.noise_removed == 0


def test_labels_overrule_the_model(stored):
    store = stored(about(TECH, 1) + about(["pie"], 0) + (wrong := about(["cider"], 0, 40)))
    assert "cider" in excluded(compile_query(store, "apple"))
    keep(store, wrong, lambda post: Label("apple", post, True))
    assert excluded(compile_query(store, "apple")) == {"pie"}


def test_words_are_excluded_as_they_are_spelled(stored):
    query = compile_query(stored(about(["picking"], 1) + about(["picked", "Picks"], 0)), "apple")
    assert excluded(query) == {"picked", "picks"}


def test_a_phrase_is_excluded_where_its_words_alone_are_not_safe(stored):
    query = compile_query(stored(verdicts(["apple is big"], 1) + verdicts(["big apple"], 0)), "apple")
    assert query.text == 'apple -"big apple"'


def test_only_x_excludes_an_author(stored):
    store = stored(about(TECH, 1) + about(TECH[::-1], 0, author="@Spam_Bot"))
    assert compile_query(store, "apple").text == "apple -from:spam_bot"
    assert compile_query(store, "apple", dialect="boolean").text == "apple"


def test_a_word_in_the_links_of_real_mentions_is_not_excluded_on_x(stored):
    store = stored(about(TECH, 1, links=("https://example.com/watch?v=1",)) + verdicts(["apple w watch"], 0))
    assert "watch" not in excluded(compile_query(store, "apple"))


def test_negative_keywords_are_candidates_but_positive_and_banned_ones_are_not(stored):
    company = Company("Apple", positive=("cider press",), negative=("Granny Smith tart",), banned=("juice",))
    terms = excluded(compile_query(stored(about(TECH, 1) + about(FRUIT, 0), company), "apple"))
    assert "granny smith tart" in terms
    assert not any("juice" in term or term == "cider" for term in terms)


def test_a_common_spelling_that_a_search_would_miss_joins_the_names(stored):
    rare = [verdicts([f"#apple{letter}x"], 1, 1)[0] for letter in "abcdefghijklmnopqrstuvwxyz"]
    query = compile_query(stored(about(TECH, 1) + verdicts(["my #AppleWatch"], 1, 50) + rare), "apple")
    assert query.text == "(apple OR applewatch)"
    assert 0 < query.mentions_unnamed < 0.2


def test_a_query_for_x_fits_its_limit(stored):
    noise = about([f"longwordnumber{number}" for number in range(80)], 0, 2000)
    query = compile_query(stored(about(TECH, 1, 2000) + noise), "apple", most_lost=0.5)
    assert 480 < len(query.text) <= 512


@pytest.mark.parametrize(
    ("alias", "on_x", "as_boolean"),
    [
        ("$AAPL", "$AAPL", '"$AAPL"'),
        ("AT&T", '"AT&T"', '"AT&T"'),
        ("OR", '"OR"', '"OR"'),
        ("from:me", '"from:me"', '"from:me"'),
        ("-x", '"-x"', '"-x"'),
        ('a") OR (b\\\n\x1b', '"a ) OR (b"', '"a ) OR (b"'),
    ],
)
def test_an_alias_stays_text(alias, on_x, as_boolean):
    assert DIALECTS["x"].written([alias], []) == on_x
    assert DIALECTS["boolean"].written([alias], []) == as_boolean


def test_mistakes_get_advice(stored):
    store = stored(about(TECH, 1, 30))
    with pytest.raises(TooFewPosts, match=r"\(30\); replay more posts"):
        compile_query(store, "apple")
    with pytest.raises(InputError, match='did you mean "apple"'):
        compile_query(store, "appel")
    with pytest.raises(SettingsError, match=r"0\.02 for 2%"):
        compile_query(store, "apple", most_lost=2)
    with pytest.raises(SettingsError, match="no dialect"):
        compile_query(store, "apple", dialect="sql")
    with pytest.raises(SettingsError, match="alone pass the limit"):
        compile_query(stored([], Company("Apple", aliases=("apple" * 200,))), "apple")


def test_the_command_prints_the_query_alone_and_its_estimates_apart(tmp_path):
    (companies := tmp_path / "companies.toml").write_text(
        '[[company]]\nname = "Apple Inc."\npositive = ["iphone"]\nnegative = ["pie"]\n'
    )
    posts = [each.post for each in about(["iphone"], 1) + about(["pie"], 0)]
    random.Random(0).shuffle(posts)
    file = write_lines(tmp_path / "posts.jsonl", [{"text": post.text} for post in posts])
    state = ("--state", tmp_path / "state")
    streamer("replay", file, "--companies", companies, "--method", "active", *state)
    done = streamer("query", "Apple Inc.", *state, "--most-lost", 0.2)
    assert re.fullmatch(r"Apple .*-pie.*\n", done.stdout)
    assert "not built from" in done.stderr
    found = json.loads(streamer("query", *state, "--most-lost", 0.2, "--json").stdout)
    assert found["text"] == done.stdout.strip()
    assert found["noise_removed"] > 0.8
