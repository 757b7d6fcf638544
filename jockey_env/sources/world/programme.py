"""A week's races in the simulated world, framed to suit the horses that are ready to run."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from jockey_env.archive.codes import DIRT, JUMPS, TURF
from jockey_env.arrays import Bools, Ints
from jockey_env.sources.world.calendar import RACES_A_MEETING, Calendar, Week
from jockey_env.sources.world.draws import Races, Values, blurred, pick
from jockey_env.sources.world.horses import MAIDEN, NEWCOMER, ONE_WIN, OPEN, Careers, Horses

AGE_2, AGE_3, AGE_3_UP, AGE_4_UP, JUMPERS = 11, 12, 13, 14, 20
_DIVISIONS = (JUMPERS + 1, OPEN + 1, JUMPS + 1)
"""A division is an age class, a level and a surface."""
_STALLS = np.array([0, 18, 16, 14])
_DISTANCES: dict[int, dict[int, float]] = {
    TURF: {1200: 20, 1400: 10, 1600: 20, 1800: 18, 2000: 20, 2200: 5, 2400: 4, 2600: 2.5, 3000: 0.5},
    DIRT: {1000: 5, 1200: 20, 1400: 18, 1600: 7, 1700: 12, 1800: 30, 1900: 3, 2100: 4, 2400: 1},
    JUMPS: {2800: 4, 3000: 3, 3300: 2, 3900: 0.5},
}


@dataclass(frozen=True)
class Entries:
    """A value for each of a week's entries, race after race, by runner number."""

    races: Races
    horse: Ints
    meeting: Ints
    day: Ints
    venue: Ints
    race_number: Ints
    age_class: Ints
    level: Ints
    surface: Ints
    distance: Ints
    grade: Values
    """NaN for an ordinary race."""
    handicap: Bools

    def __len__(self) -> int:
        return len(self.horse)


def take_entries(rng: Generator, week: Week, calendar: Calendar, horses: Horses, careers: Careers) -> Entries:
    in_training = np.flatnonzero(~careers.retired & ((careers.starts > 0) | (careers.ready_day <= week.day)))
    eagerness = _eagerness(week, careers, in_training)
    wanted = _division(rng, week, horses, careers, in_training)
    division = _frame_races(rng, wanted, eagerness, RACES_A_MEETING * len(week.meetings))
    age_class, level, surface = np.unravel_index(division, _DIVISIONS)
    races = Races(_field_sizes(rng, surface))
    distance = _distances(rng, division, surface)

    horse = in_training[_first_in_line(rng, wanted, eagerness, division[races.race])]
    # Within a division, sprinters go to its shortest race and stayers to its longest.
    horse = horse[np.argsort(10 * division[races.race] + blurred(rng, horses.best_log_distance[horse], 0.07))]
    horse = horse[races.order(rng.random(len(horse)))]

    # The better races are run later in the day.
    late, meeting = np.divmod(np.argsort(np.argsort(blurred(rng, level, 0.8))), len(week.meetings))
    meeting += week.meetings.start
    grade = _grades(rng, level)
    handicap = (age_class >= AGE_3_UP) & (level > ONE_WIN) & (grade > 2) & (rng.random(races.count) < 0.3)
    of_race: list[Values] = [meeting, calendar.day[meeting], calendar.venue[meeting], late + 1]
    of_race += [age_class, level, surface, distance, grade, handicap]
    return Entries(races, horse, *(each[races.race] for each in of_race))


def _eagerness(week: Week, careers: Careers, horse: Ints) -> Values:
    """How likely each horse is to be entered. One that is not ready runs only if a race cannot be filled otherwise."""
    ran_last_week = careers.entered_day[horse] >= week.day - 7
    ran_the_week_before = careers.entered_day[horse] >= week.day - 14
    return np.select([careers.ready_day[horse] > week.day, ran_last_week, ran_the_week_before], [1e-4, 0.12, 0.6], 1)


def _division(rng: Generator, week: Week, horses: Horses, careers: Careers, horse: Ints) -> Ints:
    age, level, surface = week.saturday.year - horses.crop[horse], careers.level[horse], careers.surface[horse]
    month = week.saturday.month
    if month < 6:
        age_class = np.where(age <= 3, AGE_3, AGE_4_UP)
    else:
        age_class = np.select([age <= 2, level <= MAIDEN], [AGE_2, AGE_3], AGE_3_UP)
    if month > 2:
        level = np.where((age > 2) & (level == NEWCOMER), MAIDEN, level)
    # The young have no middle classes, and a single win may take them into open company.
    ambitious = (level > ONE_WIN) | (level == ONE_WIN) & (surface == TURF) & (rng.random(len(horse)) < 0.35)
    level = np.where((age_class <= AGE_3) & ambitious, OPEN, level)
    jumper = surface == JUMPS
    level = np.where(jumper & (level > MAIDEN), OPEN, level)
    return np.ravel_multi_index((np.where(jumper, JUMPERS, age_class), level, surface), _DIVISIONS)


def _frame_races(rng: Generator, wanted: Ints, eagerness: Values, count: int) -> Ints:
    """The division of each race, in order. Races are shared out by demand, as seats are by highest averages."""
    demand, fields = np.bincount(wanted, eagerness), np.bincount(wanted) // _STALLS.max()
    possible = Races(fields)
    claim = demand[possible.race] / (possible.slot + rng.uniform(0.1, 0.9, len(fields))[possible.race])
    return np.sort(possible.race[np.argsort(-claim)[:count]])


def _first_in_line(rng: Generator, wanted: Ints, eagerness: Values, seats: Ints) -> Ints:
    """Who takes each seat, given the seats' divisions in order."""
    wait = rng.exponential(size=len(wanted)) / eagerness
    line = np.argsort(wanted + wait / (1 + wait))
    return line[wanted[line].searchsorted(seats) + np.arange(len(seats)) - seats.searchsorted(seats)]


def _field_sizes(rng: Generator, surface: Ints) -> Ints:
    stalls = np.where((surface == TURF) & (rng.random(len(surface)) < 0.45), 16, _STALLS[surface])
    declared = np.round(rng.normal(np.array([0, 14.1, 15.4, 12.2])[surface], 3.7)).astype(int)
    return np.clip(np.where(declared < 7, 12 - declared, declared), 5, stalls)


def _distances(rng: Generator, division: Ints, surface: Ints) -> Ints:
    """Each division's races, from the shortest to the longest."""
    distance = np.choose(surface - 1, [pick(rng, shares, len(surface)) for shares in _DISTANCES.values()])
    return distance[np.lexsort([distance, division])]


def _grades(rng: Generator, level: Ints) -> Values:
    special = rng.random(len(level)) < np.array([0, 0, 0.2, 0.65, 1, 1])[level]
    return np.where(
        level == OPEN, pick(rng, {1: 8, 2: 13, 3: 24, 5: 35, 6: 20}, len(level)), np.where(special, 5, np.nan)
    )
