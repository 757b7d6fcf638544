"""What a table leaves unsaid about who ran. A race is scored only if all its starters are known."""

import numpy as np
import pandas as pd

from jockey_env.archive import codes
from jockey_env.archive.clock import date_of
from jockey_env.archive.entries import MIN_RUNNERS
from jockey_env.archive.manifest import Receipt
from jockey_env.archive.store import started
from jockey_env.arrays import Bools, Ints
from jockey_env.errors import InputError
from jockey_env.sources.by_race import anywhere, count_races
from jockey_env.sources.table.derive import numbers, races

MOST_SILENT = 1 / 3
"""Of the runners. Nowhere are so many scratched, so a table with more gives only the first few placings."""
MOST_SHORT = 1 / 5
"""Of the races. Past this, whether a race looks whole depends too much on its result."""
MOST_PLACINGS = 40
"""Unless the table has larger races."""


def close_gaps(table: pd.DataFrame, dropped: pd.DataFrame, receipt: Receipt) -> pd.DataFrame:
    """The table with its fallers marked, and with no card for a race that lacks rows.

    `dropped` holds the non-starters that the source lists, but without a number or a horse.
    """
    keys = ["date", "race_id"]
    listed = races(pd.concat([table[keys], dropped[keys]], ignore_index=True))
    race = listed[: len(table)]
    placed = anywhere(race, table["finish"].notna().to_numpy())
    table = _with_fallers(table, placed, receipt)
    carded = placed & (numbers(table, "has_card") != 0) & (np.bincount(race) >= MIN_RUNNERS)[race]
    short = _short(table, race, carded, np.bincount(listed)[race], receipt)
    won = anywhere(race, numbers(table, "finish") == 1)
    _note("races have no winner, and count as cancelled", count_races(race, ~won & ~short), receipt)
    if "win_dividend" in table:
        paid = anywhere(race, table["win_dividend"].notna().to_numpy())
        _note("races with a winner have no win dividend", count_races(race, won & ~paid), receipt)
    return table.assign(has_card=np.where(short, 0, numbers(table, "has_card"))) if short.any() else table


def _with_fallers(table: pd.DataFrame, placed: Bools, receipt: Receipt) -> pd.DataFrame:
    """A runner with no placing and no status started if it was still in the betting at the close."""
    abnormal, finish = numbers(table, "abnormal"), numbers(table, "finish")
    silent = placed & np.isnan(abnormal) & np.isnan(finish)
    what = "runners have neither `finish` nor `abnormal`"
    if silent.sum() > MOST_SILENT * placed.sum():
        raise InputError(
            f"{silent.sum():,} of {placed.sum():,} {what}, too many to be non-starters: "
            "give every placing, or `abnormal` 0 for an unplaced starter and 1 for a scratch"
        )
    fell = silent & ~np.isnan(numbers(table, "final_odds"))
    if fell.any() and not (placed & ~fell & np.isnan(finish) & ~started(abnormal)).any():
        raise InputError(
            f"{fell.sum():,} {what}, and all have final odds, so a scratch cannot be told from a fall: "
            "give `abnormal` 1 for a scratch and 3 for a starter that did not finish"
        )
    _note(f"{what}, but have final odds, and count as starters that did not finish", fell.sum(), receipt)
    _note(f"{what}, and count as non-starters", (silent & ~fell).sum(), receipt)
    if fell.any():
        table = table.assign(abnormal=np.where(fell, codes.DID_NOT_FINISH, abnormal))
    # Some sources write a number such as 99 for a faller.
    numbered = (abnormal == codes.DID_NOT_FINISH) & ~np.isnan(finish)
    return table.assign(finish=np.where(numbered, np.nan, finish)) if numbered.any() else table


def _short(table: pd.DataFrame, race: Ints, carded: Bools, rows: Ints, receipt: Receipt) -> Bools:
    """The races that lack rows. They would score among too few, on cards that show who was near the front."""
    finish, declared = numbers(table, "finish"), numbers(table, "declared_runners")
    reported = np.bincount(race, ~np.isnan(finish) | ~np.isnan(numbers(table, "abnormal")))[race]
    runners = np.where(np.isnan(declared), numbers(table, "number"), declared)
    beyond = carded & ((finish > reported) | (runners > rows))
    if not beyond.any():
        return beyond
    at, short = beyond.argmax(), anywhere(race, beyond)
    example = f"race {table['race_id'].iloc[at]} on {date_of(int(table['date'].iloc[at]))} has " + (
        f"a placing of {finish[at]:g} among {reported[at]:g} results"
        if finish[at] > reported[at]
        else f"{rows[at]} rows for {runners[at]:g} runners or more"
    )
    if (coded := carded & (finish > max(MOST_PLACINGS, int(rows.max())))).any():
        raise InputError(
            f"race {table['race_id'].iloc[coded.argmax()]} has a placing of {finish[coded][0]:g}, "
            "which must be a code: list it under `missing` for `finish`, and give such runners `abnormal`"
        )
    if (count := count_races(race, short)) > MOST_SHORT * (total := count_races(race, carded)):
        raise InputError(
            f"{count:,} of {total:,} races lack rows, and would score wrongly: {example}. Give every runner a row. "
            "If only non-starters are absent, give each race's number of rows as `declared_runners`. "
            "Mark races that are only history with `has_card` 0"
        )
    # Where most of a day is cut short, its other races may look whole only because the low numbers came home first.
    day, once = pd.factorize(table["date"])[0], ~pd.Index(race).duplicated()
    short |= carded & (2 * np.bincount(day, short & once) > np.bincount(day, carded & once))[day]
    _note(f"races seem to lack rows, and serve as history only: {example}", count_races(race, short), receipt)
    return short


def _note(what: str, count: int | np.integer, receipt: Receipt) -> None:
    if count:
        receipt.notes.append(f"{count:,} {what}")
