"""A related table's labels, of which a row may have any number, each any number of times."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.model.arrays import TokenMatrix, token_matrix
from sqldi.model.counts import ColumnCounts, Counted, TokenCounts
from sqldi.model.kinds.categorical import CategoricalColumn
from sqldi.model.kinds.label_set import SetColumn


@dataclass(frozen=True)
class BagColumn(SetColumn):
    """Its cell is the mean of its labels, so a row's length does not grow with its children.

    Once trained, it is asked about like any column of labels, and is stored as one.
    """

    kind = CategoricalColumn.kind
    has_shares = True

    def cells(self, sent: pa.Array) -> pa.LargeListArray:
        lists = pc.split_pattern(sent, " ")
        words = lists.flatten().dictionary_encode()
        starts = np.r_[0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())]
        labels = pa.DictionaryArray.from_arrays(words.indices, self._unescaped(words.dictionary))
        return pa.LargeListArray.from_arrays(starts.astype(np.int64), labels)

    def new_counts(self, earlier: Counted | None) -> ColumnCounts:
        return _BagCounts()

    def weighed(self, cells: TokenMatrix) -> TokenMatrix:
        lengths = np.diff(cells.indptr)
        cells.data /= np.repeat(lengths, lengths)
        cells.sum_duplicates()
        return cells


class _BagCounts(TokenCounts):
    """A row counts once for each of its labels."""

    def add(self, values: pa.Array) -> None:
        labels = values.flatten()
        lengths = pc.list_value_length(values).to_numpy()
        cells = token_matrix(labels.indices.to_numpy().copy(), lengths, len(labels.dictionary))
        cells.sum_duplicates()
        super().add(pa.DictionaryArray.from_arrays(cells.indices, labels.dictionary))
