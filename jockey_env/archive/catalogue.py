"""The 97 fields, declared once. Spaces, tools, prompts, importers and docs derive from this."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Literal, get_args

from jockey_env.archive import codes
from jockey_env.errors import InputError

Group = Literal["race", "runner", "workout", "start", "connections"]
Gate = Literal["card", "result", "review"]
GROUPS: tuple[Group, ...] = get_args(Group)
IDENTITIES = ("horse_id", "jockey_id", "trainer_id")

# A start repeats these from its own card, so a source need not give them twice.
REPEATED_FROM_CARD = (
    *("distance", "surface", "carried_weight_tenths_kg", "venue", "condition", "grade", "age_class"),
    *("declared_runners", "draw", "jockey_id", "trainer_id"),
)


@dataclass(frozen=True)
class Field:
    """One fact that a forecaster may see, once its gate has passed."""

    group: Group
    name: str
    unit: str = ""
    gate: Gate = "card"
    kind: Literal["number", "code", "identity"] = "number"
    codes: dict[int, str] = field(default_factory=dict, hash=False)
    """What each code means."""
    words: dict[int, str] = field(default_factory=dict, hash=False)
    """The codes that tool replies spell as text."""
    namespace: str = ""
    """Where an identity's pseudonyms come from."""

    @property
    def key(self) -> str:
        """The name that is unique across groups, as tables and `fields=` use it."""
        return f"start_{self.name}" if self.group == "start" and self.name in REPEATED_FROM_CARD else self.name


def _number(name: str, unit: str) -> Field:
    return Field("race", name, unit)


def _code(name: str, meanings: codes.Codes | None = None, words: codes.Codes | None = None) -> Field:
    return Field("race", name, "code", kind="code", codes=meanings or {}, words=words or {})


def _identity(name: str, namespace: str) -> Field:
    return Field("race", name, "pseudonym", kind="identity", namespace=namespace)


def _group(group: Group, gate: Gate, *fields: Field) -> tuple[Field, ...]:
    return tuple(replace(each, group=group, gate=gate) for each in fields)


_CONDITION = _code("condition", codes.CONDITION, codes.CONDITION_WORDS)
_DECLARED = _number("declared_runners", "runners, later non-starters included")
_CARRIED = _number("carried_weight_tenths_kg", "0.1 kg")
_DRAW = _number("draw", "bracket")

FIELDS = (
    *_group(
        "race",
        "card",
        _number("distance", "metres"),
        _code("surface", codes.SURFACE),
        _code("direction", codes.DIRECTION),
        _code("course_layout", codes.LAYOUT),
        _code("age_class", codes.AGE_CLASS),
        _CONDITION,
        _code("weight_rule", codes.WEIGHT_RULE),
        _code("grade", codes.GRADE),
        _DECLARED,
        _code("course_variant", codes.RAIL),
        _code("venue", codes.VENUE),
        _number("meeting_day", "days"),
        _code("grass_type", codes.GRASS),
        _number("grass_height", "cm"),
        _code("rolling", codes.FLAG),
        _code("antifreeze", codes.FLAG),
        _number("rainfall", "mm"),
        _code("forecast_weather", codes.WEATHER),
        _code("forecast_turf_going", codes.GOING),
        _code("forecast_dirt_going", codes.GOING),
        *(_code(f"turf_{lane}") for lane in ("inner", "middle", "outer")),
    ),
    *_group(
        "runner",
        "card",
        _CARRIED,
        _DRAW,
        _code("sex", codes.SEX),
        _code("blinkers", codes.BLINKERS),
        _number("layoff_weeks", "weeks"),
        _number("card_body_weight", "kg"),
        _number("card_body_weight_change", "kg"),
        _code("transport", codes.TRANSPORT),
        _number("earned_prize", "10,000 yen"),
        _number("class_prize", "10,000 yen"),
        _number("starts_since_stabling", "starts"),
        _number("days_since_stabling", "days"),
        _number("age_days", "days"),
        _code("class_drop", codes.CLASS_DROP),
        _code("rest_reason", codes.REST_REASON),
        _code("hoof_code"),
        _number("late_start_rate", "percent"),
        _number("sire_turf_top2", "percent"),
        _number("sire_dirt_top2", "percent"),
        _number("sire_average_distance", "metres"),
        _number("damsire_turf_top2", "percent"),
        _number("damsire_dirt_top2", "percent"),
        _number("damsire_average_distance", "metres"),
        _identity("sire_id", "sire"),
        _identity("damsire_id", "sire"),
    ),
    *_group(
        "workout",
        "card",
        _number("furlongs", "200 m sections"),
        *(_number(f"{part}_time", "0.1 s") for part in ("early", "middle", "late")),
        _code("effort", codes.EFFORT),
        _code("urging"),
        _code("rider_role", codes.RIDER),
        _code("partner_result", codes.PARTNER_RESULT),
        replace(_CONDITION, name="partner_class"),
        _number("partner_age", "years"),
        _code("partner_effort", codes.EFFORT),
        _code("course_type", codes.COURSE_TYPE),
        _code("distance_type", codes.DISTANCE_TYPE),
    ),
    *_group("start", "result", _number("finish", "rank, null without a placing"), _code("abnormal", codes.ABNORMAL)),
    *_group(
        "start",
        "review",
        _number("distance", "metres"),
        _code("surface", codes.SURFACE),
        _CARRIED,
        _number("early3f_tenths_sec", "0.1 s"),
        _number("last3f_tenths_sec", "0.1 s"),
        _number("margin_tenths_sec", "0.1 s behind the winner; for the winner, its lead"),
        _number("corner4_rank", "rank"),
        _number("body_weight", "kg"),
        _number("body_weight_change", "kg"),
        _code("going", codes.GOING),
        _code("venue", codes.VENUE),
        _code("corner4_path"),
        _code("path"),
        *(_number(f"{part}trouble", "points") for part in ("", "early_", "middle_", "late_")),
        _code("race_pace", codes.PACE, codes.PACE_WORDS),
        _code("horse_pace", codes.PACE, codes.PACE_WORDS),
        _code("running_style", codes.RUNNING_STYLE),
        _code("slow_start", codes.FLAG),
        _CONDITION,
        _code("grade", codes.GRADE),
        _code("age_class", codes.AGE_CLASS),
        _DECLARED,
        _DRAW,
        _identity("jockey_id", "jockey"),
        _identity("trainer_id", "trainer"),
    ),
    *_group(
        "connections",
        "card",
        *(
            _number(f"{person}_{count}", "count over the 365 days before the card")
            for person in ("jockey", "trainer")
            for count in ("starts", "wins", "top3")
        ),
    ),
)


class Catalogue:
    """The 97 fields, with an archive's own. One of its own that has a standard field's key redefines its codes."""

    def __init__(self, own: Iterable[Field] = ()) -> None:
        self._by_key = {each.key: each for each in FIELDS}
        for each in own:
            standard = self._by_key.get(each.key, each)
            if (standard.group, standard.gate) != (each.group, each.gate):
                raise InputError(f"{each.key} belongs to the {standard.group} group and the {standard.gate} gate")
            if (each.group == "start") == (each.gate == "card"):
                raise InputError(f"{each.key}: start fields need the result or review gate, all others the card gate")
            self._by_key[each.key] = each
        self.groups = {group: tuple(each for each in self if each.group == group) for group in GROUPS}

    def __iter__(self) -> Iterator[Field]:
        return iter(self._by_key.values())

    def __contains__(self, key: str) -> bool:
        return key in self._by_key

    def __getitem__(self, key: str) -> Field:
        return self._by_key[key]

    def position(self, key: str) -> int:
        """A field's place within its group."""
        return self.groups[self[key].group].index(self[key])

    def select(self, names: Iterable[str]) -> tuple[Field, ...]:
        """The fields named by key, by `group.name` or by group, in the catalogue's order."""
        chosen: set[Field] = set()
        for name in [names] if isinstance(names, str) else names:
            found = [each for each in self if name in (each.key, each.group, f"{each.group}.{each.name}")]
            if not found:
                close = get_close_matches(str(name), [*self._by_key, *GROUPS], n=1)
                hint = f"did you mean {close[0]!r}?" if close else "`jockeybench inspect` lists them"
                raise InputError(f"unknown field {name!r}: {hint}")
            chosen.update(found)
        return tuple(each for each in self if each in chosen)
