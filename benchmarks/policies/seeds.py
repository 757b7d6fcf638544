"""The randomness that a policy has without asking for a seed."""

import random

import numpy as np


def seed_globally(seed: int) -> None:
    """A policy that draws from the global generators must draw the same when it is run again."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
