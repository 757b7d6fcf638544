"""Making the built-in world on first use, and opening it afterwards, each in a new process as a user would."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from jockey_env.benchmarks.speed.timing import Figure

# The peak that `getrusage` reports would include the parent's, which a child inherits.
_LOCATE = """
from pathlib import Path
from jockey_env.sources.locate import locate
locate(None)
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def measure(scratch: Path) -> Iterator[Figure]:
    seconds, gigabytes = _locate(scratch)
    yield Figure("built-in world: first use, simulation and writer", seconds, "s", at_most=15)
    yield Figure("built-in world: first use, peak memory", gigabytes, "GB", at_most=1.5)
    yield Figure("built-in world: start Python, open and verify the cached one", _locate(scratch)[0], "s")


def _locate(cache: Path) -> tuple[float, float]:
    began = time.perf_counter()
    environment = os.environ | {"JOCKEYBENCH_CACHE": str(cache)}
    done = subprocess.run([sys.executable, "-c", _LOCATE], env=environment, capture_output=True, check=True)
    return time.perf_counter() - began, int(done.stdout) * 1024 / 1e9
