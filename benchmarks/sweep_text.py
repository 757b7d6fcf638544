"""A sweep from the command line's words, and its result as text."""

import inspect
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from jockey_env.archive.store import Archive
from jockey_env.benchmarks.policies import object_named, policy_named
from jockey_env.benchmarks.sweep import STUDY
from jockey_env.benchmarks.sweep_run import KELLY_CAP_KEY
from jockey_env.errors import InputError
from jockey_env.protocol.settlement import Market

MOST_ROWS = 40
_STYLES = {"log_gain": "{:.4f}", "top1": "{:.1%}", "top3": "{:.1%}", "flat_roi": "{:+.1%}", "kelly_profit": "{:+,.0f}"}


def grid_of(
    policies: Sequence[str], named: Mapping[str, Sequence[str] | None], others: Sequence[str]
) -> dict[str, Any]:
    """`named` and `others`, as NAME=VALUES, hold values with commas between them."""
    texts = {name: list(given) for name, given in named.items() if given}
    for other in others:
        name, equals, values = other.partition("=")
        if not (name := name.strip().replace("-", "_")) or not equals or name == "policy":
            raise InputError(f"--set takes a setting as NAME=VALUE,VALUE, not {other!r}")
        texts.setdefault(name, []).append(values)
    if not policies and not texts:
        return STUDY
    grid = {name: [_value(word) for word in _words(given)] for name, given in texts.items()}
    return {"policy": _words(policies) or ["FV5"]} | grid


def make_policy(policy: str, **settings: Any) -> Any:
    """A reference, or `module:object`, which may be a policy or whatever makes one from the settings."""
    maker = object_named(policy) if ":" in policy else None
    if inspect.isroutine(maker) or inspect.isclass(maker):
        try:
            inspect.signature(maker).bind(**settings)
        except TypeError as error:
            if settings:
                raise InputError(f"{policy} cannot be called with {settings}: {error}") from None
        else:
            return maker(**settings)
    return policy_named(policy, arguments=settings)


def summary(archive: Archive, table: pd.DataFrame) -> str:
    """A line a setting, in the order of their results on the tuning period."""
    names, by = table.attrs["settings"], table.attrs["by"]
    tune, test = (rows.reset_index(drop=True) for _, rows in table.groupby("period", sort=False))
    shown = {"": tune["chosen"].map({True: "*", False: ""})} | {name: tune[name].map(str) for name in names}
    shown["access"] = tune["access"]
    for period, rows in {"tune": tune, "test": test}.items():
        wanted = [by, *["kelly_profit"] * (KELLY_CAP_KEY in names)]
        for name in wanted + ["log_gain", "top1", "flat_roi", "kelly_profit"] * (period == "test"):
            cells = rows[name].map(_STYLES.get(name, "{:,.1f}").format).where(rows[name].notna(), "-")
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


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {out}: {error.strerror}") from None


def write_csv(table: pd.DataFrame, file: Path) -> None:
    table.map(_inert).rename(columns=_inert).to_csv(file, index=False)


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell


def _words(texts: Sequence[str]) -> list[str]:
    return [word.strip() for text in texts for word in text.split(",") if word.strip()]


def _value(word: str) -> Any:
    for kind in (int, float):
        try:
            return kind(word)
        except ValueError:
            continue
    return {"true": True, "false": False, "none": None}.get(word.lower(), word)


def _aligned(cells: pd.DataFrame) -> str:
    return str(cells.to_string(index=False, col_space={name: len(name) + 1 for name in cells}))
