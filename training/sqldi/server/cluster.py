"""One data directory and its postmaster, driven through initdb, pg_ctl and psql."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from psycopg import sql
from psycopg.conninfo import make_conninfo

from sqldi.errors import ServerError
from sqldi.pg.connection import open_connection
from sqldi.pg.errors import own_errors
from sqldi.server.layout import PORT, ServerPaths, make_private_directory
from sqldi.server.programs import ServerUser, last_lines, run_program
from sqldi.server.tcp import LOOPBACK

# Not "sqldi": through "$user" in search_path, new tables would land in the schema of that name.
SUPERUSER = "postgres"
_SETTINGS_FILE = "sqldi.conf"

# Either lets lower() and regular expressions know Unicode. PostgreSQL 16 has only the second.
_BUILTIN_UNICODE = ("--locale-provider=builtin", "--builtin-locale=C.UTF-8")
_SYSTEM_UNICODE = ("--lc-ctype=C.UTF-8",)


class PostgresCluster:
    """Callers hold the layout's lock around anything that changes the cluster."""

    def __init__(self, layout: ServerPaths) -> None:
        self._layout = layout
        self.bin_dir = layout.prefix / "bin"

    def exists(self) -> bool:
        return self._layout.data.is_dir()

    def create(self, user: ServerUser) -> None:
        # initdb works under a temporary name, so a directory with the final name is always
        # complete.
        unfinished = self._layout.data.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        make_private_directory(unfinished, user)
        result = user.run(
            self.bin_dir / "initdb",
            f"--pgdata={unfinished}",
            f"--username={SUPERUSER}",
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

    @property
    def owner(self) -> ServerUser:
        return ServerUser.owning(self._layout.data)

    def hand_over(self, user: ServerUser) -> None:
        """Stop the server, and give all of its files to `user`."""
        self.stop()
        shutil.rmtree(self._layout.socket_dir, ignore_errors=True)
        data = self._layout.data
        # These may be links. The data directory comes last, since its owner marks the work as done.
        places = [*data.glob("pg_tblspc/*"), data / "pg_wal", data]
        result = run_program(
            "chown",
            "--recursive",
            "--no-dereference",
            "--preserve-root",
            # The old owner may have planted links to other users' files.
            f"--from=+{self.owner.uid}",
            f"+{user.uid}:+{user.gid}",
            *(place.resolve() for place in places),
        )
        _require_success(result, "give the embedded server's files to its own account")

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

    def tcp_port(self) -> int | None:
        """Return the port on which the server is listening now."""
        with suppress(FileNotFoundError, ValueError):
            lines = (self._layout.data / "postmaster.pid").read_bytes().split(b"\n")
            port, _socket_dir, address = lines[3:6]
            if address and self.running_pid() is not None:
                return int(port)
        return None

    def start(self, tcp_port: int | None = None) -> None:
        make_private_directory(self._layout.socket_dir, self.owner)
        # PostgreSQL names its socket after the port. A link keeps connection strings valid.
        socket = self._layout.socket_dir / f".s.PGSQL.{PORT}"
        socket.unlink(missing_ok=True)
        options = []
        if tcp_port is not None:
            self._ask_loopback_for_passwords()
            # As arguments, these overrule ALTER SYSTEM.
            options = [f"--options=-h {LOOPBACK} -p {tcp_port}"]
            if tcp_port != PORT:
                socket.symlink_to(f".s.PGSQL.{tcp_port}")
        log = self._layout.log
        if self._pg_ctl("start", f"--log={log}", *options).returncode != 0:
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
            user=SUPERUSER,
            dbname=database,
        )

    def libpq_environment(self, database: str) -> dict[str, str]:
        return {
            "PGHOST": str(self._layout.socket_dir),
            "PGPORT": str(PORT),
            "PGUSER": SUPERUSER,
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

    def set_password(self, password: str) -> None:
        """Only the password's SCRAM verifier reaches the server, so no log can hold it."""
        dsn = make_conninfo(self.dsn("postgres"), options="-c pg_stat_statements.track_utility=off")
        with own_errors(), open_connection(dsn) as connection:
            verifier = connection.pgconn.encrypt_password(
                password.encode(), SUPERUSER.encode(), b"scram-sha-256"
            )
            statement = sql.SQL("ALTER ROLE CURRENT_USER PASSWORD {}")
            connection.execute(statement.format(verifier.decode()))

    def _ask_loopback_for_passwords(self) -> None:
        rule = rf"s|^(host\s+all\s+all\s+{LOOPBACK}/32\s+).*|\1scram-sha-256|"
        result = self.owner.run("sed", "-E", "-i", rule, self._layout.data / "pg_hba.conf")
        _require_success(result, "edit the embedded server's pg_hba.conf")

    def _pg_ctl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return self.owner.run(
            self.bin_dir / "pg_ctl", f"--pgdata={self._layout.data}", "--wait", *arguments
        )


def _require_success(result: subprocess.CompletedProcess[str], purpose: str) -> None:
    if result.returncode != 0:
        raise ServerError(f"Cannot {purpose}:\n{last_lines(result.stderr or result.stdout)}")
