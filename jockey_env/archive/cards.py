"""Cards as arrays: what an observation holds."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from jockey_env.archive.catalogue import Catalogue, Field, Group
from jockey_env.archive.pseudonyms import BITS, CARD_BITS
from jockey_env.arrays import Floats, Ints
from jockey_env.errors import InputError

if TYPE_CHECKING:
    from jockey_env.archive.view import View

Observation = dict[str, NDArray[Any]]
MAX_STARTS = 50


class Columns:
    """The columns of `cards`: the card's fields, then each past start shown, newest first, and the days since it."""

    def __init__(self, catalogue: Catalogue, fields: Iterable[str] | None = None, starts: int = 1) -> None:
        if not isinstance(starts, int | np.integer) or not 0 <= starts <= MAX_STARTS:
            raise InputError(f"starts must be a whole number from 0 to {MAX_STARTS}, not {starts!r}")
        chosen = tuple(catalogue) if fields is None else catalogue.select(fields)
        self._catalogue = catalogue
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
        self._plans: dict[tuple[Group, bytes], tuple[Ints | slice, Ints | slice, Ints]] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Columns) and self.names == other.names

    def __hash__(self) -> int:
        return len(self.names)

    def matrix(self, view: "View", rows: Ints) -> Floats:
        """A float32 line for each row, as it stood at its own card gate, NaN where unknown."""
        races = view.race_of(rows)
        values = np.full((len(rows), len(self.names)), np.nan, np.float32)
        for group in ("race", "runner", "workout", "connections"):
            self._fill(values, view, group, view.stored(group, races if group == "race" else rows))
        if self.starts:
            past, exists = view.earlier_starts(rows, self.starts)
            asking = races[exists.nonzero()[0]]
            shown = np.full((len(past), len(self._start) + 1), np.nan, np.float32)
            self._fill(shown, view, "start", view.stored("start", past, view.reviewed_at_card(asking)))
            shown[:, -1] = view.day_index(asking) - view.day_index(view.race_of(past))
            values[:, len(self._card) :].reshape(*exists.shape, shown.shape[1], copy=False)[exists] = shown
        return values

    def observation(self, view: "View") -> Observation:
        """The cards of the view's coming races."""
        rows, runners = view.slots(view.today)
        values = self.matrix(view, rows)
        known = values == values
        # Clearing a NaN's bits makes it 0, in a fraction of the time of a masked assignment.
        bits = values.view(np.int32)
        bits *= known
        observation: Observation = {}
        for name, lines in (("cards", values), ("ids", view.ids(rows)), ("known", known)):
            observation[name] = np.zeros((*view.shape, lines.shape[1]), lines.dtype)
            observation[name][runners] = lines
        return observation | {"runners": runners}

    def _fill(self, values: Floats, view: "View", group: Group, stored: Floats) -> None:
        source, target, identities = self._plan(group, view.held(group))
        if identities.size:
            pseudonyms = view.pseudonyms(stored[:, identities])
            stored[:, identities] = np.where(pseudonyms, pseudonyms >> (BITS - CARD_BITS), np.nan)
        values[:, target] = stored[:, source]

    def _plan(self, group: Group, held: Ints) -> tuple[Ints | slice, Ints | slice, Ints]:
        """Which stored columns are shown, where, and which of them are identities."""
        key = (group, held.tobytes())
        if key not in self._plans:
            shown = self._start if group == "start" else self._card
            stored: list[Field] = [self._catalogue.groups[group][place] for place in held]
            self._plans[key] = (
                _quickest([place for place, each in enumerate(stored) if each in shown]),
                _quickest([shown.index(each) for each in stored if each in shown]),
                np.flatnonzero([each.kind == "identity" for each in stored]),
            )
        return self._plans[key]


def _quickest(places: list[int]) -> Ints | slice:
    """Rising places, as a slice if they have no gap."""
    if places and places[-1] - places[0] == len(places) - 1:
        return slice(places[0], places[-1] + 1)
    return np.array(places, np.intp)
