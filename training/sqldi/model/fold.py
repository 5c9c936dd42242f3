"""The fold: the stored vector of a token is the mean of the vectors of its rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqldi.errors import SqldiError
from sqldi.model.arrays import Doubles, Integers, TokenMatrix, Tokens, Vectors
from sqldi.model.vocabulary import ColumnVocabulary
from sqldi.model.working import Working, only_tokens

# The last coordinate, as a share of the typical length of a column's vectors. Without it the
# centroid of a column would be zero, and commonality would mean nothing.
_CONSTANT_SHARE = 0.3
# Whitened rows are about one long or more, so a mean this short is zero but for rounding.
_NEGLIGIBLE_LENGTH = 1e-5


@dataclass(frozen=True)
class Folded:
    """Tokens of one column with their mean row vectors. Keys have no working vectors."""

    tokens: Tokens
    rows: Integers
    means: Vectors
    working: Working | None = None

    def part(self, span: slice) -> "Folded":
        working = None if self.working is None else self.working.within(span)
        return Folded(self.tokens[span], self.rows[span], self.means[span], working)

    def embeddings(self, constant: float) -> Vectors:
        return np.column_stack([self.means, np.full(len(self.means), constant, np.float32)])


@dataclass(frozen=True)
class TokenSums:
    """For some tokens, the sum of the vectors of their rows in one batch."""

    numbers: Integers
    sums: Vectors

    @classmethod
    def of(cls, rows: TokenMatrix, working: Working, span: slice) -> "TokenSums":
        # Only the tokens of this batch, so that its cost does not grow with the vocabulary.
        is_present = np.zeros(rows.shape[1], bool)
        is_present[rows.indices] = True
        numbers = np.flatnonzero(is_present[span]) + span.start
        return cls(numbers, only_tokens(rows, numbers).T @ working.of_rows(rows))


class TokenFold:
    """For a span of tokens, the sum of the vectors of all their rows."""

    def __init__(self, working: Working, span: slice) -> None:
        self._working = working
        self._start = span.start
        self._sums = np.zeros((span.stop - span.start, working.vectors.shape[1]))

    def add(self, part: TokenSums) -> None:
        self._sums[part.numbers - self._start] += part.sums

    def folded(self, column: ColumnVocabulary, span: slice) -> Folded:
        """`span` is the whole of a numeric column, or any part of another."""
        own = slice(span.start - column.span.start, span.stop - column.span.start)
        rows = column.rows[own]
        sums = self._sums[span.start - self._start : span.stop - self._start]
        means = (sums / np.maximum(rows, 1)[:, None]).astype(np.float32)
        if not rows.all():
            # A refresh can find a bucket empty. It then stands for the nearest one that is not.
            filled = np.flatnonzero(rows)
            means = means[filled[np.abs(np.arange(len(rows))[:, None] - filled).argmin(axis=1)]]
        # A copy, because a slice would be pickled with all of its column's bytes.
        tokens = pa.concat_arrays([column.tokens[own]])
        return Folded(tokens, rows, means, self._working.within(span))


@dataclass(frozen=True)
class ColumnTotals:
    """Sums over a column's folded tokens. The totals of disjoint sets of tokens add up."""

    tokens: int = 0
    rows: int = 0
    squared_lengths: float = 0.0
    row_weighted_sum: Doubles | float = 0.0

    @classmethod
    def of(cls, folded: Folded) -> "ColumnTotals":
        means = folded.means
        squared_lengths = float(np.einsum("ij,ij->i", means, means).sum(dtype=np.float64))
        # One NaN or infinity anywhere in the working vectors ends up in this sum.
        if not np.isfinite(squared_lengths):
            raise SqldiError(
                "Training diverged: some vectors are not finite.",
                "Train again with fewer --epochs, or with --epochs 0.",
            )
        weighted_sum = np.einsum("i,ij->j", folded.rows, means, dtype=np.float64)
        return cls(len(means), int(folded.rows.sum()), squared_lengths, weighted_sum)

    def __add__(self, other: "ColumnTotals") -> "ColumnTotals":
        return ColumnTotals(
            self.tokens + other.tokens,
            self.rows + other.rows,
            self.squared_lengths + other.squared_lengths,
            self.row_weighted_sum + other.row_weighted_sum,
        )

    @property
    def constant(self) -> float:
        """The last coordinate of every vector of the column."""
        typical_length = float(np.sqrt(self.squared_lengths / max(self.tokens, 1)))
        return _CONSTANT_SHARE * typical_length if typical_length > _NEGLIGIBLE_LENGTH else 1.0

    @property
    def centroid(self) -> Vectors | None:
        """The mean of the stored vectors, weighted by their rows."""
        if not self.tokens:
            return None
        return np.append(self.row_weighted_sum / self.rows, self.constant).astype(np.float32)
