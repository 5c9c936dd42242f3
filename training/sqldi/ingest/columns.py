"""From the columns' profiles to their SQL types, and the conversions that lead there."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from sqldi.errors import InputError
from sqldi.ingest.cells import by_distinct, normalized
from sqldi.ingest.clocks import as_duration, as_time
from sqldi.ingest.dates import DateReading
from sqldi.ingest.numbers import NumberReading
from sqldi.ingest.options import DATE_TYPES, NUMBER_TYPES
from sqldi.ingest.profile import Profile
from sqldi.ingest.source import InputTable
from sqldi.model.naming import is_named_as_numbering, is_named_as_time
from sqldi.spelling import option

_ORDERS = {"dmy": "day first", "mdy": "month first"}
_MARKS = {".": "point", ",": "comma"}
# A spreadsheet's day numbers for the years 1954 to 2064.
_SERIAL_DAYS = (20_000, 60_000)
_CLOCKS = {"time": as_time, "interval": as_duration}


@dataclass(frozen=True)
class Conversion:
    sql_type: str
    null_words: Sequence[str] = ()
    rewrite: Callable[[pa.Array], pa.Array] | None = None

    def __call__(self, cells: pa.Array) -> pa.Array:
        if self.null_words:
            is_null = pc.is_in(cells, pa.array(self.null_words))
            cells = pc.if_else(is_null, pa.scalar(None, pa.string()), cells)
        return self.rewrite(cells) if self.rewrite else cells


class TypeChooser:
    """Chooses each column's type.

    Where a column's own values leave the decimal mark or the date order open, the file's other
    columns decide. If they do not either, the load is refused.
    """

    def __init__(self, profiles: Sequence[Profile], source: InputTable) -> None:
        self._source = source
        self._notices = source.notices
        self._pointed = {profiles[position].name for position in source.point_columns}
        # Collect the decimal marks and date orders that some column proves, by fitting one and not
        # its rival. Numbers that the reader itself wrote with a point, such as a workbook's, prove
        # nothing about how the file's author writes.
        filled = [p for p in profiles if p.has_values and p.name not in self._pointed]
        filled = [profile for profile in filled if not _is_time(profile)]
        self._proven = {
            key
            for profile in filled
            for key, rival in ((".", ","), (",", "."), ("dmy", "mdy"), ("mdy", "dmy"))
            if key in profile.readings and rival in profile.misfits
        }

    def choose(self, profile: Profile) -> Conversion:
        sql_type, rewrite = self._typed(profile) or ("text", normalized)
        if profile.target and sql_type == "text" and not profile.target.base.is_string:
            rewrite = None  # JSON, bytes and an enum's labels must stay as they are.
        words = set(profile.null_words_seen)
        if sql_type == "text":
            words &= set(profile.null_words)
        if "NA" in words and sql_type == "text" and profile.has_initials and profile.takes_fillers:
            words.remove("NA")
            self._notices.append(
                f"{profile.name}: 'NA' was kept, as it looks like the column's other codes. If it "
                f"means missing, give {option('null_values', ['NA'])}."
            )
        if spelled := sorted(words - {""}):
            self._notices.append(
                f"{profile.name}: {', '.join(map(repr, spelled))} became NULL. "
                f"{option('null_values')} sets "
                "the words that do."
            )
        return Conversion(sql_type, sorted(words), rewrite)

    def _typed(self, profile: Profile) -> tuple[str, Callable[[pa.Array], pa.Array] | None] | None:
        if profile.demanded == "text":
            return None
        if not profile.has_values:
            return (profile.demanded, None) if profile.demanded else None
        if marks := [mark for mark in profile.numbers if mark in profile.readings]:
            if not profile.demanded and self._is_code(profile, profile.numbers[marks[0]]):
                return None
            _refuse_codes(profile)
            number = self._number_reading(profile, marks)
            sql_type = _fitting_type(profile, number.sql_type, NUMBER_TYPES)
            self._remark_on_numbers(profile, number)
            return sql_type, partial(number.convert, sql_type=sql_type)
        if _is_time(profile):
            return "time", as_time
        if orders := [order for order in profile.dates if order in profile.readings]:
            date = self._date_reading(profile, orders)
            sql_type = _fitting_type(profile, date.sql_type, DATE_TYPES)
            return sql_type, None if date.is_plain else partial(by_distinct, convert=date.convert)
        if profile.readings:
            sql_type = next(iter(profile.readings))
            return sql_type, _CLOCKS.get(sql_type)
        self._explain_text(profile)
        return None

    def _is_code(self, profile: Profile, number: NumberReading) -> bool:
        if number.may_spell_twice and not number.is_code and is_named_as_numbering(profile.name):
            self._notices.append(
                f"{profile.name}: loaded as text, because in a code 3.1 and 3.10 differ. If these "
                f"are amounts, give {option('types', {profile.name: 'numeric'})}."
            )
            return True
        return number.is_code

    def _number_reading(self, profile: Profile, marks: list[str]) -> NumberReading:
        if len(marks) == 1 or "mark" not in profile.sightings:
            if marks == [","] and "." in profile.misfits:
                self._notices.append(f"{profile.name}: read with a decimal comma.")
            return profile.numbers[marks[0]]
        sighting = profile.sightings["mark"]
        written = "." if "." in sighting.value else ","
        proven = self._proven & _MARKS.keys()
        if profile.name in self._pointed:
            return profile.numbers["."]
        mark = self._source.likely_readings.get(written) if not proven else None
        mark = proven.pop() if len(proven) == 1 else mark
        if mark is None:
            raise InputError(
                f"In column {profile.name}, {sighting.text}, where the {_MARKS[written]} could "
                "mark decimals or thousands.",
                f"Give {option('decimal_mark', '.')} or {option('decimal_mark', ',')} to say which "
                "marks decimals.",
            )
        if mark != written or not self._proven & {mark}:
            self._notices.append(
                f"{profile.name}: {sighting.text}, and the {_MARKS[written]} was taken to mark "
                f"{'decimals' if mark == written else 'thousands'}. If not, give "
                f"{option('decimal_mark')}."
            )
        return profile.numbers[mark]

    def _remark_on_numbers(self, profile: Profile, number: NumberReading) -> None:
        for symbol in number.symbols:
            self._notices.append(f"{profile.name}: the sign {symbol} was left out.")
        if side := number.negative_side:
            self._notices.append(
                f"{profile.name}: amounts that are marked as a {side} are negative."
            )
        alter = f" and {option('alter', True)}" if profile.target else ""
        advice = f"If it is a code, give {option('types', {profile.name: 'text'})}{alter}."
        if number.unusual and not profile.is_stated:
            read = number.convert(pa.array([number.unusual]), "numeric")[0].as_py()
            self._notices.append(f"{profile.name}: {number.unusual!r} was read as {read}. {advice}")
        if not profile.demanded and (twice := number.spelled_twice()):
            self._notices.append(
                f"{profile.name}: {twice[0]} and {twice[1]} are the same number. {advice}"
            )
        is_serial = _SERIAL_DAYS[0] < number.low <= number.high < _SERIAL_DAYS[1]
        if is_serial and re.search("(^|_)(date|day|datum|time|timestamp|on|at)(_|$)", profile.name):
            self._notices.append(
                f"{profile.name}: loaded as numbers, which may be a spreadsheet's serial dates. If "
                "so, format them as dates there and save again."
            )

    def _date_reading(self, profile: Profile, orders: list[str]) -> DateReading:
        order = orders[0]
        if len(orders) > 1 and "order" in profile.sightings:
            proven = self._proven & _ORDERS.keys()
            if len(proven) != 1:
                raise InputError(
                    f"In column {profile.name}, {profile.sightings['order'].text}, and no value "
                    "shows whether the day or the month comes first.",
                    f"Give {option('date_order', 'dmy')} or {option('date_order', 'mdy')}.",
                )
            order = proven.pop()
            self._notices.append(f"{profile.name}: read {_ORDERS[order]}, like the other dates.")
        reading = profile.dates[order]
        if distant := profile.sightings.get(order):
            raise InputError(
                f"In column {profile.name}, {distant.text}, whose year could be in this century or "
                "the last.",
                f"Give the first of the hundred years, as in {option('first_year', 1930)}, or "
                f"{option('types', {profile.name: 'text'})} if these are not dates.",
            )
        if reading.has_short_years:
            self._notices.append(
                f"{profile.name}: two-digit years were read as {reading.first_year} to "
                f"{reading.first_year + 99}, in the order {order}. {option('first_year')} and "
                f"{option('date_order')} set these."
            )
        return reading

    def _explain_text(self, profile: Profile) -> None:
        closest = max(profile.misfits.values(), key=lambda misfit: misfit.fitted)
        if profile.target:
            advice = f"Mend the value, name it in {option('null_values')}"
            raise profile.target.misfit(closest.sighting.text, advice)
        if profile.demanded:
            raise InputError(
                f"Column {profile.name} cannot be {profile.demanded}: {closest.sighting.text}.",
                f"Mend the value, name it in {option('null_values')}, or choose another "
                f"{option('types')}.",
            )
        if 2 * closest.fitted >= closest.tried:
            self._notices.append(
                f"{profile.name}: loaded as text, because {closest.sighting.text}, unlike its "
                f"other values. Mend that, or name it in {option('null_values')}."
            )
        elif "measure" in profile.sightings:
            self._notices.append(
                f"{profile.name}: loaded as text, because {profile.sightings['measure'].text}. To "
                "get numbers, move the unit to the header."
            )


def _is_time(profile: Profile) -> bool:
    """08.05.02 may be a date too."""
    return "time" in profile.readings and is_named_as_time(profile.name)


def _refuse_codes(profile: Profile) -> None:
    if profile.target and "code" in profile.sightings and not profile.is_stated:
        stated = option("types", {profile.name: profile.target.base.name})
        raise profile.target.misfit(
            profile.sightings["code"].text, f"Give {stated} if it is a number and not a code"
        )


def _fitting_type(profile: Profile, needed: str, widening: Sequence[str]) -> str:
    if profile.target:  # Its rule will check each value.
        return needed
    demanded = profile.demanded or needed
    # A time without a zone would silently take the server's.
    if widening.index(demanded) < widening.index(needed) or needed != demanded == "timestamptz":
        raise InputError(
            f"Column {profile.name} cannot be {demanded}: its values need {needed}.",
            f"Give {option('types', {profile.name: needed})}.",
        )
    return demanded
