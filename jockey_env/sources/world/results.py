"""The running of a week's simulated races."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from jockey_env.archive import codes
from jockey_env.archive.store import started
from jockey_env.arrays import Bools
from jockey_env.sources.world.calendar import Calendar
from jockey_env.sources.world.draws import Races, Values, happens, known
from jockey_env.sources.world.horses import Horses
from jockey_env.sources.world.programme import Entries
from jockey_env.sources.world.strength import Strength

_SCRATCHED, _EXCLUDED = 0.0015, 0.0022
_INSEPARABLE = 0.002
"""A gap that the judge cannot see."""


@dataclass(frozen=True)
class Results:
    """A value for each of a week's entries."""

    starter: Bools
    true_probability: Values
    finish: Values
    abnormal: Values
    behind: Values
    """How far behind the winner, in units of strength; infinite without a placing."""
    luck: Values
    slow_start: Bools


def run(rng: Generator, calendar: Calendar, entries: Entries, strength: Strength, horses: Horses) -> Results:
    """The best of strength plus Gumbel luck wins, which makes the chances exactly a softmax of strength.

    All else that happens is drawn afterwards, among the beaten, so it cannot change those chances. The risk of not
    finishing is already part of strength.
    """
    races, total = entries.races, strength.total
    abnormal = _withdrawals(rng, calendar, entries)
    starter = started(abnormal)
    luck = rng.gumbel(size=len(entries))
    performance = np.where(starter, total + luck, -1e3)
    behind = races.best(performance) - performance
    fails = starter & (behind > _INSEPARABLE) & happens(rng, strength.failure_chance)
    # Beaten horses are eased by differing amounts, so the minor placings say less than the major ones.
    eased = np.exp(0.22 * rng.standard_normal(len(entries)))
    behind = np.where(starter & ~fails, behind * eased, np.inf)
    return Results(
        starter=starter,
        true_probability=races.shares(starter * np.exp(total)),
        finish=known(np.isfinite(behind), _placings(races, behind)),
        abnormal=np.where(fails, codes.DID_NOT_FINISH, abnormal),
        behind=behind,
        luck=luck,
        slow_start=starter & happens(rng, horses.slow_start_chance[entries.horse] * np.where(luck < 0, 1.5, 0.7)),
    )


def _withdrawals(rng: Generator, calendar: Calendar, entries: Entries) -> Values:
    """Who starts. It depends on nothing that a card shows of a runner. A cancelled race has no codes at all."""
    lot = rng.random(len(entries))
    code = np.select([lot < _SCRATCHED, lot < _SCRATCHED + _EXCLUDED], [codes.SCRATCHED, codes.EXCLUDED])
    return known(entries.race_number <= calendar.races_run[entries.meeting], code)


def _placings(races: Races, behind: Values) -> Values:
    """Dead-heaters share the better rank."""
    order = races.order(behind)
    apart = (np.diff(np.minimum(behind[order], 1e3), prepend=0) > _INSEPARABLE) | (races.slot == 0)
    placings = np.empty(len(order))
    placings[order] = 1 + races.slot[np.maximum.accumulate(apart * np.arange(len(order)))]
    return placings
