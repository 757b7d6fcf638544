"""The report's figures, as SVG. Configurations are keyed by their number in the leaderboard's order."""

import io
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from jockey_env.benchmarks import analysis
from jockey_env.benchmarks.analysis import Findings
from jockey_env.benchmarks.analysis_findings import OUTSIDE, sums

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b88400", "#2a9fd6", "#6a3d9a", "#222222")
GREY = "#9aa1a9"
_STYLE = {
    **{"svg.fonttype": "none", "svg.hashsalt": "jockeybench", "text.parse_math": False, "font.size": 10},
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": "#6b7280", "axes.axisbelow": True},
    **{"axes.grid": True, "grid.color": "#eceef1", "legend.frameon": False, "legend.fontsize": 9},
    "font.sans-serif": ["DejaVu Sans"],
}
Tables = Mapping[str, pd.DataFrame]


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
    flat, kelly = (analysis.profit_paths(study, bet) for bet in ("flat", "kelly"))
    currency, board = study.archive.manifest.source.currency, tables["leaderboard"].dropna(subset=["log_gain"])
    dollars = tables["spend"].merge(board[["configuration", "log_gain"]]).dropna(subset=["dollars"])
    gains = tables["revision"].dropna(subset=["difference"]) if len(tables["revision"]) else tables["revision"]
    paths = "Mean of the repeats and windows. Numbers and colours are the leaderboard's."
    plans: list[tuple[str, pd.DataFrame, Callable[[Axes, pd.DataFrame], None], str, str]] = [
        ("Cumulative profit: flat WIN", flat, lambda *on: _paths(*on, keys, currency), paths, "no bets are settled"),
        ("Cumulative profit: capped Kelly", kelly, lambda *on: _paths(*on, keys, currency), paths, "no Kelly bets"),
        (
            "Quality against cost",
            board,
            lambda *on: _costs(*on, keys, "fee", "fee a trajectory, score-yen"),
            "Hollow marks pay no tariff: they are unpriced, or read withheld data.",
            "no race was scored",
        ),
        (
            "Calibration of the top pick",
            analysis.calibration_curve(study),
            _calibration,
            "All configurations pooled, with a mark's area by its picks. Below the diagonal is overconfident.",
            "no policy gave probabilities",
        ),
        (
            "Revision gain: A − S",
            gains,
            lambda *on: _forest(*on, keys),
            "95% intervals, uncorrected. Thick: clustered by race day. Thin: also counting the spread between repeats.",
            "no revising configuration has finished",
        ),
    ]
    if len(dollars):
        draw = lambda *on: _costs(*on, keys, "dollars", "provider's dollars a trajectory")  # noqa: E731
        plans.append(
            ("Quality against provider spend", dollars, draw, "Arm A only. Dollars are never part of net.", "")
        )
    return [
        Picture(title, caption, _svg(draw, frame)) if len(frame) else Picture(title, f"Not available: {lacking}.", "")
        for title, frame, draw, caption, lacking in plans
    ]


def _svg(draw: Callable[[Axes, pd.DataFrame], None], frame: pd.DataFrame) -> str:
    text = io.StringIO()
    with mpl.rc_context(mpl.rcParamsDefault), mpl.rc_context(_STYLE), warnings.catch_warnings():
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
        style = {"lw": 0.8, "alpha": 0.6, "zorder": 2} if key.colour == GREY else {"lw": 1.8, "zorder": 3}
        axes.plot(path["day"], path["profit"], color=key.colour, gid=f"key-{key.number}", **style)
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
    spans = np.array([board[column].max() or 1, np.ptp([0, *board["log_gain"]]) or 1])
    labelled: list[np.ndarray] = []
    for row in sorted(board.to_dict("records"), key=lambda row: keys[row["configuration"]].colour == GREY):
        key, point = keys[row["configuration"]], (row[column], row["log_gain"])
        face = key.colour if row.get("access", "priced") == "priced" else "white"
        order = 2 if key.colour == GREY else 3
        axes.plot(*point, "o", color=key.colour, mfc=face, mew=1.5, gid=f"key-{key.number}", zorder=order)
        if all((np.abs(point - other) / spans > 0.05).any() for other in labelled):
            labelled.append(np.array(point))
            axes.annotate(str(key.number), point, (6, 0), textcoords="offset points", va="center", fontsize=9)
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
    axes.get_figure(root=True).set_figheight(max(2.2, 0.9 + 0.19 * len(gains)))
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
