"""Opening a connection, and describing its address without the password."""

import os

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sqldi.errors import ConnectError, InputError
from sqldi.pg.pooling import PoolableConnection
from sqldi.spelling import option

# The only parameters that are ever shown, each with the variable that libpq falls back on.
_PUBLIC_PARAMETERS = {
    "service": "PGSERVICE",
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "user": "PGUSER",
}
_DSN_EXAMPLES = "postgresql://user@host:5432/database or 'host=... dbname=...'"


def open_connection(dsn: str) -> PoolableConnection:
    """Connect in autocommit mode. Other packages connect through `pg.session`."""
    description = describe_dsn(dsn)
    try:
        return PoolableConnection.connect(
            dsn,
            autocommit=True,
            # A prepared statement would stay on a pooled connection. It would also fail once its
            # table had been loaded again with other columns.
            prepare_threshold=None,
            client_encoding="UTF8",
            application_name="sqldi",
        )
    except psycopg.Error as error:
        reason = str(error).partition("\n")[0].removeprefix("connection failed: ")
        raise ConnectError(
            f"Cannot connect to {description}: {reason}",
            "Check that the server is running and that the connection settings are right. Without "
            f"{option('dsn')}, SQLDI_DSN, PGHOST, PGSERVICE and PGDATABASE, sqldi runs its own "
            "server.",
        ) from None


def split_password(dsn: str) -> tuple[str, str | None]:
    """Return the connection string without its password, and the password."""
    parameters = _parse(dsn)
    password = parameters.pop("password", None)
    return make_conninfo("", **parameters), password


def _parse(dsn: str) -> dict[str, str]:
    try:
        parameters = {name: str(value) for name, value in conninfo_to_dict(dsn).items()}
    except (psycopg.ProgrammingError, UnicodeError):
        # libpq's own message quotes the string, password and all.
        raise InputError(
            "The connection string is not valid.", f"Write it as {_DSN_EXAMPLES}."
        ) from None
    if _has_stray_password(dsn, parameters):
        raise InputError(
            "The connection URL is not valid.",
            "In a user name, password or database name, write @ as %40 and / as %2F.",
        )
    return parameters


def _has_stray_password(dsn: str, parameters: dict[str, str]) -> bool:
    """Tell whether an unescaped @ or / made libpq read part of a password as the address."""
    if not dsn.startswith(("postgresql://", "postgres://")):
        return False
    address = dsn.partition("://")[2].partition("?")[0]
    return address.count("@") > 1 or ("@" in address and "user" not in parameters)


def describe_dsn(dsn: str) -> str:
    parameters = _parse(dsn)
    # A service file overrides the variables, so showing them could name the wrong server.
    uses_service = "service" in parameters or bool(os.environ.get("PGSERVICE"))
    shown = []
    for name, variable in _PUBLIC_PARAMETERS.items():
        fallback = None if uses_service and name != "service" else os.environ.get(variable)
        if value := parameters.get(name, fallback):
            shown.append(f"{name}={value}")
    return " ".join(shown) or "libpq's default server"
