"""An episode's result, as tables."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jockey_env.archive.clock import date_of
from jockey_env.protocol import expectation
from jockey_env.protocol.accounts import payers, usage_of
from jockey_env.protocol.betting import KellyBettor, flat_tickets
from jockey_env.protocol.forecast import DELIVERY_NAMES, order_of
from jockey_env.protocol.results import Day, Results
from jockey_env.protocol.rules import MILLIONTHS, Tariff
from jockey_env.protocol.scoring import of_pick
from jockey_env.protocol.settlement import Market, top_pick
from jockey_env.record.events import Arm
from jockey_env.record.log import Record
from jockey_env.sources.locate import Data, locate

_KINDS = {"asked": "read", "computed": "compute", "saved": "validation", "executed": "execution"}
_BOOKS = {
    **dict.fromkeys(("day",), int),
    **dict.fromkeys(("phase", "kind", "race_id"), str),
    **dict.fromkeys(("cells", "calls"), int),
    **dict.fromkeys(("cpu_seconds", "cell_fee", "call_fee", "cpu_fee", "fee", "revenue"), float),
}


class Episode:
    """All but `days` derives from the record, so it does not depend on which wrappers were used."""

    def __init__(
        self, results: Results, policy: str = "", access: str | None = None, steps: Sequence[dict[str, Any]] = ()
    ) -> None:
        self.results, self.policy, self.access, self._steps = results, policy, access, steps
        self.market = Market(results.archive)

    @classmethod
    def load(
        cls, record: str | os.PathLike[str], data: Data = None, tariff: Tariff | Mapping[str, float] | None = None
    ) -> "Episode":
        """From a stored record and its archive. `tariff` prices the same behaviour again, with those changes.

        A record does not know its policy's name or access.
        """
        stored = Record.load(record)
        changed = Tariff.of({**stored.header.tariff, **dict(tariff or {})})
        return cls(Results(locate(data), stored, changed))

    def __repr__(self) -> str:
        return f"Episode({', '.join(f'{name}={value!r}' for name, value in self.summary().items())})"

    @cached_property
    def races(self) -> pd.DataFrame:
        """A row a race. Scores are NaN where it was cancelled. Bets are at the default stakes."""
        return self.races_of("A")

    @cached_property
    def frozen_races(self) -> pd.DataFrame | None:
        """The same for the frozen arm, if there was one."""
        return self.races_of("S") if "S" in self.results.arms else None

    @cached_property
    def days(self) -> pd.DataFrame:
        """A row a step: the reward, and the scalars of `info`, with whatever the wrappers added."""
        return pd.DataFrame([{name: each for name, each in step.items() if np.isscalar(each)} for step in self._steps])

    @cached_property
    def runners(self) -> pd.DataFrame:
        """A row a runner: its sealed probability and rank, and its finish (0 without a placing)."""
        return _joined([_runners(number, day) for number, day in enumerate(self.results.days())])

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row for each race whose first attempt gave no forecast, with the `error`."""
        rows = [(number, *each) for number, day in enumerate(self.results.days()) for each in day.failures.items()]
        return pd.DataFrame(rows, columns=["day", "race_id", "error"])

    @cached_property
    def books(self) -> pd.DataFrame:
        return books(self.results)

    def races_of(self, arm: Arm) -> pd.DataFrame:
        sized = self.market.settles("kelly") and self.results.record.header.workflow != "ranking"
        kelly = KellyBettor(self.market) if sized else None
        return _joined([self._races(arm, number, day, kelly) for number, day in enumerate(self.results.days(arm))])

    def summary(self) -> dict[str, Any]:
        """The headline figures. Rates are fractions, and what cannot be computed is None."""
        races, archive, window = self.races, self.results.archive, self.results.record.header.days
        revenue, fee = self.results.revenue(), self.results.accounts.total().fee
        means = {"log_gain": "log_gain", "top1": "hit", "top3": "top3"}
        means |= {name: name for name in ("expected_log_gain", "regret") if name in races}
        staked = races["flat_stake"].sum() if "flat_stake" in races else 0
        scored = int(races["scored"].sum()) if len(races) else 0
        return {
            "policy": self.policy,
            "access": self.access,
            "races": scored,
            **{name: float(races[column].mean()) if scored else None for name, column in means.items()},
            "revenue": revenue,
            "fee": fee,
            "net": revenue - fee,
            "flat_roi": float(races["flat_profit"].sum() / staked) if staked else None,
            "kelly_profit": float(races["kelly_profit"].sum()) if "kelly_profit" in races else None,
            "delivered": float((races["delivery"] == "predictor")[races["scored"]].mean()) if scored else None,
            "start": str(date_of(window[0])),
            "days": len(self.results.days()),
            "source": archive.manifest.source.name,
            "simulated": archive.manifest.source.simulated,
            "fields": archive.manifest.standard_fields,
            "settlement": self.market.basis,
        }

    def _races(self, arm: Arm, number: int, day: Day, kelly: KellyBettor | None) -> dict[str, Any]:
        scores, pick = day.scores, top_pick(day.forecast, day.runners)
        quality = {"log_gain": scores.log_gain, "hit": scores.hit, "top3": scores.top3}
        if expectation.has_truth(self.results.archive):
            truth = expectation.truth_on(self.results.archive, day.calendar_day)
            given = (day.forecast.probabilities, truth, day.outcome.starters, self.results.tariff.smoothing)
            quality |= {
                "expected_log_gain": expectation.expected_log_gain(*given),
                "regret": expectation.regret(*given),
            }
        count = len(day.race_ids)
        columns: dict[str, Any] = {
            "day": np.full(count, number),
            "date": np.full(count, day.calendar_day, "datetime64[D]"),
            "race_id": day.race_ids,
            "delivery": DELIVERY_NAMES[day.forecast.delivery],
            "scored": scores.scored,
            "starters": day.outcome.starters.sum(axis=-1),
            "pick": of_pick(day.numbers, pick).astype(int),
            "pick_probability": of_pick(day.forecast.probabilities, pick),
            **{name: np.where(scores.scored, values, np.nan) for name, values in quality.items()},
            "revenue": scores.revenue,
            "fee": [self.results.accounts.of_race(number, race_id, arm).fee for race_id in day.race_ids],
        }
        bets = {
            "flat": flat_tickets(self.market, day) if self.market.settles("win") else None,
            "place": flat_tickets(self.market, day, "place") if self.market.settles("place") else None,
            "kelly": kelly.bet(day) if kelly else None,
        }
        for name, tickets in bets.items():
            if tickets:
                columns |= {f"{name}_stake": tickets.stake, f"{name}_profit": tickets.profit}
        return {name: values[:count] for name, values in columns.items()}


def books(results: Results, arm: Arm = "A") -> pd.DataFrame:
    """A row for each fee and each race's revenue, in the order of the record. `net` sums to the episode's net."""
    rows = []
    for event in results.record.events:
        at = event.at
        if arm not in payers(event, results.record.header.paired):
            continue
        if event.kind in _KINDS:
            used = usage_of(event, results.tariff)
            phase = "race" if at.phase == "race" else "reflection" if at.day else "exploration"
            fees = (each / MILLIONTHS for each in (used.cell_millionths, used.call_millionths, used.cpu_millionths))
            quantities = (used.cells, used.calls, used.cpu_microseconds / 1e6)
            rows.append((at.day, phase, _KINDS[event.kind], at.race, *quantities, *fees, used.fee, 0.0))
        elif event.kind == "sealed" and at.day < len(results.days(arm)):
            day = results.days(arm)[at.day]
            earned = zip(day.race_ids, day.scores.revenue, strict=False)
            rows += [(at.day, "race", "revenue", race_id, *[0] * 7, revenue) for race_id, revenue in earned]
    table = pd.DataFrame(rows, columns=list(_BOOKS)).astype(_BOOKS)
    return table.assign(net=table["revenue"] - table["fee"])


def _runners(number: int, day: Day) -> dict[str, Any]:
    return {
        "day": np.full(day.runners.sum(), number),
        "race_id": np.array(day.race_ids, object)[day.runners.nonzero()[0]],
        "number": day.numbers[day.runners].astype(int),
        "probability": day.forecast.probabilities[day.runners],
        "rank": order_of(day.forecast.ranking, day.runners).argsort(axis=-1)[day.runners] + 1,
        "started": day.outcome.starters[day.runners],
        "finish": day.outcome.finish[day.runners],
    }


def _joined(days: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame({name: np.concatenate([day[name] for day in days]) for name in (days[0] if days else ())})
