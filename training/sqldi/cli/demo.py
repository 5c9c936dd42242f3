"""`sqldi demo`: from an empty database to answers, on a year of real flights."""

import textwrap
from functools import partial

from sqldi.api import demo as steps
from sqldi.cli.common import DsnOption, connect, report_progress, stderr, stdout
from sqldi.cli.psql_command import psql_command
from sqldi.cli.tables import plain_table
from sqldi.ingest.flights import TABLE
from sqldi.options import TrainRequest


def demo(dsn: DsnOption = None) -> None:
    """Load a year of flights as the table `flights`, train it, and ask it four questions."""
    session = connect(dsn)
    state = steps.inspect(session)
    if state.is_loaded:
        stderr.print(f"The table {TABLE} is loaded already.", style="dim")
    else:
        report_progress("Loading the flights that left New York in 2013")
        stderr.print(f"Loaded {steps.load(session):,} rows into the table {TABLE}.")
    if state.has_model:
        stderr.print(f"The table {TABLE} has a model already.", style="dim")
    else:
        from sqldi.api.training import train
        from sqldi.cli.training_display import show_run

        show_run("Training", partial(train, session, TABLE, TrainRequest()))
    for answer in steps.ask(session):
        _show(answer)
    stdout.print(f"\nScored with the {answer.kernel} kernel. To ask your own questions, run:")
    stdout.print(f"  {psql_command(session.target)}", style="bold")


def _show(answer: steps.DemoAnswer) -> None:
    headers = answer.table.names
    rows = [(*row, "" if score is None else f"{score:.3f}") for *row, score in answer.table.rows()]
    stdout.print(f"\n{answer.question}", style="bold")
    stdout.print(textwrap.indent(answer.query, "  "), style="cyan")
    stdout.print()
    stdout.print(plain_table(headers, rows, {headers[-1]}))
    stdout.print(f"  ({1000 * answer.seconds:.0f} ms)", style="dim")
