"""Reading one snapshot of a source from several machines."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from psycopg import sql

from sqldi.model.arrays import Batch
from sqldi.model.budget import Budget
from sqldi.pg.reading import READING_SETTINGS, distrust_names, require_unchanged
from sqldi.pg.session import fetch_row, read_only, training_session
from sqldi.source.rows import RowReader
from sqldi.source.snapshot import Source, closed_if_busy

_PAGES_PER_SLICE = 16_384

# DDL that waits for the driver's lock blocks later readers, and the driver waits for those.
_LOCK_TIMEOUT = "60s"

_PAGES = """
WITH RECURSIVE family (relation) AS (
    SELECT %s::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = relation)
SELECT bool_and(relkind = 'p' OR relkind IN ('r', 'm') AND amname = 'heap'),
       max(pages)::bigint, sum(pages)::bigint
FROM family JOIN pg_class c ON c.oid = relation LEFT JOIN pg_am am ON am.oid = relam,
     LATERAL (SELECT pg_relation_size(c.oid) / current_setting('block_size')::int) AS size (pages)
"""


@dataclass(frozen=True)
class SharedSource:
    """It can be read for as long as the transaction that exported the snapshot stays open."""

    dsn: str = field(repr=False)
    snapshot: str
    reader: RowReader

    def batches(self, restriction: sql.Composable, budget: Budget) -> Iterator[Batch]:
        settings = {**READING_SETTINGS, "lock_timeout": _LOCK_TIMEOUT}
        with (
            training_session(self.dsn) as connection,
            read_only(connection, settings),
            closed_if_busy(connection),
        ):
            connection.execute(sql.SQL("SET TRANSACTION SNAPSHOT {}").format(self.snapshot))
            distrust_names(connection, self.reader.relation)
            yield from self.reader.batches(connection, budget, restriction)
            require_unchanged(connection)


def export_snapshot(source: Source) -> str:
    return str(fetch_row(source.connection, "SELECT pg_export_snapshot()")[0])


def slice_restrictions(source: Source, at_least: int) -> list[sql.Composable]:
    """Page ranges, which on a partitioned table take those pages of every partition.

    A view or a foreign table has no pages, so it is one slice: split by a condition, it would be
    run in full for each. So would the joins to related tables.
    """
    has_pages, longest, total = fetch_row(source.connection, _PAGES, [source.relation.oid])
    count = min(max(total // _PAGES_PER_SLICE, at_least), longest) if has_pages else 1
    if count <= 1 or source.related:
        return [sql.SQL("")]
    starts = [f"({longest * number // count},0)" for number in range(count)]
    return [
        *(sql.SQL("WHERE ctid >= {} AND ctid < {}").format(*pair) for pair in pairwise(starts)),
        sql.SQL("WHERE ctid >= {}").format(starts[-1]),
    ]
