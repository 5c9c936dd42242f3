"""How to run psql on a database."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from sqldi.api.target import Target, embedded_server
from sqldi.errors import SqldiError
from sqldi.pg.connection import split_password


def psql_invocation(target: Target, arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Return the program with its arguments, and its environment."""
    address, environment = [], dict(os.environ)
    if target.embedded:
        # Variables, unlike an argument, keep `-d other` and `-l` on this server.
        environment.pop("PGHOSTADDR", None)
        environment |= target.embedded.libpq_environment()
    elif target.dsn:
        # Any user can read a process's arguments, so the password travels in the environment.
        public_dsn, password = split_password(target.dsn)
        address = [f"--dbname={public_dsn}"]
        if password is not None:
            environment["PGPASSWORD"] = password
    return [str(_find_psql(target)), *address, *arguments], environment


def _find_psql(target: Target) -> Path:
    if target.embedded:
        return target.embedded.bin_dir / "psql"
    bundled = embedded_server().bin_dir / "psql"
    if found := shutil.which("psql") or shutil.which(bundled):
        return Path(found)
    raise SqldiError(
        "Cannot find psql.",
        "Install PostgreSQL's client, or run `sqldi server start`, which downloads it.",
    )
