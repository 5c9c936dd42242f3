"""What an executor does with its share of the rows. All of the arithmetic is model/'s."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby
from operator import itemgetter
from typing import Protocol, Self, TypeAlias, TypeVar

import numpy as np

from sqldi.engines.limits import require_room_to_count
from sqldi.errors import InputError
from sqldi.model.arrays import Batch, Encoded, TokenMatrix
from sqldi.model.budget import Budget
from sqldi.model.counts import TableCounts
from sqldi.model.fold import Folded, TokenFold, TokenSums
from sqldi.model.keys import KeyCounts, fold_keys
from sqldi.model.sample import sampled
from sqldi.model.working import Working

# A batch's keys, and the rest of it encoded.
Rows: TypeAlias = tuple[Batch, Encoded]


class _Mergeable(Protocol):
    def merge(self, other: Self) -> None: ...


_Partial = TypeVar("_Partial", bound=_Mergeable)


def merged(first: _Partial, second: _Partial) -> _Partial:
    first.merge(second)
    return first


@dataclass(frozen=True)
class Counting:
    empty: TableCounts
    budget: Budget
    expected_rows: int
    driver_version: str

    def count(self, batches: Iterable[Batch]) -> Iterator[TableCounts]:
        if version("sqldi") != self.driver_version:
            raise InputError(
                f"An executor has sqldi {version('sqldi')}, and the driver {self.driver_version}.",
                "Install the same version on all of them.",
            )
        counts = deepcopy(self.empty)
        for batch in batches:
            counts.add(batch)
            require_room_to_count(counts, self.budget, self.expected_rows)
        yield counts

    def merge(self, first: TableCounts, second: TableCounts) -> TableCounts:
        require_room_to_count(merged(first, second), self.budget, self.expected_rows)
        return first


def sample(
    share: float, seed: int, slice_number: int, batches: Iterable[Rows]
) -> list[TokenMatrix]:
    """Seeded by the slice, so that a task that is run again draws the same rows."""
    rng = np.random.default_rng([seed, 1, slice_number])
    return [sampled(rows.tokens, share, rng) for _, rows in batches]


def fold_tokens(working: Working, span: slice, batches: Iterable[Rows]) -> list[TokenFold]:
    sums = TokenFold(span, working.vectors.shape[1])
    for _, rows in batches:
        sums.add(TokenSums.of(rows, working, span))
    return [sums]


def fold_partitions(
    working: Working, parts: Iterable[tuple[int, KeyCounts]]
) -> Iterator[tuple[int, Folded]]:
    """All parts of a partition come together, each with its number."""
    for number, numbered in groupby(parts, itemgetter(0)):
        yield number, fold_keys((counts for _, counts in numbered), working)
