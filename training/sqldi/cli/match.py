"""`sqldi match`."""

from typing import Annotated

import typer

from sqldi.cli.common import DsnOption, TableArgument, connect, stdout
from sqldi.cli.progress import progress_bar
from sqldi.engines.matching.request import MatchRequest
from sqldi.options import TrainRequest
from sqldi.printable import printable_line


def match(
    table: TableArgument,
    into: Annotated[
        str, typer.Option(metavar="RESULT", help="The table to write, with a line for each row.")
    ],
    other: Annotated[
        str | None, typer.Argument(metavar="[OTHER]", help="A second list. Default: TABLE itself.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="COL", help="Match this column's spellings. Needs no key.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Compare only these. Default: all but keys."),
    ] = None,
    min_probability: Annotated[
        float, typer.Option(metavar="P", help="Join a pair that is at least this likely.")
    ] = MatchRequest.min_probability,
    one_to_one: Annotated[
        bool, typer.Option("--one-to-one", help="Give a row at most one match in the other list.")
    ] = False,
    dsn: DsnOption = None,
) -> None:
    """Find the rows that are the same thing, in one table or in two. No training is needed.

    A row's key is the model's, else the primary key, else a unique identifier.
    Keys, other surrogate ids and structured columns such as JSON are not
    compared. Two tables' columns are paired by name, or else by type and
    shared words, so first_name and last_name can meet full_name.

    The result gives composite keys, and keys of different types, as text.
    Decisions on keys that are gone, or within one of two lists, are skipped.
    """
    from sqldi.api import matching, tables

    session = connect(dsn)
    if columns is not None:
        stored = [n for each in (table, other) if each for n in tables.column_names(session, each)]
        columns = TrainRequest.split_names(columns, stored)
    request = MatchRequest(table, into, other, column, columns, min_probability, one_to_one)
    with progress_bar() as advance:
        matched = matching.match(session, request, advance)
    for line in (matched.headline, *matched.notes):
        stdout.print(printable_line(line))
