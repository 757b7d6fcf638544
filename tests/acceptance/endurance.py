"""Long use, measured in a process that has done nothing else: `python -m tests.acceptance.endurance USE DIR COUNT`.

In a test worker, the free heap of earlier tests would absorb a small leak.
"""

import gc
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

from jockey_env.sandbox.host import Sandbox
from jockey_env.wrappers import FlatSettlement, FrozenPair, KellySettlement, Ledger
from tests.programs import BY_PRIZE, make


def steps(archive):
    code = FrozenPair(make(archive, days=5))
    arrays = Ledger(KellySettlement(FlatSettlement(make(archive, "forecast", days=5))))
    while True:
        for env, action in [(code, BY_PRIZE), *[(arrays, np.ones((4, 8)).cumsum(axis=1))] * 19]:
            env.reset()
            for _ in range(5):
                yield env.step(action)


def environments(archive):
    while True:
        with make(archive) as env:
            env.reset()
            assert env.unwrapped.desk.call("compute", code="result = 1")["result"] == 1
        yield env


def hoarded_steps(archive):
    kept = []
    for step in steps(archive):
        kept.append(step)
        yield


def footprint():
    gc.collect()
    process = psutil.Process()
    running = process.children(recursive=True)
    (helper,) = process.children()
    return Counter(
        processes=len(running),
        descriptors=process.num_fds(),
        threads=process.num_threads(),
        files=len(list(Path(tempfile.gettempdir()).rglob("*"))),
        objects=len(gc.get_objects()),
        kilobytes=process.memory_info().rss >> 10,
        helper_kilobytes=helper.memory_info().rss >> 10,
    )


def growth(uses, count):
    def footprint_after(count):
        for _ in range(count):
            next(uses)
        return footprint()

    before = footprint_after(count // 10)
    return footprint_after(count) - before


if __name__ == "__main__":
    use, archive, count = sys.argv[1:]
    one_helper = Sandbox.shared("auto")
    print(json.dumps(growth(globals()[use](archive), int(count))))
