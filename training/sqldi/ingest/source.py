"""What every reader gives: headers, and rows in batches that can be read more than once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from sqldi.errors import InputError
from sqldi.ingest.options import MAX_COLUMNS


@dataclass(frozen=True)
class CellBatch:
    columns: list[pa.Array]
    # Gives the line in the file of the row at an index.
    line_of: Callable[[int], int]
    fraction_read: float

    def __len__(self) -> int:
        return len(self.columns[0])


@dataclass(frozen=True, kw_only=True)
class InputTable:
    headers: list[str]
    batches: Callable[[], Iterator[CellBatch]]
    # The word for a position in messages: "row" or "line".
    unit: str = "row"
    # The columns' types, if the format stores any. Otherwise all cells are trimmed text.
    schema: pa.Schema | None = None
    known_rows: int | None = None
    # From the mark in an ambiguous value, such as 1.234 or 1,234, to the decimal mark that this
    # format most likely uses.
    likely_readings: dict[str, str] = field(default_factory=dict)
    # The positions of columns in which the reader has itself written numbers with a point.
    point_columns: set[int] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)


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
