"""The numbering of all tokens but the keys, and the second pass, which encodes rows by it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from sqldi.errors import InputError
from sqldi.model.arrays import (
    Batch,
    Encoded,
    Integers,
    TokenMatrix,
    Tokens,
    find_tokens,
    has_token,
    token_matrix,
)
from sqldi.model.buckets import Buckets
from sqldi.model.columns import Column, Kind
from sqldi.model.counts import Counted, TableCounts

_ABSENT = -1


@dataclass(frozen=True)
class ColumnVocabulary:
    """A column's tokens, which take the numbers in `span`."""

    column: Column
    span: slice
    tokens: Tokens
    rows: Integers
    buckets: Buckets | None

    @cached_property
    def concentration(self) -> float:
        """The chance that two rows have the same token."""
        return float(np.sum((self.rows / self.rows.sum()) ** 2))

    def encode(self, values: pa.Array) -> Integers:
        """Return the token number of each value, or _ABSENT for NULL."""
        if self.buckets is not None:
            positions = values.to_numpy(zero_copy_only=False)
            numbers = self.buckets.locate(positions) + self.span.start
            return np.where(np.isnan(positions), _ABSENT, numbers) if values.null_count else numbers
        encoded = values.dictionary_encode()
        places = find_tokens(encoded.dictionary, self.tokens)
        if places.min(initial=0) < 0:
            raise InputError(
                f'Column "{self.column.name}" had other values when it was read a second time.',
                "Store the view's rows in a table or a materialized view, and train that.",
            )
        known = np.append(places + self.span.start, _ABSENT)
        found: Integers = known[encoded.indices.fill_null(-1).to_numpy()]
        return found


class Vocabulary:
    """Tokens are numbered by column and then by value, so the order of rows does not matter."""

    def __init__(
        self, source_rows: int, filled_rows: Integers, columns: Mapping[Column, Counted]
    ) -> None:
        self.source_rows = source_rows
        self._filled_rows = filled_rows
        self.columns: list[ColumnVocabulary] = []
        start = 0
        for column, counted in columns.items():
            span = slice(start, start + len(counted.rows))
            self.columns.append(
                ColumnVocabulary(column, span, counted.tokens, counted.rows, counted.buckets)
            )
            start = span.stop
        self.token_rows: Integers = np.concatenate([column.rows for column in self.columns])

    @classmethod
    def of(cls, counts: TableCounts) -> "Vocabulary":
        columns = {column: tokens.counted() for column, tokens in counts.columns.items()}
        return cls(counts.rows, counts.filled_rows, columns)

    def __len__(self) -> int:
        return len(self.token_rows)

    def most_frequent(self, limit: int) -> Integers:
        """Return the numbers of up to `limit` tokens, and of all buckets, in ascending order."""
        if len(self) <= limit:
            return np.arange(len(self))
        # Ties are broken at random, or the last columns and the last values would lose them all.
        priority = self.token_rows + np.random.default_rng(0).random(len(self))
        for column in self.columns:
            if column.buckets is not None:
                priority[column.span] = np.inf
        count = max(limit, int(np.isinf(priority).sum()))
        return np.sort(np.argpartition(-priority, count - 1)[:count])

    def subset(self, numbers: Integers) -> "Vocabulary":
        if len(numbers) == len(self):
            return self
        columns = {}
        for entry in self.columns:
            first, end = np.searchsorted(numbers, [entry.span.start, entry.span.stop])
            kept = numbers[first:end] - entry.span.start
            columns[entry.column] = Counted(
                entry.tokens.take(kept), entry.rows[kept], entry.buckets
            )
        return Vocabulary(self.source_rows, self._filled_rows, columns)

    def encode(self, batch: Batch) -> Encoded:
        # A column counts for as much as it is usually filled, so the mean row's fill is about 1.
        shares = self._filled_rows / self.source_rows
        filled = sum(share * has_token(v) for share, v in zip(shares, batch.values, strict=True))
        return Encoded(self._token_matrix(batch), np.minimum(filled / (shares @ shares), 1))

    def _token_matrix(self, batch: Batch) -> TokenMatrix:
        cells = list(zip(self.columns, batch.values, strict=True))
        single = [(entry, values) for entry, values in cells if entry.column.kind is not Kind.TEXT]
        numbers = np.empty((len(single), len(batch)), np.int32)
        for line, (entry, values) in zip(numbers, single, strict=True):
            line[:] = entry.encode(values)
        present = numbers.T != _ABSENT
        rows = token_matrix(numbers.T[present], present.sum(axis=1), len(self))

        for entry, values in cells:
            if entry.column.kind is Kind.TEXT:
                lengths = pc.list_value_length(values).to_numpy()
                words = token_matrix(entry.encode(values.flatten()), lengths, len(self))
                words.sort_indices()
                rows = sp.csr_array(rows + words)
        return rows
