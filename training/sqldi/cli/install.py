"""`sqldi install`: either edition, in a PostgreSQL of the user's own."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from sqldi.cli.common import DsnOption, connect, report_progress, stdout
from sqldi.errors import InputError
from sqldi.install.installer import install_perf, install_portable
from sqldi.install.to_native import switch_to_native
from sqldi.server.build import built_extension, install_files, require_write_access
from sqldi.server.installation import Installation

_NEXT_STEPS = """
Next, as a superuser, in each database that should have it:
  CREATE EXTENSION sqldi CASCADE;
  CREATE EXTENSION sqldi_perf;  -- optional: the performance views
For a database with the portable edition, run instead: sqldi install --to-native --dsn DSN
Recommended: add sqldi to shared_preload_libraries in postgresql.conf, and restart the server.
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
    """Build and install the extension, or with --sql-only set up a managed database."""
    if sql_only + to_native + bool(pg_config) > 1:
        raise InputError(
            "--pg-config, --sql-only and --to-native are separate steps.", "Give one of them."
        )
    if sql_only:
        target = connect(dsn).target.dsn
        _tell("The portable edition of sqldi is", is_new=install_portable(target))
        _tell("The performance views, sqldi_perf, are", is_new=install_perf(target))
    elif to_native:
        _tell("The native edition of sqldi is", is_new=switch_to_native(connect(dsn).target.dsn))
    elif dsn:
        raise InputError(
            "Building the extension takes no database.", "Leave out --dsn, or add --sql-only."
        )
    else:
        _install_extension(pg_config or "pg_config")


def _tell(subject: str, *, is_new: bool) -> None:
    stdout.print(f"{subject} {'now' if is_new else 'already'} installed.")


def _install_extension(pg_config: str) -> None:
    installation = Installation.inspect(pg_config)
    require_write_access(installation)
    report_progress(f"Building the sqldi extension for {installation.version}")
    with (
        tempfile.TemporaryDirectory(prefix="sqldi-install-") as cache,
        built_extension(installation, Path(cache)) as build,
    ):
        install_files(build, installation)

    stdout.print(f"Installed sqldi in {installation.library_dir} and {installation.extension_dir}.")
    if not installation.has_extension("vector"):
        stdout.print("It needs pgvector, which this PostgreSQL lacks. Install that first.")
    stdout.print(_NEXT_STEPS)
