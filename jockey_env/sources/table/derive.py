"""Fields that a table of results implies. Those of the card use only what was public at the card gate."""

import numpy as np
import pandas as pd

from jockey_env.archive import codes
from jockey_env.archive.catalogue import Catalogue
from jockey_env.archive.clock import Clock
from jockey_env.archive.history import History
from jockey_env.archive.store import started
from jockey_env.arrays import Bools, Floats, Ints

INPUTS = ("age_years", "prize_won", "time_sec")
"""Columns that serve only to derive fields, and are not stored."""
NEWCOMERS = 1
_A_FRIDAY = 1
_PRIZE_PARTS = 10_000


def numbers(table: pd.DataFrame, column: str) -> Floats:
    return table[column].to_numpy(float) if column in table else np.full(len(table), np.nan)


def starters(table: pd.DataFrame) -> Bools:
    abnormal = numbers(table, "abnormal")
    return np.where(np.isnan(abnormal), table["finish"].notna(), started(abnormal))


def races(table: pd.DataFrame) -> Ints:
    """A number from 0 for each row's race."""
    names = table["race_id"].array
    return pd.factorize(table["date"].to_numpy(np.int64) * len(names.categories) + names.codes)[0]


def derive(table: pd.DataFrame, clock: Clock, catalogue: Catalogue) -> pd.DataFrame:
    """The table with the fields that it implies and does not give, and without `INPUTS`. Dates are days from 1970."""
    day, horse, ran = table["date"].to_numpy(np.int64), table["horse_id"].cat.codes.to_numpy(), starters(table)
    starts = History(horse, clock.result_gate(day), ran)
    first, end = starts.span(clock.card_gate(day))
    derived = {"layoff_weeks": np.where(end > first, _weeks_off(np.append(day[starts.rows], 0)[end - 1], day), np.nan)}
    if "prize_won" in table:
        newcomer = (numbers(table, "condition") == NEWCOMERS) & (catalogue["condition"].codes == codes.CONDITION)
        earned = _earned(numbers(table, "prize_won"), History(horse, clock.review_gate(day), ran), clock.card_gate(day))
        derived["earned_prize"] = np.where((end > first) | newcomer, earned, np.nan)
    if "age_years" in table:
        # Counting from a common birthday would give away the calendar.
        derived["age_days"] = np.round(numbers(table, "age_years") * 365.25)
    if "time_sec" in table:
        derived["margin_tenths_sec"] = _margins(numbers(table, "time_sec"), numbers(table, "finish"), races(table))
    new = {key: values for key, values in derived.items() if key not in table}
    return table.drop(columns=list(INPUTS), errors="ignore").assign(**new)


def _weeks_off(last_day: Ints, day: Ints) -> Ints:
    """Whole racing weeks missed. A week begins on Friday, so a start last weekend gives 0."""
    return np.maximum((day - _A_FRIDAY) // 7 - (last_day - _A_FRIDAY) // 7 - 1, 0)


def _earned(prize: Floats, reviewed: History, card_gate: Ints) -> Floats:
    return reviewed.total(np.round(np.nan_to_num(prize) * _PRIZE_PARTS), reviewed.span(card_gate)) / _PRIZE_PARTS


def _margins(time: Floats, finish: Floats, race: Ints) -> Floats:
    """Tenths of a second behind the winner and, for the winner, ahead of the second. A demoted runner gets no lead."""

    def best(among: Bools) -> Floats:
        return pd.Series(np.where(among, time, np.nan)).groupby(race).transform("min").to_numpy()

    won, time = finish == 1, np.where(time > 0, time, np.nan)
    lead = np.where(np.bincount(race, won)[race] > 1, 0 * time, best(finish == 2) - time)
    return np.round(np.round(10 * np.maximum(np.where(won, lead, time - best(won)), 0), 6))
