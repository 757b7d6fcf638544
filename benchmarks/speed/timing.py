"""What every job of the speed benchmark shares."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(os.environ.get("JOCKEYBENCH_SHARED", "../shared"))


@dataclass(frozen=True)
class Race:
    """One job, done by us and by a peer in the same run, with the same answer."""

    job: str
    peer: str
    our_seconds: float
    peer_seconds: float
    target: float | None = None
    """The least ratio of the peer's time to ours."""


@dataclass(frozen=True)
class Figure:
    """A measurement that has no peer."""

    job: str
    value: float
    unit: str
    at_most: float | None = None


def best_of(work: Callable[[], object], repeats: int = 5) -> float:
    """The least of several wall times, which is the one least disturbed by the rest of the machine."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)
