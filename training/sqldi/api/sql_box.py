"""Queries and conditions from a browser, which may only read."""

from math import isnan
from typing import Literal, TypeAlias

from psycopg import errors

from sqldi.api.session import Session
from sqldi.api.values import Answer, Table
from sqldi.db2.catalog import Catalog
from sqldi.db2.translation import translate
from sqldi.errors import InputError
from sqldi.pg.errors import Hints, own_errors
from sqldi.query import reading_only
from sqldi.query.reading_only import LONGEST_CELL

Dialect: TypeAlias = Literal["either", "postgresql", "db2"]

_ONE_QUERY = "Only one query can run here: SELECT, WITH, VALUES or TABLE. Use psql for changes."
_HINTS: Hints = dict.fromkeys(
    (errors.SyntaxError, errors.ReadOnlySqlTransaction, errors.FeatureNotSupported), _ONE_QUERY
)


def select(
    session: Session, text: str, dialect: Dialect, most_rows: int, *, must_be_whole: bool
) -> Answer:
    """A query that both would read is PostgreSQL's, since Db2 gives some casts another result."""
    notes: list[str] = []
    with session.connection() as connection, own_errors(_HINTS):
        found, translated = None, None
        if dialect != "db2":
            try:
                found = reading_only.select(connection, text, most_rows)
            except (errors.ProgrammingError, errors.DataError):
                if dialect == "postgresql":
                    raise
                if (translated := translate(text, Catalog(connection, notes))) == text:
                    raise
        if found is None:
            text = translated or translate(text, Catalog(connection, notes))
            notes.append("It was read as Db2's SQL, and translated.")
            found = reading_only.select(connection, text, most_rows)
    count = len(found.rows)
    if found.is_cut and must_be_whole:
        raise InputError(
            f"The answer is too large: only its first {count:,} rows would fit.",
            "Add a LIMIT, or export it with psql's \\copy.",
        )
    if any(isinstance(c, str) and len(c) > LONGEST_CELL for row in found.rows for c in row):
        if must_be_whole:
            raise InputError(
                f"A cell has more than {LONGEST_CELL:,} characters.",
                "Shorten it with left(), or export it with psql's \\copy.",
            )
        notes.append("The longest cells are cut short.")
    # In an answer, NaN would stand for NULL.
    rows = [["NaN" if isinstance(c, float) and isnan(c) else c for c in row] for row in found.rows]
    headline = f"{'The first ' if found.is_cut else ''}{count:,} row{'s' * (count != 1)}"
    return Answer(headline, Table.of_rows(found.names, rows), text, notes)


def harmless(session: Session, where: str | None) -> str | None:
    """Return the condition, if it calls nothing that could write."""
    if not (where and where.strip()):
        return None
    with session.connection() as connection:
        reading_only.require_harmless(connection, where)
    return where
