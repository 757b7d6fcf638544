import json

from hypothesis import given, settings
from hypothesis import strategies as st

from jockey_env.agents.abridging import abridged, excerpt
from jockey_env.agents.prompts import shown

values = st.recursive(
    st.none() | st.integers(-999, 999) | st.text("aあ\n", max_size=400),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text("a1", max_size=4), inner, max_size=8),
    max_leaves=20,
)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(values, st.integers(10, 600))
def test_an_abridgement_fits(value, most):
    assert len(json.dumps(abridged(value, most), ensure_ascii=False, separators=(",", ":"))) <= most


def test_nulls_go_before_any_value_does():
    start = {"finish": 3, "path": None, "missing": {"path": "absent", "going": "not_released"}}
    assert abridged([start] * 9, 500) == [{"finish": 3, "missing": {"going": "not_released"}}] * 9


def test_each_cut_says_how_much_it_took():
    assert abridged(list(range(100)), 22) == [0, 1, 2, "... 97 more"]
    assert abridged({f"0{number}": 1 for number in range(1, 10)}, 32) == {"01": 1, "02": 1, "...": "7 more"}
    assert excerpt("abcdefghij", 4) == "ab\n... 6 characters left out ...\nij"


def test_a_compute_that_printed_too_much_shows_its_last_line_and_its_result():
    reply = json.loads(shown({"output": "step\n" * 100_000 + "loss 2.1", "result": {"w": [1, 2]}}, 1000))
    assert reply["output"].endswith("loss 2.1")
    assert reply["result"] == {"w": [1, 2]}
