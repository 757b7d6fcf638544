"""From the command line's words to a sweep's grid and policies."""

import inspect
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jockey_env.benchmarks.policies.modules import object_named
from jockey_env.benchmarks.policies.names import Named, names_an_object
from jockey_env.benchmarks.sweep.search import STUDY
from jockey_env.errors import InputError

_GROUPED = re.compile(r"(?<![\w.])[1-9]\d{0,2}(,\d{3})+(?!\w)")
"""As in 20,730."""
_PADDED = re.compile(r"\d+,0\d+")
"""As in 1,000 or 0,01: nobody begins a value so."""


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
        for text in given:
            _require_unambiguous(name, text)
    grid = {name: [_value(word) for word in _words(given)] for name, given in texts.items()}
    return {"policy": _words(policies) or ["FV5"]} | grid


def make_policy(policy: str, **settings: Any) -> Any:
    """A reference, or `module:object`, which may be a policy or whatever makes one from the settings."""
    maker = object_named(policy, Path.cwd()) if names_an_object(policy) else None
    if inspect.isroutine(maker) or inspect.isclass(maker):
        try:
            inspect.signature(maker).bind(**settings)
        except TypeError as error:
            if settings:
                raise InputError(f"{policy} cannot be called with {settings}: {error}") from None
        else:
            return maker(**settings)
    return Named(policy, settings).make()


def _require_unambiguous(name: str, text: str) -> None:
    """20,730 may be one number or two. 1,10,100 is three: it cannot be one, and read as three it is in order."""
    values = [value for word in _words([text]) if isinstance(value := _value(word), int | float)]
    in_order = sorted(set(values)) in (values, values[::-1])
    if padded := _PADDED.search(text):
        raise InputError(
            f"commas separate the values of {name}, so write {padded[0]} without its comma, or with a point"
        )
    if (grouped := _GROUPED.search(text)) and (grouped[0] == text.strip() or not in_order):
        one, several = grouped[0].replace(",", ""), text.replace(", ", ",").replace(",", ", ")
        raise InputError(f"in {name}, {grouped[0]} may be one number or several: write {one}, or '{several}'")


def _words(texts: Sequence[str]) -> list[str]:
    return [word.strip() for text in texts for word in text.split(",") if word.strip()]


def _value(word: str) -> Any:
    for kind in (int, float):
        try:
            return kind(word)
        except ValueError:
            continue
    return {"true": True, "false": False, "none": None}.get(word.lower(), word)
