"""One attempt at a job. It runs in a child process, which can be killed and frees all its memory.

The job is sent through stdin, which keeps the password out of the process list. The process stops
when stdin closes, so it never outlives its worker.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import asdict

import psycopg

from sqldi.errors import CancelledError, ClusterError, ConnectError, DiskError, SqldiError
from sqldi.printable import printable
from sqldi.store.queue import Claim, Outcome

_GRACE_SECONDS = 3
_LONGEST_ERROR = 4000


class Attempt:
    def __init__(self, dsn: str, claim: Claim, master: str | None) -> None:
        self.claim = claim
        self._kill_at: float | None = None
        self._ending: tuple[Outcome, str] | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C in a terminal must reach only the worker, which then stops the child.
            start_new_session=True,
        )
        assert self._process.stdin is not None
        self._orders = self._process.stdin
        with suppress(BrokenPipeError):
            self._orders.write(json.dumps([dsn, asdict(claim), master]).encode() + b"\n")
            self._orders.flush()

    def stop(self) -> None:
        """Ask it to stop. `wait` kills it if it takes too long."""
        if self._kill_at is None:
            self._kill_at = time.monotonic() + _GRACE_SECONDS
            with suppress(BrokenPipeError):
                self._orders.close()

    def wait(self, seconds: float) -> tuple[Outcome, str] | None:
        """Return the outcome and the reason for it, or None while the process runs."""
        if self._ending is None:
            if self._kill_at is not None and time.monotonic() > self._kill_at:
                self._process.kill()
            with suppress(subprocess.TimeoutExpired):
                self._ending = self._read_ending(self._process.wait(seconds))
        return self._ending

    def _read_ending(self, status: int) -> tuple[Outcome, str]:
        was_stopped = self._kill_at is not None
        self.stop()
        assert self._process.stdout is not None
        with self._process.stdout as output, suppress(ValueError):
            outcome, reason = json.loads(output.read())
            return Outcome(outcome), reason
        if was_stopped:
            return _STOPPED
        if status == -signal.SIGKILL:
            return Outcome.RETRY, "The trainer was killed, perhaps for want of memory."
        return Outcome.RETRY, f"The trainer crashed with status {status}; see the worker's log."


_STOPPED = Outcome.RELEASED, "The worker was stopped."


def _run(dsn: str, claim: Claim, master: str | None) -> tuple[Outcome, str]:
    try:
        # Only the child needs the numeric libraries.
        if claim.task == "match":
            from sqldi.engines.matching.run import run_claimed_match

            run_claimed_match(dsn, claim)
        else:
            from sqldi.engines.run import run_claimed

            run_claimed(dsn, claim, master)
    except (KeyboardInterrupt, CancelledError):
        return _STOPPED
    except SqldiError as error:
        reason = f"{error.message.rstrip('.')}. {error.hint or ''}".rstrip()
        return Outcome.RETRY if _is_transient(error) else Outcome.FAILED, reason
    except MemoryError:
        return Outcome.RETRY, "The trainer ran out of memory. Give it a lower memory limit."
    except Exception as error:  # noqa: BLE001 - the job must say that it failed, whatever the cause
        sys.stderr.write(printable(traceback.format_exc()))
        return Outcome.FAILED, f"An internal error ended the run: {error!r}"
    return Outcome.SUCCEEDED, ""


def _is_transient(error: SqldiError) -> bool:
    cause = error.__cause__
    if isinstance(cause, psycopg.errors.ObjectNotInPrerequisiteState):
        return False
    return isinstance(error, ClusterError | ConnectError | DiskError) or isinstance(
        cause, psycopg.OperationalError
    )


def _stop_when_stdin_closes() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def main() -> None:
    dsn, claim, master = json.loads(sys.stdin.readline())
    # stdout carries the outcome, so whatever a library or Spark's Java prints goes to stderr.
    to_worker = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_stop_when_stdin_closes, daemon=True).start()
    outcome, reason = _run(dsn, Claim(**claim), master)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # The worker reads the pipe only after this process exits, so a long reason would block here.
    os.write(to_worker, json.dumps([outcome, reason[:_LONGEST_ERROR].replace("\0", "")]).encode())


if __name__ == "__main__":
    main()
