"""The model's passes as Spark jobs. The driver sees counts, a sample and sums, but no rows or keys.

The connection string reaches the executors inside their tasks, and never through Spark's
configuration, which its UI and its logs show.
"""

from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

import scipy.sparse as sp
from pyspark import RDD, StorageLevel

from sqldi.engines.passes import Report
from sqldi.engines.spark import tasks
from sqldi.engines.spark.cluster import Cluster
from sqldi.model.arrays import Batch, TokenMatrix
from sqldi.model.budget import Budget
from sqldi.model.columns import Column
from sqldi.model.counts import TableCounts
from sqldi.model.fold import ColumnTotals, Folded, TokenFold
from sqldi.model.keys import KeyCounts, partition_count, partition_keys
from sqldi.model.vocabulary import Vocabulary
from sqldi.model.working import Working
from sqldi.pg.session import portable_dsn
from sqldi.source.slices import SharedSource, export_snapshot, slice_restrictions
from sqldi.source.snapshot import Source
from sqldi.store.catalog import StagedModel
from sqldi.store.shared_writing import shared_writing

_SLICES_PER_CORE = 2


class SparkPasses:
    """Its lambdas go to the executors, so none of them may refer to `self`."""

    # What a lost executor held is read again.
    needs_snapshot_to_the_end = True

    _dsn: str
    _counts: TableCounts
    _batches: RDD[Batch]
    _encoded: RDD[tasks.Rows]
    _keys: RDD[tuple[int, KeyCounts]]
    _rows_by_part: dict[int, int]

    def __init__(self, cluster: Cluster, budget: Budget, seed: int) -> None:
        self._cluster = cluster
        self._context = cluster.context
        self._budget = replace(budget, threads=1)
        self._seed = seed
        self._stored: list[RDD[Any]] = []

    def close(self) -> None:
        for dataset in self._stored:
            dataset.unpersist()

    def read(
        self, source: Source, columns: list[Column], counts: TableCounts, report: Report
    ) -> TableCounts:
        budget, wanted = self._budget, _SLICES_PER_CORE * self._context.defaultParallelism
        self._dsn = portable_dsn(source.connection)
        shared = SharedSource(self._dsn, export_snapshot(source), source.reader(columns))
        slices = slice_restrictions(source, wanted)
        batches = self._context.parallelize(slices, len(slices)).flatMap(
            lambda restriction: shared.batches(restriction, budget)
        )
        self._batches = self._store(batches if len(slices) > 1 else batches.repartition(wanted))

        counting = tasks.Counting(counts, budget, source.expected_rows, version("sqldi"))
        partial_counts = self._batches.mapPartitions(counting.count)
        self._counts = self._cluster.run(lambda: partial_counts.treeReduce(counting.merge), report)
        return self._counts

    def encode(self, vocabulary: Vocabulary, sampled_share: float, report: Report) -> TokenMatrix:
        shared = self._context.broadcast(vocabulary)
        partitions = partition_count(vocabulary, self._counts.key_bytes, self._budget)
        self._encoded = self._store(
            self._batches.map(lambda batch: (batch.without_values(), shared.value.encode(batch)))
        )
        keys = self._encoded.mapPartitions(
            partial(partition_keys, partitions=partitions, budget=self._budget)
        )
        # Starting a task costs as much as folding a partition, so each takes several in turn.
        self._keys = keys.partitionBy(partitions, int).coalesce(keys.getNumPartitions())

        samples = self._encoded.mapPartitionsWithIndex(
            partial(tasks.sample, sampled_share, self._seed)
        )
        sample = sp.vstack(self._cluster.run(samples.collect, report), format="csr")
        self._batches.unpersist()
        return sample

    def fold_tokens(self, working: Working, span: slice, report: Report) -> TokenFold:
        shared = self._context.broadcast(working)
        # A task's sums are as large as the span, whatever its rows, so a core gets only one.
        sums = self._encoded.coalesce(self._context.defaultParallelism).mapPartitions(
            lambda rows: tasks.fold_tokens(shared.value, span, rows)
        )
        total: TokenFold = self._cluster.run(lambda: sums.treeReduce(tasks.merged, 3), report)
        return total

    def key_totals(self, working: Working, report: Report) -> ColumnTotals:
        summaries = self._folded_keys(working).mapValues(
            lambda part: (int(part.rows.sum()), ColumnTotals.of(part))
        )
        found = sorted(self._cluster.run(summaries.collect, report))
        self._rows_by_part = {number: rows for number, (rows, _) in found}
        return sum((totals for _, (_, totals) in found), ColumnTotals())

    def write_keys(
        self, working: Working, model: StagedModel, column_id: int, constant: float, report: Report
    ) -> None:
        folded = self._folded_keys(working)
        with shared_writing(self._dsn, model, column_id, constant, self._rows_by_part) as writer:
            self._cluster.run(lambda: folded.foreach(lambda pair: writer.write(*pair)), report)

    def _folded_keys(self, working: Working) -> RDD[tuple[int, Folded]]:
        shared = self._context.broadcast(working)
        return self._keys.mapPartitions(lambda parts: tasks.fold_partitions(shared.value, parts))

    def _store(self, dataset: RDD[Any]) -> RDD[Any]:
        self._stored.append(dataset)
        return dataset.persist(StorageLevel.DISK_ONLY)
