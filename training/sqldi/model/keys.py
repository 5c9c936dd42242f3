"""Folding keys, which can be as many as the rows, one hash partition at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from sqldi.model.arrays import Doubles, Encoded, Integers, TokenMatrix, Tokens, group_tokens
from sqldi.model.budget import Budget
from sqldi.model.fold import Folded
from sqldi.model.vocabulary import Vocabulary
from sqldi.model.working import Working

# A piece with this many times its fair share of rows is summed by key at once, to keep it small.
_CROWDED = 1.5
# For a row's hash, count, fill and place in the sort.
_BYTES_PER_ROW = 48


@dataclass(frozen=True)
class KeyCounts:
    """Keys, which may repeat, each with a number of rows, and their tokens and fill summed."""

    keys: Tokens
    rows: Integers
    tokens: TokenMatrix
    fill: Doubles


def partition_count(vocabulary: Vocabulary, budget: Budget) -> int:
    """Return enough partitions for the worst case, in which every row has a key of its own."""
    vector_bytes = vocabulary.source_rows * budget.dimensions * 4
    token_bytes = int(vocabulary.token_rows.sum()) * 8
    return (vector_bytes + 3 * (token_bytes + vocabulary.key_bytes)) // budget.partition_bytes + 1


def partition_keys(
    batches: Iterable[Encoded], partitions: int, budget: Budget
) -> Iterator[tuple[int, KeyCounts]]:
    """Split batches so that all rows of a key go to one partition.

    Batches are joined first, because a large table has many partitions, and splitting each batch
    alone would give a great many tiny pieces.
    """
    waiting: list[tuple[KeyCounts, Integers]] = []
    size = 0
    for rows in batches:
        assert rows.keys is not None
        assert rows.key_hashes is not None
        ones = np.ones(len(rows.keys), np.int64)
        waiting.append((KeyCounts(rows.keys, ones, rows.tokens, rows.fill), rows.key_hashes))
        size += 8 * rows.tokens.nnz + rows.keys.nbytes + _BYTES_PER_ROW * len(ones)
        if size >= budget.waiting_bytes(partitions):
            yield from _split(waiting, partitions)
            size = 0
    if waiting:
        yield from _split(waiting, partitions)


def _split(
    waiting: list[tuple[KeyCounts, Integers]], partitions: int
) -> Iterator[tuple[int, KeyCounts]]:
    """Empties `waiting`, to free its memory early."""
    whole = _joined([counts for counts, _ in waiting])
    hashes = np.concatenate([hashes for _, hashes in waiting])
    waiting.clear()
    keyed = np.flatnonzero(whole.keys.is_valid().to_numpy(zero_copy_only=False))
    homes = hashes[keyed] % partitions
    order = np.argsort(homes, kind="stable")
    bounds = np.searchsorted(homes[order], np.arange(partitions + 1))
    for partition in np.flatnonzero(np.diff(bounds)).tolist():
        chosen = keyed[order[bounds[partition] : bounds[partition + 1]]]
        part = KeyCounts(
            whole.keys.take(chosen), whole.rows[chosen], whole.tokens[chosen], whole.fill[chosen]
        )
        # Only a key with very many rows makes a partition larger than was planned for.
        is_crowded = len(chosen) > _CROWDED * len(hashes) / partitions
        yield partition, _sum_by_key(part) if is_crowded else part


def sum_partition(partition: Iterable[KeyCounts]) -> KeyCounts:
    return _sum_by_key(_joined(list(partition)))


def fold_keys(total: KeyCounts, working: Working) -> Folded:
    """Fold distinct keys. One whose rows are all empty has no meaning, and is left out."""
    filled = np.flatnonzero(np.diff(total.tokens.indptr))
    rows = total.rows[filled]
    means = working.of_rows(
        total.tokens if len(filled) == len(total.rows) else total.tokens[filled]
    )
    means /= rows[:, None].astype(np.float32)
    return Folded(total.keys.take(filled), rows, means, total.fill[filled] / rows)


def _joined(parts: list[KeyCounts]) -> KeyCounts:
    return KeyCounts(
        pa.concat_arrays([part.keys for part in parts]),
        np.concatenate([part.rows for part in parts]),
        sp.vstack([part.tokens for part in parts], format="csr"),
        np.concatenate([part.fill for part in parts]),
    )


def _sum_by_key(counts: KeyCounts) -> KeyCounts:
    distinct, summing = group_tokens(counts.keys)
    tokens = summing.astype(np.float32) @ counts.tokens
    tokens.sort_indices()  # Fixes the order of the floating-point sums that follow.
    return KeyCounts(distinct, summing @ counts.rows, tokens, summing @ counts.fill)
