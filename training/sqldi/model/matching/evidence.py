"""How likely a pair is to be one thing written twice, on an absolute scale.

This is Fellegi and Sunter's model: each column's agreement is so many times likelier for a match
than for other rows. Columns that depend on each other would count twice in it, so a pair must also
stand out from its rows' other candidates, and agree in most of what its rows say.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sqldi.model.arrays import Doubles, Vectors
from sqldi.model.matching.comparing import Level
from sqldi.model.matching.pairs import RowPairs, learned_odds

# How a match agrees in a column, from DIFFERENT to EQUAL, until the table says otherwise.
_USUAL_LEVELS = np.array([0.08, 0.03, 0.04, 0.07, 0.13, 0.65])
_PRIOR_PAIRS, _PRIOR_SHARE = 10, 0.15
_ROUNDS = 5
# A row's candidates from this rank on show what is usual among rows like it.
_CROWD_RANK = 5
_LEAST_EXAMPLES = 20


@dataclass(frozen=True)
class MatchEvidence:
    # For each column and pair, the log of how much likelier its agreement is for a match.
    by_column: NDArray[np.float16]
    # Log odds: by the columns alone, and with all doubts.
    naive: Vectors
    odds: Vectors


def weigh(pairs: RowPairs) -> MatchEvidence:
    """Estimate the matches and their levels in turn. There may be none."""
    model = _Mixture(pairs)
    is_best = (pairs.ranks == 0).all(axis=0)
    chances = pairs.decided(is_best & (pairs.standing > 0.3) & (pairs.agreement > 0.7))
    # The doubts fade where most rows turn out to have a duplicate.
    trust = 0.0
    for _ in range(_ROUNDS):
        found = model.evidence(chances, trust)
        chances = pairs.decided(expit(found.odds))
        if pairs.sides is not None:
            chances *= (pairs.ranks == 0).any(axis=0)
        partners = np.bincount(pairs.ends[:, found.odds > 0].ravel(), minlength=pairs.rows)
        trust = float(np.mean(partners > 0) * max(np.mean(partners > 1), np.mean(partners > 0) / 2))

    examples = pairs.decided(np.select([found.odds > 1, found.odds < -6], [1, 0], np.nan))
    if (
        pairs.sides is not None
        or min(np.sum(examples == 0), np.sum(examples == 1)) < _LEAST_EXAMPLES
    ):
        return found
    learned = learned_odds(pairs.features(found.by_column), examples, pairs.decisions)
    share = max(trust, min(np.isfinite(pairs.decisions).sum() / _LEAST_EXAMPLES, 1) / 2)
    odds = np.where(pairs.is_thin, found.odds, (1 - share) * found.odds + share * learned)
    return MatchEvidence(found.by_column, found.naive, odds)


class _Mixture:
    def __init__(self, pairs: RowPairs) -> None:
        self._pairs = pairs

    @cached_property
    def _in_crowds(self) -> Vectors:
        """The log of the chance of each pair's levels among its rows' more distant candidates."""
        pairs, total = self._pairs, np.zeros(self._pairs.ends.shape[1], np.float32)
        in_crowd = pairs.ranks >= _CROWD_RANK
        for levels in pairs.levels:
            cells = pairs.ends * np.int32(len(Level)) + levels
            counts = np.bincount(cells[in_crowd], minlength=pairs.rows * len(Level))
            counts = counts.reshape(-1, len(Level))[:, 1:]
            smoothed = counts + _PRIOR_PAIRS * _shares(counts.sum(axis=0) + 0.5)
            chances = np.c_[np.ones(pairs.rows), smoothed / smoothed.sum(axis=1, keepdims=True)]
            total += np.log(chances.astype(np.float32).ravel()[cells].mean(axis=0))
        return total

    def evidence(self, chances: Doubles, trust: float) -> MatchEvidence:
        pairs, matches = self._pairs, chances.sum() + 0.5
        by_column = np.zeros(pairs.levels.shape, np.float16)
        # The prior grows with the matches, or a level that was missed at first would stay out.
        prior = (_PRIOR_PAIRS + _PRIOR_SHARE * matches) * _USUAL_LEVELS
        among_crowds = math.log(matches / len(chances)) - self._in_crowds
        for column, levels in enumerate(pairs.levels):
            of_matches = _level_shares(levels, chances, prior)
            of_others = _level_shares(pairs.random_levels[column], None, 0.5)
            weights = np.r_[0, np.maximum.accumulate(np.log(of_matches / of_others))]
            by_column[column] = weights[levels]
            # An equal value says as much as it is rare.
            equal = np.flatnonzero(levels == Level.EQUAL)
            rarities = pairs.rarities[column, pairs.ends[0, equal]]
            by_rarity = np.log(of_matches[-1]) + rarities
            if pairs.sides is None:
                # A value that no third row has says no less than a close one.
                as_close = weights[Level.CLOSE] + rarities - pairs.rarities[column].max()
                by_rarity = np.maximum(by_rarity, as_close)
            by_column[column, equal] = np.maximum(by_rarity, min(weights[Level.CLOSE], 0))
            among_crowds += np.log(np.r_[1, of_matches])[levels]
        naive = by_column.sum(axis=0, dtype=np.float32) + math.log(matches / pairs.possible)
        # A crowd that shares one column each says little about a pair that shares them all.
        among_crowds += 30 * np.minimum(pairs.standing - 0.25, pairs.agreement - 0.8).clip(0)
        odds = np.minimum(naive, among_crowds - 1 + 6 * trust)
        odds = np.minimum(odds, 15 * (pairs.agreement - 0.65 + 0.25 * trust))
        odds = np.minimum(odds, 25 * (pairs.standing - 0.2 + 0.2 * trust))
        # An exact copy need not stand out, however many rows are nearly the same.
        odds = np.where(
            pairs.ends[0] == pairs.ends[1], np.minimum(naive, np.maximum(odds, 1)), odds
        )
        return MatchEvidence(by_column, naive, np.where(pairs.is_thin, np.minimum(odds, -2), odds))


def _level_shares(
    levels: NDArray[np.uint8], weights: Doubles | None, prior: Doubles | float
) -> Doubles:
    return _shares(np.bincount(levels, weights, len(Level))[1:] + prior)


def _shares(counts: NDArray[np.floating[Any]]) -> Doubles:
    return np.asarray(counts / counts.sum(), np.float64)
