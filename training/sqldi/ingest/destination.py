"""The table that a load fills. One that exists is emptied, so that what refers to it survives."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from psycopg import errors, sql

from sqldi.errors import InputError
from sqldi.ingest.design import TableColumn, read_design
from sqldi.ingest.plan import PlannedColumn
from sqldi.names import MAX_NAME_BYTES
from sqldi.pg.session import Connection, fetch_row
from sqldi.spelling import command, option

# For each type of new values, the wider column types that hold them without loss and so are kept.
_HELD_BY = {"integer": ("bigint", "numeric"), "bigint": ("numeric",), "date": ("timestamp",)}
_EXISTING = """
SELECT c.oid, c.relkind = 'r' AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
FROM pg_class c WHERE c.oid = to_regclass(%s)
"""
_COUNTERS = """
SELECT attname, seqrelid::regclass::text, seqincrement > 0, seqmin, seqmax,
       has_sequence_privilege(seqrelid, 'SELECT') AND has_sequence_privilege(seqrelid, 'UPDATE')
FROM pg_attribute JOIN pg_depend ON (refobjid, refobjsubid) = (attrelid, attnum)
     JOIN pg_sequence ON seqrelid = objid
WHERE attrelid = %s::oid AND attname = ANY (%s)
  AND classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
  AND atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)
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
    design: list[TableColumn] | None,
    notices: list[str],
) -> dict[str, str]:
    """Leave an empty table that has these columns, and return their types.

    `design` is what the columns were planned to fit. Without it, the table is altered to fit them.
    """
    types = {column.name: column.sql_type for column in columns}
    if destination.oid is None:
        definitions = sql.SQL(", ").join(_clause("{} {}", *column) for column in types.items())
        connection.execute(
            sql.SQL("CREATE TABLE {} ({})").format(destination.identifier, definitions)
        )
        return types
    with _refusing_dependents("Drop the foreign key and add it again afterwards"):
        connection.execute(sql.SQL("TRUNCATE {}").format(destination.identifier))
    old = read_design(connection, destination.oid)
    changed: set[str] = set()
    if design is None:
        empty = {column.name for column in columns if column.is_empty}
        advice = f"Drop what depends on it, keep a column's type with {option('types')}"
        with _refusing_dependents(advice):
            changed = _reshape(connection, destination, old, types, empty, notices)
    elif old == design:
        notices.append("Replaced the table's rows. Its design was kept.")
    else:
        raise InputError("The table's columns changed while the data was read.", "Load it again.")
    _remark_on_model(connection, destination, changed, notices)
    return types


def advance_counters(
    connection: Connection, destination: Destination, names: list[str], notices: list[str]
) -> None:
    """Move each sequence past the loaded numbers, with which the next INSERT would collide."""
    counters = connection.execute(_COUNTERS, [destination.oid, names]).fetchall()
    for name, sequence, ascends, low, high, is_allowed in counters:
        if not is_allowed:
            notices.append(f"{name}: you may not set {sequence}, which may repeat loaded numbers.")
            continue
        query = sql.SQL("""
            SELECT setval({name}, loaded)
            FROM (SELECT {extreme}({column}) AS loaded FROM {table}) AS data, {sequence}
            WHERE loaded BETWEEN {low} AND {high}
              AND (loaded {beyond} last_value OR loaded = last_value AND NOT is_called)""").format(
            name=sequence,
            sequence=sql.SQL(sequence),
            extreme=sql.SQL("max" if ascends else "min"),
            beyond=sql.SQL(">" if ascends else "<"),
            column=sql.Identifier(name),
            table=destination.identifier,
            low=low,
            high=high,
        )
        for (last,) in connection.execute(query):
            notices.append(f"{name}: its sequence now continues after {last}.")


@contextmanager
def _refusing_dependents(advice: str) -> Iterator[None]:
    try:
        yield
    except (errors.FeatureNotSupported, errors.DependentObjectsStillExist) as error:
        detail = (error.diag.message_detail or "").replace("\n", "; ").rstrip(".")
        raise InputError(
            f"The table cannot be replaced: {error.diag.message_primary} ({detail}).",
            f"Nothing was changed. {advice}, or choose another {option('table')}.",
        ) from None


def sql_name(connection: Connection, destination: Destination) -> str:
    quoted = destination.identifier.as_string(connection)
    return str(fetch_row(connection, "SELECT %s::regclass::text", [quoted])[0])


def _clause(template: str, name: str, sql_type: str = "") -> sql.Composed:
    return sql.SQL(template).format(sql.Identifier(name), sql.SQL(sql_type))


def _reshape(
    connection: Connection,
    destination: Destination,
    old: Sequence[TableColumn],
    types: dict[str, str],
    empty: Collection[str],
    notices: list[str],
) -> set[str]:
    """Alter the table to fit the new columns, and return those that were dropped or retyped.

    Where a column keeps its old type, `types` is updated to say so.
    """
    old_names = {column.name for column in old}
    changes = {
        f"added {name}": _clause("ADD {} {}", name, sql_type)
        for name, sql_type in types.items()
        if name not in old_names
    }
    changed = set()
    for column in old:
        name, old_type = column.name, column.sql_type
        if name not in types:
            if not column.fills_itself:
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
