"""The figures behind a model's charts. The front ends draw them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from sqldi.api.questions import Values
from sqldi.api.values import Table, whole_number
from sqldi.errors import InputError
from sqldi.model.arrays import Doubles, Vectors
from sqldi.query import describing

_BINS_PER_BUCKET = 6


@dataclass(frozen=True)
class ValueMap:
    title: str
    # An x and a y for each row of `cells`, which has the value and its typical cells.
    points: Doubles
    cells: Table
    # The columns of `cells` that hold labels, even if those look like numbers.
    categorical: list[str]


@dataclass(frozen=True)
class BucketHistogram:
    title: str
    buckets: list[str]
    # The current rows in each bin. Every bucket has the same number of bins.
    counts: list[int]


def value_map(values: Values, max_points: int, seed: int) -> ValueMap:
    """Lay the values out in two dimensions by t-SNE. Past `max_points`, take a sample."""
    max_points, seed = whole_number("max_points", max_points), whole_number("seed", seed, least=0)
    model, column = values.model, values.column
    tokens, vectors = _drawable(values)
    title = f"{len(tokens):,} values of {column.name}; similar ones lie close together"
    if len(tokens) > max_points:
        chosen = np.random.default_rng(seed).choice(len(tokens), max_points, replace=False)
        tokens, vectors = [tokens[number] for number in chosen], vectors[chosen]
        title = f"{max_points:,} of {title}"
    categorical = [c.name for c in model.usable_columns if c.kind.has_labels and not c.kind.is_key]
    return ValueMap(title, _flattened(vectors, seed), values.describe(tokens)[1], categorical)


def value_places(values: Values) -> Table:
    """Return each value's place on the map, and nothing that takes reading its rows."""
    tokens, vectors = _drawable(values)
    points = _remembered_layout(vectors.tobytes(), len(tokens))
    typed = describing.typed_values(values.model, values.column, tokens)
    return Table([values.column.name], [typed]).with_figures({"x": points[:, 0], "y": points[:, 1]})


def _drawable(values: Values) -> tuple[list[str], Vectors]:
    tokens, vectors = values.vectors()
    if not tokens:
        name = values.column.name
        raise InputError(f"There are no values of {name} to draw.", "Check the condition.")
    return tokens, vectors


@lru_cache(maxsize=8)
def _remembered_layout(vectors: bytes, count: int) -> Doubles:
    return _flattened(np.frombuffer(vectors, np.float32).reshape(count, -1), 1)


def bucket_histogram(values: Values) -> BucketHistogram:
    model, column = values.model, values.column
    if not (buckets := describing.buckets(model, column)):
        numeric = [c.name for c in model.usable_columns if c.kind.has_buckets and c.tokens]
        raise InputError(
            f"Column {column.name} has no buckets.",
            f"These numeric columns do: {', '.join(numeric) or 'none'}.",
        )
    starts = [start for _, *bounds in buckets for start in _bin_starts(*bounds)]
    cuts = sorted(set(starts))
    by_start = dict(zip(cuts, describing.histogram(model, column, cuts[1:]), strict=True))
    counts = [by_start[start] for start in starts]
    title = f"The {len(buckets)} buckets of {column.name}; values in one bucket count as equal"
    return BucketHistogram(title, [bucket[0] for bucket in buckets], counts)


def _bin_starts(low: float, high: float, lower_bound: float) -> list[float]:
    """Split a bucket into bins. In a bucket of a few whole numbers, several bins share a start."""
    if low.is_integer() and high.is_integer() and high - low < _BINS_PER_BUCKET:
        starts = np.floor(np.linspace(low, high + 1, _BINS_PER_BUCKET, endpoint=False))
    else:
        starts = np.linspace(low, high, _BINS_PER_BUCKET, endpoint=False)
    # The first bin starts at the bucket's bound, so that a row below `low` stays in its bucket.
    return [lower_bound if start == low else start for start in starts.tolist()]


def _flattened(vectors: Vectors, seed: int) -> Doubles:
    units = normalize(vectors)
    if len(units) < 3 or not np.ptp(units, axis=0).any():
        return np.asarray(units[:, :2], float)
    perplexity = min(30, (len(units) - 1) / 3)
    layout = TSNE(perplexity=max(perplexity, 1), max_iter=500, random_state=seed)
    # t-SNE's threads busy-wait between small steps, which is slow on a busy machine.
    with threadpool_limits(1):
        return np.asarray(layout.fit_transform(units), float)
