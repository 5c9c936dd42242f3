"""Keeping the history of sqldi_perf beside the jobs, in a thread and on a connection of its own."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from sqldi.errors import SqldiError
from sqldi.perf.history import TASKS, has_history, take_if_due
from sqldi.pg.errors import query_error
from sqldi.pg.session import Connection, session

# Within this time the keeper notices a new installation, grant or period, and retries a failure.
RECHECK_SECONDS = 10

_SHORTEST_PAUSE_SECONDS = 0.01
_STOP_SECONDS = 1

_SETTINGS = {
    "application_name": "sqldi history",
    "search_path": "pg_catalog, pg_temp",
    "idle_session_timeout": "0",
    # A snapshot that waits for a lock holds up the samples, just when they matter most.
    "lock_timeout": "2s",
    "statement_timeout": "1min",
}

log = logging.getLogger("sqldi.worker")


@contextmanager
def keeping_history(dsn: str, recheck_seconds: float = RECHECK_SECONDS) -> Iterator[None]:
    """Take snapshots and samples during the block. A failure is only ever logged."""
    keeper = _Keeper(dsn, recheck_seconds)
    # The thread is a daemon, so that a server that does not answer cannot hold up the exit.
    thread = threading.Thread(target=keeper.run, name="history", daemon=True)
    thread.start()
    try:
        yield
    finally:
        keeper.stopping.set()
        thread.join(_STOP_SECONDS)


class _Keeper:
    def __init__(self, dsn: str, recheck_seconds: float) -> None:
        self.stopping = threading.Event()
        self._dsn = dsn
        self._recheck_seconds = recheck_seconds
        self._troubles: dict[str, str] = {}

    def run(self) -> None:
        while not self.stopping.is_set():
            trouble = None
            try:
                with session(self._dsn, _SETTINGS) as connection:
                    if has_history(connection):
                        self._troubles.pop("history", None)
                        log.info("Keeping the history of sqldi_perf")
                        self._serve(connection)
            except SqldiError as error:
                trouble = error
            # Wait before logging, because a worker that cannot start exits with its own error.
            if not self.stopping.wait(min(_STOP_SECONDS, self._recheck_seconds)) and trouble:
                self._tell("history", trouble)
            self.stopping.wait(self._recheck_seconds - _STOP_SECONDS)

    def _serve(self, connection: Connection) -> None:
        due_at = dict.fromkeys(TASKS, 0.0)
        while True:
            task = min(due_at, key=due_at.__getitem__)
            if self.stopping.wait(due_at[task] - time.monotonic()):
                return
            # Check before each call, since another role may have replaced the schema.
            if not has_history(connection):
                return
            try:
                pause = take_if_due(connection, task)
                self._troubles.pop(task, None)
            except psycopg.Error as error:
                if connection.broken or not has_history(connection):
                    raise
                self._tell(task, query_error(error))
                pause = None
            pause = self._recheck_seconds if pause is None else min(pause, self._recheck_seconds)
            due_at[task] = time.monotonic() + max(pause, _SHORTEST_PAUSE_SECONDS)

    def _tell(self, subject: str, error: SqldiError) -> None:
        """Log a trouble once, for as long as it lasts."""
        trouble = f"{error.message.rstrip('.')}. {error.hint or ''}".rstrip()
        if self._troubles.get(subject) != trouble:
            log.warning("No %s for now: %s", subject, trouble)
        self._troubles[subject] = trouble
