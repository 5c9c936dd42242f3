"""The CPU and memory of the processes that Spark starts under a command."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

from benchmarks.processes import descendants, processes

_SAMPLE_SECONDS = 0.5


class ClusterUsage:
    """Samples the processes as they run. They are not our children, so wait() tells nothing."""

    def __init__(self) -> None:
        self.peak_bytes = {"driver's Java": 0, "an executor's Java": 0, "an executor's Python": 0}
        self._cpu_by_pid: dict[int, float] = {}
        self._ended = threading.Event()
        self._sampler = threading.Thread(target=self._sample_until_ended)

    def __enter__(self) -> Self:
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._sampler.join()

    @property
    def cpu_seconds(self) -> float:
        return sum(self._cpu_by_pid.values())

    def _sample_until_ended(self) -> None:
        while not self._ended.wait(_SAMPLE_SECONDS):
            running = processes()
            ours = set(descendants(os.getpid(), running))
            for process in (p for p in running if p.pid in ours):
                with suppress(OSError):
                    if role := _role(Path(f"/proc/{process.pid}/cmdline").read_bytes()):
                        self._cpu_by_pid[process.pid] = process.cpu_seconds
                        self.peak_bytes[role] = max(self.peak_bytes[role], process.resident_bytes)


def _role(command: bytes) -> str | None:
    if b"CoarseGrainedExecutorBackend" in command:
        return "an executor's Java"
    if b"pyspark.daemon" in command:
        return "an executor's Python"
    return "driver's Java" if b"SparkSubmit" in command else None
