"""What one race says about each of its runners. More is better, and NaN is unknown."""

import numpy as np
from scipy.special import ndtri

from jockey_env.archive.codes import DIRT, JUMPS, TURF
from jockey_env.arrays import Floats
from jockey_env.baselines.racedays import Day, Named

USUAL_FIELD = 12


def placings(day: Day) -> Named:
    """From the result. `score` is the finish as a normal score; `won` is net of chance."""
    finish, races = day["finish"], day.races
    size = np.fmax(races.total(day.ran.astype(float)), races.spread(np.fmax.reduceat(finish, races.first)))
    # A result without a card may list only a few of its field.
    size = np.maximum(size, np.where(day["scheduled"], 1, USUAL_FIELD))
    place = np.where(day.ran, np.fmin(finish, size), np.nan)
    return {
        "size": size,
        "score": -ndtri((finish - 0.375) / (size + 0.25)),
        "log_finish": np.log(place),
        "won": (place == 1) - 1 / size,
    }


def running(day: Day, size: Floats) -> Named:
    """From the review. `margin`, `late` (the last 600 m) and `early` (the rest) are against the field's mean."""
    races, surface, winner = day.races, day["start_surface"], day["finish"] == 1

    def against_field(values: Floats) -> Floats:
        return np.where(np.isnan(values), np.nan, races.centred(values))

    seconds = np.where(day["finish"] > 0, np.abs(day["margin_tenths_sec"]) / 10, np.nan)
    miles = np.where(day["start_distance"] > 0, day["start_distance"] / 1600, 1)
    usual_seconds = np.sqrt(miles) * np.select([surface == TURF, surface == DIRT, surface == JUMPS], [0.7, 1, 1.8], 0.8)
    # A winner's margin is its lead. Beaten horses are eased, so a second counts for less the further back it is.
    effort = np.arcsinh(np.where(winner, seconds, -seconds) / usual_seconds)
    late = day["last3f_tenths_sec"] / 10
    early = np.where(surface == JUMPS, np.nan, ~winner * seconds - late)
    return {
        "effort": effort,
        "margin": against_field(effort),
        "late": -np.arcsinh(against_field(late)),
        "late_of_best": -np.arcsinh((late - races.spread(np.fmin.reduceat(late, races.first))) / 0.7),
        "early": -np.arcsinh(against_field(early)),
        "front": 1 - ((day["corner4_rank"] - 1) / np.maximum(size - 1, 1)).clip(0, 1),
    }
