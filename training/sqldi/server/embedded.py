"""A private PostgreSQL server with pgvector and sqldi, set up on first use."""

import json
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from psycopg.conninfo import make_conninfo

from sqldi.errors import InputError, ServerError, SqldiError
from sqldi.install.sources import release_order, releases, source_digest
from sqldi.install.upgrade import upgrade_database
from sqldi.server.build import built_extension, install_files, require_build_tools
from sqldi.server.cluster import SUPERUSER, PostgresCluster
from sqldi.server.download import download_postgres, is_downloaded
from sqldi.server.installation import SUPPORTED_MAJORS, Installation
from sqldi.server.layout import ServerPaths
from sqldi.server.programs import SYSTEM_ACCOUNT, ServerUser
from sqldi.server.settings import render_settings
from sqldi.server.tcp import TcpAddress, TcpChoice, why_unusable
from sqldi.server.worker_process import WorkerProcess
from sqldi.spelling import option

_DATABASE = "sqldi"
_EXTENSIONS = (
    "vector",
    "sqldi",
    "pg_stat_statements",
    "pg_buffercache",
    "pgstattuple",
    "pg_walinspect",
    "pg_prewarm",
    "sqldi_perf",
)
_DIGEST_FILE = ".sqldi-source-digest"
_UPGRADE_WAIT_SECONDS = 5
# A limit of -2 marks a database that is half dropped.
_DATABASES = "SELECT json_agg(datname) FROM pg_database WHERE datallowconn AND datconnlimit <> -2"


@dataclass(frozen=True)
class ServerStatus:
    created: bool
    pid: int | None
    log: Path
    worker_pid: int | None = None
    tcp: TcpAddress | None = None

    @property
    def running(self) -> bool:
        return self.pid is not None


class EmbeddedServer:
    """The server under `home`. It outlives this object, and any number of processes may share it.

    `settings` override postgresql.conf. Servers that name one `build_cache` compile only once.
    """

    def __init__(
        self,
        home: Path,
        major: int = 18,
        preload: bool = True,
        *,
        settings: Mapping[str, str] | None = None,
        build_cache: Path | None = None,
        on_progress: Callable[[str], None] | None = None,
    ) -> None:
        if major not in SUPPORTED_MAJORS:
            raise InputError(f"PostgreSQL {major} is not supported.", "Use 16, 17 or 18.")
        self.home = home.resolve()
        self.major = major
        self.preload = preload
        self._layout = ServerPaths(self.home, major)
        self._cluster = PostgresCluster(self._layout)
        self._tcp = TcpChoice(self._layout.root)
        self._worker = WorkerProcess(self._layout.root)
        self._settings = render_settings(self._layout.socket_dir, preload, settings or {})
        self._build_cache = build_cache or self._layout.root / "builds"
        self._on_progress = on_progress
        # Holds the release that every database has been brought to.
        self._release_file = self._layout.root / "release"

    @property
    def bin_dir(self) -> Path:
        return self._cluster.bin_dir

    def dsn(self, database: str = _DATABASE) -> str:
        return self._cluster.dsn(database)

    def libpq_environment(self) -> dict[str, str]:
        """Return the same address as `dsn()`, as environment variables."""
        return self._cluster.libpq_environment(_DATABASE)

    def status(self) -> ServerStatus:
        self._layout.require_own_data()
        if not self._cluster.exists():
            return ServerStatus(created=False, pid=None, log=self._layout.log)
        pid, worker_pid = self._cluster.running_pid(), self._worker.running_pid()
        port = self._cluster.tcp_port()
        tcp = TcpAddress(port, _DATABASE, SUPERUSER, self._tcp.password_file) if port else None
        return ServerStatus(
            created=True, pid=pid, log=self._layout.log, worker_pid=worker_pid, tcp=tcp
        )

    def start(self, *, with_worker: bool = False) -> None:
        """Do whatever remains to be done for the server to run with the current extension."""
        if platform.system() != "Linux":
            raise ServerError(
                "The embedded server runs only on Linux.",
                f"Name a server of your own with {option('dsn')}.",
            )
        if not is_downloaded(self._layout.prefix):
            require_build_tools()  # Before the download, which would be of no use without them.
        user = ServerUser.current()
        self._layout.create_root(user)
        with self._locked():
            self._refuse_newer_home()
            self._ensure_postgres()
            self._ensure_extension()
            self._ensure_cluster(user)
            self._ensure_running()
            self._ensure_upgraded()
            self._ensure_database()
            if with_worker:
                self._worker.start(self.dsn())

    def set_port(self, port: int | None) -> None:
        """Have the started server listen on this loopback port from now on, or on none."""
        with self._locked():
            is_change = port != self._cluster.tcp_port()
            if port is not None and is_change and (reason := why_unusable(port)):
                raise ServerError(reason, "Choose another port. The server runs on as it was.")
            self._tcp.remember(port)
            if is_change:
                self._cluster.stop()
                self._ensure_running()
            elif port is not None:
                self._cluster.set_password(self._tcp.password())

    def stop(self, *, immediately: bool = False) -> None:
        """`immediately` skips the checkpoint, so the next start recovers as after a crash."""
        if self._cluster.exists():
            with self._locked():
                self._worker.stop()
                self._cluster.stop("immediate" if immediately else "fast")

    def restart(self) -> None:
        self.stop()
        self.start()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._layout.require_own_data()
        lock = FileLock(self._layout.lock)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            self._report("Waiting for another sqldi command to finish with the server")
            lock.acquire()
        except OSError as error:
            raise ServerError(
                f"Cannot write to {self._layout.root}: {error.strerror}.",
                "Set SQLDI_HOME to a directory of your own.",
            ) from error
        try:
            yield
        finally:
            lock.release()

    def _refuse_newer_home(self) -> None:
        """Our library would replace the one that the home's databases need."""
        theirs = self._release_file.read_text() if self._release_file.is_file() else None
        if theirs and release_order(theirs) > release_order(releases()[-1]):
            raise ServerError(
                f"The server in {self.home} has sqldi {theirs}, which is newer than this program.",
                "Upgrade this program, or set SQLDI_HOME to another directory.",
            )

    def _ensure_postgres(self) -> None:
        if not is_downloaded(self._layout.prefix):
            self._report(f"Installing PostgreSQL {self.major} and pgvector in {self.home}")
            download_postgres(self._layout.prefix, self.major)

    def _ensure_extension(self) -> None:
        digest = source_digest()
        installed_digest = self._layout.prefix / _DIGEST_FILE
        if installed_digest.is_file() and installed_digest.read_text() == digest:
            return
        self._report("Building the sqldi extension")
        installation = Installation.inspect(self.bin_dir / "pg_config")
        # Built before the stop, so that a failed build leaves the server serving.
        with built_extension(installation, self._build_cache) as build:
            self._worker.stop()
            self._cluster.stop()
            installed_digest.unlink(missing_ok=True)
            self._release_file.unlink(missing_ok=True)
            install_files(build, installation)
        installed_digest.write_text(digest)

    def _ensure_cluster(self, user: ServerUser) -> None:
        if not self._cluster.exists():
            self._cluster.create(user)
        elif self._cluster.owner.uid != user.uid:
            # 0.1.0 ran root's server as nobody, and a new container may number accounts anew.
            self._report(f"Giving the server's files to the account {SYSTEM_ACCOUNT}")
            self._worker.stop()
            self._cluster.hand_over(user)

    def _ensure_running(self) -> None:
        if not self._cluster.has_settings(self._settings):
            self._cluster.stop()
            self._cluster.write_settings(self._settings)
        if self._cluster.running_pid() is not None:
            return
        port = self._tcp.port()
        if port is not None and (reason := why_unusable(port)):
            self._report(f"{reason} Going on without the port")
            port = None
        self._report("Starting the embedded server")
        self._cluster.start(port)
        if port is not None:
            self._cluster.set_password(self._tcp.password())

    def _ensure_upgraded(self) -> None:
        if self._release_file.is_file():
            return
        databases = json.loads(self._cluster.query("postgres", _DATABASES))
        outcomes = [self._upgrade(database) for database in databases]
        if all(outcomes):
            self._release_file.write_text(releases()[-1])

    def _upgrade(self, database: str) -> bool:
        """A failure is only reported, since mending it takes `sqldi psql` on this very server."""
        try:
            # Empty options keep the user's PGOPTIONS out.
            upgrades = upgrade_database(
                make_conninfo(self.dsn(database), options=""), _UPGRADE_WAIT_SECONDS
            )
        except SqldiError as error:
            self._report(f'Cannot upgrade the database "{database}": {error}\nGoing on without it')
            return False
        if any(upgrade.changed for upgrade in upgrades):
            self._report(f'Upgraded the database "{database}" to sqldi {releases()[-1]}')
        return True

    def _ensure_database(self) -> None:
        query = self._cluster.query
        if not query("postgres", f"SELECT 1 FROM pg_database WHERE datname = '{_DATABASE}'"):
            query("postgres", f"CREATE DATABASE {_DATABASE}")
        query(_DATABASE, "".join(f"CREATE EXTENSION IF NOT EXISTS {x};" for x in _EXTENSIONS))

    def _report(self, step: str) -> None:
        if self._on_progress:
            self._on_progress(step)
