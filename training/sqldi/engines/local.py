"""The model's passes, run in this process over batches that wait on disk."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np
import scipy.sparse as sp

from sqldi.engines.limits import require_room_to_count
from sqldi.engines.passes import Report
from sqldi.engines.progress import reported
from sqldi.engines.spill import Spill
from sqldi.model.arrays import Batch, Encoded, TokenMatrix
from sqldi.model.budget import Budget
from sqldi.model.columns import Column
from sqldi.model.counts import TableCounts
from sqldi.model.fold import ColumnTotals, Folded, TokenFold, TokenSums
from sqldi.model.keys import KeyCounts, fold_keys, partition_count, partition_keys
from sqldi.model.sample import sampled
from sqldi.model.vocabulary import Vocabulary
from sqldi.model.working import Working
from sqldi.source.snapshot import Source
from sqldi.store.catalog import StagedModel
from sqldi.store.vectors import copy_vectors
from sqldi.threads import map_in_order


class LocalPasses:
    needs_snapshot_to_the_end = False

    def __init__(self, budget: Budget, seed: int) -> None:
        self._budget = budget
        self._seed = seed
        self._key_bytes = 0
        self._batches: Spill[Batch] = Spill()
        self._encoded: Spill[Encoded] = Spill()
        self._keys: Spill[KeyCounts] = Spill()

    def close(self) -> None:
        for spill in (self._batches, self._encoded, self._keys):
            spill.close()

    def read(
        self, source: Source, columns: list[Column], counts: TableCounts, report: Report
    ) -> TableCounts:
        expected_rows = source.expected_rows
        with closing(source.read(columns, self._budget)) as batches:
            for batch in batches:
                self.add(batch, counts)
                require_room_to_count(counts, self._budget, expected_rows)
                report(counts.rows / max(expected_rows, 1))
        return counts

    def add(self, batch: Batch, counts: TableCounts) -> None:
        counts.add(batch)
        self._batches.append(batch)
        self._key_bytes = counts.key_bytes

    def encode(self, vocabulary: Vocabulary, sampled_share: float, report: Report) -> TokenMatrix:
        partitions = partition_count(vocabulary, self._key_bytes, self._budget)
        rng = np.random.default_rng([self._seed, 1])
        sample = []

        def encoded_and_kept() -> Iterator[tuple[Batch, Encoded]]:
            encoded = map_in_order(
                lambda batch: (batch.without_values(), vocabulary.encode(batch)),
                self._batches.read(),
                self._budget.parallel_batches,
            )
            for keys, rows in reported(encoded, len(self._batches), report):
                self._encoded.append(rows)
                sample.append(sampled(rows.tokens, sampled_share, rng))
                yield keys, rows

        for partition, counts in partition_keys(encoded_and_kept(), partitions, self._budget):
            self._keys.append(counts, partition)
        self._batches.close()
        return sp.vstack(sample, format="csr")

    def fold_tokens(self, working: Working, span: slice, report: Report) -> TokenFold:
        sums = TokenFold(span, working.vectors.shape[1])
        add_up = partial(TokenSums.of, working=working, span=span)
        parts = map_in_order(add_up, self._encoded.read(), self._budget.parallel_batches)
        for part in reported(parts, len(self._encoded), report):
            sums.add(part)
        return sums

    def key_totals(self, working: Working, report: Report) -> ColumnTotals:
        return sum(map(ColumnTotals.of, self.folded_keys(working, report)), ColumnTotals())

    def write_keys(
        self, working: Working, model: StagedModel, column_id: int, constant: float, report: Report
    ) -> None:
        for part in self.folded_keys(working, report):
            copy_vectors(model.connection, model.vector_table, column_id, part, constant)

    def folded_keys(self, working: Working, report: Report) -> Iterator[Folded]:
        def fold(partition: int) -> Folded:
            return fold_keys(self._keys.read(partition), working)

        partitions = self._keys.partitions()
        folded = map_in_order(fold, partitions, self._budget.parallel_batches)
        return reported(folded, len(partitions), report)
