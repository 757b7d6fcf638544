"""The report's figures, as SVG. Configurations are keyed by their number in the leaderboard's order."""

import io
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from jockey_env.benchmarks import analysis
from jockey_env.benchmarks.analysis import Findings
from jockey_env.benchmarks.analysis.findings import OUTSIDE, sums

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b88400", "#2a9fd6", "#6a3d9a", "#222222")
GREY = "#858d97"
_STYLE: dict[Any, Any] = {
    **{"svg.fonttype": "none", "svg.hashsalt": "jockeybench", "text.parse_math": False, "font.size": 10},
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": "#6b7280", "axes.axisbelow": True},
    **{"axes.grid": True, "grid.color": "#eceef1", "legend.frameon": False, "legend.fontsize": 9},
    "font.sans-serif": ["DejaVu Sans"],
}
_PATHS = "Mean of the repeats and windows. Numbers and colours are the leaderboard's; hover over a line for its name."
_FOREST = "95% intervals, uncorrected. Thick: clustered by race day. Thin: also counting the spread between repeats."
_FEES = "Hollow marks pay no tariff: they are unpriced, or read withheld data. Hover over a mark for its name."
_CALIBRATION = "All configurations pooled, with a mark's area by its picks. Below the diagonal is overconfident."
_DOLLARS = "Arm A only. Dollars are never part of net."
Tables = Mapping[str, pd.DataFrame]
Draw = Callable[[Axes, pd.DataFrame], None]


@dataclass(frozen=True)
class Key:
    number: int
    colour: str


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: str
    """Empty if there is nothing to draw, and then the caption says why."""


def keys_of(board: pd.DataFrame) -> dict[str, Key]:
    """There are few colours that can be told apart, so they go to the leaders of each access, in turn."""
    if board.empty:
        return {}
    ran = board[board["finished"] > 0]
    leaders = ran["configuration"][ran.groupby(["access", "tariff"]).cumcount().sort_values(kind="stable").index]
    colours = dict(zip(leaders[: len(PALETTE)].sort_index(), PALETTE, strict=False))
    return {label: Key(number, colours.get(label, GREY)) for number, label in enumerate(board["configuration"], 1)}


def pictures(study: Findings, tables: Tables, keys: Mapping[str, Key]) -> list[Picture]:
    if not keys:
        return []
    board = _known(tables["leaderboard"], "log_gain")
    paths = partial(_paths, keys=keys, currency=study.archive.manifest.source.currency)
    found = [
        _picture(f"Cumulative profit: {name}", analysis.profit_paths(study, bet), paths, _PATHS, "no such bets")
        for name, bet in (("flat WIN", "flat"), ("capped Kelly", "kelly"))
    ]
    fees = partial(_costs, keys=keys, column="fee", title="fee a trajectory, score-yen")
    gains, curves = _known(tables["revision"], "difference"), analysis.calibration_curve(study)
    found += [
        _picture("Revision gain: A − S", gains, partial(_forest, keys=keys), _FOREST, "no policy that revises has run"),
        _picture("Quality against cost", board, fees, _FEES, "no race was scored"),
        _picture("Calibration of the top pick", curves, _calibration, _CALIBRATION, "no policy gave probabilities"),
    ]
    if len(spend := _known(tables["spend"], "dollars").merge(board[["configuration", "log_gain"]])):
        dollars = partial(_costs, keys=keys, column="dollars", title="provider's dollars a trajectory")
        found.append(Picture("Quality against provider spend", _DOLLARS, _svg(dollars, spend)))
    return found


def _known(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table.dropna(subset=[column]) if len(table) else table


def _picture(title: str, frame: pd.DataFrame, draw: Draw, caption: str, lacking: str) -> Picture:
    return (
        Picture(title, caption, _svg(draw, frame)) if len(frame) else Picture(title, f"Not available: {lacking}.", "")
    )


def _svg(draw: Draw, frame: pd.DataFrame) -> str:
    text = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((5, 3.4), layout="constrained")
        draw(figure.subplots(), frame)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    return re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)


def _paths(axes: Axes, paths: pd.DataFrame, keys: Mapping[str, Key], currency: str) -> None:
    ends = []
    for label, path in paths.groupby("configuration", sort=False):
        key = keys[label]
        width, order = (0.7, 2) if key.colour == GREY else (1.8, 3)
        axes.plot(path["day"], path["profit"], color=key.colour, gid=f"key-{key.number}", lw=width, zorder=order)
        ends += [(path["profit"].iloc[-1], label)] * (key.colour != GREY)
    axes.axhline(0, color="#6b7280", lw=0.8)
    axes.set(xlabel="race day", ylabel=f"profit, {currency}", xlim=(0, paths["day"].max()))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:z,.10g}"))
    (low, high), height = axes.get_ylim(), -np.inf
    for profit, label in sorted(ends):
        height = max((profit - low) / (high - low), height + 0.05)
        name = f"{keys[label].number} {_short(label, 18)}"
        axes.text(1.015, height, name, color=keys[label].colour, va="center", size=8.5, transform=axes.transAxes)


def _costs(axes: Axes, board: pd.DataFrame, keys: Mapping[str, Key], column: str, title: str) -> None:
    """A mark's number goes above or below it, if either place is free."""
    spans = np.array([board[column].max() or 1, np.ptp([0, *board["log_gain"]]) or 1])
    taken = list(board[[column, "log_gain"]].to_numpy() / spans)
    for row in sorted(board.to_dict("records"), key=lambda row: keys[row["configuration"]].colour == GREY):
        key, point = keys[row["configuration"]], (row[column], row["log_gain"])
        face = key.colour if row.get("access", "priced") == "priced" else "white"
        order = 2 if key.colour == GREY else 3
        axes.plot(*point, "o", color=key.colour, mfc=face, mew=1.5, gid=f"key-{key.number}", zorder=order)
        for side in (1, -1):
            place = point / spans + (0, 0.055 * side)
            if all((np.abs(place - other) > 0.04).any() for other in taken):
                taken.append(place)
                x, y = place * spans
                axes.text(x, y, str(key.number), color=key.colour, ha="center", va="center")
                break
    axes.margins(y=0.1)
    axes.axhline(0, color="#6b7280", lw=0.8, zorder=1)
    axes.set(xlabel=title, ylabel="log gain, nats a race", xlim=(-0.04 * spans[0], 1.08 * spans[0]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:z,.10g}"))


def _calibration(axes: Axes, curves: pd.DataFrame) -> None:
    totals = sums(
        curves.assign(weight=curves["picks"]), {"picks": 1, **curves[["forecast", "won"]]}, ["selection", "probability"]
    )
    legend = []
    for name, colour, mark in (("all picks", "#374151", "o"), ("Kelly bets", "#c2410c", "s")):
        if name in totals.index:
            picks, forecast, won = totals.loc[name].to_numpy().T
            areas = 8 + 150 * picks / totals["picks"].max()
            axes.scatter(forecast / picks, won / picks, areas, colour, marker=mark, alpha=0.75, linewidths=0)
            legend.append(Line2D([], [], color=colour, marker=mark, ls="", label=name))
    axes.axline((0, 0), slope=1, color="#6b7280", lw=0.8)
    axes.legend(handles=legend, loc="upper left")
    axes.set(xlabel="sealed probability", ylabel="share that won", xlim=(0, None))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _forest(axes: Axes, gains: pd.DataFrame, keys: Mapping[str, Key]) -> None:
    gains, rows = gains.sort_values("difference"), np.arange(len(gains))
    cast(Figure, axes.figure).set_figheight(max(2.2, 0.9 + 0.19 * len(gains)))
    colours = [keys[label].colour for label in gains["configuration"]]
    axes.hlines(rows, gains["wide_low"], gains["wide_high"], colours, lw=1)
    axes.hlines(rows, gains["low"], gains["high"], colours, lw=3.5)
    axes.scatter(gains["difference"], rows, 22, "white", edgecolors="#222222", zorder=3)
    axes.axvline(0, color="#6b7280", lw=0.8)
    axes.set_yticks(rows, [f"{keys[label].number} {_short(label)}" for label in gains["configuration"]], fontsize=8.5)
    axes.set(xlabel="nats a race", ylim=(-0.7, len(gains) - 0.3))
    axes.xaxis.set_major_locator(MaxNLocator(5))


def _short(label: str, width: int = 28) -> str:
    """Keeps the end, which tells workflows apart and marks an outside scaffold."""
    label = "".join(each if each.isprintable() else " " for each in label.replace(OUTSIDE, "[outside]"))
    return label if len(label) <= width else f"{label[: width // 2 - 1]}…{label[-width // 2 :]}"
