"""From likely pairs to clusters, without letting one wrong pair chain two of them."""

from collections import defaultdict

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from sqldi.model.arrays import Doubles, Integers

# Two clusters join if the pairs between them have this mean probability.
_LEAST_SUPPORT = 0.27


def components(rows: int, first: Integers, second: Integers) -> Integers:
    links = sp.coo_array((np.ones(len(first), bool), (first, second)), shape=(rows, rows))
    labels: Integers = connected_components(links, directed=False)[1].astype(np.int64)
    return labels


def cluster(
    together: Integers,
    pairs: tuple[Integers, Integers],
    chances: Doubles,
    threshold: float,
    apart: tuple[Integers, Integers],
    sides: NDArray[np.bool_] | None,
    *,
    one_to_one: bool,
) -> Integers:
    """Join the groups that `together` gives the rows, by the likeliest pairs first."""
    first, second = together[pairs[0]], together[pairs[1]]
    is_likely = (chances >= threshold) & (first != second)
    count = int(together.max()) + 1
    reach = components(count, first[is_likely], second[is_likely])
    # Rows of one list are not compared with each other, so they are counted apart.
    sizes = np.column_stack(
        [
            np.bincount(together, side, count)
            for side in ([None] if sides is None else [sides, ~sides])
        ]
    ).tolist()

    support: defaultdict[int, dict[int, float]] = defaultdict(dict)
    inside = np.flatnonzero((reach[first] == reach[second]) & (first != second))
    barred = together[apart[0]], together[apart[1]], np.full(len(apart[0]), -np.inf)
    for some in ((first[inside], second[inside], chances[inside]), barred):
        for a, b, chance in zip(*(each.tolist() for each in some), strict=True):
            support[a][b] = support[b][a] = support[a].get(b, 0) + chance

    leaders = list(range(count))

    def leader_of(group: int) -> int:
        while leaders[group] != group:
            leaders[group] = leaders[leaders[group]]
            group = leaders[group]
        return group

    order = np.flatnonzero(is_likely)[np.argsort(-chances[is_likely], kind="stable")]
    for x, y in zip(first[order].tolist(), second[order].tolist(), strict=True):
        a, b = sorted((leader_of(x), leader_of(y)), key=lambda group: len(support[group]))
        if a == b:
            continue
        joined = [p + q for p, q in zip(sizes[a], sizes[b], strict=True)]
        compared = sum(p * q for p, q in zip(sizes[a], reversed(sizes[b]), strict=True))
        if (one_to_one and max(joined) > 1) or support[a][b] < min(
            _LEAST_SUPPORT, threshold
        ) * compared:
            continue
        leaders[a], sizes[b] = b, joined
        for other, total in support.pop(a).items():
            del support[other][a]
            if other != b:
                support[b][other] = support[other][b] = support[b].get(other, 0) + total
    return np.array([leader_of(group) for group in range(count)])[together]
