"""Spaces for reinforcement learning libraries."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from jockey_env.archive.cards import Observation
from jockey_env.arrays import Bools, Floats
from jockey_env.envs.policy import bare
from jockey_env.envs.workflows import ArrayWorkflow, workflow_named
from jockey_env.errors import InputError

MOST_SHARPNESS = 300


class Flatten(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A Forecast or Ranking environment with one flat float32 Box for the observation, and one for the action.

    The observation reshapes to `shape`, (R, N, 2F + 1). A slot holds its F values, their F `known` flags, and 1 if it
    has a runner. With `standardise`, values are z-scores within the race, and the race's own fields, which do not vary
    there, pass through arcsinh. `ids` are left out.

    The action has R * N numbers from -1 to 1: Ranking's scores, or for Forecast the weights exp(sharpness * action).
    """

    def __init__(self, env: gym.Env[Any, Any], standardise: bool = True, sharpness: float = 4.0) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, standardise=standardise, sharpness=sharpness)
        inner = bare(env)
        gym.Wrapper.__init__(self, env)
        if not isinstance(inner.workflow, ArrayWorkflow):
            raise InputError("Flatten needs an array action: use JockeyBench-Forecast-v0 or -Ranking-v0")
        if not 0 < sharpness <= MOST_SHARPNESS:
            raise InputError(f"sharpness must be above 0 and at most {MOST_SHARPNESS}, not {sharpness}")
        races, runners = inner.archive.shape
        self.shape = (races, runners, 2 * len(inner.columns) + 1)
        self._standardise, self._sharpness = standardise, None if inner.workflow.signed else sharpness
        self._signed: Any = workflow_named("ranking")
        self._of_race = np.isin(inner.columns, [each.name for each in inner.archive.catalogue.groups["race"]])
        largest = np.finfo(np.float32).max
        # No z-score within a race exceeds the root of its size.
        bound = max(np.arcsinh(largest), runners**0.5) if standardise else largest
        self.observation_space = gym.spaces.Box(-bound, bound, (int(np.prod(self.shape)),), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (races * runners,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self.observation(observation), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(self.action(action))
        return self.observation(observation), reward, terminated, truncated, info

    def observation(self, observation: Observation) -> Floats:
        values, known = observation["cards"], observation["known"]
        if self._standardise:
            raw, values = values, _z_scores(values, known)
            values[..., self._of_race] = np.arcsinh(raw[..., self._of_race])
        return np.concatenate([values, known, observation["runners"][..., None]], axis=-1, dtype=np.float32).ravel()

    def action(self, action: Any) -> Floats:
        scores = self._signed.checked(action, self.action_space.shape).reshape(self.shape[:2])
        return scores if self._sharpness is None else np.exp(self._sharpness * scores.clip(-1, 1))


def _z_scores(values: Floats, known: Bools) -> Floats:
    """Within each race, over the runners whose value is known. 0 for the others, and where nothing varies."""
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    centred = (values - values.sum(axis=1, keepdims=True, dtype=float) / count) * known
    spread = np.sqrt(np.square(centred).sum(axis=1, keepdims=True) / count)
    return centred / np.where(spread > 0, spread, np.inf)
