"""Counting and numbering all tokens but the keys, and encoding rows by those numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from sqldi.model.arrays import (
    Batch,
    Doubles,
    Encoded,
    Integers,
    TokenMatrix,
    Tokens,
    has_lists,
    has_token,
    token_matrix,
)
from sqldi.model.counts import Counted
from sqldi.model.kinds.base import ABSENT, Column


class TableCounts:
    """Counts for every column but the key, whose values may be too many to hold."""

    def __init__(
        self, columns: Sequence[Column], earlier: Mapping[str, Counted] | None = None
    ) -> None:
        """`earlier` has the tokens that a refresh keeps, by the name of their column."""
        self.rows = 0
        self.key_bytes = 0
        self.columns = {
            column: column.new_counts((earlier or {}).get(column.name))
            for column in columns
            if not column.is_key
        }
        self.filled_rows = np.zeros(len(self.columns), np.int64)

    def add(self, batch: Batch) -> None:
        self.rows += len(batch)
        self.key_bytes += 0 if batch.keys is None else batch.keys.nbytes
        self.filled_rows += [np.count_nonzero(has_token(values)) for values in batch.values]
        for counts, values in zip(self.columns.values(), batch.values, strict=True):
            counts.add(values)

    def merge(self, other: Self) -> None:
        self.rows += other.rows
        self.key_bytes += other.key_bytes
        self.filled_rows += other.filled_rows
        for column, counts in self.columns.items():
            counts.merge(other.columns[column])


@dataclass(frozen=True)
class ColumnVocabulary:
    """A column's tokens, which take the numbers in `span`."""

    column: Column
    span: slice
    counted: Counted

    @property
    def tokens(self) -> Tokens:
        return self.counted.tokens

    @property
    def rows(self) -> Integers:
        return self.counted.rows

    @cached_property
    def concentration(self) -> float:
        """The chance that two rows have the same token."""
        return float(np.sum((self.rows / self.rows.sum()) ** 2))

    def encode(self, values: pa.Array) -> Integers:
        """Return the token number of each value, or ABSENT for NULL."""
        places = self.column.places(values, self.counted)
        numbers = places + self.span.start
        return np.where(places == ABSENT, ABSENT, numbers) if values.null_count else numbers

    def encode_all(self, values: pa.Array) -> list[Integers]:
        """Return that, and the same for each further token that a value may have."""
        further = self.column.further_places(values, self.counted)
        shifted = (np.where(each == ABSENT, ABSENT, each + self.span.start) for each in further)
        return [self.encode(values), *shifted]


class Vocabulary:
    """Tokens are numbered by column and then by value, so the order of rows does not matter."""

    def __init__(
        self,
        source_rows: int,
        key_bytes: int,
        filled_rows: Integers,
        columns: Mapping[Column, Counted],
    ) -> None:
        self.source_rows = source_rows
        self.key_bytes = key_bytes
        self.filled_rows = filled_rows
        self.columns: list[ColumnVocabulary] = []
        start = 0
        for column, counted in columns.items():
            span = slice(start, start + len(counted.rows))
            self.columns.append(ColumnVocabulary(column, span, counted))
            start = span.stop
        self.token_rows: Integers = np.concatenate(
            [np.zeros(0, np.int64), *(c.rows for c in self.columns)]
        )

    @classmethod
    def of(cls, counts: TableCounts) -> "Vocabulary":
        columns = {column: tokens.counted() for column, tokens in counts.columns.items()}
        return cls(counts.rows, counts.key_bytes, counts.filled_rows, columns)

    def __len__(self) -> int:
        return len(self.token_rows)

    def most_frequent(self, limit: int) -> Integers:
        """Return the numbers of up to `limit` tokens, and of all buckets, in ascending order."""
        if len(self) <= limit:
            return np.arange(len(self))
        # Ties are broken at random, or the last columns and the last values would lose them all.
        priority = self.token_rows + np.random.default_rng(0).random(len(self))
        for entry in self.columns:
            if entry.column.has_buckets:
                priority[entry.span] = np.inf
        count = max(limit, int(np.isinf(priority).sum()))
        return np.sort(np.argpartition(-priority, count - 1)[:count])

    def subset(self, numbers: Integers) -> "Vocabulary":
        if len(numbers) == len(self):
            return self
        columns = {}
        for entry in self.columns:
            first, end = np.searchsorted(numbers, [entry.span.start, entry.span.stop])
            kept = numbers[first:end] - entry.span.start
            columns[entry.column] = replace(
                entry.counted, tokens=entry.tokens.take(kept), rows=entry.rows[kept]
            )
        return Vocabulary(self.source_rows, self.key_bytes, self.filled_rows, columns)

    def of_own_columns(self) -> "Vocabulary":
        own = {entry.column: entry.counted for entry in self.columns if not entry.column.is_related}
        return Vocabulary(self.source_rows, self.key_bytes, self.filled_rows[: len(own)], own)

    @cached_property
    def fill_shares(self) -> Doubles:
        """A column counts as much as it is usually filled, so the mean row's fill is about 1."""
        filled = self.filled_rows / max(self.source_rows, 1)
        shares: Doubles = filled * [entry.column.weight for entry in self.columns]
        return shares / (float(shares @ filled) or 1)

    def encode(self, batch: Batch) -> Encoded:
        cells = zip(self.fill_shares, batch.values, strict=True)
        fill = np.minimum(sum(share * has_token(values) for share, values in cells), 1)
        return Encoded(self._token_matrix(batch), fill, batch.keys, batch.key_hashes)

    def _token_matrix(self, batch: Batch) -> TokenMatrix:
        cells = list(zip(self.columns, batch.values, strict=True))
        single = [(entry, values) for entry, values in cells if not has_lists(values)]
        lines = [line for entry, values in single for line in entry.encode_all(values)]
        numbers = np.array(lines, np.int32).reshape(len(lines), len(batch))
        present = numbers.T != ABSENT
        rows = token_matrix(numbers.T[present], present.sum(axis=1), len(self))

        for entry, values in cells:
            if has_lists(values):
                lengths = pc.list_value_length(values).to_numpy()
                words = token_matrix(entry.encode(values.flatten()), lengths, len(self))
                words = entry.column.weighed(words)
                words.sort_indices()
                rows = sp.csr_array(rows + words)
        return rows
