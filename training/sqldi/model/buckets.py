"""Base-10 clustering: positions are grouped by decade, and each decade is split by k-means."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.histogram import Histogram, Ruler, decades, run_starts

TARGET_BUCKETS = 20
# Comparing with this many cuts is quicker than a search, whose branches cannot be predicted.
_CUTS_COMPARED_IN_TURN = 64
_KMEANS_ITERATIONS = 20
# The length on the ruler past which a bucket is split, by default and however few are asked for.
_WIDEST = 1.0
_WIDEST_OF_FEW = 3.0


@dataclass(frozen=True)
class Buckets:
    """Bucket i holds cuts[i - 1] <= position < cuts[i]; lows and highs are the extremes seen.

    A refresh can find a bucket empty, and then its extremes are NaN.
    """

    cuts: Doubles
    lows: Doubles
    highs: Doubles
    rows: Integers
    # These three are described in sql/steps/0.2.0/numbers.sql. A refresh keeps them.
    day_start: float | None = None
    near_bounds: tuple[float, ...] = ()
    week_tokens: tuple[str, ...] = ()
    # Only where the buckets were just cut.
    ruler: Ruler | None = None

    def locate(self, positions: Doubles) -> Integers:
        """The same as SQL's width_bucket, which scoring uses."""
        if len(self.cuts) > _CUTS_COMPARED_IN_TURN:
            return np.searchsorted(self.cuts, positions, side="right")
        places = np.full(len(positions), len(self.cuts), np.uint8)
        for cut in self.cuts:
            places -= positions < cut
        return places.astype(np.int64)


def cluster(histogram: Histogram, *, by_decade: bool, target: int = TARGET_BUCKETS) -> Buckets:
    ruler = Ruler.of(histogram.lows, histogram.rows) if len(histogram.rows) else None
    if ruler is None or len(histogram.rows) <= target:
        lows, highs, rows = histogram.lows, histogram.highs, histogram.rows
    else:
        starts = _split_wide(_bucket_starts(histogram, by_decade, target), histogram, ruler, target)
        lows = histogram.lows[starts]
        highs = np.maximum.reduceat(histogram.highs, starts)
        rows = np.add.reduceat(histogram.rows, starts)
    return Buckets(_cuts_between(highs[:-1], lows[1:]), lows, highs, rows, ruler=ruler)


def refilled(earlier: Buckets, lows: Doubles, highs: Doubles, rows: Integers) -> Buckets:
    """Move the cuts so that each position stays in its bucket, and no former one can be told.

    A cut lies midway between two values, so it would give away the one that has been deleted.
    """
    # An emptied bucket keeps a place around its former centre, so that its values can come back.
    centres = earlier.lows / 2 + earlier.highs / 2
    below, above = np.where(rows > 0, highs, centres)[:-1], np.where(rows > 0, lows, centres)[1:]
    cuts = _cuts_between(below, above)
    for index in np.flatnonzero((rows[:-1] == 0) | (rows[1:] == 0)):
        cuts[index] = _roundest_between(below[index], above[index])
    # Beside a bucket that was empty before, the cut is round already.
    cuts = np.where(np.isnan(cuts), earlier.cuts, cuts)
    return replace(earlier, cuts=cuts, lows=lows, highs=highs, rows=rows)


def _roundest_between(low: float, high: float) -> float:
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}e}") for digits in range(17))
    return next(
        (cut for cut in rounded if low < cut < high), math.nan if math.isnan(middle) else high
    )


def _bucket_starts(histogram: Histogram, by_decade: bool, target: int) -> Integers:
    rows = histogram.rows
    centres = np.clip(histogram.lows / 2 + histogram.highs / 2, histogram.lows, histogram.highs)
    groups = _decade_starts(histogram, target).tolist() if by_decade else [0]
    starts = []
    for first, end in pairwise([*groups, len(rows)]):
        share = rows[first:end].sum() / rows.sum()
        wanted = max(1, round(target * share))
        starts.append(first + _kmeans_starts(centres[first:end], rows[first:end], wanted))
    return np.concatenate(starts)


def _split_wide(starts: Integers, histogram: Histogram, ruler: Ruler, target: int) -> Integers:
    """Halve the widest buckets. A tail has few rows, so its share of the buckets is too small."""
    marks = ruler.read(histogram.lows)
    while len(starts) < 2 * target:
        firsts, lasts = marks[starts], marks[np.r_[starts[1:], len(marks)] - 1]
        widest = int((lasts - firsts).argmax())
        if lasts[widest] - firsts[widest] <= min(_WIDEST * TARGET_BUCKETS / target, _WIDEST_OF_FEW):
            break
        middle = (firsts[widest] + lasts[widest]) / 2
        starts = np.insert(starts, widest + 1, np.searchsorted(marks, middle))
    return starts


def _decade_starts(histogram: Histogram, target: int) -> Integers:
    """Find the decades, merging the sparsest neighbours of one sign until few enough are left.

    Rounding its share up gains a group at most one bucket, so `target` groups never make
    more than twice that many buckets.
    """
    starts = run_starts(decades(histogram.lows))
    while len(starts) > target:
        rows = np.add.reduceat(histogram.rows, starts)
        same_sign = np.diff(np.sign(histogram.lows[starts])) == 0
        merged_rows = np.where(same_sign, rows[:-1] + rows[1:], np.inf)
        starts = np.delete(starts, merged_rows.argmin() + 1)
    return starts


def _kmeans_starts(points: Doubles, weights: Integers, clusters: int) -> Integers:
    """Weighted Lloyd's algorithm from a quantile start. Sorted points make each cluster a run."""
    if len(points) <= clusters:
        return np.arange(len(points))
    # Scaling by a power of two loses nothing, and keeps the sums below from overflowing.
    points = np.ldexp(points, -np.frexp(np.abs(points).max())[1])
    points = points - points[0]
    quantiles = (np.arange(clusters) + 0.5) / clusters
    means = np.unique(points[np.searchsorted(np.cumsum(weights) / weights.sum(), quantiles)])

    def assign(means: Doubles) -> Integers:
        return run_starts(np.searchsorted((means[:-1] + means[1:]) / 2, points))

    for _ in range(_KMEANS_ITERATIONS):
        starts = assign(means)
        means = np.add.reduceat(points * weights, starts) / np.add.reduceat(weights, starts)
    return assign(means)


def _cuts_between(highs: Doubles, next_lows: Doubles) -> Doubles:
    """Midpoints, with high < cut <= next low even where the two are adjacent doubles."""
    return np.clip(highs / 2 + next_lows / 2, np.nextafter(highs, next_lows), next_lows)
