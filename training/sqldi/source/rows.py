"""Turning a source's rows into batches, on any connection that shares its snapshot."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa
from psycopg import sql

from sqldi.model.arrays import Batch
from sqldi.model.budget import Budget
from sqldi.model.kinds import Column
from sqldi.pg.session import CATALOG_PATH, Connection, configure
from sqldi.source.copy_out import stream_columns

_KEY_HASH = sql.SQL('coalesce(pg_catalog.hashtext(({}) COLLATE "C"), 0)')


@dataclass(frozen=True)
class RowReader:
    relation: sql.Identifier
    columns: Sequence[Column]
    # One for each column.
    expressions: Sequence[sql.Composable]
    # Those of related tables. They take the whole of the relation.
    joins: sql.Composable | None = None

    def batches(
        self, connection: Connection, budget: Budget, restriction: sql.Composable
    ) -> Generator[Batch, None, None]:
        """`restriction` follows the relation's name in the query."""
        if self.joins:
            # The owner of any related table could have made an operator that fits them better.
            configure(connection, CATALOG_PATH)
        cells = list(zip(self.columns, self.expressions, strict=True))
        others = [column for column in self.columns if not column.is_key]
        outputs = [expression for column, expression in cells if not column.is_key]
        types = [column.sent_as for column in others]
        for column, expression in cells:
            if column.is_key:
                outputs += [expression, _KEY_HASH.format(expression)]
                types += [column.sent_as, pa.int64()]
        query = sql.SQL("SELECT {} FROM {} AS source {}").format(
            sql.SQL(", ").join(outputs), self.relation, self.joins or restriction
        )
        stream = stream_columns(
            connection, query, types, budget.batch_rows, budget.batch_bytes, budget.parallel_batches
        )
        with closing(stream):
            for arrays in stream:
                values = [c.cells(array) for c, array in zip(others, arrays, strict=False)]
                keys = (arrays[-2], arrays[-1].to_numpy()) if len(arrays) > len(others) else ()
                yield Batch(values, *keys)
