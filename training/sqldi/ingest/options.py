"""The options of a load, and its limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqldi.errors import InputError
from sqldi.spelling import option

MAX_CELL_BYTES = 2**20
MAX_ROW_BYTES = 16 * 2**20
MAX_COLUMNS = 1600  # PostgreSQL's own limit.

NUMBER_TYPES = ("integer", "bigint", "numeric", "double precision")
FLOAT_TYPES = ("real", "double precision")
DATE_TYPES = ("date", "timestamp", "timestamptz")
TYPES = ("text", *NUMBER_TYPES, "boolean", *DATE_TYPES, "time", "interval")


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """The options of `sqldi load`. What is left as None is worked out from the file.

    Lines of a workbook are its sheet's row numbers. Blank cells are NULL whatever `null_values`
    says.
    """

    replace: bool = False
    # With `replace`: add, drop and retype the table's columns to fit the data.
    alter: bool = False
    delimiter: str | None = None
    quotes: bool = True
    encoding: str | None = None
    sheet: str | None = None
    # Lines count from 1. A header line of 0 says that there is no header.
    header_line: int | None = None
    first_line: int | None = None
    last_line: int | None = None
    decimal_mark: str | None = None
    date_order: str | None = None
    # The first of the hundred years that a two-digit year may be.
    first_year: int | None = None
    null_values: Sequence[str] | None = None
    # SQL types for columns, each named by its header or by its name in the table.
    types: Mapping[str, str] = field(default_factory=dict)
    max_rows: int = 100_000_000

    def __post_init__(self) -> None:
        _require_among("decimal_mark", self.decimal_mark, (".", ","))
        _require_among("date_order", self.date_order, ("dmy", "mdy", "ymd"))
        if not self.replace:  # Otherwise the table's own types may be named too.
            self.check_types()
        _require_at_least("header_line", self.header_line, 0)
        _require_at_least("first_line", self.first_line, (self.header_line or 0) + 1)
        _require_at_least("last_line", self.last_line, self.first_line or 1)
        _require_at_least("first_year", self.first_year, 1)
        _require_at_least("max_rows", self.max_rows, 1)
        if isinstance(self.null_values, str):
            raise InputError("null_values is one string.", 'Give a list, such as ["NA"].')
        if self.delimiter is not None and (
            len(self.delimiter) != 1 or not self.delimiter.isascii() or self.delimiter in '"\r\n\0'
        ):
            raise InputError(
                f"{self.delimiter!r} cannot be a delimiter.", "Give one ASCII character, or tab."
            )

    def check_types(self) -> None:
        for sql_type in self.types.values():
            _require_among("types", sql_type, TYPES)


def _require_among(name: str, value: str | None, allowed: Sequence[str]) -> None:
    if value is not None and value not in allowed:
        raise InputError(
            f"{option(name)} cannot be {value!r}.", f"Choose from {', '.join(map(repr, allowed))}."
        )


def _require_at_least(name: str, value: int | None, least: int) -> None:
    if value is not None and value < least:
        raise InputError(f"{option(name)} cannot be {value}.", f"Give {least} or more.")
