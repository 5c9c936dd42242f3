"""A column of numbers, dates or times: each bucket of neighbouring values is a token."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pyarrow as pa

from sqldi.errors import InputError
from sqldi.model.arrays import NEGLIGIBLE_LENGTH, Doubles, Integers, Vectors, as_tokens
from sqldi.model.buckets import Buckets, cluster, refilled
from sqldi.model.columns import ColumnFacts, Family, Scale
from sqldi.model.counts import ColumnCounts, Counted
from sqldi.model.estimates import TokenEstimate
from sqldi.model.evidence import Evidence
from sqldi.model.histogram import Histogram
from sqldi.model.kinds.base import ABSENT, Column
from sqldi.model.labels import bucket_labels
from sqldi.spelling import option

# How far a bucket blends with its neighbours, as a share of its column's buckets.
_SMOOTHING_WIDTH = 0.15
_FURTHEST_DEVIATION = 4
_LABEL_BYTES = 20


class NumericColumn(Column):
    kind = "numeric"
    # A cell's position: see sql/catalog/positions.sql.
    sent_as = pa.float64()
    has_labels = False
    has_buckets = True

    @classmethod
    def claim(cls, facts: ColumnFacts, evidence: Evidence) -> str | None:
        return {Family.NUMBER: "quantity", Family.TEMPORAL: "date or time"}.get(facts.family)

    @classmethod
    def planned(cls, facts: ColumnFacts, find_origin: Callable[[str], Decimal | None]) -> Self:
        if facts.scale is None:
            raise InputError(
                f'Column "{facts.name}" has the type {facts.type_name}, which cannot be numeric.',
                f"Train it with {option('categorical')}, or train a view that casts it to a number "
                "or a date.",
            )
        return cls(facts.name, facts.scale, find_origin(facts.name))

    def new_counts(self, earlier: Counted | None) -> ColumnCounts:
        return _PositionCounts(self) if earlier is None else _BucketCounts(self, earlier)

    def places(self, values: pa.Array, counted: Counted) -> Integers:
        positions = values.to_numpy(zero_copy_only=False)
        places = _buckets_of(counted).locate(positions)
        return np.where(np.isnan(positions), ABSENT, places) if values.null_count else places

    def smooth(self, vectors: Vectors, rows: Integers) -> None:
        """Blend each bucket with its neighbours, and stress the direction from low ones to high."""
        if len(rows) <= 2:
            return
        shares, places = rows / rows.sum(), np.arange(len(rows))
        nearness = np.exp(-(((places[:, None] - places) / (_SMOOTHING_WIDTH * len(rows))) ** 2))
        blended: Doubles = nearness / nearness.sum(axis=1, keepdims=True) @ vectors
        blended -= shares @ blended

        offsets = places - shares @ places
        deviations = offsets / np.sqrt(shares @ offsets**2)
        deviations = np.clip(deviations, -_FURTHEST_DEVIATION, _FURTHEST_DEVIATION)
        trend = (shares * deviations) @ blended
        blended += np.outer(deviations, trend / (np.linalg.norm(trend) + NEGLIGIBLE_LENGTH))
        vectors[:] = blended

    def stored_fields(self, counted: Counted) -> dict[str, Any]:
        buckets = _buckets_of(counted)
        return {
            "cuts": buckets.cuts.tolist(),
            "bucket_tokens": counted.tokens.tolist(),
            "bucket_lows": _with_nulls(buckets.lows),
            "bucket_highs": _with_nulls(buckets.highs),
            "bucket_rows": buckets.rows.tolist(),
        }

    def kept_counts(self, stored: Mapping[str, Any]) -> Counted | None:
        if not stored["bucket_tokens"]:
            return None
        rows = np.array(stored["bucket_rows"])
        cuts, lows, highs = (
            np.array(stored[name], np.float64) for name in ("cuts", "bucket_lows", "bucket_highs")
        )
        return Counted(as_tokens(stored["bucket_tokens"]), rows, Buckets(cuts, lows, highs, rows))

    def moved_to(self, origin: Decimal, kept: Counted | None) -> tuple[Self, Counted | None]:
        assert self.origin is not None
        moved = replace(self, origin=origin)
        if kept is None:
            return moved, None
        old, shift = _buckets_of(kept), float(origin - self.origin)
        buckets = Buckets(old.cuts - shift, old.lows - shift, old.highs - shift, old.rows)
        return moved, replace(kept, buckets=buckets)

    def estimate(self, sample: Sequence[pa.Array], share: float) -> TokenEstimate:
        counts = _PositionCounts(self)
        for cells in sample:
            counts.add(cells)
        rows = counts.counted().rows
        return TokenEstimate(len(rows), _LABEL_BYTES, rows.sum() / max(sum(map(len, sample)), 1))


def _with_nulls(extremes: Doubles) -> list[float | None]:
    return [None if math.isnan(extreme) else extreme for extreme in extremes.tolist()]


def _buckets_of(counted: Counted) -> Buckets:
    assert counted.buckets is not None
    return counted.buckets


class _PositionCounts(ColumnCounts):
    """For a column whose buckets are yet to be cut."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._histogram = Histogram()

    def add(self, values: pa.Array) -> None:
        self._histogram.add(values.drop_null().to_numpy())

    def merge(self, other: Self) -> None:
        self._histogram.merge(other._histogram)

    def counted(self) -> Counted:
        scale, origin = self._column.scale, self._column.origin
        # Powers of ten mean something only where position zero is a natural zero.
        buckets = cluster(self._histogram, by_decade=scale is Scale.NUMBER and origin is None)
        return Counted(as_tokens(bucket_labels(self._column, buckets)), buckets.rows, buckets)


class _BucketCounts(ColumnCounts):
    """For a column that keeps the buckets of an earlier version, but names them anew."""

    def __init__(self, column: Column, earlier: Counted) -> None:
        self._column = column
        self._earlier = earlier
        self._rows = np.zeros(len(earlier.tokens), np.int64)
        self._lows = np.full(len(self._rows), np.inf)
        self._highs = -self._lows

    def add(self, values: pa.Array) -> None:
        positions = values.drop_null().to_numpy() + 0.0  # Adding zero turns -0 into 0.
        numbers = _buckets_of(self._earlier).locate(positions)
        self._rows += np.bincount(numbers, minlength=len(self._rows))
        np.minimum.at(self._lows, numbers, positions)
        np.maximum.at(self._highs, numbers, positions)

    def merge(self, other: Self) -> None:
        self._rows += other._rows
        self._lows = np.minimum(self._lows, other._lows)
        self._highs = np.maximum(self._highs, other._highs)

    def counted(self) -> Counted:
        if not self._rows.any():
            return _PositionCounts(self._column).counted()
        lows, highs = (np.where(self._rows > 0, x, np.nan) for x in (self._lows, self._highs))
        buckets = refilled(_buckets_of(self._earlier), lows, highs, self._rows)
        labels = as_tokens(bucket_labels(self._column, buckets))
        return Counted(labels, self._rows, buckets, former_tokens=self._earlier.tokens)
