"""Finding all pairs of a column's values that are nearly equal. Needs faiss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from sqldi.api.questions import Values
from sqldi.api.values import Advance, Table, whole_number
from sqldi.errors import InputError
from sqldi.model import geometry
from sqldi.model.arrays import Doubles
from sqldi.options import RunOptions
from sqldi.query.describing import nearly_empty_keys, read_vectors, typical_rows
from sqldi.spelling import option

# These limit the size of the pairs' cells, so that wide rows cannot fill the memory either.
_BYTES_PER_PAIR = 2_000
_LEAST_BYTES_ALLOWED = 100_000_000


@dataclass(frozen=True)
class Pairs:
    """Each pair is two row numbers in `values`, which describes a value once for all its pairs."""

    values: Table
    pairs: NDArray[np.intp]
    scores: Doubles


def duplicates(
    values: Values,
    *,
    min_score: float,
    same: Sequence[str],
    min_rows: int,
    max_pairs: int,
    advance: Advance,
) -> Pairs:
    """Return every pair that scores at least `min_score` and is equal in the columns `same`."""
    if not isinstance(min_score, Real) or not -1 <= float(min_score) <= 1:
        raise InputError(f"min_score cannot be {min_score!r}.", "Give a number from -1 to 1.")
    min_rows, max_pairs = whole_number("min_rows", min_rows), whole_number("max_pairs", max_pairs)
    tokens, vectors = read_vectors(values.model, values.column, values.condition, min_rows)
    groups = _groups(values, tokens, same)
    may_pair = np.bincount(groups)[groups] > 1
    if values.column.kind.is_key and float(min_score) > -1:
        # Such rows score high with each other for what they lack.
        empty = nearly_empty_keys(values.model, values.column)
        may_pair &= np.array([token not in empty for token in tokens], bool)
    tokens = list(compress(tokens, may_pair))
    pairs, scores = geometry.close_pairs(
        vectors[may_pair],
        groups[may_pair],
        float(min_score),
        max_pairs,
        partial(advance, "Comparing"),
        RunOptions().thread_count(),
    )
    involved, places = np.unique(pairs.ravel(), return_inverse=True)
    counts, cells = values.describe([tokens[number] for number in involved])
    size = len(places) * _size_in_bytes(cells) / max(len(involved), 1)
    if size > max(max_pairs * _BYTES_PER_PAIR, _LEAST_BYTES_ALLOWED):
        enough = option("max_pairs", int(size / _BYTES_PER_PAIR) + 1)
        raise InputError(
            f"The {len(pairs):,} pairs and their columns would take about {size / 1e6:,.0f} MB.",
            f"Narrow the search, or allow it with {enough}.",
        )
    described = cells.with_figures({"rows": np.array(counts, np.int64)})
    return Pairs(described, places.reshape(-1, 2), scores)


def _size_in_bytes(cells: Table) -> int:
    return sum(
        8 + (len(cell) if isinstance(cell, str | bytes) else 0)
        for column in cells.columns
        for cell in column
    )


def _groups(values: Values, tokens: Sequence[str], same: Sequence[str]) -> NDArray[np.int64]:
    """Number the values, so that those that agree in the columns `same` share a number."""
    model, column = values.model, values.column
    same = list(map(values.readable_column, same))
    if not same:
        return np.zeros(len(tokens), np.int64)
    if not model.may_read(column):
        raise InputError(f"same needs the right to read the column {column.name}.")
    _, rows = typical_rows(model, column, tokens, values.condition, same)
    numbers: dict[tuple[object, ...], int] = {}
    by_token = {row[0]: numbers.setdefault(row[2:], len(numbers)) for row in rows}
    return np.array([by_token[token] for token in tokens], np.int64)
