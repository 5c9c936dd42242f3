"""The stretch of history that a report is asked about."""

import re
from dataclasses import dataclass
from datetime import datetime

from psycopg import DataError

from sqldi.errors import InputError
from sqldi.pg.session import Connection, configure, fetch_row
from sqldi.spelling import option

_FORMS = {
    r"((?:[\d.]+ ?[a-z]+ ?)+?)(?: ago)?": "now() - %s::interval",
    r"(\d\d?:\d\d(?::\d\d)?)": "current_date + %s::time",
    r"(.*)": "%s::timestamptz",
}
# History is kept by interval, so the period takes in the whole of the one that its end falls in.
_BOUNDS = """
SELECT coalesce(since, until - sqldi_perf._setting('period_minutes') * interval '1 min'),
       CASE WHEN until < now() THEN coalesce(
           (SELECT min(taken_at) FROM sqldi_perf._snapshots WHERE taken_at >= until), until) END,
       now()
FROM (VALUES (%(since)s::timestamptz, %(until)s::timestamptz)) AS asked (since, until)
"""


@dataclass(frozen=True)
class Period:
    since: str
    until: str | None


def choose_period(connection: Connection, since: str | None, until: str | None) -> Period | None:
    """Set the views' period until the transaction ends."""
    if since is None and until is None:
        return None
    asked = {
        "since": _moment(connection, "since", since),
        "until": _moment(connection, "until", until),
    }
    start, end, now = fetch_row(connection, _BOUNDS, asked)
    if start >= min(asked["until"] or now, now):
        raise InputError(
            "The period must start in the past, and before it ends.",
            f"Give an earlier {option('since')}.",
        )
    bounds = {"start": start.isoformat(), "end": end.isoformat() if end else ""}
    configure(connection, {f"sqldi_perf.period_{name}": value for name, value in bounds.items()})
    return Period(f"{start:%Y-%m-%d %H:%M:%S%z}", end and f"{end:%Y-%m-%d %H:%M:%S%z}")


def _moment(connection: Connection, name: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    found, reading = next(
        (found, reading)
        for form, reading in _FORMS.items()
        if (found := re.fullmatch(form, text.strip(), re.IGNORECASE | re.DOTALL))
    )
    try:
        (moment,) = fetch_row(connection, f"SELECT ({reading})::timestamptz", [found[1]])
    except DataError:
        moment = None
    if not isinstance(moment, datetime):
        raise InputError(
            f"{option(name)} cannot be {text!r}.",
            "Give a time such as 09:30 or '2026-03-14 09:30', or 2h for that long ago.",
        )
    return moment
