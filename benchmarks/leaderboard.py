"""Episode summaries as a table on the terminal."""

from collections.abc import Sequence
from typing import Any

from jockey_env.archive.store import Archive
from jockey_env.protocol.settlement import Market

_COLUMNS = {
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
    "dollars": ("dollars", "{:.2f}"),
}


def leaderboard(archive: Archive, summaries: Sequence[dict[str, Any]]) -> str:
    """Plain padded text, because a table that is squeezed to the terminal's width loses digits."""
    columns = []
    for key, (title, style) in _COLUMNS.items():
        if any(key in summary for summary in summaries):
            cells = [title, *("-" if each.get(key) is None else style.format(each[key]) for each in summaries)]
            align, width = str.ljust if style == "{}" else str.rjust, max(map(len, cells))
            columns.append([align(cell, width) for cell in cells])
    head, *rows = ("  ".join(cells) for cells in zip(*columns, strict=True))
    first = summaries[0]
    return "\n".join(
        [
            f"{archive.label}; {first['days']} race days from {first['start']}",
            "",
            head,
            "-" * len(head),
            *rows,
            "",
            "Revenue, fee and net are score-yen. Compare net only within one access.",
            f"Bets are in {archive.manifest.source.currency}: {Market(archive).basis}.",
        ]
    )
