"""The figure of a sweep."""

import os
from numbers import Real
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from jockey_env.benchmarks.sweep.episodes import KELLY_CAP_KEY
from jockey_env.errors import InputError

MOST_LINES = 10
_LABELS = {
    "log_gain": "log gain (nats)",
    "expected_log_gain": "expected log gain (nats)",
    "top1": "Top-1",
    "top3": "Top-3",
    "flat_roi": "flat ROI",
}


def require_target(path: str | os.PathLike[str]) -> None:
    file = Path(path)
    if file.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes() or not file.parent.is_dir():
        raise InputError(f"cannot write the plot to {file}: name a .png, .svg or .pdf file in a folder that exists")


# Settings are the user's text, where a dollar sign must not start a formula.
@matplotlib.rc_context({"text.parse_math": False})
def figure(table: pd.DataFrame, x: str | None = None, y: str | None = None) -> Figure:
    """A panel a period: the measure `y` against the setting `x`, with a line for each combination of the others.

    By default `y` is what the sweep chose by, and `x` the setting with the most values, numbers first.
    """
    counts = {name: table[name].map(str).nunique() for name in table.attrs["settings"]}
    varied = [name for name, count in counts.items() if count > 1] or list(counts)
    y = y or ("kelly_profit" if varied == [KELLY_CAP_KEY] else table.attrs["by"])
    varied = [name for name in varied if name != KELLY_CAP_KEY or y == "kelly_profit"] or varied
    x = x or max(varied, key=lambda name: (_numeric(table[name]), counts[name]))
    others = [name for name in varied if name != x]
    table = table.assign(
        _x=table[x] if _numeric(table[x]) else table[x].map(str),
        _line=[", ".join(f"{name}={row[name]}" for name in others) for row in table.to_dict("records")],
    )
    drawing = Figure(figsize=(11, 4.5), layout="constrained")
    panels = drawing.subplots(1, 2, sharey=True)
    shown = _best_lines(table, y)
    for panel, (_, rows) in zip(panels, table.groupby("period", sort=False), strict=True):
        _draw(panel, rows, y, shown)
        panel.set_xlabel(x.replace("_", " "))
    panels[0].set_ylabel(_LABELS.get(y, y.replace("_", " ")))
    drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    drawing.suptitle(table.attrs["archive"])
    return drawing


def _draw(panel: Axes, rows: pd.DataFrame, y: str, shown: list[str]) -> None:
    numeric = _numeric(rows["_x"])
    for label, line in (rows.sort_values("_x") if numeric else rows).groupby("_line", sort=False):
        style: dict[str, Any] = {"color": "0.8", "zorder": 1}
        if label in shown:
            style = {"color": f"C{shown.index(label)}", "label": label}
        panel.plot(line["_x"], line[y], marker="o", markersize=4, linestyle="-" if numeric else "", **style)
    chosen, first = rows[rows["chosen"]], rows.iloc[0]
    panel.scatter(chosen["_x"], chosen[y], s=170, facecolors="none", edgecolors="black", label="chosen", zorder=3)
    if numeric and 0 < 20 * rows["_x"].min() <= rows["_x"].max():
        panel.set_xscale("log")
        panel.xaxis.set_major_formatter("{x:,g}")
    panel.set_title(f"{first['period']}: {first['start']} to {first['end']}, {first['races']:,} races", fontsize=10)
    panel.grid(alpha=0.3)


def _best_lines(table: pd.DataFrame, y: str) -> list[str]:
    """The lines that get a colour and a label. The rest are grey."""
    tuning = table[table["period"] == "tune"].sort_values(["chosen", y], ascending=False)
    return list(tuning["_line"].unique()[:MOST_LINES])


def _numeric(values: pd.Series) -> bool:
    return all(isinstance(each, Real) and not isinstance(each, bool) for each in values.tolist())
