"""What the sandbox is asked to do, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from jockey_env.errors import InputError, OutageError

Files = dict[str, bytes]
Confinement = Literal["landlock", "bubblewrap", "off"]
Serve = Callable[[Any, Any], object]
"""Answers a program's call, given the name and arguments as the program sent them."""


@dataclass(frozen=True)
class Bounds:
    cpu_seconds: float = 120
    wall_seconds: float = 2 * cpu_seconds + 1
    memory_bytes: int = 2 << 30
    output_bytes: int = 1 << 20
    """For what is printed, and for any one message."""
    workspace_bytes: int = 1 << 20


@dataclass(frozen=True)
class Job:
    """Either a call of `module:function(sdk, argument)` in a read-only workspace, or `code` that may write to it."""

    files: Files
    entry: str | None = None
    argument: object = None
    code: str | None = None
    seed: int = 0
    bounds: Bounds = Bounds()


@dataclass(frozen=True)
class Finished:
    value: Any
    error: str
    """Empty if the job succeeded."""
    output: str
    cpu_seconds: float
    files: Files | None = None
    """The workspace that successful `code` left."""


class Unconfined(InputError):
    """This machine cannot confine code."""


class HelperDied(OutageError):
    """The fault is not the program's. The next job starts a new helper."""

    def __init__(self) -> None:
        super().__init__("the sandbox's helper process died; the step can be retried")


class Fault(Exception):
    """The program broke a rule, and its execution fails."""


class Child(Protocol):
    """A process that waits for one job."""

    def send(self, message: bytes, timeout: float) -> bool:
        """False if it would not read the message in time."""

    def receive(self, timeout: float) -> tuple[bytes | None, bytes]:
        """Bytes of frames (empty once it has closed its end, None if there are none yet), and of printed output."""

    def cpu_seconds(self, reported: object = None) -> float:
        """Since it took its job. What the child `reported` is believed only where it cannot be measured."""

    def end(self, wait: bool) -> int | None:
        """Kill it, and if `wait`, give its exit status."""


class Launcher(Protocol):
    def child(self, writable: bool, bounds: Bounds) -> Child: ...

    def close(self) -> None: ...
