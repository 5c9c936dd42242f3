"""A connection for a long interactive session, and one kind of error from it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.pq import TransactionStatus

from sqldi.api.target import Target
from sqldi.errors import SqldiError
from sqldi.pg.errors import own_errors
from sqldi.pg.session import Connection, open_for_answers, require_catalog
from sqldi.query.deployed import Deployed, find_deployed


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
        connection = open_for_answers(self.target.dsn)
        self._connection = connection
        return connection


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
