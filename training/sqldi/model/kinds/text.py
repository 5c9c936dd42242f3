"""A column of prose: each distinct word of a cell is a token."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.columns import ColumnFacts
from sqldi.model.counts import TokenCounts
from sqldi.model.estimates import TokenEstimate, extrapolated_words
from sqldi.model.evidence import Evidence
from sqldi.model.kinds.base import Column


class TextColumn(Column):
    kind = "text"
    # A cell's words, with a blank between them.
    sent_as = pa.large_string()
    has_labels = False
    token_noun = "words"

    @classmethod
    def claim(cls, facts: ColumnFacts, evidence: Evidence) -> str | None:
        return "prose" if evidence.is_prose else None

    def cells(self, sent: pa.Array) -> pa.LargeListArray:
        lists = pc.split_pattern(sent, " ")
        words = lists.flatten().dictionary_encode()
        starts = np.r_[0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())]
        cells = sp.csr_array(
            (np.ones(len(words), bool), words.indices.to_numpy().copy(), starts),
            shape=(len(sent), len(words.dictionary)),
        )
        cells.sum_duplicates()
        tokens = self._unescaped(words.dictionary)
        distinct = pa.DictionaryArray.from_arrays(cells.indices.astype(np.int32), tokens)
        return pa.LargeListArray.from_arrays(cells.indptr.astype(np.int64), distinct)

    def _unescaped(self, tokens: pa.Array) -> pa.Array:
        """A word has no blanks, so it is sent as it is."""
        return tokens

    def own_shares(self, rows: Integers, concentration: float) -> Doubles:
        """A word keeps all of it, so that a phrase finds the rows that hold its words."""
        return np.ones(len(rows))

    def estimate(self, sample: Sequence[pa.Array], share: float) -> TokenEstimate:
        whole, half = TokenCounts(), TokenCounts()
        for cells in sample:
            whole.add(cells)
            half.add(cells.take(np.arange(0, len(cells), 2)))
        words = whole.counted()
        return TokenEstimate(
            extrapolated_words(int(np.count_nonzero(half.counted().rows)), len(words.rows), share),
            pc.mean(pc.binary_length(words.tokens)).as_py() or 0,
            words.rows.sum() / max(sum(map(len, sample)), 1),
        )
