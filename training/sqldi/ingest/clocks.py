"""Times of day and durations as people write them."""

import pyarrow as pa
import pyarrow.compute as pc

from sqldi.ingest.cells import any_match, matches, replaced

_MINUTES = r":[0-5]\d(?::[0-5]\d(?:\.\d{1,12})?)?"
CLOCK = (
    rf"(?:(?:0?[1-9]|1[0-2]){_MINUTES} ?(?i:[ap]m)|(?:[01]?\d|2[0-3]){_MINUTES}"
    r"|24:00:00(?:\.0{1,12})?)"
)
# As a spreadsheet, pandas and Python write them.
_DURATION = r"(?:-?\d{1,7} days?,? \+?|-)?\d{1,9}:[0-5]\d:[0-5]\d(?:\.\d{1,9})?|-?\d{1,7} days"


def fits_time(values: pa.Array) -> pa.Array:
    return matches(as_time(values), CLOCK)


def fits_sure_time(values: pa.Array) -> pa.Array:
    """3:45 is as often a duration or a score."""
    return pc.and_not(fits_time(values), matches(values, r"\d:\d\d"))


def as_time(values: pa.Array) -> pa.Array:
    """Db2 writes 08.05.02."""
    dotted = r"^(\d\d)\.(\d\d)\.(\d\d)$"
    return replaced(values, dotted, r"\1:\2:\3") if any_match(values, dotted) else values


def fits_duration(values: pa.Array) -> pa.Array:
    return matches(values, _DURATION)


def as_duration(values: pa.Array) -> pa.Array:
    """Under some IntervalStyle, a sign in front would count for the hours too."""
    return replaced(values, r"(days?),? \+?", r"\1 +")
