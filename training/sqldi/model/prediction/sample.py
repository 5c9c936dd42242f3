"""The rows that predictors are fitted to. A column that is mostly empty gets enough of its own."""

from typing import Self

import numpy as np

from sqldi.model.arrays import Doubles
from sqldi.model.prediction.sources import Rows, is_filled, joined, row_count, take


class TargetSample:
    """The samples of disjoint partitions add up."""

    def __init__(self, shares: dict[int, float], seed: int, partition: int) -> None:
        """`shares` has the chance of a row that has each predicted column."""
        self._shares = shares
        self._rng = np.random.default_rng([seed, 3, partition])
        self._draws: list[Doubles] = []
        self._rows: list[Rows] = []

    def add(self, rows: Rows) -> None:
        draws = self._rng.random(row_count(rows))
        shares = np.max([s * is_filled(rows[column]) for column, s in self._shares.items()], axis=0)
        self._draws.append(draws[draws < shares])
        self._rows.append(take(rows, np.flatnonzero(draws < shares)))

    def merge(self, other: Self) -> None:
        self._draws += other._draws
        self._rows += other._rows

    def rows(self) -> Rows:
        """In the order of their draws, so the first rows that have a column are a fair sample."""
        return take(joined(self._rows), np.argsort(np.concatenate(self._draws)))
