"""The four ways in which an action becomes a day's sealed forecasts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.envs.spaces import Source
from jockey_env.errors import InputError
from jockey_env.protocol.forecast import Forecast, from_scores, from_weights, may_need_lots
from jockey_env.protocol.program import STRATEGY
from jockey_env.protocol.raceday import Forecaster, RaceDay
from jockey_env.protocol.runner import Entry
from jockey_env.protocol.trajectory import Trajectory


@dataclass(frozen=True)
class CodeWorkflow:
    name: str
    entry: Entry
    forecaster: Forecaster | None = None

    def action_space(self, shape: tuple[int, int]) -> spaces.Space[Any]:
        return Source()

    def seal(self, trajectory: Trajectory, action: Any) -> dict[str, Any]:
        if not Source().contains(action):
            raise InputError(f"the action must be source text or a dict of file name to text, not {action!r:.80}")
        if action:
            trajectory.revise({STRATEGY: action} if isinstance(action, str) else action)
        RaceDay(trajectory, self.forecaster).run()
        return {"accepted": trajectory.verdict.accepted, "message": trajectory.verdict.message}


@dataclass(frozen=True)
class ArrayWorkflow:
    name: str
    forecast: Callable[[Floats, Bools, Floats], Forecast]
    signed: bool
    entry: None = None

    def action_space(self, shape: tuple[int, int]) -> spaces.Space[Any]:
        # Only ratios or order matter, so larger values are taken too. The bounds are for RL libraries.
        return spaces.Box(-1 if self.signed else 0, 1, shape, np.float32)

    def checked(self, action: Any, shape: tuple[int, ...], used: Ints | slice = slice(None)) -> Floats:
        """The `used` part of the action, along its first axis. A vector environment ignores the rest."""
        if isinstance(action, str | dict) and Source().contains(action):
            raise InputError(
                f"the action must be numbers of shape {shape}. Code is for JockeyBench-Program-v0, which a policy "
                'asks for with `workflow = "program"`'
            )
        try:
            values = np.asarray(action)
        except ValueError as error:
            raise InputError(f"the action must be an array of shape {shape}: {error}") from None
        if values.shape != shape or values.dtype.kind not in "biuf":
            raise InputError(f"the action must be numbers of shape {shape}, not {values.dtype} of shape {values.shape}")
        values = values[used]
        least, most = values.min(initial=0), values.max(initial=0)
        if not (math.isfinite(least) and math.isfinite(most)):
            raise InputError("the action holds NaN or infinity: `frame` has NaN for what is unknown, so use `fillna`")
        if least < 0 and not self.signed:
            raise InputError("the action holds a negative weight")
        return values.astype(float, copy=False)

    def seal(self, trajectory: Trajectory, action: Any) -> dict[str, Any]:
        runners = trajectory.races.runners
        values = self.checked(action, runners.shape)
        lots = trajectory.lots() if may_need_lots(values, runners) else values
        trajectory.seal("A", self.forecast(values, runners, lots))
        return {}


Workflow = CodeWorkflow | ArrayWorkflow


def workflow_named(name: str, forecaster: Forecaster | None = None) -> Workflow:
    if forecaster is not None and (name != "adaptive" or not callable(forecaster)):
        raise InputError("forecaster must be a callable, and belongs to JockeyBench-Adaptive-v0 only")
    workflows: tuple[Workflow, ...] = (
        CodeWorkflow("program", Entry("predict", returns_forecast=True)),
        CodeWorkflow("adaptive", Entry("acquire", returns_forecast=forecaster is None), forecaster),
        ArrayWorkflow("forecast", from_weights, signed=False),
        ArrayWorkflow("ranking", from_scores, signed=True),
    )
    for workflow in workflows:
        if workflow.name == name:
            return workflow
    raise InputError(f"the workflow must be one of {', '.join(each.name for each in workflows)}, not {name!r}")
