"""The table that a load fills. One that exists is altered, so that what refers to it survives."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from psycopg import errors, sql

from sqldi.errors import InputError
from sqldi.ingest.names import MAX_NAME_BYTES
from sqldi.ingest.plan import PlannedColumn
from sqldi.pg.session import Connection, fetch_row
from sqldi.spelling import command, option

# For each type of new values, the wider column types that hold them without loss and so are kept.
_HELD_BY = {"integer": ("bigint", "numeric"), "bigint": ("numeric",), "date": ("timestamp",)}
_SHORT_NAMES = {
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
    "time without time zone": "time",
}
_EXISTING = """
SELECT c.oid, c.relkind = 'r' AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
FROM pg_class c WHERE c.oid = to_regclass(%s)
"""
_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), atthasdef OR attidentity <> ''
FROM pg_attribute WHERE attrelid = %s::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


@dataclass(frozen=True)
class Destination:
    identifier: sql.Identifier
    # The OID of the table that has this name already, if there is one.
    oid: int | None


def reserved_words(connection: Connection) -> set[str]:
    query = "SELECT word FROM pg_get_keywords() WHERE catcode IN ('R', 'T')"
    return {word for (word,) in connection.execute(query)}


def find_destination(connection: Connection, table: str, *, replace: bool) -> Destination:
    try:
        (parts,) = fetch_row(connection, "SELECT parse_ident(%s)", [table])
    except (errors.DataError, UnicodeError):
        parts = []
    if len(parts) not in (1, 2) or any(len(part.encode()) > MAX_NAME_BYTES for part in parts):
        raise InputError(
            f"{table!r} is not a valid table name.",
            f"Write it as in SQL, in at most {MAX_NAME_BYTES} bytes: orders, or "
            "'\"Sales Dept\".orders'.",
        )
    identifier = sql.Identifier(*parts)
    found = connection.execute(_EXISTING, [identifier.as_string(connection)]).fetchone()
    if found is None:
        return Destination(identifier, None)
    oid, is_plain_table = found
    if not is_plain_table:
        raise InputError(
            f"{table} exists, and is not a plain table.", f"Choose another {option('table')}."
        )
    if not replace:
        raise InputError(
            f"The table {table} exists already.",
            f"Give {option('replace', True)} to replace its rows, or another {option('table')}.",
        )
    return Destination(identifier, oid)


def prepare(
    connection: Connection,
    destination: Destination,
    columns: Sequence[PlannedColumn],
    notices: list[str],
) -> dict[str, str]:
    """Leave an empty table that has these columns, and return their types."""
    types = {column.name: column.conversion.sql_type for column in columns}
    if destination.oid is None:
        definitions = sql.SQL(", ").join(_clause("{} {}", *column) for column in types.items())
        connection.execute(
            sql.SQL("CREATE TABLE {} ({})").format(destination.identifier, definitions)
        )
        return types
    try:
        connection.execute(sql.SQL("TRUNCATE {}").format(destination.identifier))
        empty = {column.name for column in columns if column.is_empty}
        changed = _reshape(connection, destination, types, empty, notices)
    except (errors.FeatureNotSupported, errors.DependentObjectsStillExist) as error:
        detail = (error.diag.message_detail or "").replace("\n", "; ").rstrip(".")
        raise InputError(
            f"The table cannot be replaced: {error.diag.message_primary} ({detail}).",
            "Nothing was changed. Drop what depends on it, keep a column's type with "
            f"{option('types')}, or "
            f"choose another {option('table')}.",
        ) from None
    _remark_on_model(connection, destination, changed, notices)
    return types


def sql_name(connection: Connection, destination: Destination) -> str:
    quoted = destination.identifier.as_string(connection)
    return str(fetch_row(connection, "SELECT %s::regclass::text", [quoted])[0])


def _clause(template: str, name: str, sql_type: str = "") -> sql.Composed:
    return sql.SQL(template).format(sql.Identifier(name), sql.SQL(sql_type))


def _reshape(
    connection: Connection,
    destination: Destination,
    types: dict[str, str],
    empty: Collection[str],
    notices: list[str],
) -> set[str]:
    """Alter the table to fit the new columns, and return those that were dropped or retyped.

    Where a column keeps its old type, `types` is updated to say so.
    """
    old = connection.execute(_COLUMNS, [destination.oid]).fetchall()
    old_names = {name for name, _, _ in old}
    changes = {
        f"added {name}": _clause("ADD {} {}", name, sql_type)
        for name, sql_type in types.items()
        if name not in old_names
    }
    changed = set()
    for name, long_type, fills_itself in old:
        old_type = _SHORT_NAMES.get(long_type) or str(long_type)
        if name not in types:
            if not fills_itself:
                changes[f"dropped {name}, with any index on it"] = _clause("DROP {}", name)
                changed.add(name)
        elif name in empty or old_type in (types[name], *_HELD_BY.get(types[name], ())):
            types[name] = old_type
        else:
            retype = _clause("ALTER {} TYPE {} USING NULL", name, types[name])
            changes[f"changed {name} from {old_type} to {types[name]}"] = retype
            changed.add(name)
    notices.append("Replaced the table's rows. Its grants, indexes and views were kept.")
    if changes:
        clauses = sql.SQL(", ").join(changes.values())
        connection.execute(sql.SQL("ALTER TABLE {} {}").format(destination.identifier, clauses))
        notices.append(f"To fit the new data: {'; '.join(changes)}.")
    return changed


def _remark_on_model(
    connection: Connection, destination: Destination, changed: set[str], notices: list[str]
) -> None:
    has_catalog = """
        SELECT EXISTS (SELECT FROM pg_namespace
                       WHERE nspname = 'sqldi' AND has_schema_privilege(oid, 'USAGE'))"""
    if not fetch_row(connection, has_catalog)[0]:
        return
    if not fetch_row(connection, "SELECT to_regclass('sqldi.columns') IS NOT NULL")[0]:
        return
    if not fetch_row(connection, "SELECT sqldi._has_model(%s::oid)", [destination.oid])[0]:
        return
    if changed:
        notices.append(
            f"Its model was kept, but no longer fits {', '.join(sorted(changed))}. Run "
            f"{command('train')} again."
        )
    else:
        notices.append(
            f"Its model was kept, and knows the old rows. Run {command('refresh')} or "
            f"{command('train')}."
        )
