"""Writing vectors to a model's table by binary COPY, built in bulk."""

import struct
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqldi.model.arrays import Doubles, Vectors
from sqldi.model.fold import Folded
from sqldi.pg.session import Connection
from sqldi.store.parts import COPY_HEADER, COPY_TRAILER, PartTable

# libpq buffers without limit what the server has yet to read. Ending a statement drains it.
_FLOATS_PER_STATEMENT = 1 << 20

# A tuple up to the bytes of its token. Each field is its size followed by its value.
_TUPLE_HEAD = np.dtype(
    [
        ("fields", ">i2"),
        ("column_id_size", ">i4"),
        ("column_id", ">i2"),
        ("rows_size", ">i4"),
        ("rows", ">i8"),
        ("token_size", ">i4"),
    ]
)
_NULL_FIELD = pa.scalar(struct.pack(">i", -1), pa.large_binary())
_NO_SEPARATOR = pa.scalar(b"", pa.large_binary())


def copy_vectors(
    connection: Connection, table: PartTable, column_id: int, folded: Folded, constant: float
) -> None:
    step = _FLOATS_PER_STATEMENT // (folded.means.shape[1] + 1)
    for start in range(0, len(folded.rows), step):
        tuples = _encode(column_id, folded.piece(slice(start, start + step)), constant)
        table.copy_in(connection, (COPY_HEADER, tuples, COPY_TRAILER))


def _encode(column_id: int, folded: Folded, constant: float) -> bytes:
    tokens = folded.tokens
    heads = np.empty(len(tokens), _TUPLE_HEAD)
    heads[:] = (6, 2, column_id, 8, 0, 0)
    heads["rows"] = folded.rows
    heads["token_size"] = pc.binary_length(tokens).to_numpy()
    tuples = pc.binary_join_element_wise(
        _as_binary(heads),
        tokens.cast(pa.large_binary()),
        _vector_fields(folded.embeddings(constant)),
        _working_fields(folded),
        _NULL_FIELD if folded.own_shares is None else _real_fields(folded.own_shares),
        _NO_SEPARATOR,
    )
    # The values of a new Arrow array lie end to end in its last buffer.
    return bytes(tuples.buffers()[-1][: tuples.total_values_length])


def _working_fields(folded: Folded) -> pa.Array | pa.Scalar:
    if folded.working is None:
        return _NULL_FIELD
    places = np.full(len(folded.rows), -1)
    places[folded.working.numbers] = np.arange(len(folded.working.numbers))
    fields = _vector_fields(folded.working.vectors).take(pa.array(places, mask=places < 0))
    return fields.fill_null(_NULL_FIELD)


def _vector_fields(vectors: Vectors) -> pa.Array:
    """Lay out each vector as pgvector's vector_recv reads it."""
    count, dimensions = vectors.shape
    layout = [
        ("size", ">i4"),
        ("length", ">i2"),
        ("unused", ">i2"),
        ("values", ">f4", (dimensions,)),
    ]
    fields = np.zeros(count, layout)
    fields["size"] = fields.itemsize - 4
    fields["length"] = dimensions
    fields["values"] = vectors
    return _as_binary(fields)


def _real_fields(values: Doubles) -> pa.Array:
    fields = np.empty(len(values), [("size", ">i4"), ("value", ">f4")])
    fields["size"] = 4
    fields["value"] = values
    return _as_binary(fields)


def _as_binary(records: NDArray[Any]) -> pa.Array:
    buffers = [None, pa.py_buffer(records.view(np.uint8))]
    fixed = pa.Array.from_buffers(pa.binary(records.itemsize), len(records), buffers)
    return fixed.cast(pa.large_binary())
