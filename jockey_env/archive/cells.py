"""From stored numbers to the values that a tool's reply shows."""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np

from jockey_env.archive.catalogue import Field
from jockey_env.archive.pseudonyms import spell
from jockey_env.arrays import Bools, Floats, Ints

Values = dict[str, Any]
Missing = dict[str, str]
_USUAL = range(-128, 4096)
_MAKE = """
def make(lines):
    made = []
    for line in lines:
        made.append(values := blank.copy())
        [{targets}] = line
    return made
"""


class Speller:
    """Spells one group's fields. Nearly every value is looked up, in one table for all of its columns."""

    def __init__(self, fields: Sequence[Field], held: Ints, identities: Ints) -> None:
        self._fields, self._stored = fields, [fields[place] for place in held]
        table: list[Any] = [None, *_USUAL]
        zeros, highest = [], []
        for field in self._stored:
            own = _own_spellings(field, identities)
            zeros.append((len(table) if own else 0) + 1 - _USUAL.start)
            highest.append(len(own or _USUAL) + _USUAL.start - 1)
            table += [None, *own] if own else []
        self._table, self._zeros = np.array(table, object), np.array(zeros, np.intp)
        self._highest = np.array(highest, np.float32)
        self._named = _dict_maker([field.name for field in fields], [field.name for field in self._stored])
        self._missing = lru_cache(maxsize=4096)(self._explain)

    def spell(self, stored: Floats, reviewed: Bools | bool) -> tuple[list[Values], list[Missing]]:
        """Each line's values, and why each null is null."""
        known = stored == stored
        # NaN becomes the number below the usual ones, which is spelled None.
        whole = np.floor(np.fmin(np.fmax(stored, _USUAL.start - 1), self._highest))
        cells = self._table.take(whole.astype(np.intp) + self._zeros)
        usual = np.fmax(whole, _USUAL.start) == stored
        if np.count_nonzero(unusual := known > usual):
            cells[unusual] = _numbers(stored[unusual])
        flags = np.empty((len(stored), stored.shape[1] + 1), bool)
        flags[:, :-1], flags[:, -1] = known, reviewed
        patterns = flags.view(f"V{flags.shape[1]}")[:, 0].tolist()
        return self._named(cells.tolist()), list(map(dict.copy, map(self._missing, patterns)))

    def _explain(self, pattern: bytes) -> Missing:
        known = {field.name for field, flag in zip(self._stored, pattern, strict=False) if flag}
        # Before the review even a field that will stay empty is "not_released", or its gap would say something.
        return {
            field.name: "not_released" if field.gate == "review" and not pattern[-1] else "absent"
            for field in self._fields
            if field.name not in known
        }


def _own_spellings(field: Field, identities: Ints) -> list[Any]:
    """From the lowest usual number up, for a field that does not show its numbers as they are."""
    if field.kind == "identity":
        return [None] * -_USUAL.start + [spell(field.namespace or field.name, each) for each in identities.tolist()]
    return [field.words.get(code, code) for code in range(_USUAL.start, max(field.words) + 1)] if field.words else []


def _numbers(values: Floats) -> np.ndarray:
    whole = values.clip(-(2**53), 2**53).astype(int)
    return np.where(whole == values, whole.astype(object), values.astype(object))


def _dict_maker(names: list[str], held: list[str]) -> Callable[[list[list[Any]]], list[Values]]:
    """Written out as source, as `namedtuple` does, because that takes half the time of `dict(zip(...))`."""
    targets = ", ".join(f"values[{name!r}]" for name in held)
    scope: dict[str, Any] = {"blank": dict.fromkeys(map(sys.intern, names))}
    exec(_MAKE.format(targets=targets), scope)
    return cast(Callable[[list[list[Any]]], list[Values]], scope["make"])
