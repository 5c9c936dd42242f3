"""The rate of `sqldi load`, beside plain COPY of the same file: python -m benchmarks.loading"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from psycopg import sql
from pyarrow import csv

from benchmarks import generators
from benchmarks.hardware import describe_hardware
from benchmarks.report import Duration, Ratio, Row, Table, progress
from benchmarks.server import Database, private_server
from benchmarks.timing import time_interleaved
from sqldi.ingest.loading import load
from sqldi.pg.session import fetch_row


def measure(database: Database, path: Path, rounds: int) -> Table:
    """COPY is given the types that the load chose. Both create a table and analyze it."""
    columns = sql.SQL(", ").join(
        sql.SQL("{} {}").format(sql.Identifier(column.name), sql.SQL(column.sql_type))
        for column in load(database.dsn, path, "loaded").columns
    )

    def by_load() -> int:
        with database.connect() as connection:
            connection.execute("DROP TABLE loaded")
        return load(database.dsn, path, "loaded").rows

    def by_copy() -> int:
        with database.connect() as connection, path.open("rb") as file:
            connection.execute("DROP TABLE IF EXISTS copied")
            with connection.transaction(), connection.cursor() as cursor:
                cursor.execute(sql.SQL("CREATE TABLE copied ({})").format(columns))
                with cursor.copy("COPY copied FROM STDIN (FORMAT csv, HEADER)") as copy:
                    while block := file.read(2**20):
                        copy.write(block)
                rows = cursor.rowcount
                cursor.execute("ANALYZE copied")
        return rows

    timings = time_interleaved({"COPY": by_copy, "sqldi load": by_load}, rounds)
    differing = """
        SELECT count(*) FROM ((TABLE loaded EXCEPT ALL TABLE copied)
                              UNION ALL (TABLE copied EXCEPT ALL TABLE loaded)) AS rows"""
    with database.connect() as connection:
        is_same = fetch_row(connection, differing)[0] == 0
    rows: list[Row] = [
        {
            "method": name,
            "rows": timed.answer,
            "ms, best (median)": Duration.of(timed),
            "rows a second": round(timed.answer / timed.best),
            "time beside COPY": Ratio(timed.best / timings["COPY"].best),
            "same table": is_same,
        }
        for name, timed in timings.items()
    ]
    return Table("Loading", f"A CSV file of {path.stat().st_size / 1e6:,.0f} MB.", rows)


def write_payments(path: Path, scale: float) -> None:
    payments = generators.payments(np.random.default_rng(0), scale)["payments"]
    csv.write_csv(payments, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=0.5, help="of the payments table")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, private_server(None) as server:
        path = Path(directory) / "payments.csv"
        write_payments(path, arguments.scale)
        progress("Timing")
        print(measure(Database(server, "postgres"), path, arguments.rounds).markdown())
    print(", ".join(f"{name}: {value}" for name, value in describe_hardware().items()))


if __name__ == "__main__":
    main()
