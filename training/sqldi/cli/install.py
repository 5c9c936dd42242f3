"""`sqldi install`: either edition, in a PostgreSQL of the user's own."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from sqldi.cli.common import DsnOption, connect, report_progress, stdout
from sqldi.errors import InputError
from sqldi.server.build import built_extension, install_files, require_write_access
from sqldi.server.installation import Installation
from sqldi.store.installer import install_portable

_NEXT_STEPS = """
Next, as a superuser, in each database that should have it:
  CREATE EXTENSION sqldi CASCADE;
Recommended: add sqldi to shared_preload_libraries in postgresql.conf, and restart the server."""


def install(
    pg_config: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="The pg_config of PostgreSQL 17 or 18. Default: the one on PATH."
        ),
    ] = None,
    sql_only: Annotated[
        bool,
        typer.Option(
            "--sql-only",
            help="Install the portable edition into a database. Needs only pgvector, and no "
            "superuser.",
        ),
    ] = False,
    dsn: DsnOption = None,
) -> None:
    """Build and install the extension, or with --sql-only set up a managed database."""
    if sql_only and pg_config:
        raise InputError("--sql-only builds nothing.", "Leave out --pg-config.")
    if sql_only:
        is_new = install_portable(connect(dsn).dsn)
        stdout.print(
            f"The portable edition of sqldi is {'now' if is_new else 'already'} installed."
        )
    elif dsn:
        raise InputError(
            "Building the extension takes no database.", "Leave out --dsn, or add --sql-only."
        )
    else:
        _install_extension(pg_config or "pg_config")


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
