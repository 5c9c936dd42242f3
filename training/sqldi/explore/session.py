"""A connection for a long interactive session, and one kind of error from it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.pq import TransactionStatus
from psycopg.types import datetime

from sqldi.errors import InputError, QueryError, SqldiError
from sqldi.pg.connection import Target, open_connection
from sqldi.pg.session import Connection, configure, require_catalog
from sqldi.query.deployed import Deployed, find_deployed

# The output styles that the driver can read without loss.
_SETTINGS = {"DateStyle": "ISO", "IntervalStyle": "postgres", "extra_float_digits": "1"}
_DATE_LOADERS: dict[str, type[Loader]] = {
    "date": datetime.DateLoader,
    "timestamp": datetime.TimestampLoader,
    "timestamptz": datetime.TimestamptzLoader,
    "interval": datetime.IntervalLoader,
}


class Session:
    def __init__(self, target: Target, *, quiet: bool) -> None:
        self.target = target
        self.quiet = quiet
        self._lock = threading.RLock()
        self._connection: Connection | None = None

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Yield a live, idle autocommit connection. No statement is ever sent twice."""
        with self._lock, own_errors():
            connection = self._live_connection()
            try:
                yield connection
            finally:
                if connection.info.transaction_status != TransactionStatus.IDLE:
                    self.close()

    @contextmanager
    def deployed(self, table: str) -> Iterator[Deployed]:
        """Yield the table's model. Within the block, neither it nor the rows change."""
        with self.connection() as connection, connection.transaction():
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            connection.execute("SET LOCAL jit = off")
            require_catalog(connection)
            yield find_deployed(connection, table)

    def dsn(self) -> str:
        """Return the address, for work that makes its own connections, once it answers."""
        with self.connection():
            return self.target.dsn

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
            self._connection = None

    def _live_connection(self) -> Connection:
        if self._connection is not None:
            try:
                self._connection.execute("")
            except psycopg.Error:
                self.close()
            else:
                return self._connection
        server = self.target.embedded
        if server is not None and not server.status().running:
            server.start(with_worker=True)
        connection = open_connection(self.target.dsn)
        # A prepared statement fails once its table has been loaded again with other columns.
        connection.prepare_threshold = None
        for type_name, loader in _DATE_LOADERS.items():
            connection.adapters.register_loader(type_name, _or_text(loader))
        configure(connection, _SETTINGS)
        self._connection = connection
        return connection


@contextmanager
def own_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        found = error.diag
        message = "\n".join(
            filter(None, [found.message_primary or str(error), found.message_detail])
        )
        failure = QueryError(message, found.message_hint)
        failure.sqlstate = error.sqlstate
        raise failure from None
    except UnicodeEncodeError as error:
        raise InputError(f"The text is not valid Unicode: {error.reason}.") from None


@contextmanager
def keyword_hints() -> Iterator[None]:
    """For the work that is shared with the command line, whose messages name its options."""
    try:
        with own_errors():
            yield
    except SqldiError as error:
        if error.hint and " --" in f" {error.message} {error.hint}":
            error.hint += " In Python, options are keywords, as in replace=True or key='id'."
        raise


def _or_text(strict: type[Loader]) -> type[Loader]:
    """Python's dates end at year 9999, and PostgreSQL's go on to infinity."""

    class Lenient(strict):  # type: ignore[valid-type,misc]
        def load(self, data: Buffer) -> object:
            try:
                return super().load(data)
            except psycopg.DataError:
                return bytes(data).decode()

    return Lenient
