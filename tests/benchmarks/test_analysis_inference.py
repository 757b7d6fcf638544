import math
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

from jockey_env.benchmarks.analysis import days_needed, estimate, holm
from jockey_env.errors import InputError


def differences(seed, days=10, repeats=5, run_sd=0.02):
    """Days of unequal size, each with an effect of its own."""
    rng = np.random.default_rng(seed)
    date = np.repeat(np.arange(days), rng.integers(2, 37, days))
    shared = rng.normal(0.01, 0.03, days)[date] + rng.normal(0, 0.2, len(date))
    runs = [
        pd.DataFrame({"date": date, "race_id": range(len(date)), "repeat": repeat}).assign(
            gain=shared + rng.normal(rng.normal(0, run_sd), 0.2, len(date))
        )
        for repeat in range(repeats)
    ]
    return pd.concat(runs, ignore_index=True)


def by_statsmodels(races, same=("date", "race_id")):
    averaged = races.dropna().groupby(list(same))["gain"].mean().reset_index()
    model = sm.OLS(averaged["gain"].to_numpy(), np.ones(len(averaged)))
    fitted = model.fit(cov_type="cluster", cov_kwds={"groups": averaged["date"]}, use_t=True)
    return fitted.params[0], fitted.bse[0], *fitted.conf_int()[0], fitted.pvalues[0]


@given(st.integers(0, 1000), st.integers(2, 12), st.integers(1, 5))
def test_the_day_clustered_interval_is_that_of_statsmodels(seed, days, repeats):
    races = differences(seed, days, repeats)
    assert astuple(estimate(races, "gain"))[:5] == pytest.approx(by_statsmodels(races), rel=1e-8)


def test_cancelled_races_and_a_lost_repeat_leave_each_race_one_vote():
    races = differences(1).query("repeat < 3 or date < 4")
    races.loc[races["race_id"] % 7 == 0, "gain"] = np.nan
    assert astuple(estimate(races, "gain"))[:5] == pytest.approx(by_statsmodels(races))


def test_a_day_that_two_windows_share_is_one_cluster():
    first, second = differences(1).assign(window="a"), differences(2).assign(window="b")
    races = pd.concat([first, second.assign(date=second["date"] + 5)])
    found = estimate(races, "gain")
    assert found.days == 15
    assert astuple(found)[:5] == pytest.approx(by_statsmodels(races, ("window", "date", "race_id")))


def test_copies_of_a_run_are_no_more_evidence():
    one = differences(3, repeats=1)
    five, alone = estimate(pd.concat([one.assign(repeat=each) for each in range(5)]), "gain"), estimate(one, "gain")
    assert (five.low, five.p, five.wide_low, five.wide_p) == pytest.approx((alone.low, alone.p, alone.low, alone.p))


@given(st.integers(0, 1000), st.integers(2, 6), st.sampled_from([0, 0.02, 0.5]))
def test_the_wide_interval_is_the_widest_of_days_runs_and_their_welch_sum(seed, repeats, run_sd):
    races = differences(seed, repeats=repeats, run_sd=run_sd)
    found, (mean, se, *_) = estimate(races, "gain"), by_statsmodels(races)
    runs = stats.sem(races.groupby("repeat")["gain"].mean())
    welch = (se**2 + runs**2) ** 2 / (se**4 / 9 + runs**4 / (repeats - 1))
    spreads = [stats.t(9, scale=se), stats.t(repeats - 1, scale=runs), stats.t(welch, scale=math.hypot(se, runs))]
    assert found.wide_high == pytest.approx(mean + max(each.ppf(0.975) for each in spreads))
    assert found.wide_p == pytest.approx(max(2 * each.sf(abs(mean)) for each in spreads))
    assert (found.wide_p < 0.05) == (not found.wide_low <= 0 <= found.wide_high)


def test_one_day_gives_a_mean_and_no_interval():
    races = differences(0, days=1)
    found = estimate(races, "gain")
    assert found.mean == pytest.approx(races["gain"].mean())
    assert np.isnan(astuple(found)[1:8]).all()


def test_one_repeat_gives_no_wide_interval_even_if_another_window_has_more():
    one = differences(0, repeats=1).assign(window="a")
    for races in (one, pd.concat([one, differences(1).assign(window="b")])):
        found = estimate(races, "gain")
        assert 0 < found.p < 1
        assert np.isnan([found.wide_low, found.wide_high, found.wide_p]).all()


@pytest.mark.parametrize("gain", [0.0, 0.1])
def test_a_difference_that_never_varies_has_no_p_value(gain):
    found = estimate(differences(0).assign(gain=gain), "gain")
    assert found.mean == pytest.approx(gain)
    assert np.isnan(astuple(found)[1:8]).all()


def test_no_races_give_nothing():
    assert np.isnan(astuple(estimate(differences(0).assign(gain=np.nan), "gain"))[:8]).all()


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="'date'"):
        estimate(differences(0).drop(columns="date"), "gain")


@pytest.mark.parametrize("p", [[0.03], [0.01, math.nan, 0.01, 0.04, 0.5], np.random.default_rng(0).random(28) ** 6])
def test_holm_is_that_of_statsmodels_with_no_test_counted_as_one(p):
    wanted = multipletests(np.nan_to_num(p, nan=1), method="holm")[1]
    np.testing.assert_allclose(holm(p), np.where(np.isnan(p), np.nan, wanted))


@pytest.mark.parametrize("effect", [0.01, 0.1, 0.5, 1.5])
@pytest.mark.parametrize("level", [0.05, 0.05 / 28])
def test_the_days_needed_are_the_fewest_with_that_power_in_statsmodels(effect, level):
    days = days_needed(0.02, 0.02 / effect, 0.8, level)
    assert TTestPower().power(effect, days - 1, level) < 0.8 <= TTestPower().power(effect, days, level)


def test_power_needs_a_spread_and_a_difference():
    assert math.isnan(days_needed(0.02, math.nan))
    assert days_needed(1, 1e-4) == 2
    with pytest.raises(InputError, match="other than 0"):
        days_needed(0, 0.1)
