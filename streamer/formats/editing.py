"""Writes a company into a companies file, leaving what people wrote there as it is."""

import codecs
import os
import re
import shutil
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from uuid import uuid4
from zlib import crc32

import msgspec
import tomlkit
from filelock import FileLock
from msgspec import Struct
from platformdirs import user_cache_path
from tomlkit.items import Array, Table

from streamer.errors import SettingsError
from streamer.formats import weps
from streamer.formats.toml import parse_toml, read_text
from streamer.types import Company

_FILLED = ("id", "name", "aliases", "url", "category", "description")
_NOTE = "From `streamer add`, which replaces these lists when run again. To drop a word for good, put it in `banned`."
_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*[\"']?company[\"']?[ \t]*\]\]", re.MULTILINE)
_OTHER_TABLE = re.compile(r"^[ \t]*\[(?![ \t]*company[ \t]*\.)[][\w. \t\"'-]+\][ \t]*(#.*)?$", re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r"""\"(?:\\.|[^"\\])*"|'[^']*'|#(.*)""")
_TRAILING_COMMENTS = re.compile(r"\n((?:[ \t]*\n)(?:[ \t]*(?:#.*)?\n)*)\Z")


class _Companies(Struct):
    """Other keys are allowed, since companies may stand in a config file."""

    company: tuple[Company, ...] = ()


class _OnlyCompanies(_Companies, forbid_unknown_fields=True):
    pass


def saved_companies(path: Path) -> tuple[Company, ...]:
    """Those in the file, which may be absent or empty. Raises if a company could not be written to it."""
    folder = path.resolve().parent
    if not folder.is_dir():
        raise SettingsError(f"{path}: there is no folder {folder}; create it first")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise SettingsError(f"{path}: cannot be written; check its permissions and those of its folder")
    return _parse(path, read_text(path) if path.exists() else "")


def save_company(path: Path, company: Company) -> Company:
    """Adds the company, or else refreshes its `gathered` and fills in what it lacks. Returns it as saved."""
    target = path.resolve()
    with _locked(target.parent):
        text, raw = (read_text(path), target.read_bytes()) if target.exists() else ("", b"")
        before = _parse(path, text)
        place = next((place for place, each in enumerate(before) if each.id == company.id), len(before))
        text = _with_company(text if text.endswith("\n") or not text else text + "\n", place, company)
        after = _parse(path, text)
        if after[:place] + after[place + 1 :] != before[:place] + before[place + 1 :]:
            raise SettingsError(f"{path}: cannot be edited safely; put each company under a [[company]] line")
        text = text.replace("\n", "\r\n") if b"\r\n" in raw else text
        _replace(target, text.encode("utf-8-sig" if raw.startswith(codecs.BOM_UTF8) else "utf-8"))
    return after[place]


def _parse(path: Path, text: str) -> tuple[Company, ...]:
    if weps.organisations(text):
        raise SettingsError(f"{path}: a WePS-3 table cannot hold a profile; name a .toml file")
    is_config = _HEADER.search(text) or "[[source]]" in text
    companies = parse_toml(path, text, _Companies if is_config else _OnlyCompanies).company
    if len(_HEADER.findall(text)) != len(companies) or ("company" in tomllib.loads(text) and not companies):
        raise SettingsError(f"{path}: cannot be edited safely; put each company under a [[company]] line")
    return companies


def _with_company(text: str, place: int, company: Company) -> str:
    """Only the company's own stretch of the text goes through tomlkit, which would move or reorder others."""
    starts = [match.start() for match in _HEADER.finditer(text)]
    if place == len(starts):
        return text + ("\n" if text.strip() and not text.endswith("\n\n") else "") + _edited("[[company]]\n", company)
    start = starts[place]
    following = _OTHER_TABLE.search(text, text.index("\n", start))
    end = following.start() if following else len(text)
    # Comments after a blank line introduce what follows, so new keys go above them.
    if trailing := _TRAILING_COMMENTS.search(text, start, end):
        end = trailing.start(1)
    return text[:start] + _edited(text[start:end], company) + text[end:]


def _edited(text: str, company: Company) -> str:
    document = tomlkit.parse(text)
    table: Table = document["company"][0]
    is_new = "name" not in table
    for key in _FILLED:
        if (value := getattr(company, key)) and not table.get(key) and (is_new or key != "id"):
            table[key] = list(value) if key == "aliases" else value
    lists = msgspec.structs.asdict(company.gathered)
    if "gathered" not in table and any(lists.values()):
        table["gathered"] = tomlkit.table().add(tomlkit.comment(_NOTE))
    gathered: Table = table.get("gathered", {})
    if (entity := lists.pop("entity")) != gathered.get("entity", ""):
        gathered["entity"] = entity
    for key, phrases in lists.items():
        if list(phrases) != gathered.get(key, []):
            gathered[key] = _array(phrases, gathered.get(key))
    return document.as_string()


def _array(phrases: tuple[str, ...], old: Array | None) -> Array:
    """A few phrases to a line, below any comments that the old list had."""
    array = tomlkit.array()
    for comment in filter(None, _STRING_OR_COMMENT.findall("" if old is None else old.as_string())):
        array.add_line(comment=comment.strip())
    for start in range(0, len(phrases), 6):
        array.add_line(*phrases[start : start + 6])
    array.add_line(indent="")
    return array


def _locked(folder: Path) -> FileLock:
    """So that two commands at once both get their company in. The lock leaves nothing in the user's folder."""
    return FileLock(user_cache_path("streamer", ensure_exists=True) / f"{crc32(bytes(folder.resolve()))}.lock")


def _replace(path: Path, content: bytes) -> None:
    """A reader, or a crash, finds the old file or the new one."""
    partial = path.with_name(f".streamer-{uuid4().hex}")
    try:
        with partial.open("xb") as file:
            if path.exists():
                if sys.platform != "win32":
                    with suppress(PermissionError):
                        os.chown(partial, path.stat().st_uid, path.stat().st_gid)
                shutil.copymode(path, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
