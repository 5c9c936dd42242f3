"""The rivals' view of a table: which tokens each row holds, with sqldi's numeric buckets."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks.quality.source import KEY, Matrix, Model, Source
from sqldi.model.buckets import cluster
from sqldi.model.histogram import Histogram

# Enough for the benchmark's tables, which are in Latin script.
_WORD = r"[^\W_]+"


def column_tokens(source: Source, column: str) -> sp.csr_array:
    """A 0/1 matrix of rows by tokens, which are in order of first appearance."""
    cells = source.frame[column].dropna()
    if column in source.text:
        words = cells.astype(object).str.lower().str.findall(_WORD)
        cells = words.map(lambda found: sorted(set(found))).explode().dropna()
    elif column in source.numeric:
        histogram = Histogram()
        histogram.add(cells.to_numpy(float))
        buckets = cluster(histogram, by_decade=True).locate(cells.to_numpy(float))
        cells = pd.Series(buckets, cells.index)
    codes, tokens = pd.factorize(cells)
    places = (cells.index.to_numpy(np.int32), codes.astype(np.int32))
    return sp.csr_array((np.ones(len(codes), np.float32), places), (len(source.frame), len(tokens)))


class TokenTable:
    def __init__(self, source: Source) -> None:
        self._source = source
        blocks = {column: column_tokens(source, column) for column in source.frame}
        self.rows: sp.csr_array = sp.hstack(list(blocks.values()), format="csr")
        ends = np.cumsum([block.shape[1] for block in blocks.values()])
        self._spans = dict(zip(blocks, map(slice, [0, *ends], ends), strict=False))

    def model(self, token_vectors: Matrix, row_vectors: Matrix) -> Model:
        vectors = {c: token_vectors[self._spans[c]] for c in self._source.categorical}
        return Model(vectors | ({KEY: row_vectors} if self._source.has_key else {}))


def averaged_over_rows(source: Source, row_vectors: Matrix) -> Model:
    """Give each value the mean of its rows' vectors, as GROUP BY would."""
    vectors = {KEY: row_vectors} if source.has_key else {}
    for column in source.categorical:
        shares = sp.diags_array((1 / source.row_counts(column)).astype(np.float32))
        vectors[column] = sp.csr_array(shares @ column_tokens(source, column).T) @ row_vectors
    return Model(vectors)
