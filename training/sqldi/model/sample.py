"""The bounded sample of rows that working vectors are learned from."""

import numpy as np
import scipy.sparse as sp

from sqldi.model.arrays import Doubles, Integers, TokenMatrix, token_matrix

# Shuffling takes far more memory a token than holding one does.
_TOKENS_SHUFFLED_AT_ONCE = 1_000_000


def sampled(rows: TokenMatrix, share: float, rng: np.random.Generator) -> TokenMatrix:
    """Keep each row with this probability."""
    return rows if share >= 1 else rows[rng.random(rows.shape[0]) < share]


def thinned(rows: TokenMatrix, keep_probability: Doubles, rng: np.random.Generator) -> TokenMatrix:
    """Keep each occurrence of a token with that token's probability."""
    kept = np.flatnonzero(
        rng.random(rows.nnz, np.float32) < keep_probability.astype(np.float32)[rows.indices]
    )
    lengths = np.diff(np.searchsorted(kept, rows.indptr))
    return token_matrix(rows.indices[kept], lengths, rows.shape[1])


def token_counts(rows: TokenMatrix) -> Integers:
    """Return each token's rows; 1 for a token that a sample has missed."""
    counts: Integers = (np.ones(rows.shape[0], np.float32) @ rows).astype(np.int64)
    return np.maximum(counts, 1)


def split_long_rows(rows: TokenMatrix, longest: int, rng: np.random.Generator) -> TokenMatrix:
    """Deal the tokens of each longer row, at random, into even pieces that count as rows.

    The cost of pairing a row's tokens then grows with its length, and not with the square of that.
    Independent tokens stay independent, so their mutual information is not skewed.
    """
    lengths = np.diff(rows.indptr)
    if lengths.max(initial=0) <= longest:
        return rows
    if rows.nnz > _TOKENS_SHUFFLED_AT_ONCE and rows.shape[0] > 1:
        middle = rows.shape[0] // 2
        halves = [split_long_rows(rows[s], longest, rng) for s in np.s_[:middle, middle:]]
        return sp.vstack(halves, format="csr")

    owners = np.repeat(np.arange(len(lengths)), lengths)
    tokens = rows.indices[np.argsort(owners + rng.random(rows.nnz), kind="stable")]
    pieces = np.maximum(-(-lengths // longest), 1)
    place = np.arange(pieces.sum()) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    whole, among = np.repeat(lengths, pieces), np.repeat(pieces, pieces)
    return token_matrix(tokens, whole // among + (place < whole % among), rows.shape[1])
