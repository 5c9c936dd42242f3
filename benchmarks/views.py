"""How long the performance views take among many tables: python -m benchmarks.views"""

import argparse
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from psycopg import sql

from benchmarks.hardware import describe_hardware
from benchmarks.report import Duration, Ratio, Row, Table, progress
from benchmarks.server import Database, private_server
from benchmarks.timing import Timed, time_interleaved
from sqldi.perf.findings import read_diagnosis
from sqldi.pg.session import Connection, fetch_row

_GROWTH = 10
_TARGET_SECONDS = 1.0
_MOST_STATEMENTS = 500
_UTILITIES_A_MINUTE = 5

# Tiny tables are quick to make. With these thresholds, each still gets advice.
_THRESHOLDS = {"advice_min_pages": 1, "range_min_scans": 1, "cluster_ratio_pct": 101}

_CREATE_TABLE = sql.SQL("""
CREATE TABLE {table} (id serial PRIMARY KEY, name text, amount integer);
CREATE INDEX ON {table} (name);
INSERT INTO {table} SELECT i, md5(i::text), i FROM generate_series(1, 50) i;
ANALYZE {table};
SELECT * FROM {table} WHERE id < 40;
SELECT sqldi_perf.inspect({name})
""")

_INTERVAL_TABLES = """
SELECT relname, array_agg(attname::text ORDER BY attnum)
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE relnamespace = 'sqldi_perf'::regnamespace AND relkind = 'r'
  AND starts_with(relname, '_history_') AND relname <> '_history_utilities'
GROUP BY relname HAVING bool_or(attname = 'ended_at')
"""

# sqldi_perf merges statements older than two hours into one row an hour, so beyond that age they
# are copied only once an hour.
_COPY_INTERVAL = sql.SQL("""
INSERT INTO sqldi_perf.{table} SELECT {columns}
FROM sqldi_perf.{table}, generate_series(%(first)s::integer, %(last)s) age,
     LATERAL (SELECT %(recorded)s - age * interval '1 min') s (moment)
WHERE ended_at = %(recorded)s AND ({name} <> '_history_statements' OR age <= 120 OR age %% 60 = 0)
ORDER BY age DESC
""")
_COPIED_TIMES = {
    "ended_at": sql.SQL("moment"),
    "started_at": sql.SQL("moment - interval '1 min'"),
}

_ADD_SNAPSHOTS = """
INSERT INTO sqldi_perf._history_snapshots (snapshot_id, taken_at, server_started)
OVERRIDING SYSTEM VALUE
SELECT -age, %(recorded)s - age * interval '1 min', pg_postmaster_start_time()
FROM generate_series(%(first)s::integer, %(last)s) age
"""

_ADD_UTILITIES = """
INSERT INTO sqldi_perf._history_utilities
    (source, utility, relid, relation, started_at, ended_at, runs, elapsed_ms, status)
SELECT 'counters', 'AUTOVACUUM', name::regclass, name, moment - interval '1 s', moment, 1,
       900 + age %% 200, 'succeeded'
FROM generate_series(%(first)s::integer, %(last)s) age, generate_series(1, %(runs)s::integer) run,
     LATERAL (SELECT 'public.t' || (age * %(runs)s + run) %% %(tables)s,
                     %(recorded)s - age * interval '1 min') s (name, moment)
"""


class Installation:
    """Tables that are all inspected and all get advice, and a history that grows."""

    def __init__(self, database: Database, tables: int) -> None:
        self.database = database
        self.tables = tables
        self.minutes = 0
        self._set_thresholds(_THRESHOLDS)
        with database.connect({"synchronous_commit": "off", "enable_seqscan": "off"}) as connection:
            for name in (f"t{number}" for number in range(tables)):
                connection.execute(_CREATE_TABLE.format(table=sql.Identifier(name), name=name))
        with database.connect() as connection:
            self._record_an_interval(connection)
            self._recorded = self._record_an_interval(connection)

    def _record_an_interval(self, connection: Connection) -> object:
        """Run real statements, waits and a spill, and return the time of the snapshot after."""
        for number in range(min(self.tables, _MOST_STATEMENTS)):
            lookup = sql.SQL("SELECT * FROM {} WHERE id = 1").format(sql.Identifier(f"t{number}"))
            connection.execute(lookup)
        with ThreadPoolExecutor() as pool, self.database.connect({"work_mem": "64kB"}) as other:
            other.execute("SELECT count(DISTINCT i) FROM generate_series(1, 10000) i")
            sleeping = pool.submit(other.execute, "SELECT pg_sleep(0.3)")
            while not sleeping.done():
                connection.execute("SELECT sqldi_perf.sample_activity(), pg_sleep(0.02)")
        connection.execute("SELECT pg_stat_force_next_flush()")
        connection.execute("SELECT sqldi_perf.take_snapshot()")
        return fetch_row(connection, "SELECT max(taken_at) FROM sqldi_perf._history_snapshots")[0]

    def extend_history(self, minutes: int) -> None:
        """Copy the recorded interval into each earlier minute, back to this many."""
        span = {"recorded": self._recorded, "first": self.minutes + 1, "last": minutes}
        with self.database.connect() as connection:
            for table, names in connection.execute(_INTERVAL_TABLES).fetchall():
                columns = [_COPIED_TIMES.get(name, sql.Identifier(name)) for name in names]
                copy = _COPY_INTERVAL.format(
                    table=sql.Identifier(table), name=table, columns=sql.SQL(", ").join(columns)
                )
                connection.execute(copy, span)
            connection.execute(_ADD_SNAPSHOTS, span)
            runs = {"runs": _UTILITIES_A_MINUTE, "tables": self.tables}
            connection.execute(_ADD_UTILITIES, span | runs)
            self._record_an_interval(connection)
            connection.execute("SELECT sqldi_perf.train_baselines()")
            connection.execute("VACUUM ANALYZE")
            connection.execute("CHECKPOINT")  # Otherwise one would run during the timing.
        self.minutes = minutes

    def time_views(self, rounds: int) -> dict[str, Timed[int]]:
        views = """SELECT viewname FROM pg_views
                   WHERE schemaname = 'sqldi_perf' AND NOT starts_with(viewname, '_') ORDER BY 1"""
        with self.database.connect() as connection:
            names = [name for (name,) in connection.execute(views)]
        names += ["monitoring_status()", "take_snapshot()"]
        timings = time_interleaved({name: partial(self._read, name) for name in names}, rounds)
        report = {"sqldi report, where all get advice": self._report}
        timings |= time_interleaved(report, rounds)
        self._set_thresholds(dict.fromkeys(_THRESHOLDS))
        timings |= time_interleaved({"sqldi report": self._report}, rounds)
        self._set_thresholds(_THRESHOLDS)
        return timings

    def _set_thresholds(self, thresholds: Mapping[str, int | None]) -> None:
        with self.database.connect() as connection:
            for threshold in thresholds.items():
                connection.execute("SELECT sqldi_perf.set(%s, %s)", threshold)

    def _report(self) -> int:
        with self.database.connect() as connection:
            return len(read_diagnosis(connection, None, None).findings)

    def _read(self, name: str) -> int:
        """On a new connection, whose caches of the catalog are empty, as a DBA's would be."""
        with self.database.connect() as connection:
            return connection.execute(f"SELECT * FROM sqldi_perf.{name}").rowcount


def measure(database: Database, tables: int, minutes: int, rounds: int) -> Table:
    progress(f"Creating and inspecting {tables:,} tables")
    installation = Installation(database, tables)
    timings = []
    for history in (minutes, minutes * _GROWTH):
        progress(f"Timing with {history:,} minutes of history")
        installation.extend_history(history)
        timings.append(installation.time_views(rounds))
    short, long = timings
    rows: list[Row] = [
        {
            "view": name,
            "rows": short[name].answer,
            "ms": Duration.of(short[name]),
            f"rows at {_GROWTH}x": long[name].answer,
            f"ms at {_GROWTH}x": Duration.of(long[name]),
            "slower by": Ratio(long[name].best / short[name].best),
            "met": max(short[name].best, long[name].best) <= _TARGET_SECONDS
            and long[name].best <= _GROWTH * short[name].best,
        }
        for name in short
    ]
    note = (
        f"{tables:,} tables with two indexes each, and {minutes:,} minutes of history, then "
        f"{_GROWTH} times that. Best (median) time to connect and receive every row. "
        f"Target: {_TARGET_SECONDS:g} s, and at most {_GROWTH} times slower."
    )
    return Table("Performance views", note, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=5000)
    parser.add_argument("--minutes", type=int, default=2016, help="default: a tenth of 14 days")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if min(vars(arguments).values()) < 1:
        parser.error("each number must be at least 1")
    with private_server(None) as server:
        database = Database(server, "sqldi")
        with database.connect() as connection:
            days = _GROWTH * arguments.minutes / 1440 + 1
            connection.execute("SELECT sqldi_perf.set('retention_days', %s)", [days])
        print(measure(database, arguments.tables, arguments.minutes, arguments.rounds).markdown())
    print(", ".join(f"{name}: {value}" for name, value in describe_hardware().items()))


if __name__ == "__main__":
    main()
