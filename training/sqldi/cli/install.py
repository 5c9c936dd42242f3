"""`sqldi install` and `sqldi upgrade`: either edition, in a PostgreSQL of the user's own."""

from typing import Annotated

import typer

from sqldi.api import installation
from sqldi.cli.common import DsnOption, connect, report_progress, stdout
from sqldi.errors import InputError
from sqldi.install.upgrade import DEFAULT_WAIT_SECONDS

_NEXT_STEPS = """
Next, as a superuser, in each database that should have it:
  CREATE EXTENSION sqldi CASCADE;
  CREATE EXTENSION sqldi_perf;  -- optional: the performance views
For a database with an earlier release, run instead: sqldi upgrade --dsn DSN
For a database with the portable edition, run instead: sqldi install --to-native --dsn DSN
Recommended: add sqldi to shared_preload_libraries in postgresql.conf, and restart the server.
If it is there already, restart the server before you go on.
For what else the performance views can use, run: SELECT * FROM sqldi_perf.monitoring_status();"""


def install(
    pg_config: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="The pg_config of PostgreSQL 16 to 18. Default: the one on PATH."
        ),
    ] = None,
    sql_only: Annotated[
        bool,
        typer.Option(
            "--sql-only",
            help="Install the portable edition and the performance views into a database. Needs "
            "only pgvector, and no superuser.",
        ),
    ] = False,
    to_native: Annotated[
        bool,
        typer.Option(
            "--to-native",
            help="Replace a database's portable edition by the installed extension, and keep its "
            "models. Needs a superuser.",
        ),
    ] = False,
    dsn: DsnOption = None,
) -> None:
    """Build and install the extension, or with --sql-only set up a managed database.

    Running --sql-only again adds only what is missing.

    To try it on the embedded server, create a second database there.
    """
    if sql_only + to_native + bool(pg_config) > 1:
        raise InputError(
            "--pg-config, --sql-only and --to-native are separate steps.", "Give one of them."
        )
    if sql_only:
        installed = installation.install_sql_only(connect(dsn))
        _tell("The portable edition of sqldi is", is_new=installed.sqldi_is_new)
        _tell("The performance views, sqldi_perf, are", is_new=installed.perf_is_new)
    elif to_native:
        is_new = installation.switch_to_native(connect(dsn))
        _tell("The native edition of sqldi is", is_new=is_new)
    elif dsn:
        raise InputError(
            "Building the extension takes no database.", "Leave out --dsn, or add --sql-only."
        )
    else:
        _install_extension(pg_config or "pg_config")


def upgrade(
    wait: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", help="How long to wait for the transactions that are using sqldi."
        ),
    ] = DEFAULT_WAIT_SECONDS,
    dsn: DsnOption = None,
) -> None:
    """Bring a database's sqldi and sqldi_perf to this release, and keep all that they store."""
    for schema in installation.upgrade(connect(dsn), wait):
        if not schema.changed:
            stdout.print(f"{schema.name} is already at {schema.new_release}.")
        elif schema.old_release == schema.new_release:
            stdout.print(f"{schema.name} now finds pgvector in its new schema.")
        else:
            stdout.print(
                f"Upgraded {schema.name} from {schema.old_release} to {schema.new_release}."
            )


def _tell(subject: str, *, is_new: bool) -> None:
    stdout.print(f"{subject} {'now' if is_new else 'already'} installed.")


def _install_extension(pg_config: str) -> None:
    files = installation.install_extension(pg_config, report_progress)
    stdout.print(f"Installed sqldi in {files.library_dir} and {files.extension_dir}.")
    if not files.has_pgvector:
        stdout.print("It needs pgvector, which this PostgreSQL lacks. Install that first.")
    stdout.print(_NEXT_STEPS)
