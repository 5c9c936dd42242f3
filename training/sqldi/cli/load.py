"""`sqldi load`: make a table of a file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sqldi.cli.common import DsnOption, JsonOption, connect, stderr, stdout
from sqldi.cli.progress import progress_bar
from sqldi.cli.tables import plain_table
from sqldi.errors import InputError
from sqldi.ingest.options import TYPES, LoadOptions
from sqldi.printable import shell_word


def _reading(metavar: str, help_text: str, *names: str) -> object:
    return typer.Option(
        *names, metavar=metavar, help=help_text, show_default=False, rich_help_panel="Reading"
    )


def load(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="CSV or TSV (also gzipped), xlsx, or Parquet (also a directory)."
        ),
    ],
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="As in SQL. Default: the file's name.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a table's rows, and keep its design.")
    ] = False,
    alter: Annotated[
        bool,
        typer.Option(
            "--alter", help="With --replace: add, drop and retype columns to fit the file."
        ),
    ] = False,
    delimiter: Annotated[str | None, _reading("CHAR", "One character, or tab.")] = None,
    no_quotes: Annotated[
        bool, _reading("", "Read quotes as ordinary characters.", "--no-quotes")
    ] = False,
    encoding: Annotated[str | None, _reading("NAME", "Such as windows-1251.")] = None,
    sheet: Annotated[str | None, _reading("NAME", "The sheet of a workbook.")] = None,
    header_line: Annotated[int | None, _reading("N", "The header's line, or 0 for none.")] = None,
    first_line: Annotated[int | None, _reading("N", "The first line of data.")] = None,
    last_line: Annotated[int | None, _reading("N", "The last line of data.")] = None,
    decimal_mark: Annotated[str | None, _reading(".|,", "What marks decimals.")] = None,
    date_order: Annotated[str | None, _reading("dmy|mdy|ymd", "How to read 03/04/24.")] = None,
    first_year: Annotated[
        int | None, _reading("N", "The earliest two-digit year, as in 1930.")
    ] = None,
    null_values: Annotated[
        list[str] | None, _reading("X,Y", "Words for NULL, in place of NA and its like.")
    ] = None,
    types: Annotated[
        list[str] | None, _reading("COL=TYPE", f"One of {', '.join(TYPES)}.", "--type")
    ] = None,
    max_rows: Annotated[
        int, _reading("N", f"Refuse more rows. Default: {LoadOptions.max_rows:,}.")
    ] = LoadOptions.max_rows,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """Load a file into a table, all or nothing. Types are chosen from all of its rows."""
    from sqldi.api import tables

    options = LoadOptions(
        replace=replace,
        alter=alter,
        delimiter="\t" if delimiter in ("tab", "\\t") else delimiter,
        quotes=not no_quotes,
        encoding=encoding,
        sheet=sheet,
        header_line=header_line,
        first_line=first_line,
        last_line=last_line,
        decimal_mark=decimal_mark,
        date_order=date_order and date_order.lower(),
        first_year=first_year,
        null_values=[w.strip() for w in ",".join(null_values).split(",")] if null_values else None,
        types=dict(map(_column_type, types or [])),
        max_rows=max_rows,
    )
    session = connect(dsn)
    with progress_bar() as advance:
        result = tables.load(session, file, table, options, advance)
    if as_json:
        print(json.dumps(asdict(result) | {"columns": [c._asdict() for c in result.columns]}))
    else:
        stdout.print(f"Loaded {result.rows:,} row{'s' * (result.rows != 1)} into {result.table}:")
        stdout.print(plain_table(("header", "column", "type"), result.columns))
    for notice in result.notices:
        stderr.print(f"Note: {notice}")
    if not as_json and not result.replaced:
        stderr.print(f"Next: sqldi train {shell_word(result.table)}", style="dim")


def _column_type(argument: str) -> tuple[str, str]:
    column, _, sql_type = argument.rpartition("=")
    if not column:
        raise InputError(f"--type {argument} names no column.", "Write it as in --type zip=text.")
    return column.strip(), sql_type.strip().lower()
