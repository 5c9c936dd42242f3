"""The three parts that hold a version's recommenders. sql/catalog/parts.sql describes them."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from sqldi.model.arrays import Integers, Tokens
from sqldi.store.tuples import array_fields, constant_field, joined, number_fields, text_fields

ITEMS, HOLDINGS, NEIGHBORS = "items", "holdings", "neighbors"

# A tuple's column_id and partner.
Columns: TypeAlias = tuple[int, int]

_TUPLES_AT_ONCE = 16_384
_ELEMENTS_AT_ONCE = 500_000


def item_tuples(columns: Columns, tokens: Tokens, holders: Integers) -> Iterator[tuple[str, bytes]]:
    """The items come in the order of their codes."""
    # A recommender may have no neighbors, but its version has all three parts.
    yield NEIGHBORS, b""
    for start in range(0, len(tokens), _TUPLES_AT_ONCE):
        some = slice(start, start + _TUPLES_AT_ONCE)
        codes = number_fields(np.arange(len(holders[some])) + start + 1, ">i4")
        counts = number_fields(holders[some], ">i4")
        yield ITEMS, joined(*_ids(columns), codes, counts, text_fields(tokens[some]))


def holding_tuples(
    columns: Columns, tokens: Tokens, holdings: sp.csr_array
) -> Iterator[tuple[str, bytes]]:
    start = 0
    while start < len(tokens):
        fitting = np.searchsorted(holdings.indptr, holdings.indptr[start] + _ELEMENTS_AT_ONCE)
        some = slice(start, start := min(int(fitting), start + _TUPLES_AT_ONCE))
        lines = holdings[some]
        codes = array_fields(lines.indices + 1, lines.indptr.astype(np.int64), ">i4")
        yield HOLDINGS, joined(*_ids(columns), text_fields(tokens[some]), codes)


def neighbor_tuples(columns: Columns, first: int, lines: sp.csr_array) -> tuple[str, bytes]:
    filled = np.flatnonzero(np.diff(lines.indptr))
    if not len(filled):
        return NEIGHBORS, b""
    starts = np.unique(lines.indptr).astype(np.int64)
    return NEIGHBORS, joined(
        *_ids(columns),
        number_fields(first + filled + 1, ">i4"),
        array_fields(lines.indices + 1, starts, ">i4"),
        array_fields(lines.data, starts, ">i4"),
    )


def _ids(columns: Columns) -> list[pa.Scalar]:
    return [constant_field(column_id) for column_id in columns]
