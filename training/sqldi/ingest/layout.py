"""Finding the header of a table that people laid out, and where its data starts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from sqldi.errors import InputError
from sqldi.ingest.footers import footer_start
from sqldi.ingest.missing import is_missing
from sqldi.ingest.options import LoadOptions
from sqldi.ingest.source import Row, is_figure
from sqldi.spelling import option

SAMPLE_ROWS = 200
_MOST_SECOND_HEADERS = 3
# A header may be a year or a date. Each pattern comes with what data of that kind looks like.
_PERIODS = {
    r"(19|20)\d\d": r"\d{4}",
    r"\d+([-/.])\d\d?\1\d+( 00:00:00)?|\d{4}[-/]\d\d|\d\d?/\d{4}": r"\d+[-/].*|(\d+\.){2}.*",
}
# What SurveyMonkey and Qualtrics write below the questions.
_SURVEY_LABEL = re.compile(r'(Open-Ended )?Response|\{"ImportId":.*')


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
        _check_header(rows[index], rows[index + 1 :], unit, notices)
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
        return Heading(header.cells, _first_line(header, rows[index + 1 :], unit, notices))
    if options.first_line <= header.line:
        raise InputError(
            f"{option('first_line')} is not below the header, which is on {unit} {header.line}.",
            f"Give a later line, or {option('header_line', 0)} if there is no header.",
        )
    return Heading(header.cells, options.first_line)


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


def _check_header(header: Row, body: Sequence[Row], unit: str, notices: list[str]) -> None:
    figures = header.figures
    years = [int(figure) for figure in figures if re.fullmatch(r"(19|20)\d\d", figure)]
    steps = {later - earlier for earlier, later in pairwise(years)}
    if not figures or (len(years) == len(figures) and steps in ({1}, {-1})):
        return
    place = f"{unit.capitalize()} {header.line}"
    cells = enumerate(header.cells)
    if not all(_names_period(cell, _column(body, i)) for i, cell in cells if cell in figures):
        raise InputError(
            f"{place} looks like data, not like a header: {header}.",
            f"Give {option('header_line', header.line)} if it is the header, another number if "
            f"that is elsewhere, or {option('header_line', 0)} if there is none.",
        )
    notices.append(
        f"{place} was taken for the header: {header}. If it is data, give "
        f"{option('header_line', 0)}."
    )


def _names_period(cell: str, below: list[str]) -> bool:
    """Tell whether the cell is a year or a date, above values that are not."""
    return any(
        re.fullmatch(period, cell)
        and 2 * sum(bool(re.fullmatch(alike, v)) for v in below) < len(below)
        for period, alike in _PERIODS.items()
    )


def _first_line(header: Row, body: Sequence[Row], unit: str, notices: list[str]) -> int:
    """Pass over a survey's further headers. Refuse others, which could be data."""
    top = body[:_MOST_SECOND_HEADERS]
    marked = [i for i, row in enumerate(body) if any(map(_SURVEY_LABEL.fullmatch, row.cells))]
    if marked and marked[-1] < min(len(top), len(body) - 1) and not is_figure(top[0].cells[0]):
        last = body[marked[-1]]
        notices.append(
            f"The header goes on to {unit} {last.line}, which was left out: {last}. If that is "
            f"data, give {option('first_line', header.line + header.lines)}."
        )
        return last.line + last.lines
    if len(body) < SAMPLE_ROWS / 2:
        body = body[: footer_start(body, len(header.cells))]
    wordy = list(takewhile(lambda row: not row.figures, top))
    if wordy and len(body) - len(wordy) > 1 and _is_above_data(wordy, body[len(wordy) :]):
        second = wordy[0]
        raise InputError(
            f"{unit.capitalize()} {second.line} looks like units or a second header: {second}.",
            f"Give {option('first_line', wordy[-1].line + wordy[-1].lines)} to leave it out, "
            f"{option('header_line', second.line)} if it has the column names, or "
            f"{option('first_line', header.line + header.lines)} to load it.",
        )
    return header.line + header.lines


def _is_above_data(rows: Sequence[Row], data: Sequence[Row]) -> bool:
    """Tell whether the rows have words over figures, or no identifier and none of the labels."""
    new_labels, lacks_identifier = [], False
    for position in range(len(rows[0].cells)):
        own, below = _column(rows, position), _column(data, position)
        if len(below) > 1 and all(map(is_figure, below)):
            if len(own) == len(rows):
                return True
            lacks_identifier |= position == 0 and len(below) == len(data)
        elif own and len(set(below)) <= len(below) / 2:
            new_labels.append(set(below).isdisjoint(own))
    return lacks_identifier and len(new_labels) > 1 and all(new_labels)


def _column(rows: Sequence[Row], position: int) -> list[str]:
    return [
        cell for row in rows for cell in row.cells[position : position + 1] if not is_missing(cell)
    ]
