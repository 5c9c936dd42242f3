"""The fold: the stored vector of a token comes from the mean of the vectors of its rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqldi.errors import SqldiError
from sqldi.model.arrays import Doubles, Encoded, Integers, Tokens, Vectors, presence
from sqldi.model.vocabulary import ColumnVocabulary
from sqldi.model.working import Working, only_tokens
from sqldi.spelling import option

# The last coordinate, as a share of the typical length of a column's vectors. Without it the
# centroid of a column would be zero, and commonality would mean nothing. It shrinks with the fill
# of a token's rows, or the emptiest rows, whose vectors are short, would seem the most typical.
_CONSTANT_SHARE = 0.4
# A whitened row has a length of about 1 or more, so a mean this short is only rounding error.
_NEGLIGIBLE_LENGTH = 1e-5
_LEAST_DISAGREEMENT = 0.9
_DISAGREEMENT_EXPONENT = 1.5
_MANY_ROWS = 100


@dataclass(frozen=True)
class Folded:
    """Tokens of one column with the means over their rows. The last two fields are not for keys."""

    tokens: Tokens
    rows: Integers
    means: Vectors
    fill: Doubles
    working: Working | None = None
    own_shares: Doubles | None = None

    def piece(self, span: slice) -> "Folded":
        return Folded(
            self.tokens[span],
            self.rows[span],
            self.means[span],
            self.fill[span],
            None if self.working is None else self.working.within(span),
            None if self.own_shares is None else self.own_shares[span],
        )

    def embeddings(self, constant: float) -> Vectors:
        return np.column_stack([self.means, (constant * self.fill).astype(np.float32)])


@dataclass(frozen=True)
class TokenSums:
    """For some tokens, sums over their rows in one batch."""

    numbers: Integers
    vectors: Vectors
    fill: Doubles
    squared_lengths: Doubles

    @classmethod
    def of(cls, rows: Encoded, working: Working, span: slice) -> "TokenSums":
        # Only the tokens of this batch, so that its cost does not grow with the vocabulary.
        is_present = np.zeros(rows.tokens.shape[1], bool)
        is_present[rows.tokens.indices] = True
        numbers = np.flatnonzero(is_present[span]) + span.start
        summing = presence(only_tokens(rows.tokens, numbers)).T
        vectors = working.of_rows(rows.tokens)
        squared_lengths = np.einsum("ij,ij->i", vectors, vectors).astype(np.float64)
        return cls(numbers, summing @ vectors, summing @ rows.fill, summing @ squared_lengths)


class TokenFold:
    """For a span of tokens, the sums over all of their rows."""

    def __init__(self, span: slice, dimensions: int, _partition: int) -> None:
        self._start = span.start
        self._vectors = np.zeros((span.stop - span.start, dimensions))
        self._fill = np.zeros(len(self._vectors))
        self._squared_lengths = np.zeros(len(self._vectors))

    def add(self, part: TokenSums) -> None:
        self._vectors[part.numbers - self._start] += part.vectors
        self._fill[part.numbers - self._start] += part.fill
        self._squared_lengths[part.numbers - self._start] += part.squared_lengths

    def merge(self, other: "TokenFold") -> None:
        self._vectors += other._vectors
        self._fill += other._fill
        self._squared_lengths += other._squared_lengths

    def scatter(self, span: slice, rows: Integers) -> Doubles:
        """Return the sum of the squared distances of each token's rows from their mean."""
        in_sums = slice(span.start - self._start, span.stop - self._start)
        of_means = np.einsum("ij,ij->i", *[self._vectors[in_sums]] * 2) / np.maximum(rows, 1)
        scatter: Doubles = self._squared_lengths[in_sums] - of_means
        # What is left of equal rows is rounding error.
        return np.where(scatter > _NEGLIGIBLE_LENGTH * of_means, scatter, 0)

    def folded(self, column: ColumnVocabulary, span: slice, working: Working) -> Folded:
        """`span` is any part of the column, but all of it if its tokens are buckets."""
        in_column = slice(span.start - column.span.start, span.stop - column.span.start)
        in_sums = slice(span.start - self._start, span.stop - self._start)
        rows, working = column.rows[in_column], working.within(span)
        means = self._vectors[in_sums] / np.maximum(rows, 1)[:, None]
        fill = self._fill[in_sums] / np.maximum(rows, 1)
        own_shares = column.column.own_shares(rows, column.concentration)
        if column.column.has_labels:
            # A novel vector says nothing about what its value is like.
            own_shares[working.novel.numbers] = 0
        means -= (1 - own_shares[:, None]) * working.of_tokens(len(rows))
        if not rows.all():
            # A refresh can find a bucket empty. It then stands for the nearest one that is not.
            assert column.counted.buckets is not None
            filled, nearest = np.flatnonzero(column.counted.buckets.rows), np.arange(len(rows))
            nearest[rows == 0] = filled[np.abs(nearest[rows == 0, None] - filled).argmin(axis=1)]
            means, fill = means[nearest], fill[nearest]
        # A copy, because a slice would be pickled with all of its column's bytes.
        tokens = pa.concat_arrays([column.tokens[in_column]])
        return Folded(tokens, rows, means.astype(np.float32), fill, working, own_shares)


def typicality(rows: Integers, scatter: Doubles, fill: Doubles) -> Doubles:
    """Return factors for the last coordinates of a column's labels, which keep their centroid.

    One odd row hardly moves a mean, so a label also counts as unusual if its rows disagree more
    than the other labels' do, or are few.
    """
    usual = scatter.sum() / max((rows - 1).sum(), 1) + _NEGLIGIBLE_LENGTH
    disagreement = np.maximum((scatter + usual) / rows / usual, _LEAST_DISAGREEMENT)
    # Among many rows, disagreement is the label's nature, and no sign of an odd row.
    exponents = _DISAGREEMENT_EXPONENT / (1 + rows / _MANY_ROWS)
    factors: Doubles = rows / (rows + 1) * disagreement**-exponents
    total = rows @ (fill * factors)
    return factors * (rows @ fill / total) if total else factors


@dataclass(frozen=True)
class ColumnTotals:
    """Sums over a column's folded tokens. The totals of disjoint sets of tokens add up."""

    tokens: int = 0
    rows: int = 0
    squared_lengths: float = 0.0
    row_weighted_sum: Doubles | float = 0.0
    row_weighted_fill: float = 0.0

    @classmethod
    def of(cls, folded: Folded) -> "ColumnTotals":
        means = folded.means
        squared_lengths = float(np.einsum("ij,ij->i", means, means).sum(dtype=np.float64))
        # One NaN or infinity anywhere in the working vectors ends up in this sum.
        if not np.isfinite(squared_lengths):
            raise SqldiError(
                "Training diverged: some vectors are not finite.",
                f"Train again with fewer epochs, or with {option('epochs', 0)}.",
            )
        weighted_sum = np.einsum("i,ij->j", folded.rows, means, dtype=np.float64)
        weighted_fill = float(np.sum(folded.rows * folded.fill))
        return cls(len(means), int(folded.rows.sum()), squared_lengths, weighted_sum, weighted_fill)

    @classmethod
    def of_rows(cls, rows: Encoded, working: Working) -> "ColumnTotals":
        """The totals of a key with a value for each row."""
        filled = np.flatnonzero(np.diff(rows.tokens.indptr))
        ones, means = np.ones(len(filled), np.int64), working.of_rows(rows.tokens)[filled]
        return cls.of(Folded(pa.nulls(len(filled)), ones, means, rows.fill[filled]))

    def __add__(self, other: "ColumnTotals") -> "ColumnTotals":
        return ColumnTotals(
            self.tokens + other.tokens,
            self.rows + other.rows,
            self.squared_lengths + other.squared_lengths,
            self.row_weighted_sum + other.row_weighted_sum,
            self.row_weighted_fill + other.row_weighted_fill,
        )

    @property
    def constant(self) -> float:
        """The last coordinate of a token whose rows are full."""
        typical_length = float(np.sqrt(self.squared_lengths / max(self.tokens, 1)))
        return _CONSTANT_SHARE * typical_length if typical_length > _NEGLIGIBLE_LENGTH else 1.0

    @property
    def centroid(self) -> Vectors | None:
        """The mean of the stored vectors, weighted by their rows."""
        if not self.tokens:
            return None
        total = np.append(self.row_weighted_sum, self.constant * self.row_weighted_fill)
        return np.asarray(total / self.rows, np.float32)
