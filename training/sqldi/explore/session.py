"""An `api` session for Python, whose hints name keywords and whose progress is shown as cards."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from sqldi.api.session import Session
from sqldi.api.values import Table
from sqldi.explore.display import Card, progress_bar, show
from sqldi.explore.frames import to_frame
from sqldi.spelling import spelled

if TYPE_CHECKING:
    from sqldi.api.training import Listener, Trained, Unchanged

_Options = TypeVar("_Options")


class _PythonSpelling:
    def option(self, name: str, value: object) -> str:
        return f"{name}=" if value is None else f"{name}={value!r}"

    def command(self, name: str, table: str | None) -> str:
        argument = "..." if table is None else repr(table)
        if name == "refresh":
            return f"db.model({argument}).refresh()"
        method = f"{name}_model" if name in ("export", "import", "drop") else name
        return f"db.{method}({argument})"


_PYTHON = _PythonSpelling()


class PythonSession(Session):
    def __init__(self, dsn: str | None, *, quiet: bool) -> None:
        self.quiet = quiet
        super().__init__(
            dsn, lambda step: self.show(Card(f"{step}...")), spelling=_PYTHON, stays_open=True
        )

    def show(self, card: Card) -> None:
        if not self.quiet:
            show(card)

    def show_run(
        self,
        run: "Callable[[Listener], Trained | Unchanged]",
        *,
        with_kinds: bool,
        with_indexes: bool = True,
    ) -> None:
        """Run a training or a refresh, and show its progress and its outcome."""
        from sqldi.api.training import Listener, Unchanged  # This is slow to load.

        def show_kinds(table: str, kinds: Table) -> None:
            if with_kinds:
                self.show(Card(f"Training {table} with these column kinds:", (), to_frame(kinds)))

        with progress_bar(quiet=self.quiet) as advance:
            trained = run(Listener(show_kinds, lambda text: self.show(Card(text)), advance))
        if isinstance(trained, Unchanged):
            self.show(Card(trained.headline))
            return
        lines = [f"{trained.summary}.", *trained.notices, *trained.index_advice * with_indexes]
        self.show(Card(trained.headline, lines + trained.prediction_lines))


def as_options(
    make: Callable[[Mapping[str, Any]], _Options], keywords: Mapping[str, Any]
) -> _Options:
    """Check keyword arguments, so that a refusal speaks of keywords."""
    with spelled(_PYTHON):
        return make(keywords)
