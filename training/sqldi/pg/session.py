"""The one place where sessions and transactions are set up, and the check of the catalog."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, TypeAlias

import psycopg
from psycopg import errors, sql
from psycopg.abc import Buffer, Params, QueryNoTemplate
from psycopg.adapt import Loader
from psycopg.conninfo import make_conninfo
from psycopg.rows import TupleRow
from psycopg.types import datetime
from psycopg.types.json import Jsonb

from sqldi.errors import InputError
from sqldi.pg.connection import open_connection
from sqldi.pg.errors import Hints, own_errors
from sqldi.pg.pooling import PoolableConnection, set_statements

Connection: TypeAlias = psycopg.Connection[TupleRow]

SCHEMA_VERSION = 2

# Timeouts that are meant for a role's queries would end a training run or a load midway.
NO_TIMEOUTS = {
    "statement_timeout": "0",
    "transaction_timeout": "0",
    "idle_session_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
}

# Whatever a role or a database has set: the output styles that the driver can read without loss,
# and the syntax that our SQL is written in.
_ANSWER_SETTINGS = {"DateStyle": "ISO", "IntervalStyle": "postgres", "extra_float_digits": "1"}
_OWN_SETTINGS = {
    **_ANSWER_SETTINGS,
    "default_transaction_isolation": "read committed",
    "standard_conforming_strings": "on",
    "array_nulls": "on",
    "quote_all_identifiers": "off",
}
# Under this path, no name resolves to a function or an operator of a user's.
CATALOG_PATH = {"search_path": "pg_catalog, pg_temp"}

_TRAINING_HINTS: Hints = {
    errors.InsufficientPrivilege: "Train as a role that may read every row of the trained columns.",
    errors.ReadOnlySqlTransaction: "Training stores a model, so connect to a writable primary, "
    "with default_transaction_read_only off.",
}
_MATCHING_HINTS: Hints = {
    errors.InsufficientPrivilege: "Match as a role that may SELECT every row and column, or match "
    "a view of those that you may read.",
    errors.ReadOnlySqlTransaction: "A match writes a table, so connect to a writable primary, "
    "with default_transaction_read_only off.",
}

_DATE_LOADERS: dict[str, type[Loader]] = {
    "date": datetime.DateLoader,
    "timestamp": datetime.TimestampLoader,
    "timestamptz": datetime.TimestamptzLoader,
    "interval": datetime.IntervalLoader,
}


@contextmanager
def session(
    dsn: str, settings: Mapping[str, str], hints: Hints | None = None
) -> Iterator[Connection]:
    """Yield an autocommit connection with these settings. Its errors leave as `QueryError`."""
    with own_errors(hints), closing(open_connection(dsn)) as connection:
        connection.set_up({**_OWN_SETTINGS, **settings})
        yield connection


@contextmanager
def training_session(dsn: str) -> Iterator[Connection]:
    """Yield a session without timeouts, on a database that has sqldi."""
    with session(dsn, NO_TIMEOUTS, _TRAINING_HINTS) as connection:
        require_catalog(connection)
        yield connection


@contextmanager
def matching_session(dsn: str) -> Iterator[Connection]:
    with session(dsn, NO_TIMEOUTS, _MATCHING_HINTS) as connection:
        require_catalog(connection)
        yield connection


@contextmanager
def second_connection(first: Connection) -> Iterator[Connection]:
    """Yield another connection to the same place, without timeouts. Errors leave unchanged."""
    with closing(open_connection(portable_dsn(first))) as connection:
        connection.set_up({**_OWN_SETTINGS, **NO_TIMEOUTS})
        yield connection


def open_for_answers(dsn: str, settings: Mapping[str, str]) -> Connection:
    """Open an autocommit connection that can return any of a user's values to Python."""
    connection = open_connection(dsn)
    for type_name, loader in _DATE_LOADERS.items():
        connection.adapters.register_loader(type_name, _or_text(loader))
    connection.set_up({**_ANSWER_SETTINGS, **settings})
    return connection


def is_pooled(connection: Connection) -> bool:
    return isinstance(connection, PoolableConnection) and connection.is_pooled


@contextmanager
def read_only(
    connection: Connection, settings: Mapping[str, str | None], *, one_snapshot: bool = True
) -> Iterator[None]:
    """Run the block in a transaction that cannot write. The settings end with it."""
    isolation = "REPEATABLE READ" if one_snapshot else "READ COMMITTED"
    with connection.transaction():
        connection.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}, READ ONLY")
        configure(connection, {**_OWN_SETTINGS, **settings})
        yield


def configure(connection: Connection, settings: Mapping[str, str | None]) -> None:
    """Change settings until the current transaction ends. None stands for the role's own."""
    connection.execute(set_statements(connection, settings, "LOCAL"))


def _or_text(strict: type[Loader]) -> type[Loader]:
    """Load a date that Python cannot hold, such as infinity, or cannot parse, as text."""

    class Lenient(strict):  # type: ignore[valid-type,misc]
        def load(self, data: Buffer) -> object:
            try:
                return super().load(data)
            except (psycopg.DataError, NotImplementedError):
                return bytes(data).decode()

    return Lenient


def portable_dsn(connection: Connection) -> str:
    """Return a DSN that works on another machine, without this one's variables and files.

    It holds the password.
    """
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


def raw_query(
    connection: Connection, query: str | sql.Composed, *params: object
) -> list[tuple[Any, ...]]:
    """Run this in a transaction. With $1 for parameters, a % in a name needs no escape."""
    with psycopg.RawCursor(connection) as cursor:
        cursor.execute(query, params)
        return [] if cursor.description is None else cursor.fetchall()


def as_json(value: object) -> Jsonb:
    # A database whose encoding is SQL_ASCII cannot read JSON's escapes for other characters.
    return Jsonb(value, partial(json.dumps, ensure_ascii=False))


def has_native_functions(connection: Connection) -> bool:
    query = "SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'sqldi')"
    return bool(fetch_row(connection, query)[0])


def installed_version(connection: Connection, schema: str) -> int | None:
    """Return the version of the schema sqldi or sqldi_perf, or None if it is not installed."""
    query = """SELECT FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
               WHERE nspname = %s AND proname = 'schema_version' AND pronargs = 0"""
    if not connection.execute(query, [schema]).rowcount:
        return None
    call = sql.SQL("SELECT {}.schema_version()").format(sql.Identifier(schema))
    return int(fetch_row(connection, call)[0])


def require_catalog(connection: Connection) -> None:
    version = installed_version(connection, "sqldi")
    if version is None:
        raise InputError(
            f'sqldi is not installed in the database "{connection.info.dbname}".',
            "As a superuser, run there: CREATE EXTENSION sqldi CASCADE; "
            "if the server lacks the extension, run `sqldi install` on its machine first. "
            "On managed PostgreSQL, run `sqldi install --sql-only`.",
        )
    require_version("sqldi", version)
    if pgvector_has_moved(connection):
        raise InputError(
            "pgvector has moved to another schema since sqldi was installed.",
            "To follow it, run `sqldi upgrade`.",
        )


def pgvector_has_moved(connection: Connection) -> bool:
    query = """SELECT FROM pg_extension WHERE extname = 'vector'
               AND extnamespace IS DISTINCT FROM to_regnamespace(sqldi._pgvector_schema())"""
    return bool(connection.execute(query).rowcount)


def require_version(schema: str, version: int) -> None:
    if version != SCHEMA_VERSION:
        raise InputError(
            f"The database has version {version} of {schema}'s catalog, "
            f"and this program needs version {SCHEMA_VERSION}.",
            "Upgrade this program."
            if version > SCHEMA_VERSION
            else "Upgrade sqldi in the database: run `sqldi upgrade`.",
        )
