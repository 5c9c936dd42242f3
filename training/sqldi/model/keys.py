"""Folding keys, which can be as many as the rows, one hash partition at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from sqldi.model.arrays import Batch, Integers, TokenMatrix, Tokens, Vectors, group_tokens
from sqldi.model.fold import Folded


@dataclass(frozen=True)
class KeyCounts:
    """Distinct keys, each with its number of rows and the tokens in those rows."""

    keys: Tokens
    rows: Integers
    tokens: TokenMatrix


def partition_keys(
    batch: Batch, rows: TokenMatrix, partitions: int
) -> Iterator[tuple[int, KeyCounts]]:
    """Split a batch so that all rows of a key, from any batch, go to one partition."""
    if batch.keys is None or batch.key_hashes is None:
        return
    keyed = np.flatnonzero(batch.keys.is_valid().to_numpy(zero_copy_only=False))
    homes = batch.key_hashes[keyed] % partitions
    for partition in np.unique(homes).tolist():
        chosen = keyed[homes == partition]
        ones = np.ones(len(chosen), np.int64)
        yield partition, _sum_by_key(batch.keys.take(chosen), ones, rows[chosen])


def fold_keys(partition: Iterable[KeyCounts], working: Vectors) -> Folded:
    """Fold one partition's keys. A key whose rows are all empty has no meaning, and is left out."""
    parts = list(partition)
    total = _sum_by_key(
        pa.concat_arrays([part.keys for part in parts]),
        np.concatenate([part.rows for part in parts]),
        sp.vstack([part.tokens for part in parts], format="csr"),
    )
    filled = np.flatnonzero(np.diff(total.tokens.indptr))
    means = total.tokens[filled].astype(np.float32) @ working
    means /= total.rows[filled, None]
    return Folded(total.keys.take(filled), total.rows[filled], means)


def _sum_by_key(keys: Tokens, rows: Integers, tokens: TokenMatrix) -> KeyCounts:
    distinct, summing = group_tokens(keys)
    counts = summing @ tokens.astype(np.int32)
    counts.sort_indices()  # Fixes the order of the floating-point sums that follow.
    return KeyCounts(distinct, summing @ rows, counts)
