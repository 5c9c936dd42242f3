"""The table that a match writes, and the table of decisions beside it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
from psycopg import errors, sql
from pyarrow import csv

from sqldi.errors import InputError
from sqldi.names import MAX_NAME_BYTES
from sqldi.pg.relation import Relation, SourceColumn, describe_columns, find_relation
from sqldi.pg.session import Connection, fetch_row
from sqldi.source.records import key_sql
from sqldi.spelling import option

# A result's comment starts with this, which is how a later run knows that it may replace it.
MARK = "Made by sqldi match."
SUFFIX = "_decisions"
_DECISION_COLUMNS = ("source", "key", "other_source", "other_key", "same")

_SCHEMA = """
SELECT nspname, has_schema_privilege(oid, 'CREATE'), current_user FROM pg_namespace
WHERE nspname !~ '^pg_' AND nspname = coalesce(%s, (
    SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = to_regclass(quote_ident(%s))), current_schema())
"""
_EXISTING = """
SELECT oid, relkind = 'r' AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
       pg_get_userbyid(relowner) = current_user, coalesce(obj_description(oid, 'pg_class'), '')
FROM pg_class c WHERE oid = to_regclass(%s)
"""
_IS_READ = "SELECT EXISTS (SELECT FROM sqldi._sources(%s::oid) WHERE relation = %s::oid)"
_TYPES = """
SELECT attname, format_type(atttypid, -1) FROM pg_attribute
WHERE attrelid = %s::oid AND attnum > 0 AND NOT attisdropped
"""
_CREATE_DECISIONS = sql.SQL("""
CREATE TABLE {0} (source text NOT NULL, key {1} NOT NULL, other_source text NOT NULL,
                  other_key {1} NOT NULL, same boolean NOT NULL)
""")


@dataclass(frozen=True)
class Decision:
    source: str | None
    key: str | None
    other_source: str | None
    other_key: str | None
    same: bool


def key_note(table: str, key: str) -> str:
    """This goes into the result's comment, from which a review learns the key."""
    return f"The key of {table} is {key}."


class ResultTable:
    def __init__(self, connection: Connection, name: str, sources: Sequence[Relation]) -> None:
        """Refuse a name that cannot be written to. Nothing is changed."""
        self._connection = connection
        self.name = name
        try:
            (parts,) = fetch_row(connection, "SELECT parse_ident(%s)", [name])
        except errors.DataError:
            parts = []
        longest = MAX_NAME_BYTES - len(SUFFIX)
        if len(parts) not in (1, 2) or len(parts[-1].encode()) > longest:
            raise InputError(
                f"{name!r} is not a valid name for the result.",
                f"Write it as in SQL, in at most {longest} bytes, such as people_matches.",
            )
        found = connection.execute(_SCHEMA, [None, *parts][-2:]).fetchone()
        if found is None:
            raise InputError(
                f"There is no schema that could hold {name}.",
                f"Create the schema, or name another in {option('into')}.",
            )
        schema, may_create, role = found
        self._table = sql.Identifier(schema, parts[-1])
        self._decisions = sql.Identifier(schema, parts[-1] + SUFFIX)
        quoted = "SELECT string_agg(quote_ident(part), '.') FROM unnest(%s::text[]) AS part"
        (self.decisions_name,) = fetch_row(connection, quoted, [[*parts[:-1], parts[-1] + SUFFIX]])
        oid, has_decisions = self._result_oid(), self._decisions_oid() is not None
        if not may_create and not (oid and has_decisions):
            raise InputError(
                f'{role} may not create tables in the schema "{schema}".',
                f"Name a schema of your own in {option('into')}, or ask for CREATE on this one.",
            )
        for source in sources:
            if oid and fetch_row(connection, _IS_READ, [source.oid, oid])[0]:
                raise InputError(
                    f"{name} cannot be both read and replaced.", f"Choose another {option('into')}."
                )

    def decisions(self) -> list[Decision]:
        if (oid := self._decisions_oid()) is None:
            return []
        columns = describe_columns(self._connection, find_relation(self._connection, str(oid)))
        if set(_DECISION_COLUMNS) - set(columns) or columns["same"].base_type != "bool":
            raise InputError(
                f"{self.decisions_name} exists, and is not a table of decisions.",
                f"It needs the columns {', '.join(_DECISION_COLUMNS)}, the last a boolean. "
                f"Rename it, or choose another {option('into')}.",
            )
        query = sql.SQL("SELECT {}, same FROM {} WHERE same IS NOT NULL").format(
            sql.SQL(", ").join(key_sql(columns[name]) for name in _DECISION_COLUMNS[:-1]),
            self._decisions,
        )
        return [Decision(*row) for row in self._connection.execute(query)]

    @property
    def identifiers(self) -> tuple[sql.Identifier, sql.Identifier]:
        """The result, and its decisions."""
        return self._table, self._decisions

    def rehearse(self, keys: Sequence[SourceColumn], *, has_usual: bool) -> None:
        """Raise now what `replace` would raise after the long work."""
        # The inner one is a savepoint, which can be undone through a pooler too.
        with self._connection.transaction(), self._connection.transaction(force_rollback=True):
            self._prepare(keys, has_usual)

    def replace(
        self,
        keys: Sequence[SourceColumn],
        batches: Iterable[pa.RecordBatch],
        remark: str,
        *,
        has_usual: bool,
    ) -> None:
        """Call this in a transaction. `remark` must hold no value: any role can read a comment."""
        names = sql.SQL(", ").join(map(sql.Identifier, self._prepare(keys, has_usual)))
        # After TRUNCATE, a reader with an older snapshot would see neither result.
        self._run("DELETE FROM {}", self._table)
        statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(self._table, names)
        for batch in batches:
            lines = pa.BufferOutputStream()
            csv.write_csv(batch, lines, csv.WriteOptions(include_header=False))
            with self._connection.cursor() as cursor, cursor.copy(statement) as copy:
                copy.write(memoryview(lines.getvalue()))
        self._run("COMMENT ON TABLE {} IS {}", self._table, sql.Literal(f"{MARK} {remark}"))
        self._run("ANALYZE {}", self._table)

    def _prepare(self, keys: Sequence[SourceColumn], has_usual: bool) -> list[str]:
        key = self._key_type(keys)
        types = {"source": "text", "key": key, "cluster": "integer", "best_source": "text"}
        types |= {"best_match": key, "probability": "double precision", "reason": "text"}
        types |= {"usual": key} if has_usual else {}
        if self._result_oid() is None:
            definitions = (_clause("{} {}", *column) for column in types.items())
            self._run("CREATE TABLE {} ({})", self._table, sql.SQL(", ").join(definitions))
        else:
            self._run("LOCK {} IN SHARE ROW EXCLUSIVE MODE", self._table)
            self._reshape(types)
        if self._decisions_oid() is None:
            self._connection.execute(_CREATE_DECISIONS.format(self._decisions, sql.SQL(key)))
        return list(types)

    def _reshape(self, types: dict[str, str]) -> None:
        old: dict[str, str] = dict(
            self._connection.execute(_TYPES, [self._result_oid()]).fetchall()
        )
        changes = [
            _clause("ALTER {} TYPE {} USING NULL" if name in old else "ADD {} {}", name, sql_type)
            for name, sql_type in types.items()
            if old.get(name) != sql_type
        ]
        if "usual" in old and "usual" not in types:
            changes.append(_clause("DROP {}", "usual", ""))
        if not changes:
            return
        try:
            self._run("TRUNCATE {}", self._table)
            self._run("ALTER TABLE {} {}", self._table, sql.SQL(", ").join(changes))
        except (errors.FeatureNotSupported, errors.DependentObjectsStillExist) as error:
            raise InputError(
                f"The columns of {self.name} must change for this match, but something depends "
                f"on them: {error.diag.message_detail or error.diag.message_primary}",
                f"Drop that, or choose another {option('into')}.",
            ) from None

    def _key_type(self, keys: Sequence[SourceColumn]) -> str:
        oids = {key.type_oid for key in keys}
        if len(oids) > 1 or any(key.parts or key.has_junior_type for key in keys):
            return "text"
        return str(fetch_row(self._connection, "SELECT format_type(%s::oid, -1)", [*oids])[0])

    def _result_oid(self) -> int | None:
        return self._own_table(self._table, self.name, MARK)

    def _decisions_oid(self) -> int | None:
        return self._own_table(self._decisions, self.decisions_name, "")

    def _own_table(self, table: sql.Identifier, name: str, mark: str) -> int | None:
        found = self._connection.execute(_EXISTING, [table.as_string()]).fetchone()
        if found is None:
            return None
        oid, is_plain, is_own, comment = found
        hint = f"Choose another {option('into')}, or drop or rename {name}."
        if not is_plain or not comment.startswith(mark):
            raise InputError(f"{name} exists, and match did not make it.", hint)
        # Its owner would see the keys, and could have given it a trigger.
        if not is_own:
            raise InputError(f"{name} exists, and belongs to another role.", hint)
        return int(oid)

    def _run(self, template: str, *parts: sql.Composable) -> None:
        self._connection.execute(sql.SQL(template).format(*parts))


def _clause(template: str, name: str, sql_type: str) -> sql.Composed:
    return sql.SQL(template).format(sql.Identifier(name), sql.SQL(sql_type))
