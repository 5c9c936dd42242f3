"""How often each outcome shares a row with each code of a source. Partitions add up."""

from dataclasses import dataclass

import numpy as np

from sqldi.model.arrays import Integers
from sqldi.model.prediction.sources import MISSING

# The outcome "a label that no other row has". A cell that is missing is no outcome.
NEW = MISSING
# A code votes for at most this many outcomes, so that scoring a row takes a bounded time.
MOST_VOTES = 256

_MOST_DENSE = 1 << 15


class PairCounts:
    def __init__(self, codes: int, outcomes: int) -> None:
        self._outcomes = outcomes
        size = codes * outcomes
        self._dense = np.zeros(size, np.int64) if size <= _MOST_DENSE else None
        self._pieces: list[tuple[Integers, Integers]] = []

    def add(self, codes: Integers, outcomes: Integers) -> None:
        pairs = codes * self._outcomes + outcomes
        if self._dense is None:
            self._append(np.unique(pairs, return_counts=True))
        else:
            self._dense += np.bincount(pairs, minlength=len(self._dense))

    def merge(self, other: "PairCounts") -> None:
        if self._dense is not None and other._dense is not None:
            self._dense += other._dense
        for piece in other._pieces:
            self._append(piece)

    def _append(self, piece: tuple[Integers, Integers]) -> None:
        self._pieces.append(piece)
        if sum(len(pairs) for pairs, _ in self._pieces) > 3 * len(self._pieces[0][0]):
            self._pieces = [self._summed()]

    def _summed(self) -> tuple[Integers, Integers]:
        if self._dense is not None:
            return np.flatnonzero(self._dense), self._dense[self._dense > 0]
        pairs, rows = (np.concatenate(each) for each in zip(*self._pieces, strict=True))
        order = np.argsort(pairs, kind="stable")
        starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        return pairs[order[starts]], np.add.reduceat(rows[order], starts)

    def votes(self, is_single: Integers | None) -> "Votes":
        """`is_single` marks the labels of one row, which also vote for NEW."""
        pairs, rows = self._summed()
        has_outcome = pairs % self._outcomes != MISSING
        codes, outcomes = np.divmod(pairs[has_outcome], self._outcomes)
        rows = rows[has_outcome]
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        totals, lengths = np.add.reduceat(rows, starts), np.diff(starts, append=len(codes))
        new = np.zeros_like(totals)
        if is_single is not None:
            new = np.add.reduceat(rows * is_single[outcomes], starts)
        rows, outcomes = np.insert(rows, starts, new), np.insert(outcomes, starts, NEW)
        floors = totals // MOST_VOTES if self._outcomes > MOST_VOTES else np.zeros_like(totals)
        kept = rows > np.repeat(floors, lengths + 1)
        ends = np.cumsum(kept)[np.cumsum(lengths + 1) - 1]
        return Votes(codes[starts], totals, floors, np.r_[0, ends], outcomes[kept], rows[kept])


@dataclass(frozen=True)
class Votes:
    """For each code that occurs, in ascending order, its rows with each outcome."""

    codes: Integers
    totals: Integers
    # This many rows of each outcome have no vote. An outcome with no more is not listed.
    floors: Integers
    starts: Integers
    outcomes: Integers
    rows: Integers

    def find(self, codes: Integers) -> Integers:
        """Return the place of each code, or -1."""
        places = np.minimum(np.searchsorted(self.codes, codes), len(self.codes) - 1)
        return np.where(self.codes[places] == codes, places, -1)

    def listed(self, codes: Integers) -> tuple[Integers, Integers, Integers]:
        """Return the votes of all these codes: whose each is, its outcome, and its rows."""
        places = self.find(codes)
        lengths = np.where(places < 0, 0, self.starts[places + 1] - self.starts[places])
        whose = np.repeat(np.arange(len(codes)), lengths)
        entries = (
            np.arange(len(whose)) + (self.starts[places] - np.cumsum(lengths) + lengths)[whose]
        )
        return whose, self.outcomes[entries], self.rows[entries] - self.floors[places][whose]
