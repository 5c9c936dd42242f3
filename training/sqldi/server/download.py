"""Installing PostgreSQL and pgvector from conda-forge.

The installer runs in a child process, with this file as its script. That gives
it a known umask and keeps its native threads out of the process that trains.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from sqldi.errors import ServerError
from sqldi.server.programs import last_lines, run_program
from sqldi.spelling import option

_FINISHED_MARKER = ".sqldi-installed-at"


def is_downloaded(prefix: Path) -> bool:
    """Tell whether an installation was finished here. A moved one has stale paths inside."""
    marker = prefix / _FINISHED_MARKER
    return marker.is_file() and marker.read_bytes() == bytes(prefix)


def download_postgres(prefix: Path, major: int) -> None:
    """Install into `prefix`, in place of whatever an interrupted attempt left there."""
    shutil.rmtree(prefix, ignore_errors=True)
    result = run_program(
        sys.executable, "-P", __file__, prefix, f"postgresql {major}.*", "pgvector"
    )
    if result.returncode != 0:
        raise ServerError(
            f"Cannot download PostgreSQL {major} and pgvector from conda-forge:\n"
            + (last_lines(result.stderr, 1) or f"the installer ended with {result.returncode}"),
            f"Check the network and try again, or name a server of your own with {option('dsn')}.",
        )
    (prefix / _FINISHED_MARKER).write_bytes(bytes(prefix))


async def _install(prefix: Path, packages: list[str]) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    # rattler's threads can crash an interpreter that is shutting down, after all went well.
    os._exit(0)
