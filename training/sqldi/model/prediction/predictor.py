"""One predicted column: from a sample to what is counted, and from the counts to a predictor."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.prediction import evaluation
from sqldi.model.prediction.choosing import choose_sources, outcomes_of
from sqldi.model.prediction.fitting import fit_weights
from sqldi.model.prediction.regression import fit_regression, held
from sqldi.model.prediction.scoring import Candidates, Counts
from sqldi.model.prediction.sources import (
    MISSING,
    Coder,
    Rows,
    Source,
    Term,
    row_count,
    size_of,
    take,
)
from sqldi.model.prediction.votes import NEW, PairCounts

_ROWS_TO_CHOOSE_FROM = 20_000
_THOROUGH_TARGETS = 2
_THOROUGH_CELLS = 1_000_000
_TRIAL_ROWS = 20
_LEAST_FITTED_ROWS = 200


@dataclass(frozen=True)
class TargetPlan:
    outcomes: Term
    sources: list[Source]
    strengths: dict[int, float]


@dataclass(frozen=True)
class Effort:
    """Both are 1 if few columns are predicted, and less for many."""

    # Scales the samples that are fitted to.
    depth: float
    # Scales the number of sources, which are counted in every row.
    breadth: float

    @classmethod
    def of(cls, targets: int, rows: int) -> "Effort":
        depth = min(_THOROUGH_TARGETS / targets, 1) ** 0.5
        return cls(depth, max(min(_THOROUGH_CELLS / (targets * rows), 1) ** 0.5, depth))


def plan_target(terms: list[list[Term]], column: int, sample: Rows, effort: Effort) -> TargetPlan:
    """Every row of the sample has the column."""
    rows = Coder(take(sample, slice(int(_ROWS_TO_CHOOSE_FROM * effort.depth))))
    chosen = choose_sources(terms, column, rows, effort.breadth)
    return TargetPlan(outcomes_of(terms[column][0], sample), chosen.sources, chosen.strengths)


class TargetCounts:
    """The total of the pass that counts for some targets."""

    def __init__(self, targets: list[TargetPlan], _partition: int) -> None:
        self._targets = list(targets)
        self._rows = [np.zeros(target.outcomes.size, np.int64) for target in targets]
        self._pairs = [
            [PairCounts(size_of(source), target.outcomes.size) for source in target.sources]
            for target in targets
        ]

    def add(self, rows: Rows) -> None:
        coder = Coder(rows)
        for target, totals, pairs in zip(self._targets, self._rows, self._pairs, strict=True):
            outcomes = coder.term(target.outcomes)
            totals[:] += np.bincount(outcomes, minlength=len(totals))
            for source, counts in zip(target.sources, pairs, strict=True):
                found = coder.source(source)
                owned = outcomes if len(found.codes) == len(outcomes) else outcomes[found.owners]
                counts.add(found.codes, owned)

    def merge(self, other: Self) -> None:
        for index, pairs in enumerate(self._pairs):
            self._rows[index] += other._rows[index]
            for own, theirs in zip(pairs, other._pairs[index], strict=True):
                own.merge(theirs)

    def pop(self, sample: Coder) -> Counts:
        """Give up the first target's counts. The sample is of its rows."""
        target, rows, pairs = self._targets.pop(0), self._rows.pop(0), self._pairs.pop(0)
        rows[MISSING] = 0
        is_single, regression = None, None
        if target.outcomes.cuts is None:
            is_single = (rows == 1).astype(np.int64)
            rows[NEW] = is_single.sum()
        else:
            regression = fit_regression(target.sources, sample, target.outcomes.column)
        votes = [counts.votes(is_single) for counts in pairs]
        return Counts(target.outcomes, rows, target.sources, votes, regression)


@dataclass(frozen=True)
class Predictor:
    counts: Counts
    # A line for each fold.
    weights: Doubles
    evaluation: dict[str, object]
    # For a number: the mean of each outcome, and the regression's share of the expected value.
    centres: Doubles | None = None
    blend: float | None = None


def fit(counts: Counts, sample: Coder, most_cells: int) -> Predictor:
    few = Coder(take(sample.rows, slice(_TRIAL_ROWS)))
    cells = counts.candidates(few, few.term(counts.target)).features.size
    affordable = most_cells * row_count(few.rows) // cells
    fitted = Coder(take(sample.rows, slice(max(affordable, _LEAST_FITTED_ROWS))))
    own, folds = fitted.term(counts.target), fitted.folds(counts.sources)
    candidates = counts.candidates(fitted, own)
    seen = own if counts.is_number else np.where(counts.rows[own] == 1, NEW, own)
    observed = np.flatnonzero(candidates.outcomes == seen[candidates.owners])
    weights = fit_weights(candidates, observed, folds)
    chances = candidates.chances(candidates.logits(weights, folds))
    if counts.regression is None:
        return Predictor(
            counts, weights, evaluation.of_labels(candidates, chances, own, counts.rows)
        )

    values = held(sample.positions(counts.target.column))
    centres = _centres(values, sample.term(counts.target), counts.target.size)
    by_votes = _means(candidates, chances, centres)
    apart = counts.regression.estimates(counts.sources, fitted) - by_votes
    actual = values[: len(own)]
    blend = float(np.clip(apart @ (actual - by_votes) / (apart @ apart or 1), 0, 1))
    judged = evaluation.of_numbers(actual, by_votes + blend * apart)
    return Predictor(counts, weights, judged, centres, blend)


def _centres(values: Doubles, outcomes: Integers, size: int) -> Doubles:
    """Where a bucket holds one value, this is exactly that."""
    first = np.zeros(size)
    first[outcomes] = values
    rows = np.maximum(np.bincount(outcomes, minlength=size), 1)
    return first + np.bincount(outcomes, values - first[outcomes], size) / rows


def _means(candidates: Candidates, chances: Doubles, centres: Doubles) -> Doubles:
    return np.add.reduceat(chances * centres[candidates.outcomes], candidates.starts)
