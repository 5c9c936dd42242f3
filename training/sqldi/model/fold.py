"""The fold: the stored vector of a token is the mean of the vectors of its rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sqldi.errors import SqldiError
from sqldi.model.arrays import Doubles, Integers, TokenMatrix, Tokens, Vectors
from sqldi.model.vocabulary import ColumnVocabulary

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
    working: Vectors | None = None

    def embeddings(self, constant: float) -> Vectors:
        return np.column_stack([self.means, np.full(len(self.means), constant, np.float32)])


class TokenFold:
    """For each token but the keys, the sum of its rows' vectors."""

    def __init__(self, working: Vectors) -> None:
        self._working = working
        self._sums = np.zeros(working.shape)

    def add(self, rows: TokenMatrix) -> None:
        # Only the tokens of this batch, so that its cost does not grow with the vocabulary.
        present = np.flatnonzero(np.bincount(rows.indices, minlength=rows.shape[1]))
        self._sums[present] += rows[:, present].T @ (rows @ self._working).astype(np.float64)

    def merge(self, other: Self) -> None:
        self._sums += other._sums

    def folded(self, column: ColumnVocabulary) -> Folded:
        means = (self._sums[column.span] / column.rows[:, None]).astype(np.float32)
        return Folded(column.tokens, column.rows, means, self._working[column.span])


@dataclass(frozen=True)
class ColumnTotals:
    """Sums over a column's folded tokens. The totals of disjoint sets of tokens add up."""

    tokens: int = 0
    rows: int = 0
    squared_lengths: float = 0.0
    row_weighted_sum: Doubles | float = 0.0

    @classmethod
    def of(cls, folded: Folded) -> "ColumnTotals":
        means = folded.means.astype(np.float64)
        squared_lengths = float(np.vdot(means, means))
        # One NaN or infinity anywhere in the working vectors ends up in this sum.
        if not np.isfinite(squared_lengths):
            raise SqldiError(
                "Training diverged: some vectors are not finite.",
                "Train again with fewer --epochs, or with --epochs 0.",
            )
        return cls(len(means), int(folded.rows.sum()), squared_lengths, folded.rows @ means)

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
