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


@dataclass(frozen=True)
class Card:
    """A title, some lines and a table, as text and as HTML."""

    title: str
    lines: Sequence[str] = ()
    table: pd.DataFrame | None = None

    def __repr__(self) -> str:
        table = [] if self.table is None else [self.table.to_string(index=False, na_rep="")]
        return "\n".join([self.title, *self.lines, *table])

    def _repr_html_(self) -> str:
        lines = "".join(f"<br>{escape(line)}" for line in self.lines)
        table = "" if self.table is None else self.table.to_html(index=False, na_rep="", border=0)
        return _without_math(f"<p><strong>{escape(self.title)}</strong>{lines}</p>{table}")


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
    with progress.Progress(console=console, transient=True, disable=is_hidden) as bar:
        task = bar.add_task("", total=1)
        yield lambda activity, done: bar.update(task, description=activity, completed=done)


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
