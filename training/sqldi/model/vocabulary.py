"""The numbering of all tokens but the keys, and the second pass, which encodes rows by it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from sqldi.model.arrays import Batch, Integers, TokenMatrix, Tokens, as_tokens
from sqldi.model.buckets import Buckets, cluster
from sqldi.model.columns import Column, Kind
from sqldi.model.counts import TableCounts
from sqldi.model.labels import bucket_labels

_ABSENT = -1


@dataclass(frozen=True)
class ColumnVocabulary:
    """A column's tokens, which take the numbers in `span`."""

    column: Column
    span: slice
    tokens: Tokens
    rows: Integers
    buckets: Buckets | None

    def encode(self, values: pa.Array) -> Integers:
        """Return the token number of each value, or _ABSENT."""
        if self.buckets is None:
            found = pc.index_in(values, value_set=self.tokens).fill_null(0).to_numpy()
        else:
            found = self.buckets.locate(values.fill_null(0).to_numpy())
        present = values.is_valid().to_numpy(zero_copy_only=False)
        return np.where(present, found + self.span.start, _ABSENT)


class Vocabulary:
    """Tokens are numbered by column and then by value, so the order of rows does not matter."""

    def __init__(self, counts: TableCounts) -> None:
        self.source_rows = counts.rows
        self.columns: list[ColumnVocabulary] = []
        start = 0
        for column in counts.columns:
            if column.kind is Kind.NUMERIC:
                buckets = cluster(counts.positions[column.name], by_decade=column.has_decades)
                tokens, rows = as_tokens(bucket_labels(column, buckets)), buckets.rows
            else:
                buckets = None
                tokens, rows = counts.tokens[column.name].totals()
            span = slice(start, start + len(rows))
            self.columns.append(ColumnVocabulary(column, span, tokens, rows, buckets))
            start = span.stop
        self.token_rows: Integers = np.concatenate([column.rows for column in self.columns])

    def __len__(self) -> int:
        return len(self.token_rows)

    def encode(self, batch: Batch) -> TokenMatrix:
        numbers = np.empty((len(batch), len(self.columns)), np.int32)
        for index, (column, values) in enumerate(zip(self.columns, batch.values, strict=True)):
            numbers[:, index] = column.encode(values)
        present = numbers != _ABSENT
        tokens = numbers[present]
        row_starts = np.r_[0, np.cumsum(present.sum(axis=1))].astype(np.int32)
        return sp.csr_array(
            (np.ones(len(tokens), np.float32), tokens, row_starts), shape=(len(batch), len(self))
        )
