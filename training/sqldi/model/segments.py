"""Splitting vectors into segments by their directions."""

import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from sqldi.model.arrays import Doubles, Vectors

_POINTS_PER_SEGMENT = 2048


def k_means(vectors: Vectors, count: int, seed: int) -> tuple[NDArray[np.int64], Doubles]:
    """Return each vector's segment, from 1 for the largest, and its cosine to that one's centre."""
    units = normalize(vectors)
    sample = np.random.default_rng(seed).permutation(len(units))[: count * _POINTS_PER_SEGMENT]
    # It warns if there are fewer different vectors than segments, and then leaves some empty.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        centres = KMeans(count, n_init=5, random_state=seed).fit(units[sample]).cluster_centers_
    cosines = units @ normalize(centres).T
    nearest = cosines.argmax(axis=1)
    by_size = np.argsort(-np.bincount(nearest, minlength=count), kind="stable")
    return np.argsort(by_size)[nearest] + 1, np.clip(cosines.max(axis=1).astype(float), -1, 1)
