"""What Linux tells of running processes."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqldi.server import EmbeddedServer


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    cpu_seconds: float
    resident_bytes: int


def processes() -> list[Process]:
    found = []
    tick, page = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            cpu = sum(map(int, fields[11:13])) / tick
            pid, resident = int(stat.parent.name), int(fields[21]) * page
            found.append(Process(pid, int(fields[1]), cpu, resident))
    return found


def descendants(pid: int, among: list[Process] | None = None) -> list[int]:
    children = defaultdict(list)
    for process in among or processes():
        children[process.parent].append(process.pid)
    found = list(children[pid])
    for child in found:
        found += children[child]
    return found


def server_cpu_seconds(server: EmbeddedServer) -> float:
    """Sum the postmaster, its children, and those of them that have ended."""
    pid = server.status().pid
    children = Path(f"/proc/{pid}/task/{pid}/children")
    while True:
        family = children.read_text()
        with suppress(FileNotFoundError, ProcessLookupError):
            files = [Path(f"/proc/{member}/stat").read_text() for member in [pid, *family.split()]]
            # A child that ended meanwhile may have been counted twice, or not at all.
            if children.read_text() == family:
                ticks = [int(n) for file in files for n in file.rpartition(")")[2].split()[11:15]]
                return sum(ticks) / os.sysconf("SC_CLK_TCK")
