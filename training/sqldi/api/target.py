"""Choosing the database to work on, which may mean starting the embedded server."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from sqldi.pg.connection import describe_dsn
from sqldi.server import EmbeddedServer, default_home

_LIBPQ_TRIGGERS = ("PGHOST", "PGSERVICE", "PGDATABASE")


@dataclass(frozen=True)
class Target:
    """A database to connect to. `description` is safe to print; `dsn` may hold a password."""

    dsn: str = field(repr=False)
    description: str
    embedded: EmbeddedServer | None = None


def embedded_server(on_progress: Callable[[str], None] | None = None) -> EmbeddedServer:
    """Return the server in SQLDI_HOME, which need not exist yet, to start, stop or inspect."""
    return EmbeddedServer(default_home(), on_progress=on_progress)


def has_target(dsn: str | None) -> bool:
    """Tell whether `resolve_target` would find a database without creating one."""
    is_named = dsn or any(os.environ.get(name) for name in ("SQLDI_DSN", *_LIBPQ_TRIGGERS))
    return bool(is_named) or embedded_server().status().created


def resolve_target(
    dsn: str | None = None, on_progress: Callable[[str], None] | None = None
) -> Target:
    """Pick `dsn`, else SQLDI_DSN, else libpq's variables, else the embedded server.

    The embedded server is created and started if need be; `on_progress` hears of the slow steps.
    """
    if dsn:
        return Target(dsn, describe_dsn(dsn))
    if dsn := os.environ.get("SQLDI_DSN"):
        return Target(dsn, f"{describe_dsn(dsn)} (from SQLDI_DSN)")
    if triggers := [name for name in _LIBPQ_TRIGGERS if os.environ.get(name)]:
        return Target("", f"{describe_dsn('')} (from {', '.join(triggers)})")

    server = embedded_server(on_progress)
    server.start(with_worker=True)
    return Target(server.dsn(), f"the embedded server in {server.home}", server)
