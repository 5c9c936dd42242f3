"""Arrow data, from Parquet or a DataFrame, whose columns bring their own types."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from sqldi.errors import InputError
from sqldi.ingest.arrow_text import as_text, known_type, sql_type
from sqldi.ingest.source import (
    BATCH_BYTES,
    BATCH_CELLS,
    CellBatch,
    InputTable,
    check_width,
    grouped,
)

# Nothing tells how large stored rows are until they are unpacked, so that is done a few at a time.
_STEP_ROWS = 128
_UNNAMED_INDEX = re.compile(r"__index_level_(\d+)__")


def step_for(first_row: pa.RecordBatch | None) -> int:
    size = 0 if first_row is None else _unpacked(first_row).nbytes
    return max(1, min(_STEP_ROWS, BATCH_BYTES // max(size, 1)))


def read_table(table: pa.Table) -> InputTable:
    def pieces() -> Iterator[pa.RecordBatch]:
        for stored in filter(len, table.to_batches()):
            chunk = pa.record_batch(
                list(map(_with_own_labels, stored.columns)), names=stored.schema.names
            )
            step = step_for(chunk.slice(0, 1))
            yield from (chunk.slice(start, step) for start in range(0, len(chunk), step))

    return read_arrow(table.schema, pieces, len(table))


def read_arrow(
    schema: pa.Schema, pieces: Callable[[], Iterator[pa.RecordBatch]], rows: int
) -> InputTable:
    """`pieces` yields the rows, as many at a time as `step_for` allows."""
    check_width(len(schema))
    kinds = [known_type(field) for field in schema]
    counted = _counted_index(schema, rows)
    names = [counted[0], *schema.names] if counted else schema.names

    def batches() -> Iterator[CellBatch]:
        done = 0
        for table in _bounded(pieces(), BATCH_CELLS // len(schema)):
            start, done = done, done + len(table)
            columns = list(map(_written, schema.names, table.columns, kinds))
            if counted:
                labels = counted[1][start:done]
                index = np.arange(labels.start, labels.stop, labels.step)
                columns.insert(0, pa.array(index).cast(pa.string()))
            yield CellBatch(columns, range(start + 1, done + 1).__getitem__, done / max(rows, 1))

    levels = {i: int(m[1]) for i, name in enumerate(names) if (m := _UNNAMED_INDEX.fullmatch(name))}
    is_single = list(levels.values()) == [0] and "index" not in names
    renamed = {i: "index" if is_single else f"level_{level}" for i, level in levels.items()}
    return InputTable(
        headers=[renamed.get(position, name) for position, name in enumerate(names)],
        batches=batches,
        own_types=["bigint"] * bool(counted) + list(map(sql_type, kinds)),
        known_rows=rows,
        unnamed_index=set(levels),
    )


def index_field(name: object, level: int) -> str:
    """Name a level of an index as pandas does in Arrow."""
    return f"__index_level_{level}__" if name is None else str(name)


def _counted_index(schema: pa.Schema, rows: int) -> tuple[str, range] | None:
    """pandas stores an index of even steps, such as the years 2001 to 2024, in metadata alone."""
    metadata: dict[str, Any] = schema.pandas_metadata or {}
    for index in metadata.get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in schema.names:
            labels = range(index["start"], index["stop"], index["step"])
            if len(labels) == rows and (index["name"] is not None or labels != range(rows)):
                return index_field(index["name"], 0), labels
    return None


def _bounded(pieces: Iterable[pa.RecordBatch], most_rows: int) -> Iterator[pa.Table]:
    small = (part for piece in pieces for part in _halved(_unpacked(piece)))
    for group in grouped(small, lambda part: (len(part[0]), part[1]), most_rows):
        yield pa.Table.from_batches([piece for piece, _ in group])


def _halved(piece: pa.RecordBatch) -> Iterator[tuple[pa.RecordBatch, int]]:
    if (size := piece.nbytes) <= BATCH_BYTES or len(piece) == 1:
        yield piece, size
    else:
        yield from _halved(piece.slice(0, len(piece) // 2))
        yield from _halved(piece.slice(len(piece) // 2))


def _unpacked(piece: pa.RecordBatch) -> pa.RecordBatch:
    """Give each row its own copy of a value that rows share, so that sizes can be measured."""
    if not any(map(_is_shared, piece.schema.types)):
        return piece
    return pa.record_batch(list(map(_copied, piece.columns)), names=piece.schema.names)


def _with_own_labels(values: pa.Array) -> pa.Array:
    """Copy a dictionary's labels once, and not for every step."""
    if not types.is_dictionary(values.type):
        return values
    return pa.DictionaryArray.from_arrays(values.indices, _copied(values.dictionary))


def _is_shared(kind: pa.DataType) -> bool:
    return bool(types.is_dictionary(kind) or kind in (pa.string_view(), pa.binary_view()))


def _copied(values: pa.Array) -> pa.Array:
    if types.is_dictionary(values.type):
        return _copied(values.dictionary).take(values.indices)
    if not _is_shared(values.type):
        return values
    return values.cast(pa.large_string() if values.type == pa.string_view() else pa.large_binary())


def _written(name: str, column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    try:
        return as_text(column.combine_chunks(), kind)
    except (OverflowError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"Column {name} has a value that cannot be loaded: {error}.",
            "Mend the value, or leave the column out.",
        ) from None
