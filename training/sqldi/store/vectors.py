"""Writing vectors to a model's table by binary COPY, built in bulk."""

import numpy as np
import pyarrow as pa

from sqldi.model.arrays import Vectors
from sqldi.model.fold import Folded
from sqldi.pg.session import Connection
from sqldi.store.parts import COPY_HEADER, COPY_TRAILER, PartTable
from sqldi.store.tuples import (
    NULL_FIELD,
    as_binary,
    constant_field,
    joined,
    number_fields,
    sparse_fields,
    text_fields,
)

# libpq buffers without limit what the server has yet to read. Ending a statement drains it.
_FLOATS_PER_STATEMENT = 1 << 20


def copy_vectors(
    connection: Connection, table: PartTable, column_id: int, folded: Folded, constant: float
) -> None:
    step = _FLOATS_PER_STATEMENT // (folded.means.shape[1] + 1)
    for start in range(0, len(folded.rows), step):
        tuples = _encode(column_id, folded.piece(slice(start, start + step)), constant)
        table.copy_in(connection, (COPY_HEADER, tuples, COPY_TRAILER))


def _encode(column_id: int, folded: Folded, constant: float) -> bytes:
    working, shares = folded.working, folded.own_shares
    return joined(
        constant_field(column_id),
        number_fields(folded.rows, ">i8"),
        text_fields(folded.tokens),
        vector_fields(folded.embeddings(constant)),
        NULL_FIELD
        if working is None
        else sparse_fields(vector_fields(working.vectors), working.numbers, len(folded.rows)),
        NULL_FIELD if shares is None else number_fields(shares, ">f4"),
    )


def vector_fields(vectors: Vectors) -> pa.Array:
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
    return as_binary(fields)
