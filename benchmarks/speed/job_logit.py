"""`ConditionalLogit` beside xlogit, on as many races as the paper trains on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jockey_env.arrays import Floats, Ints
from jockey_env.baselines.design import FEATURE_SETS, Design, FeatureSet
from jockey_env.baselines.estimator import ConditionalLogit
from jockey_env.baselines.features import OF_THE_RACE
from jockey_env.baselines.logit import Races
from jockey_env.baselines.racedays import race_days
from jockey_env.baselines.training import Examples, Reader
from jockey_env.benchmarks.speed.job_offline import paper_window
from jockey_env.benchmarks.speed.timing import Race, best_of

RACES = 20_730
Problem = tuple[Floats, Floats, Ints]


def measure(scratch: Path) -> Iterator[Race]:
    env = paper_window(scratch)
    env.reset(seed=0)
    examples = Examples(list(Reader(()).read(race_days(env.unwrapped.view))), RACES)
    for features in (18, 97):
        yield _race("the ladder's", _of_the_ladder(examples, features))
        yield _race("Gaussian", _gaussian(examples.groups, features))
    # xlogit finds its Hessian by finite differences, which takes minutes with 97 features.
    yield _race("with errors, the ladder's", _of_the_ladder(examples, 18), standard_errors=True)


def _of_the_ladder(examples: Examples, features: int) -> Problem:
    """F18's features, and then the next of FV5's that are no mere sums of others."""
    names, sample = examples.parts[0][0].names, examples.sample()
    varying = Design(FEATURE_SETS["F18"], names, sample).varying
    others = (name for name in varying if not name.startswith((OF_THE_RACE, "usual_", "last_margin")))
    chosen = tuple(dict.fromkeys([*(FEATURE_SETS["F18"].names or ()), *others]))[:features]
    design = Design(FeatureSet(chosen, ridge=0), names, sample)
    X = examples.matrix(lambda sheet: design.columns(sheet.values, sheet.races))
    return X.astype(float), _one_winner(examples.y, examples.groups), examples.groups


def _gaussian(groups: Ints, features: int) -> Problem:
    """The peer's best case: light tails, and a logit that is the truth."""
    rng = np.random.default_rng(features)
    X = rng.normal(size=(len(groups), features))
    X += rng.normal(size=(len(groups), 4)) @ rng.normal(scale=0.5, size=(4, features))
    utility = X @ rng.normal(size=features)
    return X, _one_winner(1.3 * utility / utility.std() + rng.gumbel(size=len(groups)), groups), groups


def _one_winner(performance: Floats, groups: Ints) -> Floats:
    """xlogit knows no dead heats."""
    won = np.zeros(len(groups))
    won[np.lexsort([-performance, groups])[Races(groups).first]] = 1
    return won


def _race(kind: str, problem: Problem, standard_errors: bool = False) -> Race:
    from xlogit import MultinomialLogit

    X, y, groups = problem
    # xlogit needs every race padded to one size.
    sizes = Races(groups).sizes
    runners = np.arange(sizes.max()) < sizes[:, None]
    race, slot = (each.ravel() for each in np.indices(runners.shape))
    filled, names = runners.ravel(), [f"x{each}" for each in range(X.shape[1])]
    cards, won = np.zeros((runners.size, X.shape[1])), np.zeros(runners.size, int)
    cards[filled], won[filled] = X, y
    ours, peer = ConditionalLogit(standard_errors=standard_errors), MultinomialLogit()

    def fit_peer() -> None:
        peer.fit(cards, won, names, slot, race, avail=filled, verbose=0, skip_std_errs=not standard_errors)

    seconds = best_of(lambda: ours.fit(X, y, groups)), best_of(fit_peer, 3)
    np.testing.assert_allclose(ours.log_likelihood_, peer.loglikelihood, rtol=1e-6)
    if standard_errors:
        np.testing.assert_allclose(ours.standard_errors_, peer.stderr, rtol=1e-2)
    return Race(f"logit, {len(sizes):,} races, {kind} {X.shape[1]} features", "xlogit", *seconds, target=4)
