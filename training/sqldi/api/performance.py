"""What needs attention: the performance views' findings, and the models' problems."""

from dataclasses import replace

from sqldi.api.session import Session
from sqldi.api.values import Table
from sqldi.perf.findings import Diagnosis, Finding, read_diagnosis, read_metrics
from sqldi.pg.session import SCHEMA_VERSION, installed_version
from sqldi.store.health import read_health

_SEVERITIES = {"broken": 3, "failed": 2, "stale": 2, "missing": 1}


def diagnose(session: Session, since: str | None = None, until: str | None = None) -> Diagnosis:
    """Times are as in SQL, or as in "2h" for that long ago. A past period has only history."""
    with session.connection() as connection:
        found = read_diagnosis(connection, since, until)
        has_models = installed_version(connection, "sqldi") == SCHEMA_VERSION
        models = read_health(connection) if has_models and until is None else []
    problems = [
        Finding(
            _SEVERITIES[model.status],
            "sqldi.objects",
            f"model of {model.table}",
            f"{model.status}: {model.problem}",
            model.remedy,
        )
        for model in models
        if model.remedy is not None
    ]
    findings = sorted([*problems, *found.findings], key=lambda finding: -finding.severity)
    return replace(found, findings=findings)


def history(session: Session, since: str, until: str | None, points: int) -> Table:
    """Return the mean of each metric in at most `points` equal stretches of the period."""
    with session.connection() as connection:
        return Table.of_rows(
            ("metric", "at", "value"), read_metrics(connection, since, until, points)
        )
