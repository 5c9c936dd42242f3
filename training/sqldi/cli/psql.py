"""`sqldi psql`: psql, on the database that the other commands use."""

import os
import shutil
import signal
from pathlib import Path

import typer

from sqldi.api.target import Target, resolve_target
from sqldi.cli.common import DsnOption, report_progress, stderr
from sqldi.errors import SqldiError
from sqldi.pg.connection import split_password
from sqldi.server import EmbeddedServer, default_home

PASS_ARGUMENTS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}


def psql(context: typer.Context, dsn: DsnOption = None) -> None:
    """Open psql on the database. All other arguments go to psql."""
    target = resolve_target(dsn, on_progress=report_progress)
    program = _find_psql(target)
    environment = dict(os.environ)
    arguments = list(context.args)

    if target.embedded:
        # As variables rather than an argument, so that `-d other` and `-l` stay on this server.
        environment.pop("PGHOSTADDR", None)
        environment |= target.embedded.libpq_environment()
    elif target.dsn:
        # Any user can read a process's arguments, so the password travels in the environment.
        public_dsn, password = split_password(target.dsn)
        arguments.insert(0, f"--dbname={public_dsn}")
        if password is not None:
            environment["PGPASSWORD"] = password

    stderr.print(f"Connecting to {target.description}", style="dim")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    os.execve(program, [str(program), *arguments], environment)


def _find_psql(target: Target) -> Path:
    if target.embedded:
        return target.embedded.bin_dir / "psql"
    bundled = EmbeddedServer(default_home()).bin_dir / "psql"
    if found := shutil.which("psql") or shutil.which(bundled):
        return Path(found)
    raise SqldiError(
        "Cannot find psql.",
        "Install PostgreSQL's client, or run `sqldi server start`, which downloads it.",
    )
