"""What a prediction looks at: cells, alone or together, as whole numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import TypeAlias

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from sqldi.model.arrays import Batch, Doubles, Integers, has_lists, token_matrix
from sqldi.model.vocabulary import Vocabulary

# The code of a cell that has no token.
MISSING = 0
# Whatever is fitted is fitted this many times, each without the rows of one fold.
FOLDS = 8
_MULTIPLIER = 40_503
_MODULUS = 65_521

# One column of some rows: positions, with NaN for none; each label's code; or rows by codes.
Cells: TypeAlias = Doubles | Integers | sp.csr_array
Rows: TypeAlias = list[Cells]


def rows_of(batch: Batch, vocabulary: Vocabulary) -> Rows:
    """A token's code is its place in its column, from 1."""
    rows: Rows = []
    for entry, values in zip(vocabulary.columns, batch.values, strict=True):
        if entry.column.has_buckets:
            rows.append(values.to_numpy(zero_copy_only=False))
        elif has_lists(values):
            lengths = pc.list_value_length(values).fill_null(0).to_numpy()
            codes = entry.column.places(values.flatten(), entry.counted) + 1
            filled = np.insert(codes, np.cumsum(lengths)[lengths == 0], MISSING)
            rows.append(token_matrix(filled, np.maximum(lengths, 1), len(entry.rows) + 1))
        else:
            rows.append(entry.column.places(values, entry.counted).astype(np.int32) + 1)
    return rows


def row_count(rows: Rows) -> int:
    return int(rows[0].shape[0])


def is_filled(cells: Cells) -> NDArray[np.bool_]:
    filled: NDArray[np.bool_] = ~np.isnan(cells) if cells.dtype.kind == "f" else cells != MISSING
    return filled


def take(rows: Rows, chosen: Integers | slice) -> Rows:
    return [cells[chosen] for cells in rows]


def joined(parts: Sequence[Rows]) -> Rows:
    return [
        sp.vstack(column, format="csr") if sp.issparse(column[0]) else np.concatenate(column)
        for column in zip(*parts, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Term:
    """One way to see a column: its tokens, or its positions between cuts."""

    column: int
    # The number of codes, with that of a missing cell.
    size: int
    cuts: Doubles | None = None
    # Positions are first taken modulo this, which gives a timestamp's hour or weekday.
    period: float | None = None

    @classmethod
    def between(cls, column: int, cuts: Doubles, period: float | None = None) -> "Term":
        return cls(column, len(cuts) + 2, cuts, period)

    def codes(self, rows: Rows) -> Integers:
        cells = rows[self.column]
        if self.cuts is None:
            return np.asarray(cells, np.int64)
        positions = cells if self.period is None else cells % self.period
        return np.where(
            np.isnan(cells), MISSING, np.searchsorted(self.cuts, positions, "right") + 1
        )


Source: TypeAlias = tuple[Term, ...]


def size_of(source: Source) -> int:
    return prod(term.size for term in source)


@dataclass(frozen=True)
class Codes:
    """A source's codes in some rows. Only a column of words or sets has several in a row."""

    codes: Integers
    owners: Integers
    # What each counts for in its row.
    weights: Doubles | float = 1.0


class Coder:
    """Gives the codes of sources in some rows, and works out each term once."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._lines = np.arange(row_count(rows))
        self._terms: dict[Term, Integers] = {}

    def positions(self, column: int) -> Doubles:
        return np.asarray(self.rows[column], np.float64)

    def term(self, term: Term) -> Integers:
        if term not in self._terms:
            self._terms[term] = term.codes(self.rows)
        return self._terms[term]

    def source(self, source: Source) -> Codes:
        cells = self.rows[source[0].column]
        if isinstance(cells, sp.csr_array):
            lengths = np.diff(cells.indptr)
            owners = np.repeat(self._lines, lengths)
            return Codes(cells.indices.astype(np.int64), owners, 1 / np.sqrt(lengths[owners]))
        codes = self.term(source[0])
        for term in source[1:]:
            codes = codes * term.size + self.term(term)
        return Codes(codes, self._lines)

    def folds(self, sources: Sequence[Source]) -> Integers:
        """A hash of the sources of one term, so a row has the same fold when it is scored."""
        total = np.zeros(len(self._lines), np.int64)
        for number, source in enumerate(sources, 1):
            if len(source) == 1:
                found = self.source(source)
                mixed = ((found.codes + number) * _MULTIPLIER % _MODULUS) ** 2 % _MODULUS
                total += np.bincount(found.owners, mixed).astype(np.int64)
        return total % FOLDS
