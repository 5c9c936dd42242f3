"""What a recommendation costs, beside a cached most_similar on the same items."""

from functools import partial

from benchmarks.report import Duration, Ratio, Row, at_most
from benchmarks.server import SERIAL, Database
from benchmarks.timing import time_interleaved
from sqldi.pg.session import Connection

_TARGET = 5
_ROUNDS = 7
_SAMPLE = 100
_SIZES = "SELECT customer_id::text FROM purchases GROUP BY customer_id ORDER BY count(*) DESC, 1"
_BASKET = "SELECT product_id::text FROM purchases WHERE customer_id = %s LIMIT 5"
_RECOMMEND = "sqldi.recommend('purchases', 'customer_id', {}, 'product_id', {})"
_SIMILAR = "SELECT * FROM sqldi.most_similar('purchases', 'product_id', %s)"


def call_rows(database: Database) -> list[Row]:
    with database.connect(SERIAL) as connection:
        customers = [customer for (customer,) in connection.execute(_SIZES)]
        spread = customers[:: max(len(customers) // _SAMPLE, 1)][1:]
        basket = [product for (product,) in connection.execute(_BASKET, [spread[0]])]
        one = "SELECT * FROM " + _RECOMMEND.format("%s", 10)
        many = "SELECT * FROM unnest(%s::text[]) AS customer, " + _RECOMMEND.format("customer", 10)
        cases: dict[str, tuple[str, list[object], int]] = {
            "most_similar": (_SIMILAR, [basket[0]], 1),
            "customers of all sizes, a query each": (one, [*spread], len(spread)),
            "the same, by one query": (many, [spread], len(spread)),
            "the customer with the most rows": (one, [customers[0]], 1),
            "no history": (one, ["-1"], 1),
            "a basket of five": (
                "SELECT * FROM sqldi.recommend_for('purchases', 'product_id', %s)",
                [basket],
                1,
            ),
            "all items": (
                "SELECT count(*) FROM " + _RECOMMEND.format("%s", "NULL"),
                [spread[0]],
                1,
            ),
        }
        runs = {name: partial(_ask, connection, *case[:2]) for name, case in cases.items()}
        timings = time_interleaved(runs, _ROUNDS)
    times = {name: Duration.of(timings[name], case[2]) for name, case in cases.items()}
    floor = times["most_similar"].best_ms
    rows: list[Row] = []
    for name, time in times.items():
        has_target = name not in ("most_similar", "all items")
        judged = at_most(_TARGET, Ratio(time.best_ms / floor)) if has_target else {}
        rows.append({"call": name, "ms each": time, **judged})
    return rows


def _ask(connection: Connection, query: str, values: list[object]) -> None:
    for value in values:
        connection.execute(query, [value]).fetchall()
