"""Plain aligned tables."""

from collections.abc import Collection, Iterable, Sequence

from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text


def plain_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], right_aligned: Collection[str] = ()
) -> Padding:
    columns = [
        Column(header, justify="right" if header in right_aligned else "left", overflow="fold")
        for header in headers
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))  # As Text, a value is never read as markup.
    return Padding(table, (0, 0, 0, 2), expand=False)
