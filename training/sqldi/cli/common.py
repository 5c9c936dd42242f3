"""What all commands share: the consoles, common arguments and the way to connect."""

from collections.abc import Iterator
from typing import Annotated

import typer
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment

from sqldi.api.session import Session
from sqldi.printable import printable


class _SafeConsole(Console):
    """Writes no control character but its own, whatever it is given."""

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterator[Segment]:
        for segment in super().render(renderable, options):
            yield segment if segment.control else Segment(printable(segment.text), segment.style)


# Names and values come from users' data, so nothing is read as markup. Soft wrapping keeps a path
# or a command on one line, so that it can be copied.
stdout = _SafeConsole(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = _SafeConsole(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

TableArgument = Annotated[
    str, typer.Argument(metavar="TABLE", help="A table or view, written as in SQL.")
]
NoDeployOption = Annotated[
    bool, typer.Option("--no-deploy", help="Store the new version, but do not serve it yet.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
MasterOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="The Spark master. Default: Spark's configuration, else this machine."
    ),
]
DsnOption = Annotated[
    str | None,
    typer.Option(
        "--dsn",
        metavar="DSN",
        help="Connection string or URL. Default: SQLDI_DSN, else libpq's variables if PGHOST, "
        "PGSERVICE or PGDATABASE is set, else the embedded server.",
        show_default=False,
    ),
]


def report_progress(step: str) -> None:
    stderr.print(f"{step}...", style="dim")


def connect(dsn: str | None) -> Session:
    """Find the database, check that it answers, and say on stderr which one it is."""
    session = Session(dsn, report_progress)
    stderr.print(f"Connected to {session.target.description}", style="dim")
    return session
