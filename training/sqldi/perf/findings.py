"""The performance views' findings, and which of the views' prerequisites are missing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from psycopg.rows import class_row

from sqldi.errors import InputError
from sqldi.perf.periods import Period, choose_period
from sqldi.pg.session import Connection, installed_version, read_only, require_version

_FINDINGS = "SELECT severity, source, subject, evidence, command FROM sqldi_perf.findings"
_MONITORING = "SELECT item, ok, state, needed_for, fix FROM sqldi_perf.monitoring_status()"
_METRICS = """
WITH intervals AS (
    SELECT ended_at, date_part('epoch', ended_at) AS moment, metrics
    FROM sqldi_perf._metric_intervals
    WHERE ended_at > (SELECT sqldi_perf._period_start())
      AND ended_at <= (SELECT sqldi_perf._period_end())
)
SELECT key, max(ended_at), avg(value::float8)
FROM intervals, jsonb_each(metrics),
     (SELECT min(moment), max(moment) + 1 FROM intervals) AS span (first, last)
GROUP BY key, width_bucket(moment, first, last, %s) ORDER BY 1, 2
"""


@dataclass(frozen=True)
class Finding:
    severity: int
    source: str
    subject: str
    evidence: str
    command: str


@dataclass(frozen=True)
class Prerequisite:
    item: str
    ok: bool
    state: str
    needed_for: str
    fix: str | None


@dataclass(frozen=True)
class Diagnosis:
    database: str
    findings: list[Finding]
    monitoring: list[Prerequisite]
    period: Period | None = None

    @property
    def headline(self) -> str:
        count, place = len(self.findings), f'in the database "{self.database}"'
        if self.period:
            place += f" from {self.period.since} to {self.period.until or 'now'}"
        if count > 1:
            return f"{count:,} findings {place}, worst first"
        return f"{'1 finding' if count else 'No findings'} {place}"

    @property
    def missing(self) -> list[Prerequisite]:
        return [each for each in self.monitoring if not each.ok]


def read_diagnosis(connection: Connection, since: str | None, until: str | None) -> Diagnosis:
    with _viewing(connection, since, until) as period:
        findings = connection.cursor(row_factory=class_row(Finding)).execute(_FINDINGS)
        monitoring = connection.cursor(row_factory=class_row(Prerequisite)).execute(_MONITORING)
        return Diagnosis(connection.info.dbname, findings.fetchall(), monitoring.fetchall(), period)


def read_metrics(
    connection: Connection, since: str, until: str | None, points: int
) -> list[tuple[str, datetime, float]]:
    with _viewing(connection, since, until):
        return connection.execute(_METRICS, [points]).fetchall()


@contextmanager
def _viewing(
    connection: Connection, since: str | None, until: str | None
) -> Iterator[Period | None]:
    database = connection.info.dbname
    # JIT is off because compiling the views' many expressions takes longer than running them.
    settings = {"jit": "off", "search_path": "pg_catalog, pg_temp"}
    with read_only(connection, settings, one_snapshot=False):
        if (version := installed_version(connection, "sqldi_perf")) is None:
            raise InputError(
                f'sqldi_perf is not installed in the database "{database}".',
                "As a superuser, run there: CREATE EXTENSION sqldi_perf; "
                "if the server lacks the extension, run `sqldi install` on its machine first. "
                "On managed PostgreSQL, run `sqldi install --sql-only`.",
            )
        require_version("sqldi_perf", version)
        yield choose_period(connection, since, until)
