"""A table's deployed model, as one snapshot shows it, and the source rows behind its values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches
from itertools import chain
from typing import Any

from psycopg import sql

from sqldi.errors import InputError
from sqldi.model.kinds import KINDS, Column
from sqldi.names import find_column
from sqldi.pg.relation import Relation, SourceColumn, describe_columns, find_relation
from sqldi.pg.session import Connection, fetch_row, raw_query
from sqldi.spelling import command, option

_VERSION = """
SELECT version, trained_at, source_rows FROM sqldi.models WHERE object = $1::oid AND deployed
"""
_COLUMNS = """
SELECT column_name, kind, format_type(coalesce(sqldi._base_type(atttypid), column_type), -1),
       format_type(sqldi._reading_type(kind, column_type, atttypid), -1),
       tokens, rows,
       coalesce(key.is_lost, NOT sqldi._is_lossless(kind, column_type, atttypid, labels)), key.parts
FROM sqldi._readable_columns c
LEFT JOIN LATERAL (
    SELECT bool_or(is_lost), array_agg(p.column_name::text ORDER BY key_place)
    FROM sqldi._readable_key_parts p
    WHERE (p.object, p.model_id) = (c.object, c.model_id)) AS key (is_lost, parts) ON is_composite
LEFT JOIN pg_attribute ON (attrelid, attnum) = (object::oid, column_number) AND NOT attisdropped
WHERE object = $1::oid AND is_deployed ORDER BY column_id
"""
_FOLLOWED = """
SELECT column_name, kind, type_name, type_name, tokens, rows, is_dropped, NULL
FROM sqldi._usable_columns, format_type(column_type, -1) AS type_name
WHERE object = $1::oid AND is_deployed AND path IS NOT NULL
  AND column_name::text IN ($2::text, sqldi._related_named($1::oid, $2::text)::text)
ORDER BY column_name::text <> $2::text
"""
_LISTED = """
SELECT column_name::text, kind, tokens, rows FROM sqldi.columns
WHERE object = $1::oid AND deployed ORDER BY column_id
"""
_READABLE = """
SELECT name FROM unnest($2::text[]) AS name WHERE has_column_privilege($1::oid, name, 'SELECT')
"""
_TOKENS_SQL = """
SELECT sqldi._reading_sql(model, cell), sqldi._cell_tokens_sql(model, cell)
FROM sqldi._resolve($1::oid, $2) AS model, sqldi._cell_sql(model, $2) AS cell
"""
# Splitting keys is slow, so this lets an index find only a few. For more, all rows are read.
_PART_IS_LISTED = sql.SQL(
    "(cardinality($1::text[]) > 100 OR {name} = ANY (ARRAY("
    "SELECT (sqldi._row_fields(key))[{place}]::{type} FROM unnest($1::text[]) AS key)))"
)
# Values of these types are equal when their tokens are, so an index can find a token's rows.
_INDEXED_TYPES = {"text", "varchar", "bpchar", "int2", "int4", "int8", "numeric", "uuid", "date"}


@dataclass(frozen=True)
class TrainedColumn:
    name: str
    kind: type[Column]
    type_name: str
    # The type that its tokens spell. It differs only for a real that has become a double.
    reading_type: str
    tokens: int
    rows: int
    # Whether it has been dropped or changed, and no longer scores.
    is_lost: bool
    # The columns of a composite key.
    parts: Sequence[str] | None = field(compare=False)

    @property
    def source_names(self) -> Sequence[str]:
        return self.parts or [self.name]


@dataclass(frozen=True)
class Deployed:
    connection: Connection
    relation: Relation
    version: int
    trained_at: datetime
    source_rows: int
    columns: dict[str, TrainedColumn]
    # The table's columns that the caller may read. With a shared model, there may be none.
    source_columns: dict[str, SourceColumn]

    def query(self, query: str | sql.Composed, *params: object) -> list[tuple[Any, ...]]:
        return raw_query(self.connection, query, *params)

    @property
    def usable_columns(self) -> list[TrainedColumn]:
        return [column for column in self.columns.values() if not column.is_lost]

    @property
    def names(self) -> set[str]:
        """The columns that the caller knows of, trained or not."""
        return {
            *self.source_columns,
            *self.columns,
            *(p for c in self.columns.values() for p in c.parts or ()),
        }

    def with_stored_names(self, rows: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        """Label new rows as the table's columns are named."""
        names = self.names
        stored = {
            label: find_column(label, names) or label for label in {*chain.from_iterable(rows)}
        }
        named = [{stored[label]: cell for label, cell in row.items()} for row in rows]
        if any(len(new) < len(old) for new, old in zip(named, rows, strict=True)):
            raise InputError("A row names one column twice, in two spellings.", "Leave one out.")
        return list(named)

    def listed_columns(self) -> list[tuple[Any, ...]]:
        """Return the name, kind, tokens and rows of each column, those of related tables too."""
        return self.query(_LISTED, self.relation.oid)

    def may_read(self, column: TrainedColumn) -> bool:
        return all(name in self.source_columns for name in column.source_names)

    def row_names(self, column: TrainedColumn) -> list[str]:
        """Return the columns of the rows that `rows_sql` gives."""
        return list(dict.fromkeys([*column.source_names, *self.source_columns]))

    def column(self, name: str | None) -> TrainedColumn:
        """Find a trained column. None means the key."""
        listed = f"The trained columns are {', '.join(self.columns)}."
        if name is None:
            if key := next((c for c in self.columns.values() if c.kind.is_key), None):
                return key
            raise InputError(
                f"The model of {self.relation.name} has no key, so say which column you mean.",
                f"Name it, as in {option('column', next(iter(self.columns)))}. {listed}",
            )
        name = find_column(name, self.names) or name
        if isinstance(name, str) and name not in self.columns and "," in name and "\0" not in name:
            query = "SELECT sqldi._key_named($1::oid, $2)"
            name = self.query(query, self.relation.oid, name)[0][0] or name
        if not isinstance(name, str) or name not in self.columns:
            guess = get_close_matches(str(name).lower(), self.columns, 1)
            raise InputError(
                f"Column {name!r} is not in the model of {self.relation.name}.",
                "".join(f"Did you mean {x}? " for x in guess) + listed,
            )
        return self.columns[name]

    def any_column(self, name: str | None) -> TrainedColumn:
        """Find a related table's column too. It has no cell in the rows that `rows_sql` gives."""
        if isinstance(name, str) and name not in self.columns and "\0" not in name:
            name = find_column(name, self.names | {row[0] for row in self.listed_columns()}) or name
            for found, kind, *rest in self.query(_FOLLOWED, self.relation.oid, name):
                return TrainedColumn(found, KINDS[kind], *rest)
        return self.column(name)

    def tokens_sql(self, column: TrainedColumn) -> sql.SQL:
        """Write the array of the column's tokens in the row called `source`."""
        return sql.SQL(self.query(_TOKENS_SQL, self.relation.oid, column.name)[0][1])

    def reading_sql(self, column: TrainedColumn) -> sql.SQL:
        """Write that row's cell as it is read: a label's token, or a number's position."""
        return sql.SQL(self.query(_TOKENS_SQL, self.relation.oid, column.name)[0][0])

    def rows_sql(
        self, column: TrainedColumn, condition: sql.Composable | None, *, only_listed: bool = False
    ) -> sql.Composed:
        """Write a FROM list: the rows that pass, as `source`, with each `own.token` of the column.

        With `only_listed`, keep to the tokens in the parameter $1.
        """
        conditions = [condition or sql.SQL("true")]
        source = self.source_columns.get(column.name)
        if only_listed and column.kind.has_labels and source and source.base_type in _INDEXED_TYPES:
            conditions.append(
                sql.SQL("{} = ANY ($1::text[]::{}[])").format(
                    sql.Identifier(column.name), sql.SQL(column.type_name)
                )
            )
        conditions += [
            _PART_IS_LISTED.format(
                name=sql.Identifier(name), place=place, type=sql.Identifier(part.base_type)
            )
            for place, name in enumerate(column.parts or (), 1)
            if only_listed
            and (part := self.source_columns.get(name))
            and part.base_type in _INDEXED_TYPES
        ]
        return sql.SQL(
            "(SELECT {names} FROM {table} WHERE {conditions}) AS source "
            'JOIN LATERAL (SELECT {token} COLLATE "C") AS own (token) ON {listed}'
        ).format(
            names=sql.SQL(", ").join(map(sql.Identifier, self.row_names(column))),
            table=self.relation.identifier,
            conditions=sql.SQL(" AND ").join(conditions),
            token=sql.SQL("({})").format(self.reading_sql(column))
            if column.kind.has_labels
            else sql.SQL("unnest({})").format(self.tokens_sql(column)),
            listed=sql.SQL("own.token = ANY ($1::text[])" if only_listed else "true"),
        )

    def passing_sql(
        self, column: TrainedColumn, condition: sql.Composable | None, *, only_listed: bool = False
    ) -> sql.Composed:
        """Write the test that the token `value` has a row that passes the condition.

        Without a condition, every token passes for a caller who may not read the column.
        """
        if condition is None and not self.may_read(column):
            return sql.Composed([sql.SQL("true")])
        return sql.SQL('value COLLATE "C" IN (SELECT own.token FROM {})').format(
            self.rows_sql(column, condition, only_listed=only_listed)
        )


def find_deployed(connection: Connection, table: str) -> Deployed:
    relation = find_relation(connection, table)
    oid = relation.oid
    if not fetch_row(connection, "SELECT sqldi._has_model(%s::oid)", [oid])[0]:
        if fetch_row(connection, "SELECT %s::oid = ANY (sqldi._waiting_heirs())", [oid])[0]:
            raise InputError(
                f"The model of {relation.name} has not followed a rebuild yet.",
                "As its owner, run: SELECT sqldi.follow_ddl();",
            )
        raise InputError(
            f"{relation.name} has no deployed model.",
            f"Train one: {command('train', relation.name)}",
        )
    columns = {
        name: TrainedColumn(name, KINDS[kind], *rest)
        for name, kind, *rest in raw_query(connection, _COLUMNS, oid)
    }
    if not columns:
        raw_query(connection, "SELECT sqldi._refuse_access($1::oid)", oid)
    described = describe_columns(connection, relation)
    readable = {
        name: described[name] for (name,) in raw_query(connection, _READABLE, oid, [*described])
    }
    ((version, trained_at, source_rows),) = raw_query(connection, _VERSION, oid)
    return Deployed(connection, relation, version, trained_at, source_rows, columns, readable)


def joined(parts: Sequence[sql.Composable]) -> sql.Composed:
    return sql.SQL(", ").join(parts)
