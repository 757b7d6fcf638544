"""Policies that pay the tariff: a hand-written program, and the references R0 to R3."""

import json
import warnings
from collections.abc import Mapping
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from jockey_env.archive.cards import Observation
from jockey_env.archive.store import started
from jockey_env.baselines import logit
from jockey_env.baselines.reference_features import design
from jockey_env.envs.policy import Policy
from jockey_env.errors import InputError
from jockey_env.protocol.desk import Desk
from jockey_env.protocol.program import STRATEGY

TRAINING_RACES = 87
RIDGE = 5.0

_IMPORTS = (
    "\nA program can import only NumPy, SciPy, pandas, scikit-learn and its own files, which `Strategy` takes as a "
    "dict. A file that holds a policy, with `act`, is no program: name it as module:Class"
)
_STRATEGY = """import json

import numpy as np
from logit import softmax
from reference_features import design


def predict(sdk, context):
    with open("model.json") as file:
        model = json.load(file)
    level, race = model["level"], {"race_id": context["race_id"]}
    card = sdk.call("card", **race)
    form = sdk.call("form", k=5, **race) if level >= 2 else None
    connections = sdk.call("connections", **race) if level >= 3 else None
    utilities = design(card, form, connections) @ np.array(model["weights"])
    probabilities = softmax(utilities, np.zeros(len(utilities), int))
    numbers = context["runner_numbers"]
    return {
        "ranking": [numbers[slot] for slot in np.argsort(-probabilities, kind="stable")],
        "probabilities": dict(zip(numbers, probabilities.tolist())),
    }
"""


class Strategy(Policy):
    """Saves the given files in exploration, and never revises. A program that is rejected raises `InputError`."""

    access = "priced"

    def __init__(
        self, files: Mapping[str, str] | str | Path, name: str | None = None, workflow: str = "program"
    ) -> None:
        """`files` maps names to text, or is the path of a `strategy.py`."""
        self.workflow = workflow
        self.name = name or ("strategy" if isinstance(files, Mapping) else str(files))
        try:
            self._files = dict(files) if isinstance(files, Mapping) else {STRATEGY: Path(files).read_text("utf-8-sig")}
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot read the program {files}: {error}") from error

    def start(self, env: gym.Env[Any, Any]) -> None:
        super().start(env)
        if files := self.write(self.env.desk):
            reply = self.env.desk.call("save_strategy", files=files)
            if not reply.get("accepted"):
                message = reply.get("message") or reply["error"]
                raise InputError(f"{self.name} was {message.rstrip()}{_IMPORTS * ('No module named' in message)}")

    def write(self, desk: Desk) -> dict[str, str]:
        return self._files

    def act(self, observation: Observation, info: dict[str, Any]) -> str:
        return ""


class Fitted(Strategy):
    """R1 to R3: a conditional logit, fitted once on races bought one page each. R0 saves nothing."""

    def __init__(self, name: str, training_races: int = TRAINING_RACES, ridge: float = RIDGE) -> None:
        super().__init__({}, name)
        self._level, self._training_races, self._ridge = int(name[1]), training_races, ridge

    def write(self, desk: Desk) -> dict[str, str]:
        if not self._level:
            return {}
        if not (races := self._buy_races(desk)):
            warnings.warn(f"{self.name} has no reviewed race to learn from, so it saves no program", stacklevel=1)
            return {}
        features, won = zip(*races, strict=True)
        groups = np.repeat(np.arange(len(won)), [len(each) for each in won])
        weights = logit.fit(np.concatenate(features), np.concatenate(won), groups, ridge=self._ridge)
        # Rounding keeps the files the same on machines whose arithmetic differs in the last digits.
        model = {"level": self._level, "weights": (weights.round(6) + 0.0).tolist()}
        sources = package_files("jockey_env.baselines")
        files = {name: (sources / name).read_text("utf-8") for name in ("logit.py", "reference_features.py")}
        files |= {STRATEGY: _STRATEGY, "model.json": json.dumps(model)}
        desk.vouch(files)
        return files

    def _buy_races(self, desk: Desk) -> list[tuple[Any, Any]]:
        def buy(tool: str, **arguments: Any) -> dict[str, Any]:
            if "error" in (reply := desk.call(tool, **arguments)):
                raise InputError(
                    f"{self.name} cannot buy its {self._training_races} training races ({reply['error']}): "
                    "raise the exploration's limits, or lower training_races"
                )
            return reply

        races, cursor = [], None
        for _ in range(self._training_races):
            page = buy("history", limit=1, scope="support", cursor=cursor, include_form=5 * (self._level >= 2))
            for example in page["examples"]:
                card, labels = example["card"], example["labels"]
                connections = buy("connections", race_id=card["race_id"]) if self._level >= 3 else None
                results = [labels[runner["number"]] for runner in card["runners"]] if labels else []
                if (won := np.array([each["finish"] == 1 for each in results], float)).any():
                    ran = started(np.array([each["abnormal"] for each in results], float))
                    races.append((design(card, example.get("form"), connections)[ran], won[ran]))
            if not (cursor := page["next_cursor"]):
                break
        return races
