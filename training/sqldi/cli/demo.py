"""`sqldi demo`: from an empty database to answers, on a year of real flights."""

import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass

from sqldi.cli.common import DsnOption, connect, report_progress, stderr, stdout
from sqldi.cli.psql_command import psql_command
from sqldi.cli.tables import plain_table
from sqldi.errors import InputError
from sqldi.ingest import flights
from sqldi.options import TrainOptions
from sqldi.pg.session import Connection, fetch_row, has_native_functions, training_session


@dataclass(frozen=True)
class _Question:
    text: str
    # Returns a code and a score.
    query: str
    names_by_code: Callable[[], dict[str, str]]


_QUESTIONS = (
    _Question(
        "Which destinations are most like San Francisco?",
        "SELECT DISTINCT dest, ai_similarity(dest, 'SFO') AS score\n"
        "FROM flights WHERE dest <> 'SFO'\n"
        "ORDER BY score DESC NULLS LAST LIMIT 5;",
        flights.airport_names,
    ),
    _Question(
        "Which destinations belong with Orlando, Tampa and Fort Lauderdale?",
        "SELECT DISTINCT dest, ai_semantic_cluster(dest, 'MCO', 'TPA', 'FLL') AS score\n"
        "FROM flights WHERE dest NOT IN ('MCO', 'TPA', 'FLL')\n"
        "ORDER BY score DESC NULLS LAST LIMIT 4;",
        flights.airport_names,
    ),
    _Question(
        "Atlanta is to Delta as Dallas/Fort Worth is to which airline?",
        "SELECT DISTINCT carrier,\n"
        "       ai_analogy(using_model_column('ATL', dest), 'DL', 'DFW', carrier) AS score\n"
        "FROM flights WHERE carrier <> 'DL'\n"
        "ORDER BY score DESC NULLS LAST LIMIT 3;",
        flights.airline_names,
    ),
    _Question(
        "Which destinations are the most unusual?",
        "SELECT DISTINCT dest, 1 - ai_commonality(dest) AS oddity\n"
        "FROM flights\n"
        "ORDER BY oddity DESC NULLS LAST LIMIT 4;",
        flights.airport_names,
    ),
)


def demo(dsn: DsnOption = None) -> None:
    """Load a year of flights as the table `flights`, train it, and ask it four questions."""
    target = connect(dsn)
    with training_session(target.dsn) as connection:
        if not has_native_functions(connection):
            raise InputError(
                "The demo needs the ai_* functions, and this database has only the portable ones.",
                "Run it in a database that has the sqldi extension, such as the embedded server's.",
            )
        _ensure_table(connection)
        _ensure_model(connection, target.dsn)
        for question in _QUESTIONS:
            _answer(connection, question)
        (kernel,) = fetch_row(connection, "SHOW sqldi.kernel")
    stdout.print(f"\nScored with the {kernel} kernel. To ask your own questions, run:")
    stdout.print(f"  {psql_command(target)}", style="bold")


def _ensure_table(connection: Connection) -> None:
    if flights.is_loaded(connection):
        stderr.print(f"The table {flights.TABLE} is loaded already.", style="dim")
        return
    report_progress("Loading the flights that left New York in 2013")
    stderr.print(f"Loaded {flights.load(connection):,} rows into the table {flights.TABLE}.")


def _ensure_model(connection: Connection, dsn: str) -> None:
    if flights.has_model(connection):
        stderr.print(f"The table {flights.TABLE} has a model already.", style="dim")
        return
    from sqldi.cli.training_display import train_with_display  # Slow to import.

    train_with_display(dsn, flights.TABLE, TrainOptions())


def _answer(connection: Connection, question: _Question) -> None:
    began = time.perf_counter()
    cursor = connection.execute(question.query)
    milliseconds = 1000 * (time.perf_counter() - began)
    code_header, score_header = (column.name for column in cursor.description or ())
    names = question.names_by_code()
    rows = [
        (code, names.get(code, ""), "" if score is None else f"{score:.3f}")
        for code, score in cursor
    ]
    stdout.print(f"\n{question.text}", style="bold")
    stdout.print(textwrap.indent(question.query, "  "), style="cyan")
    stdout.print()
    stdout.print(plain_table((code_header, "name", score_header), rows, {score_header}))
    stdout.print(f"  ({milliseconds:.0f} ms)", style="dim")
