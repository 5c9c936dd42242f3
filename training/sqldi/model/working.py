"""Working vectors: one for each token but the keys, such that a row's vector is their sum."""

from dataclasses import dataclass

import numpy as np

from sqldi.model.arrays import NEGLIGIBLE_LENGTH, Doubles, Integers, TokenMatrix, Vectors
from sqldi.model.vocabulary import Vocabulary

_START_LENGTH = 2
# Rare tokens with the same neighbours would learn the same vector, so each gets a random part.
# This is its length for a token with one row; it shrinks as the rows grow.
_IDENTITY_AT_ONE_ROW = 0.5
# Full whitening, -0.5, would lift noise as high as structure.
_WHITENING_EXPONENT = -0.3
_WHITENING_FLOOR = 0.001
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
        """Return the vectors of the tokens in the span, numbered from its start."""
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
    for entry in vocabulary.columns:
        entry.column.smooth(vectors[entry.span], entry.rows)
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
    vectors *= (lengths / np.where(current > NEGLIGIBLE_LENGTH, current, np.inf))[:, None]
