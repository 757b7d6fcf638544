"""The simulated world's expert, betting and dividends."""

import numpy as np
from numpy.random import Generator

from jockey_env.arrays import Bools
from jockey_env.sources.world.draws import Races, Table, Values, blurred, known
from jockey_env.sources.world.results import Results
from jockey_env.sources.world.strength import Strength

TAKEOUT = 0.2
_BLIND_MONEY = 0.015
"""The share of a pool that is spread evenly, which makes long shots poor value."""
_LONGEST_ODDS = 999.9


def withheld_fields(rng: Generator, races: Races, strength: Strength, results: Results) -> Table:
    """Each opinion knows what the one before it knew, and more. Only the last knows who starts.

    The vaguer an opinion is, the more it is shrunk, which keeps it close to calibrated.
    """
    common_view = blurred(rng, strength.evident + 0.5 * strength.subtle, 0.22)
    closing = common_view + strength.stable_talk + strength.paddock
    pre_race = blurred(rng, common_view + strength.stable_talk, 0.25)
    expert = blurred(rng, common_view, 0.4)
    declared = np.ones_like(results.starter)
    pool = _pool(races, 0.93 * closing, results.starter)
    place_pool = races.shares(1 - (1 - races.shares(pool**1.12)) ** 3)
    return {
        "expert_odds": _odds(_pool(races, 0.82 * expert, declared)),
        "pre_race_odds": _odds(_pool(races, 0.89 * pre_race, declared)),
        "final_odds": _odds(known(results.starter, pool)),
        "win_dividend": _dividends(races, pool, results.finish == 1),
        "place_dividend": _dividends(races, place_pool, results.finish <= np.where(races.size >= 8, 3, 2)),
        "true_probability": results.true_probability,
    }


def _pool(races: Races, opinion: Values, backed: Bools) -> Values:
    """Each runner's share of the money."""
    return (1 - _BLIND_MONEY) * races.shares(backed * np.exp(opinion)) + _BLIND_MONEY * races.shares(backed)


def _odds(share: Values) -> Values:
    """Rounded down to a tenth, and never less than the stake."""
    return np.clip(np.floor(10 * (1 - TAKEOUT) / share) / 10, 1, _LONGEST_ODDS)


def _dividends(races: Races, pool: Values, paid: Bools) -> Values:
    """The losers' money is divided equally among the runners that pay, and then among the backers of each."""
    own = known(paid, pool)
    winnings = (1 - races.total(pool * paid)) / np.maximum(races.total(paid), 1)
    return np.round(100 * _odds(own / (own + winnings)))
