"""LLM agents for the two code workflows. They are ordinary policies that see only the desk."""

from typing import Any

import gymnasium as gym

from jockey_env.agents.forecaster import LLMForecaster
from jockey_env.agents.phase import Phase
from jockey_env.agents.settings import Model
from jockey_env.agents.spending import OnProgress
from jockey_env.envs.policy import Policy, bare
from jockey_env.errors import InputError


class ProgramAgent(Policy):
    """Explores and saves `predict`, then reflects after each day, each time in a new conversation.

    `model` is a `Model` or a model's name, and `settings` are fields of `Model`. `on_progress` gets a `Progress`
    after each model call. After an `OutageError`, calling `act` again goes on where it stopped.
    """

    workflow = "program"
    access = "priced"
    _phase: Phase | None = None

    def __init__(
        self, model: Model | str, *, name: str | None = None, on_progress: OnProgress | None = None, **settings: Any
    ) -> None:
        self.model = Model.of(model, **settings)
        self.name, self.on_progress = name or self.model.model, on_progress

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the settings, and no episode."""
        return {name: value for name, value in vars(self).items() if name not in ("env", "_phase")}

    def act(self, observation: object, info: dict[str, Any]) -> str:
        desk = self.env.desk
        if self._phase is None or self._phase.journal is not desk.journal():
            self._phase = Phase(desk, self.model)
        self._phase.run(self.on_progress)
        return ""


class AdaptiveAgent(ProgramAgent):
    """The same for `acquire`. Give its `forecaster` to `JockeyBench-Adaptive-v0`."""

    workflow = "adaptive"

    def __init__(
        self, model: Model | str, *, name: str | None = None, on_progress: OnProgress | None = None, **settings: Any
    ) -> None:
        super().__init__(model, name=name, on_progress=on_progress, **settings)
        self.forecaster = LLMForecaster(self.model, on_progress=on_progress)

    def start(self, env: gym.Env[Any, Any]) -> None:
        if getattr(bare(env).workflow, "forecaster", None) is None:
            raise InputError("nothing would read this agent's evidence: make the env with forecaster=agent.forecaster")
        super().start(env)
        self.forecaster.on_progress = self.on_progress
