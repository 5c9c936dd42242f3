"""The reader of CPU time, on the files of machines and containers that the tests cannot run in."""

import ctypes
import os
import subprocess

import pytest

from support.servers import REPOSITORY

TICKS = os.sysconf("SC_CLK_TCK")
# User, nice, system, idle, I/O wait, interrupts, soft interrupts and stolen time.
MACHINE = "cpu  " + " ".join(str(TICKS * seconds) for seconds in (1, 2, 4, 8, 16, 32, 64, 128))
STAT = {"proc/stat": "\n".join([MACHINE, *(f"cpu{i} 0 0 0 0 0 0 0" for i in range(4)), "intr 1"])}
V2 = STAT | {"proc/self/cgroup": "0::/a/b\n"}


def group(path, quota, seconds):
    return {
        f"sys/fs/cgroup/{path}/cpu.max": f"{quota} 100000\n",
        f"sys/fs/cgroup/{path}/cpu.stat": f"usage_usec {seconds * 10**6}\nuser_usec 1\n",
    }


V1 = STAT | {
    "proc/self/cgroup": "5:memory:/other\n4:cpu,cpuacct:/docker/1\n0::/\n",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000\n",
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
    "sys/fs/cgroup/cpuacct/cpuacct.usage": "9000000000\n",
}
CASES = {
    "a machine": (STAT, (103, 4)),
    "no quota": (V2 | group("a/b", "max", 7), (103, 4)),
    "a quota": (V2 | group("a/b", 150_000, 7), (7, 1.5)),
    "a tighter one above": (V2 | group("a/b", 300_000, 7) | group("a", 200_000, 8), (8, 2)),
    "a quota beyond the machine": (V2 | group("a/b", 800_000, 7), (103, 4)),
    "a container's own group": (V2 | group(".", 100_000, 5), (5, 1)),
    "version 1": (V1, (9, 0.5)),
    "version 1 without a quota": (V1 | {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n"}, (103, 4)),
    "no files": ({}, None),
    "another format": ({"proc/stat": "cpu  x\ncpu0 x\n"}, None),
}


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    library, sources = tmp_path_factory.mktemp("reader") / "reader.so", REPOSITORY / "extension/src"
    source = sources / "accounting/cpu_busy.c"
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{sources}", source, "-o", library], check=True)
    function = ctypes.CDLL(library).cpu_busy_read
    function.restype = ctypes.c_bool
    return function


@pytest.mark.parametrize("case", CASES)
def test_busy_seconds_and_cpus(reader, tmp_path, case):
    files, expected = CASES[case]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    busy = (ctypes.c_double * 2)()
    assert (tuple(busy) if reader(bytes(tmp_path), busy) else None) == expected
