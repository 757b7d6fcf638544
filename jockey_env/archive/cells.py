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


class Speller:
    """Spells one group's fields. Nearly every value is looked up, in one table for all of its columns."""

    def __init__(self, fields: Sequence[Field], held: Ints, identities: Ints) -> None:
        self._fields, self._stored = fields, [fields[place] for place in held]
        table: list[Any] = [None, *_USUAL]
        zeros, highest = [], []
        for field in self._stored:
            own = _own_spellings(field, identities)
            zeros.append((len(table) if own else 1) - _USUAL.start)
            highest.append(len(own or _USUAL) + _USUAL.start - 1)
            table += own
        self._table, self._zeros, self._highest = (
            np.array(table, object),
            np.array(zeros, int),
            np.array(highest, float),
        )
        self._named = _dict_maker([field.name for field in fields], [field.name for field in self._stored])
        self._missing = lru_cache(maxsize=4096)(self._explain)

    def spell(self, stored: Floats, reviewed: Bools | bool) -> tuple[list[Values], list[Missing]]:
        """Each line's values, and why each null is null."""
        flags = np.empty((len(stored), stored.shape[1] + 1), bool)
        flags[:, -1] = reviewed
        known = np.equal(stored, stored, out=flags[:, :-1])
        whole = np.fmin(np.fmax(stored, _USUAL.start), self._highest).astype(int)
        cells = self._table.take((whole + self._zeros) * known)
        if (unusual := np.flatnonzero((whole != stored) & known)).size:
            cells.put(unusual, _numbers(stored.take(unusual)))
        patterns = flags.view(f"V{flags.shape[1]}")[:, 0].tolist()
        return list(map(self._named, cells.tolist())), list(map(dict.copy, map(self._missing, patterns)))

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


def _dict_maker(names: list[str], held: list[str]) -> Callable[[list[Any]], Values]:
    """Written out as source, as `namedtuple` does, because that takes half the time of `dict(zip(...))`."""
    targets = ", ".join(f"values[{name!r}]" for name in held)
    scope: dict[str, Any] = {"blank": dict.fromkeys(map(sys.intern, names))}
    exec(f"def make(line):\n values = blank.copy()\n [{targets}] = line\n return values", scope)
    return cast(Callable[[list[Any]], Values], scope["make"])
