"""One trajectory's record, reduced to what the analysis needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from jockey_env.archive.store import Archive
from jockey_env.archive.withheld import withheld_on
from jockey_env.arrays import Floats
from jockey_env.benchmarks.analysis.refits import added_to_market, recalibrated
from jockey_env.envs.episode import Episode
from jockey_env.protocol.accounts import payers
from jockey_env.protocol.results import Day
from jockey_env.protocol.rules import MILLIONTHS, Tariff
from jockey_env.protocol.scoring import of_pick, score, total
from jockey_env.protocol.settlement import Market, top_pick
from jockey_env.record.events import Exchanged, runs_of

BETS = ("flat", "place", "kelly")
OPTIONAL = (
    *("expected_log_gain", "regret", "frozen_log_gain", "recalibrated_log_gain", "added_to_market"),
    *(f"{bet}_{amount}" for bet in BETS for amount in ("stake", "profit")),
)
"""Columns of `races` that are NaN where the archive or the workflow cannot give them."""
SPEND = ("model_calls", "input_tokens", "output_tokens", "dollars", "frozen_model_calls", "frozen_dollars")


@dataclass(frozen=True)
class Behaviour:
    """What arm A did, in quantities."""

    tariff: Tariff
    days: Sequence[Day]
    cells: int
    calls: int
    cpu_microseconds: Sequence[int]

    def priced(self, tariff: Tariff) -> tuple[float, float]:
        """Revenue and fee."""
        earned = {"log_gain", "hit", "smoothing"}
        same = tariff.model_dump(include=earned) == self.tariff.model_dump(include=earned)
        scores = (day.scores if same else score(day.forecast, day.outcome, tariff) for day in self.days)
        fee = tariff.read_millionths(self.cells, self.calls) + sum(map(tariff.cpu_millionths, self.cpu_microseconds))
        return sum(float(each.revenue.sum()) for each in scores), fee / MILLIONTHS


@dataclass(frozen=True)
class Reading:
    """Only a finished trajectory has `races` and `behaviour`."""

    state: str
    cause: str = ""
    totals: dict[str, float] = field(default_factory=dict)
    races: pd.DataFrame | None = None
    behaviour: Behaviour | None = None
    story: str = ""
    """For the report's page."""


def races_of(episode: Episode) -> pd.DataFrame:
    """The episode's `races`, with its other arms, its Brier scores and the fate of each pick."""
    results, races = episode.results, episode.races
    by_day = [_race_columns(day, episode.market, results.archive) for day in results.days()]
    more = {name: np.concatenate([each[name] for each in by_day]) for name in by_day[0]}
    scores = {}
    if "S" in results.arms:
        frozen = results.days("S")
        scores["frozen_log_gain"] = np.concatenate([day.scores.log_gain[: len(day.race_ids)] for day in frozen])
        scores["recalibrated_log_gain"] = recalibrated(frozen, results.tariff)
    if not more["has_probabilities"].any():
        more["brier"] = more["uniform_brier"] = np.full(len(races), np.nan)
    elif episode.market.settles("kelly"):
        scores["added_to_market"] = added_to_market(results.days(), episode.market, results.tariff)
    more |= {name: np.where(races["scored"], values, np.nan) for name, values in scores.items()}
    absent = {name: np.nan for name in OPTIONAL if name not in races and name not in more}
    return pd.concat([races, pd.DataFrame(more | absent)], axis=1)


def behaviour_of(episode: Episode) -> Behaviour:
    results, record = episode.results, episode.results.record
    paid = (event for event in record.events if "A" in payers(event, record.header.paired))
    used, times = results.accounts.total(), [run.cpu_microseconds for event in paid for run in runs_of(event)]
    return Behaviour(results.tariff, results.days(), used.cells, used.calls, times)


def ledger_of(episode: Episode) -> dict[str, float]:
    """Arm A's fee twice over: by what it was paid for, and by what was used."""
    books, results = episode.books, episode.results
    fee, kind, phase = (books[name].to_numpy() for name in ("fee", "kind", "phase"))
    validation = kind == "validation"
    revenue, paid = results.revenue(), results.accounts.total().fee
    return {
        "revenue": revenue,
        "exploration_fee": fee[(phase == "exploration") & ~validation].sum(),
        "reflection_fee": fee[(phase == "reflection") & ~validation].sum(),
        "validation_fee": fee[validation].sum(),
        "execution_fee": fee[phase == "race"].sum(),
        **{name: books[name].sum() for name in ("cell_fee", "call_fee", "cpu_fee")},
        "fee": paid,
        "net": revenue - paid,
        "frozen_net": results.revenue("S") - results.accounts.total("S").fee if "S" in results.arms else np.nan,
    }


def spend_of(exchanges: Sequence[Exchanged]) -> dict[str, float]:
    """The provider's book. A sum is NaN if any of its parts is unknown, rather than too low."""
    revised, frozen = ([each for each in exchanges if each.at.arm == arm and each.reached_model] for arm in "AS")

    def summed(calls: list[Exchanged], name: str) -> float:
        return float(np.array([getattr(each, name) for each in calls], float).sum())

    used = (summed(revised, name) for name in ("input_tokens", "output_tokens", "dollars"))
    return dict(zip(SPEND, (len(revised), *used, len(frozen), summed(frozen, "dollars")), strict=True))


def _race_columns(day: Day, market: Market, archive: Archive) -> dict[str, Any]:
    pick, starters = top_pick(day.forecast, day.runners), day.outcome.starters
    unknown = np.zeros(starters.shape)
    odds = market.odds(day.calendar_day) if market.settles("kelly") else unknown
    has_final = "final_odds" in archive.manifest.withheld
    columns: dict[str, Any] = {
        "has_probabilities": day.forecast.probabilities.any(axis=-1),
        "brier": _brier(day.forecast.probabilities, day),
        "uniform_brier": _brier(unknown, day),
        "pick_started": of_pick(starters, pick),
        "pick_won": of_pick(starters & (day.outcome.finish == 1), pick),
        "pick_odds": of_pick(np.where(odds > 0, odds, np.nan), pick),
        "overround": _overround(withheld_on(archive, "final_odds", day.calendar_day) if has_final else odds, day),
    }
    return {name: values[: len(day.race_ids)] for name, values in columns.items()}


def _brier(probabilities: Floats, day: Day) -> Floats:
    """Summed over the starters, renormalised as for the log gain. Dead-heaters share one win."""
    starters = day.outcome.starters
    weights = np.where(total(probabilities, starters)[:, None] > 0, probabilities, 1) * starters
    winners = starters & (day.outcome.finish == 1)
    with np.errstate(invalid="ignore"):
        forecast, truth = (each / each.sum(axis=-1, keepdims=True) for each in (weights, winners))
    return ((forecast - truth) ** 2).sum(axis=-1)


def _overround(odds: Floats, day: Day) -> Floats:
    """The starters' sum of 1 / odds, which in a pool is 1 / (1 - takeout). NaN unless they all have odds."""
    starters = day.outcome.starters
    implied = np.where(starters, 1 / np.where(odds > 0, odds, np.nan), 0).sum(axis=-1)
    return np.where(starters.any(axis=-1), implied, np.nan)
