"""Writes files in JRDB's formats, for tests and timings. It knows them from `layouts.tsv`, not from the importer."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

RUNNERS, RACES_A_DAY = 16, 32


class Scribe:
    """Turns tables into records. Columns bear the names of `layouts.tsv`, with `[n]` for a repeated field's cells."""

    def __init__(self, layouts: Path) -> None:
        self.lengths: dict[str, int] = {}
        self._cells: dict[str, dict[str, tuple[int, int, str]]] = {}
        for row in csv.DictReader(layouts.read_text("utf-8").splitlines(), delimiter="\t"):
            self.lengths[row["series"]] = int(row["record_length"])
            cells = self._cells.setdefault(row["series"], {"race_key": (0, 8, "id"), "meeting_key": (0, 6, "id")})
            start, size, repeat = int(row["start"]) - 1, int(row["bytes"]), int(row["repeat"])
            for n in range(repeat):
                cells[row["name_en"] + f"[{n + 1}]" * (repeat > 1)] = (start + n * size, size, row["type"])
        self.lengths["ZED"], self._cells["ZED"] = self.lengths["SED"], self._cells["SED"]

    def records(self, series: str, table: pd.DataFrame) -> bytes:
        records = np.full((len(table), self.lengths[series]), ord(" "), np.uint8)
        records[:, -2:] = list(b"\r\n")
        for name in table.columns.drop("file", errors="ignore"):
            start, size, kind = self._cells[series][name]
            which, values = pd.factorize(table[name])
            spelt = b"".join(_spelt(value, size, kind) for value in [*values.tolist(), ""])
            records[:, start : start + size] = np.frombuffer(spelt, np.uint8).reshape(-1, size)[which]
        return records.tobytes()

    def files(self, tables: dict[str, pd.DataFrame]) -> Iterator[tuple[str, bytes]]:
        """The name and bytes of each file. A table's `file` column holds the YYMMDD of each row's."""
        for series, table in tables.items():
            records = np.frombuffer(self.records(series, table), np.uint8).reshape(-1, self.lengths[series])
            for day, rows in table.groupby("file").indices.items():
                yield f"{series}{day}.txt", records[rows].tobytes()

    def write(self, tables: dict[str, pd.DataFrame], folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in self.files(tables):
            (folder / name).write_bytes(data)
        return folder


def _spelt(value: Any, size: int, kind: str) -> bytes:
    if not isinstance(value, str):
        if kind == "signed":
            value = f"{'+' if value > 0 else '-' if value else ' '}{abs(int(value)):2}"
        else:
            value = f"{value:.1f}" if kind == "dec" and value % 1 else f"{int(value):0{size * (kind != 'dec')}}"
    if kind == "str":
        return (value + "\u3000" * size).encode("cp932")[:size]
    if len(raw := value.encode("cp932")) > size:
        raise ValueError(f"{value!r} does not fit in {size} bytes")
    return raw.rjust(size)


def made_up(year: int, days: int, races: int = RACES_A_DAY, runners: int = RUNNERS) -> dict[str, pd.DataFrame]:
    """Every series that an import reads, for up to 108 weekend days, with every field that it reads filled in."""
    rng = np.random.default_rng(year)
    day, race, slot = np.indices((days, races, runners)).reshape(3, -1)
    count = len(day)
    saturdays = pd.date_range(f"{year}-01-01", periods=37, freq="W-SAT")
    dates = saturdays[np.arange(days) // 3] + pd.to_timedelta(np.arange(days) % 3, "D")
    full_date, file = (np.array(dates.strftime(form))[day] for form in ("%Y%m%d", "%y%m%d"))
    keys = [
        f"{1 + each // 12:02}{year % 100:02}{1 + on // 12}{1 + on % 12:x}{1 + each % 12:02}"
        for on in range(days)
        for each in range(races)
    ]
    stable = races * runners * max(1, days // 8)
    horse = np.concatenate([rng.permutation(stable)[: races * runners] for _ in range(days)])
    horse_id = (year - 3) % 100 * 1_000_000 + 100_000 + horse
    finish = rng.permuted(np.tile(np.arange(1, runners + 1), (days * races, 1)), axis=1).ravel()
    odds, place = (np.round(1.1 + rng.lognormal(mean, 1.1, count).clip(0, 900), 1) for mean in (3, 1))

    def drawn(each: int = 1, /, **ranges: tuple[int, int]) -> dict[str, Any]:
        return {name: rng.integers(low, high + 1, count // each).repeat(each) for name, (low, high) in ranges.items()}

    def chosen(words: str, each: int = 1) -> Any:
        return rng.choice(words.split(), count // each).repeat(each)

    of_race = {"file": file, "race_key": np.repeat(keys, runners)}
    of_runner = of_race | {"horse_number": slot + 1}
    course = drawn(runners, distance=(1000, 3600), surface=(1, 2), age_group=(11, 14), grade=(1, 6))
    course |= {"race_date": full_date, "race_class": chosen("A1 A3 05 10 16 OP", runners), "field_size": runners}
    mount = drawn(jockey_id=(10001, 10200), trainer_id=(10001, 10250), weight_carried=(500, 600))
    mount |= {"horse_id": horse_id, "horse_name": "ナマエ", "jockey_name": "騎手"}
    sires = np.array(["㈱" + "".join(rng.choice(list("アイウエオカキクソ表"), 9)) for _ in range(400)])
    sire, damsire = horse % 400, horse * 7 % 397
    columns = {
        "BAC": of_race | course | {"post_time": 1000 + race % 12 // 2 * 100 + race % 2 * 30, "card_stage": 4}
        | drawn(runners, direction=(1, 2), loop=(1, 2), weight_rule=(1, 4), rail_position=(1, 6)),
        "KAB": {"file": file, "meeting_key": np.repeat([key[:6] for key in keys], runners), "race_date": full_date}
        | drawn(consecutive_day=(1, 12), grass_type=(1, 3), grass_height=(8, 16), rolled=(0, 1), antifreeze=(0, 1))
        | drawn(forecast_weather=(1, 6), **{f"turf_wear[{lane}]": (1, 3) for lane in (1, 2, 3)})
        | {"forecast_turf_going": "1 ", "forecast_dirt_going": "2 ", "midweek_rain": "7.5  ", "card_stage": 4},
        "KYI": of_runner | mount | {"bracket": slot // 2 + 1, "forecast_win_odds": rng.permutation(odds)}
        | drawn(sex=(1, 3), blinkers=(1, 3), weeks_between_starts=(0, 60), transport=(0, 4), class_drop=(0, 2))
        | drawn(body_weight_at_draw=(400, 560), body_weight_at_draw_change=(-20, 20), layoff_reason=(1, 7))
        | drawn(career_earnings=(0, 9000), class_earnings=(0, 2000), hoof_type=(1, 24), slow_break_rate=(0, 99))
        | drawn(start_since_arrival=(1, 15), days_since_arrival=(10, 200)),
        "UKC": {"file": file, "horse_id": horse_id, "birth_date": (year - 3) * 10000 + 301 + horse % 28}
        | {"sire_name": sires[sire], "sire_birth_year": 1980 + sire % 20}
        | {"damsire_name": sires[damsire], "damsire_birth_year": 1980 + damsire % 20},
        "KKA": of_runner
        | drawn(sire_turf_top2=(0, 40), sire_dirt_top2=(0, 40), sire_top2_mean_distance=(1200, 2200))
        | drawn(damsire_turf_top2=(0, 40), damsire_dirt_top2=(0, 40), damsire_top2_mean_distance=(1200, 2200)),
        "CHA": of_runner | {"partner_class": chosen("A1 A3 05 OP")}
        | drawn(furlongs=(3, 7), early_split=(120, 170), middle_split=(120, 150), last_split=(110, 140), rider=(1, 5))
        | drawn(effort=(1, 3), manner=(1, 17), partner_outcome=(1, 3), partner_effort=(1, 3), partner_age=(2, 8)),
        "CYB": of_runner | drawn(main_course_kind=(0, 5), workout_length=(0, 4)),
        "TYB": of_runner | {"win_odds": np.round(odds + 0.3, 1), "odds_time": "0945"},
        "SED": of_runner | course | mount | {"finish_position": finish, "finish_status": 0, "final_win_odds": odds}
        | {"win_dividend": np.where(finish == 1, np.round(100 * odds), np.nan), "race_pace": chosen("H M S", runners)}
        | {"place_dividend": np.where(finish <= 3, np.round(100 * place), np.nan), "horse_pace": chosen("H M S")}
        | drawn(runners, going=(1, 4)) | {"slow_break_adjustment": np.where(rng.random(count) < 0.2, 1, np.nan)}
        | drawn(idm=(20, 70), trouble_adjustment=(1, 9), early_trouble=(1, 3), mid_trouble=(1, 3), late_trouble=(1, 3))
        | drawn(margin=(0, 60), first_600m_time=(330, 400), last_600m_time=(330, 420), running_style=(1, 4))
        | drawn(body_weight=(400, 560), body_weight_change=(-20, 20), lane_taken=(1, 5), final_corner_lane=(1, 5))
        | drawn(**{f"corner_position[{corner}]": (1, runners) for corner in (1, 2, 3, 4)}),
    }  # fmt: skip
    tables = {series: pd.DataFrame(each) for series, each in columns.items()}
    tables["BAC"] = tables["BAC"].drop_duplicates("race_key")
    tables["KAB"] = tables["KAB"].drop_duplicates("meeting_key")
    return tables | {"HJC": payouts_of(tables["SED"]), "ZED": _last_five_starts(tables["SED"])}


def payouts_of(results: pd.DataFrame) -> pd.DataFrame:
    """The HJC table that says what a SED table's dividends say."""
    races = results[["file", "race_key"]].drop_duplicates()
    for pool, slots in (("win", 3), ("place", 5)):
        paid = results.dropna(subset=f"{pool}_dividend")
        place = paid.groupby(["file", "race_key"]).cumcount()
        for slot in range(slots):
            names = {"horse_number": f"{pool}_{slot + 1}_selection", f"{pool}_dividend": f"{pool}_{slot + 1}_dividend"}
            races = races.merge(paid.loc[place == slot, ["file", "race_key", *names]].rename(columns=names), how="left")
            races = races.fillna({names["horse_number"]: 0})
    return races


def _last_five_starts(results: pd.DataFrame) -> pd.DataFrame:
    days = results.groupby("horse_id")["file"]
    return pd.concat([results.assign(file=days.shift(-ahead)) for ahead in range(1, 6)]).dropna(subset="file")
