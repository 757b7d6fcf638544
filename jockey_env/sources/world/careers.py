"""What results and the seasons do to a simulated horse: prizes, promotion, rest and retirement."""

import numpy as np
from numpy.random import Generator

from jockey_env.archive import codes
from jockey_env.archive.codes import DIRT, JUMPS, TURF
from jockey_env.arrays import Bools, Ints
from jockey_env.sources.world.calendar import Week
from jockey_env.sources.world.draws import happens, pick
from jockey_env.sources.world.horses import (
    GELDING,
    MAIDEN,
    MALE,
    OLDEST,
    ONE_WIN,
    OPEN,
    THREE_WINS,
    TWO_WINS,
    Careers,
    Horses,
)
from jockey_env.sources.world.programme import AGE_3, Entries
from jockey_env.sources.world.results import Results
from jockey_env.sources.world.runners import Runners

# In 10,000 yen, by level.
_FIRST_PRIZE = np.array([700, 520, 780, 1300, 1800, 2400])
_CLASS_PRIZE = np.array([400, 400, 500, 600, 900, 1200])
_PRIZE_SHARES = np.array([0, 1, 0.4, 0.25, 0.15, 0.1, 0])
_GRADE_FACTOR = np.array([1, 6, 2.5, 1.7, 1])
_FARM_REST, _INJURIES = 1, {2: 5, 3: 2, 4: 1, 7: 1}


def turn_season(rng: Generator, week: Week, horses: Horses, careers: Careers) -> None:
    """In June some four-year-olds drop a class. In September maiden races for three-year-olds end."""
    if week.saturday.day > 7 or week.saturday.month not in (6, 9):
        return
    age, flat, lot = week.saturday.year - horses.crop, careers.surface != JUMPS, rng.random(horses.count)
    if week.saturday.month == 6:
        drops = (age == 4) & flat & np.isin(careers.level, (TWO_WINS, THREE_WINS)) & (lot < 0.2)
        careers.level -= drops
        careers.class_drop = drops.astype(int)
        careers.retired |= age > OLDEST
    else:
        winless = (age >= 3) & flat & (careers.level <= MAIDEN)
        careers.retired |= winless & (lot > np.where(careers.earned_prize > 200, 0.5, 0.06))
        careers.level[winless] = ONE_WIN


def record(
    rng: Generator, entries: Entries, runners: Runners, results: Results, horses: Horses, careers: Careers
) -> None:
    # A run beyond expectations brings a horse on, so part of good luck lasts. Bad luck is forgiven.
    careers.form[entries.horse] = runners.form + 0.8 * (results.finish > 0) * (np.clip(results.luck, 0, 3) - 0.75)
    careers.entered_day[entries.horse] = entries.day
    _note_start(entries, runners, results, careers)
    _award(entries, results, careers)
    badly_beaten = results.starter & ~(results.finish <= np.maximum(5, entries.races.size / 2))
    _rest(rng, entries, results, careers, badly_beaten)
    _change_surface(rng, entries.horse[badly_beaten], horses, careers)
    _retire(rng, entries, runners, results, careers, badly_beaten)


def _note_start(entries: Entries, runners: Runners, results: Results, careers: Careers) -> None:
    ran = results.starter
    horse = entries.horse[ran]
    careers.starts[horse] += 1
    careers.starts_since_stabling[horse] += 1
    careers.slow_starts[horse] += results.slow_start[ran]
    careers.last_start_day[horse] = entries.day[ran]
    careers.last_body_weight[horse] = runners.body_weight[ran]
    careers.last_jockey[horse] = runners.jockey[ran]
    careers.wears_blinkers[horse] = runners.blinkers[ran] > 0
    careers.has_worn_blinkers[horse] |= careers.wears_blinkers[horse]
    careers.rest_reason[horse] = np.nan
    careers.level[horse] = np.maximum(careers.level[horse], MAIDEN)


def _award(entries: Entries, results: Results, careers: Careers) -> None:
    share = _PRIZE_SHARES.take(np.fmax(results.finish, 0).astype(int), mode="clip")
    factor = _GRADE_FACTOR.take(np.fmax(entries.grade, 0).astype(int), mode="clip")
    careers.earned_prize[entries.horse] += np.round(_FIRST_PRIZE[entries.level] * factor * share)
    won = results.finish == 1
    winner, level = entries.horse[won], entries.level[won]
    careers.class_prize[winner] += np.round(_CLASS_PRIZE[level] * factor[won])
    step = 1 + ((level == OPEN) & (entries.age_class[won] <= AGE_3))
    careers.level[winner] = np.minimum(careers.level[winner] + step, OPEN)
    careers.class_drop[winner] = 0


def _rest(rng: Generator, entries: Entries, results: Results, careers: Careers, badly_beaten: Bools) -> None:
    """A horse stays in the stable, or goes to the farm: for a break, or for longer with an injury."""
    horse, count = entries.horse, len(entries)
    injured = happens(rng, np.where(results.abnormal > codes.FINISHED, 0.5, 0.035))
    tired = 0.22 + 0.04 * careers.starts_since_stabling[horse] + 0.08 * badly_beaten + 0.25 * (results.finish == 1)
    away = injured | happens(rng, tired)
    days = (np.where(injured, 220, 66) * rng.lognormal(0, 0.5, count)).astype(int)
    resting = horse[away]
    careers.ready_day[resting] = (entries.day + days)[away]
    careers.stabled_day[resting] = (entries.day + np.maximum(1, days - rng.integers(12, 30, count)))[away]
    careers.starts_since_stabling[resting] = 0
    careers.rest_reason[resting] = np.where(injured, pick(rng, _INJURIES, count), _FARM_REST)[away]
    careers.sex[horse[away & badly_beaten & (careers.sex[horse] == MALE) & (rng.random(count) < 0.06)]] = GELDING


def _change_surface(rng: Generator, horse: Ints, horses: Horses, careers: Careers) -> None:
    surface = careers.surface[horse]
    misplaced = np.where(surface == TURF, 1, -1) * horses.dirt_liking[horse]
    changes = (surface != JUMPS) & happens(rng, np.clip(0.33 + 0.5 * misplaced, 0.03, 0.7))
    careers.surface[horse[changes]] = TURF + DIRT - surface[changes]


def _retire(
    rng: Generator, entries: Entries, runners: Runners, results: Results, careers: Careers, badly_beaten: Bools
) -> None:
    """Of those that are done with the flat, some go jumping."""
    horse = entries.horse
    years = runners.age_days / 365
    hopeless = np.where(entries.level <= MAIDEN, 0.135, 0.085) + 0.035 * np.maximum(years - 4, 0)
    chance = 0.005 + 0.02 * np.maximum(years - 5, 0) + badly_beaten * hopeless
    done = happens(rng, chance + 0.4 * (results.abnormal == codes.DID_NOT_FINISH))
    jumps = done & (years > 3.2) & (entries.surface != JUMPS) & (rng.random(len(horse)) < 0.11)
    careers.retired[horse[done & ~jumps]] = True
    careers.surface[horse[jumps]] = JUMPS
    careers.level[horse[jumps]] = MAIDEN
    careers.class_drop[horse[jumps]] = 0
