"""Excel workbooks. A column's cells may differ in type, so they are read as text.

A number with a format such as 00000 keeps its zeros.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime, time, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.datetime import to_excel
from openpyxl.utils.escape import unescape

from sqldi.errors import InputError
from sqldi.ingest.cells import PADDING, tidy_batch
from sqldi.ingest.layout import SAMPLE_ROWS, Heading, find_heading
from sqldi.ingest.options import LoadOptions
from sqldi.ingest.source import BATCH_CELLS, CellBatch, InputTable, Row, check_width, grouped
from sqldi.ingest.xlsx import cell_rows, merged_ranges, open_workbook
from sqldi.spelling import option

# The header is judged by the starts of the cells.
_JUDGED_CHARACTERS = 1000


def read_workbook(path: Path, options: LoadOptions) -> InputTable:
    notices: list[str] = []
    with open_workbook(path) as book:
        sizes = {each.title: each.max_row or 2**20 for each in book.worksheets}
        sheet = _choose_sheet(book, options.sheet)
        merged = merged_ranges(book[sheet])
    point_columns: set[int] = set()
    read_rows = partial(_rows, path, sheet, options, point_columns)
    rows = islice(_unmerged(read_rows(), merged, None), SAMPLE_ROWS + (options.header_line or 0))
    sample = [replace(row, cells=[cell[:_JUDGED_CHARACTERS] for cell in row.cells]) for row in rows]
    width = max((len(row.cells) for row in sample), default=0)
    sample = [Row(row.line, _padded(row, width)) for row in sample]
    heading = find_heading(sample, options, "row", notices)
    check_width(width)
    if any(each.max_row > max(each.min_row, heading.first_line - 1) for each in merged):
        notices.append("The value of a merged cell was given to each of its rows.")
    return InputTable(
        headers=heading.headers,
        batches=lambda: _batches(_unmerged(read_rows(), merged, heading), heading, sizes[sheet]),
        point_columns=point_columns,
        notices=notices,
    )


def _choose_sheet(book: Any, wanted: str | None) -> str:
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
        and any(cell.value is not None for row in cell_rows(sheet) for cell in row)
    ]
    if len(filled) > 1:
        raise InputError(
            f"The workbook has several sheets: {', '.join(map(repr, filled))}.",
            f"Choose one, as in {option('sheet', filled[0])}.",
        )
    return (filled or names)[0]


def _rows(path: Path, name: str, options: LoadOptions, point_columns: set[int]) -> Iterator[Row]:
    """Yield the rows that are not blank."""
    with ExitStack() as stack:
        sheet = stack.enter_context(open_workbook(path))[name]
        formulas = None
        for line, cells in enumerate(islice(cell_rows(sheet), options.last_line), 1):
            # A formula that was never calculated looks like an empty cell.
            empty = [c for c in cells if c is not EMPTY_CELL and c.value is None]
            if empty := [cell for cell in empty if cell.data_type == "n"]:
                if formulas is None:
                    written = stack.enter_context(open_workbook(path, formulas=True))[name]
                    formulas = enumerate(cell_rows(written), 1)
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
                yield Row(line, texts)


def _unmerged(rows: Iterable[Row], merged: list[Any], heading: Heading | None) -> Iterator[Row]:
    """Repeat a merged cell's value downwards, and within a row of data also to the right."""
    starting = defaultdict(list)
    for each in merged:
        starting[each.min_row].append(each)
    spread: list[tuple[Any, str]] = []
    for row in rows:
        spread = [(each, value) for each, value in spread if each.max_row >= row.line]
        spread += [
            (each, value)
            for each in starting.get(row.line, ())
            for value in row.cells[each.min_col - 1 : each.min_col]
        ]
        is_data = heading is not None and row.line >= heading.first_line and row.filled > 1
        cells = row.cells
        for each, value in spread:
            end = min(each.max_col, len(heading.headers)) if heading and is_data else each.min_col
            cells += [""] * (end - len(cells))
            cells[each.min_col - 1 : end] = [value] * (end + 1 - each.min_col)
        yield row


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
            shown_as = _format(cell)
            return str(int(value)).zfill(0 if shown_as.strip("0") else len(shown_as))
        case float():
            # Excel keeps 15 digits. Those beyond are noise from binary arithmetic.
            return f"{value:.15g}".replace(".", decimal_mark)
        case timedelta():
            return f"{value.days} days {value % timedelta(1)}"
        case datetime() if value.year == 1900 and not re.search("(?i)[dy]", _format(cell)):
            # A sum of times that has passed 24 hours, in a format that shows only a clock.
            days = int(to_excel(value))
            return f"{days} days {value.time()}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case str() if "_x" in value:
            # Control characters are stored as in _x000D_, and an emoji may be in two halves.
            whole: str = (
                unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            )
            return whole.strip(PADDING)
        case _:
            return str(value).strip(PADDING)


def _format(cell: Any) -> str:
    with suppress(IndexError):  # Some programs name styles that they do not write.
        return str(cell.number_format or "")
    return ""


def _padded(row: Row, width: int) -> list[str]:
    if len(row.cells) > width:
        raise InputError(
            f"Row {row.line} has a value to the right of the table: {row.cells[-1]!r}.",
            "Give its column a header, or remove the value.",
        )
    return row.cells + [""] * (width - len(row.cells))


def _batches(rows: Iterable[Row], heading: Heading, stated_rows: int) -> Iterator[CellBatch]:
    width = len(heading.headers)
    body = (row for row in rows if row.line >= heading.first_line)
    for group in grouped(body, lambda row: (1, sum(map(len, row.cells))), BATCH_CELLS // width):
        cells = zip(*(_padded(row, width) for row in group), strict=True)
        columns, lines = [pa.array(c, pa.string()) for c in cells], [row.line for row in group]
        yield tidy_batch(CellBatch(columns, lines.__getitem__, min(lines[-1] / stated_rows, 1.0)))
