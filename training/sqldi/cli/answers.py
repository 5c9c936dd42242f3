"""`sqldi similar`, `sqldi outliers` and `sqldi segments`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sqldi.api.table_files import as_records
from sqldi.api.values import LARGEST_INTEGER, Table
from sqldi.cli.common import DsnOption, JsonOption, TableArgument, connect, stderr, stdout
from sqldi.cli.output import OutOption, WhereOption, hand_over, shortened
from sqldi.printable import printable_line

if TYPE_CHECKING:
    from sqldi.api.questions import Values

_SHOWN_PER_SEGMENT = 3
_FIGURES = ("segment", "description", "score", "reason", "rows")

_Column = Annotated[
    str | None, typer.Option(metavar="COL", help="The column of the values. Default: the key.")
]
_Top = Annotated[
    int, typer.Option("--top", "-k", metavar="N", min=1, max=LARGEST_INTEGER, help="How many.")
]


def similar(
    table: TableArgument,
    value: Annotated[str, typer.Argument(metavar="VALUE", help="A key, or a value of --column.")],
    column: _Column = None,
    among: Annotated[
        str | None, typer.Option(metavar="COL", help="List this column's values instead.")
    ] = None,
    where: WhereOption = None,
    top: _Top = 10,
    out: OutOption = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """List the rows or values that are most like one, and what they have in common.

    In a reason, a value's own shares are of its current rows, and the others
    are as trained. If --out fails, the old file stays and the lines are printed.
    """
    with _asking(dsn, table, column, where) as values:
        answer = values.most_similar(value, top, among)
    hand_over(answer, _show, out, as_json=as_json)


def outliers(
    table: TableArgument,
    column: _Column = None,
    min_rows: Annotated[
        int, typer.Option(metavar="N", min=1, help="Leave out values with fewer rows.")
    ] = 1,
    where: WhereOption = None,
    top: _Top = 10,
    out: OutOption = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """List the least typical rows or values, and what sets each apart."""
    with _asking(dsn, table, column, where) as values:
        answer = values.outliers(top, min_rows)
    hand_over(answer, _show, out, as_json=as_json)


def segments(
    table: TableArgument,
    column: _Column = None,
    count: Annotated[
        int, typer.Option("--segments", "-k", metavar="N", min=1, help="How many segments.")
    ] = 8,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="For another split.")] = 1,
    where: WhereOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """Split the rows or values into segments, and say what marks each."""
    from sqldi.api.segments import segments

    with _asking(dsn, table, column, where) as values:
        answer = segments(values, count, seed)
    hand_over(answer, _show_segments, out, as_json=as_json)
    if out is None and not as_json:
        stderr.print("These are each segment's most central. For all, give --out.", style="dim")


@contextmanager
def _asking(
    dsn: str | None, table: str, column: str | None, where: str | None
) -> "Iterator[Values]":
    from sqldi.api.questions import values_of

    with values_of(connect(dsn), table, column, where) as values:
        if not values.may_explain:
            stderr.print("Note: there are no reasons, because you may not read all of the rows.")
        yield values.giving_reasons(values.may_explain)


def _show(answer: Table, most: int | None) -> None:
    lines = as_records(answer.only(range(len(answer.columns[0]))[:most]))
    if not lines:
        stderr.print("No row that was asked for has a score.")
    for line in lines:
        _print(line, line.get("reason", ""))


def _show_segments(answer: Table, _most: int | None) -> None:
    start = 0
    for segment, size in Counter(answer["segment"].tolist()).items():
        lines = as_records(answer.only(range(start, start + min(size, _SHOWN_PER_SEGMENT))))
        about = f"Segment {segment}: {size:,} ({size / len(answer['segment']):.0%})"
        stdout.print(
            printable_line(f"{about}  {lines[0].get('reason', '')}".rstrip()), style="bold"
        )
        for line in lines:
            _print(line, "")
        start += size


def _print(line: dict[str, Any], reason: str) -> None:
    (_, value), *others = line.items()
    rows = f"  ({line['rows']:,} rows)" if line["rows"] > 1 else ""
    stdout.print(
        printable_line(f"{line['score']:6.3f}  {shortened(value)}{rows}  {reason}".rstrip())
    )
    cells = [f"{n}: {shortened(c)}" for n, c in others if n not in _FIGURES and c is not None]
    if cells:
        stdout.print(printable_line(f"        {', '.join(cells)}"), style="dim")
