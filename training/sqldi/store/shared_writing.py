"""Filling a staged vector table from several machines, with each partition written once.

A partition goes in with a marker row, in one transaction, under a unique index. The markers and the
index live in the staged table, so whatever removes a dead run's table removes them too.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from psycopg import sql

from sqldi.errors import InputError
from sqldi.model.fold import Folded
from sqldi.pg.reading import lock_for_writing
from sqldi.pg.session import training_session
from sqldi.store.catalog import StagedModel
from sqldi.store.parts import PartTable
from sqldi.store.vectors import copy_vectors

_CREATE_INDEX = sql.SQL("CREATE UNIQUE INDEX {index} ON {table} (rows) WHERE column_id = 0")

# Once the index has gone, this fails. So a task that outlives its run cannot add to the model.
_MARK = sql.SQL("""
INSERT INTO {} (column_id, rows, token, embedding) VALUES (0, %s, '', array_fill(1, ARRAY[%s::int]))
ON CONFLICT (rows) WHERE column_id = 0 DO NOTHING
""")

_CLEAR = sql.SQL("DROP INDEX sqldi_models.{index}; DELETE FROM {table} WHERE column_id = 0")


@dataclass(frozen=True)
class PartitionWriter:
    dsn: str = field(repr=False)
    table: PartTable
    column_id: int
    constant: float
    # What an earlier pass found.
    rows_by_partition: Mapping[int, int]

    def write(self, number: int, folded: Folded) -> None:
        """If another attempt at this partition is under way, wait to see whether it commits."""
        # A Spark task whose input fails sees what looks like the end of it, and fails only later.
        if folded.rows.sum() != self.rows_by_partition.get(number):
            raise InputError(
                "The source had other rows when it was read a second time.",
                "Store the view's rows in a table or a materialized view, and train that.",
            )
        with training_session(self.dsn) as connection, connection.transaction():
            lock_for_writing(connection, self.table.name)
            marker = [number, folded.means.shape[1] + 1]
            if connection.execute(_MARK.format(self.table.name), marker).rowcount:
                copy_vectors(connection, self.table, self.column_id, folded, self.constant)


@contextmanager
def shared_writing(
    dsn: str,
    model: StagedModel,
    column_id: int,
    constant: float,
    rows_by_partition: Mapping[int, int],
) -> Iterator[PartitionWriter]:
    """Call this before the model's own transaction writes, or the index would wait for its lock."""
    names = {"table": model.vectors.name, "index": sql.Identifier(f"parts_{model.model_id.hex}")}
    with training_session(dsn) as connection:
        connection.execute(_CREATE_INDEX.format(**names))
        yield PartitionWriter(dsn, model.vectors, column_id, constant, rows_by_partition)
        with connection.transaction():
            lock_for_writing(connection, model.vectors.name)
            connection.execute(_CLEAR.format(**names))
