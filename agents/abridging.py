"""Long text and JSON, made to fit a model's context. Each cut says where it is, and how much it took."""

from bisect import bisect_right
from itertools import islice
from typing import Any

import orjson

_CHARACTERS_AN_ENTRY = 100
_MOST_FIELDS = 64


def excerpt(text: str, most_characters: int) -> str:
    """Its beginning and its end, since a traceback or a fit says last what matters most."""
    if len(text) <= most_characters:
        return text
    half = most_characters // 2
    return f"{text[:half]}\n... {len(text) - 2 * half:,} characters left out ...\n{text[len(text) - half :]}"


def abridged(value: Any, most_characters: int) -> Any:
    """The same shape without null fields, and with as much of each list as fits. None if even its outline does not."""

    def size(entries: int) -> int:
        return len(orjson.dumps(_cut(value, entries)).decode())

    # Doubling first spares a long reply most of the passes over the whole of it.
    bound = 1
    while bound < most_characters and size(bound) <= most_characters:
        bound *= 2
    entries = bisect_right(range(bound), most_characters, key=size) - 1
    return _cut(value, entries) if entries >= 0 else None


def _cut(value: Any, entries: int) -> Any:
    if isinstance(value, str):
        return excerpt(value, _CHARACTERS_AN_ENTRY * max(entries, 1))
    if isinstance(value, list):
        kept = [_cut(each, entries) for each in value[:entries]]
        return [*kept, f"... {len(value) - entries} more"] if len(value) > entries else kept
    if not isinstance(value, dict):
        return value
    known = {name: each for name, each in value.items() if each is not None and each != "absent"}
    # A dict by runner number, or by very many keys, is a list in all but form.
    most = entries if len(known) > _MOST_FIELDS or all(map(str.isdigit, known)) else len(known)
    fields = {name: _cut(each, entries) for name, each in islice(known.items(), most)}
    return fields | {"...": f"{len(known) - most} more"} if len(known) > most else fields
