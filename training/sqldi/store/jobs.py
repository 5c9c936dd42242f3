"""A run's row in sqldi.training_jobs."""

import resource
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict

from psycopg.types.json import Jsonb

from sqldi.options import TrainOptions
from sqldi.store.relation import Relation
from sqldi.store.session import Connection, fetch_row

_REPORT_SECONDS = 1.0

_START = """
INSERT INTO sqldi._owned_jobs (object, state, options, percent, started_at)
VALUES (%s::oid, 'running', %s, 0, now())
RETURNING job_id
"""

# The test of the state keeps an interrupt just after the commit from undoing a success.
_FINISH = """
UPDATE sqldi._owned_jobs
SET state = %(state)s, version = %(version)s, error = %(error)s, finished_at = clock_timestamp(),
    phase = CASE WHEN %(state)s <> 'succeeded' THEN phase END,
    percent = CASE WHEN %(state)s <> 'succeeded' THEN percent ELSE 100 END,
    phase_seconds = %(phase_seconds)s, cpu_seconds = %(cpu_seconds)s, peak_memory_bytes = %(memory)s
WHERE job_id = %(job_id)s AND state = 'running'
"""


class Job:
    """Creating one records a running job."""

    def __init__(self, connection: Connection, relation: Relation, options: TrainOptions) -> None:
        self._connection = connection
        self._cpu_at_start = time.process_time()
        self._reported_phase = ""
        self._reported_at = 0.0
        (job_id,) = fetch_row(connection, _START, [relation.oid, Jsonb(asdict(options))])
        self.job_id = int(job_id)

    def report(self, phase: str, percent: float) -> None:
        now = time.monotonic()
        if phase != self._reported_phase or now - self._reported_at >= _REPORT_SECONDS:
            self._reported_phase, self._reported_at = phase, now
            self._connection.execute(
                "UPDATE sqldi._owned_jobs SET phase = %s, percent = %s WHERE job_id = %s",
                [phase, percent, self.job_id],
            )

    def finish(
        self,
        state: str,
        phase_seconds: Mapping[str, float],
        *,
        version: int | None = None,
        error: str | None = None,
    ) -> None:
        self._connection.execute(
            _FINISH,
            {
                "job_id": self.job_id,
                "state": state,
                "version": version,
                "error": error,
                "phase_seconds": Jsonb({name: round(s, 3) for name, s in phase_seconds.items()}),
                "cpu_seconds": time.process_time() - self._cpu_at_start,
                "memory": _peak_memory_bytes(),
            },
        )


def _peak_memory_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
