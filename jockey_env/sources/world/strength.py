"""What decides a simulated race. A starter's chance of winning is proportional to the exponential of its strength."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from jockey_env.archive.codes import DIRT, JUMPS, TURF
from jockey_env.arrays import Ints
from jockey_env.sources.world.calendar import Calendar
from jockey_env.sources.world.draws import Values
from jockey_env.sources.world.horses import Careers, Horses
from jockey_env.sources.world.programme import Entries
from jockey_env.sources.world.runners import FIRST_TIME, LONG_TRIP, Runners

_FRONT_RUNNER = 1.0


@dataclass(frozen=True)
class Strength:
    """Each entry's strength, in parts, by who can know them."""

    evident: Values
    """Known to those who watch every race and gallop."""
    subtle: Values
    """The draw and the likely pace: cards reveal them, but the crowd gives them too little weight."""
    stable_talk: Values
    """Reaches the betting before the race."""
    paddock: Values
    """Seen in the last minutes."""
    unseen: Values
    failure_chance: Values
    """Of not finishing."""
    going: Ints
    pressure: Values
    """How many more front runners than usual the race has."""

    @property
    def total(self) -> Values:
        return self.evident + self.subtle + self.stable_talk + self.paddock + self.unseen


def assess(
    rng: Generator, calendar: Calendar, entries: Entries, runners: Runners, horses: Horses, careers: Careers
) -> Strength:
    meeting, speed = entries.meeting, horses.early_speed[entries.horse]
    going = np.where(entries.surface == DIRT, calendar.dirt_going[meeting], calendar.turf_going[meeting])
    pressure = entries.races.total(speed > _FRONT_RUNNER) - 2.2
    failure_chance = np.where(entries.surface == JUMPS, 0.05 * np.exp(-0.4 * horses.jumping[entries.horse]), 0.0033)
    connections = 0.2 * runners.jockey_merit + 0.15 * runners.trainer_merit - 0.1 * runners.carried_kg
    evident = runners.power + connections + _suitability(entries, horses, going) + _readiness(entries, runners, careers)
    stable_talk, paddock, unseen = rng.standard_normal((3, len(entries)))
    return Strength(
        evident=_diminished(entries.races.centred(evident)) + np.log1p(-failure_chance),
        subtle=_draw(entries, calendar) + speed * (0.1 - 0.06 * pressure),
        stable_talk=0.25 * stable_talk,
        paddock=0.25 * paddock - 0.002 * runners.excess_kg**2,
        unseen=0.4 * unseen,
        failure_chance=failure_chance,
        going=going,
        pressure=pressure,
    )


def _diminished(edge: Values) -> Values:
    """Racing has many hopeless runners and few certainties: an edge counts for less the larger it is."""
    return 1.2 * edge - 0.6 * np.logaddexp(0, 1.5 * edge - 1.5) / 1.5


def _suitability(entries: Entries, horses: Horses, going: Ints) -> Values:
    horse, turf = entries.horse, entries.surface == TURF
    wrong_trip = np.log(entries.distance) - horses.best_log_distance[horse]
    on_the_flat = np.where(turf, -1, 1) * horses.dirt_liking[horse] - 0.9 * np.tanh(3 * wrong_trip**2)
    in_the_wet = (going - 1) * (0.12 * horses.mud_liking[horse] - 0.06 * turf * horses.hoof[horse])
    return np.where(entries.surface == JUMPS, 0.6 * horses.jumping[horse], on_the_flat) + in_the_wet


def _readiness(entries: Entries, runners: Runners, careers: Careers) -> Values:
    horse = entries.horse
    # Rust grows with the layoff, and good trainers keep more of it off.
    rust = np.log1p(np.fmax(runners.layoff_weeks - 8, 0) / 10) * (0.3 - 0.1 * runners.trainer_merit)
    campaign = np.array([0, 0.12, 0.08, 0, -0.1, -0.2]).take(careers.starts_since_stabling[horse], mode="clip")
    return (
        0.2 * runners.fitness
        + campaign
        - rust
        - 0.25 * (runners.layoff_weeks == 0)
        - 0.6 * (careers.starts[horse] == 0)
        - 0.08 * (runners.transport == LONG_TRIP)
        + 0.2 * (runners.blinkers == FIRST_TIME)
    )


def _draw(entries: Entries, calendar: Calendar) -> Values:
    """The inside helps on fresh turf and hurts on dirt, and most of all in sprints."""
    inside = (entries.races.size - 1) / 2 - entries.races.slot
    bias = np.where(entries.surface == TURF, calendar.inside_bias[entries.meeting], -0.6 * (entries.surface == DIRT))
    return 0.025 * inside * bias * 1600 / entries.distance
