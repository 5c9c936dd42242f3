"""The worker's loop: wait for a job, watch its attempt, and reconnect after a server restart.

A notification wakes it, or behind a pooler it polls. A job whose trainer is killed, whose disk is
full or whose server restarts is tried again after 1 and then 16 seconds.
"""

import logging
import time
from contextlib import suppress

import psycopg

from sqldi.errors import SqldiError
from sqldi.pg.session import Connection, training_session
from sqldi.service.attempt import Attempt
from sqldi.store.queue import Outcome, Queue

DEFAULT_LEASE_SECONDS = 30

# The longest that the worker goes without looking at its attempt, or at whether it should stop.
_TICK_SECONDS = 0.5
_HEARTBEATS_PER_LEASE = 6

log = logging.getLogger("sqldi.worker")


class Worker:
    """Runs one job at a time, on the objects that the role of `dsn` owns."""

    def __init__(
        self, dsn: str, lease_seconds: float = DEFAULT_LEASE_SECONDS, master: str | None = None
    ) -> None:
        """`master` is where the jobs that ask for Spark run."""
        self._master = master
        self._dsn = dsn
        self._queue = Queue(lease_seconds)
        self._heartbeat_seconds = lease_seconds / _HEARTBEATS_PER_LEASE
        self._attempt: Attempt | None = None
        self._is_stopping = False

    def stop(self) -> None:
        """Have `run` return soon, with its job back in the queue. Safe in a signal handler."""
        self._is_stopping = True

    def run(self) -> None:
        """Serve until `stop`. A failure raises only at the start; later ones are retried."""
        has_served, last_trouble = False, None
        try:
            while not self._is_stopping:
                try:
                    with training_session(self._dsn) as connection:
                        self._queue.listen(connection)
                        log.info("Waiting for jobs on the objects of %s", connection.info.user)
                        has_served, last_trouble = True, None
                        try:
                            self._serve(connection)
                        finally:
                            # After an error too, so that a health check fails while it lasts.
                            with suppress(psycopg.Error):
                                self._queue.leave(connection)
                except SqldiError as error:
                    if not has_served:
                        raise
                    if error.message != last_trouble:
                        log.warning("Trying again until this passes: %s", error.message)
                    last_trouble = error.message
                    time.sleep(2 * _TICK_SECONDS)
        finally:
            self._stop_attempt()

    def _serve(self, connection: Connection) -> None:
        next_heartbeat, may_have_work = 0.0, True
        while not self._is_stopping:
            if is_due := time.monotonic() >= next_heartbeat:
                next_heartbeat, may_have_work = time.monotonic() + self._heartbeat_seconds, True
                self._queue.tidy(connection)
            if self._attempt is not None:
                self._watch(connection, self._attempt)
                may_have_work = True
            elif may_have_work and (claim := self._queue.claim(connection)):
                log.info("Job %s: %s %s", claim.job_id, claim.task, claim.table)
                self._attempt = Attempt(self._dsn, claim, self._master)
            else:
                may_have_work = False
            # Only a worker that has got this far without an error counts as alive.
            if is_due:
                self._queue.heartbeat(connection)
            if not may_have_work:
                may_have_work = self._queue.wait(connection, _TICK_SECONDS)

        if self._attempt is not None:
            self._stop_attempt()
            self._watch(connection, self._attempt)
        log.info("Stopped")

    def _watch(self, connection: Connection, attempt: Attempt) -> None:
        ending = attempt.wait(_TICK_SECONDS)
        if ending is None:
            if not self._queue.renew(connection, attempt.claim):
                attempt.stop()
            return
        outcome, reason = ending
        if outcome is Outcome.SUCCEEDED:
            log.info("Job %s succeeded", attempt.claim.job_id)
        else:
            state = self._queue.end(connection, attempt.claim, outcome, reason)
            told = f": {reason}" if state in ("queued", "failed") else ""
            log.warning("Job %s is %s%s", attempt.claim.job_id, state or "no longer ours", told)
            self._queue.tidy(connection)
        self._attempt = None

    def _stop_attempt(self) -> None:
        if self._attempt is not None:
            self._attempt.stop()
            while self._attempt.wait(_TICK_SECONDS) is None:
                pass
