"""The candidate pairs, with all that has been measured about them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from sqldi.model.arrays import Doubles, Integers, Vectors

_MOST_EXAMPLES = 100_000
_PAIRS_AT_ONCE = 50_000
# A person's decision counts for this many guessed examples.
_DECISION_WEIGHT = 20


@dataclass(frozen=True)
class RowPairs:
    rows: int
    # The number of all pairs, also of the rows that are equal to these.
    possible: float
    # With two lists, which rows are of the second.
    sides: NDArray[np.bool_] | None
    # Two lines: each pair's rows. A row that stands for several equal ones is paired with itself.
    ends: NDArray[np.int32]
    # How many candidates each row has asked for.
    candidates: int
    # The similarity of the whole rows' spelling.
    spelling: Vectors
    # Columns by pairs. A similarity is 0 where a cell is blank.
    similarities: NDArray[np.float16]
    levels: NDArray[np.uint8]
    random_levels: NDArray[np.uint8]
    # Columns by rows: the log of one over the share of rows with the same value.
    rarities: Vectors
    # The share of what both rows say that is the same.
    agreement: Vectors
    # Whether they have too little in common to be compared.
    is_thin: NDArray[np.bool_]
    # 1 or 0 where a person has decided, and else NaN.
    decisions: Vectors
    # The similarity of the rows' embeddings, if there are any.
    usage: Vectors | None

    @cached_property
    def _ranked(self) -> tuple[NDArray[np.uint8], Vectors]:
        return self.ranked(self.spelling, self.candidates)

    @property
    def ranks(self) -> NDArray[np.uint8]:
        return self._ranked[0]

    @cached_property
    def standing(self) -> Vectors:
        """How far a pair's spelling is above that of its rows' more distant candidates."""
        return self._above(slice(self.candidates // 2, self.candidates * 9 // 10))

    @cached_property
    def lead(self) -> Vectors:
        """The same for their nearest."""
        return self._above(slice(3))

    def _above(self, ranks: slice) -> Vectors:
        crowds = self._ranked[1][:, ranks].mean(axis=1)
        above: Vectors = self.spelling - crowds[self.ends].mean(axis=0)
        return above

    def ranked(
        self, scores: Vectors | Doubles, count: int, least: float = 0
    ) -> tuple[NDArray[np.uint8], Vectors]:
        """Return each pair's rank at both ends, and each row's `count` best scores."""
        order = np.argsort(-scores, kind="stable").astype(np.int32)
        # Sorting by row and then by place in that order gives each row's pairs, best first.
        keys = self.ends.T[order].ravel().astype(np.int64) << 32
        keys |= np.arange(len(keys), dtype=np.int32)
        keys.sort()
        rows, places = (keys >> 32).astype(np.int32), keys.astype(np.int32)
        del keys
        ranks = np.arange(len(rows), dtype=np.int32)
        ranks -= np.searchsorted(rows, np.arange(self.rows, dtype=np.int32)).astype(np.int32)[rows]
        pairs, is_kept = order[places // 2], ranks < count
        by_pair = np.empty(self.ends.shape, np.uint8)
        by_pair[places % 2, pairs] = np.minimum(ranks, 255)
        best = np.full((self.rows, count), least, np.float32)
        best[rows[is_kept], ranks[is_kept]] = scores[pairs[is_kept]]
        return by_pair, best

    def decided(self, guesses: NDArray[np.generic]) -> Doubles:
        decided = guesses.astype(np.float64)
        np.copyto(decided, self.decisions, where=~np.isnan(self.decisions))
        return decided

    def features(self, by_column: NDArray[np.float16]) -> list[NDArray[np.generic]]:
        whole = [self.spelling, self.standing, self.agreement]
        usage = [] if self.usage is None else [self.usage]
        return [*whole, *usage, *by_column, *self.similarities, *(self.levels == 0)]


def learned_odds(
    features: list[NDArray[np.generic]],
    examples: Doubles,
    decisions: Vectors | None = None,
    freedom: float = 0.1,
) -> Doubles:
    """Return the log odds of a logistic regression. An example is 1 or 0, and others NaN."""

    def lines(chosen: Integers | slice) -> Doubles:
        return np.column_stack([feature[chosen].astype(np.float64) for feature in features])

    chosen, weights = np.flatnonzero(~np.isnan(examples)), np.ones(len(examples), np.float32)
    if decisions is not None:
        weights[~np.isnan(decisions)] = _DECISION_WEIGHT
    if len(chosen) > _MOST_EXAMPLES:
        draws = np.random.default_rng(0).random(len(chosen))
        # The rarer kind is thinned less, and weighs less in return.
        kinds = examples[chosen].astype(np.intp)
        shares = np.minimum(_MOST_EXAMPLES / 2 / np.bincount(kinds)[kinds] * weights[chosen], 1)
        weights[chosen] *= shares.min() / shares
        chosen = chosen[draws < shares]
    known = lines(chosen)
    centre, scale = known.mean(axis=0), known.std(axis=0) + 1e-6
    model = LogisticRegression(C=freedom, max_iter=300)
    model.fit((known - centre) / scale, examples[chosen], weights[chosen])
    pieces = (
        lines(slice(at, at + _PAIRS_AT_ONCE)) for at in range(0, len(examples), _PAIRS_AT_ONCE)
    )
    return np.concatenate([model.decision_function((each - centre) / scale) for each in pieces])
