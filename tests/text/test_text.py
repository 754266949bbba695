import json

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer

from streamer.errors import InputError
from streamer.model import Router
from streamer.text import STOP_WORDS, phrase_terms, plain, short_name, terms_of
from streamer.types import Company, Post

NAMES = [
    "Apple Inc.",
    "AT&T",
    "Nestlé S.A.",
    "McDonald's",
    "Bon Jovi",
    "BlackBerry Limited",
    "MIT",
    "ソニー",
    "Lufthansa",
]
ROUTER = Router(Company(name) for name in NAMES)


def test_terms_are_stemmed_unigrams_and_bigrams_without_the_noise():
    text = "RT @someone: I’m loving the new #AppleWatch &amp; cafés :D :-) http://t.co/Ab1"
    unigrams = {"love": "loving", "new": "new", "appl": "apple", "watch": "watch", "cafe": "cafes"}
    bigrams = {
        "love new": "loving new",
        "new appl": "new apple",
        "appl watch": "apple watch",
        "watch cafe": "watch cafes",
    }
    assert terms_of(plain(text)) == unigrams | bigrams


def test_a_keyword_of_two_words_is_not_either_word():
    assert phrase_terms("App Store") == {"app store": "app store"}


def test_a_script_without_spaces_is_read_in_pairs():
    assert {"新製", "製品"} <= terms_of("新製品").keys()


@given(
    st.text("abcdeilmnorstuy", min_size=2, max_size=8), st.sampled_from(["", "ational", "ator", "ful", "ism", "ies"])
)
def test_stems_are_porters(word, ending):
    word += ending
    assert list(terms_of(word)) == ([] if word in STOP_WORDS else [PorterStemmer().stem(word)])


def test_the_stems_of_real_words_are_porters():
    posts = map(json.loads, (ROOT / "config/demo-posts.jsonl").read_text().splitlines())
    found = {stem: word for post in posts for stem, word in terms_of(plain(post["text"])).items() if word.isalpha()}
    assert len(found) > 1000
    assert all(stem == PorterStemmer().stem(word) for stem, word in found.items())


@given(st.text())
def test_any_text_can_be_read_and_keeps_its_offsets_in_lower_case(text):
    assert len(plain(text).lower()) == len(plain(text))
    assert all(terms_of(plain(text)))
    assert "apple" in ROUTER.route(Post(f"{text} apple"))


@pytest.mark.parametrize(
    ("text", "company"),
    [
        *((text, "apple") for text in ("APPLE", "#Apple", "@apple", "Apple's", "Apple’s", "apples", "Apple™", "äpple")),
        *((text, "apple") for text in ("#AppleWatch", "#applewatch", "#ILoveApple", "ａｐｐｌｅ", "apple_music")),
        *((text, "apple") for text in ("新しいAppleの製品", "我喜欢apple手机", "applehttp://t.co/x", "see apple.com")),
        *((text, "at-t") for text in ("AT&T is down", "at&amp;t", "AT & T", "#ATT")),
        *((text, "bon-jovi") for text in ("bon  jovi", "Bon\nJovi", "#bonjovi", "bon-jovi", "#Bon #Jovi")),
        ("nestle", "nestle"),
        ("McDonald’s", "mcdonald-s"),
        ("mcdonalds", "mcdonald-s"),
        ("blackberries", "blackberry"),
        ("新しいソニーのカメラ", "ソニー"),
        ("#iflylufthansa", "lufthansa"),
    ],
)
def test_a_mention_is_routed(text, company):
    assert ROUTER.route(Post(text)) == [company]


@pytest.mark.parametrize(
    "text", ["pineapple", "#pineapple", "Snapple", "applet", "@mitchell", "admit", "http://t.co/aMit7"]
)
def test_a_name_inside_another_word_is_no_mention(text):
    assert ROUTER.route(Post(text)) == []


def test_a_post_goes_once_to_each_company_that_it_mentions():
    assert ROUTER.route(Post("Apple or BlackBerry? Apple.")) == ["apple", "blackberry"]


def test_a_companys_own_account_and_site_are_routed_to_it():
    assert ROUTER.route(Post("Doors open at nine", author="Apple_Support")) == ["apple"]
    assert ROUTER.route(Post("Look", links=("https://www.lufthansa.com/deals",))) == ["lufthansa"]


def test_a_post_that_names_its_company_goes_there_as_it_is():
    assert ROUTER.route(Post("BlackBerry", company=" APPLE ")) == ["apple"]
    with pytest.raises(InputError, match='did you mean "apple"'):
        ROUTER.route(Post("", company="aple"))


def test_a_company_gets_only_its_languages_and_posts_whose_language_is_unknown():
    router = Router([Company("Apple", languages=("en",))])
    assert [bool(router.route(Post("apple", lang=lang))) for lang in ("en-GB", "es", "und", None)] == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("Apple Inc.", "Apple"),
        ("Yale University", "Yale"),
        ("University of Oxford", "Oxford"),
        ("Honda Motor Company, Ltd.", "Honda"),
        ("Tiffany & Co.", "Tiffany"),
        ("General Motors Company", "General Motors"),
        ("Group", "Group"),
    ],
)
def test_the_default_alias_drops_the_legal_or_generic_ending(name, short):
    assert short_name(name) == short
