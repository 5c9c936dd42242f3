"""Reading back what a model version has stored."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import numpy as np
from psycopg import sql
from psycopg.rows import dict_row

from sqldi.errors import InputError, SqldiError
from sqldi.model.arrays import Tokens, Vectors, as_tokens
from sqldi.model.columns import Scale
from sqldi.model.counts import Counted
from sqldi.model.kinds import KINDS, Column
from sqldi.pg.reading import reading
from sqldi.pg.relation import SCALES, Relation, find_relation
from sqldi.pg.session import Connection, fetch_row

_CURRENT_VERSION = """
SELECT m.model_id, sqldi._vector_table_name(m.model_id), m.version, m.dimensions, m.options,
       m.source_rows, m.learned_at, m.token_version = sqldi._token_version()
FROM sqldi._owned_models m JOIN sqldi._owned_objects o USING (object)
WHERE object = %s::oid AND m.version IS NOT NULL
ORDER BY m.model_id IS NOT DISTINCT FROM o.deployed_model DESC, m.version DESC
LIMIT 1
"""

_COLUMNS = """
SELECT c.*, t.oid AS type_oid, t.typname AS type_name
FROM sqldi._owned_columns c
-- A column that was dropped or renamed has no type, whichever column has its name now.
LEFT JOIN pg_type t ON t.oid = c.column_type AND EXISTS (
    SELECT FROM pg_attribute
    WHERE (attrelid, attnum, attname) = (c.object::oid, c.column_number, c.column_name))
WHERE object = %s::oid AND model_id = %s
ORDER BY column_id
"""

_WORKING = sql.SQL("""
COPY (SELECT token, working FROM ONLY {} WHERE column_id = {} AND working IS NOT NULL)
TO STDOUT (FORMAT binary)
""")

# Before its values, pgvector sends a vector's length and two unused bytes.
_VECTOR_HEADER_BYTES = 4


@dataclass(frozen=True)
class StoredColumn:
    column_id: int
    column: Column
    type_oid: int | None
    # The tokens that a refresh keeps to, if the kind has a fixed set.
    kept: Counted | None


@dataclass(frozen=True)
class StoredModel:
    connection: Connection
    relation: Relation
    model_id: UUID
    vector_table: sql.Identifier
    version: int
    dimensions: int
    options: dict[str, Any]
    source_rows: int
    learned_at: datetime
    columns: list[StoredColumn]

    def working_vectors(self, name: str) -> tuple[Tokens, Vectors]:
        (column_id,) = (c.column_id for c in self.columns if c.column.name == name)
        tokens, values = [], bytearray()
        query = _WORKING.format(self.vector_table, column_id)
        stored = find_relation(self.connection, self.vector_table.as_string())
        with (
            reading(self.connection, stored),
            self.connection.cursor() as cursor,
            cursor.copy(query) as copy,
        ):
            copy.set_types(["text", "bytea"])
            for token, vector in copy.rows():
                tokens.append(token)
                values += vector[_VECTOR_HEADER_BYTES:]
        if len(values) != 4 * len(tokens) * (self.dimensions - 1):
            raise SqldiError(
                f"The model of {self.relation.name} is damaged: it has vectors of the wrong size.",
                train_hint(self.connection, self.relation),
            )
        vectors = np.frombuffer(values, ">f4").astype(np.float32)
        return as_tokens(tokens), vectors.reshape(-1, self.dimensions - 1)


def current_model(connection: Connection, relation: Relation) -> StoredModel:
    """Return the deployed version, or else the latest."""
    found = connection.execute(_CURRENT_VERSION, [relation.oid]).fetchone()
    if found is None:
        raise InputError(f"{relation.name} has no model.", train_hint(connection, relation))
    model_id, table, version, dimensions, options, rows, learned_at, has_our_tokens = found
    if not has_our_tokens:
        raise InputError(
            f"The model of {relation.name} has tokens of another version of sqldi.",
            train_hint(connection, relation),
        )
    with connection.cursor(row_factory=dict_row) as cursor:
        columns = [_column(row) for row in cursor.execute(_COLUMNS, [relation.oid, model_id])]
    vectors = sql.Identifier("sqldi_models", table)
    return StoredModel(
        connection,
        relation,
        model_id,
        vectors,
        version,
        dimensions,
        options,
        rows,
        learned_at,
        columns,
    )


def train_hint(connection: Connection, relation: Relation) -> str:
    return str(fetch_row(connection, "SELECT sqldi._train_hint(%s::oid)", [relation.oid])[0])


def _column(row: dict[str, Any]) -> StoredColumn:
    column = KINDS[row["kind"]](
        row["column_name"],
        SCALES.get(row["type_name"], Scale.NUMBER),
        row["origin"],
        tuple(row["null_positions"] or ()),
        tuple(row["null_tokens"] or ()),
    )
    return StoredColumn(row["column_id"], column, row["type_oid"], column.kept_counts(row))
