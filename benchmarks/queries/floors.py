"""What scoring adds to the least that a query of the same shape could cost."""

from collections.abc import Iterator
from dataclasses import dataclass

from psycopg import sql

from benchmarks.datasets import LOANS, PAYMENTS
from benchmarks.queries.answers import same_answers
from benchmarks.queries.bench import Bench
from benchmarks.queries.catalog import WRITTEN_IN, every_row, top_ten, workload
from benchmarks.queries.query import Query, explained, runner
from benchmarks.queries.scores import Scores
from benchmarks.report import Duration, Ratio, Row, Table, at_most
from benchmarks.timing import time_interleaved

_TARGET = 1.5
_TARGET_WRITTEN_IN = 2
_TARGETS_FOR_EVERY_ROW = {PAYMENTS: 1.5, LOANS: 2}


@dataclass(frozen=True)
class _Floor:
    query: Query
    name: str
    statement: str
    target: float
    has_index: bool
    # Whether it returns the query's own rows, without their scores.
    has_same_rows: bool = False


def measure(bench: Bench) -> list[Table]:
    details: dict[str, object] = {}
    rows = [_row(bench, floor, details) for floor in (*_written_in(bench), *_scans(bench))]
    note = "Answers are checked against udfs/ scores of the distinct values."
    return [Table("Against queries without a score", note, rows, details)]


def _written_in(bench: Bench) -> Iterator[_Floor]:
    for query in workload(bench):
        if query.template in WRITTEN_IN:
            with bench.database.connect() as connection:
                vendors = [sql.Literal(row[0]) for row in connection.execute(query.native)]
            statement = sql.SQL(WRITTEN_IN[query.template]).format(sql.SQL(", ").join(vendors))
            name = "its ten values written in"
            yield _Floor(query, name, statement.as_string(), _TARGET_WRITTEN_IN, True, True)


def _scans(bench: Bench) -> Iterator[_Floor]:
    for dataset, target in _TARGETS_FOR_EVERY_ROW.items():
        scores = Scores.of(bench, dataset)
        score = scores.similarity()
        names = sql.Identifier(dataset.column), sql.Identifier(dataset.table)
        # Counted, so that sending the values to the client does not slow the baseline.
        distinct = sql.SQL("SELECT count(*) FROM (SELECT DISTINCT {} FROM {}) AS v").format(*names)
        count = sql.SQL("SELECT count(*) FROM {1} WHERE {0} = {2}").format(
            *names, scores.examples[0]
        )
        for has_index in (True, False):
            query = top_ten(score, "top 10, plain DESC", order="DESC")
            yield _Floor(query, "SELECT DISTINCT", distinct.as_string(), _TARGET, has_index)
        for query in (top_ten(score), top_ten(score, "distinct last 10", order="ASC")):
            yield _Floor(query, "counting one value", count.as_string(), _TARGET, False)
        query = every_row(score)
        yield _Floor(query, "hashtext as the score", query.hashed, target, False)


def _row(bench: Bench, floor: _Floor, details: dict[str, object]) -> Row:
    query, dataset = floor.query, floor.query.score.dataset
    forms = {"native": query.native, "baseline": floor.statement}
    name = f"{dataset.table}{'' if floor.has_index else ', no index'}: {query.name}"
    with bench.database.connect() as connection:
        expected = query.reference_answer(connection)
        with connection.transaction(force_rollback=True):
            if not floor.has_index:
                connection.execute(sql.SQL("DROP INDEX {}").format(dataset.index))
            contenders = {form: runner(connection, text) for form, text in forms.items()}
            native, baseline = time_interleaved(contenders, bench.rounds).values()
            details[name] = {form: explained(connection, text) for form, text in forms.items()}
    is_same = not floor.has_same_rows or {r[:-1] for r in native.answer} == set(baseline.answer)
    return {
        "query": name,
        "against": floor.name,
        "native, ms": Duration.of(native),
        "baseline, ms": Duration.of(baseline),
        **at_most(floor.target, Ratio(native.best / baseline.best)),
        "same answer": is_same and same_answers(native.answer, expected),
    }
