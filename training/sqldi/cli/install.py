"""`sqldi install`: the extension, in a PostgreSQL of the user's own."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from sqldi.cli.common import report_progress, stdout
from sqldi.server.build import built_extension, install_files, require_write_access
from sqldi.server.installation import Installation

_NEXT_STEPS = """
Next, as a superuser, in each database that should have it:
  CREATE EXTENSION sqldi CASCADE;
Recommended: add sqldi to shared_preload_libraries in postgresql.conf, and restart the server."""


def install(
    pg_config: Annotated[
        str, typer.Option(metavar="PATH", help="The pg_config of PostgreSQL 17 or 18.")
    ] = "pg_config",
) -> None:
    """Build the extension and install it into a PostgreSQL of your own."""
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
