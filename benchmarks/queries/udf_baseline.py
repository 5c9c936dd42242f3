"""Timing the udfs/ form of a query, which can take minutes, for no longer than a target needs."""

import math

from psycopg import errors

from benchmarks.queries.answers import same_answers
from benchmarks.queries.bench import Bench
from benchmarks.queries.query import Answer, Query, runner
from benchmarks.report import Duration, Ratio, Row, at_least
from benchmarks.timing import Timed, time_once

UDF_NOTE = (
    'Where udfs/ shows "stopped", it was cancelled at twice the time that the target needs, and '
    "the answer was checked against udfs/ scores of the distinct values. `--full-baselines` lets "
    "it finish."
)

_MARGIN = 2
_SHORTEST_TIMEOUT_MS = 1000
_SECONDS_FOR_REPEATS = 5


def against_udfs(bench: Bench, query: Query, native: Timed[Answer], target: float) -> Row:
    needed_ms = math.ceil(1000 * native.best * target * _MARGIN)
    timeout_ms = 0 if bench.full_baselines else max(needed_ms, _SHORTEST_TIMEOUT_MS)
    # The reference answer comes first, because it also warms the tables that the baseline reads.
    with bench.database.connect() as connection:
        answers = [query.reference_answer(connection)]

    baseline = _time_until_stopped(bench, query.portable, timeout_ms)
    shown: str | Duration
    if baseline is None:
        shown = f"stopped at {timeout_ms:,}"
        ratio = Ratio(timeout_ms / 1000 / native.best, is_lower_bound=True)
    else:
        shown, ratio = Duration.of(baseline), Ratio(baseline.best / native.best)
        answers.append(baseline.answer)
    return {
        "native, ms": Duration.of(native),
        "baseline, ms": shown,
        **at_least(target, ratio),
        "same answer": all(same_answers(native.answer, each, query.cut_rows) for each in answers),
    }


def _time_until_stopped(bench: Bench, statement: str, timeout_ms: int) -> Timed[Answer] | None:
    runs: list[Timed[Answer]] = []
    with bench.database.connect({"statement_timeout": str(timeout_ms)}) as connection:
        try:
            while len(runs) < bench.rounds and sum(r.best for r in runs) < _SECONDS_FOR_REPEATS:
                runs.append(time_once(runner(connection, statement)))
        except errors.QueryCanceled:
            if not runs:
                return None
    return Timed(runs[0].answer, [run.best for run in runs])
