"""`sqldi audit`."""

import json
from functools import partial
from pathlib import Path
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
from sqldi.errors import SqldiError
from sqldi.options import TrainRequest
from sqldi.printable import printable_line

_SHOWN = 20
_WRITTEN = 1000
_LONGEST_VALUE = 200


def audit(
    table: TableArgument,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Default: all that hold labels or numbers."),
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Only the rows that pass this condition.")
    ] = None,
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
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a .csv, .xlsx or .parquet file.")
    ] = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """List the cells that are probably wrong, with what was expected. Trains first if it must."""
    from sqldi.api import audit, table_files, tables

    if out is not None:
        table_files.require_writable(out)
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
    if out is not None:
        try:
            table_files.write_table(cells, out)
        except SqldiError:
            _show(cells, k, as_json=as_json)
            raise
    _show(cells, _SHOWN if out else k, as_json=as_json)
    if out is not None:
        stderr.print(printable_line(f"Wrote {len(cells.rows()):,} cells to {out}."))


def _show(cells: Table, most: int, *, as_json: bool) -> None:
    found = cells.rows()
    if as_json:
        print(json.dumps([dict(zip(cells.names, row, strict=True)) for row in found], indent=2))
        return
    if not found:
        stderr.print("No row that was asked for has a value in these columns.")
        return
    for key, column, value, expected, surprise, reason in found[:most]:
        place = column if key is None else f"{column} of {_shortened(key)}"
        line = (
            f'{surprise:.2f}  {place} is "{_shortened(value)}", expected "{_shortened(expected)}"'
        )
        stdout.print(printable_line(line))
        stdout.print(printable_line(f"      {reason or ''}"), style="dim")
    likely = sum(surprise > 0.5 for surprise in cells["surprise"])
    more = " For more, raise --top." if likely == len(found) else ""
    stderr.print(f"{likely:,} of {len(found):,} cells score over 0.5, and are worth a look.{more}")


def _shortened(text: str | None) -> str:
    text = text or ""
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 1]}…"
