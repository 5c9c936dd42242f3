"""Writing an answer to a file that a spreadsheet or a program will open."""

import csv
import io
import math
import os
import re
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from sqldi.api.values import Table
from sqldi.errors import InputError
from sqldi.names import numbered_apart
from sqldi.printable import printable
from sqldi.store.replacing import replacing

_FORMULA = re.compile(r"\s*[=@+-]")
_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
# A spreadsheet's limits.
_MOST_ROWS = 1_048_575
_MOST_CHARACTERS = 32_767
_MOST_EXACT = 10**15
_WIDEST_COLUMN = 80


def require_writable(path: Path) -> None:
    """Call this before long work, too."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(
            f"The name {path} does not tell the file's format.",
            f"End it in one of {', '.join(_WRITERS)}.",
        )
    if path.is_dir() or not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"Cannot write {path}.", "Name a file in a folder that you may write to.")


def write_table(table: Table, path: Path) -> None:
    """Replace `path` with a whole file, or leave it as it is."""
    require_writable(path)
    with replacing(path) as file:
        _WRITERS[path.suffix.lower()](table, file)


def file_bytes(table: Table, suffix: str) -> bytes:
    file = io.BytesIO()
    _WRITERS[suffix](table, file)
    return file.getvalue()


def as_records(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table.names, row, strict=True)) for row in json_rows(table)]


def json_rows(table: Table) -> list[list[Any]]:
    """Return the rows as values that JSON has."""

    def as_json(cell: Any) -> Any:
        if isinstance(cell, Decimal):
            is_exact = cell.is_finite() and Decimal(repr(float(cell))) == cell
            cell = float(cell) if is_exact else str(cell)
        if isinstance(cell, float) and not math.isfinite(cell):
            return None if math.isnan(cell) else str(cell)
        return cell if isinstance(cell, str | int | float | None) else str(cell)

    return [list(map(as_json, row)) for row in _plain_rows(table)]


def _plain_rows(table: Table) -> list[list[Any]]:
    def plain(cell: Any) -> Any:
        if isinstance(cell, bytes):
            return f"\\x{cell.hex()}"
        return cell.item() if hasattr(cell, "item") else cell

    return [list(map(plain, row)) for row in table.rows()]


def _write_csv(table: Table, file: IO[bytes]) -> None:
    """Excel needs the byte order mark to read UTF-8, and an apostrophe before a formula."""

    def as_text(cell: Any) -> Any:
        cell = f"{cell:f}" if isinstance(cell, Decimal) else cell
        is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in [table.names, *_plain_rows(table)])
    file.write(text.getvalue().encode("utf-8-sig"))


def _write_xlsx(table: Table, file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Font

    rows = _plain_rows(table)
    if len(rows) > _MOST_ROWS:
        raise InputError(f"A sheet cannot hold {len(rows):,} rows.", "Write .csv or .parquet.")
    book = Workbook()
    sheet = book.worksheets[0]
    for row in [table.names, *rows]:
        sheet.append([_for_a_sheet(cell) for cell in row])
    for cells in sheet.columns:
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type = "s"  # Never a formula or an error.
        cells[0].font = Font(bold=True)
        width = max(len(str(cell.value)) for cell in cells) + 3
        sheet.column_dimensions[cells[0].column_letter].width = min(width, _WIDEST_COLUMN)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = sheet.dimensions
    # After a failed write, openpyxl's own archive would complain again when it is collected.
    whole = io.BytesIO()
    book.save(whole)
    file.write(whole.getvalue())


def _for_a_sheet(cell: Any) -> Any:
    """What a sheet would round, refuse or misread becomes text."""
    if isinstance(cell, int | float | Decimal):
        fits = math.isfinite(cell) and (isinstance(cell, float) or math.fabs(cell) < _MOST_EXACT)
    elif isinstance(cell, datetime | time):
        fits = cell.tzinfo is None
    else:
        fits = cell is None or isinstance(cell, date)
    if fits:
        return cell
    text = printable(str(cell)).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
    return text[:_MOST_CHARACTERS]


def _write_parquet(table: Table, file: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def as_array(cells: Any) -> pa.Array:
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError, TypeError):
            return pa.array([None if cell is None else str(cell) for cell in cells])

    names = numbered_apart(table.names)  # Readers refuse a name that occurs twice.
    pq.write_table(pa.table([*map(as_array, table.columns)], names), file)


_WRITERS = {".csv": _write_csv, ".xlsx": _write_xlsx, ".parquet": _write_parquet}
