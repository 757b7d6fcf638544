import numpy as np

from tests.sources.world.ladder import climb


def test_the_first_ladder_that_a_user_sees_is_in_the_real_order():
    log_gain = climb().log_gain.mean()
    assert log_gain["R0"] == 0
    assert (np.diff(log_gain) > 0).all()
    assert 0.25 <= log_gain["R2"] <= 0.40
