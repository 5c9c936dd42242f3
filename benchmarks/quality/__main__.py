"""Score sqldi's answers and its rivals' on real tables, and print the results as Markdown."""

import argparse
import json
import sys
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.hardware import describe_hardware
from benchmarks.quality.contest import CONTENDERS, PRODUCT, Contest, Scores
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
_HELD_OUT = "Trained with no option but --predict, and judged on a held-out fifth."
_HINDSIGHT = "sqldi has no options. Each rival has its best threshold, chosen in hindsight."


def main() -> None:
    options = _parse_options()
    scores, predictions, recommendations, matches = _run(options)
    results = standings(scores)
    setup = describe_hardware() | {"seed": str(options.seed)}
    rows = [standing.row(options.contender) for standing in results.values()]
    for table in (
        Table("Quality", _NOTE, rows),
        Table("Prediction", _HELD_OUT, predictions),
        Table("Recommending", NOTE, recommendations),
        Table("Matching", _HINDSIGHT, matches),
    ):
        if table.rows:
            print(table.markdown())
    facts = Table("Setup", "One thread.", [{"item": k, "value": v} for k, v in setup.items()])
    print(facts.markdown())

    if options.json:
        tasks = {name: asdict(found) | {"holds": found.holds} for name, found in results.items()}
        options.json.write_text(
            json.dumps(
                {
                    "tasks": tasks,
                    "predictions": predictions,
                    "recommendations": recommendations,
                    "matches": matches,
                    "setup": setup,
                },
                indent=2,
            )
            + "\n"
        )
    if missed := [standing.title for standing in results.values() if standing.holds is False]:
        sys.exit(f"Error: sqldi is below the floor of: {'; '.join(missed)}.")


def _run(options: argparse.Namespace) -> tuple[Scores, list[Row], list[Row], list[Row]]:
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
        names = [n for n in own if n in PREDICTION_TASKS]
        predictions = run_predictions(Bench(data, database()), names) if names else []
        names, rivals = [n for n in own if n in RECOMMENDING_TASKS], options.contender != [PRODUCT]
        recommendations = run_recommending(database(), names, with_rivals=rivals) if names else []
        names = [n for n in own if n in MATCHING_TASKS]
        matches = run_matching(Bench(data, database()), names, with_rivals=rivals) if names else []
        return scores, predictions, recommendations, matches


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="the tables that docs/quality.md lists")
    tasks = [*TASKS, *PREDICTION_TASKS, *RECOMMENDING_TASKS, *MATCHING_TASKS]
    add("--task", action="append", choices=tasks, help="may be repeated (default: all with data)")
    add("--contender", action="append", choices=CONTENDERS, help="may be repeated (default: all)")
    add("--seed", type=int, default=1, help="for training; the samples never change (default: 1)")
    add("--cache", type=Path, metavar="DIR", help="keep the rivals' scores here for reuse")
    add("--only-cached", action="store_true", help="mark rivals that are not in --cache as not run")
    add("--spark", metavar="URL", help="train sqldi with the Spark engine, on this master")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args()

    possible = [name for name, task in TASKS.items() if options.data or not task.needs_data_files]
    possible += [*PREDICTION_TASKS, *MATCHING_TASKS] if options.data else WITHOUT_DATA_FILES
    possible += RECOMMENDING_TASKS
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
