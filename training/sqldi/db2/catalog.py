"""What a database, if there is one, knows about the tables in a script."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psycopg

from sqldi.pg.session import Connection

_TABLE = """
SELECT c.oid, ARRAY(SELECT ARRAY[attname::text, format_type(atttypid, NULL)] FROM pg_attribute
                    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
FROM unnest(%s::text[] || current_schemas(false)::text[]) WITH ORDINALITY AS path (schema, place)
JOIN pg_namespace n ON nspname = schema JOIN pg_class c ON relnamespace = n.oid AND relname = %s
WHERE %s OR place = 1 ORDER BY place LIMIT 1
"""
_OTHER_CASES = """
SELECT value FROM sqldi.embeddings(%(table)s::oid, %(column)s)
WHERE lower(value COLLATE "default") = lower(%(value)s)
  AND (SELECT (sqldi._vectors_of(sqldi._resolve(%(table)s::oid, %(column)s), %(value)s))[1] IS NULL)
ORDER BY rows DESC LIMIT 3
"""
_OWN_SCHEMA = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'sqldi'"


@dataclass(frozen=True)
class KnownTable:
    oid: int
    # Each column's type, by its name.
    types: dict[str, str]


class Catalog:
    """Without a connection, it knows nothing. `notices` gathers what the user should hear."""

    def __init__(self, connection: Connection | None, notices: list[str]) -> None:
        self._connection, self._notices = connection, notices
        self._tables: dict[tuple[str | None, ...], KnownTable | None] = {}
        # The schema that the script has set, at the statement that is being translated.
        self.schema: str | None = None

    def remark(self, line: int, text: str) -> None:
        if not any(notice.endswith(f": {text}") for notice in self._notices):
            self._notices.append(f"Line {line}: {text}")

    def functions_schema(self) -> str:
        """Return the schema of the ai_ functions, as it is written in SQL."""
        found = self._connection and self._connection.execute(_OWN_SCHEMA).fetchone()
        return found[0] if found else "public"

    def table(self, parts: Sequence[str]) -> KnownTable | None:
        if self._connection is None or not parts:
            return None
        key = (self.schema, *parts)
        if key not in self._tables:
            schemas = list(parts[-2:-1]) or ([self.schema] if self.schema else [])
            row = self._connection.execute(_TABLE, [schemas, parts[-1], len(parts) == 1]).fetchone()
            self._tables[key] = KnownTable(row[0], dict(row[1])) if row else None
        return self._tables[key]

    def check_literal(self, table: KnownTable, column: str, value: str, line: int) -> None:
        """Db2's own models hold values in capitals, so its queries often write them so."""
        if self._connection is None or value.lower() == value.upper():
            return
        # There may be no model, or none that this role may use. The query itself will say so.
        with suppress(psycopg.ProgrammingError, psycopg.DataError, psycopg.OperationalError):
            asked = {"table": table.oid, "column": column, "value": value}
            if known := [repr(each) for (each,) in self._connection.execute(_OTHER_CASES, asked)]:
                self.remark(
                    line,
                    f"the model knows no {value!r} in {column}, but it knows "
                    f"{' and '.join(known)}. Letter case counts.",
                )
