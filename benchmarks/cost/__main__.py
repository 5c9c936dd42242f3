"""Measure what training costs, and print the results as Markdown."""

import argparse
import inspect
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from psycopg import sql

from benchmarks import generators
from benchmarks.cost import people, plain_gensim, recommending, shapes
from benchmarks.cost.cluster_usage import ClusterUsage
from benchmarks.cost.runs import Cost, measure_command
from benchmarks.datasets import ensure_table
from benchmarks.hardware import describe_hardware
from benchmarks.quality.matching_measures import pairs_f1
from benchmarks.report import Ratio, Row, Table, as_json, at_least, at_most
from benchmarks.server import Database, private_server, reusable_database
from sqldi.options import DEFAULT_MEMORY, memory_bytes
from sqldi.pg.session import fetch_row

_KEY = ("--key", "loan_id", "--reset-options")
_BASELINE_ROWS = 40_000

# A key's rows lie far apart, as the monthly reports of a loan do.
_MOST_LOANS = """
CREATE OR REPLACE VIEW most_loans AS
SELECT copies.* FROM generate_series(1, 202) AS copy,
    LATERAL (SELECT loan_id || '-' || (copy % 30)::text AS loan_id, {} FROM loans OFFSET 0) copies
"""
_KEYS_OF_MOST_LOANS = """
SELECT rows, tokens FROM sqldi.columns
WHERE object = 'most_loans'::regclass AND deployed AND column_name = 'loan_id'"""


class _Cases:
    def __init__(self, database: Database, options: argparse.Namespace) -> None:
        self._database = database
        self._options = options

    @cached_property
    def _default(self) -> Cost:
        self._ensure("loans", lambda rng, scale: generators.loans(rng, scale)["loans"])
        return measure_command(self._database, "train", "loans", *_KEY)

    def loans(self) -> Table:
        default = self._default
        refresh = measure_command(self._database, "refresh", "loans")
        fast = measure_command(self._database, "train", "loans", *_KEY, "--epochs", "0")
        timed_rows = None if self._options.full_baseline else _BASELINE_ROWS
        plain = plain_gensim.cpu_seconds(self._database, "loans", "loan_id", timed_rows)
        rows: list[Row] = [
            {"run": "plain gensim skip-gram", "CPU, s": plain},
            {"run": "train", **default.row(), **at_least(100, Ratio(plain / default.cpu))},
            *(
                {"run": name, **cost.row(), **at_least(2, Ratio(default.cpu / cost.cpu))}
                for name, cost in (("train --epochs 0", fast), ("refresh", refresh))
            ),
        ]
        note = "By CPU, train is compared with plain gensim, and the others with train."
        if timed_rows:
            note += f" Plain gensim is extrapolated from one epoch on {timed_rows:,} rows."
        return Table("Loans", note, rows)

    def predict(self) -> Table:
        rows: list[Row] = []
        self._ensure("wide_loans", shapes.loans_with_large_columns)
        for table, targets in (("loans", ("state", "balance")), ("wide_loans", ("broker",))):
            train = partial(measure_command, self._database, "train", table, *_KEY)
            plain = self._default if table == "loans" else train()
            rows.append({"table": table, **plain.row()})
            for target in (*targets, "all"):
                cost = train("--predict", target)
                limit = at_most(2 if target == "all" else 1.2, Ratio(cost.cpu / plain.cpu))
                rows.append({"table": table, "--predict": target, **cost.row(), **limit})
        return Table("Predicting", "By CPU. wide_loans has two columns of 100,000 values.", rows)

    def recommend(self) -> Table:
        self._ensure("purchases", shapes.purchases)
        rows: list[Row] = []
        for memory in self._options.memory or (DEFAULT_MEMORY,):
            cost = measure_command(self._database, "train", "purchases", "--memory", memory)
            within = cost.peak_bytes <= memory_bytes(memory)
            rows.append({"call": f"train --memory {memory}", **cost.row(), "met": within})
        note = "Ten million purchases of 100,000 products. The ratios are to a cached most_similar."
        return Table("Recommending", note, rows + recommending.call_rows(self._database))

    @cached_property
    def _many(self) -> Cost:
        self._ensure("many_loans", lambda rng, scale: generators.loans(rng, 10 * scale)["loans"])
        return measure_command(self._database, "train", "many_loans", *_KEY)

    def spark(self) -> Table:
        local, engine = self._many, ("--engine", "spark", "--master", self._options.master)
        with ClusterUsage() as cluster:
            cost = measure_command(self._database, "train", "many_loans", *_KEY, *engine)
        peaks: Row = {f"{role}, MB": size >> 20 for role, size in cluster.peak_bytes.items()}
        on_spark = {**cost.row(), "CPU, s": cost.cpu + cluster.cpu_seconds, **peaks}
        rows: list[Row] = [{"engine": "local", **local.row()}, {"engine": "spark", **on_spark}]
        note = f"The master is {self._options.master}. The plain peak is the driver's Python."
        return Table("Both engines on ten times the loans", note, rows)

    def ten_times(self) -> Table:
        default, cost = self._default, self._many
        row = {
            **cost.row(),
            **at_most(11, Ratio(cost.seconds / default.seconds)),
            "within --memory": cost.peak_bytes <= memory_bytes(DEFAULT_MEMORY),
        }
        return Table("Ten times the loans", "The ratio is to the time of the loans.", [row])

    def largest(self) -> Table:
        self._ensure("loans", lambda rng, scale: generators.loans(rng, scale)["loans"])
        with self._database.connect() as connection:
            names = [
                column.name
                for column in connection.execute("TABLE loans LIMIT 0").description or ()
            ]
            connection.execute(
                sql.SQL(_MOST_LOANS).format(sql.SQL(", ").join(map(sql.Identifier, names[1:])))
            )
            cost = measure_command(self._database, "train", "most_loans", *_KEY)
            rows, keys = fetch_row(connection, _KEYS_OF_MOST_LOANS)
        met = cost.seconds <= 3600 and cost.peak_bytes <= 4 << 30
        row: Row = {"rows": rows, "keys": keys, **cost.row(), "within an hour and 4 GB": met}
        note = "A view repeats the loans 202 times, under 30 times as many keys."
        return Table("The largest table that IBM has published", note, [row])

    def match(self) -> Table:
        small, first = self._matched("people", 100_000)
        large, second = self._matched("many_people", 1_000_000)
        limit = at_most(15, Ratio(large.seconds / small.seconds))
        limit["ratio of CPU"] = Ratio(large.cpu / small.cpu)
        limit["within 10 minutes and 2 GB"] = large.seconds <= 600 and large.peak_bytes <= 2 << 30
        note = "F1 is over the pairs inside clusters. The ratio is to the time of the first."
        return Table("Matching people", note, [first, {**second, **limit}])

    def _matched(self, table: str, rows: int) -> tuple[Cost, Row]:
        self._ensure(table, partial(people.people, rows=rows))
        with self._database.connect() as connection:
            connection.execute(f"CREATE UNIQUE INDEX IF NOT EXISTS {table}_id ON {table} (id)")
            command = ("match", table, "--into", f"{table}_found")
            cost = measure_command(self._database, *command, has_phases=False)
            found = connection.execute(f"SELECT cluster FROM {table}_found ORDER BY key")
            clusters = np.array([cluster for (cluster,) in found])
        score = pairs_f1(people.entities(len(clusters)), clusters, np.zeros(len(clusters), bool))
        return cost, {"rows": len(clusters), **cost.row(), "F1": f"{score:.3f}"}

    def shapes(self) -> Table:
        rows: list[Row] = []
        for name, generate in shapes.SHAPES.items():
            self._ensure(name, generate)
            for memory in self._options.memory or (DEFAULT_MEMORY, "640MB"):
                cost = measure_command(self._database, "train", name, "--memory", memory)
                within = cost.peak_bytes <= memory_bytes(memory)
                rows.append({"table": name, "--memory": memory, **cost.row(), "within": within})
        return Table("Hard shapes", "Each is trained with the defaults.", rows)

    def _ensure(
        self, name: str, generate: Callable[[np.random.Generator, float], pa.Table]
    ) -> None:
        rng = np.random.default_rng(1)
        ensure_table(self._database, name, partial(generate, rng, self._options.scale))


_CASES = {
    "loans": _Cases.loans,
    "predict": _Cases.predict,
    "recommend": _Cases.recommend,
    "match": _Cases.match,
    "ten-times": _Cases.ten_times,
    "spark": _Cases.spark,
    "shapes": _Cases.shapes,
    "largest": _Cases.largest,
}
# It needs a quarter of an hour, and 30 GB of disk.
_ONLY_IF_NAMED = "largest"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cost", description=__doc__)
    add = parser.add_argument
    add("--scale", type=float, default=1, help="size of the tables; the targets are set for 1")
    add("--only", action="append", choices=_CASES, help="run this case; may be repeated")
    add(
        "--memory",
        action="append",
        metavar="SIZE",
        help="for shapes and recommend; may be repeated",
    )
    add("--home", type=Path, metavar="DIR", help="keep the server and the tables here for reuse")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--master", default="local-cluster[2,1,1024]", metavar="URL", help="one on this machine")
    add("--full-baseline", action="store_true", help="run plain gensim to its end")
    options = parser.parse_args()

    results = {}
    with private_server(options.home) as server:
        recipe = "".join(map(inspect.getsource, (generators, shapes, people)))
        cases = _Cases(reusable_database(server, f"cost_{options.scale:g}", recipe), options)
        print("# Training cost\n")
        for name in options.only or [name for name in _CASES if name != _ONLY_IF_NAMED]:
            results[name] = [_CASES[name](cases)]
            print(results[name][0].markdown(), flush=True)
    print(Table("Setup", "CPU includes the server's.", [dict(describe_hardware())]).markdown())
    if options.json:
        options.json.write_text(as_json(results))


if __name__ == "__main__":
    main()
