"""First vectors for the tokens, from how much more often than by chance they share a row."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from sqldi.model.arrays import TokenMatrix, Vectors

_POWER_ITERATIONS = 3


def count_pairs(rows: TokenMatrix) -> sp.csr_array:
    """Count the rows that hold each pair of tokens. The counts of several batches add up."""
    ones = sp.csr_array((np.ones(rows.nnz, np.int32), rows.indices, rows.indptr), rows.shape)
    return ones.T.tocsr() @ ones


def positive_pmi(pairs: sp.csr_array, row_count: int) -> sp.csr_array:
    """Return max(0, ln(P(a, b) / (P(a) P(b)))) for each pair of different tokens."""
    pairs.sort_indices()
    token_rows = pairs.diagonal().astype(np.float64)
    first = np.repeat(np.arange(len(token_rows), dtype=np.int32), np.diff(pairs.indptr))
    # In doubles, so that tokens which are exactly independent score exactly zero.
    lift = pairs.data * float(row_count)
    lift /= token_rows[first] * token_rows[pairs.indices]
    lift[(lift < 1) | (first == pairs.indices)] = 1
    scores = sp.csr_array(
        (np.log(lift, out=lift).astype(np.float32), pairs.indices.copy(), pairs.indptr.copy()),
        pairs.shape,
    )
    scores.eliminate_zeros()
    return scores


def factorize(scores: sp.csr_array, rank: int, seed: int) -> Vectors:
    """Return U sqrt(s) of a truncated SVD, padded with zeros where there are few tokens."""
    size = scores.shape[0]
    vectors = np.zeros((size, rank), np.float32)
    if scores.nnz:
        left, singular_values, _ = randomized_svd(
            scores, min(rank, size), n_iter=_POWER_ITERATIONS, random_state=seed
        )
        vectors[:, : len(singular_values)] = left * np.sqrt(singular_values)
    # Tokens that go with nothing would all be zero, and so all alike. Random ones stay distinct.
    loners = np.diff(scores.indptr) == 0
    noise = np.random.default_rng(seed).standard_normal((np.count_nonzero(loners), rank))
    vectors[loners] = noise / np.sqrt(rank)
    return vectors
