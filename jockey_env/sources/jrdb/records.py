"""The records of each JRDB series, gathered from however many files and editions, each once."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jockey_env.arrays import Bools, Ints
from jockey_env.errors import InputError
from jockey_env.sources.jrdb.cells import Columns, Cutter, Readings, Sheet
from jockey_env.sources.jrdb.layouts import DATE, LAYOUTS, OLDER_EDITIONS, Kind
from jockey_env.sources.unpack import Member, members

# A browser may have added to the name, as in `KYI170107 (1).txt`.
_FILE_NAME = re.compile(r"([A-Z]{2,3})([0-9]{6})(?![0-9]).*\.TXT")
_TEST_FILE = re.compile(r".*_T.*\.TXT|[A-Z]{2,4}[0-9]{6}_T.*", re.IGNORECASE)
_BATCH_RECORDS = 1 << 15
_SETTLE_RECORDS = 1 << 19
_RADIX = {"race": 1 << 24, "meeting": 1 << 24, "horse_id": 1 << 24, "number": 1 << 7}


@dataclass
class Records:
    """What a set of files holds. Every column is numeric: a date counts days, and an identity indexes `names`."""

    series: dict[str, Columns] = field(default_factory=dict)
    names: dict[Kind, list[str]] = field(default_factory=dict)
    files: Counter[str] = field(default_factory=Counter)
    """By series, whether read or not."""
    read: Counter[str] = field(default_factory=Counter)
    """Records by series, repeats included."""
    left_out: Counter[str] = field(default_factory=Counter)


def read_records(files: Iterable[Member]) -> Records:
    records = Records()
    readings = {column.kind: Readings(column.kind) for each in LAYOUTS.values() for column in each.columns.values()}
    piles = {name: _Pile(name, Cutter(layout, readings), records.left_out) for name, layout in LAYOUTS.items()}
    for file in members(files, skip=_TEST_FILE.fullmatch):
        if _TEST_FILE.fullmatch(file.name):
            records.left_out["JRDB's test files, with _t in the name"] += 1
        elif not (named := _FILE_NAME.fullmatch(file.name.upper())):
            records.left_out["files not named like KYI170107.txt"] += 1
        else:
            series = named[1]
            records.files[series] += 1
            if series in piles:
                records.read[series] += piles[series].add(file, named[2])
            elif series in OLDER_EDITIONS:
                records.left_out[f"{series} files, an older edition of {OLDER_EDITIONS[series]}"] += 1
            else:
                records.left_out["files of series that no field comes from"] += 1
    records.series = {name: pile.settled() for name, pile in piles.items()}
    records.names = {kind: list(each.names) for kind, each in readings.items()}
    return records


def key_of(columns: Columns, names: Sequence[str]) -> Ints:
    """One number for the date and the named columns."""
    key = columns["date"].astype(np.int64)
    for name in names:
        key = key * _RADIX[name] + columns[name].astype(np.int64)
    return key


def rows_of(columns: Columns, rows: Ints | Bools) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def stacked(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class _Pile:
    """One series. Files are decoded in batches, and repeats are dropped on the way, so memory follows the content."""

    def __init__(self, series: str, cutter: Cutter, left_out: Counter[str]) -> None:
        self._series, self._cutter, self._left_out = series, cutter, left_out
        self._labels: list[str] = []
        self._waiting: list[tuple[Sheet, float]] = []
        self._waiting_records = 0
        self._parts: list[Columns] = []

    def add(self, file: Member, yymmdd: str) -> int:
        sheet = self._cutter.sheet(file.label, file.read())
        day = float(DATE.parse(("19" if yymmdd >= "90" else "20") + yymmdd))
        if day != day:
            raise InputError(f"{file.label}: {yymmdd} in its name is not a date")
        if not len(sheet):
            self._left_out[f"empty {self._series} files"] += 1
        self._waiting.append((sheet, day))
        self._waiting_records += len(sheet)
        if self._waiting_records >= _BATCH_RECORDS:
            self._decode()
            settled, *fresh = (len(part["date"]) for part in self._parts)
            if sum(fresh) > max(settled, _SETTLE_RECORDS):
                self._parts = [self.settled()]
        return len(sheet)

    def settled(self) -> Columns:
        """The best edition of each record."""
        self._decode()
        columns = stacked(self._parts)
        self._parts = []
        group = pd.factorize(key_of(columns, LAYOUTS[self._series].key))[0]
        if not len(group) or group.max() == len(group) - 1:
            return columns
        repeated = np.flatnonzero(np.bincount(group)[group] > 1)
        # The sort is stable, so of equals the one that was read last wins.
        ranked = repeated[np.lexsort([*self._merits(columns, repeated)[::-1], group[repeated]])]
        best = np.append(np.diff(group[ranked]) != 0, True)
        losers, winners = ranked[~best], ranked[best][best.cumsum()[~best]]
        self._count_repeats(columns, losers, winners)
        return rows_of(columns, np.delete(np.arange(len(group)), losers))

    def _decode(self) -> None:
        waiting = self._waiting or [(self._cutter.sheet("", b""), 0.0)]
        sheets, sizes = [sheet for sheet, _ in waiting], [len(sheet) for sheet, _ in waiting]
        columns = self._cutter.columns(sheets)
        columns.setdefault("date", np.repeat(np.array([day for _, day in waiting], np.float32), sizes))
        file = np.repeat(np.arange(len(sheets), dtype=np.int32), sizes)
        if "idm" in columns:
            # The provisional results of race day have no index on any row.
            columns["final"] = (np.bincount(file, ~np.isnan(columns["idm"]), len(sheets)) > 0)[file]
        columns["file"] = file + len(self._labels)
        columns["record"] = (np.arange(1, len(file) + 1) - (np.cumsum(sizes) - sizes)[file]).astype(np.int32)
        self._labels += [sheet.label for sheet in sheets]
        self._parts.append(columns)
        self._waiting, self._waiting_records = [], 0

    def _merits(self, columns: Columns, rows: Ints) -> list[NDArray[Any]]:
        """What makes one edition of a record better than another, weightiest first."""

        def known(*names: str) -> NDArray[Any]:
            return sum((~np.isnan(columns[name]) for name in names), np.zeros(len(columns["date"]), np.int8))[rows]

        fullness = known(*LAYOUTS[self._series].columns)
        match self._series:
            case "BAC" | "KAB":
                return [np.nan_to_num(columns["stage"][rows]), fullness]
            case "SED":
                # A race comes whole from one file, or an amended result and its original could give two winners.
                file, race = columns["file"][rows], key_of(columns, ["race"])[rows]
                of_race = pd.Series(fullness).groupby([file, race]).transform("mean").to_numpy()
                return [columns["final"][rows], of_race, file, known("idm"), fullness]
            case "TYB":
                return [known("pre_race_odds"), np.nan_to_num(columns["odds_minute"][rows])]
            case "KYI":
                # Only a later rebuild can have added these, so the edition without them is the day-before one.
                scratched = columns["announced_cancelled"][rows] == 1
                return [~scratched, -known("starts_since_stabling", "days_since_stabling"), fullness]
        return [fullness]

    def _count_repeats(self, columns: Columns, losers: Ints, winners: Ints) -> None:
        if self._series == "ZED":
            # It lists a start again before each of the horse's next five races.
            return
        if self._series == "KYI" and (clash := columns["horse_id"][losers] != columns["horse_id"][winners]).any():
            one, other = (self._place(columns, rows[clash.argmax()]) for rows in (losers, winners))
            raise InputError(f"{one} and {other} give one runner number to two horses: remove the wrong file")
        differs = np.zeros(len(losers), bool)
        for name in LAYOUTS[self._series].columns:
            lost, won = columns[name][losers], columns[name][winners]
            differs |= (lost != won) & ~(np.isnan(lost) & np.isnan(won))
        self._left_out[f"repeated {self._series} records"] += int((~differs).sum())
        self._left_out[f"{self._series} records replaced by another edition"] += int(differs.sum())

    def _place(self, columns: Columns, row: int) -> str:
        return f"{self._labels[columns['file'][row]]}, record {columns['record'][row]}"
