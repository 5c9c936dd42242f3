"""A connection that leaves nothing behind when a pooler shares its server process with others.

There, each transaction may run in another process. So a session's settings are made anew in every
transaction, and end with it, and a statement outside a transaction is given one of its own.
"""

import selectors
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, Self

import psycopg
from psycopg import errors, pq, sql
from psycopg.rows import TupleRow

from sqldi.errors import ConnectError

# Runs that each hold a part of a pool would otherwise wait for the rest of it for ever.
POOL_WAIT_SECONDS = 30.0


def set_statements(
    connection: psycopg.Connection[Any], settings: Mapping[str, str | None], scope: str
) -> sql.Composed:
    """Write SET statements, which unlike a query take no snapshot. None is a setting's default."""
    statements = []
    for name, value in settings.items():
        if name == "transaction_timeout" and connection.info.server_version < 170000:
            continue
        items = [] if value is None else value.split(", ") if name == "search_path" else [value]
        statements.append(
            sql.SQL("SET {} {} TO {};").format(
                sql.SQL(scope),
                sql.Identifier(name),
                sql.SQL(", ").join(map(sql.Literal, items)) if items else sql.DEFAULT,
            )
        )
    return sql.Composed(statements)


class PoolableConnection(psycopg.Connection[TupleRow]):
    is_pooled = False
    _begin = b""

    def set_up(self, settings: Mapping[str, str]) -> None:
        """Find out whether there is a pooler, and make the settings hold for every statement."""
        # A pooler makes up the process id that it greets a client with.
        pid = self._send_to_pool(b"SELECT pg_catalog.pg_backend_pid()").get_value(0, 0)
        self.is_pooled = int(pid or 0) != self.info.backend_pid
        if self.is_pooled:
            begin = sql.SQL("BEGIN ISOLATION LEVEL READ COMMITTED;")
            self._begin = (begin + set_statements(self, settings, "LOCAL")).as_bytes(self)
            self.cursor_factory = _Cursor
        else:
            self.execute(set_statements(self, settings, "SESSION"))

    @contextmanager
    def transaction(self, *args: Any, **kwargs: Any) -> Iterator[Any]:
        if not self.needs_own_transaction:
            with super().transaction(*args, **kwargs) as transaction:
                yield transaction
            return
        try:
            self._send_to_pool(self._begin)
            yield None
        except BaseException:
            if self.info.transaction_status == pq.TransactionStatus.ACTIVE:
                self.close()  # The pooler then ends the server process.
            with suppress(psycopg.Error):
                self.rollback()
            raise
        self.commit()

    @property
    def needs_own_transaction(self) -> bool:
        return self.is_pooled and self.info.transaction_status == pq.TransactionStatus.IDLE

    def _send_to_pool(self, statements: bytes) -> pq.abc.PGresult:
        """Run statements that take no time, so that any wait is for a free server connection."""
        libpq = self.pgconn
        libpq.send_query(statements)
        results = []
        with selectors.DefaultSelector() as readable:
            readable.register(libpq.socket, selectors.EVENT_READ)
            while True:
                while libpq.is_busy():
                    if not readable.select(POOL_WAIT_SECONDS):
                        self.close()
                        raise ConnectError(
                            f"No server connection came free within {POOL_WAIT_SECONDS:g} seconds.",
                            "Each training needs 3 at once. Raise the pooler's pool size, or "
                            "connect to the server directly.",
                        )
                    libpq.consume_input()
                if (result := libpq.get_result()) is None:
                    break
                results.append(result)
        if results[-1].status == pq.ExecStatus.FATAL_ERROR:
            raise errors.error_from_result(results[-1], encoding=self.info.encoding)
        return results[-1]


class _Cursor(psycopg.Cursor[Any]):
    def execute(self, *args: Any, **kwargs: Any) -> Self:
        with self._in_transaction():
            return super().execute(*args, **kwargs)

    @contextmanager
    def copy(self, *args: Any, **kwargs: Any) -> Iterator[psycopg.Copy]:
        with self._in_transaction(), super().copy(*args, **kwargs) as copy:
            yield copy

    def _in_transaction(self) -> AbstractContextManager[object]:
        connection = self.connection
        assert isinstance(connection, PoolableConnection)
        return connection.transaction() if connection.needs_own_transaction else nullcontext()
