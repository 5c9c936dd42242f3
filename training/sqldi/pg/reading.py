"""Reading a user's table or view whole, from one snapshot, and without lending it our rights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from psycopg import errors, sql
from psycopg.pq import TransactionStatus

from sqldi.errors import InputError, SqldiError
from sqldi.pg.relation import Relation
from sqldi.pg.session import CATALOG_PATH, Connection, configure, fetch_row, read_only

Result = TypeVar("Result")

_ATTEMPTS = 3

READING_SETTINGS = {
    # A view that makes text of a date must give what the role's own queries will see.
    "DateStyle": None,
    "IntervalStyle": None,
    # Fail rather than learn from the part of a table that a policy lets through.
    "row_security": "off",
    # The planner would evaluate parts of a table's checks.
    "constraint_exclusion": "off",
    # Either of these two would change the order of rows from one run to the next.
    "synchronize_seqscans": "off",
    "max_parallel_workers_per_gather": "0",
    # Compiling an expression for each of many columns takes longer than it saves.
    "jit": "off",
    # Without this a slow view would run on, holding its snapshot, after the trainer was killed.
    "client_connection_check_interval": "1s",
}

_JUNIOR_TABLES = "SELECT sqldi._junior_tables(%s::oid)"
_REQUIRE_HARMLESS = "SELECT sqldi._require_harmless(%s::regclass, %s)"
_NAMED = "SELECT %s::pg_catalog.regclass::pg_catalog.oid"
_IS_JUNIORS = "SELECT sqldi._is_junior(relowner) FROM pg_catalog.pg_class WHERE oid = %s::regclass"

# The relations' schemas that a less powerful role could rename. Only a superuser can prevent it.
_LOOSE_SCHEMAS = """
SELECT ARRAY(
    SELECT n.oid FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_class c ON relnamespace = n.oid
    WHERE c.oid = ANY (%s::oid[]) AND NOT pg_catalog.pg_is_in_recovery()
      AND pg_catalog.has_table_privilege('pg_catalog.pg_namespace', 'UPDATE')
      AND EXISTS (SELECT FROM pg_catalog.pg_roles r
                  WHERE NOT rolsuper AND rolname <> 'pg_database_owner'
                    AND pg_catalog.pg_has_role(r.oid, nspowner, 'MEMBER')))
"""
_HOLD_SCHEMAS = "SELECT FROM pg_catalog.pg_namespace WHERE oid = ANY (%s::oid[]) FOR KEY SHARE"

# Whatever was read is locked, even if a function read it. The snapshot shows its file as of then.
_REWRITTEN = """
SELECT min(identity) FROM pg_catalog.pg_locks
CROSS JOIN pg_catalog.pg_identify_object('pg_catalog.pg_class'::regclass, relation, 0)
LEFT JOIN pg_catalog.pg_class seen ON seen.oid = relation
WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384::oid
  AND type IN ('table', 'materialized view')
  AND coalesce(pg_relation_filenode(relation), 0::oid) IS DISTINCT FROM seen.relfilenode
"""


class SourceChangedError(SqldiError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} was replaced or rewritten while it was being read.",
            "Try again when that work has ended.",
        )


@contextmanager
def reading(connection: Connection, *relations: Relation) -> Iterator[None]:
    """Run the block in a transaction that sees the relations as of one moment."""
    juniors = [fetch_row(connection, _JUNIOR_TABLES, [each.oid])[0] for each in relations]
    (schemas,) = fetch_row(connection, _LOOSE_SCHEMAS, [[each.oid for each in relations]])
    with read_only(connection, READING_SETTINGS):
        # The locks come before the snapshot, or a table that is being rewritten would look empty.
        # A view's lock extends to its tables, unless only some of their columns are granted.
        for relation in (each for each in relations if each.relkind in "rpv"):
            with suppress(errors.InsufficientPrivilege), connection.transaction():
                lock = sql.SQL("LOCK {} IN ACCESS SHARE MODE").format(relation.identifier)
                connection.execute(lock)
        for junior_tables in filter(None, juniors):
            # This keeps out new indexes, statistics and partitions, which could bring code.
            names = sql.SQL(", ").join(map(sql.SQL, junior_tables))
            connection.execute(sql.SQL("LOCK {} IN SHARE UPDATE EXCLUSIVE MODE").format(names))
        if schemas:
            _hold_names(connection, schemas, relations[0])
        for relation, junior_tables in zip(relations, juniors, strict=True):
            # It is locked and checked by its name, but a join finds it by its OID.
            if fetch_row(connection, _NAMED, [relation.identifier.as_string()]) != (relation.oid,):
                raise SourceChangedError(relation.name)
            distrust_names(connection, relation.identifier)
            connection.execute(_REQUIRE_HARMLESS, [relation.identifier.as_string(), False])
            if fetch_row(connection, _JUNIOR_TABLES, [relation.oid]) != (junior_tables,):
                raise SourceChangedError(relation.name)
        try:
            yield
        except InputError:
            # This may be why there seemed to be no rows.
            if connection.info.transaction_status == TransactionStatus.INTRANS:
                require_unchanged(connection)
            raise


def _hold_names(connection: Connection, schemas: list[int], relation: Relation) -> None:
    """A table's lock lets its schema be renamed, and a view be put under the table's name."""
    connection.execute("SET TRANSACTION READ WRITE")
    try:
        connection.execute(_HOLD_SCHEMAS, [schemas])
    except errors.SerializationFailure:
        raise SourceChangedError(relation.name) from None
    connection.execute("SET TRANSACTION READ ONLY")


def distrust_names(connection: Connection, table: sql.Identifier) -> None:
    """A less powerful owner's function or operator could stand in for a built-in one."""
    if fetch_row(connection, _IS_JUNIORS, [table.as_string()])[0]:
        configure(connection, CATALOG_PATH)


def lock_for_writing(connection: Connection, table: sql.Identifier) -> None:
    """Call this in a transaction. A less powerful owner could have added a trigger, for example."""
    connection.execute(sql.SQL("LOCK {} IN ROW EXCLUSIVE MODE").format(table))
    connection.execute(_REQUIRE_HARMLESS, [table.as_string(), True])


def require_unchanged(connection: Connection) -> None:
    """Raise if something that this transaction has read was rewritten before it could be locked.

    That can happen to a materialized view, and to a table that a function reads.
    """
    if name := fetch_row(connection, _REWRITTEN)[0]:
        raise SourceChangedError(name)


def again_if_changed(read: Callable[[], Result]) -> Result:
    for _ in range(_ATTEMPTS - 1):
        with suppress(SourceChangedError):
            return read()
    return read()
