"""Gathering what the plots of a model show."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from psycopg import sql
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from sqldi.errors import InputError
from sqldi.explore import plots
from sqldi.explore.frames import describe
from sqldi.model.arrays import Doubles, Vectors
from sqldi.model.columns import Kind
from sqldi.query import describing
from sqldi.query.deployed import Deployed, TrainedColumn

_BINS_PER_BUCKET = 6


def value_map(
    model: Deployed,
    column: TrainedColumn,
    condition: sql.Composable | None,
    color: str | pd.Series | None,
    max_points: int,
    seed: int,
) -> Figure:
    _check_color(model, color)
    tokens, vectors = describing.read_vectors(model, column, condition)
    if not tokens:
        raise InputError(f"There are no values of {column.name} to draw.", "Check the condition.")
    title = f"{len(tokens):,} values of {column.name}; similar ones lie close together"
    if len(tokens) > max_points:
        chosen = np.random.default_rng(seed).choice(len(tokens), max_points, replace=False)
        tokens, vectors = [tokens[number] for number in chosen], vectors[chosen]
        title = f"{max_points:,} of {title}"
    _, cells = describe(model, column, tokens, condition)
    values = cells[column.name]
    if isinstance(color, str):
        colors = cells[color]
        if color in model.columns and model.columns[color].kind is Kind.CATEGORICAL:
            colors = colors.astype("category")
    else:
        colors = None if color is None else color.reindex(values)
    return plots.scatter(_flattened(vectors, seed), list(values), colors, title)


def bucket_histogram(model: Deployed, column: TrainedColumn) -> Figure:
    if not (buckets := describing.buckets(model, column)):
        numeric = [c.name for c in model.columns.values() if c.kind is Kind.NUMERIC and c.tokens]
        raise InputError(
            f"Column {column.name} has no buckets.",
            f"These numeric columns do: {', '.join(numeric) or 'none'}.",
        )
    starts = [start for _, *bounds in buckets for start in _bin_starts(*bounds)]
    cuts = sorted(set(starts))
    by_start = dict(zip(cuts, describing.histogram(model, column, cuts[1:]), strict=True))
    counts = [by_start[start] for start in starts]
    title = f"The {len(buckets)} buckets of {column.name}; values in one bucket count as equal"
    return plots.buckets(title, counts, [bucket[0] for bucket in buckets], _BINS_PER_BUCKET)


def _bin_starts(low: float, high: float, lower_bound: float) -> list[float]:
    """Bins with one start are drawn as one wide bin, as a few whole numbers need."""
    if low.is_integer() and high.is_integer() and high - low < _BINS_PER_BUCKET:
        starts = np.floor(np.linspace(low, high + 1, _BINS_PER_BUCKET, endpoint=False))
    else:
        starts = np.linspace(low, high, _BINS_PER_BUCKET, endpoint=False)
    # The first reaches down to the bound, so that each row is drawn in its own bucket.
    return [lower_bound if start == low else start for start in starts.tolist()]


def _check_color(model: Deployed, color: object) -> None:
    if isinstance(color, pd.Series):
        is_valid = color.index.is_unique
    else:
        is_valid = color is None or (isinstance(color, str) and color in model.source_columns)
    if not is_valid:
        raise InputError(
            "color must be a column's name, or a Series whose index holds each value once.",
            f"The columns are {', '.join(model.source_columns)}.",
        )


def _flattened(vectors: Vectors, seed: int) -> Doubles:
    units = normalize(vectors)
    if len(units) < 3 or not np.ptp(units, axis=0).any():
        return np.asarray(units[:, :2], float)
    perplexity = min(30, (len(units) - 1) / 3)
    layout = TSNE(perplexity=max(perplexity, 1), max_iter=500, random_state=seed)
    # Its threads spin between small steps, which is slow on a busy machine.
    with threadpool_limits(1):
        return np.asarray(layout.fit_transform(units), float)
