"""The embedded server's own `sqldi worker`, which runs in the background as the caller."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, lock_descriptor

_STOP_SECONDS = 10


class WorkerProcess:
    """The worker holds a lock on its pid file for life, so the pid in an unlocked file is stale."""

    def __init__(self, directory: Path) -> None:
        self._pid_file = directory / "worker.pid"
        # Testing that lock takes it for a moment, so only one process at a time may test it.
        self._turn = FileLock(directory / "worker.lock")
        self.log = directory / "worker.log"

    def running_pid(self) -> int | None:
        with suppress(FileNotFoundError, ValueError), self._turn, self._pid_file.open() as file:
            return None if lock_descriptor(file.fileno(), blocking=False) else int(file.read())
        return None

    def start(self, dsn: str) -> None:
        if self.running_pid() is not None:
            return
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PG")}
        # Private, because the log names tables and may quote values.
        log = os.open(self.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with self._turn, self._pid_file.open("w") as file, os.fdopen(log, "a") as output:
            lock_descriptor(file.fileno())
            # A shell starts the worker and exits, so the worker is not left as this process's
            # child.
            worker = [sys.executable, "-P", "-m", "sqldi", "worker", "--dsn", dsn]
            started = subprocess.run(
                ["/bin/sh", "-c", '"$@" >&2 & echo $!', "sh", *worker],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=output,
                text=True,
                cwd="/",
                env=environment,
                pass_fds=[file.fileno()],
                start_new_session=True,
                check=True,
            )
            file.write(started.stdout)

    def stop(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if (pid := self.running_pid()) is None:
                return
            with suppress(ProcessLookupError):
                os.kill(pid, number)
            deadline = time.monotonic() + _STOP_SECONDS
            while self.running_pid() is not None and time.monotonic() < deadline:
                time.sleep(0.05)
