"""Many policies at one environment, each of which gets an episode of its own only if it turns out to need one."""

import copy
from typing import Any

import numpy as np

from jockey_env.archive.cards import Observation
from jockey_env.arrays import Floats
from jockey_env.envs.single import JockeyEnv
from jockey_env.errors import InputError
from jockey_env.protocol.desk import Desk
from jockey_env.protocol.results import Results

KEPT_BYTES = 256 << 20


class Lead:
    """Gives every policy the same view, and keeps their actions so that any one's episode can be made again."""

    def __init__(self, env: JockeyEnv) -> None:
        """`env` has just been reset."""
        self.env, self._beginning = env, env.fork()
        self._past: list[Floats] | None = []

    def step(self, actions: Floats) -> Observation:
        """`actions` has a row for each place."""
        if self._past is not None:
            fits = not self._past or (len(self._past) + 1) * actions.nbytes <= KEPT_BYTES
            self._past = [*self._past, actions.copy()] if fits else None
        return self.env.step(np.zeros(actions.shape[1:]))[0]

    def episode_of(self, place: int) -> JockeyEnv:
        if self._past is None:
            raise InputError("in a sweep this large, a policy that uses the desk must first use it in `start`")
        env = self._beginning.fork()
        for actions in self._past:
            env.step(actions[place])
        return env


class Seat(JockeyEnv):
    """A policy's environment. It is the lead's until the policy asks for something that depends on its own actions."""

    def __init__(self, lead: Lead, place: int) -> None:
        vars(self).update(vars(lead.env), _np_random=copy.deepcopy(lead.env.np_random))
        self.action_space = copy.deepcopy(lead.env.action_space)
        self._shared: tuple[Lead, int] | None = lead, place

    @property
    def desk(self) -> Desk:
        self._leave()
        return super().desk

    @property
    def results(self) -> Results:
        self._leave()
        return super().results

    def fork(self) -> JockeyEnv:
        self._leave()
        return super().fork()

    def bill(self, action: Floats) -> dict[str, Any]:
        """Run the day, if the episode is its own, and give what the desk was paid."""
        if self._shared:
            return {}
        self.step(action)
        return self.results.accounts.of_day(self.trajectory.day - 1).summary()

    def _leave(self) -> None:
        if self._shared:
            own = self._shared[0].episode_of(self._shared[1])
            self._shared, self._episode, self._runner = None, own._episode, own._runner
