"""`sqldi worker`: run the jobs that SQL has queued."""

import logging
import signal
from typing import Annotated

import typer

from sqldi.cli.common import DsnOption, connect
from sqldi.cli.run_options import MasterOption
from sqldi.errors import SqldiError
from sqldi.pg.session import training_session
from sqldi.service.history import keeping_history
from sqldi.service.worker import DEFAULT_LEASE_SECONDS, Worker
from sqldi.store.queue import has_live_worker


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
    target = connect(dsn)
    if check:
        with training_session(target.dsn) as connection:
            if not has_live_worker(connection):
                raise SqldiError("No worker of this role is alive here.", "Run: sqldi worker")
        return

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logging.getLogger("sqldi").addHandler(handler)
    logging.getLogger("sqldi").setLevel(logging.INFO)
    running = Worker(target.dsn, lease, master)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: running.stop())
    with keeping_history(target.dsn):
        running.run()
