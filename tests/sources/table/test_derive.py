import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sources.imported import everything
from tests.sources.table.made_up import Importer, card_gate, least, values, view_at


def career(folder, *starts):
    """What is derived for one horse, from its (date, finish, prize, condition) among three that change every race."""
    rows = []
    for race, (date, finish, prize, condition) in enumerate(starts):
        rows.append((race, date, 1, "ours", finish, None if finish else 1, prize, condition))
        rows += [(race, date, 1 + each, f"{race}-{each}", each, 0, 0, condition) for each in (1, 2, 3)]
    columns = ["race_id", "date", "number", "horse_id", "finish", "abnormal", "prize_won", "condition"]
    return everything(Importer(folder).frames(pd.DataFrame(rows, columns=columns))).query("number == 1")


def test_a_layoff_counts_the_weekends_missed_since_a_real_start(tmp_path):
    sunday, saturday, monday, scratched, later = "2024-01-07", "2024-01-13", "2024-01-22", "2024-02-03", "2024-02-10"
    starts = [(date, None if date == scratched else 4, 0, 3) for date in (sunday, saturday, monday, scratched, later)]
    assert values(career(tmp_path, *starts)["layoff_weeks"]) == [None, 0, 0, 1, 2]


def test_a_prize_counts_from_its_review_gate(tmp_path):
    saturday, wednesday, thursday, friday = (f"2024-01-{day}" for day in (13, 17, 18, 19))
    starts = [(saturday, 4, 100.1, 3), (wednesday, 4, 20.2, 3), (thursday, 4, 3, 3), (friday, 4, 9, 3)]
    assert values(career(tmp_path, *starts)["earned_prize"]) == [None, 0, 0, 120.3]


def test_a_newcomer_has_earned_nothing(tmp_path):
    assert values(career(tmp_path, ("2024-01-13", 4, 50, 1))["earned_prize"]) == [0]


def test_dead_heaters_have_no_lead(tmp_path):
    table = least(races=1).assign(finish=[1, 1, 3, 4], time_sec=["1.22.33", "82.33", "1:22.6", "0"])
    assert values(everything(Importer(tmp_path).frames(table))["margin_tenths_sec"]) == [0, 0, 3, None]


@settings(max_examples=10)
@given(day=st.integers(1, 19), seed=st.integers(0, 999))
def test_nothing_unpublished_reaches_a_card(tmp_path_factory, day, seed):
    importer, rng = Importer(tmp_path_factory.mktemp("derive")), np.random.default_rng(seed)
    table = least(races=20).assign(prize_won=rng.integers(0, 900, 80) / 10, time_sec=rng.integers(800, 850, 80) / 10)
    archive = importer.frames(table)
    dates = pd.to_datetime(table["date"])
    today = dates[4 * day]
    thursday = dates + pd.to_timedelta((2 - dates.dt.day_of_week) % 7 + 1, unit="D")
    rewritten = table.copy()
    rewritten.loc[thursday >= today, ["prize_won", "time_sec"]] *= rng.uniform(1, 2)
    rewritten["finish"] = table["finish"].where(dates < today, least(20, seed=1)["finish"].replace(4, np.nan))
    rewritten["horse_id"] = table["horse_id"].where(dates <= today, least(20, seed=2)["horse_id"])
    other = importer.frames(rewritten.sample(frac=1, random_state=seed))
    assert other.manifest.fingerprint != archive.manifest.fingerprint
    pd.testing.assert_frame_equal(*(view_at(each, card_gate(each, today)).entries() for each in (archive, other)))
