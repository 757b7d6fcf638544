"""A way to look at all that a source has written."""

import pandas as pd

from jockey_env.archive.view import View
from jockey_env.archive.withheld import withheld


def everything(archive):
    """Every entry in the archive's order, with the withheld columns. `day_index` counts from 1970."""
    table = View(archive, now=1 << 30, origin=0).entries()
    return pd.concat(
        [table, pd.DataFrame({name: withheld(archive, name) for name in archive.manifest.withheld})], axis=1
    )
