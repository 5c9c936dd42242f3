"""Each float kernel against the scalar one, outside the server."""

import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.queries.bench import Bench
from benchmarks.report import Ratio, Row, Table
from benchmarks.server import REPOSITORY

_SOURCES = REPOSITORY / "extension" / "src"
_TOLERANCE = 1e-5


def measure(bench: Bench) -> list[Table]:
    vectors = max(round(1_000_000 * bench.scale), 1000)
    nanoseconds: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    errors: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for line in _run_driver(vectors, bench.rounds, bench.seed).splitlines():
        kernel, function, place, time, error = line.split()
        nanoseconds[function, place, kernel].append(float(time))
        errors[function, place, kernel].append(float(error))

    rows: list[Row] = [
        {
            "function": function,
            "vectors in": place,
            "kernel": kernel,
            "best, ns": min(times),
            "median, ns": statistics.median(times),
            "speed-up": Ratio(min(nanoseconds[function, place, "scalar"]) / min(times)),
            "same answer": max(errors[function, place, kernel]) <= _TOLERANCE,
        }
        for (function, place, kernel), times in sorted(nanoseconds.items())
    ]
    note = (
        "Time per product of 128 dimensions, compiled with -O2. In cache, 32 vectors are read over "
        f"and over. From memory, {vectors:,} are read once, in order. The scalar kernel adds in "
        "double precision."
    )
    return [Table("Float kernels", note, rows)]


def _run_driver(*arguments: int) -> str:
    sources = [Path(__file__).with_name("kernel_speed.c"), *(_SOURCES / "kernels").glob("*.c")]
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory) / "kernel_speed"
        subprocess.run(["cc", "-O2", f"-I{_SOURCES}", *sources, "-lm", "-o", program], check=True)
        return subprocess.check_output([program, *map(str, arguments)], text=True)
