"""The first pass: what each column holds, and how often."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa

from sqldi.model.arrays import Batch, Integers, Tokens, as_tokens, group_tokens, has_token
from sqldi.model.buckets import Buckets, cluster
from sqldi.model.columns import Column, Kind
from sqldi.model.histogram import Histogram
from sqldi.model.labels import bucket_labels

# While tokens are summed, each is held several times over, and has a place in a hash table.
_COPIES_OF_A_TOKEN = 4
_BYTES_PER_COUNTED_TOKEN = 100


@dataclass(frozen=True)
class Counted:
    """A column's tokens, in the order of their values, and the number of rows of each."""

    tokens: Tokens
    rows: Integers
    buckets: Buckets | None = None


class ColumnCounts(Protocol):
    def add(self, values: pa.Array) -> None: ...

    def merge(self, other: Any) -> None: ...

    def counted(self) -> Counted: ...


class TokenCounts:
    """For a categorical or a text column."""

    def __init__(self) -> None:
        self._tokens = [as_tokens([])]
        self._rows = [np.zeros(0, np.int64)]
        self._backlog = 0

    def add(self, values: pa.Array) -> None:
        flat = values.flatten() if pa.types.is_large_list(values.type) else values
        encoded = flat.dictionary_encode()
        numbers = encoded.indices.drop_null().to_numpy()
        self._append(encoded.dictionary, np.bincount(numbers, minlength=len(encoded.dictionary)))

    def merge(self, other: Self) -> None:
        counted = other.counted()
        self._append(counted.tokens, counted.rows)

    def counted(self) -> Counted:
        if len(self._rows) > 1:
            pending, self._tokens = pa.concat_arrays(self._tokens), []
            tokens, summing = group_tokens(pending)
            self._tokens, self._rows = [tokens], [summing @ np.concatenate(self._rows)]
            self._backlog = 0
        return Counted(self._tokens[0], self._rows[0])

    @property
    def distinct_so_far(self) -> int:
        """A lower bound, which is at least half of the true number."""
        return len(self._rows[0])

    @property
    def peak_bytes(self) -> int:
        """What summing the largest backlog that these totals allow would take."""
        tokens = self._tokens[0]
        return int(
            2 * (_COPIES_OF_A_TOKEN * tokens.nbytes + _BYTES_PER_COUNTED_TOKEN * len(tokens))
        )

    def _append(self, tokens: Tokens, rows: Integers) -> None:
        self._tokens.append(tokens)
        self._rows.append(rows)
        self._backlog += len(rows)
        # Summing only when the backlog outgrows the totals keeps the whole pass linear.
        if self._backlog > len(self._rows[0]):
            self.counted()


class PositionCounts:
    """For a numeric column whose buckets are yet to be cut."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._histogram = Histogram()

    def add(self, values: pa.Array) -> None:
        self._histogram.add(values.drop_null().to_numpy())

    def merge(self, other: Self) -> None:
        self._histogram.merge(other._histogram)

    def counted(self) -> Counted:
        buckets = cluster(self._histogram, by_decade=self._column.has_decades)
        return Counted(as_tokens(bucket_labels(self._column, buckets)), buckets.rows, buckets)


class BucketCounts:
    """For a numeric column that keeps the buckets of an earlier model."""

    def __init__(self, column: Column, tokens: Tokens, buckets: Buckets) -> None:
        self._column = column
        self._tokens = tokens
        self._buckets = buckets
        self._rows = np.zeros(len(tokens), np.int64)

    def add(self, values: pa.Array) -> None:
        numbers = self._buckets.locate(values.drop_null().to_numpy())
        self._rows += np.bincount(numbers, minlength=len(self._rows))

    def merge(self, other: Self) -> None:
        self._rows += other._rows

    def counted(self) -> Counted:
        if not self._rows.any():
            return PositionCounts(self._column).counted()
        return Counted(self._tokens, self._rows, replace(self._buckets, rows=self._rows))


class TableCounts:
    """Counts for every column but the key, whose values may be too many to hold."""

    def __init__(
        self, columns: Sequence[Column], earlier: Mapping[str, Counted] | None = None
    ) -> None:
        """`earlier` has the numeric columns of the model that is being refreshed."""
        self.rows = 0
        self.key_bytes = 0
        self.columns = {
            column: _counts_for(column, (earlier or {}).get(column.name))
            for column in columns
            if column.kind is not Kind.KEY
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

    def unbounded(self) -> dict[Column, TokenCounts]:
        """The counts whose size grows with the table."""
        return {c: counts for c, counts in self.columns.items() if isinstance(counts, TokenCounts)}


def _counts_for(column: Column, earlier: Counted | None) -> ColumnCounts:
    if column.kind is not Kind.NUMERIC:
        return TokenCounts()
    if earlier is not None and earlier.buckets is not None and len(earlier.tokens):
        return BucketCounts(column, earlier.tokens, earlier.buckets)
    return PositionCounts(column)
