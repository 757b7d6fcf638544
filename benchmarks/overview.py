"""An archive, described on the terminal."""

import calendar

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table

from jockey_env.archive.clock import date_of
from jockey_env.archive.store import Archive


def terminal() -> Console:
    """A console that prints text from users and models as it is."""
    return Console(markup=False, highlight=False, emoji=False)


def show_archive(archive: Archive) -> None:
    """What the archive holds, and the receipt of its import."""
    manifest, clock, days = archive.manifest, archive.clock, archive.race_days
    first, last = (days if len(days) else archive.days)[[0, -1]]
    span = f"from {date_of(first)} to {date_of(last)}"
    lines = [
        ("archive", f"{archive.path} (format {manifest.format_version}, fingerprint {manifest.fingerprint[:12]})"),
        ("source", archive.label),
        ("race days", f"{len(days):,}, {span}" if len(days) else f"none with a card; history only, {span}"),
        ("races", f"{len(archive.index.race_id):,}, of which {len(archive.index.pages):,} scheduled"),
        ("entries", f"{len(archive.index.entry_race):,}"),
        ("at most", f"{manifest.max_races} races a day, {manifest.max_runners} runners a race"),
        (
            "gates",
            f"card {clock.card:%H:%M} the day before, result {clock.result:%H:%M}, "
            f"review {calendar.day_name[clock.review_weekday]} {clock.review:%H:%M} (UTC{clock.utc_offset_hours:+g})",
        ),
        ("withheld", ", ".join(manifest.withheld) or "nothing"),
        *(("left out", f"{count:,}: {reason}") for reason, count in manifest.receipt.left_out.items()),
        *(("note", note) for note in manifest.receipt.notes),
    ]
    console = terminal()
    for name, text in lines:
        console.print(f"{name:<11}{text}", soft_wrap=True)


def show_fields(archive: Archive) -> None:
    table = Table("group", Column("field", no_wrap=True), "gate", "unit", "known", box=box.SIMPLE_HEAD)
    for group, fields in archive.catalogue.groups.items():
        known = dict(zip(archive.held[group], (~np.isnan(archive.values[group])).mean(axis=0), strict=True))
        for place, field in enumerate(fields):
            table.add_row(group, field.key, field.gate, field.unit, f"{known[place]:.1%}" if place in known else "-")
    terminal().print(table)
