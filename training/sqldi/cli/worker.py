"""`sqldi worker`: run the jobs that SQL has queued."""

import logging
import signal
from typing import Annotated

import typer

from sqldi.cli.common import DsnOption, MasterOption, connect
from sqldi.printable import printable_line
from sqldi.service.worker import DEFAULT_LEASE_SECONDS


class _LineFormatter(logging.Formatter):
    """Keeps each record to one line, so that no name or value can pass for a record of its own."""

    def format(self, record: logging.LogRecord) -> str:
        return printable_line(super().format(record))


def worker(
    lease: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            min=2,
            max=3600,
            help="How long this worker may be silent before another takes over its job.",
        ),
    ] = DEFAULT_LEASE_SECONDS,
    check: Annotated[
        bool, typer.Option("--check", help="Only test that this role has a live worker here.")
    ] = False,
    master: MasterOption = None,
    dsn: DsnOption = None,
) -> None:
    """Run the queued jobs on this role's tables and views, and keep sqldi_perf's history."""
    from sqldi.api import jobs

    session = connect(dsn)
    if check:
        jobs.require_live_worker(session)
        return

    handler = logging.StreamHandler()
    handler.setFormatter(_LineFormatter("%(asctime)s %(message)s"))
    logging.getLogger("sqldi").addHandler(handler)
    logging.getLogger("sqldi").setLevel(logging.INFO)
    with jobs.worker(session, lease, master) as running:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: running.stop())
        running.run()
