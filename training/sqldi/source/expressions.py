"""The SQL that turns a cell into its token, its position or its words.

The server writes it, so that training and scoring share one definition.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from psycopg import sql

from sqldi.errors import InputError
from sqldi.model.columns import Column, Kind
from sqldi.pg.relation import SourceColumn
from sqldi.pg.session import Connection

_EXPRESSIONS = """
SELECT CASE WHEN is_numeric THEN sqldi._position_sql(quote_ident(name), type, origin, modifier)
            ELSE sqldi._token_sql(quote_ident(name), type) END
FROM unnest(%s::text[], %s::oid[], %s::integer[], %s::boolean[], %s::numeric[])
    WITH ORDINALITY AS c (name, type, modifier, is_numeric, origin, place)
ORDER BY place
"""

_NULL_CELLS = """
SELECT value, is_valid,
       CASE WHEN is_valid AND NOT %(is_numeric)s THEN sqldi._token_of(value, type) END,
       CASE WHEN is_valid AND %(is_numeric)s THEN sqldi._position_of(value, type, %(origin)s) END
FROM unnest(%(values)s::text[]) AS value, CAST(%(type)s::oid AS regtype) AS type,
     sqldi._can_hold(type, value) AS is_valid
"""

_WORDS = sql.SQL("NULLIF(pg_catalog.array_to_string(sqldi.words({}), ' '), '')")


def cell_expressions(
    connection: Connection, columns: Sequence[Column], sources: Mapping[str, SourceColumn]
) -> list[sql.Composable]:
    rows = connection.execute(
        _EXPRESSIONS,
        [
            [column.name for column in columns],
            [sources[column.name].type_oid for column in columns],
            [sources[column.name].modifier for column in columns],
            [column.kind is Kind.NUMERIC for column in columns],
            [column.origin for column in columns],
        ],
    )
    return [_cell(c, sql.SQL(plain)) for c, (plain,) in zip(columns, rows, strict=True)]


def _cell(column: Column, value: sql.Composable) -> sql.Composable:
    for position in column.null_positions:
        value = sql.SQL("NULLIF(({})::float8, {}::float8)").format(value, repr(position))
    for token in column.null_tokens:
        value = sql.SQL('NULLIF(({}) COLLATE "C", {})').format(value, token)
    if column.kind is Kind.TEXT:
        return _WORDS.format(value)
    return value


def null_cells(
    connection: Connection,
    column: Column,
    source: SourceColumn,
    general: Sequence[str],
    own: Sequence[str],
) -> Column:
    """Add the null values to the column. A general one that its type cannot hold is passed over."""
    if not general and not own:
        return column
    rows = connection.execute(
        _NULL_CELLS,
        {
            "values": [*general, *own],
            "type": source.type_oid,
            "is_numeric": column.kind is Kind.NUMERIC,
            "origin": column.origin,
        },
    ).fetchall()
    for value, is_valid, _, _ in rows:
        if value in own and not is_valid:
            raise InputError(
                f'The null value {value!r} cannot occur in column "{column.name}", which has the '
                f"type {source.facts.type_name}.",
                "Write it as PostgreSQL would read it, or leave it out.",
            )
    return replace(
        column,
        null_tokens=tuple(sorted({token for _, _, token, _ in rows if token is not None})),
        null_positions=tuple(sorted({place for *_, place in rows if place is not None})),
    )
