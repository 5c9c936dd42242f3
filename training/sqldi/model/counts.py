"""The first pass: what each column holds, and how often."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.model.arrays import Batch, Integers, Tokens, as_tokens, group_tokens
from sqldi.model.columns import Column, Kind
from sqldi.model.histogram import Histogram


class TokenCounts:
    """The number of rows of each token of one column."""

    def __init__(self) -> None:
        self._tokens = [as_tokens([])]
        self._rows = [np.zeros(0, np.int64)]

    def add(self, tokens: Tokens) -> None:
        counted = pc.value_counts(tokens.drop_null())
        self._append(counted.field("values"), counted.field("counts").to_numpy())

    def merge(self, other: Self) -> None:
        self._append(*other.totals())

    def totals(self) -> tuple[Tokens, Integers]:
        """Return the tokens in byte order, and their rows."""
        tokens, summing = group_tokens(pa.concat_arrays(self._tokens))
        return tokens, summing @ np.concatenate(self._rows)

    def _append(self, tokens: Tokens, rows: Integers) -> None:
        self._tokens.append(tokens)
        self._rows.append(rows)
        # Summing only when the backlog outgrows the totals keeps the whole pass linear.
        if sum(map(len, self._rows[1:])) > 2 * len(self._rows[0]):
            tokens, rows = self.totals()
            self._tokens, self._rows = [tokens], [rows]


class TableCounts:
    """Counts for every column but the key, whose values may be too many to hold."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = [column for column in columns if column.kind is not Kind.KEY]
        self.rows = 0
        self.tokens = {c.name: TokenCounts() for c in self.columns if c.kind is not Kind.NUMERIC}
        self.positions = {c.name: Histogram() for c in self.columns if c.kind is Kind.NUMERIC}

    def add(self, batch: Batch) -> None:
        self.rows += len(batch)
        for column, values in zip(self.columns, batch.values, strict=True):
            if column.kind is Kind.NUMERIC:
                self.positions[column.name].add(values.drop_null().to_numpy())
            else:
                self.tokens[column.name].add(values)

    def merge(self, other: Self) -> None:
        self.rows += other.rows
        for name, counts in self.tokens.items():
            counts.merge(other.tokens[name])
        for name, histogram in self.positions.items():
            histogram.merge(other.positions[name])
