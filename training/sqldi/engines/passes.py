"""The model's passes, run in this process over batches that wait on disk."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sqldi.engines.progress import Phase, Tracker
from sqldi.engines.spill import Spill
from sqldi.errors import InputError
from sqldi.model.arrays import Batch, TokenMatrix, Vectors
from sqldi.model.columns import Column, Kind
from sqldi.model.counts import TableCounts
from sqldi.model.fold import ColumnTotals, Folded, TokenFold
from sqldi.model.keys import KeyCounts, fold_keys, partition_keys
from sqldi.model.sample import RowSample
from sqldi.model.vocabulary import ColumnVocabulary, Vocabulary
from sqldi.model.working import (
    sampled_rows,
    second_moments,
    start_vectors,
    weigh_and_smooth,
    whiten,
)
from sqldi.options import TrainOptions

# The size of one partition's key vectors, until there are so many partitions that splitting
# every batch among them would cost more than it saves.
PARTITION_FLOATS = 1 << 23
_MAX_PARTITIONS = 256


@dataclass(frozen=True)
class FoldedColumn:
    """A finished column. `parts` can be read once, and the key's come from disk."""

    column: Column
    totals: ColumnTotals
    parts: Iterable[Folded]
    vocabulary: ColumnVocabulary | None = None


class LocalPasses:
    """Call `read`, then `learn`, and use its result before the `with` block ends."""

    def __init__(self, columns: Sequence[Column], options: TrainOptions, tracker: Tracker) -> None:
        self._columns = columns
        self._options = options
        self._tracker = tracker
        self._counts = TableCounts(columns)
        self._batches: Spill[Batch] = Spill()
        self._encoded: Spill[TokenMatrix] = Spill()
        self._keys: Spill[KeyCounts] = Spill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for spill in (self._batches, self._encoded, self._keys):
            spill.close()

    @property
    def source_rows(self) -> int:
        return self._counts.rows

    def read(self, batches: Iterable[Batch], expected_rows: int) -> None:
        self._tracker.begin(Phase.READ)
        for batch in batches:
            self._counts.add(batch)
            self._batches.append(batch)
            self._tracker.advance(self._counts.rows / max(expected_rows, 1))

    def learn(self) -> list[FoldedColumn]:
        self._tracker.begin(Phase.ENCODE)
        vocabulary = Vocabulary(self._counts)
        if not len(vocabulary):
            raise InputError(
                "The source had no values by the time that it was read.",
                "Train a table or a view whose rows stay the same within a transaction.",
            )
        learned = self._learn_tokens(vocabulary, self._encode(vocabulary))
        return self._fold(vocabulary, learned)

    def _encode(self, vocabulary: Vocabulary) -> TokenMatrix:
        """Encode every batch, and return the sample."""
        sample = RowSample(vocabulary, np.random.default_rng([self._options.seed, 1]))
        floats = self.source_rows * self._options.dimensions
        partitions = min(floats // PARTITION_FLOATS + 1, _MAX_PARTITIONS)
        for batch in self._tracker.over(self._batches.read(), len(self._batches)):
            rows = vocabulary.encode(batch)
            self._encoded.append(rows)
            sample.add(rows)
            for partition, counts in partition_keys(batch, rows, partitions):
                self._keys.append(counts, partition)
        self._batches.close()
        return sample.take()

    def _learn_tokens(self, vocabulary: Vocabulary, sample: TokenMatrix) -> Vectors:
        options = self._options
        self._tracker.begin(Phase.FACTORIZE)
        vectors = start_vectors(vocabulary, sample, options.dimensions - 1, options.seed)
        if not options.epochs:
            return vectors

        self._tracker.begin(Phase.SKIPGRAM)
        from sqldi.model.skipgram import refine  # gensim is slow to import.

        return refine(
            vectors,
            sample,
            sampled_rows(sample),
            epochs=options.epochs,
            seed=options.seed,
            threads=options.thread_count(),
            on_progress=self._tracker.advance,
        )

    def _fold(self, vocabulary: Vocabulary, learned: Vectors) -> list[FoldedColumn]:
        self._tracker.begin(Phase.FOLD)
        vectors = weigh_and_smooth(learned, vocabulary)
        moments = np.zeros((vectors.shape[1],) * 2)
        for rows in self._tracker.over(self._encoded.read(), len(self._encoded), 0, 0.3):
            moments += second_moments(rows, vectors)
        working = whiten(vectors, moments, self.source_rows)

        fold = TokenFold(working)
        for rows in self._tracker.over(self._encoded.read(), len(self._encoded), 0.3, 0.8):
            fold.add(rows)
        by_name = {entry.column.name: entry for entry in vocabulary.columns}

        def finish(column: Column) -> FoldedColumn:
            if column.kind is Kind.KEY:
                # Folded twice: no key can be written before all are seen, for the last coordinate.
                totals = sum(map(ColumnTotals.of, self._folded_keys(working)), ColumnTotals())
                return FoldedColumn(column, totals, self._folded_keys(working))
            folded = fold.folded(by_name[column.name])
            return FoldedColumn(column, ColumnTotals.of(folded), [folded], by_name[column.name])

        return [finish(column) for column in self._columns]

    def _folded_keys(self, working: Vectors) -> Iterator[Folded]:
        for partition in self._keys.partitions():
            yield fold_keys(self._keys.read(partition), working)
