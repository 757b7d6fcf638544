"""What was read, run and sealed, in quantities rather than prices."""

import base64
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, PlainSerializer, PlainValidator

from jockey_env.arrays import Floats, Ints

FORMAT_VERSION = 1
Arm = Literal["A", "S"]
"""A revises. S is frozen at A's first day."""
Phase = Literal["desk", "conversation", "race", "forecast", "seal"]


def _spell_bytes(content: bytes) -> str | dict[str, str]:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(content).decode()}


def _read_bytes(spelled: Any) -> Any:
    return base64.b64decode(spelled["base64"]) if isinstance(spelled, dict) else spelled


Content = Annotated[bytes, BeforeValidator(_read_bytes), PlainSerializer(_spell_bytes)]
_as_lists = PlainSerializer(lambda array: array.tolist())
FloatArray = Annotated[Floats, PlainValidator(lambda lists: np.array(lists, float)), _as_lists]
IntArray = Annotated[Ints, PlainValidator(lambda lists: np.array(lists, np.int8)), _as_lists]


class Position(NamedTuple):
    """Where an event belongs. What happens before a day's card, exploration or reflection, belongs to that day."""

    arm: Arm
    day: int
    phase: Phase
    race: str = ""
    sequence: int = 0


@dataclass(frozen=True)
class Header:
    """What a trajectory is a run of. It is the first line of a stored record."""

    archive: str
    """The archive's fingerprint."""
    workflow: str
    days: tuple[int, ...]
    seed: int
    paired: bool
    tariff: dict[str, float]
    limits: dict[str, float | None]
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Read:
    """One paid call of a tool. A call that was refused for lack of allowance is free, and is not recorded."""

    tool: str
    arguments: dict[str, Any]
    cells: int = 0
    repeat: bool = False
    digest: str = ""
    """Of tool, arguments and reply. Empty for a refusal."""
    refusal: str = ""

    @property
    def billed_cells(self) -> int:
        return 0 if self.repeat else self.cells


@dataclass(frozen=True)
class Run:
    """One execution in the sandbox."""

    program: str
    """The digest of its files."""
    race: str
    seed: int
    reads: tuple[Read, ...]
    cpu_microseconds: int
    value: Any
    error: str
    output: str


@dataclass(frozen=True)
class Asked:
    """A priced tool was called at the desk."""

    at: Position
    read: Read
    kind: Literal["asked"] = "asked"


@dataclass(frozen=True)
class Computed:
    at: Position
    code: str
    run: Run
    files: dict[str, Content] | None
    """The workspace afterwards, if it changed."""
    kind: Literal["computed"] = "computed"


@dataclass(frozen=True)
class Saved:
    """A revision was offered, and validated unless the same files had been before."""

    at: Position
    files: dict[str, Content]
    """The whole workspace as offered, notes included."""
    mode: Literal["code", "uniform"]
    program: str
    accepted: bool
    message: str
    findings: tuple[str, ...] = ()
    runs: tuple[Run, ...] = ()
    kind: Literal["saved"] = "saved"


@dataclass(frozen=True)
class Executed:
    """A program ran on a race of the day: sequence 0 is the current version, and 1 the fallback."""

    at: Position
    run: Run
    kind: Literal["executed"] = "executed"


@dataclass(frozen=True)
class Exchanged:
    """One finished call of a model."""

    at: Position
    request: Any
    reply: Any
    input_tokens: int | None = None
    output_tokens: int | None = None
    dollars: float | None = None
    kind: Literal["exchanged"] = "exchanged"

    @property
    def reached_model(self) -> bool:
        """A request that did not fit the context is recorded, but is no model call."""
        return not (isinstance(self.reply, dict) and self.reply.get("fault") == "too_long")


@dataclass(frozen=True, eq=False)
class Sealed:
    """A day's forecasts, as the arrays of a `Forecast`."""

    at: Position
    probabilities: FloatArray
    ranking: FloatArray
    delivery: IntArray
    failures: dict[str, str] = field(default_factory=dict)
    """By race, why its first attempt gave no forecast."""
    kind: Literal["sealed"] = "sealed"


Event = Asked | Computed | Saved | Executed | Exchanged | Sealed


def runs_of(event: Event) -> tuple[Run, ...]:
    if isinstance(event, Saved):
        return event.runs
    return (event.run,) if isinstance(event, Computed | Executed) else ()


def reads_of(event: Event) -> tuple[Read, ...]:
    return (event.read,) if isinstance(event, Asked) else tuple(read for run in runs_of(event) for read in run.reads)
