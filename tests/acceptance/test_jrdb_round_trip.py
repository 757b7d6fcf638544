"""The public results, written as JRDB's files and imported, give the paper's figures."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from jockey_env.benchmarks.speed.job_jrdb import at_the_papers_size
from jockey_env.benchmarks.speed.jrdb_files import Scribe, payouts_of
from jockey_env.sources.jrdb.importing import import_jrdb
from tests.sources.imported import everything

pytestmark = pytest.mark.acceptance

CLASSES = {"新馬": "A1", "未勝利": "A3", "1勝": "05", "2勝": "10", "3勝": "16", "オープン": "OP"}
CLASSES |= {"1000万": "10", "1600万": "16", "500万": "05"}


def read(shared, name):
    files = sorted((shared / "data/jra").glob(f"{name}_*.csv.gz"))
    return pd.concat((pd.read_csv(file, dtype=str) for file in files), ignore_index=True)


def number(text):
    return pd.to_numeric(text.str.replace(",", ""), errors="coerce")


def results_as_jrdb(shared):
    """A row for each entry, under the names of `layouts.tsv`."""
    rows, payouts = read(shared, "results"), read(shared, "payouts")
    for pool, name in (("単勝", "win"), ("複勝", "place")):
        paid = payouts[payouts["券種"] == pool].rename(columns={"組番": "馬番", "払戻": name})
        rows = rows.merge(paid[["race_id", "馬番", name]], how="left")
    race, date = rows["race_id"].str, pd.to_datetime(rows["日付"], format="%Y年%m月%d日")
    day = race[8:10].astype(int).map("{:x}".format)
    status = rows["着順"].str.extract("([取除中失降])")[0].map({"取": 1, "除": 2, "中": 3, "失": 4, "降": 5})
    table = {
        "file": date.dt.strftime("%y%m%d"),
        "race_key": race[4:6] + race[2:4] + race[7] + day + race[10:],
        "race_date": date.dt.strftime("%Y%m%d"),
        "post_time": rows["発走"].str.replace(":", ""),
        "distance": rows["コース"].str.extract(r"(\d{4})m")[0],
        "surface": rows["コース"].str[0].map({"芝": 1, "ダ": 2, "障": 3}),
        "race_class": rows["条件"].str.extract(f"({'|'.join(CLASSES)})")[0].map(CLASSES),
        "field_size": rows.groupby("race_id")["馬番"].transform("size"),
        "horse_number": number(rows["馬番"]),
        "horse_id": rows["horse_id"].str[2:],
        "horse_name": rows["馬名"],
        "jockey_id": rows["jockey_id"],
        "trainer_id": rows["trainer_id"],
        "weight_carried": 10 * number(rows["斤量"]),
        "bracket": rows["枠番"],
        "sex": rows["性齢"].str[0].map({"牡": 1, "牝": 2, "セ": 3}),
        "finish_position": number(rows["着順"].str.extract(r"(\d+)")[0]).fillna(0),
        "finish_status": status.fillna(0),
        "final_win_odds": number(rows["単勝"]),
        "win_dividend": number(rows["win"]),
        "place_dividend": number(rows["place"]),
        "prize_won": number(rows["賞金(万円)"]).fillna(0),
        "age": number(rows["性齢"].str[1:]),
    }
    return pd.DataFrame(table).sort_values(["file", "race_key", "horse_number"])


@pytest.fixture(scope="module")
def archive(shared, tmp_path_factory):
    rows = results_as_jrdb(shared)
    date, by_horse = pd.to_datetime(rows["race_date"]), rows["horse_id"]
    rows["career_earnings"] = np.floor(rows["prize_won"].groupby(by_horse).cumsum() - rows["prize_won"] + 1e-6)
    rows["weeks_between_starts"] = (date.groupby(by_horse).diff().dt.days - 4).clip(0) // 7
    rows["birth_date"] = (date.dt.year - rows["age"]) * 10000 + 401
    race = ["file", "race_key", "race_date", "distance", "surface", "race_class", "field_size"]
    runner = ["horse_number", "horse_id", "horse_name", "jockey_id", "trainer_id", "weight_carried"]
    tables = {
        "BAC": rows[[*race, "post_time"]].drop_duplicates(),
        "KYI": rows[["file", "race_key", *runner, "bracket", "sex", "career_earnings", "weeks_between_starts"]],
        "UKC": rows[["file", "horse_id", "birth_date"]],
        "SED": rows[[*race, *runner, "finish_position", "finish_status", "final_win_odds"]].assign(idm=50),
        "HJC": payouts_of(rows),
    }
    folder, scribe = tmp_path_factory.mktemp("jrdb"), Scribe(shared / "jrdb/layouts.tsv")
    for series, table in tables.items():
        with zipfile.ZipFile(folder / f"{series}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as pack:
            for name, data in scribe.files({series: table}):
                pack.writestr(name, data)
    return import_jrdb(folder, folder / "archive")


def test_no_race_or_entry_is_lost(archive):
    assert (len(archive.race_days), len(archive.index.pages)) == (1028, 32885)
    assert len(archive.index.entry_race) == 461358
    assert archive.index.race_decided.all()
    assert not archive.manifest.receipt.left_out


def test_the_papers_window_gives_the_published_figures(archive, cli):
    status, output, _ = cli("run", "--data", archive.path, "--policy", "closing-market", "--policy", "R2", "--json")
    assert status == 0
    market, r2 = json.loads(output)
    assert market["races"] == r2["races"] == 324
    for name, figure in {"log_gain": 0.7567, "top1": 0.3395, "top3": 0.5144, "flat_roi": -0.1938}.items():
        assert market[name] == pytest.approx(figure, abs=5e-5)
    assert r2["fee"] == pytest.approx(4932.8, abs=10)
    assert r2["log_gain"] == pytest.approx(0.37, abs=0.03)


def test_the_papers_window_has_the_published_entries_and_dividends(archive):
    table = everything(archive)
    table["day_index"] -= np.datetime64("2024-01-06").astype(int)
    window = table[table["day_index"].between(0, 28)]
    january = window[window["day_index"] <= 25]
    assert (len(window), january["race_id"].nunique(), len(january)) == (4568, 288, 4088)
    starters = window[~window["abnormal"].isin([1, 2])].fillna({"win_dividend": 0, "place_dividend": 0})
    races = starters.groupby("race_id")
    assert races["win_dividend"].mean().mean() - 100 == pytest.approx(-38.22, abs=0.005)
    assert starters["place_dividend"][races["final_odds"].idxmin()].mean() - 100 == pytest.approx(-17.41, abs=0.005)


def test_an_import_of_the_papers_size_stays_under_two_gigabytes(shared, tmp_path):
    memory, _ = at_the_papers_size(Scribe(shared / "jrdb/layouts.tsv"), tmp_path / "paper")
    assert "564,224 entries" in memory.job
    assert memory.value < 2
