"""Writing and reading the part `dormant`, whose tuples all have one size."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sqldi.errors import SqldiError
from sqldi.model.dormant import DIGEST, Dormant
from sqldi.pg.reading import reading
from sqldi.pg.relation import find_relation
from sqldi.store.parts import COPY_HEADER, COPY_TRAILER, part_tables
from sqldi.store.stored_model import StoredModel, train_hint
from sqldi.store.tuples import constant_field, joined, number_fields
from sqldi.store.vectors import vector_fields

DORMANT = "dormant"

_TUPLES_AT_ONCE = 4096


def _tuple(dimensions: int) -> np.dtype[Any]:
    head = [("fields", ">i2"), ("id_size", ">i4"), ("id", ">i2"), ("digest_size", ">i4")]
    vector = [("size", ">i4"), ("length", ">i2"), ("unused", ">i2"), ("values", ">f4", dimensions)]
    return np.dtype([*head, ("digest", DIGEST), *vector])


def dormant_tuples(column_id: int, kept: Dormant) -> Iterator[tuple[str, bytes]]:
    for start in range(0, len(kept.digests), _TUPLES_AT_ONCE):
        some = slice(start, start + _TUPLES_AT_ONCE)
        digests = number_fields(kept.digests[some], DIGEST.str)
        yield DORMANT, joined(constant_field(column_id), digests, vector_fields(kept.vectors[some]))


def read_dormant(model: StoredModel) -> dict[str, Dormant]:
    """Return what is kept of each usable column, by its name."""
    layout = _tuple(model.dimensions - 1)
    stored = b"".join(chunk[len(COPY_HEADER) : -len(COPY_TRAILER)] for chunk in _chunks(model))
    if len(stored) % layout.itemsize:
        raise SqldiError(
            f"The model of {model.relation.name} is damaged: it has vectors of the wrong size.",
            train_hint(model.connection, model.relation),
        )
    tuples = np.frombuffer(stored, layout)
    by_name = {c.column.name: tuples[tuples["id"] == c.column_id] for c in model.usable_columns}
    return {
        name: Dormant(own["digest"], own["values"].astype(np.float32))
        for name, own in by_name.items()
    }


def _chunks(model: StoredModel) -> Iterator[bytes]:
    connection = model.connection
    if table := part_tables(connection, model.model_id).get(DORMANT):
        with reading(connection, find_relation(connection, table.name.as_string())):
            yield from table.chunks(connection)
