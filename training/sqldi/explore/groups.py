"""The answers that take a whole column's vectors: duplicates and segments."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from psycopg import sql

from sqldi.errors import InputError
from sqldi.explore import geometry
from sqldi.explore.display import Advance
from sqldi.explore.frames import describe, with_figures
from sqldi.query.deployed import Deployed, TrainedColumn
from sqldi.query.describing import read_vectors, segment_traits, typical_rows

_TRAITS_SHOWN = 4
# Of the answer's cells, so that a wide table or long text cannot fill the memory either.
_BYTES_PER_PAIR = 2_000
_LEAST_BYTES_ALLOWED = 100_000_000


def duplicates(
    model: Deployed,
    column: TrainedColumn,
    condition: sql.Composable | None,
    *,
    min_score: float,
    same: Sequence[str],
    min_rows: int,
    max_pairs: int,
    advance: Advance,
) -> pd.DataFrame:
    tokens, vectors = read_vectors(model, column, condition, min_rows)
    groups = _groups(model, column, tokens, condition, same)
    pairs, scores = geometry.close_pairs(
        vectors, groups, min_score, max_pairs, partial(advance, "Comparing")
    )
    involved, places = np.unique(pairs.ravel(), return_inverse=True)
    counts, cells = describe(model, column, [tokens[number] for number in involved], condition)
    values = with_figures(cells, {"rows": np.array(counts, np.int64)})
    size = len(places) * values.memory_usage(deep=True).sum() / max(len(values), 1)
    if size > max(max_pairs * _BYTES_PER_PAIR, _LEAST_BYTES_ALLOWED):
        raise InputError(
            f"The {len(pairs):,} pairs and their columns would take about {size / 1e6:,.0f} MB.",
            f"Narrow the search, or allow it with max_pairs={int(size / _BYTES_PER_PAIR) + 1}.",
        )
    sides = {
        f"{name}_{side}": values[name].array.take(places[offset::2])
        for name in values.columns
        for offset, side in enumerate("ab")
    }
    answer = pd.DataFrame(sides, copy=False)
    answer.insert(2, "score", scores)
    return answer


def _groups(
    model: Deployed,
    column: TrainedColumn,
    tokens: Sequence[str],
    condition: sql.Composable | None,
    same: Sequence[str],
) -> NDArray[np.int64]:
    """Number the values, so that those that agree in the columns `same` share a number."""
    if unknown := [name for name in same if name not in model.source_columns]:
        raise InputError(
            f"{model.relation.name} has no column {unknown[0]!r} that you may read.",
            f"The columns are {', '.join(model.source_columns)}.",
        )
    if not same:
        return np.zeros(len(tokens), np.int64)
    if column.name not in model.source_columns:
        raise InputError(f"same needs the right to read the column {column.name}.")
    _, rows = typical_rows(model, column, tokens, condition, same)
    numbers: dict[tuple[object, ...], int] = {}
    by_token = {row[0]: numbers.setdefault(row[2:], len(numbers)) for row in rows}
    return np.array([by_token[token] for token in tokens], np.int64)


def segments(
    model: Deployed, column: TrainedColumn, condition: sql.Composable | None, count: int, seed: int
) -> pd.DataFrame:
    tokens, vectors = read_vectors(model, column, condition)
    if len(tokens) < count:
        raise InputError(
            f"{len(tokens):,} values of {column.name} cannot form {count:,} segments.",
            "Ask for fewer segments, or choose another column or condition.",
        )
    numbers, scores = geometry.k_means(vectors, count, seed)
    rows, cells = describe(model, column, tokens, condition)
    members = (tokens, numbers.tolist(), [1 / max(each, 1) for each in rows])
    traits: dict[int, list[str]] = {}
    for trait in segment_traits(model, column, condition, members):
        traits.setdefault(trait.segment, []).append(
            f"{trait.column}: {trait.token} ({trait.share:.0%} vs {trait.usual_share:.0%})"
        )
    texts = {number: "; ".join(found[:_TRAITS_SHOWN]) for number, found in traits.items()}
    descriptions = [texts.get(number, "") for number in numbers]
    figures = {"segment": numbers, "description": descriptions, "score": scores, "rows": rows}
    return with_figures(cells, figures).take(np.lexsort((-scores, numbers))).reset_index(drop=True)
