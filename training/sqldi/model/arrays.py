"""The array types that the passes exchange."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Doubles: TypeAlias = NDArray[np.float64]
# A line per token, key or row.
Vectors: TypeAlias = NDArray[np.float32]
# Arrow large_string.
Tokens: TypeAlias = pa.Array
# Rows by tokens: how often each token is in each row. The key is not among the tokens.
TokenMatrix: TypeAlias = sp.csr_array


@dataclass(frozen=True)
class Batch:
    """Some source rows. `values` has the tokens or positions of each column but the key."""

    values: list[pa.Array]
    keys: Tokens | None = None
    key_hashes: Integers | None = None

    def __len__(self) -> int:
        return len(self.values[0])


def as_tokens(strings: list[str]) -> Tokens:
    return pa.array(strings, pa.large_string())


def group_tokens(tokens: Tokens) -> tuple[Tokens, sp.csr_array]:
    """Return the distinct tokens in byte order, and a matrix that sums lines by their token."""
    encoded = tokens.dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    groups = np.argsort(order)[encoded.indices.to_numpy()]
    lines = np.arange(len(tokens))
    summing = sp.csr_array(
        (np.ones(len(tokens), np.int32), (groups, lines)), shape=(len(order), len(tokens))
    )
    return encoded.dictionary.take(order), summing
