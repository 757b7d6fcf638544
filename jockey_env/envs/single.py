"""The Gymnasium environment."""

import copy
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, get_args

import gymnasium as gym
import numpy as np

from jockey_env.archive import tables
from jockey_env.archive.cards import Columns, Observation
from jockey_env.archive.days import cards_of
from jockey_env.archive.view import View
from jockey_env.arrays import Floats
from jockey_env.envs.info import REWARDS, day_info, rendered, reward_of
from jockey_env.envs.spaces import observation_space
from jockey_env.envs.windows import Start, Windows, episode_seed
from jockey_env.envs.workflows import workflow_named
from jockey_env.errors import InputError
from jockey_env.protocol.desk import Desk
from jockey_env.protocol.expectation import has_truth
from jockey_env.protocol.raceday import Forecaster
from jockey_env.protocol.results import Results
from jockey_env.protocol.rules import Limits, Tariff
from jockey_env.protocol.runner import Runner
from jockey_env.protocol.trajectory import Trajectory
from jockey_env.record.events import Header
from jockey_env.record.log import Record
from jockey_env.sandbox.host import Mode
from jockey_env.sources.locate import Data, locate

if TYPE_CHECKING:
    import pandas as pd


class EpisodeOver(InputError, gym.error.ResetNeeded):
    """There is no day to step."""


class JockeyEnv(gym.Env[Observation, Any]):
    """Horse racing, replayed a race day a step. R and N are the archive's most races a day and runners a race.

    ## Action
    - `JockeyBench-Program-v0`: the source of `strategy.py`, which defines `predict(sdk, context)`, or a dict of file
      name to text, or `""` for no new files. Bad code is a rejected revision, never an exception.
    - `JockeyBench-Adaptive-v0`: the same, for `acquire(sdk, context)`, whose evidence goes to `forecaster`.
    - `JockeyBench-Forecast-v0`: (R, N) non-negative weights, normalised within each race. A zero row is uniform.
    - `JockeyBench-Ranking-v0`: (R, N) scores, highest first. It earns the hit term only.

    ## Observation
    The coming day's cards, races by post time and runners by number: `cards` (R, N, F) float32, `known` (R, N, F),
    `runners` (R, N), and `ids` (R, N, 3) for horse, jockey and trainer. Padding and unknowns are 0. `columns` names
    the F columns, `frame` makes a DataFrame of it, and `action_from` turns a value for each row into an action.

    ## Reward and info
    The day's revenue less the fees booked since the last step. For the day just run, `info` has `races` (those
    scored), `log_gain`, `top1`, `top3`, `revenue`, `fee`, `cells`, `calls`, `cpu_seconds`, `race_log_gain` (R,),
    `scored` (R,), `finish` (R, N), `delivery` (R,), and for code `accepted` and `message`. For the coming day it has
    `race_ids`.

    ## Start and end
    `reset` begins a new trajectory; `options={"record": path}` stores it, or resumes the one stored there. The
    episode terminates after `days` steps, with an empty observation.

    ## Arguments
    - `data`: an archive's path. Default: the built-in simulated world.
    - `start`: a date, or a pair between which each reset draws a window. Default: 2024-01-06, or else the last window.
    - `days`: race days in an episode.
    - `tariff`, `limits`: a `Tariff` and `Limits`, or dicts of their settings.
    - `fields`: the fields or groups to observe. `starts`: how many past starts to show.
    - `reward`: `"net"`, the day's mean `"log_gain"`, or on a simulated world its mean `"expected_log_gain"`.
    - `sandbox`: `"auto"` confines code, by `"landlock"` or else `"bubblewrap"`, or refuses it. `"off"` runs it with
      all of your rights.
    - `render_mode`: `"ansi"` for the last day as text.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        workflow: str = "program",
        data: Data = None,
        start: Start = None,
        days: int = 10,
        tariff: Tariff | Mapping[str, float] | None = None,
        limits: Limits | Mapping[str, float] | None = None,
        fields: Iterable[str] | None = None,
        starts: int = 1,
        reward: str = "net",
        sandbox: Mode = "auto",
        forecaster: Forecaster | None = None,
        render_mode: str | None = None,
    ) -> None:
        _require_one_of("reward", reward, REWARDS)
        _require_one_of("sandbox", sandbox, get_args(Mode))
        _require_one_of("render_mode", render_mode, (None, "ansi"))
        self.workflow = workflow_named(workflow, forecaster)
        self.tariff, self.limits = Tariff.of(tariff), Limits.of(limits)
        self.archive = locate(data)
        """It holds the future. It is for wrappers and analysis, never for a policy."""
        if reward == "expected_log_gain" and not has_truth(self.archive):
            raise InputError("expected_log_gain needs a simulated world, whose true probabilities are known")
        self.windows = Windows(self.archive, start, days)
        self.layout = Columns(self.archive.catalogue, fields, starts)
        self.columns = list(self.layout.names)
        self.observation_space = observation_space(self.archive.shape, len(self.columns))
        self.action_space = self.workflow.action_space(self.archive.shape)
        self.reward, self.render_mode = reward, render_mode
        self.paired = False
        """Whether a frozen arm runs beside the revised one. `FrozenPair` sets it."""
        self._runner = Runner(sandbox, self.tariff, self.limits)
        self._episode: tuple[Trajectory, Desk] | None = None

    @property
    def trajectory(self) -> Trajectory:
        return self._begun()[0]

    @property
    def desk(self) -> Desk:
        """The priced tools. With code it stands at the last result gate, and otherwise at the coming card gate."""
        return self._begun()[1]

    @property
    def view(self) -> View:
        """All that is public at the coming day's card gate."""
        return self.trajectory.view

    @property
    def results(self) -> Results:
        return self.trajectory.results

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if unknown := set(options or ()) - {"record"}:
            raise InputError(f"reset has the option 'record', and not {unknown.pop()!r}")
        seed = int(seed) if isinstance(seed, np.integer) else seed
        super().reset(seed=seed)
        seed = episode_seed(seed, self.np_random)
        header = Header(
            archive=self.archive.manifest.fingerprint,
            workflow=self.workflow.name,
            days=self.windows.draw(seed),
            seed=seed,
            paired=self.paired,
            tariff=self.tariff.model_dump(),
            limits=self.limits.model_dump(),
        )
        record = Record(header, (options or {}).get("record"))
        self._retire()
        trajectory = Trajectory(self.archive, self.layout, record, self._runner, self.workflow.entry)
        self._episode = trajectory, Desk(trajectory)
        return self._coming()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        trajectory = self.trajectory
        if trajectory.retired:
            raise EpisodeOver("the environment is closed: call reset")
        if trajectory.finished:
            raise EpisodeOver(f"the episode ended after its {trajectory.day} days: call reset")
        remarks = self.workflow.seal(trajectory, action)
        info = day_info(self.results, trajectory.day) | remarks
        reward = reward_of(self.reward, self.results, self.results.days()[-1], info)
        trajectory.advance()
        observation, coming = self._coming()
        return observation, reward, trajectory.finished, False, info | coming

    def render(self) -> Any:
        return rendered(self.results) if self.render_mode else None

    def close(self) -> None:
        self._retire()
        self._runner.close()

    def fork(self) -> "JockeyEnv":
        """An independent copy of the episode so far, without wrappers. Its record is kept in memory only.

        Stepping a fork reveals that day's results. A policy that acts on them is being trained, not tested.
        """
        twin = copy.copy(self)
        twin.np_random, twin._runner = copy.deepcopy(self.np_random), self._runner.twin()
        twin.action_space = copy.deepcopy(self.action_space)
        trajectory = self.trajectory.fork(twin._runner)
        twin._episode = trajectory, self.desk.fork(trajectory)
        return twin

    def call_tool(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        """`desk.call`, within reach of a vector environment's `call`."""
        return self.desk.call(name, **arguments)

    def frame(self, observation: Observation) -> "pd.DataFrame":
        """A row a runner, NaN where unknown, indexed by `race`, `slot`, `horse_id`, `jockey_id` and `trainer_id`."""
        return tables.frame(observation, self.columns)

    def action_from(self, values: Any) -> Floats:
        """The action that gives each of the coming day's runners a value, in the order of `frame`'s rows.

        A Series that has `frame`'s index may be in any order.
        """
        if {"race", "slot"} <= set(getattr(getattr(values, "index", None), "names", ())):
            values = values.sort_index(level=["race", "slot"])
        runners = self.trajectory.races.runners
        if np.shape(values) != (runners.sum(),):
            raise InputError(f"expected a value for each of the day's {runners.sum()} runners, not {np.shape(values)}")
        action = np.zeros(runners.shape)
        action[runners] = values
        return action

    def _coming(self) -> tuple[Observation, dict[str, Any]]:
        trajectory = self.trajectory
        return cards_of(self.archive, self.layout).own(trajectory.coming_day), {"race_ids": list(trajectory.races.ids)}

    def _begun(self) -> tuple[Trajectory, Desk]:
        if self._episode is None:
            raise EpisodeOver("there is no episode: call reset first")
        return self._episode

    def _retire(self) -> None:
        if self._episode:
            self.trajectory.retired = True


def _require_one_of(name: str, given: object, choices: tuple[object, ...]) -> None:
    if given not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {given!r}")
