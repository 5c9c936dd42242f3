"""The distinct top 10 with a btree on the column, against hand-written pgvector SQL and udfs/."""

from contextlib import ExitStack

from psycopg import sql

from benchmarks.datasets import PAYMENTS, TrainedColumn
from benchmarks.queries import pgvector_sql
from benchmarks.queries.answers import same_answers
from benchmarks.queries.bench import Bench
from benchmarks.queries.catalog import top_ten
from benchmarks.queries.query import Answer, Query, explained, runner
from benchmarks.queries.scores import Scores
from benchmarks.queries.udf_baseline import UDF_NOTE, against_udfs
from benchmarks.report import Duration, Ratio, Row, Table, at_least
from benchmarks.timing import Timed, time_interleaved, time_once

_TARGET_AGAINST_PGVECTOR = 10
_TARGET_AGAINST_UDFS = 1000


def measure(bench: Bench) -> list[Table]:
    trained = bench.trained(PAYMENTS)
    scores = Scores.of(bench, PAYMENTS)
    query = top_ten(scores.similarity())
    first_run = _time_first_run(bench, query, trained)

    with ExitStack() as connections:
        plain = connections.enter_context(bench.database.connect())
        statements = {"native": (plain, query.native)}
        for plan, settings in pgvector_sql.PLANS.items():
            connection = connections.enter_context(bench.database.connect(settings))
            for form, statement in pgvector_sql.top_vendors(trained, scores.examples[0]).items():
                statements[f"{form}; {plan}"] = (connection, statement)
        contenders = {name: runner(*statement) for name, statement in statements.items()}
        variants = time_interleaved(contenders, bench.rounds)
        details: dict[str, object] = {name: explained(*each) for name, each in statements.items()}
        expected = query.reference_answer(plain)

    native = variants.pop("native")
    is_right = {name: same_answers(timed.answer, expected) for name, timed in variants.items()}
    fastest = min((name for name in variants if is_right[name]), key=lambda n: variants[n].best)
    rows: list[Row] = [
        {
            "against": f"pgvector: {fastest}",
            "native, ms": Duration.of(native),
            "baseline, ms": Duration.of(variants[fastest]),
            **at_least(_TARGET_AGAINST_PGVECTOR, Ratio(variants[fastest].best / native.best)),
            "same answer": same_answers(native.answer, variants[fastest].answer),
        },
        {"against": "udfs/"} | against_udfs(bench, query, native, _TARGET_AGAINST_UDFS),
        {
            "against": "none: the first run, with no model cached",
            "native, ms": Duration.of(first_run),
            "same answer": same_answers(first_run.answer, expected),
        },
    ]
    return [
        Table("Distinct top 10, with a btree", f"On payments. {UDF_NOTE}", rows, details),
        Table(
            "Hand-written pgvector queries",
            "The fastest that gives the right answer is the baseline above.",
            [
                {"variant": name, "ms": Duration.of(timed), "right answer": is_right[name]}
                for name, timed in variants.items()
            ],
        ),
    ]


def _time_first_run(bench: Bench, query: Query, trained: TrainedColumn) -> Timed[Answer]:
    """Time a query on a restarted server, with the tables loaded back into shared buffers."""
    bench.database.server.restart()
    with bench.database.connect() as connection:
        connection.execute(query.hashed)
        connection.execute(sql.SQL("SELECT max(rows) FROM {}").format(trained.vector_table))
    with bench.database.connect() as connection:
        return time_once(runner(connection, query.native))
