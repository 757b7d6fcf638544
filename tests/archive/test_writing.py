import csv
import datetime as dt
import hashlib
import hmac
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jockey_env import InputError
from jockey_env.archive.catalogue import FIELDS, Field
from jockey_env.archive.clock import Clock, day_of
from jockey_env.archive.manifest import Source
from jockey_env.archive.pseudonyms import private_key
from jockey_env.archive.store import open_archive
from jockey_env.archive.writer import write_archive
from tests.programs import make
from tests.toy import KEY, toy_table, write


def test_the_catalogue_is_the_published_list(shared):
    with (shared / "fields.tsv").open(encoding="utf-8") as file:
        published = [(row["group"], row["field"], row["gate"]) for row in csv.DictReader(file, delimiter="\t")]
    assert [(field.group, field.name, field.gate) for field in FIELDS] == published


@given(st.dates(dt.date(1960, 1, 1), dt.date(2100, 1, 1)))
def test_the_gates_fall_the_evening_before_that_evening_and_the_next_thursday(date):
    def moment(minutes):
        return dt.datetime(1970, 1, 1) + dt.timedelta(minutes=minutes)

    clock, day, midnight = Clock(), day_of(date), dt.datetime.combine(date, dt.time())
    thursday = next(each for wait in range(1, 8) if (each := midnight + dt.timedelta(wait)).strftime("%a") == "Thu")
    assert moment(clock.card_gate(day)) == midnight - dt.timedelta(hours=3)
    assert moment(clock.result_gate(day)) == midnight.replace(hour=20, minute=30)
    assert moment(clock.review_gate(day)) == thursday.replace(hour=18)


def test_a_card_waits_for_a_late_result_of_the_day_before():
    clock = Clock(result=dt.time(23, 59))
    assert clock.result_gate(100) < clock.card_gate(101) < clock.result_gate(101)


def test_row_order_leaves_no_trace(toy, tmp_path):
    shuffled = write(toy_table().sample(frac=1, random_state=1), tmp_path / "shuffled")
    assert shuffled.manifest.fingerprint == open_archive(toy).manifest.fingerprint


def test_pseudonyms_are_keyed_and_have_a_namespace_each(tmp_path):
    table = toy_table().assign(jockey_id="same", trainer_id="same")
    ids = write(table, tmp_path / "a").index.entry_ids
    expected = int.from_bytes(hmac.new(KEY, b"jockey:same", hashlib.sha256).digest()[:8]) >> 1
    assert set(ids[:, 1]) == {expected} != set(ids[:, 2])
    other = write_archive(table, tmp_path / "b", Source(name="toy"), b"another key").index.entry_ids
    assert not np.intersect1d(ids, other).size


def test_neither_names_nor_the_key_are_stored(toy):
    stored = b"".join(file.read_bytes() for file in toy.rglob("*") if file.is_file())
    assert not [word for word in (KEY, b"horse-", b"jockey-", b"race-", b"sire-") if word in stored]


def test_a_key_file_is_made_once_and_kept_private(tmp_path):
    file = tmp_path / "keys" / "key"
    assert private_key(file) == private_key(file) != private_key(None)
    assert file.stat().st_mode & 0o077 == 0
    file.write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        private_key(file)


def test_an_archive_is_never_overwritten(toy):
    before = (toy / "manifest.json").read_bytes()
    with pytest.raises(InputError, match="already exists"):
        write(toy_table(seed=1), toy)
    assert (toy / "manifest.json").read_bytes() == before


def changed(column, value, row=1):
    table = toy_table().astype({column: object}) if column in toy_table() else toy_table()
    table.loc[row, column] = table.loc[0, column] if value == "as above" else value
    return table


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (toy_table().drop(columns="finish"), "lacks finish"),
        (toy_table().iloc[:0], "no rows"),
        (toy_table().iloc[:2], "3 runners or more"),
        (changed("odds", 2.0), "not fields: odds"),
        (changed("horse_id", None), "1 rows have no horse_id"),
        (changed("number", "as above"), "race race-0-0 on 2023-12-02 has two runners with one number"),
        (changed("horse_id", "as above"), "one horse under two numbers"),
        (changed("number", 100), "outside 1 to 99"),
        (changed("finish", 0), "not a rank"),
        (changed("abnormal", 1), "position for a non-starter"),
        (changed("distance", 999), "two values of distance"),
        (changed("draw", "wide"), "draw must hold numbers"),
        (changed("late_time", np.inf), "late_time holds a value that is infinite"),
        (toy_table().assign(post_minute=21 * 60), "after the result gate"),
    ],
)
def test_a_bad_table_is_refused_and_nothing_is_left(table, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        write(table, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-1] ^= 1
    file.write_bytes(content)


def edit_manifest(folder, old, new):
    file = folder / "manifest.json"
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: flip_a_bit(folder / "start.npy"), "start.npy fails its checksum"),
        (lambda folder: flip_a_bit(folder / "withheld/final_odds.npy"), "final_odds.npy fails its checksum"),
        (lambda folder: (folder / "race.npy").unlink(), "race.npy is missing"),
        (lambda folder: (folder / "manifest.json").write_text("[1"), "cannot be read"),
        (lambda folder: edit_manifest(folder, "20:30", "19:30"), "has been altered"),
        (lambda folder: edit_manifest(folder, '"format_version": 1', '"format_version": 9'), "format 9"),
        (shutil.rmtree, "no archive at"),
    ],
)
def test_a_damaged_archive_is_refused_even_after_it_was_open(toy, tmp_path, damage, cause):
    folder = shutil.copytree(toy, tmp_path / "copy")
    make(folder)
    damage(folder)
    with pytest.raises(InputError, match=cause):
        make(folder)


def test_a_users_own_fields_reach_observations_and_tools_at_their_gates(tmp_path):
    own = (Field("runner", "rating"), Field("start", "stride", gate="review"))
    archive = write(toy_table().assign(rating=123456.789, stride=7.25), tmp_path / "own", own_fields=own)
    env = make(archive.path, "forecast", start="2024-01-07")
    observation, info = env.reset(seed=0)
    card = env.unwrapped.desk.call("card", race_id=info["race_ids"][0])
    assert card["runners"][0]["facts"]["rating"] == 123456.789
    assert card["_cost"]["cells"] == 25 + 44 * 8
    frame = env.unwrapped.frame(observation)
    assert (frame["start1_stride"].isna() == (frame["start1_days_since"].fillna(1) == 1)).all()


def test_a_result_without_a_card_is_history_only(tmp_path):
    table = toy_table()
    horse = table.loc[(table.race_id == "race-10-0") & (table.number == 1), "horse_id"].item()
    abroad = {"race_id": "abroad", "date": pd.Timestamp("2024-01-02"), "number": 0, "horse_id": horse, "finish": 4}
    table = pd.concat([table.assign(has_card=True), pd.DataFrame([abroad | {"has_card": False, "distance": 2400}])])
    env = make(write(table, tmp_path / "a").path, "forecast")
    _, info = env.reset(seed=0)
    desk = env.unwrapped.desk
    latest = desk.call("form", race_id=info["race_ids"][0])["runners"][0]["starts"][0]
    assert (latest["day_index"], latest["values"]["finish"], latest["values"]["distance"]) == (-4, 4, 2400)
    assert set(desk.call("card", race_id=latest["race_id"])["facts"].values()) == {None}
    assert latest["race_id"] not in json.dumps(desk.call("results", limit=8))
    assert len(env.unwrapped.archive.race_days) == 16


def test_inspect_shows_the_archive(cli, toy):
    status, out, _ = cli("inspect", toy)
    assert status == 0
    assert "toy, 27 of 97 fields" in out
    assert "16, from 2023-12-02 to 2024-01-21" in out
    assert cli("inspect", toy / "nowhere")[0] == 2


def test_an_archive_without_cards_cannot_be_run(tmp_path):
    with pytest.raises(InputError, match="results but no cards"):
        make(write(toy_table().assign(has_card=False), tmp_path / "a").path)
