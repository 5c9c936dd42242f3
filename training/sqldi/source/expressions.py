"""Asking the server how it reads a column's cells. sql/catalog/cells.sql is the one definition."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from psycopg import sql

from sqldi.errors import InputError
from sqldi.model.kinds import Column
from sqldi.pg.relation import SourceColumn
from sqldi.pg.session import Connection, as_json
from sqldi.source.spellings import Spellings

_EXPRESSIONS = """
SELECT format((sqldi._kind(model.kind)).sent_sql,
              sqldi._reading_sql(model, c ->> 'cell', (c -> 'modifier')::integer),
              NULL, NULL, model.token_version)
FROM jsonb_array_elements(%s) WITH ORDINALITY AS listed (c, place),
     jsonb_populate_record(NULL::sqldi._model_column, c) AS model
ORDER BY place
"""

_NULL_VALUES = """
SELECT value, is_valid, reading.token, reading.place
FROM jsonb_populate_record(NULL::sqldi._model_column, %s) AS model, unnest(%s::text[]) AS value,
     sqldi._can_hold((sqldi._of_one_label(model)).column_type, value) AS is_valid,
     sqldi._read_value(model, CASE WHEN is_valid THEN value END) AS reading
"""


def cell_expressions(
    connection: Connection,
    columns: Sequence[Column],
    sources: Mapping[str, SourceColumn],
    spellings: Spellings,
) -> list[sql.Composable]:
    """Return the SQL for what training is sent of each column."""
    described = [_described(column, sources[column.name]) for column in columns]
    spelled = [each | spellings.fields(each) for each in described]
    return [sql.SQL(text) for (text,) in connection.execute(_EXPRESSIONS, [as_json(spelled)])]


def other_spellings(column: Column, source: SourceColumn, spellings: Spellings) -> dict[str, str]:
    """Return the stored spelling for each value of the column that is spelled otherwise."""
    return cast(dict[str, str], spellings.fields(_described(column, source))["spellings"] or {})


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
    described = as_json(_described(column, source))
    rows = connection.execute(_NULL_VALUES, [described, [*general, *own]]).fetchall()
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


def _type_read(source: SourceColumn) -> int | str:
    return "pg_catalog.text" if source.has_junior_type else source.type_oid


def _described(column: Column, source: SourceColumn) -> dict[str, object]:
    return column.reading_fields() | {
        "cell": source.cell.as_string(),
        "column_type": _type_read(source),
        "part_types": [_type_read(part) for part in source.parts] or None,
        "modifier": source.modifier,
        "collation": source.collation_oid,
    }
