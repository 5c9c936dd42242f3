"""Weights for any number of items: the chance of a walk from one, by way of a holder, to another.

The steps are damped as a ridge regression with the same penalty would damp them.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

# A holder of n items is on n * n walks. This many take about ten seconds.
_MOST_WALKS = 400_000_000
_WALKS_AT_ONCE = 2_000_000
_ITEMS_AT_ONCE = 4_096
_POPULARITY_POWER = 0.75
_HOLDER_PENALTY = 0.3


class Walk:
    def __init__(self, holdings: sp.csr_array, penalty: float, rng: np.random.Generator) -> None:
        sizes = np.diff(holdings.indptr).astype(np.float32)
        self._onward = _thinned(holdings, rng)
        self._back = self._onward.T.tocsr()
        self._walks = self._back @ np.diff(self._onward.indptr).astype(np.float32)
        damping = (penalty / (penalty + np.diff(self._back.indptr))).astype(np.float32)
        self._back.data *= np.repeat(damping, np.diff(self._back.indptr))
        self._back.data /= (sizes + _HOLDER_PENALTY * penalty)[self._back.indices]
        self._onward.data *= (damping**_POPULARITY_POWER)[self._onward.indices]

    def weights(self, items: slice) -> sp.csr_array:
        """Return a line for each of these items, which includes its weight for itself."""
        return self._back[items] @ self._onward

    def blocks(self, start: int, end: int) -> Iterator[slice]:
        """Cut the items into runs whose weights take little memory."""
        totals = np.cumsum(np.minimum(self._walks, len(self._walks)), dtype=np.float64)
        while start < end:
            fitting = int(np.searchsorted(totals, totals[start] + _WALKS_AT_ONCE, "right"))
            stop = min(fitting, start + _ITEMS_AT_ONCE, end)
            yield slice(start, stop)
            start = stop


def _thinned(holdings: sp.csr_array, rng: np.random.Generator) -> sp.csr_array:
    """Return a copy in which the largest holders have a random part of their items."""
    sizes = np.diff(holdings.indptr).astype(np.float32)
    limit = float(sizes.max())
    while limit > 2 and np.square(np.minimum(sizes, limit)).sum() > _MOST_WALKS:
        limit *= 0.8
    kept = holdings.copy()
    chances = np.repeat(limit / np.maximum(sizes, 1), np.diff(holdings.indptr))
    kept.data[rng.random(kept.nnz, np.float32) >= chances] = 0
    kept.eliminate_zeros()
    return kept
