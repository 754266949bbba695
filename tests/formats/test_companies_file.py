"""The companies file as people type it."""

import pytest

from streamer.errors import SettingsError
from streamer.formats import read_companies
from streamer.types import Company

CLEAN = '[[company]]\nname = "Apple"\nid = "7"\npositive = ["app store"]\naccept_authors = ["tim"]\npaused = false\n'


def read(tmp_path, content):
    (path := tmp_path / "companies.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_companies(path)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("\n", "\r\n"),
        ("[[company]]", "\ufeff[[Company]]"),
        ("[[company]]", "[company]"),
        ("name", "NAME"),
        ("accept_authors", "Accept-Authors"),
        ('["app store"]', '"app store"'),
        ('"7"', "7"),
        ("false", '"No"'),
    ],
)
def test_a_slip_with_one_meaning_gives_the_same_company(tmp_path, clean, typed):
    expected = Company("Apple", "7", positive=("app store",), accept_authors=("tim",))
    assert read(tmp_path, CLEAN.replace(clean, typed)) == [expected]


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ('"Apple"', "“Apple”", "line 2.*curly quotes"),
        ('"Apple"', "Apple", 'line 2.*"straight quotes"'),
        ("name =", "name:", "line 2.*not a colon"),
        ("name = ", "name =\xa0", "line 2.*special character"),
        ("false", "False", "line 6.*small letters"),
        ('["app store"]', '"mac, ipad"', r'line 4.*positive = \["a", "b"\]'),
        ("positive", "Postive", 'line 4.*did you mean "positive"'),
        ("[[company]]", "[[companies]]", 'line 1.*did you mean "company"'),
        ("paused = false", 'name = "Orange"', "line 6.*its own"),
        ("paused = false", 'Name = "Orange"', "unknown key `Name`"),
    ],
)
def test_any_other_slip_gets_its_line_and_cause(tmp_path, clean, typed, message):
    with pytest.raises(SettingsError, match=f"companies.toml.*{message}"):
        read(tmp_path, CLEAN.replace(clean, typed))


def test_another_encoding_is_refused_with_the_fix(tmp_path):
    with pytest.raises(SettingsError, match="line 2: not UTF-8; save"):
        read(tmp_path, CLEAN.replace("Apple", "Nestlé").encode("cp1252"))
