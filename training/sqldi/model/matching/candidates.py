"""The pairs worth comparing. A row looks up only its rarest features, so the time is linear."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sqldi.model.arrays import Integers, token_matrix
from sqldi.model.matching.spelling import frequencies, stacked

# How many rows all rows together may visit, and each at the least.
_VISITS = 100_000_000
_LEAST_VISITS = 250
_VISITS_AT_ONCE = 2_000_000
# Common words are also looked up in pairs, such as a first name and a town.
_PAIRED_WORDS = 6
_COMMON = 10
_PAIR_WEIGHT = 0.2
_HASHES_PER_ROW = 16
_ROWS_AT_ONCE = 50_000
_ROW_BITS, _SCORE_BITS = 24, 16


def candidates(
    by_grams: sp.csr_array,
    by_words: sp.csr_array,
    sides: NDArray[np.bool_] | None,
    count: int,
    advance: Callable[[float], None],
) -> Integers:
    """Pair each row with its nearest, of the other side if there are two: lower * rows + higher."""
    rows = by_grams.shape[0]
    visits = max(_VISITS // rows, _LEAST_VISITS)
    features, sizes = _rare(by_grams, by_words, visits)
    everyone = np.arange(rows)
    asking = [(everyone, everyone)]
    if sides is not None:
        asking = [(everyone[sides], everyone[~sides]), (everyone[~sides], everyone[sides])]
    found, done, step = [], 0, max(_VISITS_AT_ONCE // min(visits, rows), 1)
    for askers, among in asking:
        index = (features if sides is None else features[among]).T.tocsr()
        for at in range(0, len(askers), step):
            some = askers[at : at + step]
            shared = _within(features[some], sizes, visits) @ index
            lines, others = _best(shared, count + (sides is None))
            first, second = some[lines], among[others]
            keys = np.minimum(first, second) * rows + np.maximum(first, second)
            found.append(keys[first != second])
            advance((done := done + len(some)) / rows)
    return np.concatenate(found)


def _word_pairs(by_words: sp.csr_array) -> sp.csr_array:
    rows = by_words.shape[0]
    common, _ = _ordered(by_words, frequencies(by_words), _COMMON, rows)
    firsts, seconds = np.array(list(combinations(range(_PAIRED_WORDS), 2))).T

    def of(some: sp.csr_array) -> sp.csr_array:
        has_pair = np.diff(some.indptr)[:, None] > seconds
        lines, which = np.nonzero(has_pair)
        a, b = (some.indices[some.indptr[lines] + places[which]] for places in (firsts, seconds))
        width = _HASHES_PER_ROW * rows + 1
        hashes = (a * np.int64(1_000_003) + b) * 7_919 % width
        return token_matrix(hashes, has_pair.sum(axis=1), width) * np.float32(_PAIR_WEIGHT)

    pieces = (of(common[at : at + _ROWS_AT_ONCE]) for at in range(0, rows, _ROWS_AT_ONCE))
    return stacked(pieces, rows * len(firsts))


def _ordered(
    matrix: sp.csr_array, sizes: NDArray[np.int32], least: int, most: int
) -> tuple[sp.csr_array, NDArray[np.int32]]:
    """Keep the features of this many rows, with the rarest first."""
    kept = np.flatnonzero((sizes >= least) & (sizes <= most))
    kept = kept[np.argsort(sizes[kept], kind="stable")].astype(np.int32)
    chosen = matrix[:, kept]
    chosen.sort_indices()
    return chosen, sizes[kept]


def _rare(
    by_grams: sp.csr_array, by_words: sp.csr_array, most: int
) -> tuple[sp.csr_array, NDArray[np.int32]]:
    def rare(matrix: sp.csr_array) -> sp.csr_array:
        return _ordered(matrix, frequencies(matrix), 2, most)[0]

    whole = sp.hstack([rare(_word_pairs(by_words)), rare(by_grams), rare(by_words)], format="csr")
    return _ordered(whole, frequencies(whole), 2, most)


def _within(features: sp.csr_array, sizes: NDArray[np.int32], visits: int) -> sp.csr_array:
    """Keep each row's rarest features, as far as it may visit their rows."""
    reached = np.r_[0, np.cumsum(sizes[features.indices])]
    before = np.repeat(reached[features.indptr[:-1]], np.diff(features.indptr))
    features.data[reached[1:] - before > visits] = 0
    features.eliminate_zeros()
    return features


def _best(shared: sp.csr_array, count: int) -> tuple[Integers, Integers]:
    """One sort of numbers that hold the line, the score and the row beats an argsort."""
    lines = np.repeat(np.arange(shared.shape[0]), np.diff(shared.indptr))
    distances = ((1 << _SCORE_BITS) - 1) / (1 + shared.data)
    keys = np.sort(
        (lines << _SCORE_BITS | distances.astype(np.int64)) << _ROW_BITS | shared.indices
    )
    kept = np.arange(len(keys)) - shared.indptr[lines] < count
    return lines[kept], keys[kept] & ((1 << _ROW_BITS) - 1)
