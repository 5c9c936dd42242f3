"""The array types that the passes exchange."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Doubles: TypeAlias = NDArray[np.float64]
# A matrix with one line for each token, key or row.
Vectors: TypeAlias = NDArray[np.float32]
# Arrow large_string.
Tokens: TypeAlias = pa.Array
# Rows by tokens: what each token counts for in each row, which is mostly 1.
# The key is not among the tokens.
TokenMatrix: TypeAlias = sp.csr_array

# Centring can leave only rounding error, which must not be scaled up into a direction.
NEGLIGIBLE_LENGTH = 1e-6


@dataclass(frozen=True)
class Batch:
    """Some source rows. `values` has the cells of each column but the key."""

    values: list[pa.Array]
    keys: Tokens | None = None
    key_hashes: Integers | None = None

    def __len__(self) -> int:
        return len(self.values[0])

    def first(self, columns: int) -> "Batch":
        return Batch(self.values[:columns], self.keys, self.key_hashes)


@dataclass(frozen=True)
class Encoded:
    """Rows as token numbers. `fill` is 1 for a row as full as is usual, and 0 for an empty one."""

    tokens: TokenMatrix
    fill: Doubles
    keys: Tokens | None = None
    key_hashes: Integers | None = None


def has_lists(values: pa.Array) -> bool:
    """Tell whether each cell is a list of tokens, such as its words, and not a single value."""
    return bool(pa.types.is_large_list(values.type))


def flattened(values: pa.Array) -> pa.Array:
    return values.flatten() if has_lists(values) else values


def has_token(values: pa.Array) -> NDArray[np.bool_]:
    filled = pc.greater(pc.list_value_length(values), 0) if has_lists(values) else values.is_valid()
    flags: NDArray[np.bool_] = filled.to_numpy(zero_copy_only=False)
    return flags


def as_tokens(strings: list[str]) -> Tokens:
    return pa.array(strings, pa.large_string())


def without_blanks(tokens: Tokens) -> Tokens:
    """Make NULL of the strings that sqldi._null_blanks describes."""
    return pc.if_else(pc.match_substring_regex(tokens, r"^[ \t\r\n]*$"), None, tokens)


def nulled(tokens: Tokens, null_values: list[str]) -> Tokens:
    return pc.if_else(pc.is_in(tokens, value_set=as_tokens(null_values)), None, tokens)


def token_matrix(tokens: NDArray[Any], row_lengths: NDArray[Any], width: int) -> TokenMatrix:
    """Cut a flat array of token numbers into rows of the given lengths."""
    starts = np.r_[0, np.cumsum(row_lengths)].astype(np.int32)
    return sp.csr_array(
        (np.ones(len(tokens), np.float32), tokens.astype(np.int32, copy=False), starts),
        shape=(len(row_lengths), width),
    )


def presence(rows: TokenMatrix) -> TokenMatrix:
    """Count each of a row's tokens once, whatever its share."""
    if rows.data.min(initial=1) == 1:
        return rows
    return token_matrix(rows.indices, np.diff(rows.indptr), rows.shape[1])


def find_tokens(wanted: Tokens, among: Tokens) -> Integers:
    """Return the place of each wanted token, or -1. Neither array has a token twice."""
    # The hash table is built from `wanted`, which comes from one batch, since `among` may be huge.
    places = pc.index_in(among, value_set=wanted)
    found = np.full(len(wanted), -1)
    found[places.drop_null().to_numpy()] = pc.indices_nonzero(places.is_valid()).to_numpy()
    return found


def group_tokens(tokens: Tokens) -> tuple[Tokens, sp.csr_array]:
    """Return the distinct tokens in byte order, and a matrix that sums lines by their token."""
    encoded = tokens.dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    groups, lines = places[encoded.indices.to_numpy()], np.arange(len(tokens), dtype=np.int32)
    summing = sp.csr_array(
        (np.ones(len(tokens), np.int32), (groups, lines)), shape=(len(order), len(tokens))
    )
    return encoded.dictionary.take(order), summing
