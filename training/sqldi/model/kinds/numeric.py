"""A column of numbers, dates or times: each bucket of neighbouring values is a token.

A cell may have further tokens: a timestamp's hour and weekday, and a mark for lying far out.

Further tokens are values in sqldi.embeddings and most_similar, but not buckets. A column whose
values differ only in digits that a double would lose has its least value subtracted, as its origin.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pyarrow as pa

from sqldi.errors import InputError
from sqldi.model.arrays import NEGLIGIBLE_LENGTH, Doubles, Integers, Vectors, as_tokens, find_tokens
from sqldi.model.buckets import TARGET_BUCKETS, Buckets, cluster, refilled
from sqldi.model.columns import ColumnFacts, Family, Scale
from sqldi.model.counts import ColumnCounts, Counted
from sqldi.model.estimates import TokenEstimate
from sqldi.model.evidence import Evidence
from sqldi.model.histogram import Histogram
from sqldi.model.kinds.base import ABSENT, Column
from sqldi.model.labels import bucket_labels
from sqldi.model.spacing import Spacing, rounded_outward
from sqldi.model.week import (
    DAY,
    HOURS,
    WEEK_HOURS,
    around,
    bustle,
    on_clock,
    rarity,
    week_hours,
    week_tokens,
)
from sqldi.spelling import option

# How far a bucket blends with its neighbours, as a share of its column's buckets.
_SMOOTHING_WIDTH = 0.15
_FURTHEST_DEVIATION = 4
_GREATEST_ODDNESS = 3
_LABEL_BYTES = 20
# Where the clock may be cut open. No cell of a histogram of times spans a multiple of 2048 seconds.
_DAY_STARTS = np.arange(2048.0, DAY - 2048, 2048)


class NumericColumn(Column):
    kind = "numeric"
    # A cell's position: see sql/catalog/positions.sql.
    sent_as = pa.float64()
    has_labels = False
    has_buckets = True
    # Only a value far from all others has a new token.
    novel_oddness = _GREATEST_ODDNESS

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
        buckets = _buckets_of(counted)
        positions = _positions(values, buckets)
        places = buckets.locate(positions)
        return np.where(np.isnan(positions), ABSENT, places) if values.null_count else places

    def further_places(self, values: pa.Array, counted: Counted) -> list[Integers]:
        buckets = _buckets_of(counted)
        if len(counted.rows) == len(buckets.rows):
            return []
        positions = _positions(values, buckets)
        is_null = np.isnan(positions)
        known = {token: place for place, token in enumerate(counted.tokens.to_pylist())}
        places = np.array([known.get(token, ABSENT) for token in _further_tokens(buckets)])
        lines = _further_numbers(np.where(is_null, 0, positions), buckets)
        return [np.where(is_null | (line == ABSENT), ABSENT, places[line]) for line in lines]

    def smooth(self, vectors: Vectors, counted: Counted) -> None:
        """Blend each bucket with those near it, and each hour with the next."""
        buckets = _buckets_of(counted)
        if len(buckets.rows) > 2:
            self._smooth_buckets(vectors[: len(buckets.rows)], buckets)
        places, hours = _hours_of(counted)
        if len(places):
            vectors[places] = _blended(vectors[places], around(hours[:, None] - hours, 24) / 1.5)
        # A timestamp's tokens together count as one column.
        vectors /= math.sqrt(1 + len(buckets.week_tokens) // WEEK_HOURS)

    def _smooth_buckets(self, vectors: Vectors, buckets: Buckets) -> None:
        """This also stresses the direction from low buckets to high ones, or round the clock."""
        shares, steps = buckets.rows / buckets.rows.sum(), self.spacing(buckets).steps()
        places = np.r_[0, np.cumsum(steps)][: len(shares)]
        distances, waves = places[:, None] - places, [places]
        if buckets.day_start is not None:
            angles = 2 * np.pi * places / steps.sum()
            distances, waves = around(distances, steps.sum()), [np.cos(angles), np.sin(angles)]
        # The buckets that a tail adds must not blur the others.
        width = _SMOOTHING_WIDTH * min(len(shares), 1.25 * self.target)
        blended = _blended(vectors, distances / width)
        blended -= shares @ blended

        vectors[:] = blended
        for wave in waves:
            offsets = wave - shares @ wave
            deviations = offsets / np.sqrt(len(waves) * shares @ offsets**2)
            deviations = np.clip(deviations, -_FURTHEST_DEVIATION, _FURTHEST_DEVIATION)
            trend = (shares * deviations) @ blended
            vectors += np.outer(deviations, trend / (np.linalg.norm(trend) + NEGLIGIBLE_LENGTH))

    def oddness(self, counted: Counted) -> Doubles:
        buckets, rows = _buckets_of(counted), counted.rows
        found = np.zeros(len(rows))
        if len(buckets.rows) > 1:
            found[: len(buckets.rows)] = self.spacing(buckets).extremeness()
        places, hours = _hours_of(counted)
        if len(places):
            is_beside = around(hours[:, None] - hours, 24) <= 1
            found[places] = rarity(rows[places], (is_beside * rows[places]).max(axis=1))
        weekdays = np.setdiff1d(np.arange(len(buckets.rows), len(rows)), places)
        if len(weekdays):
            found[weekdays] = rarity(rows[weekdays], rows[weekdays])
        # This levels off, but still puts the more extreme first.
        return _GREATEST_ODDNESS * (1 - 1 / (1 + found))

    @property
    def target(self) -> int:
        return self.resolution or TARGET_BUCKETS

    @property
    def has_natural_zero(self) -> bool:
        return self.scale is Scale.NUMBER and self.origin is None

    def spacing(self, buckets: Buckets) -> Spacing:
        return Spacing(buckets, self.scale, self.has_natural_zero)

    def stored_fields(self, counted: Counted) -> dict[str, Any]:
        buckets = _buckets_of(counted)
        return {
            "cuts": buckets.cuts.tolist(),
            "bucket_tokens": counted.tokens[: len(buckets.rows)].tolist(),
            "bucket_lows": _with_nulls(buckets.lows),
            "bucket_highs": _with_nulls(buckets.highs),
            "bucket_rows": buckets.rows.tolist(),
            "day_start": buckets.day_start,
            "near_bounds": buckets.near_bounds or None,
            "week_tokens": buckets.week_tokens or None,
        }

    def kept_counts(self, stored: Mapping[str, Any]) -> Counted | None:
        if not stored["bucket_tokens"]:
            return None
        rows = np.array(stored["bucket_rows"])
        cuts, lows, highs = (
            np.array(stored[name], np.float64) for name in ("cuts", "bucket_lows", "bucket_highs")
        )
        near_bounds, week = (tuple(stored[name] or ()) for name in ("near_bounds", "week_tokens"))
        buckets = Buckets(cuts, lows, highs, rows, stored["day_start"], near_bounds, week)
        return Counted(as_tokens(stored["bucket_tokens"]), rows, buckets)

    def moved_to(self, origin: Decimal, kept: Counted | None) -> tuple[Self, Counted | None]:
        assert self.origin is not None
        moved = replace(self, origin=origin)
        if kept is None:
            return moved, None
        old, shift = _buckets_of(kept), float(origin - self.origin)
        buckets = Buckets(old.cuts - shift, old.lows - shift, old.highs - shift, old.rows)
        # Rounded again, or their last digits would tell the former origin.
        grain = min(np.diff(old.near_bounds), default=0) / 10
        near_bounds = tuple(rounded_outward(bound - shift, grain) for bound in old.near_bounds)
        return moved, replace(kept, buckets=replace(buckets, near_bounds=near_bounds))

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


def _positions(values: pa.Array, buckets: Buckets) -> Doubles:
    positions = values.to_numpy(zero_copy_only=False) + 0.0  # Adding zero turns -0 into 0.
    return positions if buckets.day_start is None else on_clock(positions, buckets.day_start)


def _further_tokens(buckets: Buckets) -> list[str]:
    """Return all that a cell may have besides its bucket. Those of the week come several times."""
    far = range(1, len(buckets.near_bounds) // 2 + 2)
    return [*buckets.week_tokens, *(f"outlying range {number}" for number in far)]


def _further_numbers(positions: Doubles, buckets: Buckets) -> list[Integers]:
    """Return places in that list, or ABSENT: an array for each token that a cell may have."""
    starts = range(0, len(buckets.week_tokens), WEEK_HOURS)
    lines = [start + week_hours(positions) for start in starts]
    if buckets.near_bounds:
        passed = np.searchsorted(buckets.near_bounds, positions, side="right")
        lines.append(np.where(passed % 2, ABSENT, len(buckets.week_tokens) + passed // 2))
    return lines


def _counted(column: Column, buckets: Buckets, further_rows: Integers) -> Counted:
    """`further_rows` goes with the list of further tokens, or with its beginning."""
    further: Counter[str] = Counter()
    for token, rows in zip(_further_tokens(buckets), further_rows.tolist(), strict=False):
        further[token] += rows
    further = +further
    tokens = as_tokens([*bucket_labels(column, buckets), *further])
    return Counted(tokens, np.array([*buckets.rows, *further.values()], np.int64), buckets)


def _hours_of(counted: Counted) -> tuple[Integers, Doubles]:
    """Return the places of the tokens that are hours of the day, and those hours."""
    hours = find_tokens(counted.tokens, as_tokens(list(HOURS)))
    places = np.flatnonzero(hours >= 0)
    return places, hours[places].astype(np.float64)


def _blended(vectors: Vectors, distances: Doubles) -> Doubles:
    nearness = np.exp(-(distances**2))
    blended: Doubles = nearness / nearness.sum(axis=1, keepdims=True) @ vectors
    return blended


class _PositionCounts(ColumnCounts):
    """For a column whose buckets are yet to be cut."""

    def __init__(self, column: NumericColumn) -> None:
        self._column = column
        self._histogram = Histogram()
        self._week_rows = np.zeros(WEEK_HOURS, np.int64)
        self._is_clock = column.scale is Scale.TIME and column.token_version > 1

    def add(self, values: pa.Array) -> None:
        positions = values.drop_null().to_numpy()
        self._histogram.add(on_clock(positions, 0) if self._is_clock else positions)
        if self._column.scale is Scale.TIMESTAMP:
            self._week_rows += np.bincount(week_hours(positions), minlength=WEEK_HOURS)

    def merge(self, other: Self) -> None:
        self._histogram.merge(other._histogram)
        self._week_rows += other._week_rows

    def counted(self) -> Counted:
        column, histogram, day_start = self._column, self._histogram, None
        if self._is_clock and len(histogram.rows):
            day_start = float(
                _DAY_STARTS[bustle(_DAY_STARTS, histogram.lows, histogram.rows).argmin()]
            )
            histogram = histogram.turned(day_start, DAY)
        # Powers of ten mean something only where position zero is a natural zero.
        buckets = cluster(histogram, by_decade=column.has_natural_zero, target=column.target)
        if column.token_version > 1 and len(buckets.rows):
            span = float(buckets.highs[-1]) - float(buckets.lows[0])
            buckets = replace(
                buckets,
                day_start=day_start,
                near_bounds=tuple(column.spacing(buckets).near_bounds().tolist()),
                week_tokens=week_tokens(self._week_rows, span),
            )
        parts = len(buckets.week_tokens) // WEEK_HOURS
        return _counted(column, buckets, np.tile(self._week_rows, parts))


class _BucketCounts(ColumnCounts):
    """For a column that keeps the buckets of an earlier version, but names them anew."""

    def __init__(self, column: NumericColumn, earlier: Counted) -> None:
        self._column = column
        self._earlier = earlier
        self._rows = np.zeros(len(earlier.tokens), np.int64)
        self._further_rows = np.zeros(len(_further_tokens(_buckets_of(earlier))), np.int64)
        self._lows = np.full(len(self._rows), np.inf)
        self._highs = -self._lows

    def add(self, values: pa.Array) -> None:
        buckets = _buckets_of(self._earlier)
        positions = _positions(values.drop_null(), buckets)
        numbers = buckets.locate(positions)
        self._rows += np.bincount(numbers, minlength=len(self._rows))
        np.minimum.at(self._lows, numbers, positions)
        np.maximum.at(self._highs, numbers, positions)
        for line in _further_numbers(positions, buckets):
            self._further_rows += np.bincount(line[line != ABSENT], None, len(self._further_rows))

    def merge(self, other: Self) -> None:
        self._rows += other._rows
        self._further_rows += other._further_rows
        self._lows = np.minimum(self._lows, other._lows)
        self._highs = np.maximum(self._highs, other._highs)

    def counted(self) -> Counted:
        if not self._rows.any():
            return _PositionCounts(self._column).counted()
        lows, highs = (np.where(self._rows > 0, x, np.nan) for x in (self._lows, self._highs))
        buckets = refilled(_buckets_of(self._earlier), lows, highs, self._rows)
        counted = _counted(self._column, buckets, self._further_rows)
        former = pa.concat_arrays([self._earlier.tokens, counted.tokens[len(self._rows) :]])
        return replace(counted, former_tokens=former)
