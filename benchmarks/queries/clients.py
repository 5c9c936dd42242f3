"""Throughput with several clients at once."""

import re
import subprocess

from benchmarks.queries.bench import Bench
from benchmarks.queries.catalog import workload
from benchmarks.queries.query import Query, runner
from benchmarks.report import Ratio, Row, Table
from benchmarks.timing import time_interleaved

_CLIENTS = (1, 2, 4)
_SECONDS_PER_ROUND = 0.3


def measure(bench: Bench) -> list[Table]:
    queries = workload(bench)
    rows: list[Row] = []
    for name, mix in {"distinct top 10": queries[:1], "the whole workload": queries}.items():
        passes = _passes_to_fill_a_run(bench, mix)
        rates = [_queries_per_second(bench, mix, clients, passes) for clients in _CLIENTS]
        rows += [
            {
                "queries": name,
                "clients": clients,
                "queries per second": rate,
                "against one client": Ratio(rate / rates[0]),
            }
            for clients, rate in zip(_CLIENTS, rates, strict=True)
        ]
    note = "Each client sends the native queries in turn, by pgbench, on the server's own cores."
    return [Table("Clients at once", note, rows)]


def _passes_to_fill_a_run(bench: Bench, mix: list[Query]) -> int:
    with bench.database.connect() as connection:
        timings = time_interleaved({q.name: runner(connection, q.native) for q in mix}, rounds=1)
    seconds_per_pass = sum(timed.median for timed in timings.values())
    return max(round(bench.rounds * _SECONDS_PER_ROUND / seconds_per_pass), 1)


def _queries_per_second(bench: Bench, mix: list[Query], clients: int, passes: int) -> float:
    """pgbench is the client because Python's threads would queue for the interpreter."""
    command = [
        str(bench.database.server.bin_dir / "pgbench"),
        "--no-vacuum",
        "--protocol=simple",
        "--file=-",
        f"--client={clients}",
        f"--jobs={clients}",
        f"--transactions={passes}",
        bench.database.dsn,
    ]
    script = "".join(f"{query.native};\n" for query in mix)
    output = subprocess.check_output(command, input=script, text=True)
    (passes_per_second,) = re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)
    return float(passes_per_second) * len(mix)
