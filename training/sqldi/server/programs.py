"""Running PostgreSQL's programs as the right user, whatever the caller's environment."""

import os
import pwd
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock

from sqldi.errors import ServerError

# Whoever shares the server's account is its superuser, so root's server has one to itself.
SYSTEM_ACCOUNT = "_sqldi"
_ACCOUNT_LOCK = "/run/sqldi-account.lock"


@dataclass(frozen=True)
class ServerUser:
    """The account that the server runs as: the caller's, except that PostgreSQL refuses root."""

    uid: int
    gid: int

    @classmethod
    def current(cls) -> Self:
        """For root, this creates the system account if it is missing."""
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        account = _system_account()
        return cls(account.pw_uid, account.pw_gid)

    @classmethod
    def owning(cls, path: Path) -> Self:
        found = path.stat()
        return cls(found.st_uid, found.st_gid)

    @property
    def is_caller(self) -> bool:
        return self.uid == os.geteuid()

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return run_program(*command, user=None if self.is_caller else self)

    def can_enter(self, directory: Path) -> bool:
        return self.run("/bin/sh", "-c", 'test -x "$0"', directory).returncode == 0


def _system_account() -> pwd.struct_passwd:
    with suppress(KeyError):
        return pwd.getpwnam(SYSTEM_ACCOUNT)
    try:
        complaint = _add_account()
    except OSError as error:
        complaint = str(error)
    # useradd also fails when another command has just made the account.
    with suppress(KeyError):
        return pwd.getpwnam(SYSTEM_ACCOUNT)
    raise ServerError(
        f"PostgreSQL cannot run as root, and the account {SYSTEM_ACCOUNT} cannot be created for "
        f"it:\n{last_lines(complaint)}",
        "Create a system account of that name, or run sqldi as an ordinary user.",
    )


def _add_account() -> str:
    """Return useradd's complaint, if any."""
    useradd = shutil.which("useradd") or shutil.which("useradd", path="/usr/sbin:/sbin")
    if not useradd:
        return "there is no useradd"
    # Two useradds at once both succeed, and the second gives the account another number.
    with FileLock(_ACCOUNT_LOCK, mode=0o600):
        return run_program(
            useradd,
            "--system",
            "--user-group",
            "--no-create-home",
            "--home-dir=/nonexistent",
            "--shell=/usr/sbin/nologin",
            "--comment=sqldi embedded server",
            SYSTEM_ACCOUNT,
        ).stderr


def run_program(
    *command: str | Path, user: ServerUser | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a program, blind to the caller's PG* variables, locale, umask and directory."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    return subprocess.run(
        command,
        user=user.uid if user else None,
        group=user.gid if user else None,
        extra_groups=[] if user else None,
        cwd="/",
        umask=0o022,
        env=environment | {"LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


def last_lines(output: str, count: int = 8) -> str:
    """Return the end of a program's output, indented for quoting in a message."""
    return "\n".join(f"  {line}" for line in output.strip().splitlines()[-count:])
