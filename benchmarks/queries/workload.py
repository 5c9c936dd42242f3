"""Every query of the workload, against the same query with the functions in udfs/."""

from benchmarks.queries.bench import Bench
from benchmarks.queries.catalog import workload
from benchmarks.queries.query import explained, runner
from benchmarks.queries.udf_baseline import UDF_NOTE, against_udfs
from benchmarks.report import Row, Table, progress
from benchmarks.timing import time_interleaved

_TARGET = 10


def measure(bench: Bench) -> list[Table]:
    queries = workload(bench)
    with bench.database.connect() as connection:
        contenders = {query.name: runner(connection, query.native) for query in queries}
        native = time_interleaved(contenders, bench.rounds)
        details: dict[str, object] = {
            query.name: explained(connection, query.native) for query in queries
        }
    rows: list[Row] = []
    for query in queries:
        progress(f"Running udfs/ for {query.name}")
        rows.append({"query": query.name} | against_udfs(bench, query, native[query.name], _TARGET))
    note = f"The baseline is the same query with the functions in udfs/. {UDF_NOTE}"
    return [Table("Workload", note, rows, details)]
