"""First vectors for the tokens, from how much more often than by chance they share a row."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from sqldi.model.arrays import Integers, TokenMatrix, Vectors
from sqldi.model.sample import thinned, token_counts

_POWER_ITERATIONS = 3
_TOKENS_WORTH_THREADS = 50_000
# A token with more rows than this is paired in a random subset of this size, which is enough to
# estimate what it occurs with.
_ENOUGH_ROWS = 2000

# Tokens are paired a block at a time. The number of distinct pairs bounds a block's memory.
_PAIRS_PER_BLOCK = 500_000
# The number of times that two tokens meet in a row bounds its running time.
_MEETINGS_PER_BLOCK = 30_000_000

BlockMap: TypeAlias = Callable[
    [Callable[[slice], sp.csr_array], list[slice]], Iterable[sp.csr_array]
]


def positive_pmi(
    rows: TokenMatrix, max_pairs: int, seed: int, map_blocks: BlockMap = map
) -> sp.csr_array:
    """Return max(0, ln(P(a, b) / (P(a) P(b)))) for each pair of different tokens.

    Past `max_pairs`, the tokens with the most partners keep only their best attested ones.
    """
    token_rows = token_counts(rows).astype(np.float64)
    is_frequent = token_rows > _ENOUGH_ROWS
    by_token = thinned(rows, _ENOUGH_ROWS / token_rows, np.random.default_rng(seed)).T.tocsr()
    paired_rows = np.diff(by_token.indptr)
    meetings = (by_token @ np.diff(rows.indptr).astype(np.float32)).astype(np.int64)
    partners = np.minimum(meetings, rows.shape[1])
    quota = _largest_quota(partners, max_pairs // 2 if is_frequent.any() else max_pairs)

    def score(block: slice) -> sp.csr_array:
        pairs = by_token[block] @ rows
        pairs.sort_indices()
        first = np.repeat(np.arange(block.start, block.stop), np.diff(pairs.indptr))
        # In doubles, so that tokens which are exactly independent score exactly zero.
        lift = pairs.data * np.float64(rows.shape[0])
        lift /= paired_rows[first] * token_rows[pairs.indices]
        # A subset of a frequent token's rows would miss most rare partners. Those pairs are
        # copied from the rare token's line instead, which is exact.
        is_mirrored = is_frequent[first] & ~is_frequent[pairs.indices]
        lift[(lift < 1) | (first == pairs.indices) | is_mirrored] = 1
        scores = np.log(lift).astype(np.float32)
        for token in np.flatnonzero(np.diff(pairs.indptr) > quota):
            span = slice(*pairs.indptr[token : token + 2])
            scores[span][np.argpartition(-scores[span] * pairs.data[span], quota)[quota:]] = 0
        pairs.data = scores
        pairs.eliminate_zeros()
        return pairs.copy()  # Without a copy, the arrays keep the memory of the removed zeros.

    scores = sp.vstack(list(map_blocks(score, list(_blocks(partners, meetings)))), format="csr")
    if not is_frequent.any():
        return scores
    rare_with_frequent = _only(~is_frequent) @ (scores @ _only(is_frequent))
    return sp.csr_array(scores + rare_with_frequent.T)


def _only(is_chosen: NDArray[np.bool_]) -> sp.csr_array:
    return sp.diags_array(is_chosen.astype(np.float32), format="csr")


def _largest_quota(partners: Integers, max_pairs: int) -> int:
    low, high = 1, max(int(partners.max()), 1)
    while low < high:
        middle = (low + high + 1) // 2
        fits = np.minimum(partners, middle).sum() <= max_pairs
        low, high = (middle, high) if fits else (low, middle - 1)
    return low


def _blocks(partners: Integers, meetings: Integers) -> Iterator[slice]:
    cost = np.cumsum(np.maximum(partners / _PAIRS_PER_BLOCK, meetings / _MEETINGS_PER_BLOCK))
    starts = np.flatnonzero(np.diff(np.floor(cost), prepend=-1)).tolist()
    return (slice(*bounds) for bounds in pairwise([*starts, len(partners)]))


def factorize(scores: sp.csr_array, rank: int, seed: int, threads: int) -> Vectors:
    """Return U sqrt(s) of a truncated SVD, padded with zeros where there are few tokens."""
    from sklearn.utils.extmath import randomized_svd  # Slow to import, and no refresh needs it.

    size = scores.shape[0]
    vectors = np.zeros((size, rank), np.float32)
    if scores.nnz:
        with threadpool_limits(threads if size > _TOKENS_WORTH_THREADS else 1):
            left, singular_values, _ = randomized_svd(
                scores, min(rank, size), n_iter=_POWER_ITERATIONS, random_state=seed
            )
        vectors[:, : len(singular_values)] = left * np.sqrt(singular_values)
    # Tokens that go with nothing would all be zero, and so all alike. Random ones stay distinct.
    loners = np.diff(scores.indptr) == 0
    noise = np.random.default_rng(seed).standard_normal((np.count_nonzero(loners), rank))
    vectors[loners] = noise / np.sqrt(rank)
    return vectors
