"""Ids, numbers, dates and times as people and spreadsheets write them. A `ValueError` says what a text should be."""

import datetime as dt
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jockey_env.archive.clock import MINUTES_A_DAY, day_of
from jockey_env.arrays import Floats

FIRST_YEAR, LAST_YEAR = 1700, 2200
LARGEST = 1e14
_MORNING = 9
"""Racing seldom begins before this hour, so an earlier post time is likelier to be in the afternoon."""
BLANKS = ("", "-", "--", "---", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "NaT")
Readings = dict[str, float]

_TYPOGRAPHY = str.maketrans("‘’“”−–—‐", "''\"\"----", "\u200b\ufeff")
_PLAIN_DATES = ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = {mark: str.maketrans(mark, ".", f"{group} '") for mark, group in (".,", ",.")}
_THREE_DECIMALS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_DIGITS = re.compile(r"([1-9]\d{0,2}(?:,\d{3})+)|(\d+)(?:[.,]0+)?")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_YEAR_FIRST = re.compile(
    r"(\d{4})(?:[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?|(\d\d)(\d\d)(?:\.0)?)(?:[T ]\d\d?:.*| ?\(\w+\))?"
)
_CLOCK = re.compile(
    r"(?:[\d/-]{8,10}[T ])?(\d\d?)[:時](\d\d)分?(?::\d\d(?:\.\d+)?)? ?(?:([ap])\.?m\.?)?", re.IGNORECASE
)
_FRACTION = re.compile(r"(?:(\d+) ?[/-] ?([1-9]\d*)|evens|evs) ?(?:[jc]?f(?:av)?|[jc])?", re.IGNORECASE)
_DURATION = re.compile(r"(?:0 days )?(?:0?0:)?(?:(\d+)(?::|\.(?=\d\d\.)))?(\d+(?:[.,]\d+)?)")


class NoNumber(ValueError):
    """The text is a number under no decimal mark."""


def tidy(cell: object) -> str:
    """A cell as text, with full-width forms narrowed, punctuation made plain and spaces collapsed."""
    text = str(cell)
    return " ".join((text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)).split())


def unmistakable(cell: object) -> str:
    """A cell as text, where the number 1.234 cannot be taken for a thousand and more."""
    text = str(cell)
    return text + "0" * (not isinstance(cell, str) and bool(re.match(_THREE_DECIMALS, text)))


def identity(text: str) -> str:
    """An id of digits is the same id after a spreadsheet has taken it for a number."""
    if text.isdigit():
        return text.lstrip("0") or "0"
    if digits := _DIGITS.fullmatch(text):
        return (digits[2] or digits[1].replace(",", "")).lstrip("0") or "0"
    if _ROUNDED.fullmatch(text):
        raise ValueError("is an id that a spreadsheet has rounded: export the column again, as text")
    return text


@lru_cache(maxsize=1 << 14)
def readings(text: str) -> Readings:
    """The number that the text is under each decimal mark that fits it."""
    found = {mark: float(text.translate(_PLAIN[mark])) for mark, form in _NUMBER.items() if form.fullmatch(text)}
    if not found:
        raise NoNumber("is not a number: correct it, or cover it with `missing`, `codes` or `pattern` in the mapping")
    if any(abs(value) > LARGEST for value in found.values()):
        raise ValueError("is too large")
    return found


def plain_numbers(cells: pd.Series, point: bool) -> Floats | None:
    """A whole column at once, if it has only blanks and numbers that need no judgement.

    `point` says that nothing speaks against the point as its decimal mark.
    """
    if cells.dtype.kind in "iuf":
        numbers = cells.to_numpy(float, na_value=np.nan)
        if cells.dtype.kind == "f" and cells.dtype.itemsize < 8:
            return plain_numbers(cells.astype("str"), point)  # 3.8, not 3.799999952.
    elif cells.dtype == "str":
        texts = pa.array(cells)
        try:
            known = pc.if_else(pc.is_in(texts, pa.array(BLANKS)), None, texts)
            numbers = known.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        if _any_match(known, _THREE_DECIMALS) and not (point and _any_match(known, r"\.(\d\d?|\d{4,})$")):
            return None
    else:
        return None
    return None if (np.abs(numbers) > LARGEST).any() else numbers


def _any_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts.unique(), pattern)).as_py())


def proven_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that these texts cannot be read without."""
    return {
        found[1] for text in texts if (found := re.fullmatch(r"[+-]?(?:\d+[., ])*?\d+([.,])(?:\d\d?|\d{4,})", text))
    }


def proven_date_format(texts: Iterable[str]) -> tuple[str, ...]:
    """The order of day and month in dates such as 6/1/2024, if some day beyond the 12th settles it."""
    dates = [found for text in texts if (found := re.fullmatch(r"(\d\d?)/(\d\d?)/\d{4}", text))]
    forms = [form for part, form in ((1, "%d/%m/%Y"), (2, "%m/%d/%Y")) if any(int(each[part]) > 12 for each in dates)]
    return tuple(forms) if len(forms) == 1 else ()


def day(text: str, formats: Sequence[str]) -> int:
    """Days from 1970. A date that can be read only one way needs no format."""
    for form in formats:
        with suppress(ValueError, re.error):
            return _plausible(dt.datetime.strptime(text, form).date())
    if parts := _YEAR_FIRST.fullmatch(text):
        with suppress(ValueError):
            return _plausible(dt.date(*(int(part) for part in parts.groups() if part)))
    for form in _PLAIN_DATES:
        with suppress(ValueError):
            return _plausible(dt.datetime.strptime(text, form).date())
    if re.fullmatch(r"\d{5}(?:[.,]\d+)?", text):
        raise ValueError("looks like a spreadsheet's serial date: format the column as dates, and save it again")
    known = " or ".join([*formats, "year-month-day"])
    raise ValueError(f'is not a date as {known}: correct it, or give the mapping its `format`, such as "%d/%m/%Y"')


def _plausible(date: dt.date) -> int:
    if not FIRST_YEAR <= date.year <= LAST_YEAR:
        raise ValueError(date)
    return day_of(date)


def minute(text: str, earliest_hour: int | None) -> float:
    """Minutes from midnight, given as such or as a time of day. An hour below the earliest is in the afternoon."""
    if re.fullmatch(r"\d{1,4}(?:[.,]0+)?", text):
        least = 60 * _MORNING if earliest_hour is None else 0
        if not earliest_hour and least <= (minutes := float(identity(text))) < MINUTES_A_DAY:
            return minutes
        raise ValueError("is no likely number of minutes from midnight: write a time of day with its colon, as 15:40")
    parts = _CLOCK.fullmatch(text)
    if not parts or int(parts[1]) > (12 if parts[3] else 23) or int(parts[2]) > 59:
        raise ValueError("is not a time of day, such as 15:40")
    return 60 * _hour_of_day(int(parts[1]), parts[3], earliest_hour) + int(parts[2])


def _hour_of_day(hour: int, half: str | None, earliest_hour: int | None) -> int:
    """`half` is the a of AM or the p of PM, if the time has one."""
    if half:
        return hour % 12 + 12 * (half.lower() == "p")
    if earliest_hour is not None:
        return hour + 12 * (0 < hour < earliest_hour)
    if 0 < hour < _MORNING:
        raise ValueError(
            "may be on a 12-hour clock: give the hour at which racing begins, as in `earliest_hour = 11`, and "
            "lower hours are read as PM. With 0, all are read as they are"
        )
    return hour


def has_fractions(texts: Iterable[str]) -> bool:
    return any(map(_FRACTION.fullmatch, texts))


def fractional_odds(text: str) -> float:
    """Decimal odds, from 5/2, 5-2 or Evens, with or without the favourite's mark."""
    if text == "0":
        return 0
    if not (parts := _FRACTION.fullmatch(text)):
        raise ValueError("is no fraction, as other odds of its column are: write it like 5/1, or list it as `missing`")
    return 1 + int(parts[1] or 1) / int(parts[2] or 1)


def seconds(text: str) -> float:
    parts = _DURATION.fullmatch(text)
    if not parts:
        raise ValueError("is not a race time, such as 1:22.3, 1.22.33 or 82.3")
    return 60 * float(parts[1] or 0) + float(parts[2].replace(",", "."))
