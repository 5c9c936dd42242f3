"""The model's passes, run in this process over batches that wait on disk."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp

from sqldi.engines.limits import require_room_to_count
from sqldi.engines.progress import Tracker
from sqldi.engines.spill import Spill
from sqldi.model.arrays import Batch, Encoded, TokenMatrix
from sqldi.model.budget import Budget
from sqldi.model.counts import TableCounts
from sqldi.model.fold import Folded, TokenSums
from sqldi.model.keys import KeyCounts, fold_keys, partition_count, partition_keys
from sqldi.model.sample import sampled
from sqldi.model.vocabulary import Vocabulary
from sqldi.model.working import Working
from sqldi.threads import map_in_order


class LocalPasses:
    def __init__(self, budget: Budget, seed: int, tracker: Tracker) -> None:
        self._budget = budget
        self._seed = seed
        self._tracker = tracker
        self._key_bytes = 0
        self._batches: Spill[Batch] = Spill()
        self._encoded: Spill[Encoded] = Spill()
        self._keys: Spill[KeyCounts] = Spill()

    def close(self) -> None:
        for spill in (self._batches, self._encoded, self._keys):
            spill.close()

    def read(self, batches: Iterable[Batch], counts: TableCounts, expected_rows: int) -> None:
        for batch in batches:
            counts.add(batch)
            require_room_to_count(counts, self._budget, expected_rows)
            self._batches.append(batch)
            self._key_bytes += 0 if batch.keys is None else batch.keys.nbytes
            self._tracker.advance(counts.rows / max(expected_rows, 1))

    def encode(self, vocabulary: Vocabulary, sampled_share: float) -> TokenMatrix:
        partitions = partition_count(vocabulary, self._key_bytes, self._budget)

        def encode(batch: Batch) -> tuple[Encoded, list[tuple[int, KeyCounts]]]:
            rows = vocabulary.encode(batch)
            return rows, list(partition_keys(batch, rows, partitions))

        rng = np.random.default_rng([self._seed, 1])
        sample = []
        encoded = map_in_order(encode, self._batches.read(), self._budget.parallel_batches)
        for rows, keys in self._tracker.over(encoded, len(self._batches)):
            self._encoded.append(rows)
            sample.append(sampled(rows.tokens, sampled_share, rng))
            for partition, counts in keys:
                self._keys.append(counts, partition)
        self._batches.close()
        return sp.vstack(sample, format="csr")

    def token_sums(self, working: Working, span: slice) -> Iterator[tuple[float, TokenSums]]:
        add_up = partial(TokenSums.of, working=working, span=span)
        parts = map_in_order(add_up, self._encoded.read(), self._budget.parallel_batches)
        return ((done / len(self._encoded), part) for done, part in enumerate(parts, 1))

    def folded_keys(self, working: Working) -> Iterator[Folded]:
        def fold(partition: int) -> Folded:
            return fold_keys(self._keys.read(partition), working)

        return map_in_order(fold, self._keys.partitions(), self._budget.parallel_batches)
