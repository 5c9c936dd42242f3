"""What the hooks and the history cost pgbench's select-only run: python -m benchmarks.monitoring"""

import argparse
import math
import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from threading import Barrier

from scipy import stats

from benchmarks.hardware import describe_hardware
from benchmarks.processes import server_cpu_seconds
from benchmarks.report import Row, Table, progress
from benchmarks.server import Database, private_server
from sqldi.pg.session import Connection, fetch_row
from sqldi.server import EmbeddedServer
from sqldi.server.programs import ServerUser
from sqldi.service.history import keeping_history

_MOST_LOST_PCT = 3
_SNAPSHOT_SECONDS = 60
_LATEST_SAMPLE = "(SELECT last_value FROM sqldi_perf._latest_sample)"


@dataclass(frozen=True)
class Load:
    scale: int
    clients: int
    protocol: str
    seconds: int


@dataclass(frozen=True)
class Contender:
    name: str
    has_hooks: bool
    has_history: bool


BASELINE = Contender("pg_stat_statements alone", has_hooks=False, has_history=False)
HOOKS = Contender("with the hooks", has_hooks=True, has_history=False)
EVERYTHING = Contender("with the hooks and the history", has_hooks=True, has_history=True)


@dataclass(frozen=True)
class Turn:
    per_second: float
    cpu_us: float  # for each transaction


def measure(server: EmbeddedServer, load: Load, rounds: int) -> Table:
    """Take turns on one server, restarted so that no contender keeps a lucky memory layout."""
    contenders = [BASELINE, HOOKS, EVERYTHING]
    turns: dict[Contender, list[Turn]] = {contender: [] for contender in contenders}
    _fill(server, load)
    for number in range(rounds):
        progress(f"Round {number + 1} of {rounds}")
        takes_snapshot = _snapshot_is_due(number, load)
        for contender in contenders if number % 2 else reversed(contenders):
            database = _restarted(server, contender)
            turns[contender].append(_take_turn(database, contender, load, takes_snapshot))
    note = (
        f"pgbench --select-only at scale {load.scale}, with {load.clients} clients and the "
        f"{load.protocol} protocol, in {rounds} rounds of {load.seconds} s. A change is the mean "
        "over the rounds, with its 95% confidence interval."
    )
    rows = [result_row(contender, turns[contender], turns[BASELINE]) for contender in contenders]
    return Table("The cost of monitoring", note, rows)


def measure_together(servers: Sequence[EmbeddedServer], load: Load, rounds: int) -> Table:
    """Two servers share a core, so a change in the machine's speed hits both alike."""
    pair = [BASELINE, EVERYTHING]
    turns: dict[Contender, list[Turn]] = {contender: [] for contender in pair}
    for server in servers:
        _fill(server, load)
    for number in range(rounds):
        progress(f"Round {number + 1} of {rounds}, both at once")
        pair.reverse()
        databases = list(map(_restarted, servers, pair))
        take = partial(_take_turn, load=load, takes_snapshot=_snapshot_is_due(number, load))
        with ThreadPoolExecutor() as pool:
            taken = pool.map(
                partial(take, start=Barrier(len(pair), timeout=60).wait), databases, pair
            )
            for contender, turn in zip(pair, taken, strict=True):
                turns[contender].append(turn)
    note = (
        "The same load on two servers at once, which swap roles each round. Each has half of the "
        "CPU and all of its own sampling, so the change in CPU overstates that cost."
    )
    rows = [result_row(contender, turns[contender], turns[BASELINE]) for contender in turns]
    return Table("Both at once", note, rows)


def _fill(server: EmbeddedServer, load: Load) -> None:
    _run_pgbench(_restarted(server, BASELINE), "--initialize", "--quiet", f"--scale={load.scale}")


def _snapshot_is_due(round_number: int, load: Load) -> bool:
    return round_number * load.seconds % _SNAPSHOT_SECONDS < load.seconds


def result_row(contender: Contender, turns: list[Turn], baseline: list[Turn]) -> Row:
    row: Row = {
        "server": contender.name,
        "transactions a second": statistics.mean(turn.per_second for turn in turns),
        "server CPU, µs each": statistics.mean(turn.cpu_us for turn in turns),
    }
    if contender != BASELINE:
        pairs = list(zip(turns, baseline, strict=True))
        rate, rate_margin = change_pct([own.per_second / base.per_second for own, base in pairs])
        cpu, cpu_margin = change_pct([own.cpu_us / base.cpu_us for own, base in pairs])
        row["change in rate"] = f"{rate:+.1f}% ± {rate_margin:.1f}"
        row["change in CPU"] = f"{cpu:+.1f}% ± {cpu_margin:.1f}"
        row[f"at most {_MOST_LOST_PCT}% lost"] = verdict(-rate, rate_margin)
    return row


def change_pct(ratios: list[float]) -> tuple[float, float]:
    """Return the geometric mean as a change, and half the width of its confidence interval."""
    logarithms = [math.log(ratio) for ratio in ratios]
    if len(ratios) == 1:
        return 100 * (ratios[0] - 1), math.inf
    margin = float(stats.t.ppf(0.975, len(ratios) - 1) * stats.sem(logarithms))
    return 100 * math.expm1(statistics.mean(logarithms)), 100 * margin


def verdict(lost_pct: float, margin: float) -> bool | str:
    if math.isinf(margin):
        return "needs two rounds"
    if abs(lost_pct - _MOST_LOST_PCT) < margin:
        return "within the noise"
    return lost_pct <= _MOST_LOST_PCT


def _restarted(server: EmbeddedServer, contender: Contender) -> Database:
    libraries = "pg_stat_statements, sqldi" if contender.has_hooks else "pg_stat_statements"
    settings = {"shared_preload_libraries": libraries, "autovacuum": "off"}
    server = EmbeddedServer(server.home, server.major, settings=settings)
    server.restart()
    return Database(server, "sqldi")


def _take_turn(
    database: Database,
    contender: Contender,
    load: Load,
    takes_snapshot: bool,
    start: Callable[[], object] = lambda: None,
) -> Turn:
    options = [f"--client={load.clients}", f"--jobs={load.clients}", f"--protocol={load.protocol}"]
    options += ["--select-only", "--no-vacuum", f"--time={load.seconds}"]
    with ExitStack() as cleanup:
        connection = cleanup.enter_context(database.connect())
        connection.execute("SELECT pg_prewarm(oid) FROM pg_class WHERE relname ^@ 'pgbench_acc'")
        if contender.has_history:
            # The first snapshot is slow while caches fill. A worker pays that once, so it is not
            # timed.
            connection.execute("SELECT sqldi_perf.take_snapshot()")
            before = fetch_row(connection, f"SELECT {_LATEST_SAMPLE}")
            cleanup.enter_context(keeping_history(database.dsn))
            _wait_for(connection, f"{_LATEST_SAMPLE} > %s", before)

        start()
        cpu_before = server_cpu_seconds(database.server)
        run = cleanup.enter_context(ThreadPoolExecutor()).submit(_run_pgbench, database, *options)
        if contender.has_history and takes_snapshot:
            time.sleep(load.seconds / 2)
            connection.execute("SELECT sqldi_perf.take_snapshot()")
        report = run.result()
        _wait_for(connection, "'pgbench' NOT IN (SELECT application_name FROM pg_stat_activity)")
        cpu = server_cpu_seconds(database.server) - cpu_before

        (transactions,) = map(int, re.findall(r"actually processed: (\d+)", report))
        (per_second,) = map(float, re.findall(r"(?m)^tps = ([\d.]+)", report))
        (most_calls,) = fetch_row(
            connection, "SELECT max(calls) FROM sqldi._accounted_statements()"
        )
        if most_calls != (transactions if contender.has_hooks else None):
            raise RuntimeError(f"The hooks counted {most_calls} of {transactions} transactions.")
        return Turn(per_second, 1e6 * cpu / transactions)


def _run_pgbench(database: Database, *options: str) -> str:
    command = [str(database.server.bin_dir / "pgbench"), *options, database.dsn]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _wait_for(connection: Connection, condition: str, values: Sequence[object] = ()) -> None:
    deadline = time.monotonic() + 60
    while not fetch_row(connection, f"SELECT {condition}".encode(), values)[0]:
        if time.monotonic() > deadline:
            raise TimeoutError(condition)
        time.sleep(0.01)


def count_instructions(server: EmbeddedServer) -> Table:
    """Count the instructions per statement, which other load on the machine cannot change."""
    counts = {c: _instructions_per_statement(_restarted(server, c)) for c in (BASELINE, HOOKS)}
    rows: list[Row] = [
        {
            "server": contender.name,
            "instructions each": round(count),
            "change": f"{100 * (count / counts[BASELINE] - 1):+.1f}%",
        }
        for contender, count in counts.items()
    ]
    note = "pgbench's statement in a single-user server under valgrind, without the kernel's part."
    return Table("Instructions", note, rows)


def _instructions_per_statement(database: Database) -> float:
    with database.connect() as connection:
        (data,) = fetch_row(connection, "SHOW data_directory")
    database.server.stop()
    script = """seq -f 'SELECT abalance FROM pgbench_accounts WHERE aid = %.0f' "$0" |
                valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file=/dev/null "$@" """
    postgres = (database.server.bin_dir / "postgres", "--single", "-D", data, database.name)

    def count(statements: int) -> int:
        run = ServerUser.current().run("/bin/sh", "-c", script, str(statements), *postgres)
        if run.stdout.count('abalance = "') != statements:
            raise RuntimeError(f"The server failed under valgrind:\n{run.stderr}")
        return int(re.findall(r"I +refs: +([\d,]+)", run.stderr)[-1].replace(",", ""))

    return (count(1100) - count(100)) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=10, help="pgbench's; it must fit in 256 MB")
    parser.add_argument("--clients", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--protocol", choices=("simple", "extended", "prepared"), default="simple")
    parser.add_argument("--seconds", type=int, default=3, help="of each turn")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--together", action="store_true", help="two servers at once, on one core")
    arguments = parser.parse_args()
    if arguments.together:
        # Cores differ in speed from moment to moment, and each server would get its own.
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        arguments.clients = 1
    if min(arguments.scale, arguments.clients, arguments.seconds, arguments.rounds) < 1:
        parser.error("--scale, --clients, --seconds and --rounds must be at least 1")
    load = Load(arguments.scale, arguments.clients, arguments.protocol, arguments.seconds)
    with private_server(None) as server:
        if arguments.together:
            with private_server(None) as other:
                print(measure_together([server, other], load, arguments.rounds).markdown())
        else:
            print(measure(server, load, arguments.rounds).markdown())
        if shutil.which("valgrind"):
            progress("Counting instructions")
            print(count_instructions(server).markdown())
        else:
            print("Install valgrind for a count of instructions too.\n")
    print(", ".join(f"{name}: {value}" for name, value in describe_hardware().items()))


if __name__ == "__main__":
    main()
