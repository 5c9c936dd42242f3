"""What every reader gives: headers, and rows in batches that can be read more than once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from sqldi.errors import InputError
from sqldi.ingest.options import MAX_COLUMNS


@dataclass(frozen=True)
class CellBatch:
    columns: list[pa.Array]
    # From a row's index to its line in the file.
    line_of: Callable[[int], int]
    fraction_read: float

    def __len__(self) -> int:
        return len(self.columns[0])


@dataclass(frozen=True, kw_only=True)
class InputTable:
    headers: list[str]
    batches: Callable[[], Iterator[CellBatch]]
    # What messages call a position.
    unit: str = "row"
    # Where the format has types of its own. Without, all cells are trimmed text.
    schema: pa.Schema | None = None
    known_rows: int | None = None
    # The decimal marks that the format makes likely, in a value such as 1.234 or 1,234.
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


def shown(value: str) -> str:
    return repr(value if len(value) <= 60 else f"{value[:57]}...")
