"""A study's settings, as its TOML file gives them."""

import datetime as dt
import os
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StrictInt

from jockey_env.archive.clock import date_of, day_of
from jockey_env.archive.store import Archive
from jockey_env.benchmarks.policies.names import Named, Prompted, Recipe, names_an_object
from jockey_env.benchmarks.study.contents import STANDARD
from jockey_env.envs.windows import Windows, as_date
from jockey_env.errors import InputError, explain
from jockey_env.protocol.rules import Limits, Tariff

T = TypeVar("T")
OneOrMore = Annotated[
    list[T], BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]), Field(min_length=1)
]
Date = Annotated[dt.date, BeforeValidator(as_date)]
Count = Annotated[StrictInt, Field(gt=0)]
Given = str | os.PathLike[str] | Mapping[str, Any]
"""A TOML file, or a dict of the same shape."""


class Entry(BaseModel):
    """One `[[policy]]`. With `model`, its other keys are that model's settings."""

    model_config = ConfigDict(frozen=True, extra="allow")

    name: str = Field(min_length=1, pattern=r"^[^\x00-\x1f\x7f]+$")
    use: str | None = None
    """A reference, a `strategy.py` or `module:object`. By default, the name."""
    arguments: dict[str, pydantic.JsonValue] = {}
    workflow: OneOrMore[str] | None = None
    repeats: Count | None = None
    isolated: StrictBool = True
    """Whether each trajectory of a `module:object` gets a new process, so that none can remember another's races."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _named_by_default(cls, given: Any) -> Any:
        given = given if isinstance(given, Mapping) else {"use": given}
        if not isinstance(given.get("use"), str | None):
            raise ValueError('give a policy by its name, such as "R2", "strategy.py" or "module:Class"')
        default = given.get("model") or given.get("use")
        return {"name": default, **given} if default else given

    @property
    def needs_new_processes(self) -> bool:
        return self.isolated and "model" not in (self.model_extra or {}) and names_an_object(self.use or self.name)

    def recipe(self, folder: Path) -> Recipe:
        others = self.model_extra or {}
        if "model" not in others:
            if others:
                known = ", ".join(type(self).model_fields)
                raise InputError(f"it has no `model`, so its settings are {known}, and not {', '.join(others)}")
            return Named(self.use or self.name, self.arguments, folder)
        if self.use or self.arguments:
            raise InputError("it has a `model`, so it takes no `use` or `arguments`")
        from jockey_env.agents.settings import Model

        try:
            return Prompted(Model.model_validate(others))
        except pydantic.ValidationError as error:
            raise InputError(explain(error)) from None


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    data: Path | None = None
    start: OneOrMore[Date] | None = None
    until: Date | None = None
    """With it, windows roll from `start` for as long as they end by this date."""
    stride: Count | None = None
    """Race days from one rolling window to the next. By default `days`, so that no race is used twice."""
    days: Count = 10
    repeats: Count = 1
    seed: Annotated[StrictInt, Field(ge=0, lt=2**62)] = 0
    """Of the first repeat. Each further repeat has the next."""
    tariff: Tariff | None = None
    tariffs: dict[str, Tariff] = {}
    limits: Limits = Limits()
    policy: OneOrMore[Entry]

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if twice := [name for name, count in Counter(each.name for each in self.policy).items() if count > 1]:
            raise ValueError(f"two policies have the name {twice[0]!r}: rename one, or give one a list of workflows")
        if self.tariff and self.tariffs:
            raise ValueError("give either one [tariff] or several [tariffs.NAME]")
        if self.until and len(self.start or ()) != 1:
            raise ValueError("`until` needs one `start` to roll from")
        if self.stride and not self.until:
            raise ValueError("`stride` needs `until`")
        return self

    @property
    def named_tariffs(self) -> dict[str, Tariff]:
        return self.tariffs or {STANDARD: self.tariff or Tariff()}

    def windows(self, archive: Archive) -> list[str]:
        """Each window's first race day. Dates that lead to the same window count once."""
        starts: Sequence[dt.date | None] = self.start or (None,)
        firsts = [Windows(archive, start, self.days).draw(0)[0] for start in starts]
        if self.until:
            days = archive.race_days[(archive.race_days >= firsts[0]) & (archive.race_days <= day_of(self.until))]
            if len(days) < self.days:
                raise InputError(f"no window of {self.days} race days fits from {date_of(firsts[0])} to {self.until}")
            firsts = days[: len(days) - self.days + 1 : self.stride or self.days].tolist()
        return [str(date_of(day)) for day in dict.fromkeys(firsts)]


def read_settings(given: Given) -> tuple[Settings, Path]:
    """The settings, and the folder that their paths start from: the file's own, or else the current one."""
    if isinstance(given, Mapping):
        return _checked(given, "bad settings"), Path.cwd()
    path = Path(given).expanduser()
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the study file {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"the study file {path} is not TOML in UTF-8: {error}") from error
    return _checked(content, f"in {path}"), path.resolve().parent


def _checked(content: Mapping[str, Any], where: str) -> Settings:
    try:
        return Settings.model_validate(content)
    except pydantic.ValidationError as error:
        raise InputError(f"{where}: {explain(error).replace('Value error, ', '')}") from None
