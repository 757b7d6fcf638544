"""Episode summaries as a table on the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jockey_env.archive.store import Archive
from jockey_env.benchmarks.study.progress import printable
from jockey_env.protocol.settlement import Market

COLUMNS = {
    "policy": ("policy", "{}"),
    "access": ("access", "{}"),
    "races": ("races", "{:,}"),
    "delivered": ("delivered", "{:.0%}"),
    "log_gain": ("log gain", "{:.4f}"),
    "expected_log_gain": ("expected", "{:.4f}"),
    "revision_gain": ("A - S", "{:+.4f}"),
    "top1": ("top-1", "{:.1%}"),
    "top3": ("top-3", "{:.1%}"),
    "revenue": ("revenue", "{:,.1f}"),
    "fee": ("fee", "{:,.1f}"),
    "net": ("net", "{:,.1f}"),
    "flat_roi": ("flat ROI", "{:+.1%}"),
    "kelly_profit": ("Kelly", "{:+,.0f}"),
    "model_calls": ("model calls", "{:,}"),
    "dollars": ("dollars", "{:.2f}"),
}
"""Each figure's title and style."""


def table(styles: Mapping[str, tuple[str, str]], rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Plain padded text, because a table that is squeezed to the terminal's width loses digits."""
    columns = []
    for key, (title, style) in styles.items():
        if any(key in row for row in rows):
            cells = [title, *("-" if each.get(key) is None else style.format(each[key]) for each in rows)]
            align, width = str.ljust if style == "{}" else str.rjust, max(map(len, cells))
            columns.append([align(cell, width) for cell in cells])
    head, *lines = ("  ".join(cells) for cells in zip(*columns, strict=True))
    return [head, "-" * len(head), *lines]


def leaderboard(archive: Archive, summaries: Sequence[dict[str, Any]]) -> str:
    first = summaries[0]
    return "\n".join(
        [
            f"{archive.label}; {first['days']} race day{'s' * (first['days'] != 1)} from {first['start']}",
            "",
            *table(COLUMNS, summaries),
            "",
            "Revenue, fee and net are score-yen. Compare net only within one access.",
            f"Bets are in {archive.manifest.source.currency}: {Market(archive).basis}.",
            *_caveats(summaries),
        ]
    )


def _caveats(summaries: Sequence[dict[str, Any]]) -> Iterator[str]:
    if lots := [each["policy"] for each in summaries if each["delivered"] not in (None, 1)]:
        yield f"Where nothing is delivered the pick is drawn by lot, so hits and returns are luck: {', '.join(lots)}."
    for each in summaries:
        if count := each.get("failed_races"):
            cause = _last_line(each["first_failure"])
            yield f"{each['policy']} failed in {count:,} race{'s' * (count != 1)}, first with: {cause}"
        if "rejection" in each:
            yield f"{each['policy']} had every program rejected, last with: {_last_line(each['rejection'])}"


def _last_line(text: str) -> str:
    return printable(text.strip().rpartition("\n")[2])[:200]
