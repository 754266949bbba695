"""Learned state as bytes, a part for each field."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_type_hints
from zlib import crc32

import msgspec
import numpy as np

from streamer.model.memory import Memory

T = TypeVar("T")

_PARTS = get_type_hints(Memory)


def _from_array(array: Any) -> object:
    return [array.dtype.str, array.shape, array.tobytes()]


def _to_array(_: type, stored: Any) -> object:
    dtype, shape, content = stored
    return np.frombuffer(content, dtype).reshape(shape)


def packed(value: object) -> bytes:
    """With a checksum at its end, so that damage shows without decoding."""
    content = msgspec.msgpack.encode(value, enc_hook=_from_array)
    return content + crc32(content).to_bytes(4)


def unpacked(part: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(memoryview(part)[:-4], type=kind, dec_hook=_to_array)


def changed_parts(before: Memory | None, after: Memory) -> dict[str, bytes]:
    changed = (name for name in _PARTS if getattr(after, name) is not getattr(before, name, None))
    return {name: packed(getattr(after, name)) for name in changed}


def is_sound(part: bytes | None) -> bool:
    return part is not None and crc32(memoryview(part)[:-4]).to_bytes(4) == part[-4:]


def memory_from(parts: Mapping[str, bytes]) -> Memory:
    return Memory(**{name: unpacked(parts[name], kind) for name, kind in _PARTS.items()})
