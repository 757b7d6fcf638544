"""A grid of settings for an array policy: chosen on one period, and reported on a later one."""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from jockey_env.benchmarks.sweep.episodes import EXPECTED, KELLY_CAP_KEY, MEASURES, Episodes, Setting
from jockey_env.benchmarks.sweep.periods import Dates, periods
from jockey_env.errors import InputError
from jockey_env.protocol.expectation import has_truth
from jockey_env.sources.locate import Data, locate

Grid = Mapping[str, Any] | Iterable[Mapping[str, Any]]
MOST_SETTINGS = 20_000
STUDY = {"policy": ["F18", "FAGENT", "FV5"], "training_races": [87, 250, 1_000, 2_500, 7_500, 20_730]}
"""Log gain by feature set and training size: from the 87 races of R1 to R3 to the paper's 20,730."""
_OWN_COLUMNS = ("period", "start", "end", "days", "access", *MEASURES, "chosen", "source", "simulated")
_CRITERIA = tuple(name for name in MEASURES if name not in ("races", "fee"))


def sweep(
    make_policy: Callable[..., Any],
    grid: Grid,
    tune: Dates | None = None,
    test: Dates | None = None,
    *,
    data: Data = None,
    by: str | None = None,
    seed: int = 0,
    plot: str | os.PathLike[str] | None = None,
    on_progress: Callable[[int, int], object] | None = None,
    **env_settings: Any,
) -> pd.DataFrame:
    """Run `make_policy(**setting)` for each setting of the grid, on both periods. A row a setting and period.

    - `grid` maps each name to its values, or is a list of such. `kelly_cap` goes to settlement, not to the policy.
      Each policy gets its own copy of its values.
    - `tune` and `test` are pairs of dates, both included. By default `test` is the environment's default window, and
      `tune` the race days just before it.
    - `chosen` marks the setting that is best on `tune`, `by` log gain (for Ranking, Top-1) or another measure. Among
      equals the higher Kelly profit on `tune` wins, and then the first. The test period has no say.
    - `plot` names a file for the figure. `on_progress` gets the steps done and the steps in all.
    - Further arguments go to the environment, and `workflow` is for policies that do not name theirs.
    """
    settings, archive = expand(grid), locate(data)
    if not callable(make_policy):
        raise InputError(
            f"a sweep needs a class or function that makes a policy from a setting, not {make_policy!r:.80}"
        )
    if by not in (None, *_CRITERIA):
        raise InputError(f"by must be one of {', '.join(_CRITERIA)}, not {by!r}")
    if by == EXPECTED and not has_truth(archive):
        raise InputError(f"choosing by {EXPECTED} needs a simulated world, whose true probabilities are known")
    if clash := {"start", "days", "num_envs", "autoreset_mode"} & set(env_settings):
        raise InputError(f"a sweep sets {min(clash)} itself: give tune=(from, to) and test=(from, to)")
    if plot is not None:
        from jockey_env.benchmarks.sweep.plot import figure, require_target

        require_target(plot)
    both, tables, done = periods(archive, tune, test), [], 0
    steps = len(settings) * sum(period.days for period in both)

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if on_progress:
            on_progress(done, steps)

    names = list(dict.fromkeys(name for setting in settings for name in setting))
    described = pd.DataFrame({name: _column([setting.get(name) for setting in settings]) for name in names})
    for period in both:
        window = {"data": archive, "start": period.start, "days": period.days}
        measures = Episodes(make_policy, settings, window | env_settings, seed).table(advance)
        dated = described.assign(period=period.name, start=str(period.start), end=str(period.end), days=period.days)
        tables.append(dated.join(measures))
        if period.name == "tune":
            by = by or ("log_gain" if measures["log_gain"].notna().all() else "top1")
            best = _best(measures, by)
    table = pd.concat([each.assign(chosen=each.index == best) for each in tables], ignore_index=True)
    table = table.assign(source=archive.manifest.source.name, simulated=archive.manifest.source.simulated)
    table.attrs = {"settings": names, "by": by, "archive": archive.label}
    if plot is not None:
        figure(table).savefig(plot, dpi=150)
    return table


def expand(grid: Grid) -> list[Setting]:
    """Every combination of a grid's values. A value that is not in a list stands for itself."""
    settings: list[Setting] = []
    for part in [grid] if isinstance(grid, Mapping | str) or not isinstance(grid, Iterable) else grid:
        if not isinstance(part, Mapping) or not all(isinstance(name, str) for name in part):
            raise InputError(f"a grid maps each setting's name to a list of values, unlike {part!r:.80}")
        axes = {name: _values(name, values) for name, values in part.items()}
        combinations = itertools.islice(itertools.product(*axes.values()), MOST_SETTINGS + 1)
        settings += (dict(zip(axes, values, strict=True)) for values in combinations)
        if len(settings) > MOST_SETTINGS:
            raise InputError(f"the grid has more than {MOST_SETTINGS:,} settings")
    if not any(settings):
        raise InputError(f"the grid is empty: give it a setting of the policy, or {KELLY_CAP_KEY}")
    return settings


def _values(name: str, given: Any) -> list[Any]:
    if name in _OWN_COLUMNS:
        raise InputError(f"{name!r} is a column of the result, so a setting needs another name")
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    if not values:
        raise InputError(f"the grid has no values for {name}")
    return values


def _column(values: list[Any]) -> pd.Series:
    """None and whole numbers stay as they are, so that a row's settings can be given to the policy again."""
    return pd.Series(values, dtype=object if any(each is None for each in values) else None)


def _best(tuning: pd.DataFrame, by: str) -> int:
    if tuning[by].isna().all():
        raise InputError(f"cannot choose by {by}: these policies have none on this archive's tuning period")
    return int(tuning.sort_values([by, "kelly_profit"], ascending=False, kind="stable").index[0])
