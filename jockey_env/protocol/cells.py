"""From stored numbers to the values of a reply."""

from functools import lru_cache
from typing import Any

import numpy as np

from jockey_env.archive.catalogue import Catalogue, Group
from jockey_env.archive.pseudonyms import spell
from jockey_env.archive.view import View
from jockey_env.arrays import Ints

Values = dict[str, Any]
Missing = dict[str, str]


class Speller:
    """Spells one group's fields. Only the stored columns vary, so each reply starts as a copy of a blank one."""

    def __init__(self, catalogue: Catalogue, group: Group, held: tuple[int, ...]) -> None:
        self._group, self._fields = group, catalogue.groups[group]
        stored = [self._fields[place] for place in held]
        self._names = [field.name for field in stored]
        self._blank = dict.fromkeys(field.name for field in self._fields)
        self._words = [(column, field.words) for column, field in enumerate(stored) if field.words]
        self._identities = [
            (column, field.namespace or field.name) for column, field in enumerate(stored) if field.kind == "identity"
        ]
        self._missing = lru_cache(maxsize=4096)(self._explain)

    def spell(self, view: View, places: Ints) -> tuple[list[Values], list[Missing]]:
        stored = view.stored(self._group, places)
        known = stored == stored
        numbers = np.where(known, stored, 0)
        whole = numbers.clip(-(2**53), 2**53).astype(np.int64)
        cells = whole.astype(object)
        if (fractional := whole != numbers).any():
            cells[fractional] = numbers[fractional]
        for column, words in self._words:
            cells[:, column] = [words.get(code, code) for code in cells[:, column].tolist()]
        for column, namespace in self._identities:
            cells[:, column] = [spell(namespace, each) for each in view.pseudonyms(stored[:, column]).tolist()]
        cells[~known] = None
        values = [self._blank.copy() for _ in range(len(places))]
        for blank, line in zip(values, cells.tolist(), strict=True):
            blank.update(zip(self._names, line))  # noqa: B905 (the check would be a tenth of a reply's time)
        reviewed = view.race_of(places) < view.races_reviewed if self._group == "start" else np.ones(len(places), bool)
        patterns = np.column_stack([known, reviewed]).view(f"V{known.shape[1] + 1}")[:, 0].tolist()
        return values, [self._missing(pattern).copy() for pattern in patterns]

    def _explain(self, pattern: bytes) -> Missing:
        known = {name for name, flag in zip(self._names, pattern, strict=False) if flag}
        # Before the review even a field that will stay empty is "not_released", or its gap would say something.
        return {
            field.name: "not_released" if field.gate == "review" and not pattern[-1] else "absent"
            for field in self._fields
            if field.name not in known
        }


def spelled(view: View, group: Group, places: Ints) -> tuple[list[Values], list[Missing]]:
    """The values of some races or rows, and why each null is null."""
    return _speller(view.catalogue, group, tuple(view.held(group).tolist())).spell(view, places)


_speller = lru_cache(maxsize=64)(Speller)
