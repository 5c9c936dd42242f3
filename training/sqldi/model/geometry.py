"""Finding all close pairs among a column's vectors, with faiss."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import faiss
import numpy as np
from numpy.typing import NDArray

from sqldi.errors import InputError
from sqldi.model.arrays import Doubles, Vectors
from sqldi.spelling import option
from sqldi.threads import map_in_order

# Pairs are searched in blocks of this shape. If all in a block are close, they take some 200 MB.
_QUERIES, _CANDIDATES = 4096, 1024
# A sketch is a vector's first coordinates, and the length of the rest.
_SKETCHED_AXES = 31
# If the sketches let more pairs through, a search of the whole vectors beats scoring each pair.
_MOST_SKETCHED_PAIRS = 30_000
# The search reaches this far below min_score, to allow for faiss's single precision. The pairs
# that it finds are scored again in double precision.
_MARGIN = 1e-4
_RESCORED_AT_ONCE = 16_384
_POINTS_FOR_AXES = 10_000

# Groups lie this far apart on the first axis, so that no block of the search needs to span two.
_GROUP_SPACING = 5.0

_Scored: TypeAlias = tuple[NDArray[np.int64], Doubles]


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """faiss's own threads spin between these small steps, which is slow on a busy machine."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)


def unit_length(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.ascontiguousarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)


def close_pairs(
    vectors: Vectors,
    groups: NDArray[np.int64],
    min_score: float,
    max_pairs: int,
    advance: Callable[[float], None],
    threads: int = 1,
) -> _Scored:
    """Return every pair of rows in one group whose cosine is at least `min_score`, best first."""
    found, scores, count = [np.empty((0, 2), np.int64)], [np.empty(0)], 0
    if len(vectors) < 2:
        return found[0], scores[0]
    if (equal := _equal_pairs(vectors, groups)) > max_pairs:
        raise InputError(
            f"{equal:,} pairs have the same labels and buckets, and max_pairs is {max_pairs:,}.",
            _narrowing_hint(),
        )
    search = _PairSearch(vectors, groups, min_score)
    blocks = search.blocks()
    answers = map_in_order(search.pairs_in, blocks, threads)
    for done, (pairs, exact) in enumerate(answers, 1):
        found.append(pairs)
        scores.append(exact)
        count += len(exact)
        if count > max_pairs:
            raise InputError(
                f"More than {max_pairs:,} pairs score at least {min_score:g}.",
                f"Raise min_score. {_narrowing_hint()}",
            )
        advance(done / len(blocks))
    pairs, exact = np.concatenate(found), np.concatenate(scores)
    best_first = np.lexsort((pairs[:, 1], pairs[:, 0], -exact))
    return pairs[best_first], exact[best_first]


class _PairSearch:
    """Skips pairs that are far apart on the first axis or in their sketches. It misses none."""

    def __init__(self, vectors: Vectors, groups: NDArray[np.int64], min_score: float) -> None:
        self._vectors, self._groups, self._min_score = vectors, groups, min_score
        self._floor = min_score - _MARGIN
        turned = _on_principal_axes(unit_length(vectors))
        places = turned[:, 0] + _GROUP_SPACING * groups
        self._order = np.argsort(places)
        self._places = places[self._order]
        self._units = turned[self._order]
        # By Cauchy-Schwarz, the product of two sketches is at least that of their vectors.
        rest = np.linalg.norm(self._units[:, _SKETCHED_AXES:], axis=1)
        self._sketches = np.column_stack([self._units[:, :_SKETCHED_AXES], rest])

    def blocks(self) -> list[tuple[slice, slice]]:
        """Pair each run of vectors with those that are near enough on the first axis to match."""
        places, reach = self._places, np.sqrt(2 - 2 * self._floor)
        blocks = []
        for start in range(0, len(places), _QUERIES):
            queries = slice(start, start + _QUERIES)
            end = int(np.searchsorted(places, places[queries][-1] + reach, "right"))
            blocks += [(queries, slice(n, n + _CANDIDATES)) for n in range(start, end, _CANDIDATES)]
        return blocks

    def pairs_in(self, block: tuple[slice, slice]) -> _Scored:
        queries, candidates = block
        pairs = _search(self._sketches[queries], self._sketches[candidates], self._floor)
        if len(pairs) > _MOST_SKETCHED_PAIRS:
            pairs = _search(self._units[queries], self._units[candidates], self._floor)
        pairs += (queries.start, candidates.start)
        pairs = np.sort(self._order[pairs[pairs[:, 0] < pairs[:, 1]]], axis=1)
        pairs = pairs[self._groups[pairs[:, 0]] == self._groups[pairs[:, 1]]]
        exact = _cosines(self._vectors, pairs)
        return pairs[exact >= self._min_score], exact[exact >= self._min_score]


def _narrowing_hint() -> str:
    return (
        "Name the columns that must be exactly equal, such as an amount and a date, with "
        f"{option('same')}; compare fewer values with {option('where')}, or another column's with "
        f"{option('column')}; or give a higher {option('max_pairs')}."
    )


def _equal_pairs(vectors: Vectors, groups: NDArray[np.int64]) -> int:
    """Count the pairs of identical vectors, to refuse a hopeless search before it starts."""
    copies = Counter(zip(groups.tolist(), map(hash, map(bytes, vectors)), strict=True))
    return sum(count * (count - 1) // 2 for count in copies.values())


def _on_principal_axes(units: Vectors) -> Vectors:
    """Rotate, which changes no cosine, so that the first coordinates vary the most."""
    sample = units[:: len(units) // _POINTS_FOR_AXES + 1]
    axes = np.linalg.eigh(np.cov(sample.T)).eigenvectors[:, ::-1]
    return np.asarray(units @ axes.astype(np.float32))


@_on_one_thread()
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
