"""Choosing the database that a command works on, and connecting to it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import TupleRow

from sqldi.errors import ConnectError, InputError
from sqldi.server import EmbeddedServer, default_home

_LIBPQ_TRIGGERS = ("PGHOST", "PGSERVICE", "PGDATABASE")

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


@dataclass(frozen=True)
class Target:
    """A database to connect to. `description` is safe to print; `dsn` may hold a password."""

    dsn: str = field(repr=False)
    description: str
    embedded: EmbeddedServer | None = None


def resolve_target(
    dsn: str | None = None, on_progress: Callable[[str], None] | None = None
) -> Target:
    """Pick `dsn`, else SQLDI_DSN, else libpq's variables, else the embedded server.

    The embedded server is created and started if need be; `on_progress` hears of the slow steps.
    """
    if dsn:
        return Target(dsn, _describe(dsn))
    if dsn := os.environ.get("SQLDI_DSN"):
        return Target(dsn, f"{_describe(dsn)} (from SQLDI_DSN)")
    if triggers := [name for name in _LIBPQ_TRIGGERS if os.environ.get(name)]:
        return Target("", f"{_describe('')} (from {', '.join(triggers)})")

    server = EmbeddedServer(default_home(), on_progress=on_progress)
    server.start(with_worker=True)
    return Target(server.dsn(), f"the embedded server in {server.home}", server)


def open_connection(dsn: str) -> psycopg.Connection[TupleRow]:
    """Connect in autocommit mode."""
    description = _describe(dsn)
    try:
        return psycopg.connect(
            dsn, autocommit=True, client_encoding="UTF8", application_name="sqldi"
        )
    except psycopg.Error as error:
        reason = str(error).partition("\n")[0].removeprefix("connection failed: ")
        raise ConnectError(
            f"Cannot connect to {description}: {reason}",
            "Check that the server is running and that the connection settings are right. Without "
            "--dsn, SQLDI_DSN, PGHOST, PGSERVICE and PGDATABASE, sqldi runs its own server.",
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


def _describe(dsn: str) -> str:
    parameters = _parse(dsn)
    # A service file outranks the environment, so with one the variables would mislead.
    uses_service = "service" in parameters or bool(os.environ.get("PGSERVICE"))
    shown = []
    for name, variable in _PUBLIC_PARAMETERS.items():
        fallback = None if uses_service and name != "service" else os.environ.get(variable)
        if value := parameters.get(name, fallback):
            shown.append(f"{name}={value}")
    return " ".join(shown) or "libpq's default server"
