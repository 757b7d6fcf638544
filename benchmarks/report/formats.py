"""A table as people read it, and as CSV and LaTeX. Text stays text in each."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

NOT_AVAILABLE = "n/a"
_STYLES = {
    "{:z.3f}": "log_gain log_gain_program log_gain_adaptive repeat_sd window_sd lowest highest brier_skill "
    "expected_log_gain regret paper_log_gain se day_sd",
    "{:+z.3f}": "difference revision_gain added_to_market low high wide_low wide_high",
    "{:#.2g}": "p holm_p wide_p wide_holm_p level",
    "{:z.1%}": "top1 top3 predictor silent_uniform explicit_uniform no_strategy execution_fallback takeout won "
    "forecast bet_forecast bet_won flat_break_even kelly_break_even flat_best_three_share kelly_best_three_share",
    "{:+z.1%}": "roi roi_low roi_high flat_roi kelly_roi flat_roi_without kelly_roi_without overconfidence "
    "bet_overconfidence",
    "{:+z,.0f}": "profit kelly_profit",
    "{:z,.2f}": "sharpe mean_path_sharpe dollars frozen_dollars dollars_program dollars_adaptive break_even_multiple",
    "{:,.1f}": "exploration_fee reflection_fee validation_fee execution_fee cell_fee call_fee cpu_fee",
}
_STYLE_OF = {column: style for style, columns in _STYLES.items() for column in columns.split()}
_INTERVALS = {
    "low": ("high", "95% interval"),
    "wide_low": ("wide_high", "wide 95% interval"),
    "roi_low": ("roi_high", "95% interval of ROI"),
}
_WORDS = {"roi": "ROI", "sd": "SD", "se": "SE", "cpu": "CPU", "top1": "Top-1", "top3": "Top-3"}
_NAMES = ("kelly", "holm", "sharpe", "brier")
_LATEX_CELL_CHARACTERS = 120
"""A cell is one line, and a traceback would be wider than TeX's largest dimension."""
_LATEX = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "[": "{[}", "]": "{]}", "*": "{*}"},
}


@dataclass(frozen=True)
class Shown:
    """A table of strings."""

    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]


def shown(frame: pd.DataFrame) -> Shown:
    """Rounded, with the two ends of an interval in one cell."""
    columns: dict[str, tuple[bool, list[str]]] = {}
    for name in frame.columns.drop([high for high, _ in _INTERVALS.values()], errors="ignore"):
        if name in _INTERVALS:
            high, heading = _INTERVALS[name]
            ends = zip(_cells(frame[name]), _cells(frame[high]), strict=True)
            columns[heading] = True, [NOT_AVAILABLE if NOT_AVAILABLE in each else " to ".join(each) for each in ends]
        elif pd.api.types.is_numeric_dtype(frame[name]):
            columns[_heading(name)] = True, _cells(frame[name])
        elif (texts := frame[name].fillna("")).astype(bool).any():
            columns[_heading(name)] = False, list(texts)
    cells = zip(*(each for _, each in columns.values()), strict=True)
    return Shown(list(columns), [numeric for numeric, _ in columns.values()], list(cells))


def csv(frame: pd.DataFrame) -> str:
    """At full precision. Each row says what its data is, since a CSV has no other place for it."""
    frame = frame.assign(**frame.attrs)
    texts = {name: frame[name].map(_inert) for name in frame.select_dtypes(exclude="number")}
    return frame.assign(**texts).to_csv(index=False, lineterminator="\n")


def latex(table: Shown, caption: str) -> str:
    """A `table` for the booktabs and adjustbox packages."""
    head, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in (table.headings, *table.rows))
    lines = [
        r"% Needs \usepackage{booktabs,adjustbox}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escaped(caption)}}}",
        r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.85\textheight}",
        rf"\begin{{tabular}}{{{''.join('r' if each else 'l' for each in table.numeric)}}}",
        *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule"),
        *(rf"\end{{{name}}}" for name in ("tabular", "adjustbox", "table")),
    ]
    return "\n".join(lines) + "\n"


def _cells(values: pd.Series) -> list[str]:
    style = _STYLE_OF.get(str(values.name), "{:z,.0f}")
    return [NOT_AVAILABLE if pd.isna(each) else style.format(float(each)).replace("-", "−") for each in values]


def _heading(column: str) -> str:
    words = column.replace("break_even", "break-even").split("_")
    return " ".join(word.title() if word in _NAMES else _WORDS.get(word, word) for word in words)


def _inert(cell: Any) -> Any:
    """A spreadsheet would run a cell that begins like a formula."""
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"[\x00-\x1f]+", " ", cell)
    return f"'{text}" if re.match(r"\s*[=+\-@＝＋－＠]", text) else text


def _cell(text: str) -> str:
    return _escaped(text if len(text) <= _LATEX_CELL_CHARACTERS else f"{text[:_LATEX_CELL_CHARACTERS]}...")


def _escaped(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(str.maketrans(_LATEX))
