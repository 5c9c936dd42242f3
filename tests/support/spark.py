"""The Spark cluster of the tests."""

from contextlib import suppress
from pathlib import Path

from benchmarks.processes import descendants

# Two executors of one core and 1 GB.
MASTER = "local-cluster[2,1,1024]"
LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1"}


def executors_under(pid):
    found = []
    for child in descendants(pid):
        with suppress(OSError):  # It has ended since.
            if b"CoarseGrainedExecutorBackend" in Path(f"/proc/{child}/cmdline").read_bytes():
                found.append(child)
    return found
