"""How the simulated world's runners come to a race: in what form, with what weight, and under which jockey."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from jockey_env.archive.codes import JUMPS
from jockey_env.arrays import Bools, Ints
from jockey_env.sources.world.calendar import Calendar, Week
from jockey_env.sources.world.draws import Values, blurred, happens, known
from jockey_env.sources.world.horses import FORM_SD, Careers, Horses
from jockey_env.sources.world.people import People
from jockey_env.sources.world.programme import AGE_2, AGE_3, Entries

FIRST_TIME, BACK_ON, STILL_WORN = 1, 2, 3
STAYING, USUAL_TRIP, LONG_TRIP, RAN_LAST_WEEK = 1, 2, 3, 4
_FORM_DAYS = 280
_APPRENTICE_YEARS = 3


@dataclass(frozen=True)
class Runners:
    """A value for each of a week's entries."""

    form: Values
    power: Values
    """Ability at today's age, in today's form."""
    fitness: Values
    """For this race alone, with an SD of 1. Workouts hint at it."""
    layoff_weeks: Values
    age_days: Ints
    excess_kg: Values
    body_weight: Values
    blinkers: Values
    transport: Ints
    carried_kg: Values
    jockey: Ints
    jockey_merit: Values
    trainer: Ints
    trainer_merit: Values


def prepare(
    rng: Generator, week: Week, calendar: Calendar, entries: Entries, people: People, horses: Horses, careers: Careers
) -> Runners:
    horse, year = entries.horse, week.saturday.year - people.first_year
    memory = np.exp((careers.entered_day[horse] - entries.day) / _FORM_DAYS)
    form = blurred(rng, memory * careers.form[horse], FORM_SD * np.sqrt(1 - memory**2))
    age_days = entries.day - horses.born[horse]
    power = horses.ability[horse] + form + _maturity((age_days - horses.peak_age_days[horse]) / 365)
    repute = entries.races.centred(blurred(rng, power, 1.0))
    seat = _book_jockeys(rng, week, calendar, entries, people, repute, careers.last_jockey[horse])
    layoff_weeks = np.ceil((week.day - careers.last_start_day[horse]) / 7) - 1
    excess_kg = blurred(rng, 3.0 * (layoff_weeks > 8), 4)
    growth_kg = 9 * np.minimum(age_days / 365 - 4, 0.5)
    return Runners(
        form=form,
        power=power,
        fitness=rng.standard_normal(len(horse)),
        layoff_weeks=layoff_weeks,
        age_days=age_days,
        excess_kg=excess_kg,
        body_weight=2 * np.round((horses.frame_kg[horse] + growth_kg + excess_kg) / 2),
        blinkers=_blinkers(rng, careers, horse, form),
        transport=_transport(entries, calendar, horses.stable[horse], layoff_weeks),
        carried_kg=_carried_kg(entries, horses.female[horse], repute, people.jockeys.experience[year][seat]),
        jockey=people.jockeys.who[year][seat],
        jockey_merit=people.jockeys.merit[year][seat],
        trainer=people.trainers.who[year][horses.stable[horse]],
        trainer_merit=people.trainers.merit[year][horses.stable[horse]],
    )


def _maturity(years_past_peak: Values) -> Values:
    return np.where(years_past_peak < 0, -0.25 * years_past_peak**2, -0.5 * years_past_peak)


def _book_jockeys(
    rng: Generator, week: Week, calendar: Calendar, entries: Entries, people: People, repute: Values, last: Ints
) -> Ints:
    """Each runner's jockey, by seat. A jockey spends the weekend at one venue, and the best get the best mounts."""
    races, jockeys, year = entries.races, people.jockeys, week.saturday.year - people.first_year
    based = rng.permutation(jockeys.seats) % week.circuits
    circuit = calendar.circuit[entries.meeting]
    seat = last % jockeys.seats
    stays = (jockeys.who[year][seat] == last) & (based[seat] == circuit) & (rng.random(len(last)) < 0.8)
    # A jockey who rode two of the runners keeps one.
    _, once = np.unique(np.where(stays, races.race * jockeys.seats + seat, -1), return_index=True)
    kept = np.zeros_like(stays)
    kept[once] = stays[once]

    wait = rng.exponential(size=(races.count, jockeys.seats)) / np.exp(0.85 * jockeys.standing[year])
    wait[based != circuit[races.first, None]] = np.inf
    wait[races.race[kept], seat[kept]] = np.inf
    booked = np.argsort(wait)[races.race, races.slot]
    needed = races.slot < races.total(~kept)
    best_first = booked[races.order(np.where(needed, -jockeys.standing[year][booked], np.inf))]
    choice = races.rank(np.where(kept, np.inf, -blurred(rng, repute, 0.7)))
    return np.where(kept, seat, best_first[races.first[races.race] + choice])


def _blinkers(rng: Generator, careers: Careers, horse: Ints, form: Values) -> Values:
    """Trainers try them on a horse that has lost its form."""
    wore, tried = careers.wears_blinkers[horse], careers.has_worn_blinkers[horse]
    wears = happens(rng, np.where(wore, 0.85, np.where(form < 0, 0.04, 0.01) * (careers.starts[horse] > 0)))
    return known(wears, np.where(wore, STILL_WORN, np.where(tried, BACK_ON, FIRST_TIME)))


def _transport(entries: Entries, calendar: Calendar, stable: Ints, layoff_weeks: Values) -> Ints:
    far = calendar.circuit[entries.meeting] != stable % 2
    trip = np.where(entries.venue <= 2, STAYING, np.where(far, LONG_TRIP, USUAL_TRIP))
    return np.where(layoff_weeks == 0, RAN_LAST_WEEK, trip)


def _carried_kg(entries: Entries, female: Bools, repute: Values, experience: Ints) -> Values:
    age_class = entries.age_class
    scale = 57 - (age_class == AGE_3) - 2 * (age_class == AGE_2) + 3 * (entries.surface == JUMPS) - 2 * female
    allowance = np.maximum(0, _APPRENTICE_YEARS - experience) * np.isnan(entries.grade)
    return scale + np.where(entries.handicap, np.clip(np.round(repute) - 2, -6, 2), -allowance)
