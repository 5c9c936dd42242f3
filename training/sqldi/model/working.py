"""Working vectors: one for each token but the keys, such that a row's vector is their sum."""

from dataclasses import dataclass

import numpy as np

from sqldi.model.arrays import Doubles, Integers, TokenMatrix, Vectors
from sqldi.model.vocabulary import Vocabulary

_START_LENGTH = 2
# What little is learned of a rare token it shares with others like it, so it gets a random part.
_IDENTITY_AT_ONE_ROW = 0.5
# How far a bucket blends with its neighbours, as a share of its column's buckets.
_SMOOTHING_WIDTH = 0.15
_FURTHEST_DEVIATION = 4
# Full whitening, -0.5, would lift noise as high as structure.
_WHITENING_EXPONENT = -0.3
_WHITENING_FLOOR = 0.001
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


def start_vectors(vectors: Vectors, vocabulary: Vocabulary, token_rows: Integers) -> Vectors:
    """Bring the factors, in place, to the scale that skip-gram starts from."""
    _centre(vectors, vocabulary, token_rows)
    _scale_to(vectors, _START_LENGTH)
    return vectors


def weigh_and_smooth(vectors: Vectors, vocabulary: Vocabulary, rng: np.random.Generator) -> None:
    """Give rare tokens more say in their rows, and make neighbouring buckets alike. In place."""
    rows = vocabulary.token_rows
    _centre(vectors, vocabulary, rows)
    _scale_to(vectors, 1)
    identities = rng.standard_normal(vectors.shape, np.float32)
    _scale_to(identities, _IDENTITY_AT_ONE_ROW / np.sqrt(rows))
    vectors += identities
    _scale_to(vectors, np.sqrt(np.log1p(vocabulary.source_rows / rows)))
    for column in vocabulary.columns:
        if column.buckets is not None and len(column.rows) > 2:
            vectors[column.span] = _smoothed(vectors[column.span], column.rows / column.rows.sum())
    _centre(vectors, vocabulary, rows)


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


def _smoothed(buckets: Vectors, shares: Doubles) -> Doubles:
    """Blend each bucket with its neighbours, and stress the direction from low ones to high."""
    places = np.arange(len(buckets))
    nearness = np.exp(-(((places[:, None] - places) / (_SMOOTHING_WIDTH * len(buckets))) ** 2))
    blended: Doubles = nearness / nearness.sum(axis=1, keepdims=True) @ buckets
    blended -= shares @ blended

    offsets = places - shares @ places
    deviations = offsets / np.sqrt(shares @ offsets**2)
    deviations = np.clip(deviations, -_FURTHEST_DEVIATION, _FURTHEST_DEVIATION)
    trend = (shares * deviations) @ blended
    blended += np.outer(deviations, trend / (np.linalg.norm(trend) + _NEGLIGIBLE_LENGTH))
    return blended
