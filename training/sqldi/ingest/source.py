"""What every reader gives: headers, and rows in batches that can be read more than once."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqldi.errors import InputError
from sqldi.ingest.options import MAX_COLUMNS

# A batch ends at whichever comes first.
BATCH_CELLS = 400_000
BATCH_BYTES = 4 * 2**20

_FIGURE = re.compile(
    r"[-+($€£ ]*\d[\d\s.,:/'-]*(T[\d:.]+Z?|[eE][-+]\d+)?\)? ?([%$€£]|EUR|USD|GBP|CHF|(?i:[CD]r))?"
)
_LINE_BREAK = re.compile(r"\r\n?|\n")
_Item = TypeVar("_Item")


def is_figure(cell: str) -> bool:
    """Tell whether a cell looks like a number, a date or a time."""
    return _FIGURE.fullmatch(cell) is not None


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
        return list(filter(is_figure, self.cells))

    def __str__(self) -> str:
        return shown(", ".join(filter(None, self.cells)))


class RaggedRowError(InputError):
    """A row has too few or too many cells. That is no fault if it is part of a footer."""

    # The rows from that one to the file's end, or as many as show that they are no footer.
    rows: Sequence[Row] = ()


@dataclass(frozen=True)
class CellBatch:
    columns: list[pa.Array]
    # Gives the line in the file of the row at an index.
    line_of: Callable[[int], int]
    fraction_read: float
    # Whether a line break in a cell starts a new line of the file.
    spans_lines: bool = False

    def __len__(self) -> int:
        return len(self.columns[0])

    def only(self, indices: NDArray[np.intp]) -> "CellBatch":
        line_of, columns = self.line_of, [column.take(indices) for column in self.columns]
        return replace(self, columns=columns, line_of=lambda index: line_of(int(indices[index])))

    def row(self, index: int) -> Row:
        cells = [column[index].as_py() for column in self.columns]
        breaks = len(_LINE_BREAK.findall(",".join(cells))) if self.spans_lines else 0
        return Row(self.line_of(index), cells, 1 + breaks)


@dataclass(frozen=True, kw_only=True)
class InputTable:
    headers: list[str]
    batches: Callable[[], Iterator[CellBatch]]
    # Whether the headers are the columns' names as they stand.
    keeps_headers: bool = False
    # The word for a position in messages: "row" or "line".
    unit: str = "row"
    # The columns' SQL types, if the format stores any. A column without one is read as text is.
    own_types: Sequence[str | None] = ()
    known_rows: int | None = None
    # The positions of a DataFrame's index, where it has no name.
    unnamed_index: set[int] = field(default_factory=set)
    # From the mark in an ambiguous value, such as 1.234 or 1,234, to the decimal mark that this
    # format most likely uses.
    likely_readings: dict[str, str] = field(default_factory=dict)
    # The positions of columns in which the reader has itself written numbers with a point.
    point_columns: set[int] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)


def grouped(
    items: Iterable[_Item], measure: Callable[[_Item], tuple[int, int]], most_rows: int
) -> Iterator[list[_Item]]:
    """Gather items into batches. `measure` gives an item's rows and bytes."""
    group, rows, size = [], 0, 0
    for item in items:
        group.append(item)
        more_rows, more_bytes = measure(item)
        rows, size = rows + more_rows, size + more_bytes
        if rows >= most_rows or size >= BATCH_BYTES:
            yield group
            group, rows, size = [], 0, 0
    if group:
        yield group


def check_width(columns: int) -> None:
    if not 0 < columns <= MAX_COLUMNS:
        raise InputError(
            f"There are {columns:,} columns, and a table takes 1 to {MAX_COLUMNS:,}.",
            "Load the columns that you need, or split them over several tables.",
        )


def shown(value: str | None) -> str:
    if value is None:
        return "no value"
    return repr(value if len(value) <= 60 else f"{value[:57]}...")
