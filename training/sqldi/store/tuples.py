"""Building the tuples of a binary COPY in bulk. Each field is its size followed by its value."""

import struct
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqldi.model.arrays import Integers, Tokens

NULL_FIELD = pa.scalar(struct.pack(">i", -1), pa.large_binary())

_NO_SEPARATOR = pa.scalar(b"", pa.large_binary())
_TYPE_OIDS = {">i4": 23, ">f8": 701}


def joined(*fields: pa.Array | pa.Scalar) -> bytes:
    """Return a tuple for each line of the fields."""
    count = pa.scalar(struct.pack(">h", len(fields)), pa.large_binary())
    tuples = _side_by_side(count, *fields)
    # The values of a new Arrow array lie end to end in its last buffer.
    return bytes(tuples.buffers()[-1][: tuples.total_values_length])


def constant_field(value: int) -> pa.Scalar:
    """For a smallint."""
    return pa.scalar(struct.pack(">ih", 2, value), pa.large_binary())


def number_fields(values: NDArray[Any], layout: str) -> pa.Array:
    fields = np.empty(len(values), [("size", ">i4"), ("value", layout)])
    fields["size"], fields["value"] = fields.itemsize - 4, values
    return as_binary(fields)


def text_fields(texts: Tokens) -> pa.Array:
    sizes = pc.binary_length(texts).to_numpy().astype(">i4")
    return _side_by_side(as_binary(sizes), texts.cast(pa.large_binary()))


def array_fields(values: NDArray[Any], starts: Integers, layout: str) -> pa.Array:
    """Cut the values into arrays. `starts` ends with their number."""
    elements = np.empty(len(values), [("size", ">i4"), ("value", layout)])
    elements["size"], elements["value"] = elements.itemsize - 4, values
    heads = np.empty((len(starts) - 1, 6), ">i4")
    heads[:] = (0, 1, 0, _TYPE_OIDS[layout], 0, 1)
    heads[:, 0], heads[:, 4] = 20 + np.diff(starts) * elements.itemsize, np.diff(starts)
    buffers = [
        None,
        pa.py_buffer(starts * elements.itemsize),
        pa.py_buffer(elements.view(np.uint8)),
    ]
    listed = pa.Array.from_buffers(pa.large_binary(), len(heads), buffers)
    return _side_by_side(as_binary(heads.view("V24").ravel()), listed)


def sparse_fields(fields: pa.Array, places: Integers, count: int) -> pa.Array:
    """Put the fields in these places, and NULL in the others."""
    lines = np.full(count, -1)
    lines[places] = np.arange(len(places))
    return fields.take(pa.array(lines, mask=lines < 0)).fill_null(NULL_FIELD)


def as_binary(records: NDArray[Any]) -> pa.Array:
    buffers = [None, pa.py_buffer(records.view(np.uint8))]
    fixed = pa.Array.from_buffers(pa.binary(records.itemsize), len(records), buffers)
    return fixed.cast(pa.large_binary())


def _side_by_side(*pieces: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, _NO_SEPARATOR)
