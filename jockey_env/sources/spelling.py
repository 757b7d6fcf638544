"""Ids, numbers, dates and times as people and spreadsheets write them. A `ValueError` says what a text should be."""

import datetime as dt
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from jockey_env.archive.clock import day_of

FIRST_YEAR, LAST_YEAR = 1700, 2200

_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = {mark: str.maketrans(mark, ".", f"{group} '’") for mark, group in (".,", ",.")}
_DIGITS = re.compile(r"([1-9]\d{0,2}(?:,\d{3})+)|(\d+)(?:[.,]0+)?")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_YEAR_FIRST = re.compile(
    r"(\d{4})(?:[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?|(\d\d)(\d\d)(?:\.0)?)(?:[T ]\d\d?:.*| ?\(\w+\))?"
)
_CLOCK = re.compile(
    r"(?:[\d/-]{8,10}[T ])?(\d\d?)[:時](\d\d)分?(?::\d\d(?:\.\d+)?)? ?(?:([ap])\.?m\.?)?", re.IGNORECASE
)
_DURATION = re.compile(r"(?:0 days )?(?:0?0:)?(?:(\d+)(?::|\.(?=\d\d\.)))?(\d+(?:[.,]\d+)?)")


def tidy(cell: object) -> str:
    """A cell as text, with full-width forms narrowed and spaces collapsed."""
    text = unicodedata.normalize("NFKC", str(cell))
    return " ".join(text.replace("\u2212", "-").replace("\u200b", "").replace("\ufeff", "").split())


def identity(text: str) -> str:
    """An id of digits is the same id after a spreadsheet has taken it for a number."""
    if digits := _DIGITS.fullmatch(text):
        return (digits[2] or digits[1].replace(",", "")).lstrip("0") or "0"
    if _ROUNDED.fullmatch(text):
        raise ValueError("is an id that a spreadsheet has rounded: export the column again, as text")
    return text


def readings(text: str) -> dict[str, float]:
    """The number that the text is under each decimal mark that fits it."""
    found = {mark: float(text.translate(_PLAIN[mark])) for mark, form in _NUMBER.items() if form.fullmatch(text)}
    if not found:
        raise ValueError("is not a number: correct it, or cover it with `missing`, `codes` or `pattern` in the mapping")
    if any(abs(value) > 1e30 for value in found.values()):
        raise ValueError("is too large")
    return found


def day(text: str, formats: Sequence[str]) -> int:
    """Days from 1970. Only a date that begins with its year needs no format."""
    for form in formats:
        with suppress(ValueError, re.error):
            return _plausible(dt.datetime.strptime(text, form).date())
    if parts := _YEAR_FIRST.fullmatch(text):
        with suppress(ValueError):
            return _plausible(dt.date(*(int(part) for part in parts.groups() if part)))
    known = " or ".join([*formats, "year-month-day"])
    raise ValueError(f'is not a date as {known}: correct it, or give the mapping its `format`, such as "%d/%m/%Y"')


def _plausible(date: dt.date) -> int:
    if not FIRST_YEAR <= date.year <= LAST_YEAR:
        raise ValueError(date)
    return day_of(date)


def minute(text: str) -> float:
    """Minutes from midnight, given as such or as a time of day."""
    if re.fullmatch(r"\d{1,4}(?:[.,]0+)?", text):
        return float(identity(text))
    parts = _CLOCK.fullmatch(text)
    if not parts or int(parts[1]) > (12 if parts[3] else 23) or int(parts[2]) > 59:
        raise ValueError("is not a time of day, such as 15:40")
    hour = int(parts[1]) % 12 + 12 * (parts[3].lower() == "p") if parts[3] else int(parts[1])
    return 60 * hour + int(parts[2])


def seconds(text: str) -> float:
    parts = _DURATION.fullmatch(text)
    if not parts:
        raise ValueError("is not a race time, such as 1:22.3, 1.22.33 or 82.3")
    return 60 * float(parts[1] or 0) + float(parts[2].replace(",", "."))
