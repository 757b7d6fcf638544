import json
import threading

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from jockey_env import InputError, Policy, env_id, run_episode, sweep
from jockey_env.baselines import Reference
from jockey_env.benchmarks.sweep import episodes, plot
from jockey_env.benchmarks.sweep.options import grid_of
from jockey_env.wrappers import KellySettlement
from tests.toy import toy_table, write

TUNE, TEST = ("2023-12-16", "2023-12-31"), ("2024-01-06", "2024-01-21")
WINDOWS = {"tune": {"start": "2023-12-16", "days": 6}, "test": {"start": "2024-01-06", "days": 6}}


class Prize(Policy):
    """In the toy races, a horse's prize money is in proportion to its true chance."""

    def __init__(self, power=1.0):
        self.power = power

    def act(self, observation, info):
        return self.env.action_from(self.env.frame(observation)["earned_prize"].to_numpy(float) ** self.power)


class Learner(Prize):
    """Depends on its own results and on the view, and writes into its observation."""

    def act(self, observation, info):
        self.power += 0.5 * info.get("log_gain", 0) + len(self.env.view.training()[1]) / 1e4
        observation["cards"] += 1
        return super().act(observation, info)


class Reader(Prize):
    """Pays the desk from its second day, whatever goes wrong."""

    def act(self, observation, info):
        if "log_gain" in info and self.power > 1:
            try:
                self.env.desk.call("card", race_id=info["race_ids"][0])
                self.power += self.env.desk.feedback()["log_gain"] ** 2
            except Exception:
                self.power = 0
        return super().act(observation, info)


class Priced(Policy):
    """Is not shown the observation."""

    access = "priced"

    def __init__(self, power):
        self.power = power

    def act(self, observation, info):
        assert observation is None
        return np.indices(self.env.action_space.shape)[1] ** self.power


class Misspelt(Prize):
    access = "Priced"


class Ranker(Prize):
    workflow = "ranking"


@pytest.mark.parametrize("make", [Prize, Learner, Reader, Priced])
def test_each_row_is_what_its_setting_gets_in_an_environment_of_its_own(toy, make):
    steps = []
    grid = {"power": [0, 2], "kelly_cap": [0.01, 0.2]}
    table = sweep(make, grid, TUNE, TEST, data=toy, seed=5, on_progress=lambda *done: steps.append(done))
    assert len(table) == 8 and steps[-1] == (48, 48)
    for row in table.to_dict("records"):
        env = KellySettlement(gym.make(env_id("forecast"), data=toy, **WINDOWS[row["period"]]), cap=row["kelly_cap"])
        episode = run_episode(env, make(row["power"]), seed=5)
        alone = episode.summary() | {"kelly_profit": episode.days["kelly_profit"].sum()}
        for name in episodes.MEASURES:
            assert row[name] == pytest.approx(alone.get(name, np.nan), abs=1e-9, nan_ok=True), name
    assert table["fee"].any() == (make is Reader)


def remembering(*, reads):
    """Policies that back the winners of each day that any of them has been through."""
    winners = {}

    class Remembering(Prize):
        coming = None

        def act(self, observation, info):
            if self.coming:
                winners[self.coming] = info["finish"] == 1
                if reads:
                    self.env.desk.feedback()
            self.coming = info["race_ids"][0]
            return winners.get(self.coming, np.zeros(self.env.action_space.shape)) * 1.0

    return Remembering


@pytest.mark.parametrize("reads", [False, True])
def test_however_many_settings_there_are_none_is_on_a_day_that_another_has_seen(toy, reads):
    periods = ("2023-12-30", "2023-12-31"), ("2024-01-06", "2024-01-07")
    assert (sweep(remembering(reads=reads), {"power": range(300)}, *periods, data=toy)["log_gain"] == 0).all()


def test_a_first_use_of_the_desk_is_refused_once_the_actions_are_too_many_to_keep(toy, monkeypatch):
    class Late(Prize):
        def act(self, observation, info):
            if self.env.trajectory.day == 2:
                self.env.desk.feedback()
            return super().act(observation, info)

    monkeypatch.setattr("jockey_env.benchmarks.sweep.seats.KEPT_BYTES", 0)
    with pytest.raises(InputError, match="must first use it in `start`"):
        sweep(Late, {"power": [1, 2]}, TUNE, TEST, data=toy)


@pytest.mark.parametrize("reads", [False, True])
def test_the_seed_decides_a_policys_random_draws(toy, reads):
    class Noisy(Prize):
        access = "priced" if reads else "unpriced"

        def act(self, observation, info):
            return np.random.random(self.env.action_space.shape) * np.abs(self.env.action_space.sample())

    first, again, other = (sweep(Noisy, {"power": 1}, TUNE, TEST, data=toy, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


@pytest.mark.parametrize("access", ["unpriced", "priced"])
def test_on_a_simulated_world_it_chooses_by_expected_log_gain_and_tells_no_policy(access):
    told = set()

    class Inside(Prize):
        def act(self, observation, info):
            told.update(info)
            return (1.0 + np.indices(self.env.action_space.shape)[1]) ** -self.power

    Inside.access = access
    periods = ("2023-12-23", "2023-12-24"), ("2024-01-06", "2024-01-07")
    table = sweep(Inside, {"power": [3, 0, -3]}, *periods, by="expected_log_gain")
    assert "log_gain" in told and "expected_log_gain" not in told
    assert set(table.query("chosen")["power"]) == {0}
    for row in table.to_dict("records"):
        alone = run_episode(gym.make(env_id("forecast"), start=row["start"], days=row["days"]), Inside(row["power"]), 0)
        assert row["expected_log_gain"] == pytest.approx(alone.summary()["expected_log_gain"], abs=1e-9)


def test_settings_do_not_spoil_a_value_that_they_have_in_common(toy):
    class Fitted(Prize):
        def __init__(self, model, power):
            self.model = model
            model["power"] = power

        def act(self, observation, info):
            self.power = self.model["power"]
            return super().act(observation, info)

    table = sweep(Fitted, {"model": [{}], "power": [1, -1]}, TUNE, TEST, data=toy)
    pd.testing.assert_frame_equal(table.drop(columns="model"), sweep(Prize, {"power": [1, -1]}, TUNE, TEST, data=toy))


def test_the_test_period_has_no_say_in_the_choice(tmp_path):
    races = toy_table()
    later = races["date"] >= TEST[0]
    races.loc[later, "earned_prize"] = 1e4 / races.loc[later, "earned_prize"]
    table = sweep(Prize, {"power": [-1, 0, 1]}, TUNE, TEST, data=write(races, tmp_path / "archive"))
    assert table.query("chosen")[["period", "power"]].to_numpy().tolist() == [["tune", 1], ["test", 1]]
    assert table.query("period == 'test'").set_index("power")["log_gain"].idxmax() == -1


@pytest.mark.parametrize("by", [None, "kelly_profit"])
def test_among_caps_the_tuning_periods_profit_decides(toy, by):
    table = sweep(lambda: Prize(3), {"kelly_cap": [0.01, 0, 0.1, 0.05]}, TUNE, TEST, data=toy, by=by)
    tuning = table.query("period == 'tune'")
    assert tuning["kelly_profit"].nunique() == 4
    assert tuning.query("chosen")["kelly_profit"].item() == tuning["kelly_profit"].max()


def test_by_default_tuning_ends_before_the_test_and_leaves_days_to_train_on(toy):
    table = sweep(Prize, {"power": 1}, test=TEST, data=toy)
    assert table[["start", "end", "days", "races"]].to_numpy().tolist() == [
        ["2023-12-17", "2023-12-31", 5, 20],
        ["2024-01-06", "2024-01-21", 6, 24],
    ]


def test_policies_share_one_view_so_that_they_can_share_their_fits(toy):
    views = []

    class Noting(Prize):
        def start(self, env):
            super().start(env)
            views.append(self.env.view)

    sweep(Noting, {"power": [1, 2], "kelly_cap": [0.01, 0.02]}, TUNE, TEST, data=toy)
    assert len(views) == 4 and views[0] is views[1] and views[2] is views[3]


def test_a_ranking_is_chosen_by_its_hits(toy):
    table = sweep(Ranker, [{"power": -1}, {"power": 1}], TUNE, TEST, data=toy)
    assert set(table.query("chosen")["power"]) == {1}
    assert table[["log_gain", "kelly_profit"]].isna().all(axis=None)


def test_what_an_archive_cannot_settle_is_missing(tmp_path):
    archive = write(toy_table().drop(columns=["final_odds", "win_dividend"]), tmp_path / "archive")
    assert sweep(Prize, {"power": 1}, TUNE, TEST, data=archive)[["flat_roi", "kelly_profit"]].isna().all(axis=None)
    with pytest.raises(InputError, match="lacks the odds"):
        sweep(Prize, {"kelly_cap": 0.1}, TUNE, TEST, data=archive)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tune": ("2023-12-16", "2024-01-06")}, "end the tuning period earlier"),
        ({"tune": TEST, "test": TUNE}, "end the tuning period earlier"),
        ({"tune": None, "test": ("2023-01-01", "2024-12-31")}, "no race day is left"),
        ({"test": ("2030-01-01", "2030-12-31")}, "has no race day"),
        ({"test": "2024-01-06"}, "pair of dates"),
        ({"grid": {}}, "empty"),
        ({"grid": {"power": []}}, "no values for power"),
        ({"grid": ["power"]}, "maps each"),
        ({"grid": {"net": [1]}}, "another name"),
        ({"grid": {"pwer": [1]}}, "pwer"),
        ({"grid": {"kelly_cap": ["1%"]}}, "must be a number"),
        ({"grid": dict.fromkeys("abcdefghij", range(10))}, "more than"),
        ({"make_policy": lambda power: None}, "must return a policy"),
        ({"make_policy": lambda power: lambda observation, info: np.ones(3)}, "with .*power.*shape"),
        ({"make_policy": lambda power: (Ranker if power > 1 else Prize)()}, "forecast and ranking"),
        ({"make_policy": "FV5"}, "class or function"),
        ({"make_policy": lambda power, only=Prize(): only}, "the same policy"),  # noqa: B008
        ({"make_policy": Misspelt}, "access must be"),
        ({"grid": {"power": [threading.Lock()]}}, "functools.partial"),
        ({"by": "luck"}, "by must be"),
        ({"by": "expected_log_gain"}, "needs a simulated world"),
        ({"days": 3}, "sets days itself"),
        ({"plot": "figure.docx"}, "cannot write the plot"),
    ],
)
def test_a_mistake_is_named(toy, changes, cause):
    arguments = {"make_policy": Prize, "grid": {"power": [1, 2]}, "tune": TUNE, "test": TEST, "data": toy}
    with pytest.raises(InputError, match=cause):
        sweep(**arguments | changes)


def test_the_plot_draws_the_tables_figures_and_keeps_text_as_text(toy, tmp_path):
    grid = {"label": [r"$\unknown$", "b"], "power": [2, 0.5, 1]}
    table = sweep(lambda label, power: Prize(power), grid, TUNE, TEST, data=toy, plot=tmp_path / "sweep.png")
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")
    for panel, period in zip(plot.figure(table).axes, ("tune", "test"), strict=True):
        rows = table[(table["period"] == period) & (table["label"] == "b")].sort_values("power")
        (line,) = [each for each in panel.lines if each.get_label() == "label=b"]
        np.testing.assert_array_equal(line.get_xydata(), rows[["power", "log_gain"]])


def make_prize(power=1, note=""):
    return Prize(power)


@pytest.mark.parametrize("maker", ["Prize", "make_prize"])
def test_the_command_sweeps_a_users_policy(toy, cli, maker):
    periods = ("--data", toy, "--tune", *TUNE, "--test", *TEST)
    status, out, _ = cli("sweep", "--policy", f"{__name__}:{maker}", "--set", "power=0, 1.5", *periods, "--json")
    assert status == 0
    expected = sweep(Prize, {"power": [0, 1.5]}, TUNE, TEST, data=toy)
    found = pd.DataFrame(json.loads(out)).astype({"expected_log_gain": float})
    pd.testing.assert_frame_equal(found.drop(columns="policy"), expected)


@pytest.mark.parametrize(
    ("given", "values"),
    [
        (["20, 730"], [20, 730]),
        (["20", "730"], [20, 730]),
        (["1,10,100"], [1, 10, 100]),
        (["10,100,1000"], [10, 100, 1000]),
        (["5000,500,100"], [5000, 500, 100]),
        (["0.5,100,0,0.01"], [0.5, 100, 0, 0.01]),
    ],
)
def test_commas_that_can_only_separate_values_do(given, values):
    assert grid_of([], {"ridge": given}, [])["ridge"] == values


def test_the_command_marks_its_choice_and_writes_a_table_and_a_plot(toy, cli, tmp_path):
    settings = ("--set", "power=0,1", "--set", "note==1+1", "--kelly-cap", "0.02")
    status, out, _ = cli(
        "sweep", "--policy", f"{__name__}:make_prize", *settings, "--data", toy, "--test", *TEST, "--out", tmp_path
    )
    table = pd.read_csv(tmp_path / "sweep.csv")
    chosen = next(line for line in out.splitlines() if line.lstrip().startswith("*"))
    assert status == 0 and (tmp_path / "sweep.png").is_file()
    assert all(f"{gain:.4f}" in chosen for gain in table.query("power == 1")["log_gain"])
    assert set(table["note"]) == {"'=1+1"}


def test_every_row_says_whether_its_data_is_simulated(toy, cli, tmp_path):
    periods = ("--tune", "2023-12-30", "2023-12-30", "--test", "2024-01-06", "2024-01-06")
    _, out, _ = cli("sweep", "--policy", "oracle", *periods, "--json", "--out", tmp_path)
    for table in (pd.DataFrame(json.loads(out)), pd.read_csv(tmp_path / "sweep.csv")):
        assert table[["source", "simulated"]].to_numpy().tolist() == [["built-in world", True]] * 2
    assert not sweep(Prize, {"power": 1}, TUNE, TEST, data=toy)["simulated"].any()


def test_the_command_alone_studies_each_feature_set_at_each_training_size(toy, cli):
    status, out, _ = cli("sweep", "--data", toy, "--tune", *TUNE, "--test", *TEST, "--json")
    table = pd.DataFrame(json.loads(out)).set_index(["period", "policy", "training_races"])
    assert status == 0 and len(table) == 2 * 3 * 6
    for name in ("F18", "FAGENT", "FV5"):
        env = gym.make(env_id("forecast"), data=toy, **WINDOWS["test"])
        alone = run_episode(env, Reference(name, training_races=87), seed=0).summary()
        assert table.loc[("test", name, 87), "log_gain"] == pytest.approx(alone["log_gain"], abs=1e-9)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--policy", "R0"), "not program"),
        (("--policy", "F19"), "F19"),
        (("--set", "ridge"), "NAME=VALUE"),
        (("--set", "@ridge=1"), "NAME=VALUE"),
        (("--ridge", "100,1,000"), "1,000 without its comma"),
        (("--kelly-cap", "0,01"), "0,01 without its comma, or with a point"),
        (("--training-races", "20,730"), "write 20730, or '20, 730'"),
        (("--training-races", "87,20,730"), "20,730 may be one number or several"),
        (("--set", "races=1,500,2,500"), "1,500 may be one number or several"),
        (("--policy", "closing-market", "--ridge", "1"), "ridge"),
        (("--policy", f"{__name__}:make_prize", "--ridge", "1"), "ridge"),
    ],
)
def test_the_command_names_a_mistake(toy, cli, arguments, cause):
    status, _, error = cli("sweep", "--data", toy, *arguments)
    assert status == 2 and cause in error
