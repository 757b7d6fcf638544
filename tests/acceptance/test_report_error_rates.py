"""Studies of 28 configurations, 10 days and 324 races in which revision gains nothing."""

import numpy as np
import pandas as pd
import pytest

from jockey_env.benchmarks.analysis import estimate, holm

pytestmark = pytest.mark.acceptance
STUDIES, FAMILY = 600, 28
DAY = np.repeat(np.arange(10), [24, 24, 24, 36, 36, 36, 36, 36, 36, 36])


def family_wise_errors(run_sd, repeats):
    """The share of studies with any discovery, by the day-clustered test and by the wide one."""
    rng, found = np.random.default_rng(0), []
    race, repeat = np.tile(np.arange(len(DAY)), repeats), np.repeat(np.arange(repeats), len(DAY))
    for _ in range(STUDIES):
        gains = (
            rng.normal(0, 0.01, (10, FAMILY))[DAY[race]]
            + rng.normal(0, 0.1, (len(DAY), FAMILY))[race]
            + rng.normal(0, 0.1, (len(race), FAMILY))
            + rng.normal(0, run_sd, (repeats, FAMILY))[repeat]
        )
        races = pd.DataFrame(gains).assign(date=DAY[race], race_id=race, repeat=repeat)
        tests = [estimate(races, each) for each in range(FAMILY)]
        found.append([holm([getattr(each, name) for each in tests]).min() < 0.05 for name in ("p", "wide_p")])
    print(f"run SD {run_sd}, {repeats} repeats: {np.mean(found, axis=0)}")
    return np.mean(found, axis=0)


def test_the_day_clustered_test_errs_in_about_one_study_in_twenty():
    narrow, wide = family_wise_errors(run_sd=0, repeats=5)
    assert 0.025 < narrow < 0.08
    assert wide <= narrow


@pytest.mark.parametrize(("run_sd", "repeats"), [(0.02, 5), (0.1, 5), (0.05, 2)])
def test_only_the_wide_test_holds_its_level_when_runs_differ_at_random(run_sd, repeats):
    narrow, wide = family_wise_errors(run_sd, repeats)
    assert narrow > 0.4
    assert 0.01 < wide < 0.075
