import pandas as pd
import pytest

from jockey_env import InputError, Policy, run_episode
from jockey_env.baselines import Reference
from jockey_env.wrappers import FlatSettlement, FrozenPair, KellySettlement, Ledger
from tests.programs import BY_NUMBER, BY_PRIZE, make, program


class Scripted(Policy):
    """Buys a page in each phase, and saves these sources in turn."""

    def __init__(self, *sources):
        self.sources = list(sources)

    def act(self, observation, info):
        self.env.desk.call("history", limit=1)
        return self.sources.pop(0)


@pytest.mark.parametrize("source", [BY_PRIZE, program("import os", "1 + os.urandom(1)[0]"), ""])
def test_the_arms_are_identical_when_nothing_is_revised(toy, source):
    episode = run_episode(FrozenPair(make(toy, tariff=None)), lambda *_: source, seed=0)
    pd.testing.assert_frame_equal(episode.races, episode.frozen_races, check_exact=True)
    assert episode.days["revision_gain"].tolist() == [0, 0, 0]
    assert episode.days["frozen_fee"].tolist() == episode.days["fee"].tolist()


def test_the_frozen_arm_is_a_run_that_never_reflects(toy):
    paired = run_episode(FrozenPair(make(toy)), Scripted(BY_PRIZE, BY_NUMBER, ""), seed=0)
    env = make(toy)

    def explores_only(observation, info):
        if "delivery" not in info:
            env.unwrapped.desk.call("history", limit=1)
        return BY_PRIZE

    alone = run_episode(env, explores_only, seed=0)
    pd.testing.assert_frame_equal(paired.frozen_races, alone.races)
    assert paired.days["frozen_fee"].tolist() == alone.days["fee"].tolist()
    assert paired.days["revision_gain"].tolist() == (paired.days["log_gain"] - alone.days["log_gain"]).tolist()
    assert paired.days["revision_gain"][1] != 0


def test_the_frozen_arm_does_not_ride_on_what_reflection_bought(toy):
    first_page = program("sdk.call('results', limit=1, filters={'day_min': 0, 'day_max': 0})")
    env = FrozenPair(make(toy))
    env.reset(seed=0)
    env.step(first_page)
    cells = env.unwrapped.desk.call("results", limit=1, filters={"day_min": 0, "day_max": 0})["_cost"]["cells"]
    *_, info = env.step("")
    assert info["frozen_fee"] == pytest.approx(0.005 * cells + 4 * 0.25) == info["fee"] - 0.25


def test_an_arm_frozen_without_a_program_has_none(toy):
    episode = run_episode(FrozenPair(make(toy)), Scripted("", BY_PRIZE, ""), seed=0)
    assert set(episode.frozen_races["delivery"]) == {"no_strategy"}
    assert episode.days["revision_gain"].tolist() == episode.days["log_gain"].tolist()


def test_the_ledger_reconciles(toy):
    env = Ledger(FrozenPair(make(toy, tariff=None)))
    episode = run_episode(env, Scripted(BY_PRIZE, "def (", BY_NUMBER), seed=0)
    books, days = env.books, episode.days
    for net in (days["reward"].sum(), days["net"].iloc[-1], episode.summary()["net"]):
        assert net == pytest.approx(books["net"].sum(), abs=1e-9)
    priced = 0.5 * (0.01 * books["cells"] + 0.5 * books["calls"] + 0.2 * books["cpu_seconds"])
    assert (books["fee"] - priced).abs().max() < 3.1e-6
    assert books.groupby("day")["fee"].sum().tolist() == pytest.approx(days["fee"].tolist(), abs=1e-9)
    assert set(books["kind"]) == {"read", "validation", "execution", "revenue"}


@pytest.mark.parametrize(
    ("wrapper", "key"),
    [(FlatSettlement, "flat_profit"), (KellySettlement, "kelly_profit"), (FrozenPair, "revision_gain")],
)
def test_a_wrapper_can_supply_the_reward(toy, wrapper, key):
    days = run_episode(Ledger(wrapper(make(toy), as_reward=True)), Scripted(BY_NUMBER, BY_PRIZE, ""), seed=0).days
    assert days["reward"].tolist() == days[key].tolist() != [0, 0, 0]
    assert days["net"].tolist() == pytest.approx((days["revenue"] - days["fee"]).cumsum().tolist())


def test_reset_restores_the_bankroll(toy):
    env = KellySettlement(make(toy))
    first, second = (run_episode(env, Reference("R1"), seed=0).days["bankroll"].tolist() for _ in range(2))
    assert first == second != [100_000] * 3


@pytest.mark.parametrize(
    ("workflow", "wrap", "cause"),
    [
        ("forecast", lambda env: Ledger(Ledger(FlatSettlement(env, as_reward=True)), as_reward=True), "only one"),
        ("ranking", KellySettlement, "needs probabilities"),
        ("forecast", FrozenPair, "needs a program"),
        ("forecast", lambda env: FlatSettlement(env, pool="show"), "'win' or 'place'"),
        ("forecast", lambda env: KellySettlement(env, cap=2), "cap"),
        ("forecast", lambda env: KellySettlement(env, cap="0.01"), "not 100000 and '0.01'"),
        ("forecast", lambda env: FlatSettlement(env, stake="100"), "must be positive"),
    ],
)
def test_a_senseless_wrapper_is_refused_when_built(toy, workflow, wrap, cause):
    with pytest.raises(InputError, match=cause):
        wrap(make(toy, workflow))
