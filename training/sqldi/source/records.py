"""Reading keys and cells as a match compares them."""

from collections.abc import Callable, Sequence
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc
from psycopg import sql

from sqldi.errors import InputError
from sqldi.model.columns import Family, Scale
from sqldi.pg.relation import SourceColumn
from sqldi.pg.session import Connection
from sqldi.source.copy_out import stream_columns
from sqldi.spelling import option

MOST_ROWS = 2_000_000
MOST_CHARACTERS = 150_000_000
LONGEST_CELL = 1000
DATED = (Scale.DATE, Scale.TIMESTAMP)

# A date and its midnight are spelled alike.
_DATE = sql.SQL("replace(to_char({}::timestamp, 'YYYY-MM-DD HH24:MI:SS'), ' 00:00:00', '')")
_SECONDS = sql.SQL("CASE WHEN isfinite({0}) THEN date_part('epoch', {0}::timestamp) END")
_NUMBER = sql.SQL("CASE WHEN abs({0}::numeric) < 1e300 THEN trim_scale({0}::numeric)::text END")


class Allowance:
    """Counts what has been read of all the tables, to refuse what would not fit in memory."""

    def __init__(self) -> None:
        self.rows = self._characters = 0

    def take(self, rows: int, characters: int = 0) -> None:
        self.rows += rows
        self._characters += characters
        if self.rows > MOST_ROWS:
            raise InputError(
                f"There are more than {MOST_ROWS:,} rows to match.",
                "Match a part at a time, such as a view of one region.",
            )
        if self._characters > MOST_CHARACTERS:
            raise InputError(
                f"There are more than {MOST_CHARACTERS:,} characters to compare.",
                f"Name fewer columns in {option('columns')}, or match a view of fewer rows.",
            )


def key_sql(column: SourceColumn) -> sql.Composed:
    """Write a key as text that reads back as the same key under any settings."""
    has_time = any(each.facts.family is Family.TEMPORAL for each in column.parts or [column])
    template = '(sqldi._printed({}) COLLATE "C")' if has_time else '({}::text COLLATE "C")'
    return sql.SQL(template).format(column.cell)


def spelling_sql(column: SourceColumn) -> sql.Composed | None:
    """Write a number or a date in one spelling for each value. None for any other type."""
    if column.facts.scale in DATED:
        return _DATE.format(column.cell)
    return _NUMBER.format(column.cell) if column.facts.scale is Scale.NUMBER else None


def seconds_sql(column: SourceColumn) -> sql.Composed:
    return _SECONDS.format(column.cell)


def read_columns(
    connection: Connection,
    query: sql.Composed,
    types: Sequence[pa.DataType],
    compared: Sequence[int],
    allowance: Allowance,
    advance: Callable[[], None],
) -> list[pa.Array]:
    """Return the query's columns. The characters of the `compared` ones count."""
    pieces: list[list[pa.Array]] = [[] for _ in types]
    with closing(stream_columns(connection, query, types)) as batches:
        for batch in batches:
            lengths = (pc.sum(pc.utf8_length(batch[n])).as_py() or 0 for n in compared)
            allowance.take(len(batch[0]), sum(lengths))
            for column, piece in zip(pieces, batch, strict=True):
                column.append(piece)
            advance()
    return [pa.chunked_array(pieces.pop(0), kind).combine_chunks() for kind in types]
