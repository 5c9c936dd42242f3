"""Exact weights among a few thousand items: a ridge regression of each on all the others.

This is EASE, from Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", 2019.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from sqldi.model.arrays import Vectors

_PENALTIES = (10.0, 30.0, 100.0, 300.0, 1_000.0, 3_000.0, 10_000.0, 30_000.0)
_USUAL_PENALTY = 100.0
# The best penalty hardly depends on the rarer items, and each try costs the cube of their number.
_TRIED_ITEMS = 1_500
_TRIED_HOLDERS = 2_000
_HIDDEN_SHARE = 0.2
_FEWEST_HIDDEN = 100
_RANKS = 10
_LINES_AT_ONCE = 512
# A dense product is the quicker one for a holder with more than this share of the items.
_DENSE_SHARE = 1 / 20


def shared_holders(holdings: sp.csr_array) -> Vectors:
    """Count the holders of each two items."""
    items = holdings.shape[1]
    is_dense = np.diff(holdings.indptr) > _DENSE_SHARE * items
    dense, sparse = holdings[is_dense], holdings[~is_dense]
    by_item = sparse.T.tocsr()
    counts = np.empty((items, items), np.float32)
    for start in range(0, items, _LINES_AT_ONCE):
        some = slice(start, start + _LINES_AT_ONCE)
        counts[some] = (by_item[some] @ sparse).toarray()
    for start in range(0, dense.shape[0], _LINES_AT_ONCE):
        lines = dense[start : start + _LINES_AT_ONCE].toarray()
        counts += lines.T @ lines
    return counts


def ease_weights(counts: Vectors, penalty: float) -> Vectors:
    """Return a line of weights for each held item. `counts` is used up."""
    # Rounding in single precision must not make the matrix singular where two items are the same.
    counts[np.diag_indices(len(counts))] += np.maximum(penalty, 1e-3 * counts.diagonal())
    factor, _ = lapack.spotrf(counts.T, overwrite_a=True)
    inverse, _ = lapack.spotri(factor, overwrite_c=True)
    diagonal = inverse.diagonal().copy()
    weights: Vectors = inverse.T
    np.fill_diagonal(weights, 0)
    weights += weights.T
    weights /= -diagonal
    return weights


def best_penalty(holdings: sp.csr_array, counts: Vectors, rng: np.random.Generator) -> float:
    """Hide some holdings, and climb to the penalty that ranks them best."""
    holdings = holdings[:, :_TRIED_ITEMS]
    able = np.flatnonzero(np.diff(holdings.indptr) > 1)
    tried = holdings[np.sort(rng.permutation(able)[:_TRIED_HOLDERS])]
    shown = tried.copy()
    shown.data[rng.random(shown.nnz) < _HIDDEN_SHARE] = 0
    shown.eliminate_zeros()
    if tried.nnz - shown.nnz < _FEWEST_HIDDEN:
        return _USUAL_PENALTY
    counts = counts[:_TRIED_ITEMS, :_TRIED_ITEMS] - shared_holders(tried) + shared_holders(shown)
    known, hidden = shown.toarray(), (tried - shown).toarray()

    def gain(place: int) -> float:
        scores = known @ ease_weights(counts.copy(), _PENALTIES[place])
        return _ranking_gain(np.where(known > 0, -np.inf, scores), hidden)

    start = best = _PENALTIES.index(_USUAL_PENALTY)
    most = gain(best)
    for step in (1, -1):
        while 0 <= best + step < len(_PENALTIES) and (found := gain(best + step)) > most:
            best, most = best + step, found
        if best != start:
            break
    return _PENALTIES[best]


def _ranking_gain(scores: Vectors, hidden: Vectors) -> float:
    """The sum of the holders' NDCG."""
    ranks = min(_RANKS, scores.shape[1])
    best = np.argpartition(-scores, ranks - 1)[:, :ranks]
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
    discounts = 1 / np.log2(np.arange(ranks) + 2)
    ideal = np.cumsum(discounts)[np.clip(hidden.sum(axis=1).astype(int), 1, ranks) - 1]
    return float(np.sum(np.take_along_axis(hidden, best, 1) @ discounts / ideal))
