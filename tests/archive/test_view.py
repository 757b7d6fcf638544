import numpy as np
import pandas as pd
import pytest

from tests.programs import make
from tests.toy import toy_table, write

SUNDAY = pd.Timestamp("2024-01-07")


@pytest.fixture
def sunday(toy):
    env = make(toy, "forecast", start=SUNDAY, starts=2)
    return env.unwrapped, env.reset(seed=0)[0]


def by_post_time(table):
    return table.sort_values(["date", "post_minute", "number"], ignore_index=True)


def test_entries_hold_each_field_from_its_own_gate(sunday):
    entries, table = sunday[0].view.entries(), by_post_time(toy_table().query("date <= @SUNDAY"))
    np.testing.assert_array_equal(entries["earned_prize"], table["earned_prize"])
    np.testing.assert_array_equal(entries["finish"], table["finish"].where(table["date"] < SUNDAY))
    reviewed = table["date"] < "2024-01-04"
    np.testing.assert_array_equal(entries["last3f_tenths_sec"], table["last3f_tenths_sec"].where(reviewed))
    assert not {"final_odds", "win_dividend", "date"} & set(entries)
    assert len(sunday[0].view.entries(since=-1)) == (table["date"] >= "2024-01-06").sum()


def test_the_observation_shows_the_last_starts_as_they_were_known(sunday):
    env, observation = sunday
    table = by_post_time(toy_table())
    frame = env.frame(observation)
    for (_, shown), (_, row) in zip(frame.iterrows(), table.query("date == @SUNDAY").iterrows(), strict=True):
        career = table[(table["horse_id"] == row["horse_id"]) & (table["date"] < SUNDAY)]
        for back, (_, start) in enumerate(career[::-1][:2].iterrows(), 1):
            late_speed = start["last3f_tenths_sec"] if start["date"] < pd.Timestamp("2024-01-04") else np.nan
            np.testing.assert_array_equal(
                shown[[f"start{back}_{name}" for name in ("finish", "last3f_tenths_sec", "days_since")]],
                [start["finish"], late_speed, (SUNDAY - start["date"]).days],
            )
    assert (observation["cards"][~observation["known"]] == 0).all()
    assert not observation["known"][~observation["runners"]].any()


def test_identities_in_cards_are_the_leading_bits_of_ids(sunday):
    frame = sunday[0].frame(sunday[1]).dropna(subset="start1_trainer_id")
    assert len(frame) > 5
    np.testing.assert_array_equal(frame["start1_trainer_id"], frame.index.get_level_values("trainer_id").values >> 39)


def test_training_rows_are_what_the_observation_showed_at_the_time(toy):
    env = make(toy, "forecast", start=SUNDAY)
    observation, _ = env.reset(seed=0)
    shown = env.unwrapped.frame(observation)
    *_, info = env.step(np.zeros((4, 8)))
    X, y, groups = env.unwrapped.view.training(last=4)
    ran = (by_post_time(toy_table().query("date == @SUNDAY"))["abnormal"] != 1).to_numpy()
    pd.testing.assert_frame_equal(X, shown[ran])
    np.testing.assert_array_equal(y, (info["finish"][observation["runners"]] == 1)[ran])
    assert np.bincount(groups, y).tolist() == [1, 1, 1, 1]


def test_connections_count_the_starters_of_the_last_365_days(tmp_path):
    table = toy_table(weeks=60, races_a_day=1)
    last = table["date"].max()
    env = make(write(table, tmp_path / "long").path, "forecast", start=last, days=1)
    frame = env.unwrapped.frame(env.reset(seed=0)[0])
    year = table[
        table["date"].between(last - pd.Timedelta(days=365), last, inclusive="left") & (table["abnormal"] != 1)
    ]
    for shown, jockey in zip(frame.itertuples(), by_post_time(table.query("date == @last"))["jockey_id"], strict=True):
        finishes = year.loc[year["jockey_id"] == jockey, "finish"]
        counted = (len(finishes), (finishes == 1).sum(), (finishes <= 3).sum())
        assert (shown.jockey_starts, shown.jockey_wins, shown.jockey_top3) == counted


def test_fields_choose_the_columns(toy):
    assert len(make(toy, "forecast").unwrapped.columns) == 98
    chosen = make(toy, "forecast", fields=["draw", "start.finish", "start_draw"], starts=1).unwrapped.columns
    assert chosen == ["draw", "start1_finish", "start1_draw", "start1_days_since"]


def test_a_view_cannot_be_asked_for_later_rows(sunday):
    view = sunday[0].view
    beyond = np.array([len(view.entries())])
    for ask in (
        view.ids,
        view.numbers,
        lambda rows: view.stored("start", rows),
        lambda rows: view.stored("runner", rows),
    ):
        with pytest.raises(IndexError):
            ask(beyond)


@pytest.mark.filterwarnings("error")
def test_entries_are_the_callers_to_change(sunday):
    entries = sunday[0].view.entries()
    entries["own"], entries.loc[0, "draw"] = 1, 99
    assert sunday[0].view.entries().loc[0, "draw"] == 1
