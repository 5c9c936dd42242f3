"""The tables that a model version is made of. sql/catalog/parts.sql defines them."""

import struct
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from uuid import UUID

from psycopg import sql

from sqldi.pg.reading import lock_for_writing
from sqldi.pg.session import Connection

# The one part that every version has.
VECTORS = "vectors"

COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + struct.pack(">ii", 0, 0)
COPY_TRAILER = struct.pack(">h", -1)

# A chunk is imported by one statement, and so bounds what libpq buffers.
_CHUNK_BYTES = 4 << 20

# Anyone can create a table under a free name, so only those of the vectors' owner count.
_TABLES = """
SELECT part, c.relname,
       CASE WHEN 'token' = ANY (p.fields) THEN sqldi._relabeled_vectors(%(id)s, part_table)
            ELSE sqldi._readable(part_table) END, p.fields::text[]
FROM sqldi._part_tables(%(id)s) JOIN sqldi._parts p USING (part)
JOIN pg_class c ON c.oid = part_table
WHERE c.relowner = (SELECT relowner FROM pg_class WHERE oid = sqldi._vector_table(%(id)s))
  AND (NOT is_for_owner OR sqldi._owns(part_table))
"""


@dataclass(frozen=True)
class PartTable:
    name: sql.Identifier
    # What the caller may read it by: the table or the view that guards it, under present labels.
    readable: sql.SQL
    fields: sql.Composed

    def copy_in(self, connection: Connection, blocks: Iterable[bytes]) -> None:
        """Add rows, in a transaction. The blocks make one stream in COPY's binary format."""
        lock_for_writing(connection, self.name)
        statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT binary)")
        with (
            connection.cursor() as cursor,
            cursor.copy(statement.format(self.name, self.fields)) as copy,
        ):
            for block in blocks:
                copy.write(block)

    def chunks(self, connection: Connection) -> Generator[bytes, None, None]:
        """Yield all rows, as complete streams in that format of a few megabytes each."""
        statement = sql.SQL("COPY (SELECT {} FROM {}) TO STDOUT (FORMAT binary)")
        chunk = bytearray()
        with (
            connection.cursor() as cursor,
            cursor.copy(statement.format(self.fields, self.readable)) as copy,
        ):
            # The server sends a message for each row, and one for the trailer.
            for message in copy:
                if len(chunk) >= _CHUNK_BYTES:
                    yield bytes(chunk) + COPY_TRAILER
                    chunk = bytearray(COPY_HEADER)
                chunk += message
        yield bytes(chunk)


def part_tables(connection: Connection, model_id: UUID) -> dict[str, PartTable]:
    return {
        part: PartTable(
            sql.Identifier("sqldi_models", table),
            sql.SQL(readable),
            sql.SQL(", ").join(map(sql.Identifier, fields)),
        )
        for part, table, readable, fields in connection.execute(_TABLES, {"id": model_id})
    }


def known_parts(connection: Connection) -> set[str]:
    return {part for (part,) in connection.execute("SELECT part FROM sqldi._parts")}
