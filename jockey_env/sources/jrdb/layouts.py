"""Where JRDB's fixed-width records keep the columns that an archive needs, and how each is spelt.

A column that feeds a field of the catalogue bears that field's key.
"""

import datetime as dt
import re
from collections.abc import Callable
from dataclasses import dataclass
from math import nan

from jockey_env.archive import codes
from jockey_env.archive.clock import day_of

LETTERED_CODES = 1000
"""An undocumented code with letters is kept as this plus its value in base 36."""
_WHOLE = re.compile(r"[-+]? *[0-9]+")
_DECIMAL = re.compile(r"[-+]? *([0-9]+\.?[0-9]*|\.[0-9]+)")
_ALPHANUMERIC = re.compile(r"[0-9A-Za-z]+")
_PRINTABLE = re.compile(r"[ -\[\]-~]+")
_DATE = re.compile(r"[0-9]{8}")
_MEETING = re.compile(r"[0-9a-z]{6}")
_RACE = re.compile(r"(0[1-9]|10)[0-9]{3}[0-9a-z][0-9]{2}|(?!0|10)[0-9a-z]{2}[0-9a-z ]*")


@dataclass(frozen=True, eq=False)
class Kind:
    """How to read a cell that is not blank. `parse` raises ValueError on damage, and gives text for an identity."""

    what: str
    parse: Callable[[str], float | str]
    dtype: str = "float32"


def _matching(pattern: re.Pattern[str], text: str) -> str:
    if not pattern.fullmatch(text):
        raise ValueError(text)
    return text


def _whole(text: str) -> float:
    return nan if text in ("+", "-") else int(_matching(_WHOLE, text).replace(" ", ""))


def _decimal(text: str) -> float:
    return float(_matching(_DECIMAL, text).replace(" ", ""))


def _count(text: str) -> float:
    if (value := _whole(text)) < 0:
        raise ValueError(text)
    return value


def _date(text: str) -> float:
    year, month, day = int(_matching(_DATE, text)[:4]), int(text[4:6]), int(text[6:])
    try:
        return day_of(dt.date(year, month, day)) if 1900 < year < 2100 else nan
    except ValueError:
        return nan


def _minute(text: str) -> float:
    hour, minute = divmod(_count(text), 100)
    return 60 * hour + minute if 0 < hour < 24 and minute < 60 else nan


def _coded(words: codes.Codes) -> Kind:
    numbers = {word: number for number, word in words.items()}

    def parse(text: str) -> float:
        if text in numbers:
            return numbers[text]
        if not _ALPHANUMERIC.fullmatch(_matching(_PRINTABLE, text)):
            return nan
        return int(text) if text.isdigit() and int(text) not in words else LETTERED_CODES + int(text, 36)

    return Kind("a code", parse)


def _identity(what: str) -> Kind:
    return Kind(what, lambda text: _matching(_ALPHANUMERIC, text) if text.strip("0") else nan)


WHOLE = Kind("a whole number", _whole)
COUNT = Kind("a whole number", _count)
POSITIVE = Kind("a whole number", lambda text: value if (value := _whole(text)) > 0 else nan)
BODY_WEIGHT = Kind("a weight", lambda text: _count(text) % 999 or nan)
DECIMAL = Kind("a number", _decimal, "float64")
ODDS = Kind("odds", lambda text: odds if (odds := _decimal(text)) > 0 else nan, "float64")
DATE = Kind("a date", _date)
MINUTE = Kind("a time of day", _minute)
CODE = _coded({})
CLASS = _coded(codes.CONDITION_WORDS)
PACE = _coded(codes.PACE_WORDS)
GOING = Kind("a going", lambda text: CODE.parse(text[0]))
"""A second digit only says how fast the track rides."""
RACE = Kind("a race key", lambda text: _matching(_RACE, text.lower()))
MEETING = Kind("a meeting key", lambda text: _matching(_MEETING, text.lower()))
HORSE, JOCKEY, TRAINER = map(_identity, ("a horse id", "a jockey id", "a trainer id"))
SIRE = Kind("a name", lambda text: text)


@dataclass(frozen=True)
class Column:
    start: int
    """From 1, as JRDB counts."""
    size: int
    kind: Kind


@dataclass(frozen=True)
class Layout:
    """A series. One with no `date` column is dated by its file's name."""

    length: int
    """With the CR LF."""
    key: tuple[str, ...]
    """The columns that, with the date, say whose record it is."""
    columns: dict[str, Column]


def _layout(length: int, key: tuple[str, ...], **columns: tuple[int, int, Kind]) -> Layout:
    return Layout(length, key, {name: Column(*place) for name, place in columns.items()})


def _of_runners(length: int, **columns: tuple[int, int, Kind]) -> Layout:
    return _layout(length, ("race", "number"), race=(1, 8, RACE), number=(9, 2, POSITIVE), **columns)


TICKETS = ("win1", "win2", "win3", "place1", "place2", "place3", "place4", "place5")
"""The slots of HJC, which has spare ones for dead heats."""

_RESULTS = _layout(
    376,
    ("horse_id",),
    race=(1, 8, RACE),
    start_venue=(1, 2, CODE),
    number=(9, 2, COUNT),
    horse_id=(11, 8, HORSE),
    date=(19, 8, DATE),
    start_distance=(63, 4, POSITIVE),
    start_surface=(67, 1, CODE),
    going=(70, 1, CODE),
    start_age_class=(72, 2, CODE),
    start_condition=(74, 2, CLASS),
    start_grade=(80, 1, CODE),
    start_declared_runners=(131, 2, POSITIVE),
    finish=(141, 2, POSITIVE),
    abnormal=(143, 1, COUNT),
    start_carried_weight_tenths_kg=(148, 3, POSITIVE),
    final_odds=(175, 6, ODDS),
    idm=(183, 3, WHOLE),
    slow_start=(195, 3, WHOLE),
    trouble=(201, 3, WHOLE),
    early_trouble=(204, 3, WHOLE),
    middle_trouble=(207, 3, WHOLE),
    late_trouble=(210, 3, WHOLE),
    path=(216, 1, CODE),
    race_pace=(222, 1, PACE),
    horse_pace=(223, 1, PACE),
    margin_tenths_sec=(256, 3, WHOLE),
    early3f_tenths_sec=(259, 3, POSITIVE),
    last3f_tenths_sec=(262, 3, POSITIVE),
    corner4_rank=(315, 2, POSITIVE),
    jockey_id=(323, 5, JOCKEY),
    trainer_id=(328, 5, TRAINER),
    body_weight=(333, 3, BODY_WEIGHT),
    body_weight_change=(336, 3, WHOLE),
    running_style=(341, 1, CODE),
    win_dividend=(342, 7, POSITIVE),
    place_dividend=(349, 7, POSITIVE),
    corner4_path=(370, 1, CODE),
)

LAYOUTS = {
    "BAC": _layout(
        184,
        ("race",),
        race=(1, 8, RACE),
        date=(9, 8, DATE),
        post_minute=(17, 4, MINUTE),
        distance=(21, 4, POSITIVE),
        surface=(25, 1, CODE),
        direction=(26, 1, CODE),
        course_layout=(27, 1, CODE),
        age_class=(28, 2, CODE),
        condition=(30, 2, CLASS),
        weight_rule=(35, 1, CODE),
        grade=(36, 1, CODE),
        course_variant=(97, 1, CODE),
        stage=(125, 1, CODE),
    ),
    "KAB": _layout(
        72,
        ("meeting",),
        meeting=(1, 6, MEETING),
        date=(7, 8, DATE),
        forecast_weather=(22, 1, CODE),
        forecast_turf_going=(23, 2, GOING),
        turf_inner=(25, 1, CODE),
        turf_middle=(26, 1, CODE),
        turf_outer=(27, 1, CODE),
        forecast_dirt_going=(41, 2, GOING),
        stage=(49, 1, CODE),
        meeting_day=(50, 2, POSITIVE),
        grass_type=(52, 1, CODE),
        grass_height=(53, 4, DECIMAL),
        rolling=(57, 1, CODE),
        antifreeze=(58, 1, CODE),
        rainfall=(59, 5, DECIMAL),
    ),
    "KYI": _of_runners(
        1024,
        meeting=(1, 6, MEETING),
        venue=(1, 2, CODE),
        race_number=(7, 2, CODE),
        horse_id=(11, 8, HORSE),
        layoff_weeks=(93, 3, WHOLE),
        expert_odds=(96, 5, ODDS),
        hoof_code=(164, 2, CODE),
        blinkers=(171, 1, CODE),
        carried_weight_tenths_kg=(184, 3, POSITIVE),
        draw=(324, 1, POSITIVE),
        jockey_id=(336, 5, JOCKEY),
        trainer_id=(341, 5, TRAINER),
        earned_prize=(347, 6, DECIMAL),
        class_prize=(353, 5, DECIMAL),
        card_body_weight=(397, 3, BODY_WEIGHT),
        card_body_weight_change=(400, 3, WHOLE),
        announced_cancelled=(403, 1, CODE),
        sex=(404, 1, CODE),
        transport=(469, 1, CODE),
        late_start_rate=(524, 4, DECIMAL),
        class_drop=(539, 1, CODE),
        rest_reason=(542, 2, CODE),
        starts_since_stabling=(560, 2, WHOLE),
        days_since_stabling=(570, 3, WHOLE),
    ),
    "UKC": _layout(
        292,
        ("horse_id",),
        horse_id=(1, 8, HORSE),
        sire_name=(50, 36, SIRE),
        damsire_name=(122, 36, SIRE),
        born=(158, 8, DATE),
        sire_year=(166, 4, POSITIVE),
        damsire_year=(174, 4, POSITIVE),
    ),
    "KKA": _of_runners(
        324,
        sire_turf_top2=(287, 3, WHOLE),
        sire_dirt_top2=(290, 3, WHOLE),
        sire_average_distance=(293, 4, POSITIVE),
        damsire_turf_top2=(297, 3, WHOLE),
        damsire_dirt_top2=(300, 3, WHOLE),
        damsire_average_distance=(303, 4, POSITIVE),
    ),
    "CHA": _of_runners(
        64,
        effort=(24, 1, CODE),
        urging=(25, 2, CODE),
        rider_role=(27, 1, CODE),
        furlongs=(28, 1, POSITIVE),
        early_time=(29, 3, POSITIVE),
        middle_time=(32, 3, POSITIVE),
        late_time=(35, 3, POSITIVE),
        partner_result=(50, 1, CODE),
        partner_effort=(51, 1, CODE),
        partner_age=(52, 2, POSITIVE),
        partner_class=(54, 2, CLASS),
    ),
    "CYB": _of_runners(96, course_type=(13, 1, CODE), distance_type=(28, 1, CODE)),
    "TYB": _of_runners(128, pre_race_odds=(73, 6, ODDS), odds_minute=(85, 4, MINUTE)),
    "SED": _RESULTS,
    "ZED": _RESULTS,
    "HJC": _layout(
        444,
        ("race",),
        race=(1, 8, RACE),
        **{f"{ticket}_number": (9 + 9 * slot, 2, POSITIVE) for slot, ticket in enumerate(TICKETS)},
        **{f"{ticket}_dividend": (11 + 9 * slot, 7, POSITIVE) for slot, ticket in enumerate(TICKETS)},
    ),
}
OLDER_EDITIONS = {"KYG": "KYI", "KYH": "KYI", "SEC": "SED", "ZEC": "ZED", "BAB": "BAC", "CYA": "CYB", "KAA": "KAB"}
