import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jockey_env.baselines.tallies import Record, Register, Tallies


@given(st.lists(st.lists(st.integers(-9, 9) | st.integers(-(2**63), 2**63 - 1), max_size=60), max_size=8))
def test_each_key_keeps_a_place_of_its_own(batches):
    register, seen = Register(), {}
    for keys in batches:
        for key, place in zip(keys, register.places(np.array(keys, np.int64)), strict=True):
            assert seen.setdefault(key, place) == place
    assert sorted(seen.values()) == list(range(len(register)))


def test_a_record_fades_and_is_drawn_to_zero():
    tallies = Tallies([Record(("who",), memory_days=10 / np.log(2), prior_runs=3)], measures=1)
    places = tallies.places({"who": np.array([7.0, 7.0, 7.0, np.nan])}.get)
    tallies.add(places, -5, [np.array([2, 6, np.nan, 1])])
    runs, means = tallies.read(places, 5)[0]
    assert runs == pytest.approx([1, 1, 1, 0.5])
    assert means == pytest.approx([4 / 4, 4 / 4, 4 / 4, 0.5 / 3.5])
