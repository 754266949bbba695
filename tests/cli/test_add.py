"""`streamer add`, and how it edits the companies file."""

# ruff: noqa: F811 - imported fixtures are named again as arguments

import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import read_lines, streamer, write_lines
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from sites import company_site, items, redirect, serve, wikidata, wikipedia, wordnet  # noqa: F401

from streamer.cli.add import add
from streamer.errors import SettingsError
from streamer.formats import read_companies
from streamer.formats.editing import save_company, saved_companies
from streamer.profiles.phrases import clean
from streamer.types import Company, Gathered

WRITTEN = """\
# Our watch list.

[[company]]
name   = 'Lemon Inc.'  # the client
description = "Our own words"
banned = ["pipbook"]

# The rival.
[[company]]
name = "Quince"
"""
LEMON = Company("Lemon Inc.", category="phones", gathered=Gathered(homepage=("zest", "rind")))


class World:
    """Every address that the command can ask for is one of these servers."""

    def __init__(self, serve, path):
        self.path, self.site, self.pedia = path, serve(company_site()), serve(wikipedia())
        self.data = serve(wikidata(items(self.site.url)))

    def add(self, name="Lemon", **options):
        options = {"url": self.site.url, "wikidata_url": self.data.url, "wikipedia_url": self.pedia.url} | options
        return add(name, companies=self.path, **options)

    @property
    def company(self):
        return read_companies(self.path)[0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "companies.toml"


@pytest.fixture
def world(serve, wordnet, path):
    return World(serve, path)


def test_a_name_and_a_url_give_a_profile_that_sorts_posts(world, tmp_path):
    urls = {"STREAMER_WIKIDATA_URL": world.data.url, "STREAMER_WIKIPEDIA_URL": world.pedia.url}
    done = streamer("add", "Lemon", "--url", world.site.url, "--companies", world.path, env=urls)
    for shown in ("homepage: 3 pages", "Ottoline Brack", "Lemon Inc. (Q3)", "operating system", "citrus", "lemon tree"):
        assert shown in done.stdout
    texts = ["My lemon Zestphone came today", "Marisol Quenby leaves Lemon", "lemon is the best citrus fruit"]
    posts = write_lines(tmp_path / "posts.jsonl", [{"text": text} for text in texts])
    verdicts = read_lines(streamer("replay", posts, "--companies", world.path, "--method", "active").stdout)
    assert [verdict["related"] for verdict in verdicts] == [True, True, False]


def test_only_aliases_that_will_not_flood_the_stream_are_added(world):
    """Not the English word SOUR, the two letters LC, or the ticker of an exchange that has no cashtags."""
    world.add()
    assert world.company.aliases == ("Lemon", "$LMNN", "LMCO")


def test_what_the_user_gives_is_kept(world):
    world.add(alias=("Lemon",), category="hotels", description="Mine", id="sour")
    company = world.company
    assert (company.id, company.aliases, company.category, company.description) == (
        "sour",
        ("Lemon",),
        "hotels",
        "Mine",
    )
    assert "motel" in company.gathered.wordnet


def test_a_name_alone_gets_wikimedia_and_wordnet(world):
    assert world.add(url="") == 0
    assert not world.site.requests
    assert {"defective", "lemon tree"} <= set(world.company.gathered.other_senses)


def test_running_again_refreshes_what_was_gathered_and_nothing_else(world):
    world.path.write_text(WRITTEN)
    world.add()
    first = world.path.read_text()
    world.add(url="")
    assert world.path.read_text() == first
    world.site.routes["/phones"] = "<h1>Citrofone</h1>"
    world.add()
    assert "citrofone" in world.company.gathered.homepage
    assert not {"titanium", "pipbook"} & set(world.company.gathered.homepage)
    remaining = iter(world.path.read_text().splitlines())
    assert all(line in remaining for line in WRITTEN.splitlines())


@pytest.mark.parametrize(("server", "source"), [("site", "site"), ("data", "wikidata"), ("pedia", "wikipedia")])
def test_a_failing_source_is_reported_and_what_it_gave_before_stays(world, capsys, server, source):
    world.add()
    before, server = world.company.gathered, getattr(world, server)
    server.routes = dict.fromkeys(server.routes, (500, {}, ""))
    capsys.readouterr()
    assert world.add() == 0
    assert f"{source} failed" in capsys.readouterr().err
    for field in ("homepage", "metadata", "knowledge", "other_senses"):
        assert set(getattr(before, field)) <= set(getattr(world.company.gathered, field))


def test_missing_wordnet_says_how_to_get_it_and_the_rest_is_used(world, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    assert world.add() == 0
    assert " -m nltk.downloader wordnet" in capsys.readouterr().err
    assert "zestphone" in world.company.gathered.homepage


def test_the_command_does_not_follow_a_site_to_another_private_address(world, serve, capsys):
    other = serve({"/": "secret"}, "127.0.0.2")
    world.site.routes["/"] = redirect(other.url)
    assert world.add(skip=("wikidata", "wikipedia", "wordnet")) == 1
    assert "private address" in capsys.readouterr().err
    assert other.requests + world.data.requests + world.pedia.requests == []


def test_a_sites_text_cannot_command_the_terminal_or_the_file(world, capsys):
    world.site.routes["/"] = """<meta name="description" content='\x1b[2J "x"\n[[company]]\nname = "evil"'>"""
    world.add(skip=("wikidata",))
    assert "\x1b" not in capsys.readouterr().out
    assert [company.description for company in read_companies(world.path)] == ['[2J "x" [[company]] name = "evil"']


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {"name": " "}, "name is empty"),
        ("", {"url": "ftp://127.0.0.1"}, "not a web address"),
        ("", {"url": "http://me:secret@127.0.0.1"}, "leave out the user name"),
        ("", {"entity": "lemon"}, "Q312"),
        (WRITTEN, {"description": "Other words"}, "`description` differs"),
        ('[[company]]\nname = "Lemon"\nurl = "lemon.test"\n', {}, "`url` differs.*--id"),
        ('[[company]]\nname = "Lemon"\ngathered = {entity = "Q1"}\n', {"entity": "Q2"}, "filled in from Q1; delete"),
        ('[[company]]\nname = "Lemon"\nlanguages = ["Teutonic"]\n', {}, "two-letter codes"),
        ("[[company]\n", {}, "not valid TOML"),
        ('[[companies]]\nname = "Quince"\n', {}, 'did you mean "company"'),
        ('company = [{name = "Quince"}]\n', {}, r"under a \[\[company\]\] line"),
    ],
)
def test_a_mistake_is_named_before_anything_is_fetched_or_written(world, text, options, message):
    world.path.write_text(text)
    with pytest.raises(SettingsError, match=message):
        world.add(**options)
    assert world.path.read_text() == text
    assert world.site.requests + world.data.requests == []


def test_new_keys_go_above_the_comment_that_introduces_the_next_company(path):
    path.write_text(WRITTEN)
    save_company(path, LEMON)
    assert path.read_text().startswith(WRITTEN.partition("\n# The rival")[0])
    assert path.read_text().endswith(']\n\n# The rival.\n[[company]]\nname = "Quince"\n')


def test_comments_among_the_gathered_words_survive_a_refresh(path):
    save_company(path, replace(LEMON, category=""))
    path.write_text(path.read_text().replace('"rind",', '"rind", "#tag",  # checked in May') + "# the end\n")
    saved = save_company(path, replace(LEMON, gathered=Gathered(homepage=("peel",), wordnet=("phone",))))
    assert (saved.category, saved.gathered) == ("phones", Gathered(homepage=("peel",), wordnet=("phone",)))
    assert [each in path.read_text() for each in ("# checked in May", "# the end", "#tag")] == [True, True, False]


def test_permissions_links_line_endings_and_the_byte_order_mark_are_kept(path, tmp_path):
    real, content = tmp_path / "real.toml", WRITTEN.replace("\n", "\r\n").strip().encode("utf-8-sig")
    real.write_bytes(content)
    real.chmod(0o640)
    path.symlink_to(real)
    save_company(path, Company("Medlar"))
    assert path.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert real.read_bytes().startswith(content)
    assert b"\n" not in real.read_bytes().replace(b"\r\n", b"")
    assert set(tmp_path.iterdir()) == {path, real}


@pytest.mark.parametrize("gathered", ["", 'gathered = {homepage = ["old"]}\n', 'gathered.homepage = ["old"]\n'])
def test_a_company_in_a_config_file_is_refreshed_in_place(path, gathered):
    rest = '\n# Where posts come from.\n[[source]]\nkind = "file"\n'
    path.write_text(f'state = "s"\n[[company]]\nname = "Lemon Inc."\n{gathered}{rest}')
    fuller = replace(LEMON, gathered=replace(LEMON.gathered, wordnet=("phone",)))
    assert save_company(path, fuller) == fuller
    assert path.read_text().endswith(rest)


def test_commands_that_run_at_once_lose_no_company(path):
    names = [f"Firm{number}" for number in range(12)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: save_company(path, Company(name)), names))
    assert {company.name for company in read_companies(path)} == set(names)


@given(st.lists(st.text().map(clean), max_size=8), st.text().map(clean))
def test_any_text_is_read_back_as_it_was_saved(tmp_path_factory, phrases, description):
    path = tmp_path_factory.mktemp("saved") / "companies.toml"
    company = Company("Lemon", description=description, gathered=Gathered(knowledge=tuple(phrases)))
    save_company(path, company)
    assert saved_companies(path) == (company,)
