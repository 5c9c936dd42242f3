"""Working vectors: one for each token but the keys, such that a row's vector is their sum."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sqldi.model.arrays import Doubles, Integers, TokenMatrix, Vectors
from sqldi.model.cooccurrence import factorize
from sqldi.model.vocabulary import Vocabulary

_START_LENGTH = 2
# How far a bucket blends with its neighbours, as a share of its column's buckets.
_SMOOTHING_WIDTH = 0.15
# Full whitening, -0.5, would lift noise as high as structure.
_WHITENING_EXPONENT = -0.3
_WHITENING_FLOOR = 0.01
# Centring can leave only rounding error, which must not be scaled up into a direction.
_NEGLIGIBLE_LENGTH = 1e-6
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Working:
    """The working vectors of some tokens. The other tokens add nothing to their rows."""

    # Ascending token numbers, one for each vector.
    numbers: Integers
    vectors: Vectors

    def of_rows(self, rows: TokenMatrix) -> Vectors:
        vectors: Vectors = only_tokens(rows, self.numbers) @ self.vectors
        return vectors

    def within(self, span: slice) -> "Working":
        """Those of these tokens, numbered from the span's start."""
        first, end = np.searchsorted(self.numbers, [span.start, span.stop])
        return Working(self.numbers[first:end] - span.start, self.vectors[first:end])


def only_tokens(rows: TokenMatrix, numbers: Integers) -> TokenMatrix:
    return rows if len(numbers) == rows.shape[1] else rows[:, numbers]


def sampled_rows(sample: TokenMatrix) -> Integers:
    """Return each token's rows in the sample; 1 for a token that the sample missed."""
    return np.maximum(np.bincount(sample.indices, minlength=sample.shape[1]), 1)


def start_vectors(
    vocabulary: Vocabulary, pmi: sp.csr_array, token_rows: Integers, rank: int, seed: int
) -> Vectors:
    vectors = factorize(pmi, rank, seed)
    _centre(vectors, vocabulary, token_rows)
    _scale_to(vectors, _START_LENGTH)
    return vectors


def weigh_and_smooth(learned: Vectors, vocabulary: Vocabulary) -> Vectors:
    """Give rare tokens more say in their rows, and make neighbouring buckets alike."""
    vectors = learned.copy()
    _centre(vectors, vocabulary, vocabulary.token_rows)
    _scale_to(vectors, np.sqrt(np.log1p(vocabulary.source_rows / vocabulary.token_rows)))
    for column in vocabulary.columns:
        if column.buckets is not None and len(column.rows) > 2:
            vectors[column.span] = _blending(len(column.rows)) @ vectors[column.span]
    _centre(vectors, vocabulary, vocabulary.token_rows)
    return vectors


def whiten(vectors: Vectors, rows: TokenMatrix) -> Vectors:
    """Damp the directions in which rows vary most, so that they do not drown the others."""
    moments = np.zeros((vectors.shape[1],) * 2)
    for start in range(0, rows.shape[0], _ROWS_AT_ONCE):
        row_vectors = rows[start : start + _ROWS_AT_ONCE] @ vectors
        moments += row_vectors.T @ row_vectors
    variances, axes = np.linalg.eigh(moments / max(rows.shape[0], 1))
    variances = np.maximum(variances, 0)
    gains = (variances + _WHITENING_FLOOR * variances.mean() + 1e-12) ** _WHITENING_EXPONENT
    whitened: Vectors = vectors @ ((axes * gains) @ axes.T).astype(np.float32)
    return whitened


def _centre(vectors: Vectors, vocabulary: Vocabulary, token_rows: Integers) -> None:
    for column in vocabulary.columns:
        weights = token_rows[column.span]
        if len(weights):
            vectors[column.span] -= (weights / weights.sum()).astype(np.float32) @ vectors[
                column.span
            ]


def _scale_to(vectors: Vectors, lengths: Doubles | float) -> None:
    current = np.linalg.norm(vectors, axis=1)
    vectors *= (lengths / np.where(current > _NEGLIGIBLE_LENGTH, current, np.inf))[:, None]


def _blending(buckets: int) -> Doubles:
    places = np.arange(buckets)
    weights = np.exp(-np.abs(places[:, None] - places) / (_SMOOTHING_WIDTH * buckets))
    blending: Doubles = weights / weights.sum(axis=1, keepdims=True)
    return blending
