"""Questions about races, for rows in any order. `race` numbers each row's race from 0."""

import numpy as np
import pandas as pd

from jockey_env.arrays import Bools, Ints


def anywhere(race: Ints, marked: Bools) -> Bools:
    """For each row, whether any row of its race is marked."""
    return (np.bincount(race, marked) > 0)[race]


def count_races(race: Ints, marked: Bools) -> int:
    """How many races have a marked row."""
    return len(pd.unique(race[marked]))
