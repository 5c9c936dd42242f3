"""A user's dealings with one database. Every other module takes a `Session`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from typing import Self

import psycopg
from psycopg.pq import TransactionStatus

from sqldi.api.target import resolve_target
from sqldi.errors import ConnectError
from sqldi.pg.errors import own_errors
from sqldi.pg.session import Connection, open_for_answers
from sqldi.spelling import TERMINAL, Spelling, spelled


class Session:
    def __init__(
        self,
        dsn: str | None,
        on_progress: Callable[[str], None] | None = None,
        *,
        spelling: Spelling = TERMINAL,
        stays_open: bool = False,
    ) -> None:
        """Find the database, and check that it answers.

        With `stays_open`, one connection serves every call, so a user's SET lasts.
        """
        self._spelling = spelling
        self._stays_open = stays_open
        self._settings: dict[str, str] = {}
        self._lock = threading.RLock()
        self._connection: Connection | None = None
        with spelled(spelling), own_errors():
            self.target = resolve_target(dsn, on_progress)
        self._require_answer()

    def limited(self, seconds: int) -> Self:
        """Return a twin for one thread, whose questions may each take this long."""
        twin = copy(self)
        twin._lock, twin._connection = threading.RLock(), None
        twin._settings = {"statement_timeout": f"{seconds}s"}
        return twin

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Yield a live, idle autocommit connection. No statement is ever sent twice."""
        with self._lock, spelled(self._spelling), own_errors():
            connection = self._connection = self._live_connection()
            try:
                yield connection
            finally:
                is_idle = connection.info.transaction_status == TransactionStatus.IDLE
                if not (self._stays_open and is_idle):
                    self.close()

    @contextmanager
    def address(self) -> Iterator[str]:
        """Yield the DSN, for long work that makes connections of its own."""
        self._require_answer()
        with spelled(self._spelling), own_errors():
            yield self.target.dsn

    def cancel(self) -> None:
        """Cancel the statement that another thread is running, if there is one."""
        if (connection := self._connection) is not None:
            with suppress(psycopg.Error):
                connection.cancel_safe()

    def close(self) -> None:
        """Close the connection. The next call opens a new one."""
        with self._lock:
            if self._connection is not None:
                self._connection.close()
            self._connection = None

    def _require_answer(self) -> None:
        with self.connection():
            pass

    def _live_connection(self) -> Connection:
        if self._connection is not None:
            try:
                self._connection.execute("")
            except psycopg.Error:
                self.close()
            else:
                return self._connection
        try:
            return open_for_answers(self.target.dsn, self._settings)
        except ConnectError:
            if self.target.embedded is None:
                raise
        self.target.embedded.start(with_worker=True)
        return open_for_answers(self.target.dsn, self._settings)
