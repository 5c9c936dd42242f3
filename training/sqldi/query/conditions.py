"""A user's condition on a table's rows."""

import re
from typing import Any

import psycopg
from psycopg import errors, sql

from sqldi.names import find_column
from sqldi.pg.relation import Relation, describe_columns
from sqldi.pg.session import Connection

_NAME = r'"(?:[^"]|"")+"|[^\W\d][\w$]*'
_REFERENCE = re.compile(rf"(?:(?:{_NAME})\s*\.\s*)*({_NAME})")


def bound_condition(
    connection: Connection, relation: Relation, where: str, params: Any
) -> sql.Composed:
    """Put the values into the condition, and the stored name for each that the server misses."""
    with psycopg.ClientCursor(connection) as cursor:
        text = cursor.mogrify(where, params)
    start = f"SELECT FROM {relation.identifier.as_string()} WHERE ("
    while True:
        try:
            with connection.transaction():
                # A binary result allows only one statement. The newline ends any -- comment.
                connection.execute(f"{start}{text}\n) LIMIT 0".encode(), binary=True)
        except errors.UndefinedColumn as error:
            place = int(error.diag.statement_position or 0) - 1 - len(start)
            if (mended := _mended(connection, relation, text, place)) == text:
                raise
            text = mended
        else:
            return sql.SQL("({}\n)").format(sql.SQL(text))


def _mended(connection: Connection, relation: Relation, text: str, place: int) -> str:
    if place < 0 or not (found := _REFERENCE.match(text, place)):
        return text
    name = found[1][1:-1].replace('""', '"') if found[1].startswith('"') else found[1]
    if (stored := find_column(name, describe_columns(connection, relation))) is None:
        return text
    return text[: found.start(1)] + sql.Identifier(stored).as_string() + text[found.end(1) :]
