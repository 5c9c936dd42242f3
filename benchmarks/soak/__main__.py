"""Query for minutes during retrains, refreshes, deploys and pruning, and check every score."""

import argparse
import itertools
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from benchmarks.pooler import pooled
from benchmarks.report import Row, Table, progress
from benchmarks.server import Database, private_server, reusable_database
from benchmarks.soak.clients import RANKED, SETTINGS, Client
from benchmarks.soak.versions import CACHE_SIZE, Versions

_MUST_BE_ZERO = ("wrong scores", "other errors", "lost connections", "crashes")
_COUNTS = (
    "retrains",
    "refreshes",
    "deploys",
    "prunings",
    "versions seen",
    "statements",
    "scores checked",
)
# Memory may grow this much without a leak: one more cached column may be mapped at the end than at
# the start, and malloc keeps some slack.
_ALLOWED_GROWTH_MIB = 2
# The least that a training needs, so that it takes turns with the pooled client and the pruning.
_POOL_SIZE = 3


def main() -> None:
    options = _parse_options()
    with private_server(None) as server:
        database = reusable_database(server, "soak", "")
        with database.connect() as connection, pooled(database.dsn, _POOL_SIZE) as pooled_dsn:
            versions = Versions.create(pooled_dsn, connection)
            _require_ranked_scan(database)
            settings = itertools.islice(itertools.cycle(SETTINGS), options.clients)
            clients = [Client(database, own, versions.scores) for own in settings]
            pooled_client = Client(database, {}, versions.scores)
            progress(f"Querying for {options.seconds} s")
            failure = _soak(versions, clients, pooled_client, options.seconds)
        log = server.status().log.read_text(errors="replace")

    memory = [_memory(client) for client in clients]
    clients.append(pooled_client)
    errors = sum((client.errors for client in clients), Counter[str]())
    if failure:
        errors[repr(failure)] += 1
    counts = sum((client.counts for client in clients), versions.counts)
    counts["versions seen"] = len(set().union(*(client.versions_seen for client in clients)))
    counts["other errors"] = errors.total()
    counts["crashes"] = len(re.findall("terminating any other active server processes", log))
    row: Row = {name: counts[name] for name in (*_COUNTS, "retryable errors", *_MUST_BE_ZERO)}

    setup = (
        f"{options.clients} direct clients and a pooled one for {options.seconds} s, "
        f"with a cache of {CACHE_SIZE}."
    )
    print(Table("Soak", setup, [row]).markdown())
    note = (
        "Each direct client's backend: its peak in the second quarter of the run, and in the last."
    )
    print(Table("Memory, MiB", note, memory).markdown())
    for error, count in errors.items():
        print(f"{count} times: {error}", file=sys.stderr)
    if any(counts[name] for name in _MUST_BE_ZERO) or not all(row["flat"] for row in memory):
        sys.exit("Error: the soak failed.")


def _require_ranked_scan(database: Database) -> None:
    with database.connect(SETTINGS[0]) as connection:
        if "Ranked Scan" not in str(connection.execute(f"EXPLAIN {RANKED.statement}").fetchall()):
            sys.exit(
                "Error: the top-k query does not use the ranked scan, so it would go untested."
            )


def _soak(
    versions: Versions, clients: list[Client], pooled_client: Client, seconds: int
) -> Exception | None:
    """Return the error that ended the run early, if any, so that the counts are still printed."""
    stop = Event()
    deadline = time.monotonic() + seconds
    with ThreadPoolExecutor(len(clients) + 2) as pool:
        running = [pool.submit(client.run, stop) for client in clients]
        running.append(pool.submit(pooled_client.run_pooled, versions.pooled_dsn, stop))
        running.append(pool.submit(versions.prune, stop))
        try:
            while time.monotonic() < deadline:
                versions.change()
        except Exception as error:  # noqa: BLE001 - it is reported, and fails the run
            return error
        finally:
            stop.set()
    return next((e for run in running if isinstance(e := run.exception(), Exception)), None)


def _memory(client: Client) -> Row:
    samples = client.footprints
    quarter = len(samples) // 4
    if not quarter:
        return {"flat": False}
    row: Row = {}
    growth = []
    for name in ("private", "mapped"):
        sizes = [getattr(sample, f"{name}_mib") for sample in samples]
        early, late = max(sizes[quarter : 2 * quarter]), max(sizes[-quarter:])
        row |= {f"{name}, early": early, f"{name}, late": late}
        growth.append(late - early)
    return row | {"flat": max(growth) <= _ALLOWED_GROWTH_MIB}


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="default: 300")
    parser.add_argument("--clients", type=int, default=3, help="default: 3")
    options = parser.parse_args()
    if options.seconds < 1 or options.clients < 1:
        parser.error("--seconds and --clients must be positive")
    return options


if __name__ == "__main__":
    main()
