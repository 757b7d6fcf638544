"""From a policy's name on the command line to the policy, and the environment that suits it."""

import copy
import hashlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from jockey_env import env_id
from jockey_env.baselines.ladder import NAMES, Reference
from jockey_env.baselines.programs import Strategy
from jockey_env.benchmarks.policies.faults import own_fault
from jockey_env.benchmarks.policies.modules import importing_from, object_named
from jockey_env.benchmarks.policies.provenance import code_digest
from jockey_env.errors import InputError
from jockey_env.lazy import load
from jockey_env.protocol.program import STRATEGY

if TYPE_CHECKING:
    from jockey_env.agents.settings import Model

_AGENTS = {"program": "ProgramAgent", "adaptive": "AdaptiveAgent"}
_FREE_SETTINGS = {
    "api_key_env",
    "prices",
    "max_dollars",
    "concurrency",
    "timeout_seconds",
    "retries",
    "backoff_seconds",
}


@dataclass(frozen=True)
class Named:
    """How to make a reference, a `strategy.py` or a `module:object` afresh, in any process."""

    use: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    folder: Path = field(default_factory=Path.cwd)
    """Where the file or the module may lie."""

    def at_hand(self) -> AbstractContextManager[None]:
        """Within it the policy can be defined, made and run."""
        return importing_from(self.folder, self.use) if names_an_object(self.use) else nullcontext()

    def make(self, workflow: str | None = None) -> Any:
        """A class or a reference gets the `arguments`."""
        if self.use.endswith(".py"):
            policy = Strategy({STRATEGY: _program(self.folder / self.use)}, self.use)
            if workflow == "adaptive":
                policy.workflow = workflow
        elif not names_an_object(self.use):
            return self._called(partial(Reference, _reference(self.use)))
        elif isinstance(found := object_named(self.use, self.folder), type):
            return self._called(found)
        else:
            policy = _unused(found)
        if self.arguments:
            raise InputError(f"{self.use} takes no arguments: only a reference or a class does")
        return policy

    def definition(self) -> dict[str, Any]:
        """What decides its behaviour. A file counts by its text, wherever it lies."""
        if self.use.endswith(".py"):
            return {"source": hashlib.sha256(_program(self.folder / self.use).encode()).hexdigest()[:32]}
        if not names_an_object(self.use):
            return {"use": _reference(self.use), "arguments": dict(self.arguments)}
        source = code_digest(self.use, object_named(self.use, self.folder))
        return {"use": self.use, "arguments": dict(self.arguments), "source": source}

    def _called(self, maker: Callable[..., Any]) -> Any:
        try:
            return maker(**self.arguments)
        except TypeError as error:
            cause = own_fault(error) or error
            raise InputError(f"cannot make {self.use} with the arguments {dict(self.arguments)}: {cause}") from error


@dataclass(frozen=True)
class Prompted:
    """How to make a model's agent. It holds the name of the key's variable, never the key."""

    model: "Model"

    def at_hand(self) -> AbstractContextManager[None]:
        return nullcontext()

    def make(self, workflow: str | None = None) -> Any:
        if (workflow := workflow or "program") not in _AGENTS:
            raise InputError(f"a model's workflow must be program or adaptive, not {workflow!r}")
        self.model.check_key()
        return load(f"jockey_env.agents:{_AGENTS[workflow]}")(self.model)

    def definition(self) -> dict[str, Any]:
        """Keys, prices, caps and patience change no reply, so a study can go on with others."""
        given = self.model.model_dump(mode="json", exclude=_FREE_SETTINGS)
        return given | {"base_url": self.model.url.rstrip("/"), "api": self.model.chosen_api}


Recipe = Named | Prompted


def names_an_object(use: str) -> bool:
    """Whether it is `module:object`, and so the user's own code, which runs outside the sandbox."""
    return ":" in use and not use.endswith(".py")


def env_for(policy: object, workflow: str | None = None, **settings: Any) -> gym.Env[Any, Any]:
    if (forecaster := getattr(policy, "forecaster", None)) is not None:
        settings["forecaster"] = forecaster
    return gym.make(env_id(workflow_of(policy, workflow)), disable_env_checker=True, **settings)


def workflow_of(policy: object, asked: str | None = None) -> str:
    """A policy that names no workflow is taken to give Forecast weights, unless another is asked for."""
    own = getattr(policy, "workflow", None)
    workflow = asked or own or "forecast"
    if env_id(workflow) not in gym.registry or not workflow.islower():
        raise InputError(f"a policy's workflow must be program, adaptive, forecast or ranking, not {workflow!r}")
    if own not in (None, workflow):
        raise InputError(f"it is a {own} policy, and cannot run in the workflow {workflow}")
    return workflow


def _unused(instance: Any) -> Any:
    """A copy, where one can be made, since an installed module is imported only once in a process."""
    try:
        return copy.deepcopy(instance)
    except TypeError:
        return instance


def _reference(name: str) -> str:
    known = {each.lower(): each for each in NAMES}
    if name.lower() not in known:
        raise InputError(f"no policy {name!r}: name one of {', '.join(NAMES)}, a strategy.py, or module:object")
    return known[name.lower()]


def _program(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read the program {path}: {error}") from error
