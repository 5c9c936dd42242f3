"""Where the embedded server keeps its files, and who may reach them.

In the home's pg18/:
    software/       PostgreSQL, pgvector and the extension
    data/           the databases, server.log, and sqldi's own settings in sqldi.conf
    socket/         the socket, unless that path would not do: see `socket_dir`
    worker.log      the worker's log
    port, password  the remembered TCP port, and the password of postgres
    release         the release that the databases have been upgraded to
    builds/         the last few builds of the extension
"""

import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from sqldi.errors import ServerError
from sqldi.server.programs import SYSTEM_ACCOUNT, ServerUser

# This port only names the socket file, which keeps its name whichever TCP port is open.
PORT = 5432

_ROOT_HOME = Path("/var/lib/sqldi")
_MAX_SOCKET_PATH_BYTES = 103
# conda packages reserve 255 bytes for the path that they are installed at.
_MAX_HOME_BYTES = 230
# initdb and pg_ctl hand their paths to a shell, inside double quotes.
_SHELL_CHARACTERS = '"$`\\\n'

_CHOOSE_ANOTHER = "Set SQLDI_HOME to another directory."


def default_home() -> Path:
    if chosen := os.environ.get("SQLDI_HOME"):
        return Path(chosen).expanduser()
    # The server's user cannot enter root's own home.
    return _ROOT_HOME if os.geteuid() == 0 else platformdirs.user_data_path("sqldi")


@dataclass(frozen=True)
class ServerPaths:
    home: Path
    major: int

    @property
    def root(self) -> Path:
        return self.home / f"pg{self.major}"

    @property
    def prefix(self) -> Path:
        return self.root / "software"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def log(self) -> Path:
        return self.data / "server.log"

    @property
    def lock(self) -> Path:
        return self.root / "lock"

    @property
    def socket_dir(self) -> Path:
        preferred = self.root / "socket"
        socket = os.fsencode(preferred / f".s.PGSQL.{PORT}")
        # libpq reads a comma as the start of a second host.
        if len(socket) <= _MAX_SOCKET_PATH_BYTES and b"," not in socket:
            return preferred
        # TMPDIR may differ between processes, and all of them must arrive at the same path.
        return Path("/tmp") / f"sqldi-{hashlib.sha256(socket).hexdigest()[:16]}"

    def create_root(self, user: ServerUser) -> None:
        """Create the home, after checking that a server can live there."""
        if any(character in str(self.home) for character in _SHELL_CHARACTERS):
            raise ServerError(
                f"PostgreSQL cannot run from {self.home}: "
                'its tools fail on paths with ", $, `, \\ or a line break.',
                _CHOOSE_ANOTHER,
            )
        if len(os.fsencode(self.home)) > _MAX_HOME_BYTES:
            raise ServerError(
                f"The path {self.home} is longer than {_MAX_HOME_BYTES} bytes.", _CHOOSE_ANOTHER
            )
        try:
            self._create_missing_directories(user)
        except OSError as error:
            raise ServerError(
                f"Cannot create the server's directory in {self.home}: {error.strerror}.",
                _CHOOSE_ANOTHER,
            ) from error

    def require_own_data(self) -> None:
        # Root's data belongs to the server's account, so it is the other files that tell.
        installed = self.prefix if self.prefix.exists() else self.root
        telling = installed if os.geteuid() == 0 else self.data
        if self.data.exists() and telling.stat().st_uid != os.geteuid():
            raise ServerError(
                f"The server in {self.home} belongs to another user.",
                "Run sqldi as the user who created it, or set SQLDI_HOME to another directory.",
            )

    def _create_missing_directories(self, user: ServerUser) -> None:
        lineage = [self.root, *self.root.parents]
        existing = next(directory for directory in lineage if directory.is_dir())
        if not user.is_caller and not user.can_enter(existing):
            raise ServerError(
                f"PostgreSQL cannot run as root, and {SYSTEM_ACCOUNT} cannot enter {existing}.",
                f"Set SQLDI_HOME to a directory that all users can reach, such as {_ROOT_HOME}.",
            )
        for directory in reversed(lineage[: lineage.index(existing)]):
            directory.mkdir(exist_ok=True)
            if not user.is_caller:
                directory.chmod(0o755)


def make_private_directory(directory: Path, user: ServerUser) -> None:
    """Make `directory` the server's alone. It may be in /tmp, so what is there is not trusted."""
    directory.mkdir(mode=0o700, exist_ok=True)
    found = directory.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid not in (user.uid, os.geteuid()):
        raise ServerError(
            f"{directory} is not a directory of the server's own.", "Remove it and try again."
        )
    if not user.is_caller:
        os.chown(directory, user.uid, user.gid, follow_symlinks=False)
    directory.chmod(0o700)
