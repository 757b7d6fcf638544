"""What a policy is, and the one loop that runs it."""

import inspect
import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

import gymnasium as gym

from jockey_env.archive.cards import Observation
from jockey_env.envs.single import JockeyEnv
from jockey_env.errors import InputError

if TYPE_CHECKING:
    from jockey_env.envs.episode import Episode

Access = Literal["priced", "unpriced", "withheld"]


class Policy:
    """A base to inherit from, if wanted: any object with `act`, or a plain function, will do."""

    workflow: str | None = None
    """`program`, `adaptive`, `forecast` or `ranking`, if it suits only one."""
    access: Access = "unpriced"
    """`priced` uses only the desk; `unpriced` also the observation and the view; `withheld` also odds or the truth."""

    @cached_property
    def env(self) -> JockeyEnv:
        """The unwrapped environment, which `start` keeps."""
        raise AttributeError(f"{name_of(self)} has no `env` until `Policy.start`, as by `super().start(env)`")

    def start(self, env: gym.Env[Any, Any]) -> None:
        """Called after each reset."""
        self.env = bare(env)

    def act(self, observation: Observation, info: dict[str, Any]) -> Any:
        raise NotImplementedError


def bare(env: gym.Env[Any, Any]) -> JockeyEnv:
    if isinstance(env, gym.vector.VectorEnv):
        raise InputError("this takes a single environment: a vector one has `jockey_env.wrappers.vector` and `sweep`")
    if not isinstance(env.unwrapped, JockeyEnv):
        raise InputError(f"{env} is not a JockeyBench environment")
    return env.unwrapped


def name_of(policy: object) -> str:
    return str(getattr(policy, "name", None) or getattr(policy, "__name__", type(policy).__name__))


def access_of(policy: object) -> Access:
    if (access := getattr(policy, "access", "unpriced")) not in get_args(Access):
        raise InputError(f"a policy's access must be one of {', '.join(get_args(Access))}, not {access!r}")
    return cast(Access, access)


def require_policy(policy: object) -> None:
    name, act = name_of(policy), getattr(policy, "act", policy)
    if isinstance(policy, type) or not callable(act) or getattr(act, "__func__", None) is Policy.act:
        raise InputError(f"{name} is not a policy: give a function, or an instance that has `act(observation, info)`")
    for method, arguments in ((act, ("observation", "info")), (getattr(policy, "start", None), ("env",))):
        if inspect.isfunction(method) or inspect.ismethod(method):
            try:
                inspect.signature(method, follow_wrapped=False).bind(*arguments)
            except TypeError:
                raise InputError(
                    f"{name} is not a policy: {method.__name__} must take ({', '.join(arguments)})"
                ) from None


def run_episode(
    env: gym.Env[Any, Any],
    policy: Any,
    seed: int | None = None,
    record: str | os.PathLike[str] | None = None,
    on_day: Callable[[dict[str, Any]], object] | None = None,
) -> "Episode":
    """Reset, run a policy to the end, and give the result. A `priced` policy is not shown the observation.

    With `record`, the trajectory is stored in that file as it goes, and the same call resumes it. `on_day` gets each
    step's info.
    """
    from jockey_env.envs.episode import Episode

    name, access, act = name_of(policy), access_of(policy), getattr(policy, "act", policy)
    workflow, wanted = bare(env).workflow.name, getattr(policy, "workflow", None)
    require_policy(policy)
    if wanted not in (None, workflow):
        raise InputError(f"{name} is a {wanted} policy, so it needs JockeyBench-{str(wanted).title()}-v0")
    observation, info = env.reset(seed=seed, options=None if record is None else {"record": record})
    if hasattr(policy, "start"):
        policy.start(env)
    steps, over = [], False
    while not over:
        observation, reward, terminated, truncated, info = env.step(
            act(None if access == "priced" else observation, info)
        )
        steps.append({"reward": float(reward), **info})
        over = terminated or truncated
        if on_day:
            on_day(info)
    return Episode(bare(env).results, name, access, steps)
