"""Tickets on the sealed top pick, settled at the official dividends, over any leading batch axes."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from jockey_env.archive.store import Archive
from jockey_env.archive.view import Outcome
from jockey_env.archive.withheld import withheld_on
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.errors import InputError
from jockey_env.protocol.batch import on_days
from jockey_env.protocol.forecast import Forecast
from jockey_env.protocol.scoring import of_pick

Pool = Literal["win", "place"]
BANKROLL = 100_000
KELLY_CAP = 0.01


@dataclass(frozen=True)
class Tickets:
    """Each is (..., R). A refunded ticket has no stake."""

    stake: Floats
    profit: Floats


class Market:
    """An archive's odds and dividends."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._has = archive, set(archive.manifest.withheld)
        self.stake_unit = archive.manifest.source.stake_unit
        self._odds = next((name for name in ("pre_race_odds", "final_odds") if name in self._has), None)

    def settles(self, bet: Pool | Literal["kelly"]) -> bool:
        if bet == "kelly":
            return self._odds is not None and self.settles("win")
        return f"{bet}_dividend" in self._has or (bet == "win" and "final_odds" in self._has)

    def require(self, bet: Pool | Literal["kelly"]) -> None:
        if not self.settles(bet):
            raise InputError(f"the archive {self._archive.path} lacks the odds or dividends to settle {bet} bets")

    @property
    def basis(self) -> str:
        """What stands for the odds and the dividends. Every output that has a return says this."""
        if not self.settles("win"):
            return "no odds or dividends, so nothing is settled"
        paid = "official dividends" if "win_dividend" in self._has else "final odds, divided among dead-heaters"
        sized = {"pre_race_odds": "pre-race odds", "final_odds": "final odds, for lack of pre-race odds"}
        return f"tickets pay {paid}" + (f"; Kelly stakes use {sized[self._odds]}" if self._odds else "")

    def odds(self, day: int | Ints) -> Floats:
        """(..., R, N) decimal odds that a bettor could have seen, 0 where there are none."""
        return on_days(partial(withheld_on, self._archive, self._odds or "pre_race_odds"), day)

    def dividends(self, pool: Pool, day: int | Ints, outcome: Outcome) -> Floats:
        """(..., R, N) returns on 100 staked. A race with none had no such pool."""
        official = self._column(f"{pool}_dividend", day)
        if pool == "place":
            return official
        winners = outcome.finish == 1
        shared = 100 * self._column("final_odds", day) * winners / np.maximum(winners.sum(axis=-1, keepdims=True), 1)
        return np.where(official.any(axis=-1, keepdims=True), official, shared.round(6))

    def _column(self, name: str, day: int | Ints) -> Floats:
        if name not in self._has:
            return np.zeros(self._archive.shape)
        return on_days(partial(withheld_on, self._archive, name), day)


def top_pick(forecast: Forecast, runners: Bools) -> Ints:
    """The best-ranked runner as sealed, whether or not it went on to start."""
    return np.where(runners, forecast.ranking, -np.inf).argmax(axis=-1)


def settle(stake: Floats | float, pick: Ints, dividends: Floats, starters: Bools) -> Tickets:
    stands = of_pick(starters, pick) & dividends.any(axis=-1)
    staked = np.where(stands, stake, 0.0)
    return Tickets(staked, staked * of_pick(dividends, pick) / 100 - staked)


def kelly_fraction(probability: Floats, odds: Floats) -> Floats:
    """The share of the bankroll that maximises log growth; 0 without an edge."""
    edge = probability * odds - 1
    return np.divide(edge, odds - 1, out=np.zeros_like(edge), where=(odds > 1) & (edge > 0))


def kelly_stakes(probability: Floats, odds: Floats, bankroll: Floats | float, cap: Floats | float, unit: int) -> Floats:
    """(..., R) stakes in whole units, placed in post-time order while the day's opening bankroll lasts."""
    bankroll, cap = np.asarray(bankroll)[..., None], np.asarray(cap)[..., None]
    # Without the nudge, a stake of exactly six units can come out as 5.999... and be rounded down to five.
    stakes = unit * np.floor(bankroll * np.minimum(kelly_fraction(probability, odds), cap) / unit + 1e-9)
    return np.where(stakes.cumsum(axis=-1) <= bankroll, stakes, 0.0)
