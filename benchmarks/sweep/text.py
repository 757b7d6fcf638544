"""A sweep's result as text."""

import json

import pandas as pd

from jockey_env.archive.store import Archive
from jockey_env.benchmarks.leaderboard import COLUMNS
from jockey_env.benchmarks.report.formats import csv
from jockey_env.benchmarks.sweep.episodes import KELLY_CAP_KEY
from jockey_env.protocol.settlement import Market

MOST_ROWS = 40


def summary(archive: Archive, table: pd.DataFrame) -> str:
    """A line a setting, in the order of their results on the tuning period."""
    names, by = table.attrs["settings"], table.attrs["by"]
    tune, test = (rows.reset_index(drop=True) for _, rows in table.groupby("period", sort=False))
    shown = {"": tune["chosen"].map({True: "*", False: ""})} | {name: tune[name].map(str) for name in names}
    shown["access"] = tune["access"]
    for period, rows in {"tune": tune, "test": test}.items():
        wanted = [by, *["kelly_profit"] * (KELLY_CAP_KEY in names)]
        for name in wanted + ["log_gain", "top1", "flat_roi", "kelly_profit"] * (period == "test"):
            cells = rows[name].map(COLUMNS[name][1].format).where(rows[name].notna(), "-")
            shown[f"{period} {name.replace('_', ' ')}"] = cells
    order = tune.sort_values(["chosen", by], ascending=False).index
    extents = ("{period}: {start} to {end}, {races:,} races".format_map(rows.iloc[0]) for rows in (tune, test))
    hidden = [f"{len(order) - MOST_ROWS:,} more settings: use --out or --json."] * (len(order) > MOST_ROWS)
    return "\n".join(
        [
            "; ".join([archive.label, *extents]),
            "",
            pd.DataFrame(shown).loc[order[:MOST_ROWS]].pipe(_aligned),
            *hidden,
            "",
            f"* was chosen by {by} on the tuning period alone. Only its test figures are free of that choice.",
            f"Bets are in {archive.manifest.source.currency}: {Market(archive).basis}.",
        ]
    )


def as_json(table: pd.DataFrame) -> str:
    return json.dumps(table.astype(object).where(table.notna(), None).to_dict("records"), indent=2)


def as_csv(table: pd.DataFrame) -> str:
    plain = table.copy()
    # They would become columns.
    plain.attrs = {}
    return csv(plain)


def _aligned(cells: pd.DataFrame) -> str:
    return str(cells.to_string(index=False, col_space={name: len(name) + 1 for name in cells}))
