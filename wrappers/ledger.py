"""Revenue and fees."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym

from jockey_env.protocol.results import Results
from jockey_env.wrappers.base import RecordWrapper

if TYPE_CHECKING:
    import pandas as pd


class Ledger(RecordWrapper):
    """Adds `net`: the episode's revenue less its fees, so far. With `as_reward`, the day's share is the reward."""

    def __init__(self, env: gym.Env[Any, Any], as_reward: bool = False) -> None:
        super().__init__(env, as_reward)

    @property
    def books(self) -> "pd.DataFrame":
        """A row for each fee and each race's revenue."""
        from jockey_env.envs.episode import books

        return books(self.bare.results)

    def report(self, results: Results) -> tuple[float, dict[str, float]]:
        days = results.days()
        today = float(days[-1].scores.revenue.sum()) - results.accounts.of_day(len(days) - 1).fee
        return today, {"net": results.revenue() - results.accounts.total().fee}
