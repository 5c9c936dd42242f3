"""How well some clusters and best matches agree with the truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.quality.source import Array


@dataclass(frozen=True)
class Found:
    clusters: Array
    # The number of each row's best match, or -1.
    best: Array


@dataclass(frozen=True)
class Lists:
    """The rows of one list or of two. Those of one `entity` are the same thing."""

    cells: pd.DataFrame
    is_second: Array
    entity: Array

    @property
    def is_matched(self) -> Array:
        return _is_repeated(self.entity)

    def recall_at_one(self, found: Found) -> float:
        is_true = (found.best >= 0) & (self.entity[found.best] == self.entity)
        return float(is_true[self.is_matched].mean())

    def f1(self, found: Found) -> float:
        return pairs_f1(self.entity, found.clusters, self.is_second)

    def share_matched(self, found: Found) -> float:
        return float(_is_repeated(found.clusters).mean())


def pairs_f1(entity: Array, clusters: Array, is_second: Array) -> float:
    """F1 over the pairs inside clusters. Where there are two lists, only pairs across count."""

    def pairs(groups: Array) -> int:
        numbers = pd.factorize(groups)[0]
        sizes, seconds = np.bincount(numbers), np.bincount(numbers, is_second)
        return int((sizes - seconds) @ seconds if is_second.any() else sizes @ (sizes - 1) / 2)

    both = entity.astype(np.int64) * len(clusters) + pd.factorize(clusters)[0]
    return 2 * pairs(both) / (pairs(entity) + pairs(clusters))


def _is_repeated(numbers: Array) -> Array:
    return np.asarray(pd.Series(numbers).duplicated(keep=False))
