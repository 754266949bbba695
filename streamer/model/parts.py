"""Learned state as bytes, a part for each field. Fields are found by name, so a new one needs no migration."""

from collections.abc import Mapping
from typing import Any, get_type_hints

import msgspec
import numpy as np

from streamer.model.memory import Memory


def _from_array(array: Any) -> object:
    return [array.dtype.str, array.shape, array.tobytes()]


def _to_array(_: type, stored: Any) -> object:
    dtype, shape, content = stored
    return np.frombuffer(content, dtype).reshape(shape)


_PARTS = {name: msgspec.msgpack.Decoder(kind, dec_hook=_to_array) for name, kind in get_type_hints(Memory).items()}


def changed_parts(before: Memory | None, after: Memory) -> dict[str, bytes]:
    changed = (name for name in _PARTS if getattr(after, name) is not getattr(before, name, None))
    return {name: msgspec.msgpack.encode(getattr(after, name), enc_hook=_from_array) for name in changed}


def memory_from(parts: Mapping[str, bytes]) -> Memory:
    """Raises `ValueError` if a part is missing or damaged."""
    try:
        return Memory(**{name: decoder.decode(parts[name]) for name, decoder in _PARTS.items()})
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise ValueError(str(error)) from error
