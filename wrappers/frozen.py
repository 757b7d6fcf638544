"""The gain from revision."""

from typing import Any

import gymnasium as gym

from jockey_env.errors import InputError
from jockey_env.protocol.results import Results
from jockey_env.wrappers.base import RecordWrapper


class FrozenPair(RecordWrapper):
    """Runs the first day's program, unchanged, beside the revised one, on the same races under the same tariff.

    Adds `frozen_log_gain`, `frozen_fee` and `revision_gain`: the day's mean log gain less the frozen arm's, which is
    the reward with `as_reward`. Wrap before `reset`; a fork of a paired episode is paired already.
    """

    def __init__(self, env: gym.Env[Any, Any], as_reward: bool = False) -> None:
        super().__init__(env, as_reward)
        if self.bare.workflow.entry is None:
            raise InputError("FrozenPair needs a program to freeze: use JockeyBench-Program-v0 or -Adaptive-v0")
        self.bare.paired = True

    def step(self, action: Any) -> Any:
        if "S" not in self.bare.results.arms:
            raise InputError("this episode began without a frozen arm: call reset after wrapping in FrozenPair")
        return super().step(action)

    def report(self, results: Results) -> tuple[float, dict[str, float]]:
        revised, frozen = (
            float((scores := results.days(arm)[-1].scores).mean(scores.log_gain)) for arm in results.arms
        )
        fee = results.accounts.of_day(len(results.days()) - 1, "S").fee
        return revised - frozen, {"frozen_log_gain": frozen, "frozen_fee": fee, "revision_gain": revised - frozen}
