"""From working vectors to the vectors that are stored, for as many tokens at a time as fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from sqldi.engines.engine import Collected, Dataset, OnProgress, PartitionedVectors
from sqldi.engines.progress import Tracker
from sqldi.engines.spill import Spill
from sqldi.model.arrays import Doubles, Encoded
from sqldi.model.budget import Budget
from sqldi.model.counts import Counted
from sqldi.model.fold import ColumnTotals, Folded, TokenFold, TokenSums, typicality
from sqldi.model.keys import KeyCounts, fold_keys, partition_count, partition_keys, sum_partition
from sqldi.model.kinds import Column
from sqldi.model.novel import with_novel_vectors
from sqldi.model.vocabulary import ColumnVocabulary, Vocabulary
from sqldi.model.working import Working

# A column is folded and written in pieces of this many tokens. No column has as many buckets.
_PIECE_TOKENS = 4096

_Piece: TypeAlias = tuple[int, ColumnVocabulary, slice]


@dataclass(frozen=True)
class FoldedColumn:
    column_id: int
    column: Column
    totals: ColumnTotals
    # These come from disk, and can be read once.
    pieces: Iterable[Folded] = ()
    counted: Counted | None = None
    # A key has these instead. Keeping them would take far more disk than the rows do.
    partitioned: PartitionedVectors | None = None
    # What the catalog needs to add one of its cells to a row's vector.
    row_fields: dict[str, float] = field(default_factory=dict)
    # What one of its tokens counts for in a row, on average.
    token_share: float = 1.0


@dataclass(frozen=True)
class FoldedModel:
    columns: list[FoldedColumn]
    # The key's totals, or else those that a key with a value for each row would have.
    rows: ColumnTotals


def fold(
    rows: Dataset[Encoded],
    columns: Sequence[Column],
    vocabulary: Vocabulary,
    working: Working,
    *,
    budget: Budget,
    spill: Spill[Folded],
    tracker: Tracker,
) -> FoldedModel:
    """Nothing is written yet, because a vector's last coordinate depends on all of its column."""
    ids = {column: column_id for column_id, column in enumerate(columns, 1)}
    working, novelties = with_novel_vectors(working, vocabulary, ids)
    totals = [ColumnTotals() for _ in vocabulary.columns]
    scatter, fill = np.zeros((2, len(vocabulary)))
    groups = list(_grouped_pieces(vocabulary, budget.folded_tokens))
    for done, pieces in enumerate(groups):
        span = slice(pieces[0][2].start, pieces[-1][2].stop)
        sums = rows.map(partial(TokenSums.of, working=working, span=span)).add_up(
            partial(TokenFold, span, working.vectors.shape[1]),
            tracker.part(0.6 * done / len(groups), 0.6 * (done + 1) / len(groups)),
            is_large=True,
        )
        for index, entry, piece in pieces:
            folded = sums.folded(entry, piece, working)
            totals[index] += ColumnTotals.of(folded)
            scatter[piece], fill[piece] = sums.scatter(piece, folded.rows), folded.fill
            spill.append(folded, index)
        del sums

    finished = [
        FoldedColumn(
            ids[entry.column],
            entry.column,
            totals[index],
            _with_typicality(spill.read(index), entry, scatter[entry.span], fill[entry.span]),
            entry.counted,
            row_fields={
                "novelty": novelties[entry.column],
                "fill_share": float(vocabulary.fill_shares[index]),
            },
            token_share=float(vocabulary.filled_rows[index] / max(entry.rows.sum(), 1))
            if entry.column.has_shares
            else 1.0,
        )
        for index, entry in enumerate(vocabulary.columns)
    ]
    key = next((column for column in columns if column.is_key), None)
    if key is None:
        of_batches = rows.map(partial(ColumnTotals.of_rows, working=working))
        collected = of_batches.add_up(Collected[ColumnTotals], tracker.part(0.6, 1)).items
        in_order = sorted(collected, key=lambda each: each.squared_lengths)
        return FoldedModel(finished, sum(in_order, ColumnTotals()))
    count = partition_count(vocabulary, budget)
    groups_of_keys = rows.regrouped(partial(partition_keys, partitions=count, budget=budget), count)
    partitions = groups_of_keys.map(_sum_partition).kept().map(partial(_fold_partition, working))
    keys = _folded_key(ids[key], key, partitions, tracker.part(0.6, 1))
    return FoldedModel(sorted([*finished, keys], key=lambda each: each.column_id), keys.totals)


def empty_model(columns: Sequence[Column], vocabulary: Vocabulary) -> FoldedModel:
    counted = {entry.column: entry.counted for entry in vocabulary.columns}
    empty = [
        FoldedColumn(column_id, column, ColumnTotals(), counted=counted.get(column))
        for column_id, column in enumerate(columns, 1)
    ]
    return FoldedModel(empty, ColumnTotals())


def _with_typicality(
    pieces: Iterable[Folded], entry: ColumnVocabulary, scatter: Doubles, fill: Doubles
) -> Iterator[Folded]:
    if entry.column.has_labels and entry.column.token_version > 1:
        fill = fill * typicality(entry.rows, scatter, fill)
    for number, piece in enumerate(pieces):
        yield replace(piece, fill=fill[number * _PIECE_TOKENS : (number + 1) * _PIECE_TOKENS])


def _folded_key(
    column_id: int, key: Column, partitions: Dataset[tuple[int, Folded]], on_progress: OnProgress
) -> FoldedColumn:
    collected = partitions.map(_totals_of).add_up(Collected[tuple[int, ColumnTotals]], on_progress)
    # Sorted, so that the floating-point sum is the same in every run.
    by_partition = dict(sorted(collected.items))
    totals = sum(by_partition.values(), ColumnTotals())
    rows = {number: found.rows for number, found in by_partition.items()}
    vectors = PartitionedVectors(partitions, rows, column_id, totals.constant)
    return FoldedColumn(column_id, key, totals, partitioned=vectors)


def _sum_partition(group: tuple[int, Iterable[KeyCounts]]) -> tuple[int, KeyCounts]:
    return group[0], sum_partition(group[1])


def _fold_partition(working: Working, group: tuple[int, KeyCounts]) -> tuple[int, Folded]:
    return group[0], fold_keys(group[1], working)


def _totals_of(partition: tuple[int, Folded]) -> tuple[int, ColumnTotals]:
    return partition[0], ColumnTotals.of(partition[1])


def _grouped_pieces(vocabulary: Vocabulary, tokens_per_pass: int) -> Iterator[list[_Piece]]:
    group: list[_Piece] = []
    for index, entry in enumerate(vocabulary.columns):
        for start in range(entry.span.start, entry.span.stop, _PIECE_TOKENS):
            piece = slice(start, min(start + _PIECE_TOKENS, entry.span.stop))
            if group and piece.stop - group[0][2].start > tokens_per_pass:
                yield group
                group = []
            group.append((index, entry, piece))
    if group:
        yield group
