"""Locking all of sqldi's tables and views while queries are using them.

Queries lock them in several orders, so any wait here may be half of a deadlock. A session looks
for one only after deadlock_timeout. An attempt gives up sooner, so no query becomes the victim.
"""

import time

from psycopg import errors, sql

from sqldi.errors import InputError
from sqldi.pg.session import Connection, configure, fetch_row

_LONGEST_ATTEMPT_SECONDS = 0.25

# A query locks a view before the older relations that the view reads.
_RELATIONS = """
SELECT nspname, relname, pg_get_userbyid(relowner)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname = ANY (%s) AND relkind IN ('r', 'v') AND pg_has_role(relowner, 'USAGE')
ORDER BY relkind = 'r', c.oid DESC
"""
_DEADLOCK_SECONDS = "SELECT date_part('epoch', current_setting('deadlock_timeout')::interval)"
_HOLDERS = """
SELECT string_agg(DISTINCT pid::text, ', ') FROM pg_locks
WHERE granted AND relation = %s::regclass
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""

# LOCK on a view would also lock all that it reads, the system catalogs included. This changes
# nothing, and locks only the relation itself.
_LOCK = sql.SQL("SET LOCAL lock_timeout = {}; ALTER TABLE {} OWNER TO {}")


def lock_schemas(connection: Connection, schemas: list[str], wait_seconds: float) -> None:
    """Hold every table and view until the transaction ends. Queries go on between attempts."""
    deadline = time.monotonic() + wait_seconds
    attempt_seconds = min(_LONGEST_ATTEMPT_SECONDS, fetch_row(connection, _DEADLOCK_SECONDS)[0] / 2)
    relations = connection.execute(_RELATIONS, [schemas]).fetchall()
    while busy := _attempt(connection, relations, attempt_seconds):
        if time.monotonic() >= deadline:
            name = sql.Identifier(*busy[:2]).as_string()
            (holders,) = fetch_row(connection, _HOLDERS, [name])
            raise InputError(
                f"Other transactions kept using {busy[0]}.{busy[1]}. Nothing was changed.",
                "Try again when they have ended."
                + (f" Their process ids: {holders}." if holders else ""),
            )
        # Its holder may have been waiting for one that we had locked, so next time it goes first.
        relations.remove(busy)
        relations.insert(0, busy)
        time.sleep(2 * attempt_seconds)
    # Whatever else the upgrade meets, it must not wait long while it keeps queries waiting.
    configure(connection, {"lock_timeout": str(_milliseconds(attempt_seconds))})


def _attempt(
    connection: Connection, relations: list[tuple[str, ...]], seconds: float
) -> tuple[str, ...] | None:
    """Lock them all, or none. Return the one that could not be had in time."""
    patience = seconds
    relation = None
    try:
        with connection.transaction():
            for relation in relations:
                schema, name, owner = relation
                began = time.monotonic()
                connection.execute(
                    _LOCK.format(
                        _milliseconds(patience), sql.Identifier(schema, name), sql.Identifier(owner)
                    )
                )
                patience -= time.monotonic() - began
    except (errors.LockNotAvailable, errors.DeadlockDetected):
        return relation
    return None


def _milliseconds(seconds: float) -> int:
    """At least one, because a timeout of zero would wait for ever."""
    return max(1, int(seconds * 1000))
