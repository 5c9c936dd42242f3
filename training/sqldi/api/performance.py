"""What needs attention: the performance views' findings, and the models' problems."""

from dataclasses import replace

from sqldi.api.session import Session
from sqldi.perf.findings import Diagnosis, Finding, read_diagnosis
from sqldi.pg.session import SCHEMA_VERSION, installed_version
from sqldi.store.health import read_health

_SEVERITIES = {"broken": 3, "failed": 2, "stale": 2, "missing": 1}


def diagnose(session: Session) -> Diagnosis:
    with session.connection() as connection:
        found = read_diagnosis(connection)
        has_models = installed_version(connection, "sqldi") == SCHEMA_VERSION
        models = read_health(connection) if has_models else []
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
