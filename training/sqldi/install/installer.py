"""Installing sqldi's SQL where no extension of ours can be installed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from psycopg import errors

from sqldi.errors import InputError
from sqldi.install.scripts import run_scripts
from sqldi.install.sources import releases
from sqldi.pg.session import (
    NO_TIMEOUTS,
    Connection,
    fetch_row,
    has_native_functions,
    installed_version,
    require_version,
    session,
)

# Whoever creates the same name waits until this transaction ends. Unlike an advisory lock, this
# takes the right to create schemas.
_TAKE_TURNS = "CREATE SCHEMA sqldi_installation_lock; DROP SCHEMA sqldi_installation_lock"

_BEING_TRAINED = """
SELECT min(object::text) FROM (SELECT object FROM sqldi._objects
                               UNION SELECT object FROM sqldi._jobs) AS known
WHERE sqldi._is_being_trained(object)
"""

_HINTS: dict[type[psycopg.Error], str] = {
    errors.InsufficientPrivilege: "Nothing was changed. Connect as the database's owner.",
    errors.DependentObjectsStillExist: "Nothing was changed. Drop those, and try again.",
    errors.LockNotAvailable: "Nothing was changed. Try again.",
    errors.ReadOnlySqlTransaction: "Connect to a writable primary.",
}


def install_portable(dsn: str) -> bool:
    """Install the portable edition. Return False if the database has it already."""
    with installation(dsn) as connection:
        if has_native_functions(connection):
            raise InputError(
                f'The database "{connection.info.dbname}" has the native edition of sqldi.',
                "That includes all of the portable one, so there is nothing to install. "
                "For the performance views, run as a superuser: CREATE EXTENSION sqldi_perf;",
            )
        if _is_installed(connection, "sqldi"):
            return False
        _require_free_schemas(connection, ["sqldi", "sqldi_models"])
        _require_pgvector(connection)
        run_scripts(connection, "sqldi")
        return True


def install_perf(dsn: str) -> bool:
    """Install the performance views as plain SQL. Return False if the database has them already."""
    with installation(dsn) as connection:
        if _is_installed(connection, "sqldi_perf"):
            return False
        _require_free_schemas(connection, ["sqldi_perf"])
        run_scripts(connection, "sqldi_perf")
        return True


@contextmanager
def installation(dsn: str) -> Iterator[Connection]:
    """Yield a connection inside one transaction, during which other installations wait."""
    with session(dsn, NO_TIMEOUTS, _HINTS) as connection, connection.transaction():
        # Such a caller may still learn that there is nothing to do, or whom to connect as.
        with (
            suppress(errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction),
            connection.transaction(),
        ):
            connection.execute(_TAKE_TURNS)
        yield connection


def require_extension_files(connection: Connection, extension: str) -> None:
    """Raise unless the server has the files of this program's release."""
    query = "SELECT min(default_version) FROM pg_available_extensions WHERE name = %s"
    (theirs,), ours = fetch_row(connection, query, [extension]), releases()[-1]
    if theirs is None:
        raise InputError(
            f"This server lacks the {extension} extension.",
            "Run `sqldi install` on its machine first.",
        )
    if theirs != ours:
        raise InputError(
            f"This server has the files of {extension} {theirs}, and this program is {ours}.",
            "Run `sqldi install` on its machine first, and restart it if it preloads sqldi."
            if theirs in releases()
            else "Upgrade this program.",
        )


def require_no_training(connection: Connection) -> None:
    if busy := fetch_row(connection, _BEING_TRAINED)[0]:
        raise InputError(f"{busy} is being trained.", "Wait for that run to end, or cancel it.")


def _is_installed(connection: Connection, schema: str) -> bool:
    if (version := installed_version(connection, schema)) is not None:
        require_version(schema, version)
    return version is not None


def _require_free_schemas(connection: Connection, schemas: list[str]) -> None:
    query = "SELECT min(nspname::text) FROM pg_namespace WHERE nspname = ANY (%s)"
    if taken := fetch_row(connection, query, [schemas])[0]:
        raise InputError(
            f'The database has a schema "{taken}" that sqldi did not make.',
            "Rename or drop that schema.",
        )


def _require_pgvector(connection: Connection) -> None:
    query = "SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector')"
    if not fetch_row(connection, query)[0]:
        raise InputError("This server does not offer pgvector.", "Install or enable it first.")
    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except errors.InsufficientPrivilege:
        raise InputError(
            f'The database lacks pgvector, and the role "{connection.info.user}" may not add it.',
            "Have an administrator run there: CREATE EXTENSION vector;",
        ) from None
    query = "SELECT extversion FROM pg_extension WHERE extname = 'vector'"
    (version,) = fetch_row(connection, query)
    if tuple(map(int, version.split(".")[:2])) < (0, 7):
        raise InputError(
            f"The database has pgvector {version}, and sqldi needs 0.7 or later.",
            "Have an administrator run there: ALTER EXTENSION vector UPDATE;",
        )
