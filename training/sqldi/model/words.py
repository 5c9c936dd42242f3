"""The cells of a text column, which arrive as their words with a blank between them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from sqldi.model.arrays import Tokens


def word_sets(joined: Tokens) -> pa.LargeListArray:
    """Return each cell's distinct words, as lists of dictionary-encoded tokens."""
    lists = pc.split_pattern(joined, " ")
    words = lists.flatten().dictionary_encode()
    starts = np.r_[0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())]
    cells = sp.csr_array(
        (np.ones(len(words), bool), words.indices.to_numpy().copy(), starts),
        shape=(len(joined), len(words.dictionary)),
    )
    cells.sum_duplicates()
    distinct = pa.DictionaryArray.from_arrays(cells.indices.astype(np.int32), words.dictionary)
    return pa.LargeListArray.from_arrays(cells.indptr.astype(np.int64), distinct)
