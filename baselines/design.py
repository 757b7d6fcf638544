"""From features to the columns of a logit."""

from dataclasses import dataclass

import numpy as np

from jockey_env.arrays import Floats
from jockey_env.baselines.features import OF_THE_RACE
from jockey_env.baselines.logit import Races

MAX_DEVIATIONS = 6


@dataclass(frozen=True)
class FeatureSet:
    names: tuple[str, ...] | None
    """None for all."""
    ridge: float
    curved: tuple[str, ...] = ()
    """Features whose squares count too."""
    crossed: tuple[str, ...] = ()
    """Features whose worth depends on each of `settings`."""
    settings: tuple[str, ...] = ()


_BASIC = (
    *("debut", "starts", "win_rate", "top3_rate", "last_log_finish", "usual_log_finish", "last_effort", "last_late"),
    *("last_front", "layoff", "class_rise", "stretch", "weight", "gate", "age", "female"),
    *("jockey_win_rate", "trainer_win_rate"),
)
_OF_AGENTS = (
    *("recent_log_finish", "second_last_log_finish", "best_score", "recent_effort", "usual_effort", "best_effort"),
    *("recent_front", "usual_level", "like_trip_effort", "like_venue_effort", "like_level_runs", "new_surface"),
    *("surface_change", "short_layoff", "weight_rise", "recent_body_weight", "last_body_weight_change", "prize"),
    *("prize_a_start", "same_jockey", "jockey_top3_rate", "trainer_top3_rate", "[class_prize]", "[late_time]"),
    *("[early_time]", "[starts_since_stabling]", "[trouble]", "[slow_start]_recent", "sire_surface", "sire_trip"),
)
FEATURE_SETS = {
    "F18": FeatureSet(_BASIC, ridge=10),
    "FAGENT": FeatureSet((*_BASIC, *_OF_AGENTS), ridge=30),
    "FV5": FeatureSet(
        None,
        ridge=120,
        curved=(
            *("last_effort", "last_late_par", "last_field_late_par", "last_surprise", "last_early", "recent_strength"),
            *("recent_effort", "recent_body_weight", "second_last_late", "second_last_figure", "third_last_figure"),
            *("best_late_par", "peak_figure", "rating_doubt", "rating_chance", "age", "wins", "weight", "layoff"),
            *("stretch", "class_rise", "body_trend", "last_body_weight_change", "pair_score"),
        ),
        crossed=(
            *("rating_margin", "rating_early", "rating_doubt", "recent_front", "recent_figure", "recent_late_par"),
            *("last_log_finish", "usual_jockey_mounts", "recent_body_weight", "starts", "surface_starts", "layoff"),
            *("new_surface", "stretch", "weight", "gate", "female", "prize_a_start", "jockey_win_rate"),
            *("trainer_win_rate", "trainer_stage_score"),
        ),
        settings=("starts", "debut", "layoff", "rating_chance", "race_dirt", "race_distance", "race_level"),
    ),
}


class Design:
    """Standardises features by their training sample, and centres them within each race, where unknown becomes 0."""

    def __init__(self, chosen: FeatureSet, names: list[str], sample: Floats) -> None:
        """`sample` is (features, runners). A feature that does not vary in it is left out."""
        known = np.ma.masked_invalid(sample.astype(float))
        centre, spread = known.mean(axis=1).filled(0), known.std(axis=1).filled(0)
        varies = spread > 1e-6 * (1e-3 + np.abs(centre))
        self._centre = centre.astype(np.float32)[:, None]
        self._scale = (varies / np.where(varies, spread, 1)).astype(np.float32)[:, None]
        self.varying = {name: place for place, name in enumerate(names) if varies[place]}
        """Each feature's row."""
        plain = chosen.names or tuple(name for name in names if not name.startswith(OF_THE_RACE))
        self._plain, self._curved, self._crossed, self._settings = (
            np.array([self.varying[name] for name in some if name in self.varying], np.intp)
            for some in (plain, chosen.curved, chosen.crossed, chosen.settings)
        )
        self.width = len(self._plain) + len(self._curved) + len(self._crossed) * len(self._settings)

    def standardised(self, features: Floats, rows: np.ndarray) -> Floats:
        return ((features[rows] - self._centre[rows]) * self._scale[rows]).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)

    def columns(self, features: Floats, races: Races) -> Floats:
        """(runners, width), from the features of whole races."""

        def centred(values: Floats) -> Floats:
            return races.centred(np.ascontiguousarray(values.T))

        squares = np.minimum(self.standardised(features, self._curved) ** 2, 9) / 2
        settings = np.nan_to_num(self.standardised(features, self._settings)).clip(-3, 3).T
        products = settings[:, :, None] * centred(self.standardised(features, self._crossed))[:, None] / 2
        plain = centred(np.vstack([self.standardised(features, self._plain), squares]))
        return np.hstack([plain, products.reshape(len(plain), len(self._settings) * len(self._crossed))])
