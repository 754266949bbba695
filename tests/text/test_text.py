import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.errors import InputError
from streamer.model import Router
from streamer.text import phrase_terms, plain, short_name, terms_of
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


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [("refunded", "refunding", True), ("batteries", "battery", True), ("news", "new", False), ("5s", "5x", False)],
)
def test_forms_of_a_word_share_a_term(one, other, same):
    assert (terms_of(one).keys() == terms_of(other).keys()) == same


@given(st.text())
def test_any_text_can_be_read_and_keeps_its_offsets_in_lower_case(text):
    assert len(plain(text).lower()) == len(plain(text))
    assert all(terms_of(plain(text)))
    assert "apple" in ROUTER.route(Post(f"{text} apple"))


@pytest.mark.parametrize(
    ("text", "company"),
    [
        *((text, "apple") for text in ("APPLE", "#Apple", "@apple", "Apple's", "Apple’s", "apples", "Apple™", "Äpple")),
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


@pytest.mark.parametrize(
    ("name", "mentions", "others"),
    [
        ("C&A", ["c&a", "C & A", "C and A sale", "#CA"], ["ca. 40", "CA wildfires", "c a"]),
        ("AT&T", ["ATT outage", "@att"], ["svårt att säga"]),
        ("Ben & Jerry's", ["Ben and Jerry’s", "ben&jerrys", "#BenAndJerrys"], ["Ben, Jerry"]),
        ("Marks and Spencer plc", ["Marks & Spencer"], []),
        ("Wham-O! Ltd.", ["whamo", "Wham-O discs"], []),
        ("E*TRADE", ["etrade", "E-Trade"], []),
        ("Canal+", ["Canal+", "canal plus"], ["the canal"]),
        ("The Walt Disney Company", ["Walt Disney"], []),
        ("The Who", ["The Who live"], ["who knows"]),
        ("Maersk A/S", ["Maersk"], []),
        ("PT Telkom Tbk", ["Telkom"], []),
        ("Grupo Bimbo, S.A.B. de C.V.", ["Grupo Bimbo"], []),
        ("任天堂株式会社", ["任天堂の新作"], []),
        ("ПАО «Газпром»", ["в Газпроме", "газпрому"], ["газ"]),
        ("Finnair Oyj", ["Lensin Finnairilla eilen"], []),
        ("Biedronka", ["Kasa w Biedronki"], []),
        ("Shell", ["Shell’s"], ["Shelley wrote it", "Shelly and the others", "shellac"]),
        ("أرامكو", ["وأرامكو"], []),
        ("Bose", ["Bose", "BOSE"], ["sehr böse"]),
        ("Uber", ["Über Uber"], ["Über alles", "mehr über uns"]),
        ("Nestle", ["nestlé"], []),
        (
            "HP",
            ["HP", "#HP15", "HP2035"],
            ["did:plc:ab3hp2xq", "did:plc:hp2aaaaaa", "ref 9x4hp7k", "https://t.co/3hp2"],
        ),
        ("ABB", ["ABB"], ["123e4567-1abb-42d3-a456-426614174000"]),
    ],
)
def test_a_name_is_found_as_it_is_written_and_not_where_it_only_seems_to_be(name, mentions, others):
    router = Router([Company(name)])
    assert [text for text in (*mentions, *others) if router.route(Post(text))] == mentions


def test_an_ending_is_taken_for_a_case_only_in_a_language_that_has_them():
    router = Router([Company("Tesco")])
    assert [bool(router.route(Post("A Tescónál", lang=each))) for each in ("hu", "Hungarian", "en")] == [1, 1, 0]


def test_a_language_may_be_named_in_any_way():
    router = Router([Company("Apple", languages=("de", "he"))])
    tags = ["German", "deu", "Deutsch", "iw", "Unknown", "Portuguese (Brazil)", "fra", "zh_CN"]
    assert [tag for tag in tags if router.route(Post("apple", lang=tag))] == tags[:5]
