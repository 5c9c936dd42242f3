"""Streaming a query's rows into Arrow arrays."""

import selectors
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice

import pyarrow as pa
from psycopg import errors, pq, sql
from pyarrow import csv

from sqldi.pg.session import Connection
from sqldi.threads import map_in_order

# An empty line is a row whose one column is NULL.
_PARSING = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)


def stream_columns(
    connection: Connection,
    query: sql.Composed,
    types: Sequence[pa.DataType],
    batch_rows: int = 32_768,
    batch_bytes: int = 4 << 20,
    threads: int = 1,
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
        check_utf8=False,  # The server has.
    )

    def parse(block: bytearray) -> list[pa.Array]:
        reading = csv.ReadOptions(use_threads=False, block_size=len(block))
        table = csv.read_csv(pa.BufferReader(block), reading, _PARSING, conversion)
        return [column.combine_chunks() for column in table.columns]

    statement = sql.SQL("COPY ({}) TO STDOUT (FORMAT csv)").format(query)
    with (
        connection.cursor() as cursor,
        cursor.copy(statement),
        closing(_copied_lines(connection)) as lines,
    ):
        yield from map_in_order(parse, _blocks(header, lines, batch_rows, batch_bytes), threads)


def _blocks(
    header: bytes, lines: Iterator[memoryview], most_lines: int, most_bytes: int
) -> Iterator[bytearray]:
    while True:
        block = bytearray(header)
        # The server sends a message per row, so this loop cannot be avoided.
        for line in islice(lines, most_lines):
            block += line
            if len(block) > most_bytes:
                break
        if len(block) == len(header):
            return
        yield block


def _copied_lines(connection: Connection) -> Generator[memoryview, None, None]:
    """Read from libpq directly, because psycopg's Copy takes longer per row than the server."""
    libpq = connection.pgconn
    with selectors.DefaultSelector() as readable:
        readable.register(libpq.socket, selectors.EVENT_READ)
        while True:
            size, line = libpq.get_copy_data(1)
            if size > 0:
                yield line
            elif size == 0:
                readable.select()
                libpq.consume_input()
            else:
                break
    for result in list(iter(libpq.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise errors.error_from_result(result, encoding=connection.info.encoding)
