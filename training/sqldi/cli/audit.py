"""`sqldi audit`."""

from functools import partial
from typing import Annotated

import typer

from sqldi.api.values import LARGEST_INTEGER, Table
from sqldi.cli.common import (
    DsnOption,
    JsonOption,
    TableArgument,
    connect,
    report_progress,
    stderr,
    stdout,
)
from sqldi.cli.output import OutOption, WhereOption, hand_over, shortened
from sqldi.options import TrainRequest
from sqldi.printable import printable_line

_SHOWN = 20
_WRITTEN = 1000


def audit(
    table: TableArgument,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Default: all that hold labels or numbers."),
    ] = None,
    where: WhereOption = None,
    top: Annotated[
        int | None,
        typer.Option(
            "--top",
            "-k",
            metavar="N",
            min=1,
            max=LARGEST_INTEGER,
            help=f"How many cells. Default: {_SHOWN}, or {_WRITTEN} for a file.",
        ),
    ] = None,
    out: OutOption = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """List the cells that are probably wrong, with what was expected. Trains first if it must."""
    from sqldi.api import audit, tables

    session = connect(dsn)
    names = TrainRequest.split_names(columns, tables.column_names(session, table))
    k = top or (_WRITTEN if out else _SHOWN)
    plan = audit.plan_audit(session, table, k, names if columns else None, where)
    if plan.notice:
        stderr.print(printable_line(plan.notice))
    if plan.training:
        from sqldi.api.training import train
        from sqldi.cli.training_display import show_run

        trained = show_run("Training", partial(train, session, table, plan.training))
        stderr.print(trained.headline)
    report_progress("Checking the cells")
    cells = audit.suspect_cells(session, plan)
    hand_over(cells, _show, out, as_json=as_json)


def _show(cells: Table, most: int | None) -> None:
    found = cells.rows()
    if not found:
        stderr.print("No row that was asked for has a value in these columns.")
        return
    for key, column, value, expected, surprise, reason in found[:most]:
        place = column if key is None else f"{column} of {shortened(key)}"
        line = f'{surprise:.2f}  {place} is "{shortened(value)}", expected "{shortened(expected)}"'
        stdout.print(printable_line(line))
        stdout.print(printable_line(f"      {reason or ''}"), style="dim")
    likely = sum(surprise > 0.5 for surprise in cells["surprise"])
    more = " For more, raise --top." if likely == len(found) else ""
    stderr.print(f"{likely:,} of {len(found):,} cells score over 0.5, and are worth a look.{more}")
