"""What a benchmark ran on."""

import os
import platform
from pathlib import Path

_SIMD_FLAGS = ("avx2", "fma", "avx512f", "avx_vnni", "avx512_vnni", "asimd", "asimddp")


def describe_hardware() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
    model = cpu.get("model name", platform.machine())
    if "cpu family" in cpu:
        model += f" (family {cpu['cpu family']}, model {cpu['model']})"
    flags = cpu.get("flags", cpu.get("Features", "")).split()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {
        "CPU": model,
        "cores": str(len(os.sched_getaffinity(0))),
        "SIMD": ", ".join(flag for flag in _SIMD_FLAGS if flag in flags),
        "memory": f"{memory / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
    }
