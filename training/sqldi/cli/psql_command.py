"""The shell command that opens psql on a database, fit to be pasted into a new terminal."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sqldi.api.target import Target
from sqldi.printable import shell_word

_ADDRESS_VARIABLES = ("PGSERVICE", "PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER")


def psql_command(target: Target) -> str:
    """Secrets are left out; psql asks for a password when it needs one."""
    home = os.getenv("SQLDI_HOME")
    variables = {"SQLDI_HOME": str(Path(home).expanduser().resolve())} if home else {}
    words = [*_program(), "psql"]
    if not target.embedded:
        variables |= {name: os.environ[name] for name in _ADDRESS_VARIABLES if os.getenv(name)}
        public = {
            name: str(value)
            for name, value in conninfo_to_dict(target.dsn).items()
            if not name.endswith(("password", "secret", "_key"))
        }
        if public:
            words += ["--dsn", make_conninfo("", **public)]
    assignments = [f"{name}={shell_word(value)}" for name, value in variables.items()]
    return " ".join([*assignments, *map(shell_word, words)])


def _program() -> list[str]:
    """Name this installation's `sqldi`, which need not be the one on the PATH."""
    script = Path(sysconfig.get_path("scripts")) / "sqldi"
    if not script.is_file():
        return [sys.executable, "-m", "sqldi"]
    on_path = shutil.which("sqldi")
    return ["sqldi" if on_path and script.samefile(on_path) else str(script)]
