"""What it costs to score whole rows: all of a table's, and each one that a trigger is given."""

import math
from collections.abc import Callable
from typing import Any

from psycopg import sql

from benchmarks.datasets import RECEIPTS
from benchmarks.queries.bench import Bench
from benchmarks.queries.query import explained, runner
from benchmarks.report import Duration, Ratio, Row, Table, at_most
from benchmarks.timing import time_interleaved
from sqldi.pg.session import Connection, fetch_row

_SCAN_TARGET = 3
_TRIGGER_TARGET = 1.3
_INSERTS = 500
_TOLERANCE = 1e-4
_SCORES = ("ai_commonality({})", "ai_similarity({}, '1')")

# The rows of a child have its parent's model, and leave with it.
_CHILD = """
    CREATE TABLE {table} (score float8) INHERITS (receipts);
    CREATE INDEX ON {table} (receipt_id)"""
_TRIGGER = """
    CREATE FUNCTION pg_temp.score_row() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.score := ai_commonality(NEW); RETURN NEW; END';
    CREATE TRIGGER score_row BEFORE INSERT ON scored
    FOR EACH ROW EXECUTE FUNCTION pg_temp.score_row()"""


def measure(bench: Bench) -> list[Table]:
    bench.trained(RECEIPTS)
    with bench.database.connect() as connection:
        return [_scans(connection, bench.rounds), _inserts(connection, bench.rounds)]


def _scans(connection: Connection, rounds: int) -> Table:
    baseline = "SELECT sum(hashtext(r::text)) FROM receipts r"
    rows: list[Row] = []
    details: dict[str, object] = {}
    for score in _SCORES:
        name = score.format("r")
        query = f"SELECT avg({name}) FROM receipts r"
        contenders = {"rows": runner(connection, query), "hashtext": runner(connection, baseline)}
        native, floor = time_interleaved(contenders, rounds).values()
        by_key = f"SELECT avg({score.format('receipt_id')}) FROM receipts"
        expected = fetch_row(connection, by_key)[0]
        details[name] = explained(connection, query)
        rows.append(
            {
                "score": name,
                "rows, ms": Duration.of(native),
                "hashtext, ms": Duration.of(floor),
                **at_most(_SCAN_TARGET, Ratio(native.best / floor.best)),
                "same answer": math.isclose(native.answer[0][0], expected, abs_tol=_TOLERANCE),
            }
        )
    note = (
        "Each row of `receipts` has 10 columns. The baseline is `sum(hashtext(r::text))`. "
        "The mean score is checked against that of the keys."
    )
    return Table("Every row, as a row", note, rows, details)


def _inserts(connection: Connection, rounds: int) -> Table:
    new_rows = connection.execute("SELECT * FROM receipts LIMIT %s", [_INSERTS]).fetchall()
    tables = ("plain", "scored")
    connection.execute("DROP TABLE IF EXISTS plain, scored")
    for table in tables:
        connection.execute(sql.SQL(_CHILD).format(table=sql.Identifier(table)))
    connection.execute(_TRIGGER)
    connection.prepare_threshold = 0

    contenders = {table: _inserter(connection, table, new_rows) for table in tables}
    agrees = """
        SELECT bool_and(abs(score - ai_commonality(r.receipt_id)) < %s IS TRUE)
        FROM scored JOIN ONLY receipts r USING (receipt_id)"""
    rows: list[Row] = []
    for setting in ("on", "off"):
        connection.execute("SELECT set_config('synchronous_commit', %s, false)", [setting])
        plain, scored = time_interleaved(contenders, rounds).values()
        rows.append(
            {
                "synchronous_commit": setting,
                "with the trigger, ms": Duration.of(scored, len(new_rows)),
                "without, ms": Duration.of(plain, len(new_rows)),
                **at_most(_TRIGGER_TARGET, Ratio(scored.best / plain.best)),
                "same answer": fetch_row(connection, agrees, [_TOLERANCE])[0],
            }
        )
    connection.execute("DROP TABLE plain, scored")
    note = (
        "Each prepared INSERT is a transaction of one row. The trigger stores "
        "`ai_commonality(NEW)`, which is checked against the key's."
    )
    return Table("A scoring trigger", note, rows)


def _inserter(
    connection: Connection, table: str, rows: list[tuple[Any, ...]]
) -> Callable[[], None]:
    places = sql.SQL(", ").join(sql.Placeholder() * len(rows[0]))
    insert = sql.SQL("INSERT INTO {} VALUES ({})").format(sql.Identifier(table), places).as_string()
    cursor = connection.cursor()

    def insert_all() -> None:
        for row in rows:
            cursor.execute(insert, row)

    return insert_all
