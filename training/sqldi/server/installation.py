"""A PostgreSQL installation, as its pg_config describes it."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqldi.errors import BuildError

SUPPORTED_MAJORS = (16, 17, 18)

_CHOOSE_ANOTHER = "Name the pg_config of PostgreSQL 16, 17 or 18: sqldi install --pg-config PATH"


@dataclass(frozen=True)
class Installation:
    pg_config: Path
    version: str
    pgxs: Path
    include_dir: Path
    server_include_dir: Path
    library_dir: Path
    share_dir: Path

    @classmethod
    def inspect(cls, pg_config: str | Path) -> Self:
        """Describe the installation, or say why the extension cannot be built for it."""
        found = shutil.which(pg_config)
        if found is None:
            raise BuildError(f"Cannot find the program {pg_config}.", _CHOOSE_ANOTHER)
        program = Path(found).absolute()

        version = _ask(program, "--version")
        major = re.match(r"PostgreSQL (\d+)", version)
        if major is None:
            raise BuildError(f"{program} is not PostgreSQL's pg_config.", _CHOOSE_ANOTHER)
        if int(major[1]) not in SUPPORTED_MAJORS:
            raise BuildError(
                f"{program} belongs to {version}, not to 16, 17 or 18.", _CHOOSE_ANOTHER
            )

        installation = cls(
            pg_config=program,
            version=version,
            pgxs=Path(_ask(program, "--pgxs")),
            include_dir=Path(_ask(program, "--includedir")),
            server_include_dir=Path(_ask(program, "--includedir-server")),
            library_dir=Path(_ask(program, "--pkglibdir")),
            share_dir=Path(_ask(program, "--sharedir")),
        )
        if not (installation.server_include_dir / "postgres.h").is_file():
            raise BuildError(
                f"The server headers of {version} are not installed.",
                f"Install them; on Debian and Ubuntu: apt install postgresql-server-dev-{major[1]}",
            )
        return installation

    @property
    def extension_dir(self) -> Path:
        return self.share_dir / "extension"

    def has_extension(self, name: str) -> bool:
        return (self.extension_dir / f"{name}.control").is_file()


def _ask(pg_config: Path, option: str) -> str:
    try:
        answer = subprocess.run([pg_config, option], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BuildError(f"Cannot run {pg_config} {option}.", _CHOOSE_ANOTHER) from error
    return answer.stdout.strip()
