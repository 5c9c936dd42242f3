"""Finding the types that fit all of a column's values.

A "reading" is one way to parse them, such as numbers with a decimal comma. Every reading starts as
a candidate, and is dropped at the first value that it cannot parse.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc

from sqldi.errors import InputError
from sqldi.ingest.cells import any_match, matches
from sqldi.ingest.dates import CLOCK, DateReading
from sqldi.ingest.design import TableColumn, family
from sqldi.ingest.numbers import NumberReading
from sqldi.ingest.options import DATE_TYPES, MAX_CELL_BYTES, NUMBER_TYPES, LoadOptions
from sqldi.ingest.source import shown
from sqldi.spelling import option

NULL_WORDS = ("NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "\\N", "#N/A")
# Among text these may mean something, so they are NULL only among numbers, dates and booleans.
_FILLERS = (
    *("-", "--", "\u2013", "\u2014", "?", ".", "None", "none", "na", "n.a.", "Null", "NaT"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
_MEASURE = r"-?[\d.,]*\d(?: ?%| [\pL°/²³]{1,5})"
_FIGURE_OR_BLANK = r" *(?:-?\d+(?:\.\d+)?)? *"
_PROBE_VALUES = 200


@dataclass(frozen=True)
class Sighting:
    value: str
    find_place: Callable[[], str]

    @cached_property
    def text(self) -> str:
        return f"{self.find_place()} has {shown(self.value)}"


@dataclass(frozen=True)
class Misfit:
    # The reading parsed `fitted` of the `tried` distinct values. `sighting` is the first failure.
    fitted: int
    tried: int
    sighting: Sighting


class Profile:
    def __init__(
        self,
        name: str,
        demanded: str | None,
        target: TableColumn | None,
        options: LoadOptions,
        *,
        infer: bool,
    ) -> None:
        self.name = name
        # The column that the values must fit, if the table keeps its design.
        self.target = target
        self.is_stated = demanded is not None
        self.demanded = demanded = family(target.base.name) if target else demanded
        self.infers = infer
        self.has_values = False
        self.has_only_initials = True
        # These two are only tracked for a column that keeps its type from Parquet or a DataFrame.
        self.has_only_figures, self.has_points = True, False
        self.null_words_seen: set[str] = set()
        usual = [word for word in NULL_WORDS if not target or word not in target.base.labels]
        self.null_words = ["", *(usual if options.null_values is None else options.null_values)]
        self.fillers = list(_FILLERS) if options.null_values is None else []
        marks = [options.decimal_mark] if options.decimal_mark else [".", ","]
        orders = [options.date_order] if options.date_order else ["dmy", "mdy"]
        self.numbers = {mark: NumberReading(mark) for mark in marks}
        self.dates = {order: DateReading(order, is_demanded=bool(demanded)) for order in orders}
        self.readings = self._readings() if infer else {}
        self.misfits: dict[str, Misfit] = {}
        # Examples for messages: the first value whose decimal "mark" or date "order" is in doubt,
        # the first "measure", which is a number with a unit, and the first "code", such as 007.
        self.sightings: dict[str, Sighting] = {}
        self._tried = 0

    def _readings(self) -> dict[str, Callable[[pa.Array], pa.Array]]:
        numbers = {mark: reading.fits for mark, reading in self.numbers.items()}
        dates = {order: reading.fits for order, reading in self.dates.items()}
        if self.demanded is None:
            return {
                **numbers,
                **dates,
                "boolean": partial(matches, pattern="(?i)true|false"),
                # 3:45 is as often a duration or a score.
                "time": lambda v: pc.and_not(matches(v, CLOCK), matches(v, r"\d:\d\d")),
            }
        others = {"boolean": "(?i)true|false|t|f|yes|no|y|n|1|0", "time": CLOCK}
        if self.demanded in others:
            return {self.demanded: partial(matches, pattern=others[self.demanded])}
        if self.demanded in NUMBER_TYPES:
            return dict(numbers)
        return dict(dates) if self.demanded in DATE_TYPES else {}

    def add(self, cells: pa.Array, place_of: Callable[[int], str]) -> None:
        def sight(value: pa.Scalar) -> Sighting:
            index = pc.index(cells, value).as_py()
            return Sighting(value.as_py(), partial(place_of, index))

        values = cells.unique().drop_null()
        self._check_storable(values, sight)
        if not self.infers:
            if self.has_only_figures:
                self.has_only_figures = matches(values, _FIGURE_OR_BLANK).false_count == 0
                self.has_points |= any_match(values, r"\.")
            return
        is_null = pc.is_in(values, pa.array(self.null_words + self.fillers))
        self.null_words_seen.update(values.filter(is_null).to_pylist())
        values = values.filter(pc.invert(is_null))
        if len(values) == 0:
            return
        if self.has_only_initials:
            self.has_only_initials = matches(values, "[A-Z]{2,5}").false_count == 0
        if not self.has_values:
            # Most readings fail at once, and need not see a whole batch to do so.
            self._try(values[:_PROBE_VALUES], sight)
            if not self.readings and matches(values, _MEASURE).false_count == 0:
                self.sightings["measure"] = sight(values[0])
            values = values[_PROBE_VALUES:]
        self.has_values = True
        if len(values):
            self._try(values, sight)

    def _try(self, values: pa.Array, sight: Callable[[pa.Scalar], Sighting]) -> None:
        self._tried += len(values)
        for key, fits in list(self.readings.items()):
            fitting = fits(values)
            if fitting.false_count:
                first = sight(values[pc.index(fitting, False).as_py()])
                self.misfits[key] = Misfit(self._tried - fitting.false_count, self._tried, first)
                del self.readings[key]
        if {".", ","} <= self.readings.keys() and "mark" not in self.sightings:
            marked = values.filter(pc.match_substring_regex(values, "[.,]"))
            if len(marked):
                self.sightings["mark"] = sight(marked[0])
        if self.target and any(reading.has_codes for reading in self.numbers.values()):
            codes = values.filter(matches(values, r"0\d+|\+\d{8,}"))
            if len(codes):
                self.sightings.setdefault("code", sight(codes[0]))
        if {"dmy", "mdy"} <= self.readings.keys() and "order" not in self.sightings:
            unsure = values.filter(pc.match_substring_regex(values, r"^\d\d?[-/.]\d"))
            differ = pc.not_equal(*(reading.convert(unsure) for reading in self.dates.values()))
            if differ.true_count:
                self.sightings["order"] = sight(unsure.filter(differ)[0])

    def _check_storable(self, values: pa.Array, sight: Callable[[pa.Scalar], Sighting]) -> None:
        too_long = values.filter(pc.greater(pc.binary_length(values), MAX_CELL_BYTES))
        if len(too_long):
            raise InputError(
                f"In column {self.name}, {sight(too_long[0]).find_place()} has a cell over the "
                f"limit of {MAX_CELL_BYTES // 2**20} MiB.",
                "Shorten it, or leave the column out.",
            )
        if any_match(values, r"\x00"):
            raise InputError(
                f"In column {self.name}, "
                f"{sight(values.filter(pc.match_substring(values, chr(0)))[0]).text}, "
                "and PostgreSQL cannot store a NUL character.",
                f"Remove it. If the file is UTF-16, give {option('encoding', 'utf-16')}.",
            )
