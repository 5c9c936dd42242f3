"""Finding the types that fit all of a column's values.

A "reading" is one way to parse them, such as numbers with a decimal comma. Every reading starts as
a candidate, and is dropped at the first value that it cannot parse.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.errors import InputError
from sqldi.ingest.cells import any_match, matches
from sqldi.ingest.clocks import fits_duration, fits_sure_time, fits_time
from sqldi.ingest.dates import DateReading
from sqldi.ingest.design import TableColumn, family
from sqldi.ingest.missing import FILLER, NULL_WORDS, WORLD_REGION
from sqldi.ingest.numbers import NumberReading
from sqldi.ingest.options import DATE_TYPES, MAX_CELL_BYTES, NUMBER_TYPES, LoadOptions
from sqldi.ingest.source import shown
from sqldi.model.naming import is_named_as_numbering
from sqldi.spelling import option

_MEASURE = r"-?[\d.,]*\d (?P<unit>[\pL°/²³]{1,5})"
_FIGURE_OR_BLANK = r" *(?:-?\d+(?:\.\d+)?)? *"
_PROBE_VALUES = 200
_GLANCE_CELLS = 2000
_SHOWN_CHARACTERS = 100


@dataclass(frozen=True)
class Sighting:
    value: str
    place: str

    @property
    def text(self) -> str:
        return f"{self.place} has {shown(self.value)}"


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
        # Among the first values: whether most are codes such as DE, or any is a part of the world.
        self.has_initials = False
        # These two are only tracked for a column that keeps its type from Parquet or a DataFrame.
        self.has_only_figures, self.has_points = True, False
        self.null_words_seen: set[str] = set()
        usual = [word for word in NULL_WORDS if not target or word not in target.base.labels]
        self.null_words = ["", *(usual if options.null_values is None else options.null_values)]
        self.takes_fillers = options.null_values is None
        marks = [options.decimal_mark] if options.decimal_mark else [".", ","]
        orders = [options.date_order] if options.date_order else ["dmy", "mdy"]
        self.numbers = {mark: NumberReading(mark) for mark in marks}
        self.dates = {
            order: DateReading(order, name, options.first_year, is_demanded=bool(demanded))
            for order in orders
        }
        self.readings = self._readings() if infer else {}
        self.misfits: dict[str, Misfit] = {}
        # Examples for messages: the first value whose decimal "mark", date "order" or century (by
        # the order's name) is in doubt, the first "measure", which is a number with a unit, and the
        # first "code", such as 007.
        self.sightings: dict[str, Sighting] = {}
        self._tried = 0

    def _readings(self) -> dict[str, Callable[[pa.Array], pa.Array]]:
        numbers = {mark: reading.fits for mark, reading in self.numbers.items()}
        dates = {order: reading.fits for order, reading in self.dates.items()}
        if self.demanded is None:
            clocks = {"time": fits_sure_time, "interval": fits_duration}
            return {
                **numbers,
                **dates,
                "boolean": partial(matches, pattern="(?i)true|false"),
                **({} if is_named_as_numbering(self.name) else clocks),
            }
        others: dict[str, Callable[[pa.Array], pa.Array]] = {
            "boolean": partial(matches, pattern="(?i)true|false|t|f|yes|no|y|n|1|0"),
            "time": fits_time,
            "interval": fits_duration,
        }
        if self.demanded in others:
            return {self.demanded: others[self.demanded]}
        if self.demanded in NUMBER_TYPES:
            return dict(numbers)
        return dict(dates) if self.demanded in DATE_TYPES else {}

    def add(self, cells: pa.Array, place_of: Callable[[int], str]) -> None:
        def sight(value: pa.Scalar) -> Sighting:
            index = pc.index(cells, value).as_py()
            return Sighting(value.as_py()[:_SHOWN_CHARACTERS], place_of(index))

        self._check_storable(cells, sight)
        if not self.infers:
            if self.has_only_figures:
                self.has_only_figures = matches(cells, _FIGURE_OR_BLANK).false_count == 0
                self.has_points |= any_match(cells, r"\.")
            return
        if self.has_values and not self.readings:
            self._set_aside_nulls(cells)
            return
        values = self._set_aside_nulls(_fewer(cells))
        if len(values) == 0:
            return
        if not self.has_values:
            # Most readings fail at once, and need not see a whole batch to do so.
            self._try(values[:_PROBE_VALUES], sight)
            if not self.readings:
                self._examine_text(values.unique(), sight)
            values = values[_PROBE_VALUES:]
        self.has_values = True
        if len(values):
            self._try(values, sight)

    def _set_aside_nulls(self, values: pa.Array) -> pa.Array:
        """Note the words for NULL, and return the other values if they are still of interest."""
        if self.has_values and not self.readings:
            longest = max(len(word.encode()) for word in self.null_words)
            values = values.filter(pc.less_equal(pc.binary_length(values), longest))
        is_null = pc.is_in(values, pa.array(self.null_words))
        if self.takes_fillers and (self.readings or not self.has_values):
            is_null = pc.or_(is_null, matches(values, FILLER))
        if not is_null.true_count:
            return values
        self.null_words_seen.update(values.filter(is_null).unique().to_pylist())
        return values.filter(pc.invert(is_null))

    def _examine_text(self, values: pa.Array, sight: Callable[[pa.Scalar], Sighting]) -> None:
        are_initials = 2 * matches(values, "[A-Z]{2,5}").true_count >= len(values)
        self.has_initials = are_initials or matches(values, WORLD_REGION).true_count > 0
        units = pc.extract_regex(values, f"^{_MEASURE}$")
        if units.null_count == 0 and len(units.field(0).unique()) == 1:
            self.sightings["measure"] = sight(values[0])

    def _try(self, values: pa.Array, sight: Callable[[pa.Scalar], Sighting]) -> None:
        self._tried += len(values)
        for key, fits in list(self.readings.items()):
            fitting = fits(values)
            if fitting.false_count:
                first = sight(values[pc.index(fitting, False).as_py()])
                self.misfits[key] = Misfit(self._tried - fitting.false_count, self._tried, first)
                del self.readings[key]
        self._note_doubts(values, sight)

    def _note_doubts(self, values: pa.Array, sight: Callable[[pa.Scalar], Sighting]) -> None:
        for order in self.dates.keys() & self.readings.keys() - self.sightings.keys():
            if (distant := self.dates[order].distant) is not None:
                self.sightings[order] = sight(distant)
        if {".", ","} <= self.readings.keys() and "mark" not in self.sightings:
            marked = values.filter(pc.match_substring_regex(values, "[.,]"))
            if len(marked):
                self.sightings["mark"] = sight(marked[0])
        if self.target and any(reading.has_codes for reading in self.numbers.values()):
            codes = values.filter(matches(values, r"0\d+|\+[1-9]\d{7,}"))
            if len(codes):
                self.sightings.setdefault("code", sight(codes[0]))
        has_two_orders = {"dmy", "mdy"} <= self.readings.keys() and not self.dates["dmy"].is_plain
        if has_two_orders and "order" not in self.sightings:
            unsure = values.filter(pc.match_substring_regex(values, r"^\d\d?[-/.]\d"))
            differ = pc.not_equal(*(reading.convert(unsure) for reading in self.dates.values()))
            if differ.true_count:
                self.sightings["order"] = sight(unsure.filter(differ)[0])

    def _check_storable(self, values: pa.Array, sight: Callable[[pa.Scalar], Sighting]) -> None:
        # Looking at all of the column's bytes at once is the faster way to find nothing.
        stored = np.frombuffer(values.buffers()[2] or b"", np.uint8)
        too_long = values.filter(pc.greater(pc.binary_length(values), MAX_CELL_BYTES))
        if len(too_long):
            raise InputError(
                f"In column {self.name}, {sight(too_long[0]).place} has a cell over the "
                f"limit of {MAX_CELL_BYTES // 2**20} MiB.",
                "Shorten it, or leave the column out.",
            )
        if not stored.all() and any_match(values, r"\x00"):
            raise InputError(
                f"In column {self.name}, "
                f"{sight(values.filter(pc.match_substring(values, chr(0)))[0]).text}, "
                "and PostgreSQL cannot store a NUL character.",
                f"Remove it. If the file is UTF-16, give {option('encoding', 'utf-16')}.",
            )


def _fewer(cells: pa.Array) -> pa.Array:
    """Drop the repeats, unless a glance shows so few that this would cost more than it saves."""
    glance = cells[:_GLANCE_CELLS]
    is_varied = len(cells) > len(glance) and len(glance.unique()) > 0.9 * len(glance)
    return (cells if is_varied else cells.unique()).drop_null()
