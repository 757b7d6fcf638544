"""Made-up tables in the layouts that the importer reads, and a way to look at what it made of them."""

import numpy as np
import pandas as pd

from jockey_env.archive.clock import day_of
from jockey_env.archive.view import View
from jockey_env.sources.table.importing import import_frames, import_table

RUNNER = ["着順", "枠番", "馬番", "性齢", "斤量", "タイム", "通過", "上り", "単勝", "馬体重", "賞金(万円)", "horse_id"]


def race(race_id="209905010101", date="2099年1月3日", runners=None, **heading):
    """One race in netkeiba's layout, in finishing order."""
    rows = runners or [
        ["1", "2", "3", "牡3", "55.5", "1:34.2", "4-3", "34.2", "12.5", "466(-12)", "1,050.5", "0000000031"],
        ["2", "1", "1", "牝4", "54", "1:34.5", "1-1", "35.0", "2.1", "430(+4)", "420.0", "0000000011"],
        ["3(降)", "3", "5", "セ10", "57", "1:34.1", "12-10", "33.9", "3.4", "502(0)", "", "0000000051"],
        ["中", "1", "2", "牡3", "56", "", "2", "", "45.0", "470(+2)", "", "0000000021"],
        ["取", "2", "4", "牡3", "56", "", "", "", "---", "計不", "", "0000000041"],
    ]
    usual = {"開催": "1回東京1日目", "R": "11 R", "レース名": "試しの記念(G2)", "条件": "3歳以上オープン (別定)"}
    usual |= {"コース": "芝左 外1600m", "天候": "晴", "馬場": "芝 : 稍重", "発走": "15:40"}
    table = pd.DataFrame(rows, columns=RUNNER).assign(race_id=race_id, 日付=date, **usual | heading)
    return table.assign(jockey_id="0070" + table["馬番"], trainer_id="00900")


def payouts(race_id="209905010101"):
    rows = [["単勝", "3", "1,250"], ["複勝", "3", "310"], ["複勝", "1", "110"], ["馬連", "1 - 3", "2,000"]]
    return pd.DataFrame(rows, columns=["券種", "組番", "払戻"]).assign(race_id=race_id)


def least(races=3, runners=4, seed=0):
    """Only the five columns that a table needs. A race a day, the same horses, in a random order."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"r{each}", str(np.datetime64("2024-01-13") + np.timedelta64(each, "D")), number, f"h{horse}", finish)
        for each in range(races)
        for number, (horse, finish) in enumerate(
            zip(rng.permutation(runners), 1 + rng.permutation(runners), strict=True), 1
        )
    ]
    return pd.DataFrame(rows, columns=["race_id", "date", "number", "horse_id", "finish"])


def view_at(archive, now):
    return View(archive, now, int(archive.days[0]))


def card_gate(archive, date):
    return archive.clock.card_gate(day_of(pd.Timestamp(date).date()))


def values(column):
    return [None if pd.isna(each) else each for each in column]


class Importer:
    """Imports into new folders under one key, so that equal content has equal fingerprints."""

    def __init__(self, folder):
        self.folder, self._made = folder, 0

    def path(self, suffix=""):
        self._made += 1
        return self.folder / f"{self._made}{suffix}"

    def frames(self, *frames, mapping=None):
        named = {f"table {place}": frame for place, frame in enumerate(frames, 1)}
        return import_frames(named, self.path(), self._mapping(mapping), self.folder / "key")

    def files(self, *paths, mapping=None):
        return import_table(paths, self.path(), self._mapping(mapping), self.folder / "key")

    def save(self, content, suffix=".csv"):
        file = self.path(suffix)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def _mapping(self, mapping):
        return self.save(mapping, ".toml") if mapping and "\n" in mapping else mapping


LEAST = """
[columns]
race_id = "race_id"
date = "date"
number = "number"
horse_id = "horse_id"
finish = "finish"
"""
