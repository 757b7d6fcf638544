"""One race of four runners at a time, with each value worked out by hand."""

from math import log

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jockey_env import InputError, run_episode
from jockey_env.archive.view import Outcome
from jockey_env.protocol.scoring import finish_of_best_ranked
from jockey_env.wrappers import FlatSettlement, KellySettlement
from tests.programs import make
from tests.toy import START, write

_ = np.nan
WEIGHTS = [0.4, 0.3, 0.2, 0.1]


@pytest.fixture
def race(tmp_path):
    def run(weights=WEIGHTS, workflow="forecast", wrap=lambda env: env, races=1, **columns):
        table = pd.DataFrame({"number": np.arange(len(columns["finish"])) + 1, **columns}).assign(
            date=pd.Timestamp(START)
        )
        table = pd.concat(table.assign(race_id=each, horse_id=table["number"] + 100 * each) for each in range(races))
        env = wrap(make(write(table, tmp_path / "race").path, workflow, days=1))
        env.reset(seed=0)
        _, reward, _, _, info = env.step(np.array([weights] * races))
        return {"reward": reward, **info}

    return run


def test_the_protocols_own_example(race):
    info = race([0.2, 0.1, *[0.7 / 12] * 12], finish=[2, 1, *range(3, 15)])
    assert 100 * info["log_gain"] == pytest.approx(33.07, abs=0.005)
    assert info["reward"] == pytest.approx(100 * log(14 * (0.098 + 0.02 / 14)) - 100 / 14)


def test_a_dead_heat_scores_the_mean_of_its_winners(race):
    info = race(finish=[1, 3, 1, 4])
    assert info["log_gain"] == pytest.approx(log(4 * (0.98 * 0.3 + 0.005)))
    assert (info["top1"], info["top3"]) == (1, 1)
    assert info["revenue"] == pytest.approx(100 * log(1.196) + 75)


def test_a_scratch_is_dropped_and_the_rest_renormalised(race):
    info = race(finish=[2, _, 1, 3], abnormal=[0, 2, 0, 0])
    assert info["log_gain"] == pytest.approx(log(3 * 0.98 * 2 / 7 + 0.02))
    assert info["revenue"] == pytest.approx(100 * log(0.86) - 100 / 3)


def test_a_scratched_top_pick_passes_the_hit_on_and_is_refunded(race):
    wrap = lambda env: KellySettlement(FlatSettlement(env))  # noqa: E731
    info = race(
        wrap=wrap, finish=[_, 1, 2, 3], abnormal=[1, 0, 0, 0], pre_race_odds=[9] * 4, win_dividend=[_, 500, _, _]
    )
    assert (info["top1"], info["log_gain"]) == (1, pytest.approx(log(1.49)))
    assert [info[name] for name in ("flat_stake", "flat_profit", "kelly_stake", "bankroll")] == [0, 0, 0, 100_000]


def test_with_no_mass_left_the_starters_are_uniform(race):
    assert race([1, 0, 0, 0], finish=[_, 2, 1, 3], abnormal=[1, 0, 0, 0])["log_gain"] == 0


@pytest.mark.parametrize("abnormal", [3, 4])
def test_a_non_finisher_is_a_starter_and_a_lost_bet(race, abnormal):
    info = race(wrap=FlatSettlement, finish=[_, 1, 2, 3], abnormal=[abnormal, 0, 0, 0], win_dividend=[_, 500, _, _])
    assert (info["log_gain"], info["top1"], info["top3"]) == (pytest.approx(log(1.196)), 0, pytest.approx(2 / 3))
    assert (info["flat_stake"], info["flat_profit"]) == (100, -100)


def test_a_cancelled_race_earns_nothing_stays_out_of_the_means_and_its_fees_stand(tmp_path):
    table = pd.DataFrame({"race_id": list("aaabbb"), "number": [1, 2, 3] * 2, "horse_id": range(6), "final_odds": 2.0})
    archive = write(table.assign(date=pd.Timestamp(START), finish=[1, 2, 3, _, _, _]), tmp_path / "a")
    env = make(archive.path, "forecast", days=1)

    def policy(observation, info):
        env.unwrapped.desk.call("card", race_id=info["race_ids"][1])
        return np.array([[2, 1, 1]] * 2)

    episode = run_episode(env, policy)
    summary = episode.summary()
    assert (summary["races"], summary["top1"], summary["log_gain"]) == (1, 1, pytest.approx(log(1.49)))
    assert summary["net"] == pytest.approx(100 * log(1.49) + 200 / 3 - (0.25 + 0.005 * (25 + 43 * 3)))
    assert episode.races["flat_stake"].tolist() == [100, 0]


def test_ties_go_to_the_lower_number(race):
    assert race([1, 3, 3, 1], finish=[4, 1, 2, 3])["top1"] == 1


def test_a_ranking_earns_the_hit_term_only(race):
    info = race([-5, -1, -2, -9], "ranking", finish=[4, 1, 2, 3])
    assert (info["log_gain"], info["reward"], info["delivery"][0]) == (0, 75, "predictor")


@pytest.mark.parametrize("workflow", ["forecast", "ranking"])
@given(level=st.sampled_from([0, 1e-300, 0.1, 1 / 3, 7, 1e308]), seed=st.integers(0, 99))
def test_a_flat_forecast_earns_exactly_nothing(toy, workflow, level, seed):
    episode = run_episode(make(toy, workflow), lambda *_: np.full((4, 8), level), seed)
    assert set(episode.races["delivery"]) == {"silent_uniform"}
    assert set(episode.races["log_gain"]) == set(episode.days["reward"]) == {0}


@pytest.mark.parametrize("batch", [1, 300])
@given(seed=st.integers(0, 999), runners=st.sampled_from([3, 8, 99]))
def test_the_best_ranked_are_those_of_a_stable_sort_in_any_batch(batch, seed, runners):
    rng = np.random.default_rng(seed)
    ranking, starters = rng.integers(-2, 3, (batch, 4, runners)).astype(float), rng.random((4, runners)) < 0.6
    finish = np.tile(np.arange(1, runners + 1), (4, 1))
    found = finish_of_best_ranked(ranking, Outcome(finish, starters), starters.sum(axis=-1))
    for env, race in zip(rng.integers(batch, size=4), range(4), strict=True):
        best = sorted(np.flatnonzero(starters[race]), key=(-ranking[env, race]).__getitem__)
        assert found[:, env, race].tolist() == [*finish[race, best], 0, 0, 0][:3]


def test_a_flat_forecast_is_ranked_by_the_seed(toy):
    def picks(seed):
        return run_episode(make(toy, "forecast"), lambda *_: np.zeros((4, 8)), seed).races["pick"].tolist()

    assert picks(1) == picks(1) != picks(2)


@given(arrays(float, (4, 8), elements=st.floats(0.001, 1), unique=True))
def test_any_weights_score_as_the_formulas_say(toy, weights):
    episode = run_episode(make(toy, "forecast", days=1), lambda *_: weights)
    for row, race, (_, runners) in zip(
        weights, episode.races.itertuples(), episode.runners.groupby("race_id", sort=False), strict=True
    ):
        starters = runners.assign(weight=row[: len(runners)]).query("started").sort_values("weight", ascending=False)
        n, share = len(starters), starters.query("finish == 1")["weight"].mean() / starters["weight"].sum()
        hit = starters["finish"].iloc[0] == 1
        assert race.revenue == pytest.approx(100 * log(n * (0.98 * share + 0.02 / n)) + 100 * (hit - 1 / n), abs=1e-9)
        assert race.top3 == pytest.approx(starters["finish"][:3].between(1, 3).mean())


@pytest.mark.parametrize(
    ("probability", "odds", "stake"),
    [(0.30, 4.0, 1000), (0.254, 4.0, 500), (0.29, 3.5, 600), (0.26, 3.0, 0), (0.9, 1, 0)],
)
def test_kelly_stakes_are_capped_and_rounded_down(race, probability, odds, stake):
    weights = [probability, *[(1 - probability) / 3] * 3]
    info = race(
        weights, wrap=KellySettlement, finish=[1, 2, 3, 4], pre_race_odds=[odds] * 4, win_dividend=[380, _, _, _]
    )
    assert (info["kelly_stake"], info["kelly_profit"]) == (stake, stake * 28 / 10)


def test_kelly_bets_only_while_the_bankroll_lasts(race):
    wrap = lambda env: KellySettlement(env, bankroll=1000, cap=0.4)  # noqa: E731
    info = race([1, 0, 0, 0], wrap=wrap, races=3, finish=[2, 1, 3, 4], final_odds=[3.0] * 4)
    assert (info["kelly_stake"], info["bankroll"]) == (800, 200)


def test_without_dividends_dead_heaters_divide_the_final_odds(race):
    assert race(wrap=FlatSettlement, finish=[1, 1, 3, 4], final_odds=[5.0, 3, 3, 3])["flat_profit"] == 150


def test_official_dividends_are_not_divided_again(race):
    info = race(
        wrap=lambda env: FlatSettlement(FlatSettlement(env), pool="place"),
        finish=[1, 1, 3, 4],
        final_odds=[5.0, 3, 3, 3],
        win_dividend=[270, 160, _, _],
        place_dividend=[130, 110, _, _],
    )
    assert (info["flat_profit"], info["place_profit"]) == (170, 30)


def test_an_archive_without_odds_settles_nothing(race):
    with pytest.raises(InputError, match="lacks the odds or dividends"):
        race(wrap=FlatSettlement, finish=[1, 2, 3, 4])
