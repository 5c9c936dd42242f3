"""Looking at the server process behind a connection, as the user that it runs as."""

import os
import re
import subprocess
from pathlib import Path


def _run_as_backend_user(db, *command):
    owner = Path(f"/proc/{db.info.backend_pid}").stat()
    switch = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
    return subprocess.run(command, capture_output=True, text=True, check=True, **switch).stdout


def shared_kilobytes(db):
    """What the process has resident of dynamic shared memory."""
    smaps = _run_as_backend_user(db, "cat", f"/proc/{db.info.backend_pid}/smaps")
    return sum(int(part.split("Rss:")[1].split()[0]) for part in smaps.split("/dev/shm/")[1:])


def limit_file_size(db, size):
    _run_as_backend_user(db, "prlimit", f"--pid={db.info.backend_pid}", f"--fsize={size}")


def shared_files(db):
    """The dynamic shared memory segments that the process has mapped or open. Each takes a slot."""
    process = f"/proc/{db.info.backend_pid}"
    listing = _run_as_backend_user(db, "sh", "-c", f"cat {process}/maps; ls -l {process}/fd")
    return set(map(Path, re.findall(r"/dev/shm/\S+", listing)))


def allocated_bytes(db):
    """What those segments take of /dev/shm, whichever process has touched them."""
    return sum(file.stat().st_blocks * 512 for file in shared_files(db))
