import math
import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.stats.power import TTestPower

from jockey_env.benchmarks import analysis
from jockey_env.benchmarks.analysis.bets import race_days_a_year
from jockey_env.errors import InputError
from jockey_env.protocol.rules import Tariff
from tests.benchmarks.analysed import MARKUP, NAME, NOISE, WINDOWS, small_study, toy_study
from tests.toy import toy_table, write

LEARNER = f"{NAME} (program)"


@pytest.fixture(scope="module")
def study(toy):
    return analysis.load(toy_study(toy).path)


def row(table, label):
    (found,) = table[table["configuration"] == label].to_dict("records")
    return found


def episodes(study, policy, workflow=None, tariff=None):
    trials = [each for each in study.folder.trials if each.policy == policy and each.state == "finished"]
    return [study.folder.episode(each, tariff) for each in trials if workflow in (None, each.workflow)]


def raw_races(first):
    """The three days from `first`, from the table that the archive was written from."""
    table = toy_table()
    dates = table.loc[table["date"] >= first, "date"].unique()[:3]
    return table[table["date"].isin(dates)].sort_values(["date", "post_minute", "number"])


def favourites():
    table = pd.concat(map(raw_races, WINDOWS))
    return table.loc[table.groupby("race_id", sort=False)["final_odds"].idxmin()].fillna({"win_dividend": 0})


def test_net_is_ranked_only_within_one_access(study):
    board = analysis.leaderboard(study)
    assert list(board["access"].unique()) == ["priced", "unpriced", "withheld"]
    for _, rows in board.groupby("access"):
        assert list(rows["net_rank"]) == list(range(1, len(rows) + 1))
        assert rows["net"].is_monotonic_decreasing


def test_a_failed_trajectory_is_listed_and_its_window_keeps_its_weight(study):
    (failed,) = analysis.trajectories(study).query("state != 'finished'").to_dict("records")
    assert (failed["configuration"], failed["state"], failed["days_run"]) == ("noise", "failed", 1)
    assert "Traceback" not in failed["cause"]
    assert MARKUP in failed["cause"] and math.isnan(failed["log_gain"])
    alone, *pair = sorted((each.summary() for each in episodes(study, "noise")), key=lambda each: each["start"])
    found = row(analysis.leaderboard(study), "noise")
    assert (found["finished"], found["planned"]) == (3, 4)
    for name in ("log_gain", "top1", "net", "kelly_profit"):
        assert found[name] == pytest.approx(alone[name] / 2 + sum(each[name] for each in pair) / 4)
    assert found["repeat_sd"] == pytest.approx(abs(pair[0]["log_gain"] - pair[1]["log_gain"]) / math.sqrt(2))


def test_a_damaged_or_cut_record_is_listed_and_its_configuration_loses_its_rank(study, tmp_path):
    folder = shutil.copytree(study.folder.path, tmp_path / "study")
    cut, spoiled = (folder / each.record_name for each in study.folder.trials if each.policy == "closing-market")
    cut.write_bytes(cut.read_bytes()[:-20])
    found = analysis.load(folder)
    assert "2 of its 3 days" in analysis.trajectories(found).query("state == 'damaged'")["cause"].item()
    assert math.isnan(row(analysis.leaderboard(found), "closing-market")["net_rank"])
    spoiled.write_text("{\n")
    assert row(analysis.leaderboard(folder), "closing-market")["finished"] == 0


def test_an_altered_record_that_can_still_be_read_is_in_no_mean(study, tmp_path):
    folder = shutil.copytree(study.folder.path, tmp_path / "study")
    record = next(folder / each.record_name for each in study.folder.trials if each.policy == "closing-market")
    record.write_bytes(record.read_bytes().replace(b'"probabilities":[[0.', b'"probabilities":[[0.9', 1))
    found = analysis.load(folder)
    assert "fails its checksum" in analysis.trajectories(found).query("state == 'damaged'")["cause"].item()
    assert row(analysis.leaderboard(found), "closing-market")["finished"] == 1


def test_an_access_that_was_altered_is_refused(study, tmp_path):
    file = shutil.copytree(study.folder.path, tmp_path / "study") / "study.json"
    file.write_bytes(file.read_bytes().replace(b'"withheld"', b'"priced"'))
    with pytest.raises(InputError, match=r"study\.json fails its checksum"):
        analysis.load(file.parent)


def test_power_takes_a_single_difference_and_a_tariff_needs_a_name(study):
    assert analysis.power(study, 0.03).columns[-1] == "days for 0.03"
    with pytest.raises(InputError, match="give each tariff a name"):
        analysis.repriced(study, {"cell": 0.05})


def test_brier_skill_is_over_the_starters_against_uniform(study):
    table = pd.concat(map(raw_races, WINDOWS)).query("abnormal != 1")
    implied, won = 1 / table["final_odds"], table["finish"] == 1
    races = implied.groupby(table["race_id"])
    brier, uniform = (((p - won) ** 2).sum() for p in (implied / races.transform("sum"), 1 / races.transform("size")))
    found = analysis.quality(study)
    assert row(found, "closing-market")["brier_skill"] == pytest.approx(1 - brier / uniform)
    assert row(found, "R0")["brier_skill"] == pytest.approx(0, abs=1e-12)
    assert math.isnan(row(found, "ranker")["brier_skill"])
    assert "expected_log_gain" not in found


def test_delivery_gives_shares_of_races(study):
    found = analysis.delivery(study)
    assert (row(found, "R0")["no_strategy"], row(found, "noise")["predictor"]) == (1, 1)


def test_the_revision_gain_is_that_of_statsmodels_and_identical_arms_count_in_the_family(study):
    gains = [
        each.races.assign(gain=each.races["log_gain"] - each.frozen_races["log_gain"])
        for each in episodes(study, NAME, "program")
    ]
    races = pd.concat(gains).groupby(["date", "race_id"])["gain"].mean().reset_index()
    days = {"groups": pd.factorize(races["date"])[0]}
    fitted = sm.OLS(races["gain"].to_numpy(), np.ones(len(races))).fit(cov_type="cluster", cov_kwds=days, use_t=True)
    table = analysis.revision(study)
    found, steady = row(table, LEARNER), row(table, "steady")
    assert (found["difference"], found["low"], found["high"]) == pytest.approx((*fitted.params, *fitted.conf_int()[0]))
    assert found["difference"] > 0.1
    assert (found["family"], len(table)) == (3, 3)
    assert table["holm_p"].min() == pytest.approx(min(1, 3 * table["p"].min()))
    assert (steady["difference"], steady["note"]) == (0, "identical arms")
    assert np.isnan([steady["p"], steady["holm_p"], steady["low"], steady["wide_p"]]).all()


def test_recalibration_fits_on_earlier_days_only(study):
    (key, runners), *_ = (
        (each.key, study.folder.episode(each).runners) for each in study.folder.trials if each.policy == "steady"
    )
    races = study.races[study.races["trajectory"] == key]

    def gains(rows, power, mix):
        for _, race in rows.groupby("race_id", sort=False):
            tempered, started = race["probability"].to_numpy() ** power, race["started"].to_numpy()
            p = ((1 - mix) * tempered / tempered.sum() + mix / len(race))[started]
            yield math.log(0.98 * len(p) * p[race["finish"].to_numpy()[started] == 1].mean() / p.sum() + 0.02)

    assert races.query("day == 0")["recalibrated_log_gain"].equals(races.query("day == 0")["frozen_log_gain"])
    for day in (1, 2):
        earlier = runners[runners["day"] < day]
        # On a few races the gain has more than one peak.
        fits = [
            optimize.minimize(lambda x, rows: -sum(gains(rows, *x)), start, earlier, bounds=[(1 / 8, 8), (0, 1)])
            for start in ((1, 0), (6, 0.3))
        ]
        wanted = list(gains(runners[runners["day"] == day], *min(fits, key=lambda fit: fit.fun).x))
        assert list(races.loc[races["day"] == day, "recalibrated_log_gain"]) == pytest.approx(wanted, abs=0.06)


def test_recalibration_explains_part_of_the_gain_over_a_harmful_program(study):
    over_frozen, over_recalibrated = (row(analysis.revision(study, arm), LEARNER)["difference"] for arm in ("S", "S+T"))
    assert over_recalibrated < over_frozen - 0.1


def test_what_says_nothing_new_adds_nothing_to_the_market(study):
    found = analysis.break_even(study)
    for label in ("R0", "closing-market"):
        assert row(found, label)["added_to_market"] == pytest.approx(0, abs=1e-6)
    assert math.isnan(row(found, "ranker")["added_to_market"])
    assert study.races.query("day == 0")["added_to_market"].isna().all()


def test_the_combination_with_the_market_is_a_logit_on_earlier_days(study):
    trial = next(each for each in study.folder.trials if each.policy == "noise" and each.start == WINDOWS[1])
    rows = study.folder.episode(trial).runners.assign(market=1 / raw_races(WINDOWS[1])["final_odds"].to_numpy())
    rows = rows[rows["started"]]
    given, race = rows[["market", "probability"]], rows.groupby("race_id")["number"]
    X = np.log(
        0.98 * (given / given.groupby(rows["race_id"]).transform("sum")).mul(race.transform("size"), axis=0) + 0.02
    )
    past, won = rows["day"] < 2, rows["finish"] == 1

    def last_day(columns, ridge):
        model = ConditionalLogit(won[past].astype(int), X.loc[past, columns], groups=rows.loc[past, "race_id"])
        weights = optimize.minimize(lambda w: ridge @ w**2 - model.loglike(w), np.zeros(len(columns))).x
        odds = np.exp(X[columns] @ weights)
        return np.log(0.98 * odds / odds.groupby(rows["race_id"]).transform("mean") + 0.02)[won & ~past]

    wanted = last_day(["market", "probability"], np.array([0, 1])) - last_day(["market"], np.zeros(1))
    found = study.races[(study.races["trajectory"] == trial.key) & (study.races["day"] == 2)]
    assert list(found["added_to_market"]) == pytest.approx(list(wanted), abs=1e-4)


def test_at_the_break_even_takeout_the_same_tickets_return_their_stakes(study):
    table, picks = pd.concat(map(raw_races, WINDOWS)), favourites()
    overround = (1 / table["final_odds"]).groupby(table["race_id"]).sum()
    found = row(analysis.break_even(study), "closing-market")
    paid = picks["win_dividend"] * picks["race_id"].map(overround) * (1 - found["flat_break_even"])
    assert paid.sum() == pytest.approx(100 * len(picks))
    assert found["takeout"] == pytest.approx(1 - 1 / overround.mean())


def test_flat_bets_on_the_favourite(study):
    picks = favourites()
    daily = (picks["win_dividend"] - 100).groupby(picks["date"]).sum().to_numpy().reshape(2, 3)
    found = row(analysis.betting(study), "closing-market")
    assert (found["tickets"], found["profit"], found["roi"]) == pytest.approx((12, daily.sum() / 2, daily.sum() / 2400))
    year = 365.25 * 15 / 50
    assert found["sharpe"] == pytest.approx((daily.mean(axis=1) / daily.std(axis=1, ddof=1)).mean() * math.sqrt(year))
    falls = [max(-days[first:end].sum() for first in range(4) for end in range(first, 4)) for days in daily]
    assert found["drawdown"] == found["mean_path_drawdown"] == pytest.approx(np.mean(falls))
    path = analysis.profit_paths(study).query("configuration == 'closing-market'")
    assert list(path["profit"]) == pytest.approx([0, *daily.mean(axis=0).cumsum()])


def test_kelly_returns_are_on_the_opening_bankroll_and_the_mean_path_averages_repeats(toy, tmp_path):
    study = analysis.load(small_study(toy, tmp_path / "study", NOISE, repeats=2).path)
    daily = np.array([each.races.groupby("day")["kelly_profit"].sum() for each in episodes(study, "noise")])

    def sharpe(profits):
        returns = pd.Series([100_000, *profits]).cumsum().pct_change()
        return returns.mean() / returns.std() * math.sqrt(race_days_a_year(study.archive))

    found = row(analysis.betting(study, "kelly"), "noise")
    assert found["sharpe"] == pytest.approx(np.mean([sharpe(each) for each in daily]))
    assert found["mean_path_sharpe"] == pytest.approx(sharpe(daily.mean(axis=0)))


def test_drawdown_includes_the_start():
    assert analysis.drawdown(np.array([-300, 100, -50, 900, -200])) == 300
    assert analysis.drawdown(np.array([100, 200])) == 0


def test_no_bets_have_no_roi_and_a_ranking_has_no_kelly(study):
    kelly = analysis.betting(study, "kelly")
    found = row(kelly, "closing-market")
    assert (found["tickets"], found["profit"], found["drawdown"]) == (0, 0, 0)
    assert np.isnan(
        [found["roi"], found["sharpe"], row(analysis.calibration(study), "closing-market")["bet_won"]]
    ).all()
    assert "ranker" not in set(kelly["configuration"]) | set(analysis.calibration(study)["configuration"])


def test_the_best_three_tickets_are_each_trajectorys_own(study):
    paid = np.sort(favourites()["win_dividend"].to_numpy().reshape(2, 12))
    found = row(analysis.concentration(study), "closing-market")
    assert found["flat_best_three_share"] == pytest.approx(paid[:, -3:].sum() / paid.sum())
    assert found["flat_roi_without"] == pytest.approx(paid[:, :-3].mean() / 100 - 1)


def test_an_odds_band_includes_its_lower_edge(study):
    picks = favourites().query("2 <= final_odds < 3")
    found = row(analysis.odds_bands(study).query("odds == '2 to 3'"), "closing-market")
    assert (found["tickets"], found["flat_roi"]) == pytest.approx((len(picks), picks["win_dividend"].mean() / 100 - 1))


def test_calibration_sets_the_sealed_probability_beside_the_wins(study):
    picks = pd.concat(
        each.runners.query("rank == 1").assign(bet=each.races["kelly_stake"].to_numpy() > 0)
        for each in episodes(study, NAME, "program")
    )
    picks = picks[picks["started"]]
    found = row(analysis.calibration(study), LEARNER)
    for prefix, rows in (("", picks), ("bet_", picks[picks["bet"]])):
        wanted = (rows["probability"].mean(), (rows["finish"] == 1).mean())
        assert (found[f"{prefix}forecast"], found[f"{prefix}won"]) == pytest.approx(wanted)


def test_both_splits_of_the_fee_add_up_and_dollars_stand_apart(study):
    found, summaries = row(analysis.fees(study), LEARNER), [each.summary() for each in episodes(study, NAME, "program")]
    assert found["net"] == pytest.approx(np.mean([each["net"] for each in summaries]))
    for kinds in (("exploration", "reflection", "validation", "execution"), ("cell", "call", "cpu")):
        assert sum(found[f"{kind}_fee"] for kind in kinds) == pytest.approx(found["fee"])
    spend = analysis.spend(study)
    assert (row(spend, LEARNER)["model_calls"], row(spend, LEARNER)["dollars"]) == pytest.approx((6, 6 * 0.003))
    assert math.isnan(row(spend, "steady")["dollars"])
    assert "R0" not in set(spend["configuration"])


def test_repricing_is_the_record_read_under_the_other_tariff(study):
    other = {"cell": 0.037, "cpu_second": 90, "hit": 10, "smoothing": 0.1}
    found = row(analysis.repriced(study, {"other": other}), LEARNER)
    wanted = pd.DataFrame(each.summary() for each in episodes(study, NAME, "program", Tariff(**other)))
    assert [found[name] for name in ("revenue", "fee", "net")] == pytest.approx(
        list(wanted[["revenue", "fee", "net"]].mean())
    )
    multiple = row(analysis.net_against_fee(study), "steady")["break_even_multiple"]
    assert row(analysis.repriced(study, {"even": {"scale": 0.5 * multiple}}), "steady")["net"] == pytest.approx(
        0, abs=0.01
    )


def test_the_workflows_stand_side_by_side(study):
    (found,) = analysis.workflows(study).to_dict("records")
    program, adaptive = (
        pd.DataFrame(each.summary() for each in episodes(study, NAME, name)) for name in ("program", "adaptive")
    )
    assert (found["policy"], found["pairs"]) == (NAME, 4)
    assert found["difference"] == pytest.approx(adaptive["log_gain"].mean() - program["log_gain"].mean(), abs=1e-9)
    assert found["net_adaptive"] == pytest.approx(adaptive["net"].mean())
    assert found["dollars_adaptive"] > found["dollars_program"]


def test_power_takes_the_spread_between_days_from_the_study(study):
    gain = episodes(study, "closing-market")
    days = pd.concat(each.races for each in gain).groupby("date")["log_gain"].mean()
    found = row(analysis.power(study, [0.1], against="R0"), "closing-market")
    assert found["day_sd"] == pytest.approx(days.std())
    assert found["days for 0.1"] == math.ceil(TTestPower().solve_power(0.1 / days.std(), alpha=0.05, power=0.8))
    with pytest.raises(InputError, match="choose from"):
        analysis.power(study, against="R9")


def test_stability_is_over_windows(study):
    gains = [each.summary()["log_gain"] for each in episodes(study, "closing-market")]
    found = row(analysis.stability(study), "closing-market")
    assert (found["window_sd"], found["lowest"]) == pytest.approx((np.std(gains, ddof=1), min(gains)))


def test_one_day_and_one_repeat_are_not_available(toy, tmp_path):
    study = analysis.load(small_study(toy, tmp_path / "study", NOISE, days=1).path)
    found = row(analysis.quality(study), "noise") | row(analysis.betting(study), "noise")
    assert np.isnan([found[name] for name in ("low", "repeat_sd", "sharpe", "profit_sd", "roi_low")]).all()
    assert math.isnan(row(analysis.break_even(study), "noise")["added_to_market"])
    assert analysis.stability(study).empty


def test_each_tariff_is_ranked_apart(toy, tmp_path):
    tariffs = {"usual": {}, "rich": {"log_gain": 500}}
    board = analysis.leaderboard(small_study(toy, tmp_path / "study", {"name": "closing-market"}, tariffs=tariffs).path)
    assert list(board["configuration"]) == ["closing-market (usual)", "closing-market (rich)"]
    assert list(board["net_rank"]) == [1, 1]


def test_an_archive_without_odds_settles_nothing(tmp_path):
    archive = write(toy_table().drop(columns=["final_odds", "win_dividend", "place_dividend"]), tmp_path / "archive")
    study = analysis.load(small_study(archive.path, tmp_path / "study", NOISE).path)
    for make in (analysis.betting, analysis.break_even, analysis.concentration, analysis.odds_bands):
        assert make(study).empty
    board = analysis.leaderboard(study)
    assert board[["flat_roi", "kelly_profit"]].isna().all(axis=None)
    assert "nothing is settled" in board.attrs["settlement"]


def test_the_built_in_world_has_expected_log_gain_and_never_the_papers_figures(tmp_path):
    study = analysis.load(small_study(None, tmp_path / "study", {"name": "oracle"}, {"name": "expert"}, days=10).path)
    found = analysis.quality(study)
    assert row(found, "oracle")["regret"] == pytest.approx(0, abs=1e-9)
    assert row(found, "oracle")["expected_log_gain"] > row(found, "expert")["expected_log_gain"]
    assert "simulated" in found.attrs["data"]
    assert "paper_log_gain" not in analysis.ladder(study)


def test_the_closing_market_on_the_papers_races(jra, tmp_path):
    study = analysis.load(small_study(jra, tmp_path / "study", {"name": "closing-market"}, days=10).path)
    found = row(analysis.ladder(study), "closing-market")
    assert (round(found["log_gain"], 3), found["paper_log_gain"]) == (0.757, 0.757)
    rois = [row(analysis.betting(study, bet), "closing-market")["roi"] for bet in ("flat", "place")]
    assert rois == pytest.approx([-0.1938, -0.1741], abs=5e-5)
    assert row(analysis.break_even(study), "closing-market")["takeout"] == pytest.approx(0.205, abs=0.01)
    assert race_days_a_year(study.archive) == pytest.approx(108, abs=2)
    shorter = small_study(jra, tmp_path / "shorter", {"name": "closing-market"})
    assert "paper_log_gain" not in analysis.ladder(shorter.path)
