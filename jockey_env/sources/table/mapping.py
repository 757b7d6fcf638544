"""A mapping: the TOML file that says how a user's tables become our columns."""

import codecs
import os
import re
import tomllib
import unicodedata
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from jockey_env.archive.catalogue import IDENTITIES, Catalogue, Field, Gate, Group
from jockey_env.archive.clock import Clock
from jockey_env.archive.entries import OPTIONAL, REQUIRED
from jockey_env.archive.manifest import WITHHELD, Source
from jockey_env.errors import InputError, explain
from jockey_env.sources.table.derive import INPUTS

SHIPPED = {file.stem: file for file in sorted(Path(__file__).with_name("mappings").glob("*.toml"))}
STANDARD = Catalogue()
ENCODINGS = ("utf-8", "cp932")


def folded(text: object) -> str:
    """A header, without what people change in one: width, case and spacing."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", unicodedata.normalize("NFKC", str(text)).casefold())


def keys_of(catalogue: Catalogue) -> list[str]:
    """Every column that a table may give. The archive counts the standard connections itself."""
    counted = {each.key for each in STANDARD.groups["connections"]}
    fields = [each.key for each in catalogue if each.key not in counted]
    return list(dict.fromkeys([*REQUIRED, *IDENTITIES, *OPTIONAL, *fields, *INPUTS, *WITHHELD]))


def _text_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError as error:
        raise ValueError(f"{name!r} is not a text encoding") from error
    return codecs.lookup(name).name


Texts = Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
Where = dict[str, re.Pattern[str]]
"""Headers, and what their cells must match."""


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Rule(_Section):
    """How to read one of our columns. A bare string stands for `column`."""

    column: Annotated[Texts, pydantic.Field(min_length=1)]
    """The header. The cells of several are joined with a space."""
    optional: bool = False
    where: Where = {}
    missing: Texts = ()
    pattern: re.Pattern[str] | None = None
    codes: dict[str, float] = {}
    cases: dict[re.Pattern[str], float] = {}
    format: Texts = ()
    earliest_hour: Annotated[int, pydantic.Field(ge=0, le=12)] | None = None
    whole: bool = False
    scale: pydantic.FiniteFloat = 1
    decimals: Annotated[int, pydantic.Field(ge=0, le=12)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_header(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str | list) else given

    @model_validator(mode="after")
    def _one_group(self) -> Self:
        if self.pattern and self.pattern.groups != 1:
            raise ValueError("a pattern needs exactly one group, in parentheses, around the value")
        return self


class Layout(_Section):
    """One kind of table. A file is of this kind if it has the headers."""

    name: str
    columns: dict[str, Rule]
    where: Where = {}

    def headers(self, optional: bool = True) -> list[str]:
        rules = [rule for rule in self.columns.values() if optional or not rule.optional]
        return list(dict.fromkeys([*(each for rule in rules for each in (*rule.column, *rule.where)), *self.where]))


class OwnField(_Section):
    """A field of the user's own or, under a standard field's key, that field's own codes and unit."""

    group: Group | None = None
    gate: Gate | None = None
    unit: str | None = None
    identity: bool = False
    codes: dict[int, str] | None = None

    def declare(self, key: str) -> list[Field]:
        given: dict[str, Any] = self.model_dump(exclude_none=True, exclude={"identity"})
        if self.codes is not None:
            given |= {"kind": "code", "words": {}}
        if key in STANDARD:
            if self.identity or STANDARD[key].kind == "identity":
                raise ValueError(f"fields.{key}: a standard field cannot change to or from an identity")
            twins = [STANDARD[each] for each in (f"start_{key}",) if each in STANDARD]
            shared = {name: value for name, value in given.items() if name not in ("group", "gate")}
            return [replace(STANDARD[key], **given), *(replace(twin, **shared) for twin in twins)]
        if key in keys_of(STANDARD) or key in ("day_index", "scheduled", "days_since") or re.match(r"start\d+_", key):
            raise ValueError(f"fields.{key}: that name is reserved")
        if not (self.group and self.gate):
            raise ValueError(f"fields.{key} needs a group and a gate")
        if self.identity:
            given |= {"kind": "identity", "unit": "pseudonym"}
        return [Field(name=key, **given)]


class TableMapping(_Section):
    name: str = "table"
    simulated: bool = False
    currency: str = "JPY"
    stake_unit: pydantic.PositiveInt = 100
    clock: Clock = Clock()
    encodings: Annotated[tuple[Annotated[str, AfterValidator(_text_encoding)], ...], pydantic.Field(min_length=1)] = (
        ENCODINGS
    )
    decimal: Literal[".", ","] | None = None
    missing: Texts = ()
    fields: dict[Annotated[str, pydantic.Field(pattern=r"^[a-z][a-z0-9_]*$")], OwnField] = {}
    columns: dict[str, Rule] = {}
    """With none, the headers must bear our names."""
    where: Where = {}
    join: tuple[Layout, ...] = ()

    @cached_property
    def source(self) -> Source:
        own = tuple(field for key, each in (self._prizes() | self.fields).items() for field in each.declare(key))
        settings = {name: getattr(self, name) for name in ("name", "simulated", "currency", "stake_unit", "clock")}
        return Source(**settings, own_fields=own)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.source.own_fields)

    @property
    def layouts(self) -> tuple[Layout, ...]:
        """The table of entries, then those joined to it."""
        return Layout(name="entries", columns=self.columns, where=self.where), *self.join

    def _prizes(self) -> dict[str, OwnField]:
        """The standard unit of prizes, which forecasters are told, is Japan's."""
        prizes = [key for key in ("earned_prize", "class_prize") if key in self._given() and self.currency != "JPY"]
        return dict.fromkeys(prizes, OwnField(unit=self.currency))

    def _given(self) -> list[str]:
        keys = [key for layout in self.layouts for key in layout.columns]
        return keys + ["earned_prize"] * ("prize_won" in keys)

    @model_validator(mode="after")
    def _known_columns(self) -> Self:
        if not (self.columns or self.fields or self.where or self.join):
            return self
        allowed, given = keys_of(self.catalogue), self._given()
        if unknown := [key for key in given if key not in allowed]:
            named = (
                key + "".join(f" (did you mean {close}?)" for close in get_close_matches(key, allowed, 1, 0.75))
                for key in dict.fromkeys(unknown)
            )
            raise ValueError(f"a table cannot give {', '.join(named)}: declare fields of your own under [fields]")
        if lacking := [key for key in (*REQUIRED, *self.fields) if key not in given]:
            raise ValueError(f"no column is mapped to {', '.join(lacking)}")
        return self

    @model_validator(mode="after")
    def _joins_have_keys(self) -> Self:
        known = set(self.columns)
        for layout in self.join:
            keys = known.intersection(layout.columns)
            if not keys or keys == set(layout.columns):
                raise ValueError(f"the join {layout.name} must map a column mapped above it, to join on, and a new one")
            known.update(layout.columns)
        return self

    @model_validator(mode="after")
    def _withheld_stays_withheld(self) -> Self:
        for layout in self.layouts:
            read = {key: (*map(folded, rule.column), rule.pattern) for key, rule in layout.columns.items()}
            hidden = {cells: key for key, cells in read.items() if key in WITHHELD}
            for key, cells in read.items():
                if key in self.catalogue and cells in hidden:
                    raise ValueError(f"{key} would show {hidden[cells]}, which forecasters must never see")
        return self


def load_mapping(name: str | os.PathLike[str]) -> TableMapping:
    """A shipped mapping by its name, or the one in a TOML file."""
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"a mapping is a shipped one's name or a TOML file's path, not a {type(name).__name__}")
    file = SHIPPED.get(str(name), Path(name).expanduser())
    try:
        return TableMapping.model_validate({"name": file.stem} | tomllib.loads(file.read_text("utf-8-sig")))
    except OSError as error:
        choices = ", ".join(SHIPPED)
        raise InputError(f"cannot read the mapping {name} ({error.strerror}): give {choices} or a TOML file") from error
    except pydantic.ValidationError as error:
        raise InputError(f"the mapping {name} is wrong: {explain(error).replace('Value error, ', '')}") from error
    except ValueError as error:
        raise InputError(f"the mapping {name} is not TOML in UTF-8: {error}") from error
