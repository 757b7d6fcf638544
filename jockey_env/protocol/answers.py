"""One race's forecast as a program or a model gives it: checked, and turned into arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jockey_env.arrays import Bools, Floats
from jockey_env.protocol.forecast import Delivery, Forecast


class BadForecast(ValueError):
    """The answer is not a forecast of this race. A forecaster may raise it too; the race then falls back."""


@dataclass(frozen=True)
class Answer:
    """Each runs by runner number. What was not given is None."""

    probabilities: tuple[float, ...] | None
    ranks: tuple[int, ...] | None

    @property
    def flat(self) -> bool:
        return self.probabilities is not None and len(set(self.probabilities)) == 1


def parse(value: object, numbers: Sequence[str], tolerance: float) -> Answer:
    given: Mapping[str, Any] = value if isinstance(value, Mapping) else {}
    ranking, probabilities = given.get("ranking"), given.get("probabilities")
    if ranking is None and probabilities is None:
        raise BadForecast("the forecast must be a dict with `ranking` and `probabilities`")
    return Answer(
        None if probabilities is None else _probabilities(probabilities, numbers, tolerance),
        None if ranking is None else _ranks(ranking, numbers),
    )


def assemble(answers: Sequence[Answer | Delivery], runners: Bools, lots: Floats) -> Forecast:
    """A day's forecast. A race that has a delivery class in place of an answer is uniform."""
    counts = runners.sum(axis=1)
    uniform = runners / np.maximum(counts, 1)[:, None]
    forecast = Forecast(uniform, lots.copy(), np.zeros(len(runners), np.int8))
    for race, (answer, count) in enumerate(zip(answers, counts, strict=False)):
        if isinstance(answer, Delivery):
            forecast.delivery[race] = answer
            continue
        forecast.delivery[race] = Delivery.silent_uniform if answer.flat else Delivery.predictor
        forecast.probabilities[race, :count] = answer.probabilities or 0
        if answer.ranks:
            forecast.ranking[race, :count] = count - np.array(answer.ranks)
        elif not answer.flat:
            forecast.ranking[race] = forecast.probabilities[race]
    return forecast


def _ranks(ranking: object, numbers: Sequence[str]) -> tuple[int, ...]:
    if not isinstance(ranking, list | tuple) or not _names_each_once(ranking, numbers):
        raise BadForecast(f"`ranking` must list each of {list(numbers)} once")
    return tuple(map(ranking.index, numbers))


def _probabilities(probabilities: object, numbers: Sequence[str], tolerance: float) -> tuple[float, ...]:
    if not isinstance(probabilities, Mapping) or not _names_each_once(list(probabilities), numbers):
        raise BadForecast(f"`probabilities` must be a dict with exactly the keys {list(numbers)}")
    values: list[Any] = [probabilities[number] for number in numbers]
    if not all(
        isinstance(value, int | float | np.floating | np.integer) and not isinstance(value, bool) and 0 <= value <= 1
        for value in values
    ):
        raise BadForecast("each probability must be a number from 0 to 1, and not NaN")
    if abs(sum(values) - 1) > tolerance + 1e-9:
        raise BadForecast(f"the probabilities sum to {sum(values):.4f}, not to 1 within {tolerance:g}")
    return tuple(map(float, values))


def _names_each_once(names: Sequence[object], numbers: Sequence[str]) -> bool:
    return all(isinstance(name, str) for name in names) and sorted(map(str, names)) == list(numbers)
