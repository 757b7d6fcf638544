"""Refuses a card field that gives away the result or the non-starters, by its values or by its gaps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jockey_env.archive.catalogue import Catalogue
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.errors import InputError
from jockey_env.sources.by_race import anywhere
from jockey_env.sources.table.derive import numbers, races, starters

GAP_CHANCE = 1e-3
VALUE_CHANCE = 1e-6
"""How unlikely a coincidence must be, before it counts as evidence."""
UNCANNY = 0.8
"""A share of winners that no honest field picks: the closing market picks a third."""


@dataclass(frozen=True)
class Secret:
    """Something about a runner that is unknown until the result."""

    name: str
    holds: Bools
    among: Bools
    certainty: float
    """The share of the runners with some value that must be such, for the value to give it away."""


def refuse_leaks(table: pd.DataFrame, catalogue: Catalogue) -> None:
    """Raise `InputError` with the evidence. A race's own fields are alike for its runners, and single none out."""
    race, finish, ran = races(table), numbers(table, "finish"), starters(table)
    judged = anywhere(race, finish == 1) & (numbers(table, "has_card") != 0)
    ran &= judged
    secrets = [
        Secret("non-starters", ~ran, judged, 0.5),
        Secret("winners", finish == 1, ran, 0.9),
        Secret("runners placed in the first three", finish <= 3, ran & (np.bincount(race, ran)[race] >= 8), 0.95),
        Secret("non-finishers", np.isnan(finish), ran, 0.9),
    ]
    fields = [each.key for each in catalogue if each.gate == "card" and each.group != "race"]
    for key in filter(table.__contains__, ["number", "jockey_id", "trainer_id", *fields]):
        place, values = pd.factorize(table[key])
        evidence = [each for secret in secrets for each in _telling_values(place, values, secret)]
        if table[key].dtype != "category":
            evidence += _telling_order(numbers(table, key)[ran], finish[ran], race[ran])
        _refuse(key, evidence)
    if "announced_cancelled" in table:
        # An honest announcement points to non-starters too, but never to nearly all of them.
        place, values = pd.factorize(table["announced_cancelled"].fillna(0))
        _refuse("announced_cancelled", [*_telling_values(place, values, replace(secrets[0], certainty=2))])


def _refuse(key: str, evidence: list[str]) -> None:
    if evidence:
        fix = "map the saddle-cloth number" if key == "number" else "leave it out, or map it to a field of the start"
        raise InputError(f"{key} cannot be shown on the card: {evidence[0]}. To import the table, {fix}")


def _telling_values(place: Ints, values: pd.Index, secret: Secret) -> Iterator[str]:
    """`place` points into `values`. The counts begin with that of the gaps."""
    having = np.bincount(place[secret.among] + 1, minlength=len(values) + 1)
    such = np.bincount(place[secret.among & secret.holds] + 1, minlength=len(values) + 1)
    runners, all_such = having.sum(), such.sum()
    if not 0 < all_such < runners:
        return
    # Having any value is one more thing that a runner can have.
    having, such = np.append(having, runners - having[0]), np.append(such, all_such - such[0])
    gaps = np.isin(np.arange(len(having)), (0, len(having) - 1))
    points_to = (such >= secret.certainty * having) & (gaps | (such >= 0.1 * all_such))
    rules_out = (such >= 0.95 * all_such) & (having - such <= 0.5 * (runners - all_such))
    for at in np.flatnonzero((such > 0) & (points_to | rules_out)):
        chance = _at_least(int(such[at]), int(having[at]), all_such / runners)
        if chance < (GAP_CHANCE if gaps[at] else VALUE_CHANCE / len(values)):
            state = "empty" if at == 0 else "filled" if gaps[at] else f"{values[at - 1]}".removesuffix(".0")
            yield (
                f"it is {state} for {such[at]:,} of {all_such:,} {secret.name}, "
                f"and for {having[at] - such[at]:,} of {runners - all_such:,} other runners"
            )


def _telling_order(values: Floats, finish: Floats, race: Ints) -> Iterator[str]:
    for end, sign in (("lowest", -1), ("highest", 1)):
        best = np.full(race.max(initial=0) + 1, -np.inf)
        np.fmax.at(best, race, sign * values)
        picked = sign * values == best[race]
        share = np.bincount(race, picked) / np.maximum(np.bincount(race), 1)
        picks = (share > 0) & (share <= 0.5)
        hits = int((picks & (np.bincount(race, picked & (finish == 1)) > 0)).sum())
        if hits >= max(1, UNCANNY * picks.sum()) and _at_least(hits, picks.sum(), share[picks].mean()) < VALUE_CHANCE:
            yield f"the winner has the {end} value in {hits:,} of {picks.sum():,} races"


def _at_least(hits: int, trials: int, rate: float) -> float:
    from scipy.special import bdtrc  # Slow to load, and most tables never get here.

    return float(bdtrc(hits - 1, trials, rate))
