"""Time the scoring queries against their baselines, and print the results as Markdown."""

import argparse
import sys
from pathlib import Path

from benchmarks import datasets
from benchmarks.hardware import describe_hardware
from benchmarks.queries import clients, floors, kernels, memory, neighbors, top_ten, workload
from benchmarks.queries.bench import Bench
from benchmarks.queries.predictions import measure as measure_predictions
from benchmarks.queries.rows import measure as measure_rows
from benchmarks.report import Table, as_json, progress
from benchmarks.server import private_server, reusable_database
from sqldi.errors import SqldiError

_CASES = {
    "top-ten": top_ten.measure,
    "floors": floors.measure,
    "workload": workload.measure,
    "most-similar": neighbors.measure,
    "rows": measure_rows,
    "predictions": measure_predictions,
    "kernels": kernels.measure,
    "clients": clients.measure,
    "memory": memory.measure,
}


def main() -> None:
    options = _parse_options()
    results: dict[str, list[Table]] = {}
    with private_server(options.home) as server:
        name = f"queries_scale_{options.scale:g}_seed_{options.seed}"
        database = reusable_database(server, name, datasets.recipe())
        bench = Bench(database, options.scale, options.seed, options.rounds, options.full_baselines)
        print("# Query speed\n")
        for case in options.only or _CASES:
            progress(f"Measuring {case}")
            results[case] = _printed(_CASES[case](bench))
        results["setup"] = _printed([_describe_setup(bench)])

    if options.json:
        options.json.write_text(as_json(results))
    rows = [row for tables in results.values() for table in tables for row in table.rows]
    if not all(row.get("same answer", True) for row in rows):
        sys.exit("Error: some answers differ from their baseline's.")


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.queries", description=__doc__)
    add = parser.add_argument
    add("--scale", type=float, default=1, help="size of the tables; the targets are set for 1")
    add("--seed", type=int, default=1, help="for the tables, the models and the probes")
    add("--rounds", type=int, default=7, help="timed turns of each contender (default: 7)")
    add("--only", action="append", choices=_CASES, help="run this case; may be repeated")
    add(
        "--home", type=Path, metavar="DIR", help="keep the server, tables and models here for reuse"
    )
    add("--json", type=Path, metavar="FILE", help="also write the results, queries and plans here")
    add("--full-baselines", action="store_true", help="run the udfs/ queries to their end")
    options = parser.parse_args()
    if not 0 < options.scale < float("inf") or options.rounds < 1 or options.seed < 0:
        parser.error("--scale and --rounds must be positive, and --seed must not be negative")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no directory {options.json.parent}")
    return options


def _printed(tables: list[Table]) -> list[Table]:
    for table in tables:
        print(table.markdown(), flush=True)
    return tables


def _describe_setup(bench: Bench) -> Table:
    facts = describe_hardware() | bench.database.describe()
    facts |= {"scale": f"{bench.scale:g}", "seed": str(bench.seed), "rounds": str(bench.rounds)}
    for dataset, trained in bench.used.items():
        facts[dataset.table] = (
            f"{trained.source_rows:,} rows, {trained.tokens:,} values of {dataset.column}, "
            f"{trained.dimensions} dimensions"
        )
    note = (
        "Times are the best of the warm runs, with the median in brackets, and ratios compare the "
        "best. They are taken at the client, with planning, and contenders take turns; udfs/ runs "
        "after the others. The tables are generated, and trained with `--epochs 0`."
    )
    return Table("Setup", note, [{"item": item, "value": value} for item, value in facts.items()])


if __name__ == "__main__":
    try:
        main()
    except SqldiError as error:
        sys.exit(f"Error: {error.message}\n{error.hint or ''}".rstrip())
