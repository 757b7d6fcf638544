"""Which table a sheet is, the mapping that our own column names imply, and help for when nothing fits."""

import json
from collections.abc import Iterable, Sequence

from jockey_env.archive.entries import REQUIRED
from jockey_env.errors import InputError
from jockey_env.sources.table.mapping import (
    SHIPPED,
    STANDARD,
    Layout,
    Rule,
    TableMapping,
    folded,
    keys_of,
    load_mapping,
)
from jockey_env.sources.table.sheets import Sheet

OUR_NAMES = {folded(key): key for key in keys_of(STANDARD)}
_KEYS = ("race_id", "date", "number", "horse_id", "jockey_id", "trainer_id")
_USUAL_NAMES = {
    "race_id": ("race", "race key", "レースID"),
    "date": ("race date", "day", "日付"),
    "number": ("runner", "runner number", "horse number", "horse no", "no", "saddle cloth", "馬番"),
    "horse_id": ("horse", "horse name", "name", "馬名"),
    "finish": ("finishing position", "finish position", "position", "pos", "place", "result", "rank", "着順"),
    "jockey_id": ("jockey", "騎手"),
    "trainer_id": ("trainer", "調教師"),
    "final_odds": ("odds", "win odds", "単勝"),
}
_JURISDICTION = """# These are Japan's. Change them to those of your races.
currency = "JPY"
stake_unit = 100

[clock]
utc_offset_hours = 9
result = 20:30:00
"""


def fits(sheet: Sheet, layout: Layout) -> bool:
    return not _lacking(sheet, layout)


def implied_mapping(sheets: Sequence[Sheet], settings: TableMapping) -> TableMapping:
    """Sheets that name race, number and horse are entries. Other kinds are joined to them on the keys they share."""
    if not sheets:
        raise InputError("there is no table to import")
    kinds = sorted({tuple(sorted(OUR_NAMES[label] for label in sheet.cells)) for sheet in sheets})
    named = [keys for keys in kinds if {"race_id", "number", "horse_id"} <= {*keys}]
    entries = [keys for keys in named if "finish" in keys] or named
    known = {key for keys in entries for key in keys}
    columns = {
        key: _plain(key, key not in REQUIRED and any(key not in keys for keys in entries)) for key in sorted(known)
    }
    joins = []
    for keys in sorted(kinds, key=len, reverse=True):
        on, new = [key for key in keys if key in known and key in _KEYS], [key for key in keys if key not in known]
        if on and new:
            joins.append(Layout(name=", ".join(new), columns={key: _plain(key) for key in (*on, *new)}))
            known.update(new)
    if not known.issuperset(REQUIRED):
        sheet = max(sheets, key=lambda sheet: (sheet.cells.shape[1], len(sheet.headers)))
        raise _refusal(
            sheet, [key for key in REQUIRED if folded(key) not in sheet.cells], "a table without mapped columns"
        )
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    return TableMapping.model_validate(given | {"columns": columns, "join": tuple(joins)})


def mismatch(sheet: Sheet, mapping: TableMapping) -> InputError:
    """The error for a sheet that is none of the mapping's tables."""
    nearest = min(mapping.layouts, key=lambda each: len(_lacking(sheet, each)) / len(each.headers()))
    return _refusal(sheet, _lacking(sheet, nearest), f"the table of {nearest.name} in the mapping {mapping.name}")


def starter_mapping(headers: Iterable[str]) -> str:
    """TOML that maps what the headers suggest, and leaves the rest as comments."""
    unused = {folded(header): header.strip() for header in headers if folded(header)}
    guessed = {OUR_NAMES[label]: unused.pop(label) for label in list(unused) if label in OUR_NAMES}
    for key, names in _USUAL_NAMES.items():
        if key not in guessed and (found := [label for label in map(folded, names) if label in unused]):
            guessed[key] = unused.pop(found[0])
    lines = [f"{key} = {_quoted(header)}" for key, header in (dict.fromkeys(REQUIRED, "?") | guessed).items()]
    return "\n".join([_JURISDICTION, "[columns]", *lines, *(f"# ? = {_quoted(header)}" for header in unused.values())])


def _plain(key: str, optional: bool = False) -> Rule:
    return Rule(column=(key,), optional=optional, whole=key.endswith("distance"))


def _lacking(sheet: Sheet, layout: Layout) -> list[str]:
    found = {*map(folded, sheet.headers)}
    return [header for header in layout.headers(optional=False) if folded(header) not in found]


def _refusal(sheet: Sheet, lacking: Sequence[str], needer: str) -> InputError:
    fault = f"{sheet.name} lacks {', '.join(lacking)}, which {needer} needs."
    for name in SHIPPED:
        if any(fits(sheet, layout) for layout in load_mapping(name).layouts):
            return InputError(f"{fault} It fits a shipped mapping: give --mapping {name}")
    headers = [header[:80] for header in sheet.headers[:200]]
    return InputError(
        f"{fault}\n"
        f"Its columns are: {', '.join(map(_quoted, headers))}.\n"
        f"To map them, put this in mapping.toml, complete it and give it as the mapping:\n\n{starter_mapping(headers)}"
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
