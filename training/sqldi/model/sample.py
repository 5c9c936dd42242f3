"""The bounded sample of rows that working vectors are learned from."""

from typing import Self

import numpy as np
import scipy.sparse as sp

from sqldi.model.arrays import Doubles, Encoded, Integers, TokenMatrix, token_matrix

# A shuffle needs several times the memory of its tokens, so a large matrix is done in halves.
_TOKENS_SHUFFLED_AT_ONCE = 1_000_000
_ROWS_THINNED_AT_ONCE = 4096


def sampled(rows: TokenMatrix, share: float, rng: np.random.Generator) -> TokenMatrix:
    """Keep each row with this probability."""
    return rows if share >= 1 else rows[rng.random(rows.shape[0]) < share]


class RowSample:
    """A random share of the rows. The samples of disjoint partitions add up."""

    def __init__(self, share: float, seed: int, partition: int) -> None:
        self._share = share
        # Seeded by the partition, so that a task that is run again draws the same rows.
        self._rng = np.random.default_rng([seed, 1, partition])
        self._partition = partition
        self._drawn: dict[int, list[TokenMatrix]] = {partition: []}

    def add(self, rows: Encoded) -> None:
        self._drawn[self._partition].append(sampled(rows.tokens, self._share, self._rng))

    def merge(self, other: Self) -> None:
        self._drawn |= other._drawn

    def rows(self) -> TokenMatrix:
        in_order = [rows for partition in sorted(self._drawn) for rows in self._drawn[partition]]
        return sp.vstack(in_order, format="csr")


def thinned(rows: TokenMatrix, keep_probability: Doubles, rng: np.random.Generator) -> TokenMatrix:
    """Keep each occurrence of a token with that token's probability."""
    chances = keep_probability.astype(np.float32)
    tokens, starts = [rows.indices[:0]], np.zeros(len(rows.indptr), np.int64)
    # In runs, because memory for larger arrays takes longer to get than to fill.
    for first in range(0, rows.shape[0], _ROWS_THINNED_AT_ONCE):
        bounds = rows.indptr[first : first + _ROWS_THINNED_AT_ONCE + 1]
        run = rows.indices[bounds[0] : bounds[-1]]
        kept = np.flatnonzero(rng.random(len(run), np.float32) < chances.take(run))
        tokens.append(run[kept])
        starts[first : first + len(bounds)] = starts[first] + np.searchsorted(
            kept, bounds - bounds[0]
        )
    return token_matrix(np.concatenate(tokens), np.diff(starts), rows.shape[1])


def token_counts(rows: TokenMatrix) -> Integers:
    """Return the number of rows of each token, but 1 for a token that a sample has missed."""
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
