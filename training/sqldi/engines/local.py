"""The engine that runs passes in this process, as one partition whose items wait on disk."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from sqldi.engines.engine import AnyTotal, Dataset, Item, OnProgress, PartitionedVectors, Result
from sqldi.engines.progress import reported
from sqldi.engines.spill import Spill
from sqldi.model.arrays import Batch
from sqldi.model.budget import Budget
from sqldi.model.kinds import Column
from sqldi.source.snapshot import Source
from sqldi.store.catalog import StagedModel
from sqldi.store.vectors import copy_vectors
from sqldi.threads import map_in_order

_Stream: TypeAlias = Generator[Item, None, None]


class LocalEngine:
    needs_snapshot_to_the_end = False

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._spills = ExitStack()

    def read(self, source: Source, columns: Sequence[Column]) -> "LocalDataset[Batch]":
        def batches(on_progress: OnProgress) -> _Stream[Batch]:
            rows, expected_rows = 0, max(source.expected_rows, 1)
            with closing(source.read(columns, self.budget)) as stream:
                for batch in stream:
                    yield batch
                    rows += len(batch)
                    on_progress(rows / expected_rows)

        return LocalDataset(self, batches)

    def write(
        self, vectors: PartitionedVectors, model: StagedModel, on_progress: OnProgress
    ) -> None:
        assert isinstance(vectors.partitions, LocalDataset)
        table, column_id = model.vectors, vectors.column_id
        with closing(vectors.partitions.stream(on_progress)) as partitions:
            for _, folded in partitions:
                copy_vectors(model.connection, table, column_id, folded, vectors.constant)

    def new_spill(self) -> Spill[Any]:
        return self._spills.enter_context(closing(Spill[Any]()))

    def close(self) -> None:
        self._spills.close()


@dataclass(frozen=True)
class LocalDataset(Dataset[Item]):
    """Every stream is closed explicitly, so that an error ends the COPY at the start of it."""

    engine: LocalEngine
    stream: Callable[[OnProgress], _Stream[Item]]
    spill: Spill[Item] | None = None

    def map(self, function: Callable[[Item], Result]) -> "LocalDataset[Result]":
        def results(on_progress: OnProgress) -> _Stream[Result]:
            with closing(self.stream(on_progress)) as items:
                yield from map_in_order(function, items, self.engine.budget.parallel_batches)

        return LocalDataset(self.engine, results)

    def regrouped(
        self, split: Callable[[Iterable[Item]], Iterator[tuple[int, Result]]], groups: int
    ) -> "LocalDataset[tuple[int, Iterable[Result]]]":
        spill = self.engine.new_spill()

        def gathered(on_progress: OnProgress) -> _Stream[tuple[int, Iterable[Result]]]:
            if not len(spill):
                with closing(self.stream(lambda _: on_progress(0))) as items:
                    for number, piece in split(items):
                        spill.append(piece, number)
            numbers = spill.partitions()
            for number in reported(numbers, len(numbers), on_progress):
                yield number, spill.read(number)

        return LocalDataset(self.engine, gathered)

    def kept(self) -> "LocalDataset[Item]":
        spill = self.engine.new_spill()

        def items(on_progress: OnProgress) -> _Stream[Item]:
            # A pass that fails ends the run, so a spill that has any item has all of them.
            if len(spill):
                yield from reported(spill.read(), len(spill), on_progress)
                return
            with closing(self.stream(on_progress)) as computed:
                for item in computed:
                    spill.append(item)
                    yield item

        return replace(self, stream=items, spill=spill)

    def discard(self) -> None:
        if self.spill is not None:
            self.spill.close()

    def add_up(
        self, start: Callable[[int], AnyTotal], on_progress: OnProgress, *, is_large: bool = False
    ) -> AnyTotal:
        total = start(0)
        with closing(self.stream(on_progress)) as items:
            for item in items:
                total.add(item)
        return total
