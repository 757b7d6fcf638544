"""Settlement and the ledger for the native vector environment. A setting is one value, or one for each environment."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from jockey_env.arrays import Floats, Ints
from jockey_env.envs.vector.env import JockeyVectorEnv
from jockey_env.envs.vector.info import add_to_day
from jockey_env.errors import InputError
from jockey_env.protocol.batch import Batch
from jockey_env.protocol.betting import flat_tickets, kelly_tickets
from jockey_env.protocol.settlement import BANKROLL, KELLY_CAP, Market
from jockey_env.wrappers import settlement
from jockey_env.wrappers.base import require_one_reward

if TYPE_CHECKING:
    import pandas as pd

Report = tuple[Ints, Floats, dict[str, Floats]]
"""Some environments, with their rewards and what is added to their info."""


class BatchWrapper(VectorWrapper):
    """Adds to `info` what it reads from the batch just run, and with `as_reward` supplies the reward."""

    def __init__(self, env: VectorEnv, as_reward: bool) -> None:
        bare = getattr(env, "unwrapped", None)
        if not isinstance(bare, JockeyVectorEnv):
            raise InputError(
                f"{env} is not the native vector environment of Forecast or Ranking: "
                "use jockey_env.wrappers instead, through wrappers= in gym.make_vec"
            )
        super().__init__(env)
        self.bare, self.as_reward = bare, as_reward
        self._seen = np.zeros(self.num_envs, np.int64)
        require_one_reward(self)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observation, rewards, terminated, truncated, info = self.env.step(actions)
        own = np.zeros(self.num_envs)
        if batch := self.bare.last:
            self._follow(batch)
            for envs, earned, added in self.report(batch):
                own[envs] = earned
                add_to_day(info, added, envs, self.num_envs)
        return observation, own if self.as_reward else rewards, terminated, truncated, info

    def report(self, batch: Batch) -> Iterator[Report]:
        raise NotImplementedError

    def each(self, name: str, setting: Any) -> list[Any]:
        """A setting's value for each environment."""
        values = np.asarray(setting, object)
        if values.shape not in ((), (self.num_envs,)):
            raise InputError(f"{name} must be one value or {self.num_envs}, one an environment, not {values.shape}")
        return list(np.broadcast_to(values, self.num_envs))

    def _follow(self, batch: Batch) -> None:
        if ((batch.number > 0) & (batch.number != self._seen[batch.envs])).any():
            raise InputError(
                f"{type(self).__name__} has missed days, and there is no record: call reset after wrapping"
            )
        self._seen[batch.envs] = batch.number + 1


class FlatSettlement(BatchWrapper):
    """A ticket a race. Adds `flat_stake` and `flat_profit`, or for the PLACE pool `place_stake` and `place_profit`."""

    def __init__(
        self,
        env: VectorEnv,
        pool: str | Sequence[str] = "win",
        stake: float | Sequence[float | None] | None = None,
        as_reward: bool = False,
    ) -> None:
        super().__init__(env, as_reward)
        pools, stakes = self.each("pool", pool), self.each("stake", stake)
        # The single environment's wrapper checks the settings.
        for settings in set(zip(pools, stakes, strict=True)):
            settlement.FlatSettlement(self.bare.single, *settings)
        self.market = Market(self.bare.single.archive)
        self._pools = np.strings.lower(pools)
        self._stakes = np.array([each or self.market.stake_unit for each in stakes], float)

    def report(self, batch: Batch) -> Iterator[Report]:
        pools = self._pools[batch.envs]
        for pool in set(pools.tolist()):
            tickets, among = flat_tickets(self.market, batch, pool, self._stakes[batch.envs, None]), pools == pool
            stake, profit = tickets.stake.sum(axis=-1)[among], tickets.profit.sum(axis=-1)[among]
            name = "flat" if pool == "win" else "place"
            yield batch.envs[among], profit, {f"{name}_stake": stake, f"{name}_profit": profit}


class KellySettlement(BatchWrapper):
    """Capped Kelly on the WIN pool. Adds `kelly_stake`, `kelly_profit` and `bankroll`, which each episode renews."""

    def __init__(
        self,
        env: VectorEnv,
        bankroll: float | Sequence[float] = BANKROLL,
        cap: float | Sequence[float] = KELLY_CAP,
        as_reward: bool = False,
    ) -> None:
        super().__init__(env, as_reward)
        bankrolls, caps = self.each("bankroll", bankroll), self.each("cap", cap)
        for settings in set(zip(bankrolls, caps, strict=True)):
            settlement.KellySettlement(self.bare.single, *settings)
        self.market = Market(self.bare.single.archive)
        self._first, self._caps = np.array(bankrolls, float), np.array(caps, float)
        self._bankrolls = self._first.copy()

    def report(self, batch: Batch) -> Iterator[Report]:
        envs = batch.envs
        opening = np.where(batch.number == 0, self._first[envs], self._bankrolls[envs])
        tickets = kelly_tickets(self.market, batch, opening, self._caps[envs])
        stake, profit = tickets.stake.sum(axis=-1), tickets.profit.sum(axis=-1)
        self._bankrolls[envs] = opening + profit
        yield envs, profit, {"kelly_stake": stake, "kelly_profit": profit, "bankroll": self._bankrolls[envs]}


class Ledger(BatchWrapper):
    """Adds `net`: each episode's revenue so far. Without a desk there are no fees."""

    def __init__(self, env: VectorEnv, as_reward: bool = False) -> None:
        super().__init__(env, as_reward)
        self._revenue = np.zeros((self.num_envs, self.bare.single.windows.days))
        self._net = np.zeros(self.num_envs)

    @property
    def books(self) -> "pd.DataFrame":
        """A row for each environment and day of the latest episode in which it has run a day."""
        import pandas as pd

        env, day = (np.arange(self._revenue.shape[1]) < self._seen[:, None]).nonzero()
        revenue = self._revenue[env, day]
        return pd.DataFrame({"env": env, "day": day, "fee": 0.0, "revenue": revenue, "net": revenue})

    def report(self, batch: Batch) -> Iterator[Report]:
        envs, today = batch.envs, batch.scores.revenue.sum(axis=-1)
        self._revenue[envs, batch.number] = today
        self._net[envs] = np.where(batch.number == 0, 0, self._net[envs]) + today
        yield envs, today, {"net": self._net[envs]}
