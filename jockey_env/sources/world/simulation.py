"""The simulated world, run week by week."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from jockey_env.archive.catalogue import IDENTITIES
from jockey_env.archive.manifest import WITHHELD
from jockey_env.sources.world.calendar import LAST_DAY, RACES_A_MEETING, Calendar, Week, weeks_in
from jockey_env.sources.world.cards import race_fields, runner_fields, workout_fields
from jockey_env.sources.world.careers import record, turn_season
from jockey_env.sources.world.draws import Table
from jockey_env.sources.world.horses import OLDEST, Careers, Horses
from jockey_env.sources.world.markets import withheld_fields
from jockey_env.sources.world.people import People
from jockey_env.sources.world.programme import Entries, take_entries
from jockey_env.sources.world.results import Results, run
from jockey_env.sources.world.reviews import start_fields
from jockey_env.sources.world.runners import Runners, prepare
from jockey_env.sources.world.strength import Strength, assess

_UNRECORDED_YEARS = 4
"""Racing before the archive begins, which lets the classes fill as they will stay."""
_EXACT = {*WITHHELD, *IDENTITIES, "sire_id", "damsire_id", "race_id", "date"}
"""All other columns hold small whole numbers, so float32 halves their memory and loses nothing."""


def simulate(seed: int, years: int, track: Callable[[Sequence[Week]], Iterable[Week]] = iter) -> pd.DataFrame:
    """A table of entries for `write_archive`. `track` may follow the weeks as they pass."""
    world = World(seed, years + _UNRECORDED_YEARS)
    first_day = world.calendar.weeks[-weeks_in(years)].day
    tables = [world.race(week, recorded=week.day >= first_day) for week in track(world.calendar.weeks)]
    tables = list(filter(None, tables))
    columns = {name: np.concatenate([table.pop(name) for table in tables]) for name in list(tables[0])}
    return pd.DataFrame(columns, copy=False)


class World:
    def __init__(self, seed: int, years: int) -> None:
        # What is written about a race has its own stream, so a change to a description changes no result.
        self._rng, self._telling = np.random.default_rng(seed).spawn(2)
        first_year = LAST_DAY.year - years
        self.calendar = Calendar(self._rng, years)
        self._people = People(self._rng, first_year - OLDEST, LAST_DAY.year)
        self._horses = Horses(self._rng, self._people, first_year - OLDEST, LAST_DAY.year - 2)
        self._careers = Careers(self._rng, self._horses, first_year)
        self._sires = {"sire": self._horses.sire, "damsire": self._horses.damsire}

    def race(self, week: Week, recorded: bool) -> Table:
        rng, calendar, horses, careers = self._rng, self.calendar, self._horses, self._careers
        turn_season(rng, week, horses, careers)
        entries = take_entries(rng, week, calendar, horses, careers)
        runners = prepare(rng, week, calendar, entries, self._people, horses, careers)
        table = self._cards(entries, runners) if recorded else {}
        strength = assess(rng, calendar, entries, runners, horses, careers)
        results = run(rng, calendar, entries, strength, horses)
        if recorded:
            table |= self._reports(entries, runners, strength, results)
        record(rng, entries, runners, results, horses, careers)
        self._credit_sires(entries, results)
        return {name: values if name in _EXACT else values.astype(np.float32) for name, values in table.items()}

    def _cards(self, entries: Entries, runners: Runners) -> Table:
        table = {
            "race_id": entries.meeting * RACES_A_MEETING + entries.race_number,
            "date": entries.day.astype("datetime64[D]"),
            **race_fields(self.calendar, entries),
            **runner_fields(self._telling, entries, runners, self._horses, self._careers),
            **workout_fields(self._telling, entries, runners, self._horses),
        }
        for role, sire in self._sires.items():
            table |= self._people.progeny[role].card(role, sire[entries.horse])
        return table

    def _reports(self, entries: Entries, runners: Runners, strength: Strength, results: Results) -> Table:
        return {
            **start_fields(self._telling, entries, runners, strength, results, self._horses, self._careers),
            **withheld_fields(self._telling, entries.races, strength, results),
        }

    def _credit_sires(self, entries: Entries, results: Results) -> None:
        ran = results.starter
        for role, sire in self._sires.items():
            self._people.progeny[role].add(
                sire[entries.horse[ran]], entries.surface[ran], entries.distance[ran], results.finish[ran]
            )
