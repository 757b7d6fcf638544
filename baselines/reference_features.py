"""The features of R1 to R3, from tool replies. The references copy this file, so it imports only NumPy."""

import math
from typing import Any

import numpy as np

Reply = dict[str, Any]
_PRIZES = ("earned_prize", "class_prize")
_FACTS = ("carried_weight_tenths_kg", "layoff_weeks", "age_days", "draw", "starts_since_stabling")
_WORKOUT = ("early_time", "late_time")
# Averaging needs the names of a start's fields even where no runner has a start to show them.
_REVIEW = (
    *("distance", "surface", "carried_weight_tenths_kg", "early3f_tenths_sec", "last3f_tenths_sec"),
    *("margin_tenths_sec", "corner4_rank", "body_weight", "body_weight_change", "going", "corner4_path", "path"),
    *("trouble", "early_trouble", "middle_trouble", "late_trouble", "running_style", "slow_start", "grade"),
    *("age_class", "declared_runners", "draw"),
)


def design(card: Reply, form: Reply | None, connections: Reply | None) -> np.ndarray:
    """A row a runner: features z-scored within the race, 0 where missing, then race-centred missing flags."""
    rows = [_card_features(runner) for runner in card["runners"]]
    for slot, row in enumerate(rows):
        starts = [start["values"] for start in form["runners"][slot]["starts"]] if form else []
        if form:
            row += _form_features(starts)
        if connections:
            row += _other_features(card["runners"][slot], starts, connections["runners"][slot]["values"])
    values = np.array(rows, float)
    known = ~np.isnan(values)
    count = np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, values - np.where(known, values, 0).sum(axis=0) / count, 0)
    spread = np.sqrt((centred**2).sum(axis=0) / count)
    return np.hstack([centred / np.where(spread > 1e-9, spread, np.inf), known.mean(axis=0) - known])


def _card_features(runner: Reply) -> list[float | None]:
    facts = runner["facts"]
    return [
        *(None if facts[name] is None else math.log1p(max(facts[name], 0)) for name in _PRIZES),
        *(facts[name] for name in _FACTS),
        *(runner["training"][name] for name in _WORKOUT),
    ]


def _form_features(starts: list[Reply]) -> list[float | None]:
    finishes = [start["finish"] for start in starts if start["finish"] is not None]
    rates = (_mean([finish <= most for finish in finishes]) for most in (1, 3))
    return [_mean(finishes), min(finishes, default=None), *rates, len(finishes)]


def _other_features(runner: Reply, starts: list[Reply], connections: Reply) -> list[float | None]:
    used = (*_PRIZES, *_FACTS, *_WORKOUT)
    rest = [value for name, value in (runner["facts"] | runner["training"]).items() if name not in used]
    return [
        *(None if isinstance(value, str) else value for value in (*rest, *connections.values())),
        *(_mean([start[name] for start in starts]) for name in _REVIEW),
    ]


def _mean(values: list[Any]) -> float | None:
    numbers = [value for value in values if isinstance(value, int | float)]
    return sum(numbers) / len(numbers) if numbers else None
