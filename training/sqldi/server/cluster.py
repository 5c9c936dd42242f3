"""One data directory and its postmaster, driven through initdb, pg_ctl and psql."""

import os
import shutil
import subprocess
from pathlib import Path

from psycopg.conninfo import make_conninfo

from sqldi.errors import ServerError
from sqldi.server.layout import PORT, ServerPaths, make_private_directory
from sqldi.server.programs import ServerUser, last_lines, run_program

# Not "sqldi": through "$user" in search_path, new tables would land in the schema of that name.
_SUPERUSER = "postgres"
_SETTINGS_FILE = "sqldi.conf"

# Either lets lower() and regular expressions know Unicode. PostgreSQL 16 has only the second.
_BUILTIN_UNICODE = ("--locale-provider=builtin", "--builtin-locale=C.UTF-8")
_SYSTEM_UNICODE = ("--lc-ctype=C.UTF-8",)


class PostgresCluster:
    """Callers hold the layout's lock around anything that changes the cluster."""

    def __init__(self, layout: ServerPaths, user: ServerUser) -> None:
        self._layout = layout
        self._user = user
        self.bin_dir = layout.prefix / "bin"

    def exists(self) -> bool:
        return self._layout.data.is_dir()

    def create(self) -> None:
        # initdb works under a temporary name, so a directory with the final name is always
        # complete.
        unfinished = self._layout.data.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        make_private_directory(unfinished, self._user)
        result = self._user.run(
            self.bin_dir / "initdb",
            f"--pgdata={unfinished}",
            f"--username={_SUPERUSER}",
            "--auth-local=trust",
            "--auth-host=reject",
            "--encoding=UTF8",
            "--locale=C",
            *(_BUILTIN_UNICODE if self._layout.major >= 17 else _SYSTEM_UNICODE),
        )
        _require_success(result, "create the embedded server's data directory")
        with (unfinished / "postgresql.conf").open("a") as configuration:
            configuration.write(f"\ninclude '{_SETTINGS_FILE}'\n")
        unfinished.rename(self._layout.data)

    def has_settings(self, settings: str) -> bool:
        path = self._layout.data / _SETTINGS_FILE
        return path.is_file() and path.read_bytes() == os.fsencode(settings)

    def write_settings(self, settings: str) -> None:
        path = self._layout.data / _SETTINGS_FILE
        # The server's user could plant a link here, and root must not write through it.
        path.unlink(missing_ok=True)
        with path.open("xb") as file:
            file.write(os.fsencode(settings))
            os.fchmod(file.fileno(), 0o644)

    def running_pid(self) -> int | None:
        try:
            pid = int((self._layout.data / "postmaster.pid").read_bytes().split()[0])
            # After a crash or a reboot, the number may have gone to an unrelated process.
            command = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
        except (FileNotFoundError, ProcessLookupError, IndexError, ValueError):
            return None
        return pid if bytes(self._layout.data) in command else None

    def start(self) -> None:
        make_private_directory(self._layout.socket_dir, self._user)
        log = self._layout.log
        if self._pg_ctl("start", f"--log={log}").returncode != 0:
            ending = last_lines(log.read_text(errors="replace")) if log.is_file() else ""
            raise ServerError(
                f"The embedded server did not start:\n{ending}", f"The whole log is in {log}."
            )

    def stop(self, mode: str = "fast") -> None:
        if self.running_pid() is None:
            return
        _require_success(self._pg_ctl("stop", f"--mode={mode}"), "stop the embedded server")
        shutil.rmtree(self._layout.socket_dir, ignore_errors=True)

    def dsn(self, database: str) -> str:
        return make_conninfo(
            host=str(self._layout.socket_dir),
            # libpq would prefer PGHOSTADDR to the socket.
            hostaddr="" if "PGHOSTADDR" in os.environ else None,
            port=PORT,
            user=_SUPERUSER,
            dbname=database,
        )

    def libpq_environment(self, database: str) -> dict[str, str]:
        return {
            "PGHOST": str(self._layout.socket_dir),
            "PGPORT": str(PORT),
            "PGUSER": _SUPERUSER,
            "PGDATABASE": database,
        }

    def query(self, database: str, statement: str) -> str:
        """Run a statement through psql, since psycopg would obey the caller's PGOPTIONS."""
        result = run_program(
            self.bin_dir / "psql",
            "--no-psqlrc",
            "--no-align",
            "--tuples-only",
            f"--dbname={self.dsn(database)}",
            f"--command={statement}",
        )
        _require_success(result, "set up the embedded server's database")
        return result.stdout.strip()

    def _pg_ctl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return self._user.run(
            self.bin_dir / "pg_ctl", f"--pgdata={self._layout.data}", "--wait", *arguments
        )


def _require_success(result: subprocess.CompletedProcess[str], purpose: str) -> None:
    if result.returncode != 0:
        raise ServerError(f"Cannot {purpose}:\n{last_lines(result.stderr or result.stdout)}")
