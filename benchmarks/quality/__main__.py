"""Score sqldi's answers and its rivals' on real tables, and print the results as Markdown."""

import argparse
import json
import sys
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.hardware import describe_hardware
from benchmarks.quality.contest import CONTENDERS, PRODUCT, Contest, Scores
from benchmarks.quality.following import FOLLOWING_TASKS, run_following
from benchmarks.quality.matching import MATCHING_TASKS, run_matching
from benchmarks.quality.prediction import (
    PREDICTION_TASKS,
    WITHOUT_DATA_FILES,
    Bench,
    run_predictions,
)
from benchmarks.quality.recommending import NOTE, RECOMMENDING_TASKS, run_recommending
from benchmarks.quality.standings import standings
from benchmarks.quality.tasks import TASKS
from benchmarks.report import Row, Table
from benchmarks.server import Database, private_server, reusable_database
from sqldi.errors import SqldiError

_NOTE = "Higher is better. The lead is sqldi's score less the best rival's."


@dataclass(frozen=True)
class _Job:
    """Tasks that make a table of their own. `run` takes their names, and whether to run rivals."""

    title: str
    note: str
    tasks: Collection[str]
    without_data_files: Collection[str]
    run: Callable[[Bench, list[str], bool], list[Row]]


# By their names in the JSON.
_JOBS = {
    "predictions": _Job(
        "Prediction",
        "Trained with no option but --predict, and judged on a held-out fifth.",
        PREDICTION_TASKS,
        WITHOUT_DATA_FILES,
        lambda bench, names, _: run_predictions(bench, names),
    ),
    "following": _Job(
        "Related tables",
        "The share of the ten nearest that have the same hidden genre.",
        FOLLOWING_TASKS,
        (),
        lambda bench, names, _: run_following(bench, names),
    ),
    "recommendations": _Job(
        "Recommending",
        NOTE,
        RECOMMENDING_TASKS,
        RECOMMENDING_TASKS,
        lambda bench, names, rivals: run_recommending(bench.database, names, with_rivals=rivals),
    ),
    "matches": _Job(
        "Matching",
        "sqldi has no options. Each rival has its best threshold, chosen in hindsight.",
        MATCHING_TASKS,
        (),
        lambda bench, names, rivals: run_matching(bench, names, with_rivals=rivals),
    ),
}


def main() -> None:
    options = _parse_options()
    scores, of_jobs = _run(options)
    results = standings(scores)
    setup = describe_hardware() | {"seed": str(options.seed)}
    rows = [standing.row(options.contender) for standing in results.values()]
    tables = [Table(job.title, job.note, of_jobs[name]) for name, job in _JOBS.items()]
    for table in (Table("Quality", _NOTE, rows), *tables):
        if table.rows:
            print(table.markdown())
    facts = Table("Setup", "One thread.", [{"item": k, "value": v} for k, v in setup.items()])
    print(facts.markdown())

    if options.json:
        tasks = {name: asdict(found) | {"holds": found.holds} for name, found in results.items()}
        whole = {"tasks": tasks, **of_jobs, "setup": setup}
        options.json.write_text(json.dumps(whole, indent=2) + "\n")
    if missed := [standing.title for standing in results.values() if standing.holds is False]:
        sys.exit(f"Error: sqldi is below the floor of: {'; '.join(missed)}.")


def _run(options: argparse.Namespace) -> tuple[Scores, dict[str, list[Row]]]:
    with ExitStack() as cleanup, threadpool_limits(1):

        @cache
        def database() -> Database:
            server = cleanup.enter_context(private_server(home=None))
            return reusable_database(server, "quality", recipe="")

        data = options.data or Path()
        contest = Contest(
            data, options.seed, database, options.cache, options.only_cached, options.spark
        )
        scores = contest.run({n: TASKS[n] for n in options.task if n in TASKS}, options.contender)
        own = options.task if PRODUCT in options.contender else []
        rivals, of_jobs = options.contender != [PRODUCT], {}
        for name, job in _JOBS.items():
            names = [task for task in own if task in job.tasks]
            of_jobs[name] = job.run(Bench(data, database()), names, rivals) if names else []
        return scores, of_jobs


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="the tables that docs/quality.md lists")
    tasks = [*TASKS, *(task for job in _JOBS.values() for task in job.tasks)]
    add("--task", action="append", choices=tasks, help="may be repeated (default: all with data)")
    add("--contender", action="append", choices=CONTENDERS, help="may be repeated (default: all)")
    add("--seed", type=int, default=1, help="for training; the samples never change (default: 1)")
    add("--cache", type=Path, metavar="DIR", help="keep the rivals' scores here for reuse")
    add("--only-cached", action="store_true", help="mark rivals that are not in --cache as not run")
    add("--spark", metavar="URL", help="train sqldi with the Spark engine, on this master")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args()

    possible = [name for name, task in TASKS.items() if options.data or not task.needs_data_files]
    for job in _JOBS.values():
        possible += job.tasks if options.data else job.without_data_files
    if impossible := [name for name in options.task or [] if name not in possible]:
        parser.error(f"--data is needed for: {', '.join(impossible)}")
    if options.seed < 0:
        parser.error("--seed must not be negative")
    if options.only_cached and not options.cache:
        parser.error("--only-cached needs --cache")
    for directory in (options.data, options.json and options.json.parent):
        if directory and not directory.is_dir():
            parser.error(f"there is no directory {directory}")
    options.task = [name for name in possible if name in (options.task or possible)]
    options.contender = [name for name in CONTENDERS if name in (options.contender or CONTENDERS)]
    return options


if __name__ == "__main__":
    try:
        main()
    except SqldiError as error:
        sys.exit(f"Error: {error.message}\n{error.hint or ''}".rstrip())
    except FileNotFoundError as error:
        sys.exit(f"Error: there is no file {error.filename}.")
