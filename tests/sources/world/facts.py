"""The facts that docs/world.md sets beside Japan's. `python -m tests.sources.world.facts [ARCHIVE]` prints them."""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from jockey_env.sources.locate import locate
from tests.sources.imported import everything

DOCS = Path(__file__).parents[3] / "docs" / "world.md"
GAPS = [0, 10, 17, 24, 31, 59, 90, 180, 365]
LAST_FINISHES = [1, 2, 3, 4, 5, 8, 12, 16]
ODDS = [1.5, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 1000]


def all_entries(archive):
    table = everything(archive)
    return table.assign(date=pd.to_datetime(table.day_index, unit="D"), won=table.finish == 1)


def starters_of(entries):
    starters = entries[entries.abnormal.notna() & ~entries.abnormal.isin([1, 2])]
    return pd.concat([starters, starters.groupby("race_id").number.transform("size").rename("n")], axis=1)


def facts(entries):
    """Each fact's name, its place in jra_facts.json, and its value in these entries."""
    columns = ["race_id", "date", "number", "horse_id", "finish", "abnormal", "won", "surface", "layoff_weeks"]
    entries = entries[[*columns, "final_odds", "win_dividend", "place_dividend"]]
    starters = starters_of(entries)
    rows = [*_fields(starters), *_careers(starters), *_incidents(entries, starters), *_market(starters)]
    return pd.DataFrame(rows, columns=["fact", "place", "value"]).set_index("fact")


def documented():
    """The table of docs/world.md."""
    section = DOCS.read_text().split("| Fact | World | Japan | Held within |")[1].split("\n\n")[0]
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in section.splitlines()[2:]]
    return pd.DataFrame(rows, columns=["fact", "world", "japan", "within"]).set_index("fact").astype(float)


def _fields(starters):
    races = starters.drop_duplicates("race_id")
    yield "Starters a race: mean", "field_size/mean", races.n.mean()
    yield "Starters a race: SD", "field_size/sd", races.n.std()
    for code, surface in enumerate(["turf", "dirt", "jump"], 1):
        yield f"Share of races: {surface}", f"surface_share/{surface}", (races.surface == code).mean()


def _careers(starters):
    year = starters.date.dt.year
    a_year = starters[(year > year.min()) & (year < year.max())].groupby([year, "horse_id"]).size()
    yield "Starts a horse a year: mean", "horses/starts_per_horse_per_year/mean", a_year.mean()
    yield "Starts a horse a year: SD", "horses/starts_per_horse_per_year/sd", a_year.std()
    yield "Share of starters on debut", "horses/debutant_share_of_starters", starters.layoff_weeks.isna().mean()
    # The first year cannot show a long gap, since the start before it is not in the archive.
    careers = starters.groupby("horse_id")
    gap = careers.date.diff().dt.days[starters.date > starters.date.min() + pd.Timedelta(days=365)].dropna()
    yield "Days between starts: mean", "horses/days_between_starts/mean", gap.mean()
    yield "Days between starts: median", "horses/days_between_starts/p50", gap.median()
    for low, high in pairwise(GAPS):
        place = f"horses/days_between_starts_share/({low}, {high}]"
        yield f"Share of gaps of {low + 1}-{high} days", place, gap.between(low + 1, high).mean()
    relative = (starters.finish.fillna(starters.n) - 1) / (starters.n - 1)
    correlation = relative.corr(relative.groupby(starters.horse_id).shift())
    yield "Correlation of successive placings", "horses/correlation_of_relative_finish_with_last_start", correlation
    win_rate = starters.won.groupby(careers.finish.shift()).mean()
    for finish in LAST_FINISHES:
        yield f"Win rate after finishing {finish}", f"by_last_finish/{finish:02}/win_rate", win_rate[finish]


def _incidents(entries, starters):
    yield "Scratched, an entry", "incidents/scratched_per_entry", (entries.abnormal == 1).mean()
    yield "Excluded, an entry", "incidents/excluded_per_entry", (entries.abnormal == 2).mean()
    yield "Did not finish, a starter", "incidents/dnf_per_starter", (starters.abnormal == 3).mean()
    winners = starters.groupby("race_id").won.sum()
    yield "Dead heat for first, a race", "incidents/races_with_dead_heat_for_first", (winners > 1).mean()


def _market(starters):
    race, implied = starters.race_id, 1 / starters.final_odds
    overround = implied.groupby(race).transform("sum")
    smoothed = 0.98 * starters.n * implied / overround + 0.02
    log_gain = np.log(smoothed[starters.won].groupby(race).mean()).mean()
    profit = starters[["win_dividend", "place_dividend"]].fillna(0) / 100 - 1
    favourite = implied.groupby(race).idxmax()
    yield "Closing market: log gain", "market/overall/log_gain", log_gain
    yield "Closing market: Top-1", "market/overall/top1", starters.won[favourite].mean()
    yield "Sum of 1 / odds", "market/overround_sum_of_inverse_odds/mean", overround[favourite].mean()
    for bet in ("win", "place"):
        place = f"market/overall/top_pick_flat_{bet}_roi"
        yield f"Flat {bet.upper()} ROI: favourite", place, profit[f"{bet}_dividend"][favourite].mean()
    for low, high in pairwise(ODDS):
        band = starters.final_odds.between(low, high, inclusive="left")
        place = f"market/by_odds_band/[{low:.1f}, {high:.1f})/flat_win_roi"
        yield f"Flat WIN ROI: odds {low} to {high}", place, profit.win_dividend[band].mean()


if __name__ == "__main__":
    print(facts(all_entries(locate(sys.argv[1] if sys.argv[1:] else None))).value.round(4).to_string())
