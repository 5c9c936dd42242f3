"""The plain values that go in and out of the other modules."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, TypeAlias

from sqldi.errors import InputError

LARGEST_INTEGER = 2**31 - 1

# Hears how long work goes: the current activity, and the share of the whole that is done.
Advance: TypeAlias = Callable[[str, float], None]
# The values for an SQL text's `%s` or `%(name)s`.
Params: TypeAlias = Sequence[Any] | Mapping[str, Any] | None


@dataclass(frozen=True)
class Table:
    """An answer, column by column. Each column is a sequence or a NumPy array."""

    names: Sequence[str]
    columns: Sequence[Any]

    @classmethod
    def of_rows(cls, names: Sequence[str], rows: Collection[Sequence[Any]]) -> Self:
        return cls(names, list(zip(*rows, strict=True)) if rows else [()] * len(names))

    def __getitem__(self, name: str) -> Any:
        return self.columns[self.names.index(name)]

    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.columns, strict=True))

    def only(self, rows: range) -> "Table":
        return Table(self.names, [column[rows.start : rows.stop] for column in self.columns])

    def with_figures(self, figures: Mapping[str, Any]) -> "Table":
        """Insert columns after the first. A column whose name they take gets a prefix."""

        def unused(name: str) -> str:
            while name in figures or name in self.names:
                name = f"source_{name}"
            return name

        first, *others = (unused(name) if name in figures else name for name in self.names)
        columns = [self.columns[0], *figures.values(), *self.columns[1:]]
        return Table([first, *figures, *others], columns)


@dataclass(frozen=True)
class Answer:
    headline: str
    table: Table
    # SQL that gives the same, if there is any.
    sql: str | None = None
    notes: Sequence[str] = ()


def whole_number(name: str, value: object, least: int = 1, most: int = LARGEST_INTEGER) -> int:
    """Check an argument. One above `most` is cut to it, so that SQL's type can hold it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} cannot be {value!r}.", f"Give a whole number from {least} up.")
    return min(int(value), most)
