"""Plain aligned tables."""

from collections.abc import Collection, Sequence

from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from sqldi.printable import printable_line

_LONGEST_UNBROKEN_NAME = 24


def plain_table(
    headers: Sequence[str], rows: Sequence[Sequence[str]], right_aligned: Collection[str] = ()
) -> Padding:
    # Escaped here, so that the columns are measured with their escapes.
    rows = [[printable_line(cell) for cell in row] for row in rows]
    columns = [
        Column(header, justify="right" if header in right_aligned else "left", overflow="fold")
        for header in headers
    ]
    # The first column holds names, which are easier to copy when they are not wrapped.
    columns[0].no_wrap = all(len(row[0]) <= _LONGEST_UNBROKEN_NAME for row in rows)
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))  # As Text, a value is never read as markup.
    return Padding(table, (0, 0, 0, 2), expand=False)
