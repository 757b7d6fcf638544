"""The simulated world's horses: what each is born with, and where its career stands.

Talents are in units of strength, which is the logarithm of a runner's weight in the chances of winning.
"""

import numpy as np
from numpy.random import Generator

from jockey_env.archive.codes import DIRT, TURF
from jockey_env.arrays import Ints
from jockey_env.sources.world.draws import Values, blurred, pick
from jockey_env.sources.world.people import DAMSIRE_YEARS, People, Roster

FOALS_A_YEAR = 4750
OLDEST = 9
MALE, FEMALE, GELDING = 1, 2, 3
NEWCOMER, MAIDEN, ONE_WIN, TWO_WINS, THREE_WINS, OPEN = range(6)
FORM_SD = 0.4


class Horses:
    """Every horse that will race, with an array for each talent."""

    def __init__(self, rng: Generator, people: People, first_crop: int, last_crop: int) -> None:
        self.crop = np.repeat(np.arange(first_crop, last_crop + 1), FOALS_A_YEAR)
        self.count = count = len(self.crop)
        year = self.crop - people.first_year
        self.new_year = (self.crop - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(np.int64)
        self.born = self.new_year + rng.triangular(15, 90, 160, count).astype(int)
        self.female = rng.random(count) < 0.44

        sire_seat, damsire_seat = (_patronised(rng, people.sires, at, 0.9) for at in (year, year - DAMSIRE_YEARS))
        self.sire = people.sires.who[year, sire_seat]
        self.damsire = people.sires.who[year - DAMSIRE_YEARS, damsire_seat]
        self.stable = _patronised(rng, people.trainers, year + 2, 0.2)
        breeding = 0.4 * people.sires.merit[year, sire_seat]
        breeding += 0.2 * people.sires.merit[year - DAMSIRE_YEARS, damsire_seat]
        # Good stables are sent good horses.
        promise = breeding + 0.55 * people.trainers.standing[year + 2, self.stable]
        self.ability = blurred(rng, promise - promise.mean() - 0.4 * self.female, 1.45)

        self.dirt_liking = 0.33 * self._inherited(rng, people.sire_dirt)
        self.best_log_distance = np.log(1620) + 0.17 * self._inherited(rng, people.sire_stamina)
        self.mud_liking, self.jumping, self.early_speed, self.keenness_at_work = rng.standard_normal((4, count))
        self.peak_age_days = rng.normal(4.3 * 365, 200, count)
        self.slow_start_chance = rng.beta(1.3, 7, count)
        self.hoof = pick(rng, {1: 1, 2: 3, 3: 8, 4: 3, 5: 1}, count)
        """From small and upright to large and flat, which slips on wet turf."""
        self.frame_kg = blurred(rng, 482 - 24 * self.female + 4 * self.ability + 12 * self.dirt_liking, 25)

    def _inherited(self, rng: Generator, trait: Values) -> Values:
        pedigree = 0.6 * trait[self.sire] + 0.3 * trait[self.damsire]
        return blurred(rng, pedigree - pedigree.mean(), 0.75)


class Careers:
    """Where each horse's career stands. It begins with older horses already spread over the classes."""

    def __init__(self, rng: Generator, horses: Horses, year: int) -> None:
        count, age = horses.count, year - horses.crop
        shown = blurred(rng, horses.ability, 0.8)
        self.retired = (age > 3) & (shown < 0.8 * age - 2)
        self.level = np.where(age > 3, np.clip((0.7 * shown).astype(int) + 1, ONE_WIN, OPEN), NEWCOMER)
        self.surface = np.where(blurred(rng, horses.dirt_liking, 0.33) > -0.08, DIRT, TURF)
        self.sex = np.where(horses.female, FEMALE, MALE)
        self.form = FORM_SD * rng.standard_normal(count)
        # Debuts run from June at two to spring at three.
        self.ready_day = horses.new_year + 2 * 365 + rng.triangular(152, 225, 480, count).astype(int)
        self.stabled_day = self.ready_day - rng.integers(25, 60, count)
        self.entered_day = self.stabled_day.copy()
        self.last_start_day, self.last_body_weight, self.rest_reason = np.full((3, count), np.nan)
        self.last_jockey = np.full(count, -1)
        self.starts, self.slow_starts, self.starts_since_stabling, self.class_drop = np.zeros((4, count), int)
        self.earned_prize, self.class_prize = np.zeros((2, count))
        self.wears_blinkers, self.has_worn_blinkers = np.zeros((2, count), bool)


def _patronised(rng: Generator, roster: Roster, year: Ints, eagerness: float) -> Ints:
    """A seat for each foal, the better regarded being chosen more often."""
    demand = np.exp(eagerness * roster.standing)
    steps = (demand / demand.sum(axis=1, keepdims=True)).cumsum()
    return steps.searchsorted(year + rng.random(len(year))) % roster.seats
