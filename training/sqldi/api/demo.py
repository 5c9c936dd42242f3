"""The demo: a year of real flights, and four questions about them."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqldi.api.session import Session
from sqldi.api.values import Table
from sqldi.errors import InputError
from sqldi.ingest import flights
from sqldi.pg.session import fetch_row, has_native_functions, training_session


@dataclass(frozen=True)
class DemoState:
    is_loaded: bool
    has_model: bool


@dataclass(frozen=True)
class DemoAnswer:
    question: str
    query: str
    # Each row has a code, its full name and its score.
    table: Table
    seconds: float
    # The name of the SIMD kernel that scored.
    kernel: str


@dataclass(frozen=True)
class _DemoQuestion:
    text: str
    # Returns a code and a score.
    query: str
    names_by_code: Callable[[], dict[str, str]]


_QUESTIONS = (
    _DemoQuestion(
        "Which destinations are most like San Francisco?",
        "SELECT DISTINCT dest, ai_similarity(dest, 'SFO') AS score\n"
        "FROM flights WHERE dest <> 'SFO'\n"
        "ORDER BY score DESC NULLS LAST LIMIT 5;",
        flights.airport_names,
    ),
    _DemoQuestion(
        "Which destinations belong with Orlando, Tampa and Fort Lauderdale?",
        "SELECT DISTINCT dest, ai_semantic_cluster(dest, 'MCO', 'TPA', 'FLL') AS score\n"
        "FROM flights WHERE dest NOT IN ('MCO', 'TPA', 'FLL')\n"
        "ORDER BY score DESC NULLS LAST LIMIT 4;",
        flights.airport_names,
    ),
    _DemoQuestion(
        "Atlanta is to Delta as Dallas/Fort Worth is to which airline?",
        "SELECT DISTINCT carrier,\n"
        "       ai_analogy(using_model_column('ATL', dest), 'DL', 'DFW', carrier) AS score\n"
        "FROM flights WHERE carrier <> 'DL'\n"
        "ORDER BY score DESC NULLS LAST LIMIT 3;",
        flights.airline_names,
    ),
    _DemoQuestion(
        "Which destinations are the most unusual?",
        "SELECT DISTINCT dest, 1 - ai_commonality(dest) AS oddity\n"
        "FROM flights\n"
        "ORDER BY oddity DESC NULLS LAST LIMIT 4;",
        flights.airport_names,
    ),
)


def inspect(session: Session) -> DemoState:
    """Say what an earlier demo left in the database, or refuse one that cannot run the demo."""
    with session.address() as dsn, training_session(dsn) as connection:
        if not has_native_functions(connection):
            raise InputError(
                "The demo needs the ai_* functions, and this database has only the portable ones.",
                "Run it in a database that has the sqldi extension, such as the embedded server's.",
            )
        is_loaded = flights.is_loaded(connection)
        return DemoState(is_loaded, is_loaded and flights.has_model(connection))


def load(session: Session) -> int:
    """Load the flights, and return their number."""
    with session.address() as dsn, training_session(dsn) as connection:
        return flights.load(connection)


def ask(session: Session) -> Iterator[DemoAnswer]:
    with session.address() as dsn, training_session(dsn) as connection:
        for question in _QUESTIONS:
            began = time.perf_counter()
            cursor = connection.execute(question.query)
            seconds = time.perf_counter() - began
            code_header, score_header = (column.name for column in cursor.description or ())
            names = question.names_by_code()
            rows = [(code, names.get(code, ""), score) for code, score in cursor]
            table = Table.of_rows((code_header, "name", score_header), rows)
            (kernel,) = fetch_row(connection, "SHOW sqldi.kernel")
            yield DemoAnswer(question.text, question.query, table, seconds, kernel)
