"""Turning a source's rows into batches, on any connection that shares its snapshot."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa
from psycopg import sql

from sqldi.model.arrays import Batch
from sqldi.model.budget import Budget
from sqldi.model.columns import Column, Kind
from sqldi.model.words import word_sets
from sqldi.pg.session import Connection
from sqldi.source.copy_out import stream_columns

_ARROW_TYPES = {
    Kind.NUMERIC: pa.float64(),
    Kind.CATEGORICAL: pa.dictionary(pa.int32(), pa.large_string()),
    Kind.TEXT: pa.large_string(),
}
_KEY_HASH = sql.SQL('coalesce(pg_catalog.hashtext(({}) COLLATE "C"), 0)')


@dataclass(frozen=True)
class RowReader:
    relation: sql.Identifier
    columns: Sequence[Column]
    # One for each column.
    expressions: Sequence[sql.Composable]

    def batches(
        self, connection: Connection, budget: Budget, restriction: sql.Composable
    ) -> Generator[Batch, None, None]:
        """`restriction` follows the relation's name in the query."""
        cells = list(zip(self.columns, self.expressions, strict=True))
        kinds = [column.kind for column in self.columns if column.kind is not Kind.KEY]
        outputs = [expression for column, expression in cells if column.kind is not Kind.KEY]
        types = [_ARROW_TYPES[kind] for kind in kinds]
        for key in (expression for column, expression in cells if column.kind is Kind.KEY):
            outputs += [key, _KEY_HASH.format(key)]
            types += [pa.large_string(), pa.int64()]
        query = sql.SQL("SELECT {} FROM {} {}").format(
            sql.SQL(", ").join(outputs), self.relation, restriction
        )
        stream = stream_columns(
            connection, query, types, budget.batch_rows, budget.batch_bytes, budget.parallel_batches
        )
        with closing(stream):
            for arrays in stream:
                values = [
                    word_sets(array) if kind is Kind.TEXT else array
                    for kind, array in zip(kinds, arrays, strict=False)
                ]
                keys = (arrays[-2], arrays[-1].to_numpy()) if len(arrays) > len(kinds) else ()
                yield Batch(values, *keys)
