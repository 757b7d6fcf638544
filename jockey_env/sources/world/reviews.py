"""The simulated world's reviews: times, positions and trouble in running, told to fit the result."""

import numpy as np
from numpy.random import Generator

from jockey_env.archive.codes import DIRT
from jockey_env.sources.world.draws import Table, Values, blurred, graded, happens, known
from jockey_env.sources.world.horses import Careers, Horses
from jockey_env.sources.world.programme import Entries
from jockey_env.sources.world.results import Results
from jockey_env.sources.world.runners import Runners
from jockey_env.sources.world.strength import Strength


def start_fields(
    rng: Generator,
    entries: Entries,
    runners: Runners,
    strength: Strength,
    results: Results,
    horses: Horses,
    careers: Careers,
) -> Table:
    races, finished = entries.races, results.finish > 0
    behind = np.where(finished, results.behind, 20)
    tenths_behind = (1.6 * behind + 0.3 * behind**2) * np.sqrt(entries.distance / 1600)
    lead = -races.best(np.where(results.finish == 1, -1e3, -tenths_behind))
    lead *= races.total(results.finish == 1) == 1
    dash = blurred(rng, horses.early_speed[entries.horse] - 1.2 * results.slow_start, 0.6)
    pace = 0.4 * strength.pressure + rng.normal(0, 0.8, races.count)[races.race]
    running = {
        "margin_tenths_sec": np.round(np.where(results.finish == 1, lead, tenths_behind)),
        "corner4_rank": 1 + races.rank(np.where(results.starter, 0.3 * behind - dash, np.inf)),
        "horse_pace": graded(-pace - 0.6 * dash, -0.8, 0.8),
        "running_style": graded(-dash, -1.5, -0.4, 0.6),
        **_sectionals(rng, entries, runners, strength, tenths_behind, pace, dash),
        **_passage(rng, entries, results.luck),
    }
    at_the_start = {
        "body_weight": runners.body_weight,
        "body_weight_change": runners.body_weight - careers.last_body_weight[entries.horse],
        "going": strength.going,
        "race_pace": graded(-pace, -0.7, 0.7),
        "slow_start": results.slow_start,
    }
    return {
        "finish": results.finish,
        "abnormal": results.abnormal,
        **{name: known(finished, values) for name, values in running.items()},
        **{name: known(results.starter, values) for name, values in at_the_start.items()},
    }


def _sectionals(
    rng: Generator,
    entries: Entries,
    runners: Runners,
    strength: Strength,
    tenths_behind: Values,
    pace: Values,
    dash: Values,
) -> Table:
    """Better fields run faster. What is spent early is missing late. Rain slows turf and quickens dirt."""
    dirt = entries.surface == DIRT
    quality = entries.races.total(runners.power) / entries.races.size
    par = 18 * np.log(entries.distance / 1600) + np.where(dirt, -2, 4) * (strength.going - 1) - 2.5 * quality
    return {
        "early3f_tenths_sec": np.round(blurred(rng, 358 + 5 * dirt + 1.5 * par - 6 * pace - 5 * dash, 1.5)),
        "last3f_tenths_sec": np.round(
            blurred(rng, 344 + 26 * dirt + par + 4 * pace + 3 * dash + 0.7 * tenths_behind, 2)
        ),
    }


def _passage(rng: Generator, entries: Entries, luck: Values) -> Table:
    """Trouble and a wide trip go with bad luck, so they mark a horse that is better than its result."""
    count, misfortune = len(entries), np.exp(-np.maximum(luck, -1.5))
    points = happens(rng, np.minimum(0.015 * misfortune**3, 0.7)) * rng.integers(1, 4, count)
    stage = rng.integers(3, size=count)
    wide = blurred(rng, 1.5 * entries.races.slot / entries.races.size + 0.25 * misfortune, 0.7)
    return {
        "trouble": points,
        **{f"{part}_trouble": points * (stage == at) for at, part in enumerate(("early", "middle", "late"))},
        "path": graded(wide, 0, 0.9, 1.7, 2.5),
        "corner4_path": graded(blurred(rng, wide, 0.5), -0.2, 0.6, 1.4, 2.2),
    }
