"""From a policy's name on the command line to the policy, and the environment that suits it."""

import importlib
import sys
from pathlib import Path
from typing import Any

import gymnasium as gym

from jockey_env import env_id
from jockey_env.baselines.ladder import NAMES, Reference
from jockey_env.baselines.programs import Strategy
from jockey_env.errors import InputError
from jockey_env.lazy import load


def policy_named(name: str) -> Any:
    """A fresh policy: a reference, a `strategy.py`, or `module:object`, where a class is called without arguments."""
    if name.endswith(".py"):
        return Strategy(name)
    if ":" not in name:
        known = {each.lower(): each for each in NAMES}
        if name.lower() not in known:
            raise InputError(f"no policy {name!r}: name one of {', '.join(NAMES)}, a strategy.py, or module:object")
        return Reference(known[name.lower()])
    found = object_named(name)
    return found() if isinstance(found, type) else found


def object_named(name: str) -> Any:
    """What `module:object` names. The module may lie in the current folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    module, _, attribute = name.partition(":")
    try:
        importlib.import_module(module)
        return load(name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"cannot load {attribute!r} from the module {module!r}: {error}") from error


def env_for(policy: object, **settings: Any) -> gym.Env[Any, Any]:
    """A policy that names no workflow is taken to give Forecast weights."""
    workflow = getattr(policy, "workflow", None) or "forecast"
    if env_id(workflow) not in gym.registry:
        raise InputError(f"a policy's workflow must be program, adaptive, forecast or ranking, not {workflow!r}")
    if (forecaster := getattr(policy, "forecaster", None)) is not None:
        settings["forecaster"] = forecaster
    return gym.make(env_id(workflow), disable_env_checker=True, **settings)
