"""The memory that a model takes with ten connections, against one."""

import re
from contextlib import ExitStack

from psycopg import sql

from benchmarks.datasets import PAYMENTS
from benchmarks.queries.bench import Bench
from benchmarks.queries.catalog import every_row
from benchmarks.queries.query import Query
from benchmarks.queries.scores import Scores
from benchmarks.report import Ratio, Row, Table, at_most
from benchmarks.server import SERIAL
from sqldi.pg.session import Connection, fetch_row

_CONNECTIONS = 10
_TARGET = 1.5


def measure(bench: Bench) -> list[Table]:
    query = every_row(Scores.of(bench, PAYMENTS).similarity())
    one, many = (_growth_mib(bench, query, count) for count in (1, _CONNECTIONS))
    rows: list[Row] = [
        {
            "measured": moment,
            "1 connection, MiB": one[moment],
            f"{_CONNECTIONS} connections, MiB": many[moment],
            **at_most(_TARGET, Ratio(many[moment] / one[moment])),
        }
        for moment in one
    ]
    note = (
        "Each connection scores every row of payments, on a restarted server and with no parallel "
        "workers. The figure is the backends' summed proportional set size (PSS), private and "
        "shared, less what they had for the same query with `hashtext`."
    )
    return [Table("Memory for the model", note, rows)]


def _growth_mib(bench: Bench, query: Query, count: int) -> dict[str, float]:
    vector_table = bench.trained(PAYMENTS).vector_table
    bench.database.server.restart()
    with ExitStack() as stack:
        connections = [stack.enter_context(bench.database.connect(SERIAL)) for _ in range(count)]
        # Each connection reads the vector table first. Otherwise its shared buffers would count as
        # the model's memory, with one connection and with ten, and pull their ratio towards one.
        for connection in connections:
            connection.execute(sql.SQL("SELECT max(rows) FROM {}").format(vector_table))
        floor = _footprint_mib(connections, query.hashed)
        scoring = _footprint_mib(connections, query.native)
    return {moment: scoring[moment] - floor[moment] for moment in floor}


def _footprint_mib(connections: list[Connection], statement: str) -> dict[str, float]:
    with ExitStack() as open_statements:
        for connection in connections:
            # A cursor keeps the statement's own memory alive after its last row.
            open_statements.enter_context(connection.transaction())
            cursor = open_statements.enter_context(connection.cursor("scoring"))
            cursor.execute(statement).fetchone()
        during = sum(map(_pss_mib, connections))
    return {
        "with every statement still open": during,
        "after the statements": sum(map(_pss_mib, connections)),
    }


def _pss_mib(connection: Connection) -> float:
    # The backend reads its own file, since it may run as another user than we do.
    (rollup,) = fetch_row(connection, "SELECT pg_read_file('/proc/self/smaps_rollup')")
    (kibibytes,) = re.findall(r"^Pss: +(\d+) kB", rollup, re.MULTILINE)
    return int(kibibytes) / 1024
