"""The offline models' forecasts of real races owe nothing to what was unpublished."""

import numpy as np
import pandas as pd
import pytest

from jockey_env.archive.clock import Clock
from jockey_env.archive.store import Archive
from jockey_env.baselines import Offline
from jockey_env.baselines.features import further_fields
from jockey_env.baselines.racedays import race_days
from jockey_env.baselines.training import Reader
from tests.future import imported, moment_in, rewritten
from tests.programs import make

pytestmark = pytest.mark.acceptance
NAMES = ("F18", "FAGENT", "FV5", "boosted")
SATURDAY = 35
"""2024-05-04, by its place among the year's race days. Enough races come before it for `boosted` to grow its trees."""


@pytest.fixture(scope="module")
def futures(shared, tmp_path_factory):
    """The real races, another future of them from Sunday's card gate, and that moment."""
    table = pd.read_csv(shared / "data/jra/results_2024.csv.gz", dtype=str, keep_default_na=False)
    table = table[table["日付"] < "2024年05月13日"]
    moment = moment_in(table, SATURDAY, 1, "card")
    assert moment.start.day_name() == "Saturday"
    real, other = (imported(each, tmp_path_factory.mktemp("future")) for each in (table, rewritten(table, moment, 1)))
    assert real.shape == other.shape
    return real, other, moment


def forecasts(archive, start, names):
    """By day and model, from Saturday to the Saturday after."""
    env = make(archive, "forecast", start=start, days=3).unwrapped
    env.reset(seed=0)
    policies, days = [Offline(name) for name in names], []
    for policy in policies:
        policy.start(env)
    for _ in range(3):
        days.append([policy.act(None, {}) for policy in policies])
        env.step(days[-1][0])
    return np.array(days)


def sunday_as_training(archive, start):
    """Sunday's features, as a model that is fitted a week later learns from them."""
    env = make(archive, "forecast", start=start + pd.Timedelta(days=7), days=1).unwrapped
    env.reset(seed=0)
    days = race_days(env.view)
    sheets = Reader(further_fields(env.view.catalogue, days)).read(days)
    return next(sheet for sheet in sheets if sheet.day_index == -6)


def test_forecasts_change_only_once_the_rewritten_is_published(futures):
    *archives, moment = futures
    real, other = (forecasts(archive, moment.start, NAMES) for archive in archives)
    assert (real[:, -1] != real[:, -2]).any(), "boosted grew no trees"
    np.testing.assert_array_equal(real[:2], other[:2])
    assert (real[2] != other[2]).any(axis=(1, 2)).all()


def test_a_training_race_has_the_same_features_whatever_its_result(futures):
    *archives, moment = futures
    real, other = (sunday_as_training(archive, moment.start) for archive in archives)
    np.testing.assert_array_equal(real.values, other.values)
    assert (real.won != other.won).any()
    assert (real.ran != other.ran).any()


def test_the_same_test_fails_when_the_review_gate_is_moved(futures, monkeypatch):
    *archives, moment = futures
    monkeypatch.setattr(Clock, "review_gate", Clock.result_gate)
    # An archive works out its gates as it is opened.
    real, other = (forecasts(Archive(archive.path), moment.start, ["FV5"]) for archive in archives)
    assert (real[1] != other[1]).any()
