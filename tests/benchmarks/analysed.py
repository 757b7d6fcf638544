"""One small study of the toy races, with every kind of trajectory that the analysis must handle."""

import json
from functools import cache

import numpy as np

from jockey_env.benchmarks.study.running import run_study
from tests.scripted_server import Say, ScriptedServer, by_prize, saves

WINDOWS = ["2023-12-23", "2024-01-06"]
MARKUP = "</script><img src=x onerror=\"document.title='run'\"> $x^2$ \\input{a} 100%"
NAME = "=<b>a_b</b> & $1$"
NOISE = {"name": "noise", "use": "tests.benchmarks.analysed:Noise", "isolated": False}


class Noise:
    """Random weights, so that its repeats differ. With `fails`, the first window's second repeat raises on day two."""

    def __init__(self, workflow="forecast", fails=False):
        self.workflow, self._fails = workflow, fails

    def start(self, env):
        self._env, self._days = env.unwrapped, 0

    def act(self, observation, info):
        header, self._days = self._env.results.record.header, self._days + 1
        if self._fails and (header.seed, self._days, str(np.datetime64(header.days[0], "D"))) == (1, 2, WINDOWS[0]):
            raise RuntimeError(MARKUP)
        return self._env.np_random.random(observation["runners"].shape) ** 2


def learner(request):
    """Begins by backing the worst horses, then revises to the best, but fails in some races."""
    if request.body["model"] == "steady" or request.phase == "forecast" or request.results:
        return saves(by_prize(1))(request)
    source = by_prize(-1)
    if request.phase == "reflection":
        check = f'    assert len(context["runner_numbers"]) < 8 or card["day_index"] < 0, {json.dumps(MARKUP)}\n'
        source = by_prize(1).replace("    runners = sdk", "    card = sdk").replace('["runners"]\n', "\n" + check)
        source = source.replace("in runners", 'in card["runners"]')
    return Say(MARKUP, [("save_strategy", {"files": {"strategy.py": source, "NOTES.md": MARKUP}})])


@cache
def toy_study(toy):
    with ScriptedServer(learner) as server:
        served = {"base_url": server.url, "retries": 0}
        policies = [
            {"name": "R0", "repeats": 1},
            {"name": "closing-market", "repeats": 1},
            {"name": NAME, "model": "learner", "workflow": ["program", "adaptive"], **served}
            | {"prices": {"input": 2, "output": 10}},
            {"name": "steady", "model": "steady", "repeats": 1, **served},
            NOISE | {"arguments": {"fails": True}},
            NOISE | {"name": "ranker", "arguments": {"workflow": "ranking"}},
        ]
        settings = {"data": toy, "start": WINDOWS, "days": 3, "repeats": 2, "policy": policies}
        return run_study(settings, toy.with_name("analysed"), jobs=1, progress=False, report=False).folder


def small_study(data, out, *policies, **settings):
    settings = {"data": data, "start": WINDOWS[1], "days": 3, "policy": list(policies), **settings}
    return run_study(settings, out, jobs=1, progress=False, report=False).folder
