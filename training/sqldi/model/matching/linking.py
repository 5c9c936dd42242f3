"""The chance of a link between two lists, where a row usually has one partner or none.

Two shops describe a product so differently that no column need agree. What tells is that two rows
are each other's best by a margin that the runners-up do not have.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sqldi.model.arrays import Doubles, Vectors
from sqldi.model.matching.comparing import Level
from sqldi.model.matching.evidence import MatchEvidence
from sqldi.model.matching.pairs import RowPairs, learned_odds

# With fewer pairs than this, nothing can be learned about margins.
_LEAST_EXAMPLES = 20
_LEARNED_SHARE = 0.8
_LEAST_UNMATCHED = 0.05
_UNMATCHED_EXPONENT = 0.35


@dataclass(frozen=True)
class _Contest:
    is_mutual: NDArray[np.bool_]
    ranks: NDArray[np.uint8]
    # Over the better of both rows' runners-up, and over their mean.
    margins: tuple[Vectors, Vectors]

    @classmethod
    def of(cls, pairs: RowPairs, scores: Vectors | Doubles) -> "_Contest":
        ranks, best = pairs.ranked(scores, 2, float(scores.min()))
        others = best[:, 1][pairs.ends]
        margins = (scores - others.max(axis=0), scores - others.mean(axis=0))
        return cls((ranks == 0).all(axis=0), ranks, margins)


def link(pairs: RowPairs, evidence: MatchEvidence) -> tuple[Doubles, Doubles]:
    """Return each pair's chance, and a score that orders a row's candidates."""
    absolute = expit(evidence.odds.astype(np.float64))
    scores = _scores(pairs, evidence)
    best = _Contest.of(pairs, scores)
    runners_up = _Contest.of(pairs, np.where(best.is_mutual, scores.min() - 1, scores))
    is_decoy = runners_up.is_mutual & ~best.is_mutual
    is_sure = evidence.odds > 2
    # Where the lists have duplicates of their own, a runner-up is as good a match as the best.
    has_duplicates = np.sum(is_sure & ~best.is_mutual) > np.sum(is_sure & best.is_mutual) / 2
    # Otherwise a beaten pair is a link only if it differs by no more than one slip.
    is_twin = (
        np.where(pairs.levels == Level.MISSING, 0, np.uint8(Level.EQUAL) - pairs.levels).sum(axis=0)
        <= 1
    )
    is_beaten = ~(best.is_mutual | is_twin | has_duplicates)
    chances = np.where(is_beaten, absolute * expit(2 * best.margins[0] - 0.5), absolute)
    if has_duplicates or min(best.is_mutual.sum(), is_decoy.sum()) < _LEAST_EXAMPLES:
        return chances, scores

    def described(contest: _Contest, chosen: NDArray[np.bool_]) -> Doubles:
        own = (pairs.spelling, pairs.agreement, pairs.standing, evidence.naive.clip(-15, 15))
        return np.array([feature[chosen] for feature in (*own, *contest.margins)])

    features = np.hstack([described(best, best.is_mutual), described(runners_up, is_decoy)])
    is_best = np.arange(features.shape[1]) < best.is_mutual.sum()
    decoys_per_best = np.exp(-learned_odds(list(features), is_best * 1.0, freedom=1)[is_best])
    chances[best.is_mutual] = _explained(pairs, decoys_per_best)
    chances = np.minimum(chances, np.where(best.is_mutual, _credible(pairs, evidence, chances), 1))
    return np.where(pairs.is_thin, np.minimum(chances, absolute), chances), scores


def _scores(pairs: RowPairs, evidence: MatchEvidence) -> Doubles:
    """Learn from the clear leaders which columns matter."""
    lead = pairs.lead.astype(np.float64)
    contest = _Contest.of(pairs, lead)
    is_yes = contest.is_mutual & (lead > np.quantile(lead[contest.is_mutual], 0.25))
    is_no = (
        (contest.ranks.max(axis=0) >= 2) & (contest.ranks.min(axis=0) != 1) & (evidence.odds < 0)
    )
    examples = pairs.decided(np.select([is_yes, is_no], [1, 0], np.nan))
    scores = lead / (lead.std() + 1e-6)
    if min(np.sum(examples == 0), np.sum(examples == 1)) >= _LEAST_EXAMPLES:
        odds = learned_odds([lead, *pairs.features(evidence.by_column)], examples, pairs.decisions)
        scores += _LEARNED_SHARE * (odds / (odds.std() + 1e-6) - scores)
    return np.asarray(np.where(pairs.decisions == 0, scores.min(), scores))


def _explained(pairs: RowPairs, decoys_per_best: Doubles) -> Doubles:
    """Rows without a partner make best pairs that look like the decoys. The rest are links."""
    assert pairs.sides is not None
    sizes, unmatched = np.array([pairs.sides.sum(), (~pairs.sides).sum()]), 1.0
    for _ in range(20):
        chances: Doubles = np.clip(1 - unmatched * decoys_per_best, 0, 1)
        unmatched = max(np.prod(1 - chances.sum() / sizes), _LEAST_UNMATCHED) ** _UNMATCHED_EXPONENT
    return chances


def _credible(pairs: RowPairs, evidence: MatchEvidence, chances: Doubles) -> Doubles:
    """A best of many also beats its runner-up by chance, so a margin alone is not enough.

    The columns must not speak against the pair, or its spelling must stand out. Where margins find
    many links that the columns miss, the lists are written too differently for those to count.
    """
    assert pairs.sides is not None
    smaller = min(pairs.sides.sum(), (~pairs.sides).sum())
    missed = np.sum((chances > 0.9) & (evidence.naive < 0)) / smaller
    benefit = 3 + 50 * max(missed - 0.15, 0)
    credible: Doubles = expit(np.maximum(evidence.naive + benefit, 30 * (pairs.standing - 0.27)))
    return credible
