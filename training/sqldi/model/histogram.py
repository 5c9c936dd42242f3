"""A bounded summary of a numeric column that does not depend on the order of its rows."""

import math
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from sqldi.model.arrays import Doubles, Integers

MAX_CELLS = 8192

# Parsed rather than computed, so that each is the double that its literal gives.
_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(-323, 309)])


def decades(positions: Doubles) -> Integers:
    """Number each position by its sign and power of ten, in order. Zero alone gets 0."""
    magnitudes = np.searchsorted(_POWERS_OF_TEN, np.abs(positions), side="right") + 1
    signed: Integers = np.sign(positions).astype(np.int64) * magnitudes
    return signed


def run_starts(labels: Integers) -> Integers:
    """Return where each run of equal labels begins."""
    return np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])


@dataclass(frozen=True)
class Ruler:
    """Measures positions evenly among most rows, and by their logarithm further out."""

    middle: float
    unit: float

    @classmethod
    def of(cls, positions: Doubles, rows: Integers) -> Self:
        shares = np.cumsum(rows) / rows.sum()
        quantiles = positions[np.searchsorted(shares, [0.01, 0.1, 0.5, 0.9, 0.99])]
        least, low, middle, high, most = quantiles.tolist()
        # Where most rows hold one value, the others must give the unit.
        return cls(middle, high / 2 - low / 2 or most / 2 - least / 2 or abs(middle) or 1.0)

    @np.errstate(over="ignore")
    def read(self, positions: Doubles) -> Doubles:
        units = (positions / 2 - self.middle / 2) / self.unit * 2
        marks: Doubles = np.arcsinh(np.nan_to_num(units))
        return marks

    @np.errstate(over="ignore")
    def span(self, positions: Doubles, length: float) -> Doubles:
        """Return how far one gets from each position by going a length on the ruler, up or down."""
        halves = positions / 2 - self.middle / 2
        along = np.hypot(halves, self.unit / 2) * math.sinh(length)
        spans: Doubles = 2 * np.abs(along + halves * (math.cosh(length) - 1))
        return spans


class Histogram:
    """Cells in ascending order, each with its extremes and its rows.

    A cell holds the positions of one decade that agree in all but their last bits. The fewest bits
    are dropped that leave MAX_CELLS, so up to that many distinct positions are kept exactly.
    """

    def __init__(self) -> None:
        self.lows: Doubles = np.zeros(0)
        self.highs: Doubles = np.zeros(0)
        self.rows: Integers = np.zeros(0, np.int64)
        self._dropped_bits = 0

    def add(self, positions: Doubles) -> None:
        # Adding zero turns -0 into 0.
        distinct, rows = np.unique(positions + 0.0, return_counts=True)
        self._absorb(distinct, distinct, rows)

    def merge(self, other: Self) -> None:
        self._dropped_bits = max(self._dropped_bits, other._dropped_bits)
        self._absorb(other.lows, other.highs, other.rows)

    def turned(self, start: float, period: float) -> Self:
        """Return a copy in which the cells below `start` have moved up by a period."""
        moved, turned = int(np.searchsorted(self.lows, start)), copy(self)
        turned.lows = np.r_[self.lows[moved:], self.lows[:moved] + period]
        turned.highs = np.r_[self.highs[moved:], self.highs[:moved] + period]
        turned.rows = np.roll(self.rows, -moved)
        return turned

    def _absorb(self, lows: Doubles, highs: Doubles, rows: Integers) -> None:
        if not len(rows):
            return
        lows = np.concatenate([self.lows, lows])
        order = np.argsort(lows, kind="stable")
        lows = lows[order]
        starts = self._cell_starts(lows)
        self.lows = lows[starts]
        self.highs = np.maximum.reduceat(np.concatenate([self.highs, highs])[order], starts)
        self.rows = np.add.reduceat(np.concatenate([self.rows, rows])[order], starts)

    def _cell_starts(self, lows: Doubles) -> Integers:
        bits = np.abs(lows).view(np.int64)
        differing_bits = bits[1:] ^ bits[:-1]
        new_decade = np.diff(decades(lows)) != 0
        while True:
            new_cell = new_decade | (differing_bits >> self._dropped_bits != 0)
            if np.count_nonzero(new_cell) < MAX_CELLS:
                return np.flatnonzero(np.r_[True, new_cell])
            self._dropped_bits += 1
