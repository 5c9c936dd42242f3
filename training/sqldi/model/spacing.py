"""How far apart a column's buckets lie, which are extreme, and what is far from them all."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.buckets import Buckets
from sqldi.model.columns import Scale
from sqldi.model.histogram import Ruler, run_starts
from sqldi.model.week import DAY, HOUR

_LARGEST = np.finfo(np.float64).max
_YEAR = 365 * DAY

# These three are lengths on the ruler. Each adds one to the step between two buckets: this much
# empty space, or this much between their centres.
_GAP_PER_STEP = 0.15
_DISTANCE_PER_STEP = 0.4
# Past this, a number is extreme even in a tail that has no gaps.
_END_OF_TAIL = 4

# How far from a bucket a position is still near it: a length on the ruler.
_REACH = 0.8
# A run of this many buckets and rows shows its own width, and reaches half as far again.
_CLUMP_BUCKETS = 3
_CLUMP_ROWS = 30
# Where nothing is negative, a number is also far from one that is this many times as large.
_FAR_RATIO = 50
_ABOVE_ZERO = 1e-300
# Buckets that lie apart with more of the rows than this are a second kind of usual.
_OUTLYING_SHARE = 0.05


@dataclass(frozen=True)
class Spacing:
    """For buckets that were just cut, so that none is empty."""

    buckets: Buckets
    scale: Scale
    has_natural_zero: bool

    def steps(self) -> Doubles:
        """Return the distance from each bucket to the next: 1 for close neighbours, else more."""
        lows, highs = self._ruler.read(self.buckets.lows), self._ruler.read(self.buckets.highs)
        gaps, distances = lows[1:] - highs[:-1], np.diff(lows + highs) / 2
        # Only the part of a gap counts that is wider than usual, so even values have even steps.
        widths = np.maximum(self.buckets.lows[1:] / 2 - self.buckets.highs[:-1] / 2, _ABOVE_ZERO)
        usual = gaps * (np.minimum(np.median(widths), widths) / widths)
        gaps, distances = gaps - usual, distances - usual
        if self.scale is Scale.TIME:
            # The last step closes the circle.
            width = self.buckets.lows[0] + DAY - self.buckets.highs[-1]
            gap = max(width - 2 * np.median(widths), 0) / self._ruler.unit
            gaps, distances = np.append(gaps, gap), np.append(distances, gap)
        steps: Doubles = np.maximum(1 + gaps / _GAP_PER_STEP, distances / _DISTANCE_PER_STEP)
        return steps

    @np.errstate(all="ignore")
    def extremeness(self) -> Doubles:
        """Return the logarithm of how far each bucket is out of the usual ones' reach, or 0."""
        lows, highs, rows = self.buckets.lows, self.buckets.highs, self.buckets.rows
        down, up = self._reaches
        is_apart = lows[1:] - highs[:-1] > np.minimum(up[:-1], down[1:])
        is_apart |= self._has_ratios & (highs[:-1] > 0) & (lows[1:] > _FAR_RATIO * highs[:-1])
        islands = np.r_[0, np.cumsum(is_apart)]
        few = max(_OUTLYING_SHARE * rows.sum(), 1)
        is_usual = np.add.reduceat(rows, run_starts(islands))[islands] > few
        if not is_usual.any():
            return np.zeros(len(rows))

        # A line for each bucket, and a column for each usual one.
        above = (lows[:, None] - highs[is_usual]) / up[is_usual]
        below = (lows[is_usual] - highs[:, None]) / down[is_usual]
        if self._has_ratios:
            ratios = lows[is_usual] / highs[:, None] / _FAR_RATIO
            below = np.fmax(below, np.where(highs[:, None] > 0, ratios, 0))
        beyond = np.log(np.fmax(np.fmax(above, below).min(axis=1), 1))
        if not self._is_calendar:
            further_out = np.minimum(np.cumsum(rows), np.cumsum(rows[::-1])[::-1])
            tail = np.abs(self._ruler.read(lows / 2 + highs / 2)) - _END_OF_TAIL
            beyond = np.where(further_out <= few, np.maximum(beyond, tail), beyond)
        extremeness: Doubles = np.minimum(beyond, math.log(_LARGEST))
        return extremeness

    @np.errstate(all="ignore")
    def near_bounds(self) -> Doubles:
        """Return the start and the end of each range of positions that are near some bucket."""
        ranges = []
        for low, high, down, up in zip(
            self.buckets.lows, self.buckets.highs, *self._reaches, strict=True
        ):
            start, end = rounded_outward(low - down, -down), rounded_outward(high + up, up)
            if self._has_ratios and start <= 0:
                ranges.append((start, _ABOVE_ZERO))
                least = low / _FAR_RATIO
                start = rounded_outward(least, -least) if low else 0
            ranges.append((min(start, low), max(end, np.nextafter(high, np.inf))))
        bounds: list[float] = []
        for start, end in sorted(ranges):
            if bounds and start <= bounds[-1]:
                bounds[-1] = max(bounds[-1], end)
            else:
                bounds += [start, end]
        # Without its end, the last range is open.
        return np.maximum(bounds if math.isfinite(bounds[-1]) else bounds[:-1], -_LARGEST)

    @cached_property
    def _ruler(self) -> Ruler:
        return self.buckets.ruler or Ruler.of(self.buckets.lows, self.buckets.rows)

    @property
    def _is_calendar(self) -> bool:
        return self.scale in (Scale.DATE, Scale.TIMESTAMP)

    @property
    def _has_ratios(self) -> bool:
        return self.has_natural_zero and bool(self.buckets.lows[0] >= 0)

    @cached_property
    @np.errstate(all="ignore")
    def _reaches(self) -> tuple[Doubles, Doubles]:
        """How far below and above each bucket a position is still near it."""
        lows, highs = self.buckets.lows, self.buckets.highs
        down, up = self._ruler.span(lows, -_REACH), self._ruler.span(highs, _REACH)
        if self._is_calendar:
            # Time goes on, and tables have pauses.
            return np.maximum(down, _YEAR), np.maximum(up, 10 * _YEAR)
        gaps = lows[1:] - highs[:-1]
        rows = self.buckets.rows
        down = np.minimum(down, _clump_reaches(-highs[::-1], -lows[::-1], rows[::-1])[::-1])
        up = np.minimum(up, _clump_reaches(lows, highs, rows))
        # The next of a few evenly spaced values is near, too.
        least = 1.5 * min(np.median(gaps), 2 * self._ruler.unit) if len(gaps) else 0
        most = 2 * HOUR if self.scale is Scale.TIME else _LARGEST
        return np.minimum(np.maximum(down, least), most), np.minimum(np.maximum(up, least), most)


def _clump_reaches(lows: Doubles, highs: Doubles, rows: Integers) -> Doubles:
    """Return how far above each bucket the next end of a clump reaches, or infinity."""
    limits = np.full(len(rows), np.inf)
    gaps = np.append(lows[1:] - highs[:-1], np.inf)
    for last in range(len(rows)):
        # A clump begins after a gap that is about as wide as the one that ends it.
        wide = gaps[last] / 2 if last < len(rows) - 1 else (highs[-1] - lows[0]) / 3
        first = np.flatnonzero(gaps[:last] >= wide).max(initial=-1) + 1
        if last - first + 1 >= _CLUMP_BUCKETS and rows[first : last + 1].sum() >= _CLUMP_ROWS:
            limits[last] = highs[last] + (highs[last] - lows[first]) / 2
    reaches: Doubles = np.minimum.accumulate(limits[::-1])[::-1] - highs
    return reaches


def rounded_outward(bound: float, reach: float) -> float:
    """Round in the direction of the reach, since a bound outlives the value that it came from."""
    if not math.isfinite(bound) or not _ABOVE_ZERO < abs(reach) < math.inf:
        return bound
    grid = math.copysign(10.0 ** math.floor(math.log10(abs(reach) / 2)), reach)
    return float(np.ceil(bound / grid) * grid) + 0.0
