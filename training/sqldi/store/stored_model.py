"""Reading back what a model version has stored."""

from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from typing import Any
from uuid import UUID

import numpy as np
from psycopg import sql
from psycopg.rows import dict_row

from sqldi.errors import InputError, SqldiError
from sqldi.model.arrays import Tokens, Vectors, as_tokens
from sqldi.model.columns import Scale, key_name
from sqldi.model.counts import Counted
from sqldi.model.kinds import KINDS, Column
from sqldi.model.kinds.bag import BagColumn
from sqldi.model.kinds.base import TOKEN_VERSION
from sqldi.model.kinds.key import KeyColumn
from sqldi.pg.reading import reading
from sqldi.pg.relation import RECORD_OID, SCALES, Relation, find_relation
from sqldi.pg.session import Connection, fetch_row
from sqldi.source.paths import Name
from sqldi.source.related import Followed, StoredRelated

_CURRENT_VERSION = """
SELECT m.model_id, sqldi._vector_table_name(m.model_id), m.version, m.dimensions, m.options,
       m.source_rows, m.learned_at, m.token_version,
       sqldi._current_related(m.related, m.related_ids), m.related_ids
FROM sqldi._owned_models m JOIN sqldi._owned_objects o USING (object)
WHERE object = %s::oid AND m.version IS NOT NULL
ORDER BY m.model_id IS NOT DISTINCT FROM o.deployed_model DESC, m.version DESC
LIMIT 1
"""

_COLUMNS = """
SELECT c.*, t.oid AS type_oid, t.typname AS type_name, old_tokens, new_tokens,
       t.oid <> sqldi._reading_type(kind, column_type, t.oid) AS is_widened
FROM sqldi._owned_columns c
-- A column that was dropped, renamed or changed has no type, whichever column has its name now.
LEFT JOIN pg_attribute
    ON (attrelid, attnum, attname) = (c.object::oid, c.column_number, c.column_name)
    AND sqldi._is_lossless(kind, column_type, atttypid, labels)
LEFT JOIN pg_type t ON t.oid = sqldi._base_type(atttypid)
LEFT JOIN sqldi._relabeling(label_tokens, labels, label_ids) ON (sqldi._kind(kind)).has_labels
WHERE object = %s::oid AND model_id = %s AND path IS NULL
ORDER BY column_id
"""

_FOLLOWED_COLUMNS = """
SELECT c.*, t.oid AS type_oid, t.typname AS type_name, coalesce(sqldi._short_name(
           sqldi._related_name(sqldi._current_related(related, related_ids), path -> 'names' -> 0)),
       column_name) AS present_name
FROM sqldi._owned_columns c JOIN sqldi._owned_models USING (object, model_id)
LEFT JOIN pg_type t
    ON t.oid = column_type AND NOT sqldi._is_path_lost(related_ids, path, kind, column_type)
WHERE object = %s::oid AND model_id = %s AND path IS NOT NULL
ORDER BY column_id
"""

_WORKING = sql.SQL("""
COPY (SELECT {}, working FROM ONLY {} WHERE column_id = {} AND working IS NOT NULL)
TO STDOUT (FORMAT binary)
""")

# Before its values, pgvector sends a vector's length and two unused bytes.
_VECTOR_HEADER_BYTES = 4


@dataclass(frozen=True)
class StoredColumn:
    column_id: int
    column: Column
    # The present type. None if the column is lost.
    type_oid: int | None
    # The tokens that a refresh keeps to, if the kind has a fixed set.
    kept: Counted | None
    # The SQL for what the stored `token` would be called in a new version.
    present_token: sql.Composable
    # The columns of a composite key.
    parts: tuple[str, ...] = ()
    # None for a column of the table itself, and for a lost one.
    followed: Followed | None = None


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
    asked_paths: tuple[Name, ...]

    @property
    def followed_columns(self) -> list[StoredColumn]:
        return [stored for stored in self.columns if stored.followed]

    @property
    def usable_columns(self) -> list[StoredColumn]:
        return [stored for stored in self.columns if stored.type_oid is not None]

    @property
    def lost_columns(self) -> list[StoredColumn]:
        return [stored for stored in self.columns if stored.type_oid is None]

    def working_vectors(self, name: str) -> tuple[Tokens, Vectors]:
        (column,) = (c for c in self.usable_columns if c.column.name == name)
        tokens, values = [], bytearray()
        query = _WORKING.format(column.present_token, self.vector_table, column.column_id)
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
    model_id, table, version, dimensions, options, rows, learned_at, token_version = found[:8]
    related = StoredRelated(found[8] or {}, found[9] or [])
    if not 1 <= token_version <= TOKEN_VERSION:
        raise InputError(
            f"The model of {relation.name} has tokens of another version of sqldi.",
            train_hint(connection, relation),
        )
    with connection.cursor(row_factory=dict_row) as cursor:
        stored = cursor.execute(_COLUMNS, [relation.oid, model_id]).fetchall()
        followed = cursor.execute(_FOLLOWED_COLUMNS, [relation.oid, model_id]).fetchall()
    columns = [_column(connection, row, token_version) for row in stored if not row["key_place"]]
    if parts := sorted((row for row in stored if row["key_place"]), key=itemgetter("key_place")):
        columns.append(_composite_key(parts, token_version))
    columns += [_followed_column(row, related, token_version) for row in followed]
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
        related.names(related.description.get("asked") or []),
    )


def train_hint(connection: Connection, relation: Relation) -> str:
    return str(fetch_row(connection, "SELECT sqldi._train_hint(%s::oid)", [relation.oid])[0])


def _composite_key(parts: list[dict[str, Any]], token_version: int) -> StoredColumn:
    names = tuple(part["column_name"] for part in parts)
    key = KeyColumn(key_name(names), token_version=token_version)
    type_oid = RECORD_OID if all(part["type_oid"] for part in parts) else None
    return StoredColumn(parts[0]["column_id"], key, type_oid, None, sql.SQL("token"), names)


def _followed_column(row: dict[str, Any], related: StoredRelated, version: int) -> StoredColumn:
    kind = BagColumn if KINDS[row["kind"]].has_labels else KINDS[row["kind"]]
    nulls = tuple(row["null_positions"] or ()), tuple(row["null_tokens"] or ())
    scale = SCALES.get(row["type_name"], Scale.NUMBER)
    column = kind(row["present_name"], scale, None, *nulls, version, branch=0)
    followed = row["type_oid"] and related.followed(row["path"], row["type_oid"])
    kept = column.kept_counts(row)
    return StoredColumn(
        row["column_id"], column, row["type_oid"], kept, sql.SQL("token"), (), followed
    )


def _present_token(row: dict[str, Any]) -> sql.Composable:
    if row["is_widened"]:
        return sql.SQL("sqldi.token(token::pg_catalog.float4::pg_catalog.float8)")
    if row["old_tokens"]:
        return sql.SQL("sqldi._relabel(token, {}, {})").format(row["old_tokens"], row["new_tokens"])
    return sql.SQL("token")


def _column(connection: Connection, row: dict[str, Any], token_version: int) -> StoredColumn:
    present_token, null_tokens = _present_token(row), row["null_tokens"] or []
    if null_tokens:
        query = sql.SQL("SELECT {} FROM unnest({}::pg_catalog.text[]) AS token")
        null_tokens = [t for (t,) in connection.execute(query.format(present_token, null_tokens))]
    column = KINDS[row["kind"]](
        row["column_name"],
        SCALES.get(row["type_name"], Scale.NUMBER),
        row["origin"],
        tuple(row["null_positions"] or ()),
        tuple(null_tokens),
        token_version,
    )
    kept = column.kept_counts(row)
    return StoredColumn(row["column_id"], column, row["type_oid"], kept, present_token)
