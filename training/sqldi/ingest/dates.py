"""Dates and timestamps as people write them.

A two-digit year lies in the last 100 years under a header such as birth_date, and otherwise in 1969
to 2068. One that is over 10 years ahead is refused, except under a header such as maturity.
"""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.ingest.cells import any_match, matches, replaced
from sqldi.ingest.clocks import CLOCK
from sqldi.model.naming import is_named_as_birth, is_named_as_deadline, is_named_as_numbering

_MONTH_NAMES = (
    "january|february|march|april|may|june|july|august|september|october|november|december"
)
_MONTHS = [name[:3] for name in _MONTH_NAMES.split("|")]
_NAMED = rf"(?P<month>(?i:{_MONTH_NAMES}|sept|{'|'.join(_MONTHS)}))\.?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>\d{4}|\d\d)"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th|\.)?"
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
_ISO = r"[1-9]\d{3}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?)?"
_DB2 = r"^(\d{4}-\d\d-\d\d)[- ](\d\d)\.(\d\d)\.(\d\d)"
_POSIX_FIRST_YEAR = 1969
# A two-digit year that would be further ahead than this may as well be a century ago.
_NEAR_YEARS = 10


class DateReading:
    """Reads a column with one order of day, month and year."""

    def __init__(
        self, order: str, name: str, first_year: int | None, *, is_demanded: bool = False
    ) -> None:
        self.order = order
        self.has_clock = False
        self.has_short_years = False
        self.zoned: bool | None = None
        # Whether PostgreSQL reads all values as they are.
        self.is_plain = True
        this_year = date.today().year
        by_name = this_year - 99 if is_named_as_birth(name) else _POSIX_FIRST_YEAR
        self.first_year = first_year or by_name
        # The first value whose century is in doubt.
        self.distant: pa.Scalar | None = None
        self._last_sure_year = (
            9999 if first_year or is_named_as_deadline(name) else this_year + _NEAR_YEARS
        )
        self._is_demanded = is_demanded
        self._numbering = r"\d\d?[-./]\d\d?[-./]\d\d" if is_named_as_numbering(name) else _NUMBERING
        self._spellings = [*_UNAMBIGUOUS, _BY_ORDER[order], *([_COMPACT] if is_demanded else [])]

    def fits(self, values: pa.Array) -> pa.Array:
        if not self.zoned and _are_plain(values):
            self.has_clock |= pc.max(pc.binary_length(values)).as_py() > len("2024-03-14")
            self.zoned = False
            return values.is_valid()
        self.is_plain = False
        days, clocks, zones = self._parts(values)
        fitting = days.is_valid()
        if not self._is_demanded:
            fitting = pc.and_not(fitting, matches(values, self._numbering))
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
        given = values
        if any_match(values, _DB2):
            values = replaced(values, _DB2, r"\1 \2:\3:\4")
        found = dict.fromkeys(
            ("year", "month", "day", "clock", "zone"), pa.nulls(len(values), pa.string())
        )
        for spelling in self._spellings:
            parts = pc.extract_regex(values, f"^{spelling}{_TIME}$")
            found = {name: pc.coalesce(found[name], pc.struct_field(parts, name)) for name in found}
            if found["year"].null_count == 0:
                break
        days = _days(found["year"], found["month"], found["day"], self.first_year)
        is_short = pc.equal(pc.binary_length(found["year"]), 2)
        if is_short.true_count:
            self.has_short_years = True
            distant = given.filter(
                pc.and_(is_short, pc.greater(pc.year(days), self._last_sure_year))
            )
            if self.distant is None and len(distant):
                self.distant = distant[0]
        return days, found["clock"], found["zone"]


def _are_plain(values: pa.Array) -> bool:
    if matches(values, _ISO).false_count:
        return False
    try:
        pc.utf8_slice_codeunits(values, 0, len("2024-03-14")).cast(pa.date32())
    except pa.ArrowInvalid:
        return False
    return True


def _days(years: pa.Array, months: pa.Array, days: pa.Array, first_year: int) -> pa.Array:
    if any_match(months, r"\D"):
        for number, name in enumerate(_MONTHS, 1):
            months = replaced(months, f"(?i)^{name}.*", str(number))
    year, month, day = (
        part.fill_null("0").cast(pa.int64()).to_numpy() for part in (years, months, days)
    )
    is_short = pc.equal(pc.binary_length(years.fill_null("")), 2).to_numpy(zero_copy_only=False)
    year = np.where(is_short, (year - first_year) % 100 + first_year, year)
    first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = first.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    exists = (year > 0) & (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == first)
    return pa.array(dates, pa.date32(), mask=~exists)
