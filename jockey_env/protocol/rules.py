"""The numbers of the protocol. Each is a default that users can change."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import pydantic
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from jockey_env.errors import InputError, explain
from jockey_env.sandbox.job import Bounds

MILLIONTHS = 1_000_000
USUAL_MOST_RUNNERS = 18
_Bytes = Annotated[int, Field(gt=0, le=2**50)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def of(cls, given: "Self | Mapping[str, Any] | None") -> Self:
        try:
            return cls.model_validate({} if given is None else given)
        except pydantic.ValidationError as error:
            known = ", ".join(cls.model_fields)
            raise InputError(f"bad {cls.__name__.lower()}: {explain(error)} (the settings are {known})") from None


class Tariff(_Settings):
    """What is paid and earned, in score-yen.

    fee     = scale * (cell * cells + call * calls + cpu_second * CPU seconds)
    revenue = log_gain * the log gain + hit * (the hit - 1 / n)
    """

    scale: NonNegativeFloat = 0.5
    cell: NonNegativeFloat = 0.01
    call: NonNegativeFloat = 0.5
    cpu_second: NonNegativeFloat = 0.2
    log_gain: NonNegativeFloat = 100
    hit: NonNegativeFloat = 100
    smoothing: float = Field(default=0.02, gt=0, lt=1)
    """The share of uniform mixed into a forecast before its log gain is taken."""

    def read_millionths(self, cells: int, calls: int) -> int:
        return round(MILLIONTHS * self.scale * self.cell * cells) + round(MILLIONTHS * self.scale * self.call * calls)

    def cpu_millionths(self, microseconds: int) -> int:
        return round(self.scale * self.cpu_second * microseconds)


@dataclass(frozen=True)
class Allowance:
    calls: int
    cells: int


class Limits(_Settings):
    """What an exploration, a reflection and one execution may use."""

    exploration_model_calls: NonNegativeInt = 40
    exploration_calls: NonNegativeInt = 1_000
    exploration_cells: NonNegativeInt = 400_000
    reflection_model_calls: NonNegativeInt = 20
    reflection_calls: NonNegativeInt = 1_000
    reflection_cells: NonNegativeInt = 100_000
    repair_model_calls: NonNegativeInt = 5
    """Of a phase's model calls, those held for its one repair."""
    execution_calls: NonNegativeInt = 40
    execution_cells: NonNegativeInt = 5_000
    cpu_seconds: PositiveFloat = Bounds.cpu_seconds
    wall_seconds: PositiveFloat | None = None
    """By default, twice `cpu_seconds` and one more."""
    memory_bytes: _Bytes = Bounds.memory_bytes
    output_bytes: _Bytes = Bounds.output_bytes
    evidence_bytes: _Bytes = 200_000
    """As JSON. It holds a race's `card` and `form` whole, and fits a context of 128,000 tokens."""
    workspace_bytes: _Bytes = Bounds.workspace_bytes
    validation_races: PositiveInt = 3
    sum_tolerance: NonNegativeFloat = 0.02

    @cached_property
    def bounds(self) -> Bounds:
        wall_seconds = self.wall_seconds or 2 * self.cpu_seconds + 1
        return Bounds(self.cpu_seconds, wall_seconds, self.memory_bytes, self.output_bytes, self.workspace_bytes)

    def of_phase(self, day: int) -> Allowance:
        if day == 0:
            return Allowance(self.exploration_calls, self.exploration_cells)
        return Allowance(self.reflection_calls, self.reflection_cells)

    def of_execution(self, runners: int) -> Allowance:
        cells = self.execution_cells * max(runners, USUAL_MOST_RUNNERS) // USUAL_MOST_RUNNERS
        return Allowance(self.execution_calls, cells)
