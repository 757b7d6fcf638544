"""References that read withheld data: an expert, the markets, and a simulated world's truth."""

from typing import Any

import gymnasium as gym
import numpy as np

from jockey_env.archive.cards import Observation
from jockey_env.archive.withheld import withheld, withheld_on
from jockey_env.arrays import Floats
from jockey_env.envs.policy import Policy
from jockey_env.errors import InputError

SOURCES = {
    "expert": "expert_odds",
    "pre-race-market": "pre_race_odds",
    "closing-market": "final_odds",
    "oracle": "true_probability",
}


class External(Policy):
    """Forecasts 1 / odds, normalised, or the true probabilities. A runner without odds gets nothing."""

    workflow = "forecast"
    access = "withheld"

    def __init__(self, name: str) -> None:
        if name not in SOURCES:
            raise InputError(f"there is no external reference {name!r}: choose from {', '.join(SOURCES)}")
        self.name, self._column = name, SOURCES[name]

    def start(self, env: gym.Env[Any, Any]) -> None:
        super().start(env)
        withheld(self.env.archive, self._column)

    def act(self, observation: Observation, info: dict[str, Any]) -> Floats:
        values = withheld_on(self.env.archive, self._column, self.env.trajectory.coming_day)
        return np.divide(1, values, out=np.zeros_like(values), where=values > 0) if "odds" in self._column else values
