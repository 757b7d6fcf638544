"""From the command line's words to a sweep's grid and policies."""

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jockey_env.benchmarks.policies.names import object_named, policy_named
from jockey_env.benchmarks.sweep.search import STUDY
from jockey_env.errors import InputError


def grid_of(
    policies: Sequence[str], named: Mapping[str, Sequence[str] | None], others: Sequence[str]
) -> dict[str, Any]:
    """`named` and `others`, as NAME=VALUES, hold values with commas between them."""
    texts = {name: list(given) for name, given in named.items() if given}
    for other in others:
        name, equals, values = other.partition("=")
        if not (name := name.strip().replace("-", "_")).isidentifier() or not equals or name == "policy":
            raise InputError(f"--set takes a setting as NAME=VALUE,VALUE, not {other!r}")
        texts.setdefault(name, []).append(values)
    if not policies and not texts:
        return STUDY
    for name, given in texts.items():
        # Read as a list, 1,000 would be 1 and 0.
        if grouped := re.search(r"\d+,0\d\d\b", " ".join(given)):
            raise InputError(f"commas separate the values of {name}, so write {grouped[0]} without its comma")
    grid = {name: [_value(word) for word in _words(given)] for name, given in texts.items()}
    return {"policy": _words(policies) or ["FV5"]} | grid


def make_policy(policy: str, **settings: Any) -> Any:
    """A reference, or `module:object`, which may be a policy or whatever makes one from the settings."""
    maker = object_named(policy) if ":" in policy else None
    if inspect.isroutine(maker) or inspect.isclass(maker):
        try:
            inspect.signature(maker).bind(**settings)
        except TypeError as error:
            if settings:
                raise InputError(f"{policy} cannot be called with {settings}: {error}") from None
        else:
            return maker(**settings)
    return policy_named(policy, arguments=settings)


def _words(texts: Sequence[str]) -> list[str]:
    return [word.strip() for text in texts for word in text.split(",") if word.strip()]


def _value(word: str) -> Any:
    for kind in (int, float):
        try:
            return kind(word)
        except ValueError:
            continue
    return {"true": True, "false": False, "none": None}.get(word.lower(), word)
