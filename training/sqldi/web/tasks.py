"""Long work, which outlasts the request that began it.

Each task has a process of its own, which can be interrupted and gives all of its memory back.
"""

import multiprocessing
import os
import secrets
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from typing import Any, Literal, TypeAlias

from sqldi.api.session import Session
from sqldi.errors import CancelledError, SqldiError, file_errors
from sqldi.printable import printable
from sqldi.spelling import spelled
from sqldi.web import limits
from sqldi.web.refusals import RefusalError, WebSpelling, refusal_of

_GRACE_SECONDS = 10
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["sqldi.web.work"])


@dataclass
class TaskState:
    id: str
    kind: str
    table: str
    state: Literal["running", "succeeded", "failed", "cancelled"] = "running"
    activity: str = "Starting"
    # From 0 to 1.
    share: float = 0
    started_at: float = field(default_factory=time.time)
    # How it ended, or why it failed.
    message: str | None = None
    hint: str | None = None


# It is given a session, and a function that hears the activity and the share that is done.
Work: TypeAlias = Callable[[Session, Callable[[str, float], None]], Any]


class Task:
    def __init__(self, dsn: str, kind: str, table: str, work: Work) -> None:
        self.status = TaskState(secrets.token_hex(8), kind, table)
        self.result: Any = None
        self.failure: RefusalError | None = None
        self._news, theirs = _PROCESSES.Pipe()
        self._process = _PROCESSES.Process(target=_carry_out, args=(dsn, work, theirs))
        self._process.start()
        theirs.close()
        self._is_cancelled = False
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def wait(self, seconds: float) -> bool:
        self._listener.join(seconds)
        return not self._listener.is_alive()

    def cancel(self) -> None:
        if self.status.state == "running" and not self._is_cancelled:
            self._is_cancelled = True
            self._process.terminate()
            if not self.wait(_GRACE_SECONDS):
                self._process.kill()

    def _listen(self) -> None:
        ending = ("failed", (500, "The work was killed, perhaps for want of memory.", "Try again."))
        with self._news, suppress(EOFError, OSError):
            while (news := self._news.recv())[0] == "running":
                self.status.activity, self.status.share = news[1]
            ending = news
        state: Any
        state, outcome = ending
        if state == "succeeded":
            self.result, self.status.share = outcome, 1
            self.status.message = getattr(outcome, "headline", None)
        elif state == "cancelled" or self._is_cancelled:
            state, self.status.message = "cancelled", "It was cancelled."
        else:
            self.failure = RefusalError(*outcome)
            self.status.message, self.status.hint = outcome[1:]
        self.status.state = state
        self._process.join()


class Tasks:
    def __init__(self, dsn: str) -> None:
        self._dsn = dsn
        self._tasks: dict[str, Task] = {}
        self._lock = threading.Lock()
        forkserver.ensure_running()  # It takes seconds to load the libraries.

    def start(self, kind: str, table: str, work: Work) -> TaskState:
        with self._lock:
            running = [each for each in self.listed() if each.state == "running"]
            if len(running) >= limits.RUNNING_TASKS:
                message = f"{len(running)} tasks are running already."
                raise RefusalError(429, message, "Wait for one, or cancel it.")
            ended = [each for each in self.listed() if each.state != "running"]
            for old in ended[limits.KEPT_TASKS :]:
                del self._tasks[old.id]
            task = Task(self._dsn, kind, table, work)
            self._tasks[task.status.id] = task
        return task.status

    def run(self, work: Work) -> Any:
        """Wait for work that sets no time limit of its own."""
        task = Task(self._dsn, "", "", work)
        if not task.wait(limits.SECONDS):
            task.cancel()
            message = f"That took more than {limits.SECONDS} seconds."
            raise RefusalError(408, message, "The command line has no such limit.")
        if task.status.state != "succeeded":
            raise task.failure or RefusalError(503, "The server is stopping.", "Start it again.")
        return task.result

    def listed(self) -> list[TaskState]:
        """The newest first."""
        return [task.status for task in reversed([*self._tasks.values()])]

    def find(self, task_id: str) -> Task:
        if task_id not in self._tasks:
            hint = "Tasks are forgotten when `sqldi ui` stops. Start it again."
            raise RefusalError(404, "There is no such task.", hint)
        return self._tasks[task_id]

    def close(self) -> None:
        for task in [*self._tasks.values()]:
            task.cancel()


def _carry_out(dsn: str, work: Work, parent: Connection) -> None:
    # Ctrl-C in the terminal must reach only the server, which then cancels its tasks.
    os.setsid()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    sending = threading.Lock()

    def advance(activity: str, share: float) -> None:
        with sending:
            parent.send(("running", (activity, share)))

    ending: tuple[str, Any]
    try:
        with spelled(WebSpelling()), file_errors():
            ending = "succeeded", work(Session(dsn, spelling=WebSpelling()), advance)
    except (KeyboardInterrupt, CancelledError):
        ending = "cancelled", None
    except Exception as error:  # noqa: BLE001 - the task must say that it failed, whatever the cause
        if not isinstance(error, SqldiError):
            sys.stderr.write(printable(traceback.format_exc()))
        refusal = refusal_of(error)
        ending = "failed", (refusal.status, refusal.detail, refusal.hint)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with sending, suppress(OSError):
        parent.send(ending)


def _stop_with_parent() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
