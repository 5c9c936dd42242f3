"""What it costs to predict a column of every row, and to look for wrong cells."""

from benchmarks.datasets import CLAIMS, SALES
from benchmarks.queries.bench import Bench
from benchmarks.queries.query import runner
from benchmarks.report import Duration, Ratio, Row, Table, at_most
from benchmarks.timing import time_interleaved
from sqldi.pg.session import Connection, fetch_row

_TARGET = 5
_AGREES = """
    SELECT bool_and(abs(ai_probability(r, %(column)s, predicted) - probability) < 1e-4
                    AND abs(ai_surprise(r, %(column)s) - surprise) < 1e-4 IS TRUE)
    FROM (SELECT t FROM {0} t LIMIT 20) AS first (r),
         sqldi._predictions('{0}', %(column)s, to_jsonb(r))"""


def measure(bench: Bench) -> list[Table]:
    bench.trained(SALES)
    bench.trained(CLAIMS)
    with bench.database.connect() as connection:
        return [_predictions(connection, bench.rounds), _surprises(connection, bench.rounds)]


def _predictions(connection: Connection, rounds: int) -> Table:
    contenders = {
        "predicted": runner(connection, "SELECT count(ai_predict(s, 'method')) FROM sales s"),
        "hashtext": runner(connection, "SELECT sum(hashtext(s::text)) FROM sales s"),
    }
    predicted, floor = time_interleaved(contenders, rounds).values()
    row: Row = {
        "ai_predict, ms": Duration.of(predicted),
        "hashtext, ms": Duration.of(floor),
        **at_most(_TARGET, Ratio(predicted.best / floor.best)),
        "same answer": _agrees(connection, "sales", "method"),
    }
    note = (
        "Each row of `sales` has 10 columns, and the predicted one has three values. The baseline "
        "is `sum(hashtext(s::text))`. A few rows are checked against the SQL forms."
    )
    return Table("Predicting every row", note, [row])


def _surprises(connection: Connection, rounds: int) -> Table:
    contenders = {
        column: runner(connection, f"SELECT avg(ai_surprise(c, '{column}')) FROM claims c")
        for column in CLAIMS.predicted
    }
    rows: list[Row] = [
        {
            "column": column,
            "values": fetch_row(connection, f"SELECT count(DISTINCT {column}) FROM claims")[0],
            "ai_surprise, ms": Duration.of(timing),
            "same answer": _agrees(connection, "claims", column),
        }
        for column, timing in time_interleaved(contenders, rounds).items()
    ]
    return Table("The surprise of every cell", "One column of `claims` at a time.", rows)


def _agrees(connection: Connection, table: str, column: str) -> bool:
    return bool(connection.execute(_AGREES.format(table), {"column": column}).fetchall()[0][0])
