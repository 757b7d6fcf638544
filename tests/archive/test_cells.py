import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from jockey_env.archive.catalogue import Field
from jockey_env.archive.cells import Speller

FIELDS = [Field("race", "plain"), Field("race", "unheld"), Field("race", "worded", words={2: "two"})]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(st.lists(st.floats(-1e9, 1e9, width=32) | st.integers(-200, 5000) | st.none(), max_size=8))
@example([None, -130, -129, -128.5, -128, -0.5, 0, 2, 2.5, 3, 4095, 4095.5, 4096])
def test_a_reply_shows_each_stored_number_as_it_is(dtype, numbers):
    stored = np.array([numbers, numbers], dtype).T
    values, missing = Speller(FIELDS, np.array([0, 2]), np.zeros(0, int)).spell(stored, True)
    shown = [int(each) if each is not None and each % 1 == 0 else each for each in numbers]
    assert repr(values) == repr([{"plain": x, "unheld": None, "worded": "two" if x == 2 else x} for x in shown])
    assert [list(each) for each in missing] == [["unheld"] if x is not None else list(values[0]) for x in shown]
