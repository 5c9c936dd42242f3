"""What a notebook or a terminal shows: summaries of objects, and the progress of long work."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape

import pandas as pd
from rich import progress
from rich.console import Console

from sqldi.api.values import Advance
from sqldi.printable import printable, printable_line


@dataclass(frozen=True)
class Card:
    """A title, some lines and a table, as text and as HTML."""

    title: str
    lines: Sequence[str] = ()
    table: pd.DataFrame | None = None

    def __repr__(self) -> str:
        cells = self._cells()
        table = [] if cells is None else [cells.to_string(index=False, na_rep="")]
        return printable("\n".join([self.title, *self.lines, *table]))

    def _repr_html_(self) -> str:
        lines = "".join(f"<br>{escape(line)}" for line in self.lines)
        cells = self._cells()
        table = "" if cells is None else cells.to_html(index=False, na_rep="", border=0)
        html = f"<p><strong>{escape(self.title)}</strong>{lines}</p>{table}"
        return _without_math(printable(html))

    def _cells(self) -> pd.DataFrame | None:
        """The table with its texts escaped, so that its columns are measured as they are shown."""
        if self.table is None:
            return None
        return self.table.map(lambda cell: printable_line(cell) if isinstance(cell, str) else cell)


class ShownAsCard:
    def _card(self) -> Card:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self._card())

    def _repr_html_(self) -> str:
        return self._card()._repr_html_()


def show(card: Card) -> None:
    if _in_notebook():
        from IPython.display import display

        display(card)
    else:
        print(card, file=sys.stderr)


@contextmanager
def progress_bar(*, quiet: bool) -> Iterator[Advance]:
    if not quiet and _in_notebook():
        with _notebook_bar() as advance:
            yield advance
        return
    console = Console(stderr=True, force_jupyter=False)
    is_hidden = quiet or not console.is_interactive
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        *progress.Progress.get_default_columns()[1:],
    )
    with progress.Progress(*columns, console=console, transient=True, disable=is_hidden) as bar:
        task = bar.add_task("", total=1)
        yield lambda doing, done: bar.update(task, description=printable(doing), completed=done)


@contextmanager
def _notebook_bar() -> Iterator[Advance]:
    """Update plain HTML in place, which needs no widget extension."""
    from IPython.display import display

    handle = display({"text/plain": ""}, raw=True, display_id=True)
    shown = ""

    def advance(activity: str, done: float) -> None:
        nonlocal shown
        text = f"{activity}: {done:.0%}"
        if text != shown:
            shown = text
            html = f'<progress value="{done:.2f}"></progress> {escape(text)}'
            handle.update({"text/html": html, "text/plain": text}, raw=True)

    try:
        yield advance
    finally:
        handle.update({"text/plain": ""}, raw=True)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _without_math(html: str) -> str:
    """Keep a notebook from typesetting the text between two dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
