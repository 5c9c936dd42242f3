"""A sample of a table's rows as one version sees them, to hide cells from and find them again.

The rows, the hidden columns and the right answers depend on the table alone, so the figures of two
versions can be compared.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

import numpy as np
import scipy.sparse as sp
from psycopg import RawCursor, sql

from sqldi.model.arrays import Vectors
from sqldi.model.columns import Family
from sqldi.model.recovery import Recovered, answers_of, recover
from sqldi.pg.relation import Relation, SourceColumn, describe_columns
from sqldi.pg.session import Connection, fetch_row
from sqldi.query.deployed import joined

_SAMPLE_ROWS = 2000
_SAMPLE_PAGES = 4000
_MOST_HIDDEN = 50
_MOST_TOKENS_OF_A_CELL = 100

# sqldi._resolve knows only the deployed version.
_TOKENS_SQL = """
SELECT c.column_id, attname::text, sqldi._cell_tokens_sql(model, cell)
FROM sqldi._readable_columns c
JOIN pg_attribute ON (attrelid, attnum) = (object::oid, column_number) AND NOT attisdropped
JOIN unnest(%(names)s::text[], %(cells)s::text[], %(types)s::oid[]) AS given (name, cell, type)
    ON name = attname
CROSS JOIN sqldi._reading_type(c.kind, c.column_type, atttypid) AS reading
CROSS JOIN jsonb_populate_record(NULL::sqldi._model_column, to_jsonb(c) || jsonb_build_object(
    'column_type', coalesce(nullif(type, 0), reading::oid),
    'cell_type', CASE WHEN type = 0 THEN nullif(sqldi._base_type(atttypid), reading)::oid END))
    AS model
WHERE object = %(oid)s::oid AND c.model_id = %(id)s AND NOT (sqldi._kind(c.kind)).is_key
  AND sqldi._is_lossless(c.kind, c.column_type, atttypid, c.labels)
"""
_PAGES = """
SELECT sum(pg_relation_size(relid))::bigint / current_setting('block_size')::integer
FROM (SELECT relid FROM pg_partition_tree(%(oid)s::oid) UNION SELECT %(oid)s::oid) AS tree
"""
_SAMPLE = sql.SQL("""
SELECT {cells} FROM (
    SELECT {names}, pg_catalog.hashint8(pg_catalog.row_number() OVER ()) FROM {table} {sampling}
    ORDER BY {place} LIMIT {rows}) AS source ({names}, {shuffle})
ORDER BY {shuffle}
""")
_RANK = sql.SQL("CASE WHEN {0} IS NOT NULL THEN pg_catalog.rank() OVER (ORDER BY {0}) END")
_HASH = sql.SQL('pg_catalog.hashtextextended({}::pg_catalog.text COLLATE "C", 0)')
# A token of one row has learned that row's hidden cell by heart.
_WORKING = sql.SQL("""
SELECT place, working FROM unnest($2::text[]) WITH ORDINALITY AS wanted (name, place)
JOIN {} AS stored ON token_hash = hashtextextended(name, 0) AND token = name COLLATE "C"
WHERE column_id = $1 AND working IS NOT NULL AND rows > 1
""")
_TEXT_OID = 25


def recover_cells(
    connection: Connection, relation: Relation, model_id: UUID, vectors: sql.SQL, dimensions: int
) -> list[Recovered]:
    """Hide each column in turn. Call this inside `reading`."""
    columns = describe_columns(connection, relation)
    given = {
        "oid": relation.oid,
        "id": model_id,
        "names": list(columns),
        "cells": [column.cell.as_string() for column in columns.values()],
        "types": [_TEXT_OID if column.has_junior_type else 0 for column in columns.values()],
    }
    trained = connection.execute(_TOKENS_SQL, given).fetchall()
    hidden = [c for c in columns.values() if c.facts.family is not Family.STRUCTURED][:_MOST_HIDDEN]
    if not trained or not hidden:
        return []
    names = {*(name for _, name, _ in trained), *(column.facts.name for column in hidden)}
    cells = [*map(_answer_sql, hidden), *(sql.SQL(tokens) for *_, tokens in trained)]
    sample = _sample(connection, relation, sorted(names), cells)
    if not sample:
        return []
    tokens = {
        name: (column_id, held)
        for (column_id, name, _), held in zip(trained, sample[len(hidden) :], strict=True)
    }

    def vectors_of(name: str) -> Vectors:
        return _cell_vectors(connection, vectors, dimensions - 1, *tokens[name])

    own = {c.facts.name: vectors_of(c.facts.name) for c in hidden if c.facts.name in tokens}
    whole = sum(own[name] if name in own else vectors_of(name) for name in tokens)
    found = []
    for column, held in zip(hidden, sample, strict=False):
        name = column.facts.name
        if (answers := answers_of(list(held), are_ranks=_is_ranked(column))) is not None:
            others = np.asarray(whole - own.get(name, 0))
            # Where a row has no other cell, rounding must not leave a trace of the hidden one.
            others[np.linalg.norm(others, axis=1) < 1e-4] = 0
            found.append(recover(name, answers, others))
    return found


def _is_ranked(column: SourceColumn) -> bool:
    return column.facts.scale is not None and not column.has_junior_type


def _answer_sql(column: SourceColumn) -> sql.Composed:
    return (_RANK if _is_ranked(column) else _HASH).format(column.cell)


def _sample(
    connection: Connection, relation: Relation, names: list[str], cells: Sequence[sql.Composable]
) -> list[tuple[Any, ...]]:
    """Return the sample column by column. Of a large table, only some pages are read."""
    pages = fetch_row(connection, _PAGES, {"oid": relation.oid})[0] if relation.is_stored else 0
    sampling: sql.Composable = sql.SQL("")
    if halvings := (pages // _SAMPLE_PAGES).bit_length():
        sampling = sql.SQL("TABLESAMPLE SYSTEM ({}) REPEATABLE (0)").format(100 / 2**halvings)
    shuffle = next(name for n in range(len(names) + 1) if (name := f"place{n}") not in names)
    query = _SAMPLE.format(
        cells=joined(cells),
        names=joined([sql.Identifier(name) for name in names]),
        table=relation.identifier,
        sampling=sampling,
        place=len(names) + 1,
        rows=_SAMPLE_ROWS,
        shuffle=sql.Identifier(shuffle),
    )
    return list(zip(*connection.execute(query), strict=True))


def _cell_vectors(
    connection: Connection,
    vectors: sql.SQL,
    length: int,
    column_id: int,
    cells: Sequence[list[str] | None],
) -> Vectors:
    places: dict[str, int] = {}
    held = [
        [places.setdefault(token, len(places)) for token in (cell or [])[:_MOST_TOKENS_OF_A_CELL]]
        for cell in cells
    ]
    working = np.zeros((len(places), length), np.float32)
    with RawCursor(connection) as cursor:
        cursor.execute(_WORKING.format(vectors), [column_id, list(places)], binary=True)
        for place, vector in cursor:
            # Before its values, pgvector sends four bytes.
            working[place - 1] = np.frombuffer(vector, ">f4", offset=4)
    numbers = np.array([number for cell in held for number in cell], np.int64)
    starts = np.cumsum([0, *map(len, held)])
    ones = np.ones(len(numbers), np.float32)
    summed: Vectors = sp.csr_array((ones, numbers, starts), (len(held), len(places))) @ working
    return summed
