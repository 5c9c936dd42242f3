"""Each item's strongest weights: exact ones among the popular items, and a walk's for the rest."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from sqldi.model.arrays import Integers, Vectors
from sqldi.model.recommendation.ease import best_penalty, ease_weights, shared_holders
from sqldi.model.recommendation.walk import Walk

# Weights are whole numbers of these parts of 1, so that their sums are the same in any order.
WEIGHT_UNITS = 1_000_000

# As many as fit into a tuple that PostgreSQL leaves uncompressed.
_MOST_NEIGHBORS = 240
_FEWEST_NEIGHBORS = 20
_MOST_WALKED_WEIGHTS = 6_000_000
# Exact weights cost the cube of the items, and are no better than a walk's for a rare item.
_FEWEST_EXACT_HOLDERS = 5
_FEWEST_EXACT_ITEMS = 256
_EXACT_AT_ONCE = 256
_COMPARED_ITEMS = 512
# Walks that count too much harm a ranking far more than walks that count too little.
_TRUST_IN_WALKS = 0.75


def neighbor_weights(
    holdings: sp.csr_array, exact_items: int, seed: int
) -> Iterator[tuple[int, sp.csr_array]]:
    """Yield runs of items in order: the number of the first, and a line of weights for each."""
    items, rng = holdings.shape[1], np.random.default_rng(seed)
    if np.diff(holdings.indptr).max(initial=0) < 2:
        return
    common = np.count_nonzero(np.bincount(holdings.indices) >= _FEWEST_EXACT_HOLDERS)
    popular = holdings[:, : min(exact_items, max(int(common), _FEWEST_EXACT_ITEMS))]
    counts = shared_holders(popular)
    penalty = best_penalty(popular, counts, rng)
    exact = ease_weights(counts, penalty)
    del popular
    if len(exact) == items:
        for start in range(0, items, _EXACT_AT_ONCE):
            yield start, _strongest(sp.csr_array(exact[start : start + _EXACT_AT_ONCE]))
        return

    walk = Walk(holdings, penalty, rng)
    scale = _TRUST_IN_WALKS * _scale(walk, exact)
    for start in range(0, len(exact), _EXACT_AT_ONCE):
        for some in walk.blocks(start, min(start + _EXACT_AT_ONCE, len(exact))):
            to_rare = walk.weights(some)[:, len(exact) :] * scale
            yield some.start, _strongest(sp.hstack([sp.csr_array(exact[some]), to_rare], "csr"))
    count = min(max(_MOST_WALKED_WEIGHTS // items, _FEWEST_NEIGHBORS), _MOST_NEIGHBORS)
    for some in walk.blocks(len(exact), items):
        lines = walk.weights(some) * scale
        lines.data[lines.indices == some.start + _line_numbers(lines)] = 0
        yield some.start, _strongest(lines, count)


def _scale(walk: Walk, exact: Vectors) -> float:
    """The factor that brings the walk's weights closest to the exact ones of the rarest items."""
    rarest = slice(max(len(exact) - _COMPARED_ITEMS, len(exact) // 2), len(exact))
    blocks = walk.blocks(rarest.start, rarest.stop)
    walked = np.vstack([walk.weights(some)[:, rarest].toarray() for some in blocks])
    np.fill_diagonal(walked, 0)
    agreement = float(np.vdot(walked, exact[rarest, rarest]))
    return agreement / float(np.vdot(walked, walked)) if agreement > 0 else 1.0


def _strongest(lines: sp.csr_array, count: int = _MOST_NEIGHBORS) -> sp.csr_array:
    sizes = np.abs(lines.data)
    for line in np.flatnonzero(np.diff(lines.indptr) > count):
        start, end = lines.indptr[line : line + 2]
        lines.data[start + np.argpartition(sizes[start:end], -count)[:-count]] = 0
    whole = np.rint(np.clip(lines.data, -1_000, 1_000) * WEIGHT_UNITS).astype(np.int32)
    kept = sp.csr_array((whole, lines.indices, lines.indptr), lines.shape)
    kept.eliminate_zeros()
    return kept


def _line_numbers(lines: sp.csr_array) -> Integers:
    return np.repeat(np.arange(lines.shape[0]), np.diff(lines.indptr))
