"""The one gate: an archive as it was known at one moment."""

from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jockey_env.archive import tables
from jockey_env.archive.cards import Columns
from jockey_env.archive.catalogue import Catalogue, Group
from jockey_env.archive.cells import Missing, Values
from jockey_env.archive.pseudonyms import spell_all
from jockey_env.archive.store import Archive, rows_between, started
from jockey_env.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Outcome:
    """The results of a day's races, as (..., R, N) arrays. A cancelled race has no starters."""

    finish: Ints
    """0 without a placing."""
    starters: Bools


class View:
    """What was public at the moment `now`. Observations, tools and training data all come from here.

    Policies use `entries` and `training`. The other methods serve the environment, and address races and rows by
    their place in the archive. Each reads only from the published prefix, so a place beyond it raises `IndexError`.
    """

    def __init__(self, archive: Archive, now: int, origin: int, columns: Columns | None = None) -> None:
        """`origin` is the day that has `day_index` 0."""
        self._archive, self._index, self._now, self._origin = archive, archive.index, now, origin
        self.catalogue: Catalogue = archive.catalogue
        self.shape = archive.shape
        self._columns = columns
        days_carded, days_run = bisect(archive.card_gates, now), bisect(archive.result_gates, now)
        self.races_run = archive.day_races[days_run]
        self.races_reviewed = archive.day_races[bisect(archive.review_gates, now)]
        self.races_published = self.races_run + sum(archive.day_scheduled[days_run:days_carded])
        self._race_rows = self._index.race_rows[: self.races_published + 1]
        self._published = slice(self._race_rows[-1])

    def entries(self, since: int | None = None) -> "pd.DataFrame":
        """All that is released, or all from the `day_index` `since`, a row an entry, by day, post time and number.

        The columns are `race_id`, `day_index`, `scheduled`, `number`, `horse_id`, `jockey_id`, `trainer_id` and every
        field under its key. Start fields describe the row's own run, and are NaN until their gate.
        """
        return tables.entries(self, since)

    def training(self, last: int | None = None) -> tuple["pd.DataFrame", Ints, Ints]:
        """`X, y, groups` for the starters of the `last` races with a result, or of all.

        `X` has the columns of the environment's `frame`, as they stood at each race's own card gate. `y` is 1 for a
        winner, and `groups` numbers the races from 0.
        """
        return tables.training(self, last)

    @cached_property
    def columns(self) -> Columns:
        return self._columns or Columns(self.catalogue)

    @cached_property
    def today(self) -> Ints:
        """The races whose cards are out and results are not, by post time."""
        return np.arange(self.races_run, self.races_published)

    @cached_property
    def slots_today(self) -> tuple[Ints, Bools]:
        """Their rows, and the (R, N) mask of the slots that they fill."""
        return self._archive.slots(self.today)

    def at_card_of(self, race: int) -> "View":
        gate = self._archive.clock.card_gate(int(self._race_days()[race]))
        return self if gate == self._now else View(self._archive, gate, self._origin, self._columns)

    def find(self, race_id: str) -> int | None:
        """The published race with this pseudonym."""
        try:
            wanted = np.int64(int(race_id[2:], 16))
        except (ValueError, OverflowError):
            return None
        by_id = self._index.races_by_id
        race = int(by_id[self._index.race_id.searchsorted(wanted, sorter=by_id) % len(by_id)])
        return race if race < self.races_published and self.race_ids([race]) == [race_id] else None

    def pages(self, end: int) -> Ints:
        """The scheduled races among the first `end`, by day, venue and race number. `end` must close a day."""
        # Pages are not sorted within a day, but a search for a day's edge never needs them to be.
        return self._index.pages[: self._index.pages.searchsorted(min(end, self.races_published))]

    def races_before(self, day_index: int) -> int:
        return int(self._race_days().searchsorted(self._origin + day_index))

    def race_pseudonyms(self, races: Any) -> Ints:
        return self._index.race_id[: self.races_published][races]

    def race_ids(self, races: Any) -> list[str]:
        return spell_all("race", self.race_pseudonyms(races))

    def day_index(self, races: Any) -> Ints:
        return self._race_days().take(races) - self._origin

    def decided(self, races: Ints) -> Bools:
        """Whether a winner has been published."""
        return self._index.race_decided[races] & (races < self.races_run)

    def has_result(self, race: int) -> bool:
        """Whether anyone is known to have finished or failed to. A race known by one horse's start has no winner."""
        return bool(started(self.fact("abnormal", self.rows(race))).any())

    def rows(self, race: int) -> Ints:
        return np.arange(self._race_rows[race], self._race_rows[race + 1])

    def rows_of(self, races: Ints) -> Ints:
        return rows_between(self._race_rows[races], self._race_rows[races + 1])

    def race_of(self, rows: Ints) -> Ints:
        return self._index.entry_race[self._published].take(rows)

    def numbers(self, rows: Ints) -> Ints:
        return self._index.entry_number[self._published][rows]

    def ids(self, rows: Ints) -> Ints:
        """The pseudonyms of horse, jockey and trainer, 0 where unknown."""
        return self._index.entry_ids[self._published].take(rows, axis=0)

    def announced_cancelled(self, rows: Ints) -> Bools:
        return self._index.entry_cancelled[self._published][rows]

    def pseudonyms(self, values: Floats) -> Ints:
        """What the values of an identity field stand for, 0 where unknown."""
        known = values == values
        return self._index.identities[np.where(known, values, 0).astype(np.intp)] * known

    def short_pseudonyms(self, values: Floats) -> Floats:
        """The same as `cards` holds them, NaN where unknown."""
        return self._archive.short_identities.take(np.fmax(values, -1).astype(np.intp))

    def held(self, group: Group) -> Ints:
        """Which of the group's fields are the columns of `stored`."""
        return self._archive.held[group]

    def stored(self, group: Group, places: Ints, reviewed: Ints | int | None = None) -> Floats:
        """The stored fields of races (for the race group) or rows, NaN where unknown or not released.

        `reviewed` moves the review gate back to that many races, for all rows or for each.
        """
        end = self.races_published if group == "race" else self._published.stop
        values = self._archive.values[group][:end].take(places, axis=0)
        if group == "start":
            reviewed = self.races_reviewed if reviewed is None else np.minimum(reviewed, self.races_reviewed)
            if (early := (places >= self._race_rows[reviewed]).nonzero()[0]).size:
                values[early[:, None], self._archive.review_columns] = np.nan
                values[places >= self._race_rows[self.races_run]] = np.nan
        return values

    def facts(self, group: Group, places: Ints) -> Floats:
        """The same, with a column for every field of the group."""
        values = np.full((len(places), len(self.catalogue.groups[group])), np.nan)
        values[:, self.held(group)] = self.stored(group, places)
        return values

    def spelled(self, group: Group, places: Ints) -> tuple[list[Values], list[Missing]]:
        """The same as replies show them, and why each null is null."""
        reviewed = places < self._race_rows[self.races_reviewed] if group == "start" else True
        return self._archive.speller(group).spell(self.stored(group, places), reviewed)

    def fact(self, key: str, places: Ints) -> Floats:
        """One field."""
        group = self.catalogue[key].group
        found = np.flatnonzero(self.held(group) == self.catalogue.position(key))
        if not found.size:
            return np.full(len(places), np.nan)
        if group == "race":
            return self._archive.values[group][: self.races_published, found[0]][places]
        return self.stored(group, places)[:, found[0]]

    def earlier_starts(self, rows: Ints, most: int) -> tuple[Ints, Bools]:
        """(rows, most): the rows of each horse's latest starts on earlier days, newest first, and which exist.

        Row 0 stands in for one that does not.
        """
        span = self._index.career_span[self._published].take(rows, axis=0)
        places = span[:, 1:] - np.arange(1, most + 1)
        exists = places >= span[:, :1]
        careers = self._index.careers
        return careers.take(places, mode="clip") * exists if len(careers) else 0 * places, exists

    def career(self, row: int) -> Ints:
        """All of one horse's starts on earlier days, oldest first."""
        first, end = self._index.career_span[self._published][row]
        return self._index.careers[first:end]

    def reviewed_at_card(self, races: Ints) -> Ints:
        """How many races had been reviewed when each of these had its card published."""
        return self._archive.reviewed_at_card[: self.races_published].take(races)

    def outcome(self, rows: Ints, filled: Bools) -> Outcome:
        """Of the day that has these slots."""
        # `finish` and `abnormal` are the first two columns of every archive.
        values = self._archive.values["start"][: self._race_rows[self.races_run]].take(rows, axis=0)
        outcome = Outcome(np.zeros(self.shape, np.int64), np.zeros(self.shape, bool))
        outcome.finish[filled] = np.fmax(values[:, 0], 0)
        outcome.starters[filled] = started(values[:, 1].copy()) & self._index.race_decided.take(self.race_of(rows))
        return outcome

    def _race_days(self) -> Ints:
        return self._index.race_day[: self.races_published]
