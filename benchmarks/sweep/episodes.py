"""Runs many settings of a policy through one window."""

import copy
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd
from gymnasium.vector import VectorEnv

from jockey_env.archive.cards import Observation
from jockey_env.arrays import Floats
from jockey_env.benchmarks.policies.seeds import seed_globally
from jockey_env.benchmarks.sweep.seats import Lead, Seat
from jockey_env.envs.policy import access_of, name_of, require_policy
from jockey_env.envs.single import JockeyEnv
from jockey_env.envs.vector.env import JockeyVectorEnv
from jockey_env.envs.workflows import ArrayWorkflow
from jockey_env.errors import InputError
from jockey_env.protocol.expectation import has_truth
from jockey_env.protocol.settlement import KELLY_CAP, Market
from jockey_env.wrappers import vector

Setting = dict[str, Any]
KELLY_CAP_KEY = "kelly_cap"
EXPECTED = "expected_log_gain"
MEASURES = ("races", "log_gain", EXPECTED, "top1", "top3", "revenue", "fee", "net", "flat_roi", "kelly_profit")
_MEANS = ("log_gain", EXPECTED, "top1", "top3")
_SUMS = ("races", "revenue", "fee", "flat_stake", "flat_profit", "kelly_profit")


class Episodes:
    """All settings go through the window together, so that none is on a day whose results another has seen."""

    def __init__(
        self, make_policy: Callable[..., Any], settings: Sequence[Setting], env_settings: dict[str, Any], seed: int
    ) -> None:
        seed_globally(seed)
        self._make_policy, self._seed = make_policy, seed
        self._caps = [setting.get(KELLY_CAP_KEY, KELLY_CAP) for setting in settings]
        self._arguments = [{key: each for key, each in setting.items() if key != KELLY_CAP_KEY} for setting in settings]
        # Settings that differ only in their cap share one policy.
        alike = defaultdict(list)
        for env, arguments in enumerate(self._arguments):
            alike[tuple((key, id(each)) for key, each in arguments.items())].append(env)
        self._players = [(self._policy(envs[0]), envs) for envs in alike.values()]
        objects = [id(policy) for policy, _ in self._players if not inspect.isroutine(policy)]
        if len(set(objects)) < len(objects):
            raise InputError(f"{name_of(make_policy)} gave two settings the same policy: make a new one for each")
        self._workflow = _workflow_of([policy for policy, _ in self._players], env_settings.get("workflow"))
        self._env_settings: dict[str, Any] = env_settings | {"workflow": self._workflow}
        market = Market(env_settings["data"])
        self._bets_flat = market.settles("win")
        if not all(isinstance(cap, Real) for cap in self._caps):
            raise InputError(f"each {KELLY_CAP_KEY} must be a number from 0 to 1, such as 0.01")
        # A cap that was asked for and cannot be used gets the wrapper's refusal.
        asked = any(KELLY_CAP_KEY in setting for setting in settings)
        self._bets_kelly = asked or (market.settles("kelly") and self._workflow == "forecast")

    def table(self, advance: Callable[[int], None]) -> pd.DataFrame:
        """A row for each setting, with the figures that it would get in an environment of its own."""
        days = []
        for day in self._days():
            days.append(day)
            advance(len(self._caps))
        table = pd.DataFrame(_totals(days)).reindex(columns=[*_MEANS, *_SUMS])
        table[list(_MEANS)] = table[list(_MEANS)].div(table["races"], axis=0)
        if self._workflow == "ranking":
            table[["log_gain", EXPECTED]] = np.nan
        table["net"], table["flat_roi"] = table["revenue"] - table["fee"], table["flat_profit"] / table["flat_stake"]
        access = {env: access_of(policy) for policy, envs in self._players for env in envs}
        return table.assign(access=pd.Series(access))[["access", *MEASURES]]

    def _days(self) -> Iterator[dict[str, Any]]:
        """One single environment leads, and the vector environment scores."""
        envs = self._scorer()
        envs.reset(seed=[self._seed] * envs.num_envs)  # type: ignore[arg-type]
        with closing(JockeyEnv(**self._env_settings)) as env:
            observation, first = env.reset(seed=self._seed)
            env.action_space.seed(self._seed)
            lead = Lead(env)
            seats = [(Seat(lead, own[0]), policy, own) for policy, own in self._players]
            for seat, policy, _ in seats:
                if hasattr(policy, "start"):
                    policy.start(seat)
            info, actions = None, np.zeros(envs.action_space.shape or ())
            while not env.trajectory.finished:
                for seat, policy, own in seats:
                    told = copy.deepcopy(first) if info is None else _info_of(own[0], info, env.reward)
                    try:
                        actions[own] = _action_of(policy, seat, observation, told)
                    except InputError as error:
                        raise InputError(f"with {self._arguments[own[0]]}: {error}") from error
                info, observation = envs.step(actions)[-1], lead.step(actions)
                for seat, _, own in seats:
                    for name, paid in seat.bill(actions[own[0]]).items():
                        info[name][own] = paid
                yield {name: info[name] for name in (*_MEANS, *_SUMS) if name in info}

    def _scorer(self) -> VectorEnv:
        # Only as the reward does the expected log gain reach `info`.
        reward = {"reward": EXPECTED} if has_truth(self._env_settings["data"]) else {}
        envs: VectorEnv = JockeyVectorEnv(len(self._caps), **self._env_settings | reward)
        envs = vector.FlatSettlement(envs) if self._bets_flat else envs
        return vector.KellySettlement(envs, cap=self._caps) if self._bets_kelly else envs

    def _policy(self, place: int) -> Any:
        arguments = self._arguments[place]
        try:
            inspect.signature(self._make_policy).bind(**arguments)
        except TypeError as error:
            raise InputError(f"{name_of(self._make_policy)} cannot be called with {arguments}: {error}") from None
        policy = self._make_policy(**_own(arguments))
        try:
            require_policy(policy)
        except InputError as error:
            raise InputError(f"{name_of(self._make_policy)} must return a policy, and {error}") from None
        return policy


def _own(arguments: Setting) -> Setting:
    """A value such as an estimator would otherwise be fitted by one policy and used by another."""
    try:
        return copy.deepcopy(arguments)
    except TypeError as error:
        raise InputError(
            f"each policy gets a copy of its setting, and {arguments!r:.80} has none ({error}): "
            "bind what they share to the class or function, with functools.partial"
        ) from None


def _action_of(policy: Any, seat: Seat, observation: Observation, info: dict[str, Any]) -> Floats:
    seen = None if access_of(policy) == "priced" else {name: values.copy() for name, values in observation.items()}
    action = getattr(policy, "act", policy)(seen, info)
    return cast(ArrayWorkflow, seat.workflow).checked(action, seat.archive.shape)


def _workflow_of(policies: list[Any], given: str | None) -> str:
    named = {getattr(policy, "workflow", None) or given or "forecast" for policy in policies} | ({given} - {None})
    if named not in ({"forecast"}, {"ranking"}):
        found = " and ".join(sorted(map(str, named)))
        others = ". Compare programs in a study" * bool(named & {"program", "adaptive"})
        raise InputError(f"a sweep's policies must all be forecast or all be ranking policies, not {found}{others}")
    return str(named.pop())


def _info_of(env: int, info: dict[str, Any], reward: str) -> dict[str, Any]:
    """What a single environment without wrappers would say. Bets betray the odds, and an expected gain the truth."""
    return {
        name: rows[env].item() if isinstance(rows[env], np.generic) else rows[env].copy()
        for name, rows in info.items()
        if name == reward or not name.startswith(("_", "flat_", "kelly_", "bankroll", EXPECTED))
    }


def _totals(days: list[dict[str, Any]]) -> dict[str, Any]:
    """Sums over days. A day's mean counts once for each of its races."""
    sums = {name: sum(day[name] for day in days) for name in _SUMS if name in days[0]}
    return sums | {name: sum(day[name] * day["races"] for day in days) for name in _MEANS if name in days[0]}
