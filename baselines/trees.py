"""Boosted trees on top of a logit, under the same within-race softmax."""

from importlib import import_module
from types import ModuleType

import numpy as np

from jockey_env.arrays import Floats
from jockey_env.baselines.design import Design
from jockey_env.baselines.features import OF_THE_RACE
from jockey_env.baselines.logit import Loss
from jockey_env.baselines.training import Examples, Sheet
from jockey_env.errors import InputError

MIN_RACES = 1000
"""With fewer, trees find nothing that the logit has not."""
ROUNDS = 450
SETTINGS = {
    "learning_rate": 0.07,
    "num_leaves": 48,
    "extra_trees": True,
    "feature_fraction": 0.15,
    "min_sum_hessian_in_leaf": 15,
    "lambda_l2": 100,
    "max_bin": 31,
    "bin_construct_sample_cnt": 30_000,
    "force_col_wise": True,
    "deterministic": True,
    "seed": 0,
    "verbose": -1,
    # More threads spin when cores are shared, and OpenMP's pool hangs a process that is forked later.
    "num_threads": 1,
}
# The trees begin from half of the logit, so they make errors of their own, which the blend then averages away.
HEAD_START, LOGIT_SHARE, TREE_SHARE = 0.5, 0.84, 0.42
UNCENTRED = (
    *("layoff", "age", "starts", "debut", "last_log_finish", "last_effort", "class_rise", "stretch", "weight"),
    *("weight_rise", "recent_body_weight", "recent_front", "gate", "female"),
)


def require_lightgbm() -> ModuleType:
    try:
        return import_module("lightgbm")
    except ImportError as error:
        raise InputError("boosted needs LightGBM: install the boost extra, jockeybench-gym[boost]") from error


class Trees:
    def __init__(self, design: Design, examples: Examples, logit_utilities: Floats) -> None:
        self._design = design
        rows = design.varying
        self._centred = np.array([row for name, row in rows.items() if not name.startswith(OF_THE_RACE)], np.intp)
        self._raw = [row for name, row in rows.items() if name.startswith(OF_THE_RACE) or name in UNCENTRED]
        loss = Loss(np.empty((len(examples.y), 0)), examples.y, examples.groups, counts=examples.counts)
        counts = loss.races.spread(loss.race_counts)

        def gradient_and_hessian(scores: Floats, _: object) -> tuple[Floats, Floats]:
            utilities = scores + HEAD_START * logit_utilities
            p = np.exp(loss.races.log_softmax(utilities))
            return loss.of_utilities(utilities)[1], counts * p * (1 - p)

        lightgbm = require_lightgbm()
        data = lightgbm.Dataset(examples.matrix(self._columns), params=SETTINGS)
        self._booster = lightgbm.train(SETTINGS | {"objective": gradient_and_hessian}, data, ROUNDS)

    def utilities(self, sheet: Sheet, logit_utilities: Floats) -> Floats:
        return LOGIT_SHARE * logit_utilities + TREE_SHARE * self._booster.predict(self._columns(sheet), num_threads=1)

    def _columns(self, sheet: Sheet) -> Floats:
        values = np.ascontiguousarray(self._design.standardised(sheet.values, self._centred).T)
        return np.hstack([np.where(np.isnan(values), np.nan, sheet.races.centred(values)), sheet.values[self._raw].T])
