"""A trajectory's bets, day by day."""

from numbers import Real

from jockey_env.arrays import Floats
from jockey_env.errors import InputError
from jockey_env.protocol.batch import Batch
from jockey_env.protocol.results import Day
from jockey_env.protocol.scoring import of_pick
from jockey_env.protocol.settlement import BANKROLL, KELLY_CAP, Market, Pool, Tickets, kelly_stakes, settle, top_pick


def flat_tickets(market: Market, day: Day | Batch, pool: Pool = "win", stake: Floats | float | None = None) -> Tickets:
    dividends = market.dividends(pool, day.calendar_day, day.outcome)
    stakes = market.stake_unit if stake is None else stake
    return settle(stakes, top_pick(day.forecast, day.runners), dividends, day.outcome.starters)


def kelly_tickets(market: Market, day: Day | Batch, bankroll: Floats | float, cap: Floats | float) -> Tickets:
    pick = top_pick(day.forecast, day.runners)
    probability, odds = of_pick(day.forecast.probabilities, pick), of_pick(market.odds(day.calendar_day), pick)
    stakes = kelly_stakes(probability, odds, bankroll, cap, market.stake_unit)
    return settle(stakes, pick, market.dividends("win", day.calendar_day, day.outcome), day.outcome.starters)


def is_positive(amount: object) -> bool:
    return isinstance(amount, Real) and 0 < float(amount) < float("inf")


class KellyBettor:
    """Capped Kelly on the WIN pool. Give it each day once, in order."""

    def __init__(self, market: Market, bankroll: float = BANKROLL, cap: float = KELLY_CAP) -> None:
        market.require("kelly")
        if not (is_positive(bankroll) and (is_positive(cap) or cap == 0) and cap <= 1):
            raise InputError(f"Kelly needs a positive bankroll and a cap from 0 to 1, not {bankroll!r} and {cap!r}")
        self._market, self._cap = market, cap
        self.bankroll = float(bankroll)
        self.days = 0

    def bet(self, day: Day) -> Tickets:
        tickets = kelly_tickets(self._market, day, self.bankroll, self._cap)
        self.bankroll += float(tickets.profit.sum())
        self.days += 1
        return tickets
