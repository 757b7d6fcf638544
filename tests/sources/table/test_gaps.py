import numpy as np
import pandas as pd
import pytest

from jockey_env.errors import InputError
from tests.sources.imported import everything
from tests.sources.table.made_up import least, values


def season(races=10):
    """Races of nine, a race a day. In the first two, number 9 wins and number 1 is last."""
    table = least(races=races, runners=9)
    return table.assign(finish=table["finish"].where(table.index >= 18, 10 - table["number"]))


def scheduled(archive):
    return len(archive.index.pages)


@pytest.mark.parametrize(
    ("lost", "evidence"),
    [
        ("finish == 1", "a placing of 9 among 8 results"),
        ("finish == 4", "a placing of 9 among 8 results"),
        ("finish == 9", "8 rows for 9 runners or more"),
        ("finish > 5", "5 rows for 6 runners or more"),
    ],
)
def test_a_race_that_lost_rows_is_history_only_and_counted(importer, lost, evidence):
    table = season().query(f"not (race_id == 'r1' and {lost})")
    archive = importer.frames(table)
    note = f"1 races seem to lack rows, and serve as history only: race r1 on 2024-01-14 has {evidence}"
    assert (scheduled(archive), archive.manifest.receipt.notes) == (9, [note])
    assert len(archive.index.careers) == len(table)
    assert everything(archive).query("not scheduled")["start_declared_runners"].isna().all()


def test_a_table_of_the_first_five_home_is_refused(importer):
    with pytest.raises(InputError, match=r"\d+ of 10 races lack rows"):
        importer.frames(season().query("finish <= 5"))


def test_a_race_that_looks_whole_on_a_day_cut_short_is_history_too(importer):
    table = season(races=20)
    first_day = table["race_id"].isin(["r0", "r1", "r2"])
    table.loc[first_day, "date"] = "2024-01-13"
    table.loc[table["race_id"] == "r0", "finish"] = table["number"]
    assert scheduled(importer.frames(table[~first_day | (table["finish"] <= 5)])) == 17


def test_a_declared_field_size_tells_a_lost_starter_from_an_unlisted_scratch(importer):
    table = season().query("finish < 9")
    with pytest.raises(InputError, match="number of rows as `declared_runners`"):
        importer.frames(table)
    assert scheduled(importer.frames(table.assign(declared_runners=8))) == 10
    table = season().assign(declared_runners=lambda each: 9 + each["race_id"].eq("r1"))
    assert scheduled(importer.frames(table)) == 9


@pytest.mark.parametrize(
    ("finish", "abnormal"),
    [
        ([1, 1, 3, 4], 0),
        ([1, 1, 2, 3], 0),
        ([1, None, 3, 4], [0, 4, 0, 0]),
        ([1, None, None, 2], [0, 1, 3, 0]),
        ([1, None, None, 4], 0),
    ],
)
def test_dead_heats_disqualifications_and_unknown_placings_are_no_lost_rows(importer, finish, abnormal):
    assert scheduled(importer.frames(least(races=1).assign(finish=finish, abnormal=abnormal))) == 1


def test_a_non_starter_that_lost_its_number_accounts_for_the_gap(importer):
    table = season()
    table.loc[0, ["number", "finish"]] = np.nan
    assert scheduled(importer.frames(table)) == 10


def test_a_card_with_no_result_yet_keeps_its_gaps(importer):
    coming = season(races=1).assign(date="2024-02-01", finish=np.nan).query("number != 4")
    archive = importer.frames(pd.concat([season(), coming]))
    assert scheduled(archive) == 11
    assert archive.manifest.receipt.notes == ["1 races have no winner, and count as cancelled"]


def test_a_table_that_places_only_the_first_five_is_refused(importer):
    table = season().assign(finish=lambda each: each["finish"].where(each["finish"] <= 5))
    with pytest.raises(InputError, match="40 of 90 runners have neither"):
        importer.frames(table)
    assert scheduled(importer.frames(table.assign(abnormal=0))) == 10


def test_an_unplaced_runner_started_if_it_has_final_odds(importer):
    table = season(races=1).assign(final_odds=[None, *[9.0] * 8])
    table.loc[:1, "finish"] = np.nan
    assert values(everything(importer.frames(table))["abnormal"][:3]) == [None, 3, 0]


def test_odds_for_every_unplaced_runner_do_not_say_who_started(importer):
    table = season(races=1).assign(final_odds=9.0)
    table.loc[:1, "finish"] = np.nan
    with pytest.raises(InputError, match="a scratch cannot be told from a fall"):
        importer.frames(table)
    marked = table.assign(abnormal=[1, *[None] * 8])
    assert values(everything(importer.frames(marked))["abnormal"][:3]) == [1, 3, 0]


def test_a_code_in_place_of_a_placing_does_not_cost_its_race(importer):
    table = season()
    table.loc[0, "finish"] = 99
    with pytest.raises(InputError, match="a placing of 99, which must be a code"):
        importer.frames(table)
    archive = importer.frames(table.assign(abnormal=3 * table["finish"].eq(99)))
    assert (scheduled(archive), values(everything(archive)["finish"][:2])) == (10, [None, 8])


def test_single_lines_of_form_from_elsewhere_do_not_cost_their_day(importer):
    table = season()
    lines = table[table["number"].isin([4, 5])]
    lines = lines.assign(race_id="abroad" + lines.index.astype(str), horse_id="visitor" + lines.index.astype(str))
    assert scheduled(importer.frames(pd.concat([table, lines]))) == 10
