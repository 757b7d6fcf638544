"""Observation and action spaces."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from jockey_env.archive.catalogue import IDENTITIES


def observation_space(shape: tuple[int, int], columns: int) -> spaces.Space[Any]:
    largest = np.finfo(np.float32).max
    return spaces.Dict(
        {
            "cards": spaces.Box(-largest, largest, (*shape, columns), np.float32),
            "known": spaces.Box(0, 1, (*shape, columns), np.bool_),
            "runners": spaces.Box(0, 1, shape, np.bool_),
            "ids": spaces.Box(0, np.iinfo(np.int64).max, (*shape, len(IDENTITIES)), np.int64),
        }
    )


def batched(space: spaces.Space[Any], count: int) -> spaces.Space[Any]:
    """Equal to Gymnasium's `batch_space`, whose bounds in full would take 160 MB for 256 observations."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({name: batched(each, count) for name, each in space.items()})
    box: Any = copy.deepcopy(space)
    box._shape = (count, *box.shape)
    for bound in ("low", "high", "bounded_below", "bounded_above"):
        setattr(box, bound, np.broadcast_to(getattr(box, bound), box.shape))
    return box


class Source(spaces.Text):
    """Any text, or a dict of file name to text. `Text` itself admits only its charset, which here serves to sample."""

    def __init__(self) -> None:
        super().__init__(max_length=32, min_length=0)

    def contains(self, x: Any) -> bool:
        if isinstance(x, Mapping):
            return all(isinstance(name, str) and isinstance(text, str | None) for name, text in x.items())
        return isinstance(x, str)

    def __repr__(self) -> str:
        return "Source()"
