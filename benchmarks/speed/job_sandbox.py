"""A confined execution, beside a fresh interpreter for each race."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jockey_env.baselines.ladder import Reference
from jockey_env.benchmarks.speed.timing import Figure, Race, best_of
from jockey_env.envs.policy import run_episode
from jockey_env.envs.single import JockeyEnv
from jockey_env.sandbox.interpreter import environment

PROGRAM = """
import numpy as np, pandas, scipy.special, sklearn.linear_model

def predict(sdk, context):
    card = sdk.call("card", race_id=context["race_id"])
    form = sdk.call("form", race_id=context["race_id"])
    finishes = [[start["values"]["finish"] or 9 for start in runner["starts"]] or [9] for runner in form["runners"]]
    chances = scipy.special.softmax([-np.log(each).mean() for each in finishes])
    return {"probabilities": {runner["number"]: float(p) for runner, p in zip(card["runners"], chances)}}
"""
_PEER = """
import json, sys, types

def call(name, **arguments):
    print(json.dumps({"call": name, "arguments": arguments}), flush=True)
    return json.loads(input())

print(json.dumps(predict(types.SimpleNamespace(call=call), {"race_id": sys.argv[1]})))
"""
DAYS, PEER_RACES = 10, 8


def measure(scratch: Path) -> Iterator[Race | Figure]:
    env = JockeyEnv(days=DAYS)
    runs = []
    for _ in range(3):
        env.reset(seed=0)
        env.desk.call("save_strategy", files={"strategy.py": PROGRAM})
        began = time.perf_counter()
        races = sum(int((env.step("")[-1]["delivery"] == "predictor").sum()) for _ in range(DAYS))
        runs.append((time.perf_counter() - began) / races)
    ours = env.desk.call("submissions", day=0)["submissions"][:PEER_RACES]

    served = JockeyEnv("forecast")
    served.reset(seed=0)

    def fresh_interpreters() -> None:
        for sealed in ours:
            theirs = _in_fresh_interpreter(served, sealed["race_id"])
            np.testing.assert_allclose(list(theirs.values()), list(sealed["probabilities"].values()))

    peer = best_of(fresh_interpreters, 2) / PEER_RACES
    yield Race("a confined execution that reads card and form", "a fresh interpreter", min(runs), peer, target=100)
    env.close()

    def trajectory() -> None:
        with JockeyEnv() as whole:
            run_episode(whole, Reference("R2"), seed=0)

    yield Figure("a ten-day R2 trajectory, the sandbox's start included", best_of(trajectory, 2), "s")


def _in_fresh_interpreter(served: JockeyEnv, race_id: str) -> dict[str, float]:
    command = [sys.executable, "-c", PROGRAM + _PEER, race_id]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment(), text=True
    ) as child:
        assert child.stdout is not None
        while "call" in (message := json.loads(child.stdout.readline())):
            print(json.dumps(served.desk.call(message["call"], **message["arguments"])), file=child.stdin, flush=True)
    return dict(message["probabilities"])
