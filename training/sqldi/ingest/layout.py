"""Finding the table in a file that people laid out: its header, and rows that are not data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sqldi.errors import InputError
from sqldi.ingest.options import LoadOptions
from sqldi.ingest.source import shown
from sqldi.spelling import option

SAMPLE_ROWS = 200
_FIGURE = re.compile(r"[-+($€£]*\d[\d\s.,:/-]*(T[\d:.]+Z?|[eE][-+]\d+)?\)?")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt|totale|totaal", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    # A quoted line break makes a row longer than a line.
    lines: int = 1

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def figures(self) -> list[str]:
        return [cell for cell in self.cells if _FIGURE.fullmatch(cell)]

    def __str__(self) -> str:
        return shown(", ".join(filter(None, self.cells)))


@dataclass(frozen=True)
class Heading:
    headers: list[str]
    first_line: int


def find_heading(
    rows: Sequence[Row], options: LoadOptions, unit: str, notices: list[str]
) -> Heading:
    """Find the header and the first line of data, given the first rows that are not blank."""
    if not rows:
        raise InputError("The file is empty.", "Export it again.")
    if options.header_line == 0:
        first = next((row for row in rows if row.line >= (options.first_line or 1)), rows[0])
        return Heading([""] * len(first.cells), options.first_line or 1)
    if options.header_line is None:
        index = _header_index(rows)
        _check_header(rows[index], unit)
        if index:
            notices.append(
                f"The header is on {unit} {rows[index].line}. What is above it was left out, from "
                f"{rows[0]} on. If that is wrong, give {option('header_line')}."
            )
    else:
        index = next((i for i, row in enumerate(rows) if row.line == options.header_line), -1)
        if index < 0:
            raise InputError(
                f"No row starts on {unit} {options.header_line}.",
                f"Give {option('header_line')} the number of the line with the column names.",
            )
    header = rows[index]
    if options.first_line is None:
        _check_second_header(header, rows[index + 1 :], unit)
    elif options.first_line <= header.line:
        raise InputError(
            f"{option('first_line')} is not below the header, which is on {unit} {header.line}.",
            f"Give a later line, or {option('header_line', 0)} if there is no header.",
        )
    return Heading(header.cells, options.first_line or header.line + header.lines)


def check_last_row(cells: list[str], find_line: Callable[[], int], unit: str) -> None:
    filled = [cell for cell in cells if cell]
    labels = [cell for cell in filled if not _FIGURE.fullmatch(cell)]
    if len(labels) == 1 and len(filled) > 1 and _TOTAL.fullmatch(labels[0]):
        line = find_line()
        raise InputError(
            f"{unit.capitalize()} {line}, the last, looks like a total: {Row(line, cells)}.",
            f"Give {option('last_line', line - 1)} to leave it out, or {option('last_line', line)} "
            "to load it.",
        )


def _header_index(rows: Sequence[Row]) -> int:
    """Return the header's index. Skip titles, and "name, value" lines above an empty row."""
    widest = max(row.filled for row in rows)
    for index, row in enumerate(rows[:-1]):
        # A row with one cell is a title, except for a header such as ",amount", which pandas writes
        # above an unnamed index and one column.
        is_title = row.filled == 1 and widest > 1 and not (widest == 2 and row.cells[0] == "")
        if is_title and widest == 2 and len(row.cells) > 1:
            is_title = rows[index + 1].line > row.line + 1 or _is_header_of(rows[index + 1 :])
        if is_title:
            continue
        for above, below in pairwise(rows[index:]):
            if above.filled > 2:
                break
            if below.line > above.line + above.lines and below.filled > 2 and not below.figures:
                return rows.index(below)
        return index
    return len(rows) - 1


def _is_header_of(rows: Sequence[Row]) -> bool:
    return len(rows) > 1 and not rows[0].figures and bool(rows[1].figures)


def _check_header(header: Row, unit: str) -> None:
    figures = header.figures
    years = [int(figure) for figure in figures if re.fullmatch(r"(19|20)\d\d", figure)]
    steps = {later - earlier for earlier, later in pairwise(years)}
    if figures and not (len(years) == len(figures) and steps in ({1}, {-1})):
        raise InputError(
            f"{unit.capitalize()} {header.line} looks like data, not like a header: {header}.",
            f"Give {option('header_line', header.line)} if it is the header, another number if "
            "that is "
            f"elsewhere, or {option('header_line', 0)} if there is none.",
        )


def _check_second_header(header: Row, body: Sequence[Row], unit: str) -> None:
    """Refuse a row of units or names above columns that otherwise hold only figures."""
    if len(body) < 3 or body[0].figures:
        return
    second = body[0]
    for position, cell in enumerate(second.cells):
        below = [value for row in body[1:] for value in row.cells[position : position + 1] if value]
        is_word = cell and not re.fullmatch(r"(?i)n/?a|nan|null|none|#.+|[-?]|\\N", cell)
        if is_word and len(below) > 1 and all(map(_FIGURE.fullmatch, below)):
            raise InputError(
                f"{unit.capitalize()} {second.line} looks like units or a second header: {second}.",
                f"Give {option('first_line', second.line + 1)} to leave it out, "
                f"{option('header_line', second.line)} "
                f"if it has the column names, or {option('first_line', header.line + 1)} to load "
                "it.",
            )
