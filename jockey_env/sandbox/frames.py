"""Messages between host and program: four bytes of length, then JSON."""

import struct
from typing import Any

import orjson

HEADER = struct.Struct("<I")


def to_json(value: object) -> bytes:
    """Strict JSON. NumPy and pandas values become plain ones, and NaN becomes null."""
    return orjson.dumps(value, default=_plain, option=orjson.OPT_NON_STR_KEYS)


def frame(value: object) -> bytes:
    body = to_json(value)
    return HEADER.pack(len(body)) + body


def _plain(value: Any) -> object:
    for method in ("to_dict", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError
