"""The offline ladder: models that learn once, unpriced, from all that was public before the window."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np
from threadpoolctl import threadpool_limits

from jockey_env.archive.view import View
from jockey_env.arrays import Floats
from jockey_env.baselines import logit
from jockey_env.baselines.design import FEATURE_SETS, Design
from jockey_env.baselines.features import further_fields
from jockey_env.baselines.ladder import OFFLINE
from jockey_env.baselines.racedays import race_days
from jockey_env.baselines.training import Examples, Reader, Sheet
from jockey_env.baselines.trees import MIN_RACES, Trees, require_lightgbm
from jockey_env.envs.policy import bare
from jockey_env.errors import InputError

BOOSTED = "boosted"


class Offline:
    """F18, FAGENT and FV5 are conditional logits on ever more features; `boosted` adds trees to FV5.

    `ridge` penalises the weights of the standardised features (None for the model's own). The utilities are divided
    by `temperature`. The model is fitted at `start`, on the latest `training_races` (None for all), and its features
    keep up with each day. With no race to learn from, it forecasts uniformly.
    """

    workflow = "forecast"
    access = "unpriced"

    def __init__(
        self, name: str, *, ridge: float | None = None, temperature: float = 1.0, training_races: int | None = None
    ) -> None:
        if name not in OFFLINE:
            raise InputError(f"there is no offline model {name!r}: choose from {', '.join(OFFLINE)}")
        if ridge is not None and not (isinstance(ridge, Real) and 0 <= ridge < np.inf):
            raise InputError(f"ridge must be a finite number from 0, not {ridge!r}")
        if not (isinstance(temperature, Real) and 0 < temperature < np.inf):
            raise InputError(f"temperature must be a finite number above 0, not {temperature!r}")
        if training_races is not None and not (isinstance(training_races, Integral) and training_races >= 1):
            raise InputError(f"training_races must be a whole number from 1, not {training_races!r}")
        if name == BOOSTED:
            require_lightgbm()
        self.name: str = name
        self.ridge: float | None = ridge
        self.temperature: float = temperature
        self.training_races: int | None = training_races

    def start(self, env: gym.Env[Any, Any]) -> None:
        self._env = bare(env)
        view = self._env.view
        if view not in _HISTORIES:
            _HISTORIES[view] = _History(view)
        history = _HISTORIES[view]
        self._reader, self._model = history.reader, history.model(self.name, self.ridge, self.training_races)
        self._races_before_window, self._races_learnt = view.races_before(0), view.races_run

    def act(self, observation: Any, info: dict[str, Any]) -> Any:
        view = self._env.view
        if view.races_before(0) != self._races_before_window or view.races_run < self._races_learnt:
            # The fit may have seen the results of the races that it is now asked about.
            raise InputError(f"{self.name} was fitted for another episode: call its start(env) after each reset")
        if self._reader.has_passed(view):
            # A policy that began on the same view has gone ahead, and what the reader knows is now our future.
            self._reader = Reader(self._reader.fields)
        sheet = self._reader.coming(view)
        utilities = self._model.utilities(sheet) if self._model else np.zeros(len(sheet.race))
        return self._env.action_from(logit.softmax(utilities / self.temperature, sheet.race))


@dataclass
class _Model:
    design: Design
    weights: Floats
    trees: Trees | None = None
    _latest: tuple[Sheet, Floats] | None = None

    def utilities(self, sheet: Sheet) -> Floats:
        if self._latest is None or self._latest[0] is not sheet:
            linear = np.einsum("rc,c->r", self.design.columns(sheet.values, sheet.races), self.weights)
            self._latest = sheet, self.trees.utilities(sheet, linear) if self.trees else linear
        return self._latest[1]


class _Problem:
    """One feature set on one set of races, to be fitted under any ridge."""

    def __init__(self, feature_set: str, examples: Examples) -> None:
        self.examples = examples
        self.design = Design(FEATURE_SETS[feature_set], examples.parts[0][0].names, examples.sample())

    @cached_property
    def columns(self) -> Floats:
        return self.examples.matrix(lambda sheet: self.design.columns(sheet.values, sheet.races))

    def fit(self, ridge: float) -> _Model:
        # The columns are float32. Its rounding would swamp a smaller ridge, and hides any further progress.
        ridge = max(ridge, 1e-5 * float(self.examples.y.sum()))
        loss = logit.Loss(self.columns, self.examples.y, self.examples.groups, ridge, self.examples.counts)
        return _Model(self.design, logit.minimise(loss, np.zeros(self.design.width), tolerance=1e-7))

    def boost(self, model: _Model) -> _Model:
        if len(np.unique(self.examples.groups)) < MIN_RACES or not self.design.width:
            return model
        utilities = (self.columns @ model.weights.astype(np.float32)).astype(float)
        del self.columns
        return _Model(self.design, model.weights, Trees(self.design, self.examples, utilities))


class _History:
    """What the policies that start on one view share. It must not refer to the view, which is its weak key."""

    def __init__(self, view: View) -> None:
        days = race_days(view)
        self.reader = Reader(further_fields(view.catalogue, days))
        self._sheets = list(self.reader.read(days))
        self._models: dict[tuple[str, float, int | None], _Model] = {}
        self._problem: dict[tuple[str, int | None], _Problem] = {}
        """Only the latest, since its matrix is large."""

    def model(self, name: str, ridge: float | None, races: int | None) -> _Model | None:
        if not any(sheet.ran.any() for sheet in self._sheets):
            return None
        feature_set = "FV5" if name == BOOSTED else name
        ridge = FEATURE_SETS[feature_set].ridge if ridge is None else ridge
        if (name, ridge, races) not in self._models:
            if (feature_set, races) not in self._problem:
                self._problem = {(feature_set, races): _Problem(feature_set, Examples(self._sheets, races))}
            problem = self._problem[feature_set, races]
            # The order of a sum, and so its rounding, would depend on the number of threads.
            with threadpool_limits(1):
                base = self.model(feature_set, ridge, races) if name == BOOSTED else None
                self._models[name, ridge, races] = problem.boost(base) if base else problem.fit(ridge)
        return self._models[name, ridge, races]


_HISTORIES: WeakKeyDictionary[View, _History] = WeakKeyDictionary()
