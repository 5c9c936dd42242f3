"""Installing either edition, moving between them, and upgrading."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sqldi.api.session import Session
from sqldi.errors import InputError
from sqldi.install import installer, to_native
from sqldi.install.upgrade import DEFAULT_WAIT_SECONDS, Upgrade, upgrade_database
from sqldi.server.build import built_extension, install_files, require_write_access
from sqldi.server.installation import Installation


@dataclass(frozen=True)
class InstalledFiles:
    library_dir: Path
    extension_dir: Path
    has_pgvector: bool


@dataclass(frozen=True)
class InstalledSchemas:
    """Each is False if the database had it already."""

    sqldi_is_new: bool
    perf_is_new: bool


def install_extension(
    pg_config: str = "pg_config", on_progress: Callable[[str], None] | None = None
) -> InstalledFiles:
    """Build the extensions, and copy them into the PostgreSQL that `pg_config` belongs to."""
    postgres = Installation.inspect(pg_config)
    require_write_access(postgres)
    if on_progress:
        on_progress(f"Building the sqldi extension for {postgres.version}")
    with (
        tempfile.TemporaryDirectory(prefix="sqldi-install-") as cache,
        built_extension(postgres, Path(cache)) as build,
    ):
        install_files(build, postgres)
    return InstalledFiles(
        postgres.library_dir, postgres.extension_dir, postgres.has_extension("vector")
    )


def install_sql_only(session: Session) -> InstalledSchemas:
    """Install the portable edition and then the performance views, each in one transaction."""
    with session.address() as dsn:
        return InstalledSchemas(installer.install_portable(dsn), installer.install_perf(dsn))


def switch_to_native(session: Session) -> bool:
    """Replace the portable edition by the extension. Return False if that was done before."""
    with session.address() as dsn:
        return to_native.switch_to_native(dsn)


def upgrade(session: Session, wait_seconds: float = DEFAULT_WAIT_SECONDS) -> list[Upgrade]:
    """Bring the database to this release. Give up if others keep using sqldi for `wait_seconds`."""
    if not wait_seconds >= 0:
        raise InputError(f"Cannot wait for {wait_seconds} seconds.", "Give 0 or more.")
    with session.address() as dsn:
        if upgrades := upgrade_database(dsn, wait_seconds):
            return upgrades
    raise InputError(
        "The database has neither sqldi nor sqldi_perf, so there is nothing to upgrade.",
        "Connect to the database that has them.",
    )
