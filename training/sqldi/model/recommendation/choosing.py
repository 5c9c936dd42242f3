"""Which pairs of columns get a stored recommender. udfs/recommend_rows.sql serves the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from sqldi.model.columns import ColumnFacts
from sqldi.model.naming import is_named_as_code

MOST_PAIRS = 3
# Each value must have this many partners on average, on both sides. A title has only one film.
LEAST_PARTNERS = 1.1

_MOST_TRIED_PAIRS = 6
_FEWEST_ROWS = 500
_FEWEST_VALUES = 30
# A narrow table has at most this many trained columns, of which this many have enough values.
_NARROW_WIDTH, _NARROW_THINGS = 8, 4


@dataclass(frozen=True)
class Labels:
    """A key or categorical column."""

    column_id: int
    facts: ColumnFacts
    values: int
    rows: int

    @property
    def is_reference(self) -> bool:
        facts = self.facts
        return facts.is_foreign_key or facts.key_place is not None or is_named_as_code(facts.name)


def likely_pairs(columns: Sequence[Labels], width: int) -> list[tuple[Labels, Labels]]:
    """Return the pairs that may be who has what, the likeliest first.

    In a wide table, whose training they would slow down, both must refer to something.
    """
    things = [
        column
        for column in columns
        if column.values >= _FEWEST_VALUES
        and column.rows >= max(_FEWEST_ROWS, LEAST_PARTNERS * column.values)
    ]
    if width > _NARROW_WIDTH or len(things) > _NARROW_THINGS:
        things = [column for column in things if column.is_reference]
    return sorted(combinations(things, 2), key=_likelihood, reverse=True)[:_MOST_TRIED_PAIRS]


def is_worth_storing(values: int, pairs: int, holders: int) -> bool:
    """Tell that of a followed column, which is paired with the key."""
    least = max(_FEWEST_ROWS, LEAST_PARTNERS * max(values, holders))
    return values >= _FEWEST_VALUES and pairs >= least


def _likelihood(pair: tuple[Labels, Labels]) -> tuple[int, ...]:
    return sum(column.is_reference for column in pair), *sorted(column.values for column in pair)
