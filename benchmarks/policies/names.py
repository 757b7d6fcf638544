"""From a policy's name on the command line to the policy, and the environment that suits it."""

import copy
import hashlib
import importlib
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from jockey_env import env_id
from jockey_env.baselines.ladder import NAMES, Reference
from jockey_env.baselines.programs import Strategy
from jockey_env.benchmarks.policies.modules import forget_imports, import_from
from jockey_env.benchmarks.policies.provenance import code_digest, is_ours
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
_importing = threading.RLock()
_used: set[str] = set()
"""The modules that this process has taken a policy from."""


@dataclass(frozen=True)
class Named:
    """How to make a reference, a `strategy.py` or a `module:object` afresh, in any process."""

    use: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    folder: Path = field(default_factory=Path.cwd)
    """Where the file or the module may lie."""

    def make(self, workflow: str | None = None) -> Any:
        policy = policy_named(self.use, self.folder, self.arguments)
        if self.use.endswith(".py") and workflow == "adaptive":
            policy.workflow = workflow
        return policy

    def definition(self) -> dict[str, Any]:
        """What decides its behaviour. A file counts by its text, wherever it lies."""
        if self.use.endswith(".py"):
            return {"source": hashlib.sha256(_program(self.folder / self.use).encode()).hexdigest()[:32]}
        if ":" not in self.use:
            return {"use": _reference(self.use), "arguments": dict(self.arguments)}
        with _importing:
            source = code_digest(self.use, object_named(self.use, self.folder))
        return {"use": self.use, "arguments": dict(self.arguments), "source": source}


@dataclass(frozen=True)
class Prompted:
    """How to make a model's agent. It holds the name of the key's variable, never the key."""

    model: "Model"

    def make(self, workflow: str | None = None) -> Any:
        if (workflow := workflow or "program") not in _AGENTS:
            raise InputError(f"a model's workflow must be program or adaptive, not {workflow!r}")
        self.model.check_key()
        return getattr(importlib.import_module("jockey_env.agents"), _AGENTS[workflow])(self.model)

    def definition(self) -> dict[str, Any]:
        """Keys, prices, caps and patience change no reply, so a study can go on with others."""
        given = self.model.model_dump(mode="json", exclude=_FREE_SETTINGS)
        return given | {"base_url": self.model.url.rstrip("/"), "api": self.model.chosen_api}


Recipe = Named | Prompted


def policy_named(name: str, folder: Path | None = None, arguments: Mapping[str, Any] | None = None) -> Any:
    """A fresh policy: a reference, a `strategy.py`, or `module:object`. A class or reference gets the `arguments`."""
    folder, arguments = folder or Path.cwd(), arguments or {}
    if ":" in name and not name.endswith(".py"):
        maker = _unused(name, folder)
        if isinstance(maker, type):
            return _called(name, maker, arguments)
        policy = maker
    elif name.endswith(".py"):
        policy = Strategy({STRATEGY: _program(folder / name)}, name)
    else:
        return _called(name, lambda **given: Reference(_reference(name), **given), arguments)
    if arguments:
        raise InputError(f"{name} takes no arguments: only a reference or a class does")
    return policy


def object_named(name: str, folder: Path | None = None) -> Any:
    """What `module:object` names. The module may lie in `folder`, or in the current one."""
    module, _, attribute = name.partition(":")
    if module.endswith(".py"):
        raise InputError(f"name the module without .py, as in {Path(module).stem}:{attribute}")
    try:
        import_from(folder or Path.cwd(), module)
        return load(name)
    except InputError:
        raise
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(f"cannot load {attribute!r} from the module {module!r}: {error}") from error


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


def _unused(name: str, folder: Path) -> Any:
    """The object, with nothing that an earlier trajectory left in it or in its modules' variables."""
    module = name.partition(":")[0]
    with _importing:
        forget_imports()
        if module in _used and module != "__main__" and not is_ours(module):
            sys.modules.pop(module, None)
        found = object_named(name, folder)
        _used.add(module)
    try:
        # An instance may come from an installed module, which is not run again.
        return copy.deepcopy(found)
    except TypeError:
        return found


def _called(name: str, maker: Any, arguments: Mapping[str, Any]) -> Any:
    try:
        return maker(**arguments)
    except TypeError as error:
        raise InputError(f"cannot make {name} with the arguments {dict(arguments)}: {error}") from error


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
