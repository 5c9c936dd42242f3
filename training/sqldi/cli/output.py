"""Handing an answer over: to the terminal, as JSON, or in a file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from sqldi.api.table_files import as_records, require_writable, write_table
from sqldi.api.values import Table
from sqldi.cli.common import stderr
from sqldi.printable import clipped, printable_line

_SHOWN_BESIDE_A_FILE = 20
_LONGEST_VALUE = 200


def _checked(path: Path | None) -> Path | None:
    if path is not None:
        require_writable(path)
    return path


OutOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write a .csv, .xlsx or .parquet file.", callback=_checked),
]
WhereOption = Annotated[
    str | None, typer.Option(metavar="SQL", help="Only the rows that pass this condition.")
]


def hand_over(
    answer: Table, show: Callable[[Table, int | None], None], out: Path | None, *, as_json: bool
) -> None:
    """`show` is told how many lines to print at most. All are, unless they are in a file."""
    most = None
    try:
        if out is not None:
            write_table(answer, out)
            most = _SHOWN_BESIDE_A_FILE
    finally:
        if as_json:
            print(json.dumps(as_records(answer), indent=2))
        else:
            show(answer, most)
    if out is not None:
        count = len(answer.columns[0])
        stderr.print(printable_line(f"Wrote {count:,} line{'s' * (count != 1)} to {out}."))


def shortened(cell: object) -> str:
    return clipped("" if cell is None else str(cell), _LONGEST_VALUE)
