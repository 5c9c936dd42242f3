"""The calls that add to the history of sqldi_perf."""

from psycopg import sql

from sqldi.errors import SqldiError
from sqldi.pg.session import Connection, fetch_row

TASKS = ("snapshot", "sample")

# Any role that may create schemas could name one sqldi_perf, and have a worker run its code. So the
# owner must be a superuser, the worker's role, or the owner of sqldi, whose code it runs anyway.
_STANDING = """
SELECT owner.rolname, current_user,
       owner.rolsuper OR owner.rolname = current_user
           OR owner.oid IN (SELECT nspowner FROM pg_namespace WHERE nspname = 'sqldi'),
       (SELECT count(*) = 2 FROM pg_proc p
        WHERE pronamespace = n.oid AND proowner = nspowner
          AND has_function_privilege(p.oid, 'EXECUTE')
          AND proname IN ('_take_due_snapshot', '_take_due_sample'))
FROM pg_namespace n JOIN pg_roles owner ON owner.oid = nspowner WHERE nspname = 'sqldi_perf'
"""


def has_history(connection: Connection) -> bool:
    """Tell whether sqldi_perf is installed. Raise if this role cannot keep its history."""
    standing = connection.execute(_STANDING).fetchone()
    if standing is None:
        return False
    owner, role, is_trusted, is_allowed = standing
    if not is_trusted:
        raise SqldiError(
            f'sqldi_perf belongs to "{owner}", whose code a worker of "{role}" does not run.',
            f'Run a worker as "{owner}".',
        )
    if not is_allowed:
        raise SqldiError(
            f'The role "{role}" may not write the history of sqldi_perf.',
            f"To allow it: GRANT pg_monitor TO {sql.Identifier(role).as_string()};",
        )
    return True


def take_if_due(connection: Connection, task: str) -> float | None:
    """Return the seconds until the task is next due, or None if it is switched off."""
    call = sql.SQL("SELECT {}()").format(sql.Identifier("sqldi_perf", f"_take_due_{task}"))
    seconds: float | None = fetch_row(connection, call)[0]
    return seconds
