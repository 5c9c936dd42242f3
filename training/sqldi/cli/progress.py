"""The progress of long work: a bar on a terminal, and a line for each activity in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress

from sqldi.api.values import Advance
from sqldi.cli.common import report_progress, stderr


@contextmanager
def progress_bar() -> Iterator[Advance]:
    bar = progress.Progress(
        progress.TextColumn("{task.description:<26}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=False,
        disable=not stderr.is_interactive,
    )
    task = bar.add_task("Starting", total=1)

    def advance(activity: str, done: float) -> None:
        if bar.disable and activity != bar.tasks[0].description:
            report_progress(activity)
        bar.update(task, description=activity, completed=done)

    with bar:
        yield advance
