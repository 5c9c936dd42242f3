"""Running the real `sqldi` command, and measuring it together with the server."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import server_cpu_seconds
from benchmarks.report import Row, progress
from benchmarks.server import Database


@dataclass(frozen=True)
class Cost:
    seconds: float
    client_cpu: float
    server_cpu: float
    peak_bytes: int
    phases: dict[str, float]

    @property
    def cpu(self) -> float:
        return self.client_cpu + self.server_cpu

    def row(self) -> Row:
        return {
            "seconds": self.seconds,
            "CPU, s": self.cpu,
            "of which the server": self.server_cpu,
            "peak, MB": self.peak_bytes >> 20,
            "phases, s": ", ".join(f"{name} {spent:.1f}" for name, spent in self.phases.items()),
        }


def measure_command(database: Database, *arguments: str, has_phases: bool = True) -> Cost:
    progress(f"Running sqldi {' '.join(arguments)[:80]}")
    command = [sys.executable, "-m", "sqldi", *arguments, "--dsn", database.dsn]
    command += ["--json"] if has_phases else []
    with database.connect() as connection:
        connection.execute("CHECKPOINT")
    server_before, began = server_cpu_seconds(database.server), time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        # A child's peak memory on Linux starts at its parent's size, so a small process starts the
        # command.
        usage_file = Path(directory) / "usage"
        run = subprocess.run(
            [sys.executable, "-c", _RUN_AND_RECORD, usage_file, *command],
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - began
        if run.returncode:
            sys.exit(run.stderr)
        cpu, peak_kilobytes = map(float, usage_file.read_text().split())
    phases = json.loads(run.stdout)["phase_seconds"] if has_phases else {}
    server_cpu = server_cpu_seconds(database.server) - server_before
    return Cost(seconds, cpu, server_cpu, int(peak_kilobytes) << 10, phases)


_RUN_AND_RECORD = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
with open(sys.argv[1], "w") as file:
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(status)
"""
