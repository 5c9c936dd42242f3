"""The engine that runs passes as Spark jobs. The driver sees totals, but no rows or keys.

The connection string reaches the executors inside their tasks, and never through Spark's
configuration, which its UI and its logs show. It holds the password only if they are encrypted.

With no epochs, and a table too small to be sampled, its scores agree with the local engine's to
1e-4.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from itertools import groupby
from operator import itemgetter
from typing import Any

from pyspark import RDD, StorageLevel

from sqldi.engines.engine import AnyTotal, Dataset, Item, OnProgress, PartitionedVectors, Result
from sqldi.engines.spark.cluster import Cluster
from sqldi.errors import InputError
from sqldi.model.arrays import Batch
from sqldi.model.budget import Budget
from sqldi.model.kinds import Column
from sqldi.pg.session import portable_dsn
from sqldi.source.slices import SharedSource, export_snapshot, slice_restrictions
from sqldi.source.snapshot import Source
from sqldi.store.catalog import StagedModel
from sqldi.store.shared_writing import shared_writing

_SLICES_PER_CORE = 2


class SparkEngine:
    """Its lambdas go to the executors, so none of them may refer to `self`."""

    # What a lost executor held is read again.
    needs_snapshot_to_the_end = True

    def __init__(self, cluster: Cluster, budget: Budget) -> None:
        self.cluster = cluster
        self.persisted: list[RDD[Any]] = []
        self._budget = replace(budget, threads=1)

    def read(self, source: Source, columns: Sequence[Column]) -> "SparkDataset[Batch]":
        context, budget, ours = self.cluster.context, self._budget, version("sqldi")
        dsn = self.cluster.sendable(portable_dsn(source.connection))
        shared = SharedSource(dsn, export_snapshot(source), source.reader(columns))
        wanted = _SLICES_PER_CORE * context.defaultParallelism
        slices = slice_restrictions(source, wanted)

        def read_slice(restriction: Any) -> Iterator[Batch]:
            if version("sqldi") != ours:
                raise InputError(
                    f"An executor has sqldi {version('sqldi')}, and the driver {ours}.",
                    "Install the same version on all of them.",
                )
            return shared.batches(restriction, budget)

        batches = context.parallelize(slices, len(slices)).flatMap(read_slice)
        return SparkDataset(self, batches if len(slices) > 1 else batches.repartition(wanted))

    def write(
        self, vectors: PartitionedVectors, model: StagedModel, on_progress: OnProgress
    ) -> None:
        assert isinstance(vectors.partitions, SparkDataset)
        partitions, dsn = vectors.partitions.items, portable_dsn(model.connection)
        with shared_writing(dsn, model, vectors.column_id, vectors.constant, vectors.rows) as ours:
            writer = replace(ours, dsn=self.cluster.sendable(dsn))
            self.cluster.run(partial(partitions.foreach, lambda p: writer.write(*p)), on_progress)

    def close(self) -> None:
        for items in self.persisted:
            items.unpersist()


@dataclass(frozen=True)
class SparkDataset(Dataset[Item]):
    engine: SparkEngine
    items: RDD[Item]

    def map(self, function: Callable[[Item], Result]) -> "SparkDataset[Result]":
        # A function may hold the vocabulary or the working vectors, so it is sent only once.
        shared = self.items.context.broadcast(function)
        return SparkDataset(self.engine, self.items.map(lambda item: shared.value(item)))  # noqa: PLW0108

    def regrouped(
        self, split: Callable[[Iterable[Item]], Iterator[tuple[int, Result]]], groups: int
    ) -> "SparkDataset[tuple[int, Iterable[Result]]]":
        pieces = self.items.mapPartitions(split).partitionBy(groups, int)
        # Starting a task costs as much as working on a group, so each task takes several in turn.
        tasks = pieces.coalesce(self.items.getNumPartitions())
        return SparkDataset(self.engine, tasks.mapPartitions(_gathered))

    def kept(self) -> "SparkDataset[Item]":
        self.engine.persisted.append(self.items)
        return replace(self, items=self.items.persist(StorageLevel.DISK_ONLY))

    def discard(self) -> None:
        self.items.unpersist()

    def add_up(
        self, start: Callable[[int], AnyTotal], on_progress: OnProgress, *, is_large: bool = False
    ) -> AnyTotal:
        items = self.items
        if is_large:
            items = items.coalesce(items.context.defaultParallelism)
        totals = items.mapPartitionsWithIndex(partial(_added_up, start))
        reduce = partial(totals.treeReduce, _merged, depth=3 if is_large else 2)
        total: AnyTotal = self.engine.cluster.run(reduce, on_progress)
        return total


def _gathered(pieces: Iterable[tuple[int, Result]]) -> Iterator[tuple[int, Iterable[Result]]]:
    for number, group in groupby(pieces, itemgetter(0)):
        yield number, map(itemgetter(1), group)


def _added_up(
    start: Callable[[int], AnyTotal], partition: int, items: Iterable[Any]
) -> list[AnyTotal]:
    total = start(partition)
    for item in items:
        total.add(item)
    return [total]


def _merged(first: AnyTotal, second: AnyTotal) -> AnyTotal:
    first.merge(second)
    return first
