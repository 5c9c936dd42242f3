"""From a sample of rows to a column's outcomes, and the sources that tell them apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import ceil

import numpy as np
import scipy.sparse as sp

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.columns import Scale
from sqldi.model.prediction.sources import Coder, Rows, Source, Term, size_of
from sqldi.model.vocabulary import Vocabulary

_RESOLUTIONS = (6, 20, 128)
_OUTCOME_BUCKETS = 40
_TAIL_SHARES = 4.0 ** -np.arange(3.5, 8)
_DAY = 86_400.0
_MOST_COLUMNS, _FEWEST_COLUMNS = 24, 8
_MOST_PAIRS = 8
_MOST_TRIPLES = 4
_MOST_USES = 4
# A column with more values than this is stored only if it helps.
_FEW_CODES = 256
# A code times an outcome must fit 63 bits.
_MOST_CODES = 1 << 36
_CODES_IN_HASTE = 5000
# How many rows a source's own evidence must outweigh.
_PRIOR_ROWS = 10


def terms_of(vocabulary: Vocabulary, sample: Rows) -> list[list[Term]]:
    """Return each column's terms, from coarse to fine."""
    terms = []
    for index, (entry, cells) in enumerate(zip(vocabulary.columns, sample, strict=True)):
        if not entry.column.has_buckets:
            terms.append([Term(index, len(entry.rows) + 1)])
            continue
        positions = np.sort(cells[~np.isnan(cells)])
        # Where values are few, several resolutions give the same cuts.
        cuts = {len(c): c for c in (_cuts(positions, count) for count in _RESOLUTIONS)}
        terms.append([Term.between(index, each) for each in cuts.values()])
        if entry.column.scale in (Scale.DATE, Scale.TIMESTAMP):
            terms[-1].append(Term.between(index, np.linspace(_DAY, 6 * _DAY, 6), 7 * _DAY))
        if entry.column.scale is Scale.TIMESTAMP:
            terms[-1].append(Term.between(index, np.linspace(_DAY / 24, _DAY * 23 / 24, 23), _DAY))
    return terms


def outcomes_of(labels: Term, sample: Rows) -> Term:
    """A number's outcomes are buckets, which are finer in the tails."""
    if labels.cuts is None:
        return labels
    cells = sample[labels.column]
    tails = np.r_[_TAIL_SHARES, 1 - _TAIL_SHARES]
    return Term.between(
        labels.column, _cuts(np.sort(cells[~np.isnan(cells)]), _OUTCOME_BUCKETS, tails)
    )


def _cuts(positions: Doubles, count: int, more_shares: Sequence[float] | Doubles = ()) -> Doubles:
    """Cut sorted positions into about equal parts. A very common one does not use up the cuts."""
    values, rows = np.unique(positions, return_counts=True)
    after = np.arange(len(values) - 1)
    if len(values) > count:
        reached = np.cumsum(np.minimum(rows, 2 * len(positions) / count))
        shares = np.r_[np.arange(1, count) / count, more_shares]
        places = np.searchsorted(reached, shares * reached[-1])
        common = np.flatnonzero(rows > 2 * len(positions) / count)
        after = np.intersect1d(after, np.r_[places, common, common - 1])
    low, high = values[after], values[after + 1]
    cuts: Doubles = np.clip(low / 2 + high / 2, np.nextafter(low, high), high)
    return cuts


@dataclass(frozen=True)
class Chosen:
    # The most useful columns first, and then pairs and triples of them.
    sources: list[Source]
    # For each column, the share of the uncertainty about the target that it removes alone.
    strengths: dict[int, float]


def choose_sources(
    terms: Sequence[list[Term]], target: int, sample: Coder, breadth: float
) -> Chosen:
    """Every row of the sample has the target. Under a `breadth` of 1, there are fewer sources."""
    trial = _Trial(sample, sample.term([t for t in terms[target] if not t.period][:2][-1]))
    gains = {
        index: max(trial.gain((term,)) for term in own)
        for index, own in enumerate(terms)
        if index != target
    }
    ranked = sorted(gains, key=gains.__getitem__, reverse=True)
    best = [i for i in ranked if gains[i] > 0 or terms[i][0].size <= _FEW_CODES]
    del best[max(round(_MOST_COLUMNS * breadth), _FEWEST_COLUMNS) :]
    most_codes = _MOST_CODES if breadth == 1 else _CODES_IN_HASTE
    parts = [
        term
        for index in best
        for term in (terms[index][0], *(t for t in terms[index] if t.period))
        if not isinstance(sample.rows[index], sp.csr_array) and np.ptp(sample.term(term))
    ]
    pairs = trial.best(combinations(parts, 2), ceil(_MOST_PAIRS * breadth), most_codes)
    triples = {
        frozenset((*pair, term)): (*pair, term)
        for pair in pairs[:_MOST_TRIPLES]
        for term in parts
        if term not in pair
    }
    single: list[Source] = [(term,) for index in best for term in terms[index]]
    return Chosen(
        single + pairs + trial.best(triples.values(), round(_MOST_TRIPLES * breadth), most_codes),
        {index: gains[index] / trial.uncertainty for index in best if gains[index] > 0},
    )


class _Trial:
    """How well a source alone predicts each row of a sample from the other rows."""

    def __init__(self, sample: Coder, outcomes: Integers) -> None:
        self._sample = sample
        self._outcomes = np.unique(outcomes, return_inverse=True)[1]
        self._size = int(self._outcomes.max()) + 1
        shares = (_equals(self._outcomes, self._size) + 0.5) / len(outcomes)
        self._chances: dict[Source, Doubles] = {(): shares}
        self.uncertainty = max(-float(np.log(shares).sum()), 1.0)
        self._gains: dict[Source, float] = {}

    def gain(self, source: Source) -> float:
        if source not in self._gains:
            self._gains[source] = float(np.log(self._chance(source) / self._chances[()]).sum())
        return self._gains[source]

    def best(self, sources: Iterable[Source], count: int, most_codes: int) -> list[Source]:
        """Return those that add most to their parts, without leaning on one column too often."""
        added = {}
        for source in (each for each in sources if size_of(each) <= most_codes):
            of_parts = max(self.gain(source[:-1]), self.gain(source[-1:]), 0)
            added[source] = self.gain(source) - of_parts
            del self._chances[source]
        chosen: list[Source] = []
        uses: Counter[Term] = Counter()
        for source in sorted(added, key=added.__getitem__, reverse=True):
            is_fresh = all(uses[term] < _MOST_USES for term in source)
            if added[source] > 0 and is_fresh and len(chosen) < count:
                chosen.append(source)
                uses.update(source)
        return chosen

    def _chance(self, source: Source) -> Doubles:
        if source not in self._chances:
            found, size = self._sample.source(source), size_of(source)
            prior = self._chances[()]
            if len(source) > 1:
                prior = (self._chance(source[:-1]) + self._chance(source[-1:])) / 2
            agreeing = _equals(
                found.codes * self._size + self._outcomes[found.owners], size * self._size
            )
            chances = (agreeing + _PRIOR_ROWS * prior[found.owners]) / (
                _equals(found.codes, size) + _PRIOR_ROWS
            )
            if len(chances) > len(prior):
                chances = np.bincount(found.owners, chances) / np.bincount(found.owners)
            self._chances[source] = chances
        return self._chances[source]


def _equals(numbers: Integers, size: int) -> Integers:
    """Return how many of the others equal each number."""
    if size > 16 * len(numbers):
        numbers = np.unique(numbers, return_inverse=True)[1]
    others: Integers = np.bincount(numbers)[numbers] - 1
    return others
