"""What Linux tells of running processes."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    cpu_seconds: float
    # Of the children that it has waited for.
    children_cpu_seconds: float
    resident_bytes: int


def processes() -> list[Process]:
    found = []
    tick, page = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            own, children = (sum(map(int, fields[i : i + 2])) / tick for i in (11, 13))
            pid, resident = int(stat.parent.name), int(fields[21]) * page
            found.append(Process(pid, int(fields[1]), own, children, resident))
    return found


def descendants(pid: int, among: list[Process] | None = None) -> list[int]:
    children = defaultdict(list)
    for process in among or processes():
        children[process.parent].append(process.pid)
    found = list(children[pid])
    for child in found:
        found += children[child]
    return found
