"""Cards as arrays: what an observation holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from jockey_env.archive.catalogue import IDENTITIES, Catalogue, Group
from jockey_env.arrays import Floats, Ints
from jockey_env.errors import InputError

if TYPE_CHECKING:
    from jockey_env.archive.view import View

Observation = dict[str, NDArray[Any]]
MAX_STARTS = 50
_NO_IDS = np.zeros((1, len(IDENTITIES)), np.int64)


class Columns:
    """The columns of `cards`: the card's fields, then each past start shown, newest first, and the days since it."""

    def __init__(self, catalogue: Catalogue, fields: Iterable[str] | None = None, starts: int = 1) -> None:
        if not isinstance(starts, int | np.integer) or not 0 <= starts <= MAX_STARTS:
            raise InputError(f"starts must be a whole number from 0 to {MAX_STARTS}, not {starts!r}")
        chosen = tuple(catalogue) if fields is None else catalogue.select(fields)
        self._card = [each for each in chosen if each.group != "start"]
        self._start = [each for each in chosen if each.group == "start"]
        self.starts = int(starts) if self._start else 0
        of_a_start = [*(each.name for each in self._start), "days_since"]
        self.names = (
            *(each.name for each in self._card),
            *(f"start{back}_{name}" for back in range(1, self.starts + 1) for name in of_a_start),
        )
        if not self.names:
            raise InputError("fields and starts leave no column to observe")
        self._plans: dict[Catalogue, dict[Group, _Plan]] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Columns) and self.names == other.names

    def __hash__(self) -> int:
        return len(self.names)

    def matrix(self, view: "View", rows: Ints) -> Floats:
        """A float32 line for each row, as it stood at its own card gate, NaN where unknown."""
        return self._fill(np.empty((len(rows), len(self.names)), np.float32), view, rows)

    def observation(self, view: "View") -> Observation:
        """The cards of the view's coming races."""
        rows, runners = view.slots_today
        # The first line is padding. Taking a line for each slot is twice as fast as assigning to a mask.
        lines = np.empty((1 + len(rows), len(self.names)), np.float32)
        lines[0], ids = np.nan, np.concatenate([_NO_IDS, view.ids(rows)])
        self._fill(lines[1:], view, rows)
        known = lines == lines
        # Clearing a NaN's bits makes it 0, in a third of the time of a masked assignment.
        bits = lines.view(np.int32)
        bits *= known
        line = np.zeros(runners.shape, np.intp)
        line[runners] = np.arange(1, len(lines))
        return {
            "cards": lines.take(line, axis=0),
            "ids": ids.take(line, axis=0),
            "known": known.take(line, axis=0),
            "runners": runners.copy(),
        }

    def _fill(self, values: Floats, view: "View", rows: Ints) -> Floats:
        plans, races = self._plans.get(view.catalogue) or self._plan(view), view.race_of(rows)
        values.fill(np.nan)
        for group in ("race", "runner", "workout", "connections"):
            plans[group].copy(view.stored(group, races if group == "race" else rows), values, view)
        if self.starts:
            shown = values[:, len(self._card) :].reshape(len(rows), self.starts, len(self._start) + 1, copy=False)
            past, exists = view.earlier_starts(rows, self.starts)
            stored = view.stored("start", past.ravel(), view.reviewed_at_card(races).repeat(self.starts))
            plans["start"].copy(stored.reshape(*past.shape, stored.shape[1]), shown, view)
            shown[..., -1] = view.day_index(races)[:, None] - view.day_index(view.race_of(past))
            shown[~exists] = np.nan
        return values

    def _plan(self, view: "View") -> dict[Group, "_Plan"]:
        plans = {}
        for group, fields in view.catalogue.groups.items():
            shown, stored = self._start if group == "start" else self._card, [fields[each] for each in view.held(group)]
            plans[group] = _Plan(
                _quickest([place for place, each in enumerate(stored) if each in shown]),
                _quickest([shown.index(each) for each in stored if each in shown]),
                [place for place, each in enumerate(stored) if each.kind == "identity" and each in shown],
            )
        # Only once it is whole, since threads share this.
        self._plans[view.catalogue] = plans
        return plans


@dataclass(frozen=True)
class _Plan:
    """Which of a group's stored columns are shown, where, and which of them are identities."""

    source: Ints | slice
    target: Ints | slice
    identities: list[int]

    def copy(self, stored: Floats, values: Floats, view: "View") -> None:
        for column in self.identities:
            stored[..., column] = view.short_pseudonyms(stored[..., column])
        values[..., self.target] = stored[..., self.source]


def _quickest(places: list[int]) -> Ints | slice:
    """Rising places, as a slice if they have no gap."""
    if places and places[-1] - places[0] == len(places) - 1:
        return slice(places[0], places[-1] + 1)
    return np.array(places, np.intp)
