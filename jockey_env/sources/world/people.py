"""The simulated world's jockeys, trainers and sires."""

import numpy as np
from numpy.random import Generator

from jockey_env.arrays import Ints
from jockey_env.sources.world.draws import Table, Values, blurred, drift, known

DAMSIRE_YEARS = 10
"""How much earlier than a horse's sire its damsire stood at stud."""


class Roster:
    """A profession's seats, as (years, seats) arrays. A newcomer takes the seat of one who leaves."""

    def __init__(self, rng: Generator, years: int, seats: int, turnover: float, unsteadiness: float) -> None:
        arrives = rng.random((years, seats)) < turnover
        arrives[0] = True
        year = np.arange(years)[:, None]
        arrived = np.maximum.accumulate(arrives * year)
        self.seats = seats
        self.who: Values = arrived * seats + np.arange(seats)
        self.experience: Values = year - arrived + 10 * (arrived == 0)
        talent = rng.standard_normal(years * seats)[self.who]
        self.merit: Values = np.sqrt(1 - unsteadiness**2) * talent + unsteadiness * drift(rng, years, seats, 0.7)
        self.standing: Values = blurred(rng, self.merit, 0.4)
        """What owners make of that merit."""


class People:
    """The three rosters, from `first_year`, and the record of each sire's runners."""

    def __init__(self, rng: Generator, first_year: int, last_year: int) -> None:
        self.first_year = first_year - DAMSIRE_YEARS
        years = last_year - self.first_year + 1
        self.jockeys = Roster(rng, years, 160, turnover=0.06, unsteadiness=0.45)
        self.trainers = Roster(rng, years, 200, turnover=0.04, unsteadiness=0.45)
        self.sires = Roster(rng, years, 150, turnover=0.1, unsteadiness=0)
        self.sire_dirt, self.sire_stamina = rng.standard_normal((2, self.sires.who.size))
        self.progeny = {role: Progeny(self.sires.who.size) for role in ("sire", "damsire")}


class Progeny:
    """Running totals of the results of each sire's runners, by surface code."""

    def __init__(self, sires: int) -> None:
        self._starts, self._top2 = np.zeros((2, sires, 4))
        self._top2_metres = np.zeros(sires)

    def add(self, sire: Ints, surface: Ints, distance: Ints, finish: Values) -> None:
        top2 = (finish <= 2) & (surface < 3)
        np.add.at(self._starts, (sire, surface), 1.0)
        np.add.at(self._top2, (sire[top2], surface[top2]), 1.0)
        np.add.at(self._top2_metres, sire[top2], distance[top2].astype(float))

    def card(self, role: str, sire: Ints) -> Table:
        starts, top2 = self._starts.take(sire, axis=0), self._top2.take(sire, axis=0)
        percent = np.round(100 * top2 / known(starts > 0, starts))
        placings = top2[:, 1] + top2[:, 2]
        return {
            f"{role}_id": sire,
            f"{role}_turf_top2": percent[:, 1],
            f"{role}_dirt_top2": percent[:, 2],
            f"{role}_average_distance": np.round(self._top2_metres[sire] / known(placings > 0, placings)),
        }
