"""Training jobs, and the worker that runs the queued ones."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqldi.api.session import Session
from sqldi.api.tables import find_table
from sqldi.api.values import Table, whole_number
from sqldi.errors import SqldiError
from sqldi.pg.session import fetch_row, require_catalog, training_session
from sqldi.service.history import keeping_history
from sqldi.service.worker import Worker
from sqldi.store.queue import has_live_worker

_JOBS = """
SELECT job_id, object::text AS table, task, state, phase, percent, version, requested_by, queued_at,
       started_at, finished_at, error
FROM sqldi.training_jobs WHERE coalesce(object = %s::oid, true) ORDER BY job_id
"""


def list_jobs(session: Session, table: str | None = None) -> Table:
    """Return the jobs on one table, or on all that the caller owns, oldest first."""
    oid = None if table is None else find_table(session, table).oid
    with session.connection() as connection:
        require_catalog(connection)
        cursor = connection.execute(_JOBS, [oid])
        return Table.of_rows([each.name for each in cursor.description or ()], cursor.fetchall())


def cancel_job(session: Session, job_id: int) -> bool:
    """Stop a queued or running job. Return False if it had ended."""
    number = whole_number("job_id", job_id, most=2**63 - 1)
    with session.address() as dsn, training_session(dsn) as connection:
        return bool(fetch_row(connection, "SELECT sqldi.cancel_job(%s::bigint)", [number])[0])


def require_live_worker(session: Session) -> None:
    with session.connection() as connection:
        require_catalog(connection)
        if not has_live_worker(connection):
            raise SqldiError("No worker of this role is alive here.", "Run: sqldi worker")


@contextmanager
def worker(session: Session, lease_seconds: float, master: str | None) -> Iterator[Worker]:
    """Yield a worker to run, and keep the history of sqldi_perf during the block."""
    with keeping_history(session.target.dsn):
        yield Worker(session.target.dsn, lease_seconds, master)
