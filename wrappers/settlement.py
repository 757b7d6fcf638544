"""Bets on the sealed top pick. Their money is never added to score-yen."""

from typing import Any, cast

import gymnasium as gym

from jockey_env.errors import InputError
from jockey_env.protocol.betting import KellyBettor, flat_tickets, is_positive
from jockey_env.protocol.results import Results
from jockey_env.protocol.settlement import BANKROLL, KELLY_CAP, Market, Pool, Tickets
from jockey_env.wrappers.base import RecordWrapper


class FlatSettlement(RecordWrapper):
    """One ticket a race, of `stake` or else the archive's stake unit.

    Adds the day's `flat_stake` and `flat_profit`, or for `pool="place"`, `place_stake` and `place_profit`. With
    `as_reward`, the profit is the reward. `market.basis` says what the tickets are paid at.
    """

    def __init__(
        self, env: gym.Env[Any, Any], pool: str = "win", stake: float | None = None, as_reward: bool = False
    ) -> None:
        super().__init__(env, as_reward, pool=pool, stake=stake)
        self.market, self._pool, self._stake = Market(self.bare.archive), cast(Pool, str(pool).lower()), stake
        if self._pool not in ("win", "place"):
            raise InputError(f"the pool must be 'win' or 'place', not {pool!r}")
        if stake is not None and not is_positive(stake):
            raise InputError(f"the stake must be positive, not {stake!r}")
        self.market.require(self._pool)

    def report(self, results: Results) -> tuple[float, dict[str, float]]:
        tickets = flat_tickets(self.market, results.days()[-1], self._pool, self._stake)
        return _totals("flat" if self._pool == "win" else "place", tickets)


class KellySettlement(RecordWrapper):
    """Kelly stakes on the WIN pool, each at most `cap` of the day's opening bankroll.

    Adds the day's `kelly_stake` and `kelly_profit`, and the `bankroll` after it. With `as_reward`, the profit is the
    reward. `market.basis` says which odds size the stakes.
    """

    def __init__(
        self, env: gym.Env[Any, Any], bankroll: float = BANKROLL, cap: float = KELLY_CAP, as_reward: bool = False
    ) -> None:
        super().__init__(env, as_reward, bankroll=bankroll, cap=cap)
        if self.bare.workflow.name == "ranking":
            raise InputError("KellySettlement needs probabilities, which JockeyBench-Ranking-v0 does not have")
        self.market, self._settings = Market(self.bare.archive), (bankroll, cap)
        self._bettor = KellyBettor(self.market, *self._settings)
        self._following: Results | None = None

    def report(self, results: Results) -> tuple[float, dict[str, float]]:
        if results is not self._following:
            self._following, self._bettor = results, KellyBettor(self.market, *self._settings)
        # A wrapper put on a fork has earlier days to catch up on.
        tickets = [self._bettor.bet(day) for day in results.days()[self._bettor.days :]]
        profit, info = _totals("kelly", tickets[-1])
        return profit, info | {"bankroll": self._bettor.bankroll}


def _totals(name: str, tickets: Tickets) -> tuple[float, dict[str, float]]:
    profit = float(tickets.profit.sum())
    return profit, {f"{name}_stake": float(tickets.stake.sum()), f"{name}_profit": profit}
