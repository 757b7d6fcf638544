import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from jockey_env.archive.catalogue import Field
from jockey_env.baselines import Offline, offline, trees
from jockey_env.baselines.features import further_fields
from jockey_env.baselines.racedays import Day, race_days
from jockey_env.baselines.training import Reader
from jockey_env.errors import InputError
from tests.collector import no_collector
from tests.toy import START, toy_table, write

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NAMES = ["F18", "FAGENT", "FV5", "boosted"]
REVIEW = ["last3f_tenths_sec", "margin_tenths_sec", "corner4_rank", "body_weight", "trouble", "path"]


@pytest.fixture(autouse=True)
def trees_on_few_races(monkeypatch):
    monkeypatch.setattr(offline, "MIN_RACES", 10)
    monkeypatch.setattr(trees, "ROUNDS", 20)
    monkeypatch.setitem(trees.SETTINGS, "min_sum_hessian_in_leaf", 1)


def reviewed_table():
    table = toy_table()
    noise = np.random.default_rng(0).integers(1, 5, (4, len(table)))
    return table.assign(
        margin_tenths_sec=2 * table.finish + noise[0],
        corner4_rank=noise[1],
        body_weight=450 + 8 * noise[2],
        trouble=noise[3],
        path=noise[0],
    )


def started(data, start=START, days=4):
    env = gym.make("JockeyBench-Forecast-v0", data=data, start=start, days=days).unwrapped
    env.reset(seed=0)
    return env


def forecasts(env, policy, days=4):
    policy.start(env)
    actions = []
    for _ in range(days):
        actions.append(policy.act(None, {}))
        env.step(actions[-1])
    return np.array(actions)


def rewritten(table, results_from, reviews_from, cards_from):
    """With the results, reviews and cards from these dates on dealt out afresh, and all the odds."""
    table = table.copy()
    cards = ["horse_id", "jockey_id", "trainer_id", "earned_prize", "late_time", "sex"]
    for columns, first in ((["finish", "abnormal"], results_from), (REVIEW, reviews_from), (cards, cards_from)):
        for _, race in table[table.date >= first].groupby("race_id"):
            table.loc[race.index, columns] = race[columns].iloc[::-1].set_axis(race.index)
    return table.assign(final_odds=2.0)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("start", "days"), [("2024-01-06", 4), ("2024-01-14", 1)])
def test_forecasts_do_not_change_when_the_unpublished_is_rewritten(tmp_path, name, start, days):
    # The last forecast is for Sunday the 14th, when Saturday's result is out and its review is not.
    table = reviewed_table()
    twin = rewritten(table, "2024-01-14", "2024-01-13", "2024-01-15")
    one, other = (
        forecasts(started(write(each, tmp_path / folder).path, start, days), Offline(name), days)
        for folder, each in (("one", table), ("other", twin))
    )
    np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize(
    ("results_from", "reviews_from", "first_changed"), [("2024-01-06", "2025", 1), ("2025", "2024-01-06", 2)]
)
def test_a_result_counts_the_next_day_and_a_review_after_thursday(tmp_path, results_from, reviews_from, first_changed):
    table = reviewed_table()
    one = forecasts(started(write(table, tmp_path / "one").path), Offline("FV5"))
    twin = write(rewritten(table, results_from, reviews_from, "2025"), tmp_path / "other")
    same = (one == forecasts(started(twin.path), Offline("FV5"))).all(axis=(1, 2))
    assert same.tolist() == [day < first_changed for day in range(4)]


def test_a_training_race_has_the_features_that_it_had_when_it_was_forecast(tmp_path):
    table = reviewed_table()
    table["has_card"] = ~table.race_id.isin(["race-3-1", *(f"race-6-{race}" for race in range(4))])
    path = write(table, tmp_path / "archive").path
    late = started(path, "2024-01-21", 1).view
    days = race_days(late)
    fields = further_fields(late.catalogue, days)
    env, reader = started(path, "2023-12-02", 15), Reader(fields)
    for sheet in Reader(fields).read(days):
        np.testing.assert_array_equal(reader.coming(env.view).values, sheet.values)
        env.step(np.zeros(env.action_space.shape))


def test_features_cannot_reach_the_result_or_the_review_of_their_own_race(tmp_path):
    days = race_days(started(write(reviewed_table(), tmp_path / "archive").path).view)
    for key in ("finish", "abnormal", "start_draw", *REVIEW):
        assert not np.isnan(days[0][key]).all()
        with pytest.raises(KeyError):
            days[0].card[key]


@pytest.mark.parametrize("fitted_on_day", [0, 2])
def test_a_model_is_not_used_on_races_that_it_may_have_learnt_from(toy, fitted_on_day):
    env, policy = started(toy, ("2023-12-09", "2024-01-21"), 3), Offline("F18")
    seeds = sorted(range(9), key=lambda seed: env.windows.draw(seed)[0])
    env.reset(seed=seeds[-1])
    for _ in range(fitted_on_day):
        env.step(np.zeros(env.action_space.shape))
    policy.start(env)
    env.reset(seed=seeds[-1] if fitted_on_day else seeds[0])
    with pytest.raises(InputError, match="after each reset"):
        policy.act(None, {})


def test_a_dropped_policy_frees_its_features_at_once(toy):
    def days_held():
        return sum(type(each) is Day for each in gc.get_objects())

    env, policy = started(toy), Offline("boosted")
    with no_collector():
        before = days_held()
        forecasts(env, policy, 2)
        held = [weakref.ref(each) for each in (policy._reader, policy._model)]
        del policy
        assert ([each() for each in held], days_held()) == ([None, None], before)


def test_plain_features_are_what_the_table_says(toy):
    table = toy_table()
    past = table[(table.date < START) & (table.abnormal != 1)].groupby("horse_id")
    today = table[table.date == START].sort_values(["post_minute", "number"]).horse_id
    sheet = Reader(()).coming(started(toy).view)
    found = dict(zip(sheet.names, sheet.values, strict=True))
    np.testing.assert_allclose(np.expm1(found["starts"]), past.size().reindex(today, fill_value=0), 1e-5)
    np.testing.assert_allclose(np.exp(found["layoff"]), (pd.Timestamp(START) - past.date.max()[today]).dt.days, 1e-5)
    finish = past.tail(1).set_index("horse_id").finish[today].to_numpy()
    np.testing.assert_allclose(np.exp(found["last_log_finish"])[finish > 0], finish[finish > 0], 1e-5)


def test_a_day_reads_only_the_days_that_await_their_review(toy, monkeypatch):
    env, policy, rows = started(toy, "2023-12-09", 12), Offline("F18"), []
    policy.start(env)
    entries = type(env.view).entries
    monkeypatch.setattr(type(env.view), "entries", lambda *given: rows.append(entries(*given)) or rows[-1])
    for _ in range(12):
        env.step(policy.act(None, {}))
    assert max(each.day_index.nunique() for each in rows) == 3


@pytest.mark.parametrize("name", NAMES)
def test_the_required_columns_are_enough_and_no_history_gives_uniform(tmp_path, name):
    path = write(toy_table()[["race_id", "date", "number", "horse_id", "finish"]], tmp_path / "archive").path
    assert forecasts(started(path), Offline(name)).sum(axis=2) == pytest.approx(1)
    assert forecasts(started(path, "2023-12-03"), Offline(name, training_races=1)).sum(axis=2) == pytest.approx(1)
    assert set(forecasts(started(path, "2023-12-02"), Offline(name))[:, 0].ravel().round(9)) == {0.125}


@pytest.mark.parametrize("kind", ["number", "code"])
def test_fv5_uses_a_field_of_the_users_own(tmp_path, kind):
    table = toy_table(weeks=20)[["race_id", "date", "number", "horse_id", "finish"]]
    table["score"] = np.where(table.finish == 1, 2, 1 + 2 * (table.number % 2)) if kind == "code" else -table.finish
    path = write(table, tmp_path / "archive", own_fields=(Field("runner", "score", kind=kind),)).path
    gains = {}
    for name in ("F18", "FV5"):
        env, policy = started(path, "2024-04-06"), Offline(name, ridge=10)
        policy.start(env)
        gains[name] = np.mean([env.step(policy.act(None, {}))[4]["log_gain"] for _ in range(4)])
    assert gains["FV5"] > gains["F18"] + 0.3


def test_temperature_divides_the_utilities(toy):
    plain, warm = (forecasts(started(toy), Offline("FV5", temperature=each)) for each in (1, 2))
    np.testing.assert_allclose(warm, np.sqrt(plain) / np.sqrt(plain).sum(axis=2, keepdims=True))


def test_each_setting_gives_another_model_and_sharing_a_view_changes_none(toy):
    settings = [{}, {"ridge": 3}, {"training_races": 20}]
    policies = [Offline(name, **each) for each in settings for name in NAMES]
    alone = [forecasts(started(toy), policy, 2)[1] for policy in policies]
    assert len({each.tobytes() for each in alone}) == len(alone)
    env = started(toy)
    for policy in policies:
        policy.start(env)
    env.step(policies[0].act(None, {}))
    np.testing.assert_array_equal([policy.act(None, {}) for policy in policies], alone)


def test_policies_on_one_view_share_features_and_fits_until_the_view_is_gone(toy, monkeypatch):
    fits, minimise = [], offline.logit.minimise
    monkeypatch.setattr(offline.logit, "minimise", lambda *given, **named: fits.append(1) or minimise(*given, **named))
    env = started(toy)
    gc.collect()
    before = len(offline._HISTORIES)
    for policy in (Offline("FV5"), Offline("FV5", temperature=2), Offline("boosted")):
        policy.start(env)
    assert (len(fits), len(offline._HISTORIES)) == (1, before + 1)
    del env, policy
    gc.collect()
    assert len(offline._HISTORIES) == before


def test_a_policy_learns_nothing_from_a_twin_that_ran_ahead(toy):
    env, slow = started(toy), Offline("FV5")
    slow.start(env)
    quick = Offline("FV5")
    ahead = forecasts(env.fork(), quick)
    assert quick._reader is slow._reader
    np.testing.assert_array_equal(slow.act(None, {}), ahead[0])


def test_no_ridge_still_fits_when_features_outnumber_races(toy):
    examples = offline.Examples(list(Reader(()).read(race_days(started(toy).view))), None)
    problem = offline._Problem("FV5", examples)
    fitted = offline.logit.softmax(problem.columns @ problem.fit(0).weights, examples.groups)
    assert fitted[examples.y == 1].min() > 0.9


def test_a_process_forked_after_boosting_boosts_alike(toy):
    script = f"""
import os, signal, sys
from tests.baselines.test_offline import Offline, forecasts, offline, started, trees
offline.MIN_RACES, trees.ROUNDS, trees.SETTINGS["min_sum_hessian_in_leaf"] = 10, 5, 1
run = lambda: forecasts(started({str(toy)!r}), Offline("boosted"), 1)
first = run()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int((run() != first).any()))
sys.exit(os.wait()[1] != 0)
"""
    threads = {"OMP_NUM_THREADS": "4"}
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2], env=os.environ | threads)


def test_boosted_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(InputError, match="boost extra"):
        Offline("boosted")


@pytest.mark.parametrize("settings", [{"ridge": -1}, {"temperature": 0}, {"training_races": 0.5}, {"name": "F19"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=r"must be|choose from"):
        Offline(**{"name": "F18"} | settings)
