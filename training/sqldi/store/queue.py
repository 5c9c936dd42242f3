"""A worker's statements: its own row, and claiming, keeping and giving up jobs."""

import os
import socket
import time
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum, auto
from importlib.metadata import version
from typing import Any
from uuid import UUID, uuid4

from sqldi.pg.session import SCHEMA_VERSION, Connection, fetch_row, is_pooled

_HEARTBEAT = """
INSERT INTO sqldi._owned_workers (worker_id, host, pid, version, lease_until)
VALUES (%s, %s, %s, %s, now() + %s)
ON CONFLICT (worker_id) DO UPDATE SET heartbeat_at = now(), lease_until = excluded.lease_until
"""

_RENEW = """
UPDATE sqldi._owned_jobs SET lease_until = now() + %s
WHERE job_id = %s AND claim = %s
RETURNING NOT cancel_requested
"""


@dataclass(frozen=True)
class Claim:
    job_id: int
    object_id: int
    table: str
    task: str
    options: dict[str, Any]
    token: str


class Outcome(StrEnum):
    """How an attempt ended. sqldi._end_attempt says what follows from each."""

    SUCCEEDED = auto()
    FAILED = auto()
    RETRY = auto()
    RELEASED = auto()


class Queue:
    """One worker's dealings with the queue, over however many connections."""

    def __init__(self, lease_seconds: float) -> None:
        self._id: UUID = uuid4()
        self._lease = timedelta(seconds=lease_seconds)
        self._identity = [self._id, socket.gethostname(), os.getpid(), version("sqldi")]

    def listen(self, connection: Connection) -> None:
        if not is_pooled(connection):
            connection.execute("LISTEN sqldi_jobs")

    def wait(self, connection: Connection, seconds: float) -> bool:
        """Tell whether there may be new work. No notification comes through a pooler."""
        if is_pooled(connection):
            time.sleep(seconds)
            return True
        return bool(list(connection.notifies(timeout=seconds, stop_after=1)))

    def heartbeat(self, connection: Connection) -> None:
        connection.execute(_HEARTBEAT, [*self._identity, self._lease])

    def leave(self, connection: Connection) -> None:
        expire = "UPDATE sqldi._owned_workers SET lease_until = '-infinity' WHERE worker_id = %s"
        connection.execute(expire, [self._id])
        connection.execute("SELECT sqldi._forget_old_jobs()")

    def tidy(self, connection: Connection) -> None:
        connection.execute("SELECT sqldi._prune()")

    def claim(self, connection: Connection) -> Claim | None:
        connection.execute("SELECT sqldi._queue_due_refreshes()")
        query = "SELECT * FROM sqldi._claim_job(%s, %s, %s)"
        row = connection.execute(query, [self._id, self._lease, SCHEMA_VERSION]).fetchone()
        if row is None:
            return None
        job_id, object_id, table, task, options, token = row
        return Claim(job_id, object_id, table, task, options, str(token))

    def renew(self, connection: Connection, claim: Claim) -> bool:
        """Tell whether the attempt should go on."""
        row = connection.execute(_RENEW, [self._lease, claim.job_id, claim.token]).fetchone()
        return bool(row and row[0])

    def end(self, connection: Connection, claim: Claim, outcome: Outcome, error: str) -> str | None:
        """Return the job's new state, or None if it was no longer this attempt's to change."""
        query = "SELECT sqldi._end_attempt(%s, %s, %s)"
        state: str | None = fetch_row(connection, query, [claim.token, outcome.value, error])[0]
        return state


def has_live_worker(connection: Connection) -> bool:
    """Tell whether this role has a live worker on this machine."""
    query = """SELECT EXISTS (
        SELECT FROM sqldi.workers WHERE alive AND role = session_user AND host = %s)"""
    return bool(fetch_row(connection, query, [socket.gethostname()])[0])
