"""`sqldi psql`: psql, on the database that the other commands use."""

import os
import signal

import typer

from sqldi.api.psql import psql_invocation
from sqldi.api.target import resolve_target
from sqldi.cli.common import DsnOption, report_progress, stderr

PASS_ARGUMENTS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}


def psql(context: typer.Context, dsn: DsnOption = None) -> None:
    """Open psql on the database. All other arguments go to psql."""
    target = resolve_target(dsn, on_progress=report_progress)
    arguments, environment = psql_invocation(target, context.args)
    stderr.print(f"Connecting to {target.description}", style="dim")
    # Python ignores SIGPIPE, and psql would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(arguments[0], arguments, environment)
