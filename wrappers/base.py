"""What the wrappers have in common."""

from typing import Any, SupportsFloat

import gymnasium as gym

from jockey_env.envs.policy import bare
from jockey_env.errors import InputError
from jockey_env.protocol.results import Results


class RecordWrapper(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Adds to `info` what it reads from the record, and with `as_reward` supplies the reward."""

    def __init__(self, env: gym.Env[Any, Any], as_reward: bool, **settings: Any) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, as_reward=as_reward, **settings)
        self.bare, self.as_reward = bare(env), as_reward
        gym.Wrapper.__init__(self, env)
        require_one_reward(self)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        own_reward, added = self.report(self.bare.results)
        return observation, own_reward if self.as_reward else reward, terminated, truncated, info | added

    def report(self, results: Results) -> tuple[float, dict[str, float]]:
        """The last day's reward and info."""
        raise NotImplementedError


def require_one_reward(wrapper: Any) -> None:
    inner = wrapper
    while wrapper.as_reward and (inner := getattr(inner, "env", None)) is not None:
        if getattr(inner, "as_reward", False):
            names = f"{type(wrapper).__name__} and {type(inner).__name__}"
            raise InputError(f"{names} both have as_reward=True, and only one wrapper can supply the reward")
