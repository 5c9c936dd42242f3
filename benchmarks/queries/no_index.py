"""What scoring adds to a query that has to read every row."""

from psycopg import sql

from benchmarks.datasets import LOANS, PAYMENTS
from benchmarks.queries.answers import same_answers
from benchmarks.queries.bench import Bench
from benchmarks.queries.catalog import every_row, top_ten
from benchmarks.queries.query import explained, runner
from benchmarks.queries.scores import Scores
from benchmarks.report import Duration, Ratio, Row, Table, at_most
from benchmarks.timing import time_interleaved

_TARGETS = {PAYMENTS: 1.5, LOANS: 2}


def measure(bench: Bench) -> list[Table]:
    rows: list[Row] = []
    details: dict[str, object] = {}
    for dataset, target in _TARGETS.items():
        score = Scores.of(bench, dataset).similarity()
        for query in (top_ten(score), every_row(score)):
            name = f"{dataset.table}: {query.name}"
            forms = {"native": query.native, "hashtext": query.hashed}
            with bench.database.connect() as connection:
                expected = query.reference_answer(connection)
                with connection.transaction(force_rollback=True):
                    connection.execute(sql.SQL("DROP INDEX {}").format(dataset.index))
                    contenders = {form: runner(connection, text) for form, text in forms.items()}
                    native, floor = time_interleaved(contenders, bench.rounds).values()
                    details[name] = {f: explained(connection, text) for f, text in forms.items()}
            rows.append(
                {
                    "query": name,
                    "native, ms": Duration.of(native),
                    "hashtext, ms": Duration.of(floor),
                    **at_most(target, Ratio(native.best / floor.best)),
                    "same answer": same_answers(native.answer, expected),
                }
            )
    note = (
        "The btree is dropped. The baseline is the same query with `hashtext(column)` in place of "
        "the score. Answers are checked against udfs/ scores of the distinct values."
    )
    return [Table("With no index", note, rows, details)]
