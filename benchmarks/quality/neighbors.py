"""Exact cosine search over dense or sparse vectors."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from benchmarks.quality.source import Array, Matrix

# Above this share of stored entries, a dense product is the faster one.
_DENSE_SHARE = 0.05


def cosines(queries: Matrix, candidates: Matrix) -> Array:
    return _dense(_unit(queries) @ _unit(candidates).T)


def nearest(vectors: Matrix, queries: Array, count: int) -> Array:
    """For each query's position, the positions of its nearest others, in no particular order."""
    scores = cosines(vectors[queries], vectors)
    scores[np.arange(len(queries)), queries] = -np.inf
    return np.argpartition(-scores, count, axis=1)[:, :count]


def commonality(vectors: Matrix, row_counts: Array) -> Array:
    centroid = vectors.T @ (row_counts / row_counts.sum())
    return cosines(vectors, centroid[None, :]).ravel()


def _unit(vectors: Matrix) -> Matrix:
    if isinstance(vectors, sp.csr_array) and vectors.nnz > _DENSE_SHARE * np.prod(vectors.shape):
        vectors = vectors.toarray()
    return normalize(vectors)


def _dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())
