"""Work on all of a column's vectors at once, with faiss."""

from collections.abc import Callable

import faiss
import numpy as np
from numpy.typing import NDArray

from sqldi.errors import InputError
from sqldi.model.arrays import Doubles, Vectors

# Even if every pair of a block is close, its answer takes only some 50 MB.
_QUERIES, _CANDIDATES = 1024, 4096
# More than faiss's single precision can be wrong by. What it finds is scored again in double.
_MARGIN = 1e-4
_RESCORED_AT_ONCE = 16_384
_POINTS_FOR_AXIS = 10_000


def unit_length(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.ascontiguousarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)


def close_pairs(
    vectors: Vectors, min_score: float, max_pairs: int, advance: Callable[[float], None]
) -> tuple[NDArray[np.int64], Doubles]:
    """Return every pair of row numbers whose cosine is at least `min_score`, best first."""
    found, scores, count = [np.empty((0, 2), np.int64)], [np.empty(0)], 0
    if len(vectors) < 2:
        return found[0], scores[0]
    # Two unit vectors are no further apart along any axis than they are in all. So once they are
    # sorted along the widest one, each need only meet those within reach after it.
    units = unit_length(vectors)
    places = units @ _widest_axis(units)
    order = np.argsort(places)
    units, places = units[order], places[order]
    floor = min_score - _MARGIN
    reach = np.sqrt(2 - 2 * floor)
    for start in range(0, len(units), _QUERIES):
        queries = units[start : start + _QUERIES]
        end = int(np.searchsorted(places, places[start + len(queries) - 1] + reach, "right"))
        for first in range(start, end, _CANDIDATES):
            pairs = _search(queries, units[first : min(first + _CANDIDATES, end)], floor)
            pairs += (start, first)
            pairs = np.sort(order[pairs[pairs[:, 0] < pairs[:, 1]]], axis=1)
            exact = _cosines(vectors, pairs)
            found.append(pairs[exact >= min_score])
            scores.append(exact[exact >= min_score])
            count += len(scores[-1])
            if count > max_pairs:
                raise InputError(
                    f"More than {max_pairs:,} pairs score at least {min_score:g}.",
                    "Compare fewer values with where= or min_rows=, or another column with "
                    "column=; raise min_score; or, given the memory, raise max_pairs.",
                )
        advance((start + len(queries)) / len(units))
    pairs, exact = np.concatenate(found), np.concatenate(scores)
    best_first = np.lexsort((pairs[:, 1], pairs[:, 0], -exact))
    return pairs[best_first], exact[best_first]


def k_means(vectors: Vectors, count: int, seed: int) -> tuple[NDArray[np.int64], Doubles]:
    """Return each vector's segment, from 1 for the largest, and its cosine to that one's centre."""
    units = unit_length(vectors)
    means = faiss.Kmeans(
        units.shape[1], count, niter=25, nredo=5, spherical=True, seed=seed,
        min_points_per_centroid=1, max_points_per_centroid=2048,
    )  # fmt: skip
    means.train(units)
    scores, nearest = means.index.search(units, 1)
    by_size = np.argsort(-np.bincount(nearest[:, 0], minlength=count), kind="stable")
    return np.argsort(by_size)[nearest[:, 0]] + 1, np.clip(scores[:, 0].astype(float), -1, 1)


def _widest_axis(units: Vectors) -> Vectors:
    sample = units[:: len(units) // _POINTS_FOR_AXIS + 1]
    return np.asarray(np.linalg.eigh(np.cov(sample.T)).eigenvectors[:, -1], np.float32)


def _search(queries: Vectors, candidates: Vectors, floor: float) -> NDArray[np.int64]:
    index = faiss.IndexFlatIP(candidates.shape[1])
    index.add(candidates)
    limits, _, hits = index.range_search(queries, floor)
    askers = np.repeat(np.arange(len(queries)), np.diff(limits.astype(np.int64)))
    return np.column_stack([askers, hits])


def _cosines(vectors: Vectors, pairs: NDArray[np.int64]) -> Doubles:
    cosines = np.empty(len(pairs))
    for start in range(0, len(pairs), _RESCORED_AT_ONCE):
        part = slice(start, start + _RESCORED_AT_ONCE)
        a, b = (vectors[side].astype(np.float64) for side in pairs[part].T)
        dot, of_a, of_b = (np.einsum("ij,ij->i", x, y) for x, y in ((a, b), (a, a), (b, b)))
        with np.errstate(invalid="ignore"):
            cosines[part] = dot / np.sqrt(of_a * of_b)
    # Rounded, so that equal vectors score exactly 1.
    return cosines.round(10)
