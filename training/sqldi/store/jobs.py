"""A run's row in sqldi.training_jobs, which shows how far it is and says when to stop."""

import resource
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict

import psycopg

from sqldi.errors import CancelledError, ConnectError, InputError
from sqldi.options import TrainOptions
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection, as_json, fetch_row, second_connection
from sqldi.store.queue import Claim

_REPORT_SECONDS = 0.5

_START = """
INSERT INTO sqldi._owned_jobs (object, task, state, options, percent, started_at, attempts)
VALUES (%s::oid, %s, 'running', %s, 0, now(), 1)
RETURNING job_id
"""

_TAKE_UP = """
SELECT FROM sqldi._owned_jobs
WHERE job_id = %s AND claim = %s AND sqldi._is_for_this_worker(object)
"""

# Only a running job is changed, so an interrupt just after the commit cannot undo a success.
_IS_OURS = "job_id = %(job_id)s AND state = 'running' AND claim IS NOT DISTINCT FROM %(claim)s"

_REPORT = f"""
UPDATE sqldi._owned_jobs
SET phase = %(phase)s, percent = %(percent)s, cpu_seconds = %(cpu)s, peak_memory_bytes = %(memory)s
WHERE {_IS_OURS}
RETURNING cancel_requested
"""

_FINISH = f"""
UPDATE sqldi._owned_jobs
SET state = %(state)s, version = %(version)s, error = %(error)s, finished_at = clock_timestamp(),
    phase = %(phase)s, percent = %(percent)s, phase_seconds = %(phase_seconds)s,
    cpu_seconds = %(cpu)s, peak_memory_bytes = %(memory)s
WHERE {_IS_OURS} AND NOT (cancel_requested AND %(state)s = 'succeeded')
"""


def record_start(
    connection: Connection, relation: Relation, task: str, options: TrainOptions
) -> int:
    return int(fetch_row(connection, _START, [relation.oid, task, as_json(asdict(options))])[0])


def take_up(connection: Connection, claim: Claim) -> None:
    """Call this under the object's lock."""
    if not connection.execute(_TAKE_UP, [claim.job_id, claim.token]).rowcount:
        raise InputError(
            f"{claim.table} changed its owner, or the job was given up, before the run began.",
            "Queue it again.",
        )


class Job:
    """Records a run's progress. It has its own connection, because the run's are busy."""

    def __init__(
        self,
        reporting: Connection,
        job_id: int,
        claim: Claim | None,
        working: Sequence[Connection],
    ) -> None:
        """A cancellation interrupts what the `working` connections are doing."""
        self.job_id = job_id
        self.is_cancelled = False
        self._reporting = reporting
        self._claim = claim
        self._working = working
        self._cpu_at_start = time.process_time()
        self._phase: str | None = None
        self._percent = 0.0
        self._is_publishing = False
        self._reporting_lock = threading.Lock()
        self._ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._ended.set()
        self._watcher.join()

    def advance(self, phase: str, percent: float) -> None:
        is_new_phase = phase != self._phase
        self._phase, self._percent = phase, percent
        if is_new_phase:
            self._report()
        if self.is_cancelled:
            raise CancelledError(self.job_id)

    def succeed(
        self, connection: Connection, seconds: Mapping[str, float], version: int | None
    ) -> None:
        """Call this in the transaction that publishes the model, so that a cancel undoes that."""
        self.close()
        done = {"state": "succeeded", "version": version, "phase": None, "percent": 100}
        if not self._finish(connection, seconds, done):
            self.is_cancelled = True
            raise CancelledError(self.job_id)
        self._is_publishing = True

    def fail(self, seconds: Mapping[str, float], error: str | None) -> None:
        """Mark the job failed, or without an error cancelled. A worker marks its own jobs."""
        self.close()
        # The publishing transaction holds the row. If it does not commit, pruning marks the job.
        if self._claim is None and not self._is_publishing:
            ending = {"state": "cancelled" if error is None else "failed", "error": error}
            # If the server is out of reach, the next run marks the job.
            with suppress(psycopg.Error, ConnectError):
                try:
                    self._finish(self._reporting, seconds, ending)
                except psycopg.Error:
                    # Ctrl-C may have left that connection in the middle of a report.
                    with second_connection(self._reporting) as connection:
                        self._finish(connection, seconds, ending)

    def _finish(
        self, connection: Connection, seconds: Mapping[str, float], ending: Mapping[str, object]
    ) -> bool:
        rounded = as_json({phase: round(spent, 3) for phase, spent in seconds.items()})
        values = {**self._status(), "version": None, "error": None, "phase_seconds": rounded}
        return bool(connection.execute(_FINISH, {**values, **ending}).rowcount)

    def _watch(self) -> None:
        # If the connection is lost, the run's own thread gets the error at its next phase.
        with suppress(psycopg.Error, ConnectError):
            while not self._ended.wait(_REPORT_SECONDS) and not self.is_cancelled:
                self._report()
                if self.is_cancelled:
                    for connection in self._working:
                        connection.cancel_safe()

    def _report(self) -> None:
        with self._reporting_lock:
            row = self._reporting.execute(_REPORT, self._status()).fetchone()
        self.is_cancelled = row is None or row[0]

    def _status(self) -> dict[str, object]:
        return {
            "job_id": self.job_id,
            "claim": self._claim and self._claim.token,
            "phase": self._phase,
            "percent": self._percent,
            "cpu": time.process_time() - self._cpu_at_start,
            "memory": _peak_memory_bytes(),
        }


def _peak_memory_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
