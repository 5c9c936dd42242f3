"""Running PostgreSQL's programs as the right user, whatever the caller's environment."""

import os
import pwd
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqldi.errors import ServerError


@dataclass(frozen=True)
class ServerUser:
    """The account that the server runs as: the caller's, except that PostgreSQL refuses root."""

    uid: int
    gid: int

    @classmethod
    def current(cls) -> Self:
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        try:
            nobody = pwd.getpwnam("nobody")
        except KeyError:
            raise ServerError(
                "PostgreSQL cannot run as root, and there is no user named nobody to run it as.",
                "Run sqldi as an ordinary user.",
            ) from None
        return cls(nobody.pw_uid, nobody.pw_gid)

    @property
    def is_caller(self) -> bool:
        return self.uid == os.geteuid()

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return run_program(*command, user=None if self.is_caller else self)

    def can_enter(self, directory: Path) -> bool:
        return self.run("/bin/sh", "-c", 'test -x "$0"', directory).returncode == 0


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
