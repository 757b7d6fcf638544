"""Messages between host and program: four bytes of length, then JSON."""

import struct
from typing import Any

import orjson

HEADER = struct.Struct("<I")


def to_json(value: object) -> bytes:
    """Strict JSON. NumPy and pandas values become plain ones, and NaN becomes null."""
    try:
        return orjson.dumps(value, default=_plain)
    except TypeError:
        return orjson.dumps(_with_text_keys(value), default=lambda each: _with_text_keys(_plain(each)))


def frame(value: object) -> bytes:
    body = to_json(value)
    return HEADER.pack(len(body)) + body


def _plain(value: Any) -> object:
    for method in ("to_dict", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError


def _with_text_keys(value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _with_text_keys(each) for key, each in value.items()}
    return list(map(_with_text_keys, value)) if isinstance(value, list | tuple) else value
