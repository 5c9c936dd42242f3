"""What an engine offers. A pass that is written against this runs on every engine.

A pass maps the items of a dataset, and adds the results up:

    rows.map(partial(TokenSums.of, working=working, span=span)).add_up(start, on_progress)

Functions and totals may be sent to other machines, so they must pickle: use functions, methods and
partials of them, but no lambdas.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeAlias, TypeVar

from sqldi.model.arrays import Batch
from sqldi.model.fold import Folded
from sqldi.model.kinds import Column
from sqldi.source.snapshot import Source
from sqldi.store.catalog import StagedModel

Item = TypeVar("Item")
Result = TypeVar("Result")
_Item_co = TypeVar("_Item_co", covariant=True)
_Item_contra = TypeVar("_Item_contra", contravariant=True)

# Hears the share of a pass that is done. It raises to end the run.
OnProgress: TypeAlias = Callable[[float], None]


class Total(Protocol[_Item_contra]):
    """What the items of some partitions add up to. Totals are merged in any order."""

    def add(self, item: _Item_contra, /) -> None: ...

    def merge(self, other: Self, /) -> None: ...


AnyTotal = TypeVar("AnyTotal", bound=Total[Any])


class Dataset(Protocol[_Item_co]):
    """Items in partitions. Nothing is computed before a total is asked for."""

    def map(self, function: Callable[[_Item_co], Result]) -> "Dataset[Result]": ...

    def regrouped(
        self, split: Callable[[Iterable[_Item_co]], Iterator[tuple[int, Result]]], groups: int
    ) -> "Dataset[tuple[int, Iterable[Result]]]":
        """Cut the items into pieces that are numbered below `groups`, and gather each number's."""

    def kept(self) -> "Dataset[_Item_co]":
        """Keep the items on disk once they have been computed, for later passes."""

    def discard(self) -> None:
        """Free the disk that a kept dataset takes."""

    def add_up(
        self, start: Callable[[int], AnyTotal], on_progress: OnProgress, *, is_large: bool = False
    ) -> AnyTotal:
        """`start` makes the empty total of the partition with that number.

        If a total `is_large` however few its items are, as few as possible are made.
        """


@dataclass(frozen=True)
class PartitionedVectors:
    """One column's vectors, in numbered partitions that are computed each time they are read."""

    partitions: Dataset[tuple[int, Folded]]
    # The source rows behind each partition, by which an incomplete one is recognised.
    rows: Mapping[int, int]
    column_id: int
    constant: float


class Engine(Protocol):
    # Whether it may have to read rows again after the first pass.
    needs_snapshot_to_the_end: bool

    def read(self, source: Source, columns: Sequence[Column]) -> Dataset[Batch]: ...

    def write(
        self, vectors: PartitionedVectors, model: StagedModel, on_progress: OnProgress
    ) -> None:
        """Store vectors that may be too many for one machine, each of them exactly once."""

    def close(self) -> None: ...


class Collected(Generic[Item]):
    """The total that is simply all of the items, in no fixed order."""

    def __init__(self, _partition: int) -> None:
        self.items: list[Item] = []

    def add(self, item: Item) -> None:
        self.items.append(item)

    def merge(self, other: Self) -> None:
        self.items += other.items
