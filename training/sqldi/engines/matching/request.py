"""What a user asks of a match."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

from sqldi.errors import InputError
from sqldi.names import find_column
from sqldi.spelling import option


@dataclass(frozen=True)
class MatchRequest:
    """Tables are named as in SQL."""

    table: str
    into: str
    other: str | None = None
    column: str | None = None
    columns: Sequence[str] | None = None
    min_probability: float = 0.5
    one_to_one: bool = False

    def with_stored_names(self, tables: Sequence[Collection[str]]) -> Self:
        def found(name: str) -> str:
            is_exact = any(name in columns for columns in tables)
            guesses = (find_column(name, columns) for columns in tables)
            return name if is_exact else next(filter(None, guesses), name)

        columns = self.columns and list(map(found, self.columns))
        return replace(self, column=self.column and found(self.column), columns=columns)

    def check(self) -> None:
        """sqldi._queue_match repeats these checks."""
        names = [self.other, self.column]
        listed = self.columns if isinstance(self.columns, Sequence | None) else [self.columns]
        for name in (self.table, self.into, *(n for n in names if n is not None), *(listed or ())):
            if not isinstance(name, str) or "\0" in name:
                raise InputError(f"{name!r} cannot name a table or a column.", "Give its name.")
        least: object = self.min_probability
        if not isinstance(least, Real) or not 0 < float(least) < 1:
            raise InputError(
                f"The least probability cannot be {least!r}.",
                f"Give a number between 0 and 1, such as {option('min_probability', 0.9)}.",
            )
        if self.columns is not None and not self.columns:
            raise InputError("No column is named.", f"Name some, or leave out {option('columns')}.")
        if self.column is not None and self.columns is not None:
            raise InputError(
                f"{option('column')} and {option('columns')} cannot be given together.",
                "The first matches one column's spellings, and the second matches rows. Give one.",
            )
        if self.one_to_one and self.other is None:
            raise InputError(
                f"{option('one_to_one', True)} needs two tables.",
                "Name the other table, or leave it out.",
            )
