"""The Spark cluster of the tests."""

from pathlib import Path

from benchmarks.processes import descendants

# Two executors of one core and 1 GB.
MASTER = "local-cluster[2,1,1024]"
LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1"}


def executors_under(pid):
    return [
        child
        for child in descendants(pid)
        if b"CoarseGrainedExecutorBackend" in Path(f"/proc/{child}/cmdline").read_bytes()
    ]
