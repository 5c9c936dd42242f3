"""Splitting a column's values into segments, and saying what marks each."""

from collections.abc import Callable

import numpy as np

from sqldi.api.questions import Values
from sqldi.api.reasons import percent
from sqldi.api.values import Table, whole_number
from sqldi.errors import InputError
from sqldi.model.segments import k_means
from sqldi.query.describing import Trait, segment_traits

_TRAITS_SHOWN = 4


def segments(values: Values, k: int, seed: int) -> Table:
    """Return the values by segment, the largest first, and within it the most central first."""
    count, seed = whole_number("k", k), whole_number("seed", seed, least=0)
    model, column, condition = values.model, values.column, values.condition
    tokens, vectors = values.vectors()
    if len(tokens) < count:
        raise InputError(
            f"{len(tokens):,} values of {column.name} cannot form {count:,} segments.",
            "Ask for fewer segments, or choose another column or condition.",
        )
    numbers, scores = k_means(vectors, count, seed)
    order = np.lexsort((-scores, numbers))
    tokens, numbers, scores = [tokens[place] for place in order], numbers[order], scores[order]
    rows, cells = values.describe(tokens)
    most = values.most_rows
    steps = [max(each // most, 1) if most else 1 for each in rows]
    members = (tokens, numbers.tolist(), steps)
    traits: dict[int, list[Trait]] = {number: [] for number in range(1, count + 1)}
    for trait in segment_traits(model, column, condition, members):
        traits[trait.segment].append(trait)

    def spread(describe: Callable[[Trait], str]) -> list[str]:
        texts = {n: "; ".join(map(describe, found[:_TRAITS_SHOWN])) for n, found in traits.items()}
        return [texts[number] for number in numbers]

    figures = {"segment": numbers, "description": spread(_brief), "score": scores}
    if values.with_reasons:
        figures["reason"] = spread(_in_words)
    return cells.with_figures(figures | {"rows": rows})


def _brief(trait: Trait) -> str:
    return f"{trait.column}: {trait.token} ({trait.share:.0%} vs {trait.usual_share:.0%})"


def _in_words(trait: Trait) -> str:
    return (
        f"{trait.column} is {trait.token} for {percent(trait.share)} of the segment "
        f"({percent(trait.usual_share)} of all)"
    )
