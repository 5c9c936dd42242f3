"""Streaming a query's rows into Arrow arrays."""

from collections.abc import Generator, Sequence
from itertools import islice

import pyarrow as pa
from psycopg import sql
from pyarrow import csv

from sqldi.store.session import Connection

# An empty line is a row whose one column is NULL.
_PARSING = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)


def stream_columns(
    connection: Connection,
    query: sql.Composed,
    types: Sequence[pa.DataType],
    batch_rows: int = 32_768,
    batch_bytes: int = 4 << 20,
) -> Generator[list[pa.Array], None, None]:
    """Yield the query's columns, a batch of rows at a time."""
    names = [str(number) for number in range(len(types))]
    # Arrow drops a byte order mark at the start of its input, so no value may stand there.
    header = f"{','.join(names)}\n".encode()
    conversion = csv.ConvertOptions(
        column_types=dict(zip(names, types, strict=True)),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    statement = sql.SQL("COPY ({}) TO STDOUT (FORMAT csv)").format(query)
    with connection.cursor() as cursor, cursor.copy(statement) as copy:
        lines = iter(copy)
        while True:
            block = bytearray(header)
            # The server sends a message per row, so this loop cannot be avoided.
            for line in islice(lines, batch_rows):
                block += line
                if len(block) > batch_bytes:
                    break
            if len(block) == len(header):
                return
            table = csv.read_csv(
                pa.BufferReader(block),
                csv.ReadOptions(use_threads=False, block_size=len(block)),
                _PARSING,
                conversion,
            )
            yield [column.combine_chunks() for column in table.columns]
