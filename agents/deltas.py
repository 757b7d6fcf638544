"""A request as its change from the one before, so that a record grows only as fast as its conversation."""

from difflib import SequenceMatcher
from typing import Any

from jockey_env.agents.apis import Json

Delta = list[Any]
"""Each entry is a new item, or the `[start, stop]` of a run of the previous request's items."""


def delta(before: list[Json], after: list[Json]) -> Delta:
    """Items are told apart by identity: a message that is said again is a new one."""
    matcher = SequenceMatcher(None, list(map(id, before)), list(map(id, after)), autojunk=False)
    entries: Delta = []
    for change, start, stop, first, last in matcher.get_opcodes():
        entries += [[start, stop]] if change == "equal" else after[first:last]
    return entries


def applied(before: list[Json], entries: Delta) -> list[Json]:
    return [item for entry in entries for item in (before[slice(*entry)] if isinstance(entry, list) else [entry])]
