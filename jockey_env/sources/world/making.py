"""Simulated racing, whose true chances are known, written as an archive like any other."""

import os
from functools import partial
from numbers import Integral

from jockey_env.archive.manifest import Receipt, Source
from jockey_env.archive.store import Archive
from jockey_env.errors import InputError

VERSION = 2
"""Raise this with any change to what a seed gives, so that cached worlds are made again."""
SEED = 2
YEARS = 12
MAX_YEARS = 50


def make_world(out: str | os.PathLike[str], seed: int = SEED, years: int = YEARS) -> Archive:
    """Simulate the `years` up to 2024-06-30, and write them to the new folder `out`.

    The defaults give the built-in world. Everything follows from `seed` and `years`, pseudonyms too, so whoever knows
    them can know the results.
    """
    # Opening the cached world needs this module's constants, and should not pay for these.
    from rich.console import Console
    from rich.progress import Progress

    from jockey_env.archive.writer import require_free, write_archive
    from jockey_env.sources.world.simulation import simulate

    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number from 0, not {seed!r}")
    if not isinstance(years, Integral) or not 1 <= years <= MAX_YEARS:
        raise InputError(f"years must be a whole number from 1 to {MAX_YEARS}, not {years!r}")
    require_free(out)
    # The seed stays out of the name, which heads results that a policy's author may see.
    source = Source(name="built-in world" if (seed, years) == (SEED, YEARS) else "custom world", simulated=True)
    receipt = Receipt(notes=[f"simulation version {VERSION}, seed {seed}, {years} years"])
    with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
        table = simulate(int(seed), int(years), partial(progress.track, description=f"Simulating the {source.name}"))
        writing = progress.add_task("Writing its archive", total=None)
        archive = write_archive(table, out, source, f"world {seed} {years}".encode(), receipt)
        progress.update(writing, total=1, completed=1)
    return archive
