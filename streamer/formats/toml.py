"""TOML into typed values, with errors that name the file, the line and the likely fix."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from streamer.errors import SettingsError, likely_fix

T = TypeVar("T")

_MOST_BYTES = 64 * 2**20
_SLIPS = (
    (r"[=\[,]\s*[“”‘’„«]|[“”‘’»]\s*[,\]]?\s*$", 'replace the curly quotes with "straight quotes"'),
    ("[\xa0\u2000-\u200b\u202f\u3000\ufeff]", "retype the spaces on that line, since one is a special character"),
    (r"=\s*(?:True|False|TRUE|FALSE|[Yy]es|[Nn]o)\s*$", "write true or false, in small letters"),
    (r"^\s*(?://|;)", "a comment starts with #"),
    (r"^\s*\w+\s*:", "write = after the key, not a colon"),
    (r'"[^"]*\\', "put text that has a backslash in 'single quotes'"),
)
"""What a line that cannot be parsed may look like, and the fix."""
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise SettingsError(f"{path}: settings files are limited to {_MOST_BYTES >> 20} MB; is it the right file?")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise SettingsError(unreadable(path, error)) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from error


def unreadable(path: Path, error: OSError) -> str:
    if isinstance(error, FileNotFoundError) and path.parent.is_dir():
        neighbours = sorted(each.name for each in path.parent.iterdir() if each.suffix == path.suffix)
        return f"{path}: no such file; {likely_fix(path.name, neighbours) if neighbours else 'check the path'}"
    return f"{path}: {error.strerror or error}; check the path"


def parse_toml(path: Path, text: str, kind: type[T]) -> T:
    """Any `Path` in the result is taken from the folder of the file."""

    def convert(table: Any) -> T:
        return msgspec.convert(table, kind, dec_hook=lambda _, value: path.parent / Path(value).expanduser())

    try:
        typed = tomllib.loads(text)
        with suppress(msgspec.ValidationError):
            return convert(typed)
        return convert(_as_meant(typed, inspect.type_info(kind)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path}: not valid TOML: {error}; {_likely_slip(text, str(error))}") from error
    except msgspec.ValidationError as error:
        raise SettingsError(_explained(path, text, kind, str(error))) from error


def _as_meant(value: Any, kind: inspect.Type) -> Any:
    """Mends what can have only one meaning: a key in capitals, a lone item for a list, a number or yes in quotes."""
    options = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    wanted = {type(each) for each in options}
    if lists := [each for each in options if isinstance(each, inspect.CollectionType)]:
        lone = isinstance(value, dict) or (isinstance(value, str) and not re.search("[,;|\n]", value))
        items = [value] if lone and inspect.StrType not in wanted else value
        return [_as_meant(item, lists[0].item_type) for item in items] if isinstance(items, list) else value
    if isinstance(value, dict) and (structs := [each for each in options if isinstance(each, inspect.StructType)]):
        table = {re.sub("[- ]", "_", key.strip().lower()): item for key, item in value.items()}
        if len(table) < len(value):  # one key in two spellings
            return value
        tagged = (each for each in structs if each.tag_field and each.tag == str(table.get(each.tag_field)).lower())
        struct = next(tagged, None)
        fields = {field.name: field.type for field in (struct or structs[0]).fields}
        mended = {key: _as_meant(item, fields[key]) if key in fields else item for key, item in table.items()}
        return mended | ({struct.tag_field: struct.tag} if struct and struct.tag_field else {})
    if isinstance(value, str) and inspect.StrType not in wanted:
        if inspect.LiteralType in wanted:
            return value.strip().lower()
        if inspect.BoolType in wanted:
            return {"true": True, "yes": True, "false": False, "no": False}.get(value.strip().lower(), value)
        if wanted & {inspect.IntType, inspect.FloatType} and re.fullmatch(r"\d{1,18}", value):
            return int(value)
    return str(value) if type(value) is int and wanted - {inspect.NoneType} == {inspect.StrType} else value


def _likely_slip(text: str, message: str) -> str:
    number = re.search(r"line (\d+)", message)
    line = text.splitlines()[int(number[1]) - 1 :][:1] if number else []
    slips = (fix for pattern, fix in _SLIPS if re.search(pattern, "".join(line)[:1000]))
    if "overwrite" in message or "twice" in message:
        return "a key or table is given twice; each company starts with its own [[company]]"
    return next(slips, 'text needs "straight quotes", and a list is ["a", "b"]')


def _explained(path: Path, text: str, kind: type, message: str) -> str:
    problem, _, where = message.partition(" - at `$")
    steps: list[Any] = [name or int(index) for name, index in _STEP.findall(where)]
    problem = problem.replace("Object contains unknown field", "unknown key").replace("Object missing", "missing")
    if unknown := re.match(r"unknown key `(.*)`", problem):
        problem += f"; {likely_fix(unknown[1], _choices(kind, steps))}"
        steps.append(unknown[1])
    elif wrong := re.match(r"Invalid (?:enum )?value '(.*)'", problem):
        problem = f'`{steps[-1]}` cannot be "{wrong[1]}"; {likely_fix(wrong[1], _choices(kind, steps))}'
    elif problem.startswith("Expected"):
        key = next((step for step in reversed(steps) if isinstance(step, str)), "")
        problem = f"`{key}`: {problem.lower()}" + (f'; write {key} = ["a", "b"]' if "`array" in problem[:20] else "")
    return f"{path}, line {_line(text, steps)}: {problem}"


def _choices(kind: type, steps: list[Any]) -> list[str]:
    """The keys or values that are allowed at a place."""
    options = _members(inspect.type_info(kind))
    for step in steps:
        structs = [each for each in options if isinstance(each, inspect.StructType)]
        if any(each.tag_field == step for each in structs):
            return [str(each.tag) for each in structs]
        if isinstance(step, str):
            options = [
                m for each in structs for field in each.fields if field.name == step for m in _members(field.type)
            ]
    keys = [field.name for each in options if isinstance(each, inspect.StructType) for field in each.fields]
    values = [str(value) for each in options if isinstance(each, inspect.LiteralType) for value in each.values]
    return list(dict.fromkeys(keys + values))


def _members(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.UnionType):
        return [member for each in kind.types for member in _members(each)]
    return _members(kind.item_type) if isinstance(kind, inspect.CollectionType) else [kind]


def _line(text: str, steps: list[Any]) -> int:
    """TOML parsers keep no positions, so follow the tables and keys through the text."""
    position = 0
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        if isinstance(step, str):
            pattern = re.compile(rf"^[ \t]*\[*[ \t]*(?:\w+\.)*[\"']?{re.escape(step)}\b", re.MULTILINE | re.IGNORECASE)
            found = [match.start() for match in pattern.finditer(text, position)] or [position]
            position = found[min(following, len(found) - 1) if isinstance(following, int) else 0]
    return text.count("\n", 0, position) + 1
