"""What the performance views say needs attention."""

from sqldi.api.session import Session
from sqldi.perf.findings import Diagnosis, read_diagnosis


def diagnose(session: Session) -> Diagnosis:
    with session.connection() as connection:
        return read_diagnosis(connection)
