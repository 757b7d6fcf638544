"""The native vector environment."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv

from jockey_env.archive.cards import Observation
from jockey_env.archive.days import OVER
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.envs.info import day_totals, race_info, rewards_of
from jockey_env.envs.single import EpisodeOver, JockeyEnv
from jockey_env.envs.spaces import batched
from jockey_env.envs.vector.days import RaceDays
from jockey_env.envs.vector.info import add_to_day, final, spread
from jockey_env.envs.windows import episode_seed
from jockey_env.envs.workflows import ArrayWorkflow
from jockey_env.errors import InputError
from jockey_env.protocol.accounts import NOTHING
from jockey_env.protocol.batch import Batch
from jockey_env.protocol.forecast import draw_lots, may_need_lots
from jockey_env.protocol.scoring import score

Seeds = int | Sequence[int | None] | None
_USE_SYNC = "use gym.make_vec(..., vectorization_mode='sync')"


class JockeyVectorEnv(VectorEnv[Observation, Any, Any]):
    """`num_envs` Forecast or Ranking environments, stepped as one array, with the results of `SyncVectorEnv`.

    It takes `JockeyEnv`'s arguments, and `autoreset_mode`. Actions, observations, rewards and infos gain a first axis.

    - With one `start` date, all run on the same window. Observations are then read-only views of a single one.
    - With a pair of dates, each draws its own window at each reset, and observations are new arrays.

    `reset(seed=s)` seeds environment i with s + i, and also takes a list of seeds and `options={"reset_mask": mask}`.
    There is no record, and so no desk, fees or rendering.
    """

    def __init__(
        self,
        num_envs: int = 1,
        workflow: str = "forecast",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **settings: Any,
    ) -> None:
        if not _is_whole(num_envs) or num_envs < 1:
            raise InputError(f"num_envs must be a whole number, at least 1, not {num_envs!r}")
        self.single = single = JockeyEnv(workflow, **settings)
        """One environment with the same settings. It is never run."""
        if not isinstance(single.workflow, ArrayWorkflow) or single.render_mode:
            raise InputError(f"the native vector environment neither runs programs nor renders: {_USE_SYNC}")
        self.num_envs, self.workflow, self.columns = int(num_envs), single.workflow, single.columns
        self.autoreset_mode = _mode_named(autoreset_mode)
        self.metadata = {"render_modes": [], "autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = single.observation_space, single.action_space
        self.observation_space = batched(single.observation_space, self.num_envs)
        self.action_space = batched(single.action_space, self.num_envs)
        self.last: Batch | None = None
        """What the last step ran, for wrappers. None if it only reset."""
        self._days = RaceDays(single.archive, single.layout)
        self._one_window = not isinstance(settings.get("start"), list | tuple)
        self._all = np.arange(self.num_envs)
        self._given: list[int | None] = [None] * self.num_envs
        self._generators: dict[int, np.random.Generator] = {}
        self._seeds = np.zeros(num_envs, np.int64)
        self._windows = np.full((num_envs, single.windows.days + 1), OVER)
        self._number = np.zeros(num_envs, np.int64)
        # Having freed one large block, glibc keeps a step's arrays for the next. Fresh pages would double its time.
        np.empty(min(8 * math.prod(self.action_space.shape or ()), 4_000_000))

    def reset(self, *, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict[str, Any]]:
        seeds, envs = self._each_seed(seed), self._to_reset(options or {})
        if _is_whole(seed):
            super().reset(seed=seeds[0])
        self._begin(envs, seeds)
        self.last = None
        return self._observation(), self._coming_races(envs)

    def step(self, actions: Any) -> tuple[Observation, Floats, Bools, Bools, dict[str, Any]]:
        over = self._require_episodes()
        running = np.flatnonzero(~over)
        values = self.workflow.checked(actions, self.action_space.shape or (), running if over.any() else slice(None))
        rewards = np.zeros(self.num_envs)
        day: dict[str, np.ndarray] = {}
        self.last = self._run(running, values) if running.size else None
        if self.last:
            rewards[running], day = self._report(self.last)
        self._number[running] += 1
        terminated = (self._coming() == OVER) & ~over
        info: dict[str, Any] = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and terminated.any():
            info, over = self._final(np.flatnonzero(terminated)), terminated
        self._begin(np.flatnonzero(over))
        add_to_day(info, day, running, self.num_envs)
        info |= self._coming_races(self._all)
        return self._observation(), rewards, terminated, np.zeros(self.num_envs, bool), info

    def _run(self, envs: Ints, values: Floats) -> Batch:
        coming = self._coming()[envs]
        days = int(coming[0]) if (coming == coming[0]).all() else coming
        runners, outcome = self._days.runners(days), self._days.outcome(days)
        lots: Floats = np.zeros(())
        if may_need_lots(values, runners):
            lots = draw_lots(self._seeds[envs], self._days.pseudonyms(days), runners.shape[-1])
        forecast = self.workflow.forecast(values, runners, lots)
        scores = score(forecast, outcome, self.single.tariff)
        return Batch(envs, self._number[envs], days, runners, forecast, outcome, scores)

    def _report(self, batch: Batch) -> tuple[Floats, dict[str, np.ndarray]]:
        free = {name: np.full(len(batch.envs), nothing) for name, nothing in NOTHING.summary().items()}
        single, day = self.single, day_totals(batch.scores) | free | race_info(batch)
        return rewards_of(single.reward, single.archive, single.tariff, batch, day), day

    def _begin(self, envs: Ints, seeds: Sequence[int | None] | None = None) -> None:
        for env in envs.tolist():
            if seeds and (seed := seeds[env]) is not None:
                # Most of a reset's time would go into making a generator, which only the next episode needs.
                self._given[env] = seed
                self._generators.pop(env, None)
                seed = episode_seed(seed, self.np_random)
            else:
                if env not in self._generators:
                    self._generators[env] = seeding.np_random(self._given[env])[0]
                seed = episode_seed(None, self._generators[env])
            self._seeds[env], self._windows[env, :-1] = seed, self.single.windows.draw(seed)
        self._number[envs] = 0

    def _coming(self) -> Ints:
        return self._windows[self._all, self._number]

    def _observation(self) -> Observation:
        return self._days.observation(self._coming(), self._one_window)

    def _coming_races(self, envs: Ints) -> dict[str, Any]:
        return spread({"race_ids": self._days.race_ids(self._coming()[envs])}, envs, self.num_envs)

    def _final(self, envs: Ints) -> dict[str, Any]:
        days = self._coming()[envs]
        empty = self._days.observation(days, self._one_window)
        observations = [{name: values[place] for name, values in empty.items()} for place in range(len(envs))]
        return final(observations, self._days.race_ids(days), envs, self.num_envs)

    def _require_episodes(self) -> Bools:
        """Which environments' episodes are over, so that this step resets them."""
        if self._windows[0, 0] == OVER:
            raise EpisodeOver("there is no episode: call reset first")
        over = self._coming() == OVER
        if self.autoreset_mode == AutoresetMode.DISABLED and over.any():
            raise EpisodeOver(f"the episode of environment {over.argmax()} has ended, and autoreset is off: call reset")
        return over

    def _each_seed(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        seeds = range(int(seed), int(seed) + self.num_envs) if _is_whole(seed) else seed
        fits = np.shape(np.asarray(seeds, object)) == (self.num_envs,)
        if not fits or not all(each is None or (_is_whole(each) and each >= 0) for each in seeds):
            raise InputError(f"seed must be a whole number from 0, or a list of {self.num_envs}, not {seed!r:.80}")
        return [None if each is None else int(each) for each in seeds]

    def _to_reset(self, options: dict[str, Any]) -> Ints:
        if options.get("record") is not None:
            raise InputError(f"the native vector environment keeps no record: {_USE_SYNC}")
        if unknown := set(options) - {"record", "reset_mask"}:
            raise InputError(f"reset has the option 'reset_mask', and not {unknown.pop()!r}")
        if "reset_mask" not in options:
            return self._all
        mask = np.asarray(options["reset_mask"])
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise InputError(f"reset_mask must be {self.num_envs} booleans, at least one of them true")
        if self._windows[0, 0] == OVER and not mask.all():
            raise EpisodeOver("the first reset must be of every environment: leave out reset_mask")
        return np.flatnonzero(mask)


def _is_whole(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _mode_named(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        known = ", ".join(each.value for each in AutoresetMode)
        raise InputError(f"autoreset_mode must be one of {known}, not {mode!r}") from None
