"""The distinct top 10 with a btree on the column, against hand-written pgvector SQL and udfs/."""

from contextlib import ExitStack

from psycopg import sql

from benchmarks.datasets import PAYMENTS, TrainedColumn
from benchmarks.queries import pgvector_sql
from benchmarks.queries.answers import same_answers
from benchmarks.queries.bench import Bench
from benchmarks.queries.catalog import as_ibm_writes_it, top_ten
from benchmarks.queries.query import Answer, Query, explained, runner
from benchmarks.queries.scores import Scores
from benchmarks.queries.udf_baseline import UDF_NOTE, against_udfs
from benchmarks.report import Duration, Ratio, Row, Table, at_least
from benchmarks.timing import Timed, time_interleaved, time_once

_TARGET_AGAINST_PGVECTOR = 30
_TARGET_AS_IBM_WRITES_IT = 50
_TARGET_AGAINST_UDFS = 1000


def measure(bench: Bench) -> list[Table]:
    trained = bench.trained(PAYMENTS)
    scores = Scores.of(bench, PAYMENTS)
    query = top_ten(scores.similarity())
    first_run = _time_first_run(bench, query, trained)

    with bench.database.connect() as connection:
        expected = query.reference_answer(connection)
    plain = _Contest(bench, query, scores.examples[0], with_itself=True)
    ibm = _Contest(bench, as_ibm_writes_it(scores), scores.examples[0], with_itself=False)
    rows: list[Row] = [
        plain.row(_TARGET_AGAINST_PGVECTOR),
        ibm.row(_TARGET_AS_IBM_WRITES_IT),
        {"query": query.name, "against": "udfs/"}
        | against_udfs(bench, query, plain.native, _TARGET_AGAINST_UDFS),
        {
            "query": query.name,
            "against": "none: the first run, with no model cached",
            "native, ms": Duration.of(first_run),
            "same answer": same_answers(first_run.answer, expected),
        },
    ]
    details: dict[str, object] = {each.query.name: each.details for each in (plain, ibm)}
    variants: list[Row] = [
        {"variant": name}
        | {each.query.name: Duration.of(each.variants[name]) for each in (plain, ibm)}
        | {"right answers": name in plain.right and name in ibm.right}
        for name in plain.variants
    ]
    note = "In ms. The fastest that gives the right answer is the baseline above."
    return [
        Table("Distinct top 10, with a btree", f"On payments. {UDF_NOTE}", rows, details),
        Table("Hand-written pgvector queries", note, variants),
    ]


class _Contest:
    """A query, timed in turns with each hand-written form of it under each setting."""

    def __init__(self, bench: Bench, query: Query, vendor: str, *, with_itself: bool) -> None:
        forms = pgvector_sql.top_vendors(bench.trained(PAYMENTS), vendor, with_itself=with_itself)
        with ExitStack() as connections:
            plain = connections.enter_context(bench.database.connect())
            statements = {"native": (plain, query.native)}
            for plan, settings in pgvector_sql.PLANS.items():
                connection = connections.enter_context(bench.database.connect(settings))
                for form, statement in forms.items():
                    statements[f"{form}; {plan}"] = (connection, statement)
            contenders = {name: runner(*statement) for name, statement in statements.items()}
            self.variants = time_interleaved(contenders, bench.rounds)
            self.details = {name: explained(*each) for name, each in statements.items()}
            expected = query.reference_answer(plain)
        self.query, self.native = query, self.variants.pop("native")
        self.right = [
            n for n, timed in self.variants.items() if same_answers(timed.answer, expected)
        ]

    def row(self, target: float) -> Row:
        fastest = min(self.right, key=lambda name: self.variants[name].best)
        baseline = self.variants[fastest]
        return {
            "query": self.query.name,
            "against": f"pgvector: {fastest}",
            "native, ms": Duration.of(self.native),
            "baseline, ms": Duration.of(baseline),
            **at_least(target, Ratio(baseline.best / self.native.best)),
            "same answer": same_answers(self.native.answer, baseline.answer),
        }


def _time_first_run(bench: Bench, query: Query, trained: TrainedColumn) -> Timed[Answer]:
    """Time a query on a restarted server, with the tables loaded back into shared buffers."""
    bench.database.server.restart()
    with bench.database.connect() as connection:
        connection.execute(query.hashed)
        connection.execute(sql.SQL("SELECT max(rows) FROM {}").format(trained.vector_table))
    with bench.database.connect() as connection:
        return time_once(runner(connection, query.native))
