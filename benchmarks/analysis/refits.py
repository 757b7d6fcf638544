"""What sealed forecasts would have scored after a fit on earlier days only. Each gives a value a race, in order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.baselines import logit
from jockey_env.protocol.results import Day
from jockey_env.protocol.rules import Tariff
from jockey_env.protocol.scoring import log_gain, score, total
from jockey_env.protocol.settlement import Market

# Each begins with "unchanged", which therefore wins a tie.
POWERS = 2.0 ** (np.array(sorted(range(-48, 49), key=abs)) / 16)
"""1 / temperature, from 1/8 to 8."""
MIXES = np.linspace(0, 1, 21)
POLICY_RIDGE = 1.0
REFIT_GROWTH = 1.05
"""Refitting only when the earlier races have grown by this factor keeps a long window's time in step with it."""


def recalibrated(days: Sequence[Day], tariff: Tariff) -> Floats:
    """Arm S+T's log gain: each day takes the temperature and the mix with uniform that did best on the days before."""
    so_far, gains = np.zeros(len(POWERS) * len(MIXES)), []
    for day in days:
        grid = _grid_gains(day, tariff.smoothing)
        # Added as a change, so that an unchanged day equals arm S to the last bit.
        gains.append(day.scores.log_gain[: len(grid)] + (grid[:, so_far.round(9).argmax()] - grid[:, 0]))
        so_far += grid.sum(axis=0)
    return np.concatenate(gains)


def _grid_gains(day: Day, smoothing: float) -> Floats:
    """(races, powers x mixes). The forecast is changed as sealed, before anyone knows who will start."""
    race = day.runners.nonzero()[0]
    races, sealed = logit.Races(race), day.forecast.probabilities[day.runners]
    with np.errstate(divide="ignore"):
        utilities = np.log(np.where(races.total(sealed) > 0, sealed, 1))
    tempered = np.exp(races.log_softmax(utilities[:, None] * POWERS))
    starters = day.outcome.starters[day.runners]
    winners = starters & (day.outcome.finish[day.runners] == 1)

    def mixed(shares: Floats) -> Floats:
        own, flat = (np.add.reduceat(each, races.first) for each in (shares[:, None] * tempered, shares))
        return (own[..., None] * (1 - MIXES) + (flat / races.sizes)[:, None, None] * MIXES).reshape(len(own), -1)

    on_a_winner = mixed(winners / np.maximum(races.total(winners.astype(int)), 1))
    n = np.add.reduceat(starters.astype(int), races.first)[:, None]
    return log_gain(on_a_winner, mixed(starters.astype(float)), n, smoothing)


def added_to_market(days: Sequence[Day], market: Market, tariff: Tariff) -> Floats:
    """The log gain of a logit on the market's and the forecast's log probabilities, less that of one on the market's.

    NaN on the first day, and in a race where a starter has no odds.
    """
    features, usable = zip(*(_features(day, market.odds(day.calendar_day), tariff) for day in days), strict=True)
    X = np.concatenate([each[rows] for each, rows in zip(features, usable, strict=True)])
    won = np.concatenate([day.outcome.finish[rows] == 1 for day, rows in zip(days, usable, strict=True)])
    groups = np.concatenate([place * len(rows) + rows.nonzero()[0] for place, rows in enumerate(usable)])
    both: Floats = np.array([1.0, 0.0])
    alone, fitted_on, earlier, gains = both[:1], 0, 0, []
    for day, today, rows in zip(days, features, usable, strict=True):
        if earlier > REFIT_GROWTH * fitted_on:
            past, fitted_on = (won[:earlier], groups[:earlier]), earlier
            alone = _fit(X[:earlier, :1], *past, alone)
            both = _fit(X[:earlier], *past, np.array([alone[0], 0]) if not both[1] else both)
        gain = _gain(day, today @ both, rows, tariff) - _gain(day, today[..., :1] @ alone, rows, tariff)
        # Rounded to the fits' own precision, so that a forecast that says nothing new adds exactly nothing.
        gains.append(np.where(rows.any(axis=-1) & (fitted_on > 0), gain.round(7), np.nan)[: len(day.race_ids)])
        earlier += int(rows.sum())
    return np.concatenate(gains)


def _features(day: Day, odds: Floats, tariff: Tariff) -> tuple[Floats, Bools]:
    """(R, N, 2): the market's and the forecast's smoothed log probabilities, and the starters of races with odds."""
    starters, n = day.outcome.starters, day.outcome.starters.sum(axis=-1, keepdims=True)
    implied = np.divide(1, odds, out=np.zeros_like(odds), where=odds > 0)
    logs = [
        log_gain(np.where(starters, each, 0), total(each, starters)[:, None], n, tariff.smoothing)
        for each in (implied, day.forecast.probabilities)
    ]
    return np.stack(logs, axis=-1), starters & ((odds > 0) | ~starters).all(axis=-1, keepdims=True)


def _fit(X: Floats, won: Bools, groups: Ints, start: Floats) -> Floats:
    """Only the forecast's weight is shrunk: without evidence, the market stands."""
    ridge = np.array([0, POLICY_RIDGE])[: X.shape[1]]
    return logit.minimise(logit.Loss(logit.Races(groups).differences(X), won.astype(float), groups, ridge), start)


def _gain(day: Day, utilities: Floats, rows: Bools, tariff: Tariff) -> Floats:
    probabilities = np.zeros(rows.shape)
    if rows.any():
        probabilities[rows] = logit.softmax(utilities[rows], rows.nonzero()[0])
    return score(replace(day.forecast, probabilities=probabilities), day.outcome, tariff).log_gain
