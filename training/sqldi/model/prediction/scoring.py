"""The chance of each outcome in a row: a softmax over weighted votes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.prediction.regression import Regression
from sqldi.model.prediction.sources import Coder, Source, Term, row_count
from sqldi.model.prediction.votes import MOST_VOTES, NEW, Votes

# Each source votes at these levels: how many rows it takes to count, and for a number, how many
# buckets on either side share a vote.
LABEL_LEVELS = ((1, 0), (10, 0), (100, 0))
NUMBER_LEVELS = ((3, 0), (3, 2), (30, 6))
# Before the sources' features come those of an outcome's share, and of NEW or the regression.
OWN_FEATURES = 2


@dataclass(frozen=True)
class Candidates:
    """The outcomes that have votes in some rows. Each row's lie together."""

    owners: Integers
    # -1 stands for all the outcomes that a row does not list.
    outcomes: Integers
    shares: Doubles
    features: NDArray[np.float32]

    @cached_property
    def starts(self) -> Integers:
        return np.flatnonzero(np.diff(self.owners, prepend=-1))

    def logits(self, weights: Doubles, folds: Integers | None = None) -> NDArray[np.float32]:
        """With `folds`, there is a line of weights for each fold."""
        logits: NDArray[np.float32] = weights.astype(np.float32) @ self.features
        return logits if folds is None else logits[folds[self.owners], np.arange(len(self.owners))]

    def chances(self, logits: NDArray[np.float32]) -> Doubles:
        chances = self.shares * np.exp(
            logits - np.maximum.reduceat(logits, self.starts)[self.owners], dtype=np.float64
        )
        normal: Doubles = chances / np.add.reduceat(chances, self.starts)[self.owners]
        return normal


@dataclass(frozen=True)
class Counts:
    """All that has been counted for one predicted column."""

    target: Term
    # Of each outcome. For labels, NEW has those of all the labels with one row.
    rows: Integers
    sources: list[Source]
    votes: list[Votes]
    regression: Regression | None

    @property
    def is_number(self) -> bool:
        return self.target.cuts is not None

    @cached_property
    def shares(self) -> Doubles:
        """Each outcome has a row less, so that a counted row's own outcome is no likelier."""
        shares: Doubles = np.maximum(self.rows - 1, 0.5) / self.rows[1:].sum()
        return shares

    @property
    def levels(self) -> tuple[tuple[int, int], ...]:
        return NUMBER_LEVELS if self.is_number else LABEL_LEVELS

    @property
    def feature_count(self) -> int:
        return OWN_FEATURES + len(self.sources) * len(self.levels)

    def candidates(self, coder: Coder, own: Integers) -> Candidates:
        """`own` is the outcome that each row was counted with, or -1 if it was not counted."""
        return self._buckets(coder, own) if self.is_number else self._labels(coder, own)

    def _labels(self, coder: Coder, own: Integers) -> Candidates:
        count, size = row_count(coder.rows), self.target.size
        is_single = (own > 0) & (self.rows[own] == 1)

        def is_own(owners: Integers, outcomes: Integers) -> NDArray[np.bool_]:
            return np.asarray(np.where(outcomes == NEW, is_single[owners], outcomes == own[owners]))

        listed = []
        for source, votes in zip(self.sources, self.votes, strict=True):
            found = coder.source(source)
            whose, outcomes, rows = votes.listed(found.codes)
            owners, weights = found.owners[whose], np.broadcast_to(found.weights, len(found.codes))
            listed.append(
                (owners * (size + 1) + outcomes, rows - is_own(owners, outcomes), weights[whose])
            )
        lines = np.arange(count) * (size + 1)
        is_dense = size <= MOST_VOTES
        if is_dense:
            keys = (lines[:, None] + np.arange(size)).ravel()
        else:
            keys = np.unique(
                np.concatenate(
                    [lines, lines + size, lines + np.maximum(own, 0), *(k for k, _, _ in listed)]
                )
            )
        owners, outcomes = np.divmod(keys, size + 1)
        outcomes[outcomes == size] = -1
        shares = self.shares[outcomes]
        features = np.zeros((self.feature_count, len(keys)), np.float32)
        features[1] = outcomes == NEW
        if is_dense:
            features[0] = np.log(shares)
        else:
            shares[outcomes < 0] = 0
            shares[outcomes < 0] = np.maximum(
                self.shares.sum() - np.bincount(owners, shares), 1e-12
            )
        line = OWN_FEATURES
        for wanted, rows, weights in listed:
            places = wanted - wanted // (size + 1) if is_dense else np.searchsorted(keys, wanted)
            lifts = (rows / shares[places]).astype(np.float32)
            for strength, _ in LABEL_LEVELS:
                features[line] = np.bincount(
                    places, weights * np.log1p(lifts / strength), len(keys)
                )
                line += 1
        return Candidates(owners, outcomes, shares, features)

    def _buckets(self, coder: Coder, own: Integers) -> Candidates:
        assert self.regression is not None
        assert self.target.cuts is not None
        count, size = row_count(coder.rows), self.target.size - 1
        shares = self.shares[1:].astype(np.float32)
        features = np.zeros((self.feature_count, count, size), np.float32)
        features[0] = np.log(shares)
        errors = (
            self.target.cuts - self.regression.estimates(self.sources, coder)[:, None]
        ) / self.regression.spread
        errors = np.clip(errors, -1e9, 1e9)
        # Student's distribution with two degrees of freedom, whose tails forgive a wild estimate.
        below = errors / (2 * np.hypot(np.sqrt(2), errors))
        features[1] = np.log(np.maximum(np.diff(below, prepend=-0.5, append=0.5), 1e-9) / shares)
        bands = [
            np.abs(np.subtract.outer(*[np.arange(size)] * 2)) <= reach for _, reach in NUMBER_LEVELS
        ]
        bands = [band.astype(np.float32) for band in bands]
        divisors = [s * shares @ band for (s, _), band in zip(NUMBER_LEVELS, bands, strict=True)]
        line = OWN_FEATURES
        for source, votes in zip(self.sources, self.votes, strict=True):
            found = coder.source(source)
            whose, outcomes, rows = votes.listed(found.codes)
            table = np.zeros((len(found.codes), size), np.float32)
            table[whose, outcomes - 1] = rows - (outcomes == own[found.owners[whose]])
            for band, divisor in zip(bands, divisors, strict=True):
                if isinstance(found.weights, float):
                    np.log1p(table @ band / divisor, out=features[line])
                else:
                    terms = found.weights[:, None] * np.log1p(table @ band / divisor)
                    features[line] = np.add.reduceat(
                        terms, np.searchsorted(found.owners, np.arange(count))
                    )
                line += 1
        owners, outcomes = np.divmod(np.arange(count * size), size)
        return Candidates(
            owners, outcomes + 1, self.shares[outcomes + 1], features.reshape(len(features), -1)
        )
