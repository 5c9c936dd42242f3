"""Connections that are set up for training, and the errors that they raise."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypeAlias

import psycopg
from psycopg import errors
from psycopg.abc import Params, QueryNoTemplate
from psycopg.conninfo import make_conninfo
from psycopg.rows import TupleRow

from sqldi.errors import InputError, SqldiError
from sqldi.pg.connection import open_connection

Connection: TypeAlias = psycopg.Connection[TupleRow]

SCHEMA_VERSION = 1

_SETTINGS = {
    # Limits that are meant for a role's queries would end a training run midway.
    "statement_timeout": "0",
    "transaction_timeout": "0",
    "idle_session_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "default_transaction_isolation": "read committed",
    "extra_float_digits": "1",
}

_HINTS: dict[type[psycopg.Error], str] = {
    errors.InsufficientPrivilege: "Train as a role that may read every row of the trained columns.",
    errors.ReadOnlySqlTransaction: "Training stores a model, so connect to a writable primary.",
}


@contextmanager
def training_session(dsn: str) -> Iterator[Connection]:
    """Yield an autocommit connection to a database that has sqldi."""
    try:
        with closing(open_connection(dsn)) as connection:
            require_catalog(connection)
            configure(connection, _SETTINGS)
            yield connection
    except psycopg.Error as error:
        raise explain(error) from error


def explain(error: psycopg.Error, hints: Mapping[type[psycopg.Error], str] = _HINTS) -> SqldiError:
    return SqldiError(
        error.diag.message_primary or str(error), error.diag.message_hint or hints.get(type(error))
    )


def configure(connection: Connection, settings: Mapping[str, str]) -> None:
    connection.execute(
        "SELECT set_config(name, value, false) FROM unnest(%s::text[], %s::text[]) s (name, value)",
        [list(settings), list(settings.values())],
    )


def portable_dsn(connection: Connection) -> str:
    """Spell out what this machine's environment and files supplied, the password included."""
    parameters = connection.info.get_parameters()
    parameters |= {"dbname": connection.info.dbname, "user": connection.info.user}
    for naming_a_local_file in ("service", "passfile"):
        parameters.pop(naming_a_local_file, None)
    return make_conninfo("", **parameters, password=connection.info.password or None)


def fetch_row(
    connection: Connection, query: QueryNoTemplate, params: Params | None = None
) -> tuple[Any, ...]:
    """Run a query that returns exactly one row."""
    (row,) = connection.execute(query, params).fetchall()
    return row


def has_native_functions(connection: Connection) -> bool:
    query = "SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'sqldi')"
    return bool(fetch_row(connection, query)[0])


def catalog_version(connection: Connection) -> int | None:
    """Return the version of the database's catalog, or None if it has none."""
    if fetch_row(connection, "SELECT to_regprocedure('sqldi.schema_version()')")[0] is None:
        return None
    return int(fetch_row(connection, "SELECT sqldi.schema_version()")[0])


def require_catalog(connection: Connection) -> None:
    version = catalog_version(connection)
    if version is None:
        raise InputError(
            f'sqldi is not installed in the database "{connection.info.dbname}".',
            "As a superuser, run there: CREATE EXTENSION sqldi CASCADE; "
            "if the server lacks the extension, run `sqldi install` on its machine first. "
            "On managed PostgreSQL, run `sqldi install --sql-only`.",
        )
    if version != SCHEMA_VERSION:
        raise InputError(
            f"The database has version {version} of sqldi's catalog, "
            f"and this program writes version {SCHEMA_VERSION}.",
            "Upgrade this program."
            if version > SCHEMA_VERSION
            else "Upgrade sqldi in the database, or use the release that installed it.",
        )
