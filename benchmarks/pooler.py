"""A private PgBouncer in transaction mode, for the soak and the tests."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo

_UNPACKED = Path(__file__).resolve().parents[1] / "build" / "pgbouncer"
# PgBouncer, and those of its libraries that a small system lacks.
_PACKAGES = ("pgbouncer", "libevent-2", "libc-ares", "libcares")

_CONFIGURATION = """
[databases]
* = host={host} port={port}
[pgbouncer]
unix_socket_dir = {home}
listen_port = {port}
auth_type = trust
auth_file = {home}/users
pool_mode = transaction
default_pool_size = {size}
query_wait_timeout = 0
server_round_robin = 1
"""


def can_have_pooler() -> bool:
    return bool(shutil.which("pgbouncer") or shutil.which("apt-get"))


@contextmanager
def pooled(dsn: str, size: int, other_roles: Sequence[str] = ()) -> Iterator[str]:
    """Yield the DSN of the same database behind a pooler, which listens on a private socket."""
    target = conninfo_to_dict(dsn)
    host, port = str(target["host"]), target.get("port", 5432)
    with tempfile.TemporaryDirectory(prefix="sqldi-pooler-") as directory:
        home = Path(directory)
        program = shutil.which("pgbouncer")
        if program is None:
            shutil.copytree(_unpacked(), home / "usr", symlinks=True)
            program = str(home / "usr/sbin/pgbouncer")
        roles = [target["user"], *other_roles]
        (home / "users").write_text("".join(f'"{role}" ""\n' for role in roles))
        (home / "ini").write_text(_CONFIGURATION.format(host=host, port=port, home=home, size=size))
        # PgBouncer refuses to run as root, and the server's socket is private to its own user.
        user = Path(host).stat().st_uid if os.getuid() == 0 else None
        if user is not None:
            for path in (home, home / "users", home / "ini"):
                shutil.chown(path, user)
        libraries = {"LD_LIBRARY_PATH": ":".join(map(str, home.glob("usr/lib/*-linux-gnu")))}
        with subprocess.Popen([program, "-q", home / "ini"], env=libraries, user=user) as process:
            try:
                while not (home / f".s.PGSQL.{port}").exists():
                    if process.poll() is not None:
                        raise RuntimeError(f"PgBouncer ended with status {process.returncode}.")
                    time.sleep(0.02)
                yield make_conninfo(dsn, host=directory)
            finally:
                process.kill()


def _unpacked() -> Path:
    """Unpack the system's packages. Unlike installing, that needs no root and starts nothing."""
    if not _UNPACKED.exists():
        _UNPACKED.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_UNPACKED.parent) as work:

            def run(*command: str | Path) -> str:
                return subprocess.check_output(command, cwd=work, text=True)

            Path(work, "lists/partial").mkdir(parents=True)
            private = ("-qq", f"-oDir::State::Lists={work}/lists", f"-oDir::Cache={work}")
            run("apt-get", *private, "update")
            needed = run("apt-cache", *private[1:], "depends", "--important", "pgbouncer").split()
            wanted = [name for name in needed if name.startswith(_PACKAGES)]
            run("apt-get", *private, "download", *wanted)
            for package in Path(work).glob("*.deb"):
                run("dpkg-deb", "--extract", package, "tree")
            with suppress(OSError):  # Another test run may have been quicker.
                Path(work, "tree/usr").rename(_UNPACKED)
    return _UNPACKED
