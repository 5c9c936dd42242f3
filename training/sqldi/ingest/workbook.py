"""Excel workbooks. A column's cells may differ in type, so they are read as text."""

import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import openpyxl
import pyarrow as pa
from openpyxl.cell.read_only import EMPTY_CELL

from sqldi.errors import InputError
from sqldi.ingest.cells import PADDING, tidy_batch
from sqldi.ingest.layout import SAMPLE_ROWS, Heading, Row, find_heading
from sqldi.ingest.options import LoadOptions
from sqldi.ingest.source import CellBatch, InputTable, check_width
from sqldi.spelling import option

_BATCH_CELLS = 100_000
# SyntaxError covers the errors of both XML parsers that openpyxl may use.
_DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    SyntaxError,
    ValueError,
    TypeError,
    OSError,
)


def read_workbook(path: Path, options: LoadOptions) -> InputTable:
    notices: list[str] = []
    sheet = _choose_sheet(path, options.sheet)
    point_columns: set[int] = set()
    read_rows = partial(_rows, path, sheet, options, point_columns)
    rows = (row for row, _ in read_rows())
    sample = list(islice(rows, SAMPLE_ROWS + (options.header_line or 0)))
    width = max((len(row.cells) for row in sample), default=0)
    sample = [Row(row.line, _padded(row, width)) for row in sample]
    heading = find_heading(sample, options, "row", notices)
    check_width(width)
    return InputTable(
        headers=heading.headers,
        batches=partial(_batches, read_rows, heading),
        point_columns=point_columns,
        notices=notices,
    )


@contextmanager
def _opened(path: Path, *, formulas: bool = False) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # About styles, which do not matter.
                book = openpyxl.load_workbook(file, read_only=True, data_only=not formulas)
            with closing(book):
                yield book
    except _DAMAGE as error:
        raise InputError(
            f"The file is not a readable xlsx workbook: {error}.",
            "Unpack it if it is a zip archive. Otherwise save it again as xlsx or CSV.",
        ) from None


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs state too small a range, which would lose rows.
    yield from sheet.iter_rows()


def _choose_sheet(path: Path, wanted: str | None) -> str:
    with _opened(path) as book:
        names: list[str] = [sheet.title for sheet in book.worksheets]
        if wanted in names:
            return wanted
        if wanted is not None:
            raise InputError(
                f"There is no sheet {wanted!r}.", f"Give {option('sheet')} one of {names}."
            )
        filled: list[str] = [
            sheet.title
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
            and any(cell.value is not None for row in _cells(sheet) for cell in row)
        ]
        if len(filled) > 1:
            raise InputError(
                f"The workbook has several sheets: {', '.join(map(repr, filled))}.",
                f"Choose one, as in {option('sheet', filled[0])}.",
            )
        return (filled or names)[0]


def _rows(
    path: Path, name: str, options: LoadOptions, point_columns: set[int]
) -> Iterator[tuple[Row, float]]:
    """Yield the rows that are not blank, and the share of the sheet that has been read."""
    with ExitStack() as stack:
        sheet = stack.enter_context(_opened(path))[name]
        stated_rows = sheet.max_row or 2**20
        formulas = None
        for line, cells in enumerate(islice(_cells(sheet), options.last_line), 1):
            # A formula that was never calculated looks like an empty cell.
            empty = [c for c in cells if c is not EMPTY_CELL and c.value is None]
            if empty := [cell for cell in empty if cell.data_type == "n"]:
                if formulas is None:
                    written = stack.enter_context(_opened(path, formulas=True))[name]
                    formulas = enumerate(_cells(written), 1)
                _check_calculated(empty, next(row for number, row in formulas if number == line))
            texts = [_text(cell, options.decimal_mark or ".") for cell in cells]
            point_columns.update(
                i
                for i, cell in enumerate(cells)
                if isinstance(cell.value, float) and "." in texts[i]
            )
            while texts and not texts[-1]:
                texts.pop()
            if texts:
                yield Row(line, texts), min(line / stated_rows, 1.0)


def _check_calculated(empty: list[Any], written: Any) -> None:
    for cell in empty:
        if written[cell.column - 1].data_type == "f":
            raise InputError(
                f"Cell {cell.coordinate} has a formula whose result was not saved.",
                "Open the workbook in a spreadsheet program and save it, which calculates it.",
            )


def _text(cell: Any, decimal_mark: str) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float() if value % 1 == 0 and abs(value) < 1e19:
            # A format such as 00000 is how a sheet shows a code with leading zeros.
            is_code = re.fullmatch("0+", cell.number_format or "")
            return str(int(value)).zfill(len(cell.number_format) if is_code else 0)
        case float():
            # Excel keeps 15 digits. Those beyond are noise from binary arithmetic.
            return f"{value:.15g}".replace(".", decimal_mark)
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case _:
            return str(value).strip(PADDING)


def _padded(row: Row, width: int) -> list[str]:
    if len(row.cells) > width:
        raise InputError(
            f"Row {row.line} has a value to the right of the table: {row.cells[-1]!r}.",
            "Give its column a header, or remove the value.",
        )
    return row.cells + [""] * (width - len(row.cells))


def _batches(
    read_rows: Callable[[], Iterator[tuple[Row, float]]], heading: Heading
) -> Iterator[CellBatch]:
    width = len(heading.headers)
    body = (pair for pair in read_rows() if pair[0].line >= heading.first_line)
    while pairs := list(islice(body, _BATCH_CELLS // width)):
        columns = zip(*(_padded(row, width) for row, _ in pairs), strict=True)
        lines = [row.line for row, _ in pairs]
        yield tidy_batch(
            [pa.array(c, pa.string()) for c in columns], lines.__getitem__, pairs[-1][1]
        )
