"""Sums over earlier entries, for fields that are derived from what was public at the time."""

import numpy as np

from jockey_env.arrays import Bools, Floats, Ints


class History:
    """Entries sorted by whose they are and when they were published, to be asked what was known at some moment."""

    def __init__(self, who: Ints, published: Ints, counts: Bools) -> None:
        """`who` is a small non-negative code for each entry. Only the entries that `counts` marks are history."""
        self._base = who.astype(np.int64) << 33
        keys = self._key(published)
        # Searching in sorted order is several times faster than searching at random.
        self._asking_order = np.argsort(keys, kind="stable")
        self.rows = self._asking_order[counts[self._asking_order]]
        self._keys = keys[self.rows]

    def span(self, until: Ints, after: Ints | None = None) -> tuple[Ints, Ints]:
        """For each entry, the slice of `rows` with the same `who`, published after `after` and up to `until`."""
        return self._search(self._base if after is None else self._key(after)), self._search(self._key(until))

    def total(self, values: Floats | Bools, span: tuple[Ints, Ints]) -> Floats:
        """Each span's sum of whole-numbered `values`; fractions would let other spans into the rounding."""
        running = np.concatenate([[0], np.cumsum(values[self.rows], dtype=np.int64)])
        return (running[span[1]] - running[span[0]]).astype(float)

    def _key(self, moment: Ints) -> Ints:
        return self._base + moment.astype(np.int64) + (1 << 32)

    def _search(self, keys: Ints) -> Ints:
        places = np.empty(len(keys), np.int64)
        places[self._asking_order] = self._keys.searchsorted(keys[self._asking_order], side="right")
        return places
