"""Finding the embedded server's worker by the lock on its pid file."""

import fcntl
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from sqldi.server.worker_process import WorkerProcess


def test_a_worker_that_release_0_1_started_is_found_and_stopped(tmp_path):
    with (tmp_path / "worker.pid").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        worker = subprocess.Popen(["sleep", "60"], pass_fds=[file.fileno()])
        file.write(f"{worker.pid}\n")
    with worker:
        assert WorkerProcess(tmp_path).running_pid() == worker.pid
        WorkerProcess(tmp_path).stop()
    assert worker.returncode == -signal.SIGTERM
    assert WorkerProcess(tmp_path).running_pid() is None


def test_a_stale_pid_is_no_worker_however_many_ask_at_once(tmp_path):
    (tmp_path / "worker.pid").write_text("12345\n")
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: WorkerProcess(tmp_path).running_pid(), range(200))) == {None}
