"""Stored values as bytes. Fields are found by name, so one that is added with a default needs no migration."""

import operator
from hashlib import blake2b
from itertools import chain
from typing import Any, get_type_hints

import msgspec
import numpy as np

from streamer.messages import Evidence, Post, Verdict
from streamer.model import Memory
from streamer.text import single_spaced

_PIECE = 4
_POST = msgspec.json.Decoder(Post)
_EVIDENCE = msgspec.json.Decoder(tuple[Evidence, ...])


def _from_array(array: Any) -> object:
    return [array.dtype.str, array.shape, array.tobytes()]


def _to_array(_: type, stored: Any) -> object:
    dtype, shape, content = stored
    return np.frombuffer(content, dtype).reshape(shape)


_PARTS = {name: msgspec.msgpack.Decoder(kind, dec_hook=_to_array) for name, kind in get_type_hints(Memory).items()}


def changed_parts(before: Memory | None, after: Memory) -> dict[str, bytes]:
    """The open window gains a post at a time and is large, so it is stored in pieces, such as "window 003"."""
    changed = {name: getattr(after, name) for name in _PARTS if getattr(after, name) is not getattr(before, name, None)}
    old, new = before.window if before else (), after.window
    changed.pop("window", None)
    for start in range(0, max(len(old), len(new)), _PIECE):
        was, now = old[start : start + _PIECE], new[start : start + _PIECE]
        if len(was) != len(now) or any(map(operator.is_not, was, now)):
            changed[f"window {start // _PIECE:03}"] = now
    return {name: msgspec.msgpack.encode(value, enc_hook=_from_array) for name, value in changed.items()}


def memory_from(parts: dict[str, bytes]) -> Memory:
    pieces = (_PARTS["window"].decode(parts[name]) for name in sorted(parts) if name.startswith("window "))
    whole = {name: _PARTS[name].decode(value) for name, value in parts.items() if not name.startswith("window ")}
    return Memory(**whole, window=tuple(chain.from_iterable(pieces)))


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def post_from(stored: str) -> Post:
    return _POST.decode(stored)


def evidence_from(stored: str) -> tuple[Evidence, ...]:
    return _EVIDENCE.decode(stored)


def verdict_from(
    company: str, post: str, probability: float, threshold: float, evidence: str, label: int | None
) -> Verdict:
    verdict = Verdict(company, post_from(post), probability, evidence_from(evidence), threshold)
    return verdict if label is None else verdict.overruled(bool(label))


def fingerprint(post: Post) -> int:
    """How a label without a known key finds its post. Spreadsheets change line ends, so spacing does not count."""
    identity = f"{'' if post.id is None else post.id}\n{single_spaced(post.text)}"
    return int.from_bytes(blake2b(identity.encode(), digest_size=8).digest(), signed=True)
