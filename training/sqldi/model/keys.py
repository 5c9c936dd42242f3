"""Folding keys, which can be as many as the rows, one hash partition at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from sqldi.model.arrays import Batch, Doubles, Encoded, Integers, TokenMatrix, Tokens, group_tokens
from sqldi.model.budget import Budget
from sqldi.model.fold import Folded
from sqldi.model.vocabulary import Vocabulary
from sqldi.model.working import Working

_CROWDED = 1.5


@dataclass(frozen=True)
class KeyCounts:
    """Keys, which may repeat, each with a number of rows, and their tokens and fill summed."""

    keys: Tokens
    rows: Integers
    tokens: TokenMatrix
    fill: Doubles


def partition_count(vocabulary: Vocabulary, key_bytes: int, budget: Budget) -> int:
    """As if every row had a key of its own."""
    vector_bytes = vocabulary.source_rows * budget.dimensions * 4
    token_bytes = int(vocabulary.token_rows.sum()) * 8
    return (vector_bytes + 3 * (token_bytes + key_bytes)) // budget.partition_bytes + 1


def partition_keys(batch: Batch, rows: Encoded, partitions: int) -> Iterator[tuple[int, KeyCounts]]:
    """Split a batch so that all rows of a key, from any batch, go to one partition."""
    if batch.keys is None or batch.key_hashes is None:
        return
    keyed = np.flatnonzero(batch.keys.is_valid().to_numpy(zero_copy_only=False))
    homes = batch.key_hashes[keyed] % partitions
    order = np.argsort(homes, kind="stable")
    bounds = np.searchsorted(homes[order], np.arange(partitions + 1))
    for partition in np.flatnonzero(np.diff(bounds)).tolist():
        chosen = keyed[order[bounds[partition] : bounds[partition + 1]]]
        ones = np.ones(len(chosen), np.int64)
        part = KeyCounts(batch.keys.take(chosen), ones, rows.tokens[chosen], rows.fill[chosen])
        # Only a key with very many rows makes a partition larger than was planned for.
        is_crowded = len(chosen) > _CROWDED * len(batch.keys) / partitions
        yield partition, _sum_by_key([part]) if is_crowded else part


def fold_keys(partition: Iterable[KeyCounts], working: Working) -> Folded:
    """Fold one partition's keys. A key whose rows are all empty has no meaning, and is left out."""
    total = _sum_by_key(list(partition))
    filled = np.flatnonzero(np.diff(total.tokens.indptr))
    rows = total.rows[filled]
    means = working.of_rows(
        total.tokens if len(filled) == len(total.rows) else total.tokens[filled]
    )
    means /= rows[:, None].astype(np.float32)
    return Folded(total.keys.take(filled), rows, means, total.fill[filled] / rows)


def _sum_by_key(parts: list[KeyCounts]) -> KeyCounts:
    distinct, summing = group_tokens(pa.concat_arrays([part.keys for part in parts]))
    tokens = summing.astype(np.float32) @ sp.vstack([part.tokens for part in parts], format="csr")
    tokens.sort_indices()  # Fixes the order of the floating-point sums that follow.
    rows = summing @ np.concatenate([part.rows for part in parts])
    return KeyCounts(distinct, rows, tokens, summing @ np.concatenate([p.fill for p in parts]))
