"""Working vectors: one for each token but the keys, such that a row's vector is their sum."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sqldi.model.arrays import NEGLIGIBLE_LENGTH, Doubles, Integers, TokenMatrix, Vectors
from sqldi.model.vocabulary import Vocabulary

_START_LENGTH = 2
# Rare tokens with the same neighbours would learn the same vector, so each gets a random part.
# This is its length for a token with one row; it shrinks as the rows grow.
_IDENTITY_AT_ONE_ROW = 0.5
# Full whitening, -0.5, would lift noise as high as structure.
_WHITENING_EXPONENT = -0.3
_WHITENING_FLOOR = 0.001
_LONG_ROW_QUANTILE = 0.9
_ROWS_AT_ONCE = 4096
_NOVEL_AT_ONCE = 8192


@dataclass(frozen=True)
class Hashed:
    """Vectors of one size in every coordinate, kept as their signs. novel.py makes them."""

    numbers: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    signs: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((0, 1), np.uint8))
    sizes: Vectors = field(default_factory=lambda: np.zeros(0, np.float32))

    def vectors(self, places: Integers | slice, dimensions: int) -> Vectors:
        bits = np.unpackbits(self.signs[places], axis=1, bitorder="little")
        sizes = self.sizes[places, None]
        return np.where(bits[:, np.arange(dimensions) % bits.shape[1]], sizes, -sizes)

    def add_to(self, vectors: Vectors, rows: TokenMatrix) -> None:
        novel = only_tokens(rows, self.numbers)
        present = np.unique(novel.indices)
        for start in range(0, len(present), _NOVEL_AT_ONCE):
            places = present[start : start + _NOVEL_AT_ONCE]
            some = novel[:, places]
            filled = np.flatnonzero(np.diff(some.indptr))
            vectors[filled] += some[filled] @ self.vectors(places, vectors.shape[1])

    def within(self, span: slice) -> "Hashed":
        some = slice(*np.searchsorted(self.numbers, [span.start, span.stop]))
        return Hashed(self.numbers[some] - span.start, self.signs[some], self.sizes[some])


@dataclass(frozen=True)
class Working:
    """The learned working vectors of some tokens, and the novel vectors of the others."""

    # Ascending token numbers, one for each vector.
    numbers: Integers
    vectors: Vectors
    novel: Hashed = field(default_factory=Hashed)

    def of_rows(self, rows: TokenMatrix) -> Vectors:
        vectors: Vectors = only_tokens(rows, self.numbers) @ self.vectors
        if len(self.novel.numbers):
            self.novel.add_to(vectors, rows)
        return vectors

    def within(self, span: slice) -> "Working":
        """Return the vectors of the tokens in the span, numbered from its start."""
        some = slice(*np.searchsorted(self.numbers, [span.start, span.stop]))
        return Working(self.numbers[some] - span.start, self.vectors[some], self.novel.within(span))

    def of_tokens(self, count: int) -> Vectors:
        """Return a vector for each token, of which there must be few."""
        vectors = np.zeros((count, self.vectors.shape[1]), np.float32)
        vectors[self.numbers] = self.vectors
        vectors[self.novel.numbers] = self.novel.vectors(slice(None), vectors.shape[1])
        return vectors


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
        entry.column.smooth(vectors[entry.span], entry.counted)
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


def stress_odd_tokens(vectors: Vectors, vocabulary: Vocabulary, rows: TokenMatrix) -> Vectors:
    """Lengthen them until they outweigh the rest of a row, however wide the table is. In place."""
    row_length = None
    for entry in vocabulary.columns:
        oddness = entry.column.oddness(entry.counted)
        # A row with very many children is still known by what they hold.
        if oddness is None or not oddness.any() or entry.column.is_related:
            continue
        if row_length is None:
            some = rows[:: rows.shape[0] // _ROWS_AT_ONCE + 1] @ vectors
            row_length = np.quantile(np.linalg.norm(some, axis=1), _LONG_ROW_QUANTILE)
        own = vectors[entry.span]
        _scale_to(own, np.hypot(np.linalg.norm(own, axis=1), oddness * row_length))
        own -= (entry.rows / entry.rows.sum()).astype(np.float32) @ own
    return vectors


def apply_weights(vectors: Vectors, vocabulary: Vocabulary) -> Vectors:
    """This comes after whitening, which would undo it. In place."""
    for entry in vocabulary.columns:
        vectors[entry.span] *= np.float32(np.sqrt(entry.column.weight))
    return vectors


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
