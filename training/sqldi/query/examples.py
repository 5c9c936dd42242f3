"""Statements that the user is shown. The server's format() quotes names only where needed."""

from collections.abc import Sequence

from psycopg import sql

from sqldi.pg.reading import reading
from sqldi.pg.relation import describe_columns, find_relation
from sqldi.pg.session import Connection, fetch_row, has_native_functions
from sqldi.printable import printable_sql

_LONGEST_SHOWN_VALUE = 80

_COMMON_VALUE = sql.SQL("""
SELECT mode() WITHIN GROUP (ORDER BY value)
FROM (SELECT quote_literal({0}) FROM {1} WHERE {0}::text IS NOT NULL LIMIT 1000) AS s (value)
""")

_NATIVE = (
    "SELECT DISTINCT %1$I, ai_similarity(%1$I, %3$s) AS score FROM %2$s "
    "ORDER BY 2 DESC NULLS LAST LIMIT 5;"
)
_PORTABLE = "SELECT * FROM sqldi.most_similar(%2$L, %1$L, %3$s::text, 5);"
_PORTABLE_PREDICTION = "(sqldi.predict(%2$L, to_jsonb(t.*), %1$L, 1)).value"


def similarity_query(connection: Connection, table: str, column: str) -> str:
    relation = find_relation(connection, table)
    with reading(connection, relation):
        cell = describe_columns(connection, relation)[column].cell
        (value,) = fetch_row(connection, _COMMON_VALUE.format(cell, relation.identifier))
    if value is None or len(value) > _LONGEST_SHOWN_VALUE:
        value = "'a value'"
    template = _NATIVE if has_native_functions(connection) else _PORTABLE
    return _format(connection, template, column, table, value)


def prediction_query(connection: Connection, table: str, column: str) -> str:
    call = "ai_predict(t.*, %1$L)" if has_native_functions(connection) else _PORTABLE_PREDICTION
    return _format(
        connection, f"SELECT %1$I, {call} AS predicted FROM %2$s t LIMIT 5;", column, table
    )


def deploy_statement(connection: Connection, table: str, version: int) -> str:
    return _format(connection, "SELECT sqldi.deploy(%L, %s);", table, str(version))


def index_statement(connection: Connection, table: str, columns: Sequence[str]) -> str:
    template = f"CREATE INDEX ON %s ({', '.join('%I' for _ in columns)});"
    return _format(connection, template, table, *columns)


def _format(connection: Connection, template: str, *arguments: str) -> str:
    query = "SELECT format(%s, VARIADIC %s::text[])"
    return printable_sql(fetch_row(connection, query, [template, list(arguments)])[0])
