"""Running a stranger's SQL so that it changes nothing, and returns only so much.

A read-only transaction is not enough: it allows COPY to a file, and functions that drop a slot, end
a session or write through another connection.
"""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg
import sqlglot
from psycopg import postgres

from sqldi.errors import InputError
from sqldi.pg.session import Connection, read_only

# What a cell of a spreadsheet holds.
LONGEST_CELL = 32_767
MOST_CHARACTERS = 32 * 2**20

# Volatile, but only because they read a clock, a size or random numbers.
_HARMLESS = """
    array_sample array_shuffle clock_timestamp gen_random_uuid monitoring_status pg_database_size
    pg_indexes_size pg_relation_size pg_sleep pg_stat_statements pg_table_size
    pg_total_relation_size random random_normal timeofday uuidv4 uuidv7
"""
# The text is searched as it stands, strings and comments too, so no way of quoting hides a name.
# A function of one argument can be called as if it were a column, without parentheses. Some stable
# functions run SQL that they are given, also among sqldi's private ones.
_SUSPECTS = r"""
SELECT proname::text,
       pronargs > 0 AND pronargs - pronargdefaults <= 1 AND pg_function_is_visible(p.oid)
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
WHERE strpos(lower(%(text)s COLLATE "C"), replace(lower(proname::text), '"', '""')) > 0
  AND 'internal'::regtype <> ALL (proargtypes)
  AND (pg_function_is_visible(p.oid)
       OR strpos(lower(%(text)s COLLATE "C"), replace(lower(nspname::text), '"', '""')) > 0)
  AND (provolatile = 'v'
       AND NOT (proname = ANY (%(harmless)s)
                AND (probin IS NOT NULL OR nspname IN ('pg_catalog', 'sqldi_perf')))
       OR proname ~ '^(crosstab\d?|connectby|xpath_table)$'
       OR nspname ~ '^sqldi' AND starts_with(proname, '_'))
"""
_TYPED = {
    postgres.types[name].oid
    for name in ("bool", "int2", "int4", "int8", "float4", "float8", "numeric", "date", "timestamp")
}


@dataclass(frozen=True)
class Selected:
    names: list[str]
    rows: list[tuple[Any, ...]]
    # Whether there were more rows.
    is_cut: bool


def require_harmless(connection: Connection, text: str) -> None:
    if re.search(r'(?i)(?<![a-z_])u&"', text):
        raise InputError("Names cannot be written with Unicode escapes here.", "Spell them out.")
    suspects = connection.execute(
        _SUSPECTS, {"text": text, "harmless": _HARMLESS.split()}
    ).fetchall()
    for name, needs_no_parentheses in suspects:
        call = "" if needs_no_parentheses else r'"?\s*(\(|--|/\*)'
        spelled = re.escape(name.replace('"', '""'))
        if re.search(rf"(?<![A-Za-z_]){spelled}(?![\w$]){call}", text, re.IGNORECASE):
            raise InputError(
                f"The function {name} may change something, and only reading is allowed here.",
                "Run it in psql. If it is yours and only reads, declare it STABLE.",
            )


def select(connection: Connection, text: str, most_rows: int) -> Selected:
    """Run one query. Numbers, dates and booleans keep their types, and the rest becomes text.

    A text that is too long keeps one character more than LONGEST_CELL.
    """
    text = _without_last_semicolons(text)
    require_harmless(connection, text)
    with _undone(connection):
        columns = _columns_of(connection, text)
        aliases = [f"c{number}" for number in range(len(columns))]
        cells = [
            alias
            if column.type_code in _TYPED
            else f"pg_catalog.left({alias}::text, {LONGEST_CELL + 1})"
            for alias, column in zip(aliases, columns, strict=True)
        ]
        source = f"(\n{text}\n) AS q ({', '.join(aliases)})"
        query = f"SELECT {', '.join(cells)} FROM {source} LIMIT {most_rows + 1}"
        rows: list[tuple[Any, ...]] = []
        size = 0
        with connection.cursor() as cursor, closing(_streamed(cursor, query)) as stream:
            for row in stream:
                size += sum(len(str(cell)) + 8 for cell in row)
                if len(rows) == most_rows or (rows and size > MOST_CHARACTERS):
                    return Selected([column.name for column in columns], rows, True)
                rows.append(row)
    return Selected([column.name for column in columns], rows, False)


def _without_last_semicolons(text: str) -> str:
    try:
        tokens = sqlglot.tokenize(text, "postgres")
    except sqlglot.TokenError:
        return text
    while tokens and tokens[-1].token_type is sqlglot.TokenType.SEMICOLON:
        text = text[: tokens.pop().start]
    return text


def _streamed(cursor: psycopg.Cursor[Any], query: str) -> Generator[tuple[Any, ...]]:
    """Closing this cancels the query."""
    yield from cursor.stream(query.encode())


def _columns_of(connection: Connection, text: str) -> list[psycopg.Column]:
    """Only a query that writes nothing can be a cursor, and a binary result allows only one."""
    connection.execute(f"DECLARE asked NO SCROLL CURSOR FOR {text}".encode(), binary=True)
    columns = connection.execute("FETCH 0 FROM asked").description
    if not columns:
        raise InputError("The query has no columns.", "Name some after SELECT.")
    return columns


@contextmanager
def _undone(connection: Connection) -> Iterator[None]:
    # The inner transaction is a savepoint, which can be undone through a pooler too.
    with read_only(connection, {}), connection.transaction(force_rollback=True):
        yield
