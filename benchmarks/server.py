"""A private embedded server, with the same settings for every contender."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import psycopg
from psycopg import sql

from benchmarks.report import progress
from sqldi.pg.pooling import set_statements
from sqldi.pg.session import Connection, fetch_row
from sqldi.server import EmbeddedServer

REPOSITORY = Path(__file__).resolve().parents[1]

_SETTINGS = {
    # PostgreSQL does not keep a scanned table cached if it is larger than a quarter of this.
    "shared_buffers": "3GB",
    "jit": "off",
    # Autovacuum would compete for the cores. The tables are vacuumed once, and never change.
    "autovacuum": "off",
}
_REPORTED_SETTINGS = (
    "server_version",
    "shared_buffers",
    "work_mem",
    "jit",
    "max_parallel_workers_per_gather",
    "sqldi.cache_size",
    "sqldi.kernel",
)

SERIAL = {"max_parallel_workers_per_gather": "0"}


@dataclass(frozen=True)
class Database:
    server: EmbeddedServer
    name: str

    @property
    def dsn(self) -> str:
        return self.server.dsn(self.name)

    def connect(self, settings: Mapping[str, str] | None = None) -> Connection:
        """Statements are never prepared, so every timing includes parsing and planning."""
        connection = psycopg.connect(self.dsn, autocommit=True, prepare_threshold=None)
        connection.execute(set_statements(connection, settings or {}, "SESSION"))
        return connection

    def describe(self) -> dict[str, str]:
        settings = "SELECT name, current_setting(name, true) FROM unnest(%s::text[]) AS name"
        pgvector = "SELECT extversion FROM pg_extension WHERE extname = 'vector'"
        with self.connect() as connection:
            rows = connection.execute(settings, [list(_REPORTED_SETTINGS)])
            found: dict[str, str] = dict(rows.fetchall())
            return found | {"pgvector": fetch_row(connection, pgvector)[0]}


@contextmanager
def private_server(home: Path | None) -> Iterator[EmbeddedServer]:
    """Run a server under `home`, or under a directory that is removed afterwards."""
    with ExitStack() as cleanup:
        if home is None:
            home = Path(tempfile.mkdtemp(prefix="sqldi-bench-"))
            cleanup.callback(shutil.rmtree, home)
            home.chmod(0o755)  # Under root, the server runs as another user.
        server = EmbeddedServer(
            home,
            settings=_SETTINGS,
            build_cache=REPOSITORY / "build" / "extension-cache",
            on_progress=progress,
        )
        cleanup.callback(server.stop)
        server.start()
        yield server


def reusable_database(server: EmbeddedServer, name: str, recipe: str) -> Database:
    """Keep the database of an earlier run, unless its recipe or the extension's SQL has changed."""
    (script,) = server.bin_dir.parent.glob(f"share/**/extension/sqldi--{version('sqldi')}.sql")
    stamp = hashlib.sha256(script.read_bytes() + recipe.encode()).hexdigest()
    database = Database(server, name)
    is_current = (
        "SELECT 1 FROM pg_database "
        "WHERE datname = %s AND shobj_description(oid, 'pg_database') = %s"
    )
    with Database(server, "postgres").connect() as admin:
        if not admin.execute(is_current, [name, stamp]).fetchone():
            identifier = sql.Identifier(name)
            admin.execute(sql.SQL("DROP DATABASE IF EXISTS {}").format(identifier))
            admin.execute(sql.SQL("CREATE DATABASE {}").format(identifier))
            with database.connect() as connection:
                connection.execute("CREATE EXTENSION sqldi CASCADE")
            admin.execute(sql.SQL("COMMENT ON DATABASE {} IS {}").format(identifier, stamp))
    return database
