"""The simulated world's cards. They are written before the races are run, so they cannot know of the results."""

import numpy as np
from numpy.random import Generator

from jockey_env.archive.codes import JUMPS, TURF
from jockey_env.arrays import Ints
from jockey_env.sources.world.calendar import Calendar
from jockey_env.sources.world.draws import Races, Table, Values, blurred, graded, happens, known, pick
from jockey_env.sources.world.horses import MAIDEN, OPEN, Careers, Horses
from jockey_env.sources.world.programme import AGE_3_UP, Entries
from jockey_env.sources.world.runners import Runners

_CONDITION = np.array([1, 3, 5, 10, 16, 20])
_LEFT_HANDED, _TWO_LOOPS = (4, 5, 7), (4, 6, 8, 9)
_BRACKETS = 8
_ALL_OUT, _PUSHED, _ON_THE_BRIDLE = 1, 2, 3


def race_fields(calendar: Calendar, entries: Entries) -> Table:
    outer = np.isin(entries.venue, _TWO_LOOPS) & (entries.surface == TURF) & (entries.distance % 400 != 0)
    set_weights = (entries.level == OPEN) & (entries.age_class >= AGE_3_UP) & (entries.grade != 1)
    return {
        "race_number": entries.race_number,
        "post_minute": 565 + 32 * entries.race_number + 10 * calendar.circuit[entries.meeting],
        "venue": entries.venue,
        "distance": entries.distance,
        "surface": entries.surface,
        "direction": 1 + np.isin(entries.venue, _LEFT_HANDED),
        "course_layout": 1 + outer,
        "age_class": entries.age_class,
        "condition": _CONDITION[entries.level],
        "weight_rule": np.select([entries.handicap, set_weights, entries.level <= MAIDEN], [1, 2, 3], 4),
        "grade": entries.grade,
        **{name: values[entries.meeting] for name, values in calendar.card.items()},
    }


def runner_fields(rng: Generator, entries: Entries, runners: Runners, horses: Horses, careers: Careers) -> Table:
    horse, count = entries.horse, len(entries)
    # Runners in graded races are weighed in the week, and so are some others.
    weighed = (entries.grade <= 3) | (rng.random(count) < 0.1)
    weight = known(weighed, runners.body_weight + 2 * rng.integers(-1, 4, count))
    starts = careers.starts[horse]
    return {
        "number": entries.races.slot + 1,
        "horse_id": horse,
        "jockey_id": runners.jockey,
        "trainer_id": runners.trainer,
        "carried_weight_tenths_kg": 10 * runners.carried_kg,
        "draw": _bracket(entries.races),
        "sex": careers.sex[horse],
        "blinkers": runners.blinkers,
        "layoff_weeks": runners.layoff_weeks,
        "card_body_weight": weight,
        "card_body_weight_change": weight - careers.last_body_weight[horse],
        "transport": runners.transport,
        "earned_prize": careers.earned_prize[horse],
        "class_prize": careers.class_prize[horse],
        "starts_since_stabling": careers.starts_since_stabling[horse] + 1,
        "days_since_stabling": np.maximum(1, entries.day - careers.stabled_day[horse]),
        "age_days": runners.age_days,
        "class_drop": careers.class_drop[horse],
        "rest_reason": careers.rest_reason[horse],
        "hoof_code": known(horse % 10 > 0, horses.hoof[horse]),
        "late_start_rate": np.round(100 * careers.slow_starts[horse] / known(starts > 0, starts)),
    }


def workout_fields(rng: Generator, entries: Entries, runners: Runners, horses: Horses) -> Table:
    """A gallop's times depend on its course and effort as much as on the horse."""
    count = len(entries)
    sharpness = 0.5 * runners.power + 0.4 * runners.fitness + 0.35 * horses.keenness_at_work[entries.horse]
    hill = happens(rng, np.where(horses.stable[entries.horse] % 2, 0.65, 0.35))
    effort = pick(rng, {_ALL_OUT: 25, _PUSHED: 20, _ON_THE_BRIDLE: 55}, count)
    furlongs = np.where(hill, 4, rng.integers(5, 7, count))
    slowness = 1.5 * effort + 2 * hill - 3.5 * sharpness
    ease = blurred(rng, sharpness - 0.4 * entries.level, 1)
    gallop = {
        "furlongs": furlongs,
        "early_time": np.round(blurred(rng, 146 + 0.7 * slowness, 6)),
        "middle_time": np.round(blurred(rng, 132 + slowness, 4)),
        "late_time": np.round(blurred(rng, 121 + slowness, 2.5)),
        "effort": effort,
        "urging": np.where(effort == _ON_THE_BRIDLE, 1 + (ease > 0), np.where(ease < -1, 5, 5 * effort - 1)),
        "rider_role": np.where(happens(rng, 0.2 + 0.1 * (ease > 0)), 3, pick(rng, {1: 80, 2: 4, 4: 10, 5: 6}, count)),
    }
    timed = happens(rng, np.where(runners.layoff_weeks == 0, 0.4, 0.985))
    partnered = timed & (rng.random(count) < 0.55)
    return {
        **{name: known(timed, values) for name, values in gallop.items()},
        **{name: known(partnered, values) for name, values in _partner(rng, entries, sharpness, effort).items()},
        "course_type": timed * np.where(entries.surface == JUMPS, 5, np.where(rng.random(count) < 0.3, 3, 2 - hill)),
        "distance_type": timed * (7 - furlongs),
    }


def _partner(rng: Generator, entries: Entries, sharpness: Values, effort: Ints) -> Table:
    count = len(entries)
    level = np.clip(entries.level + rng.integers(-1, 3, count), 0, OPEN)
    partner_effort = np.where(rng.random(count) < 0.6, effort, rng.integers(1, 4, count))
    lead = blurred(rng, sharpness - 0.4 * level + 0.4 * (partner_effort - effort), 0.8)
    return {
        "partner_result": graded(-lead, -0.3, 1.1),
        "partner_class": _CONDITION[level],
        "partner_age": np.where(level <= MAIDEN, rng.integers(2, 4, count), rng.integers(3, 7, count)),
        "partner_effort": partner_effort,
    }


def _bracket(races: Races) -> Ints:
    """Eight brackets share the runners, and the outer ones take those left over."""
    each, left_over = np.divmod(np.maximum(races.size, _BRACKETS), _BRACKETS)
    inner = _BRACKETS - left_over
    beyond = races.slot - inner * each
    return 1 + np.where(beyond < 0, races.slot // each, inner + beyond // (each + 1))
