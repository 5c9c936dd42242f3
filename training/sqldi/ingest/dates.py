"""Dates and times as people write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.ingest.cells import any_match, matches, replaced

_MONTH_NAMES = (
    "january|february|march|april|may|june|july|august|september|october|november|december"
)
_MONTHS = [name[:3] for name in _MONTH_NAMES.split("|")]
_NAMED = rf"(?P<month>(?i:{_MONTH_NAMES}|sept|{'|'.join(_MONTHS)}))\.?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>\d{4}|\d\d)"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th|\.)?"
_MINUTES = r":[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?"
CLOCK = rf"(?:(?:0?[1-9]|1[0-2]){_MINUTES} ?(?i:[ap]m)|(?:[01]?\d|2[0-3]){_MINUTES})"
_ZONE = r"Z|UTC|GMT|[-+](?:0\d|1[0-5])(?::?[0-5]\d)?"
_TIME = rf"(?:(?:T|,? +)(?P<clock>{CLOCK}) ?(?P<zone>{_ZONE})?)?"
_UNAMBIGUOUS = (
    rf"(?P<year>\d{{4}})[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_ORDINAL}[- /]?{_NAMED},?[- /]?{_YEAR}",
    rf"{_NAMED}[- ]{_ORDINAL},?[- ]{_YEAR}",
)
_BY_ORDER = {
    "dmy": rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
    "mdy": rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}",
    "ymd": rf"(?P<year>\d\d)[-/.]{_MONTH}[-/.]{_DAY}",
}
_COMPACT = r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"
# Values such as 1.2.10 or 3-1-12 could be dates, but are more often versions or codes.
_NUMBERING = r"(?:\d[-.]\d\d?|\d\d[-.]\d)[-.]\d\d"
_FIRST_SHORT_YEAR = 1969  # As in POSIX.


class DateReading:
    """Reads a column with one order of day, month and year."""

    def __init__(self, order: str, *, is_demanded: bool = False) -> None:
        self.order = order
        self.has_clock = False
        self.has_short_years = False
        self.zoned: bool | None = None
        self._is_demanded = is_demanded
        self._spellings = [*_UNAMBIGUOUS, _BY_ORDER[order], *([_COMPACT] if is_demanded else [])]

    def fits(self, values: pa.Array) -> pa.Array:
        days, clocks, zones = self._parts(values)
        fitting = days.is_valid()
        if not self._is_demanded:
            fitting = pc.and_not(fitting, matches(values, _NUMBERING))
        elif fitting.false_count:
            fitting = pc.or_(fitting, matches(values, "-?(?i:infinity)"))
        if fitting.false_count:
            return fitting
        self.has_clock |= any_match(clocks, ".")
        has_zone = pc.not_equal(zones, "")
        if self.zoned is None and has_zone.null_count < len(has_zone):
            self.zoned = has_zone.drop_null()[0].as_py()
        # Times with and without a zone cannot be compared.
        return pc.equal(has_zone, bool(self.zoned)).fill_null(True)

    @property
    def sql_type(self) -> str:
        return "timestamptz" if self.zoned else "timestamp" if self.has_clock else "date"

    def convert(self, values: pa.Array) -> pa.Array:
        days, clocks, zones = self._parts(values)
        text = days.cast(pa.string())
        if self.has_clock:
            text = pc.binary_join_element_wise(text, clocks, zones, " ")
        return pc.coalesce(text, values)  # Infinity stays as it is.

    def _parts(self, values: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
        """Return the days, clock times and zones. A day is NULL where a value is no date."""
        found = dict.fromkeys(
            ("year", "month", "day", "clock", "zone"), pa.nulls(len(values), pa.string())
        )
        for spelling in self._spellings:
            parts = pc.extract_regex(values, f"^{spelling}{_TIME}$")
            found = {name: pc.coalesce(found[name], pc.struct_field(parts, name)) for name in found}
            if found["year"].null_count == 0:
                break
        self.has_short_years |= any_match(found["year"], r"^\d\d$")
        return _days(found["year"], found["month"], found["day"]), found["clock"], found["zone"]


def _days(years: pa.Array, months: pa.Array, days: pa.Array) -> pa.Array:
    if any_match(months, r"\D"):
        for number, name in enumerate(_MONTHS, 1):
            months = replaced(months, f"(?i)^{name}.*", str(number))
    year, month, day = (
        part.fill_null("0").cast(pa.int64()).to_numpy() for part in (years, months, days)
    )
    is_short = pc.equal(pc.binary_length(years.fill_null("")), 2).to_numpy(zero_copy_only=False)
    year = np.where(is_short, (year - _FIRST_SHORT_YEAR) % 100 + _FIRST_SHORT_YEAR, year)
    first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = first.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    exists = (year > 0) & (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == first)
    return pa.array(dates, pa.date32(), mask=~exists)
