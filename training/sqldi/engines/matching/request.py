"""What a user asks of a match."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from sqldi.errors import InputError
from sqldi.spelling import option


@dataclass(frozen=True)
class MatchRequest:
    """Tables are named as in SQL, and columns as they are stored."""

    table: str
    into: str
    other: str | None = None
    column: str | None = None
    columns: Sequence[str] | None = None
    min_probability: float = 0.5
    one_to_one: bool = False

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
