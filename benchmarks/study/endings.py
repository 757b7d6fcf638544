"""How a task ended, and whose fault it was if it failed."""

import traceback
from dataclasses import dataclass, field
from typing import Any

from jockey_env.benchmarks.policies.faults import own_fault
from jockey_env.errors import InputError, JockeyError


@dataclass(frozen=True)
class Ended:
    """A task's figures, or why it has none. It is plain data, because not every exception can be sent back."""

    figures: dict[str, Any] = field(default_factory=dict)
    cause: str = ""
    """One line, unless it quotes a program."""
    trace: str = ""
    mistake: bool = False
    """Whether the cause lies in what the user gave."""

    @property
    def in_full(self) -> str:
        return f"{self.cause}\n\n{self.trace}".rstrip()

    @classmethod
    def by(cls, error: BaseException, days_run: int) -> "Ended":
        when = f"after {days_run} race day{'s' * (days_run != 1)}, " * bool(days_run)
        if isinstance(error, InputError):
            return cls(cause=f"{when}{error}", mistake=True)
        if isinstance(error, JockeyError):
            return cls(cause=str(error) or repr(error))
        fault, trace = own_fault(error), "".join(traceback.format_exception(error))
        passing = isinstance(error, MemoryError | ConnectionError | TimeoutError)
        line = fault or f"{type(error).__name__}: {error}"
        return cls(cause=f"{when}{line}", trace=trace, mistake=bool(fault) and not passing)
