"""Scores without the luck of the result, on a simulated world whose true win probabilities are known."""

import numpy as np

from jockey_env.archive.store import Archive
from jockey_env.archive.withheld import withheld_on
from jockey_env.arrays import Bools, Floats
from jockey_env.protocol.scoring import log_gain, total

TRUTH = "true_probability"


def has_truth(archive: Archive) -> bool:
    return TRUTH in archive.manifest.withheld


def truth_on(archive: Archive, day: int) -> Floats:
    return withheld_on(archive, TRUTH, day)


def expected_log_gain(probabilities: Floats, truth: Floats, starters: Bools, smoothing: float) -> Floats:
    """(..., R): the log gain of each possible winner, weighted by its true chance."""
    mass, n = total(probabilities, starters)[..., None], starters.sum(axis=-1, keepdims=True)
    return total(truth * log_gain(np.where(starters, probabilities, 0), mass, n, smoothing), starters)


def regret(probabilities: Floats, truth: Floats, starters: Bools, smoothing: float) -> Floats:
    """How far the expected log gain falls short of the truth's own."""
    best = expected_log_gain(truth, truth, starters, smoothing)
    return best - expected_log_gain(probabilities, truth, starters, smoothing)
