"""A ridge regression for a number, since counts cannot add one cell's effect to another's.

It is fitted once without each fold of the rows, so no row is scored by a fit that has seen it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.prediction.sources import FOLDS, Coder, Source, row_count

_MOST_EFFECTS = 600
_ROWS_PER_EFFECT = 30
_LEAST_ROWS = 5
# Sums of squares must not overflow.
_LARGEST_POSITION = 1e100
_PENALTIES = (0.3, 3, 30, 300, 3000)
# A long column is penalized less, so a slope is tried before the effects of buckets.
_SLOPE_LENGTH = 3
_INTERCEPT_LENGTH = 100.0


@dataclass(frozen=True)
class Slope:
    """A position is held between `low` and `high`, and then measured from `centre`."""

    column: int
    low: float
    high: float
    centre: float
    # One for each fold.
    factors: Doubles

    def offsets(self, coder: Coder) -> Doubles:
        within = np.clip(coder.positions(self.column), self.low, self.high)
        offsets: Doubles = np.nan_to_num(within - self.centre)
        return offsets


@dataclass(frozen=True)
class Regression:
    # One for each fold.
    intercepts: Doubles
    slopes: list[Slope]
    # For each source, its commonest codes in ascending order, and their effects in each fold.
    effects: list[tuple[Integers, Doubles]]
    # The size of a usual error.
    spread: float

    def estimates(self, sources: Sequence[Source], coder: Coder) -> Doubles:
        folds = coder.folds(sources)
        total: Doubles = self.intercepts[folds]
        for slope in self.slopes:
            total += slope.offsets(coder) * slope.factors[folds]
        for source, (codes, effects) in zip(sources, self.effects, strict=True):
            total += (_indicators(source, codes, coder) @ effects)[np.arange(len(folds)), folds]
        return total


def fit_regression(sources: Sequence[Source], sample: Coder, target: int) -> Regression:
    values = held(sample.positions(target))
    centre, scale = float(values.mean()), float(values.std()) or 1.0
    columns = sorted({source[0].column for source in sources if source[0].cuts is not None})
    slopes = [slope for column in columns if (slope := _unit_slope(column, sample))]
    commonest = _commonest(sources, sample)
    dense = np.column_stack(
        [np.full(len(values), _INTERCEPT_LENGTH), *(s.offsets(sample) * s.factors for s in slopes)]
    )
    sparse = [_indicators(*each, sample) for each in zip(sources, commonest, strict=True)]
    design = sp.hstack([sp.csr_array(dense), *sparse], format="csr")

    folds = sample.folds(sources)
    fitted, errors = _cross_fitted(design, (values - centre) / scale, folds)
    bounds = np.cumsum([1, len(slopes), *map(len, commonest)])[:-1]
    intercepts, factors, *effects = np.split(scale * fitted, bounds)
    return Regression(
        centre + _INTERCEPT_LENGTH * intercepts[0],
        [
            Slope(s.column, s.low, s.high, s.centre, s.factors * own)
            for s, own in zip(slopes, factors, strict=True)
        ],
        list(zip(commonest, effects, strict=True)),
        scale * max(float(np.median(np.abs(errors))), 1e-4),
    )


def _unit_slope(column: int, sample: Coder) -> Slope | None:
    cells = sample.positions(column)
    known = held(cells[~np.isnan(cells)])
    if len(known) < 2 * _LEAST_ROWS or not known.std():
        return None
    return Slope(
        column, known.min(), known.max(), known.mean(), np.array([_SLOPE_LENGTH / known.std()])
    )


def held(positions: Doubles) -> Doubles:
    """One wild number must not decide a fit, so the range ends a little past nearly all of them."""
    positions = np.clip(positions, -_LARGEST_POSITION, _LARGEST_POSITION)
    margin = max(len(positions) // 2000, 1)
    if len(positions) < 20 * margin:
        return positions
    low, high = np.sort(positions)[[margin, -1 - margin]]
    return np.clip(positions, low - (high - low), high + (high - low)) if low < high else positions


def _commonest(sources: Sequence[Source], sample: Coder) -> list[Integers]:
    found = [np.unique(sample.source(source).codes, return_counts=True) for source in sources]
    ranked = np.sort(np.concatenate([[0], *(rows for _, rows in found)]))[::-1]
    most = int(
        np.clip(row_count(sample.rows) // _ROWS_PER_EFFECT, _MOST_EFFECTS // 2, _MOST_EFFECTS)
    )
    least = max(_LEAST_ROWS, ranked[most] + 1 if len(ranked) > most else 0)
    return [codes[rows >= least] for codes, rows in found]


def _indicators(source: Source, codes: Integers, coder: Coder) -> sp.csr_array:
    found = coder.source(source)
    places = np.searchsorted(codes, found.codes)
    is_listed = np.append(codes, -1)[places] == found.codes
    weights = np.broadcast_to(found.weights, is_listed.shape)[is_listed]
    lines = (found.owners[is_listed], places[is_listed])
    return sp.csr_array((weights, lines), shape=(row_count(coder.rows), len(codes)))


def _cross_fitted(
    design: sp.csr_array, values: Doubles, folds: Integers
) -> tuple[Doubles, Doubles]:
    """Return the coefficients without each fold, and each row's error, under the best penalty."""
    members = [np.flatnonzero(folds == fold) for fold in range(FOLDS)]
    parts = [design[rows] for rows in members]
    # Rows are far from empty, so a dense product is several times faster.
    grams = np.array([dense.T @ dense for dense in (part.toarray() for part in parts)])
    sums = np.array([part.T @ values[rows] for part, rows in zip(parts, members, strict=True)])
    grams, sums = grams.sum(axis=0) - grams, sums.sum(axis=0) - sums
    best: tuple[Doubles, Doubles] | None = None
    for penalty in _PENALTIES:
        ridge = penalty * np.eye(design.shape[1])
        fitted = np.array(
            [
                cho_solve(cho_factor(g + ridge, check_finite=False), s, check_finite=False)
                for g, s in zip(grams, sums, strict=True)
            ]
        )
        errors = np.concatenate(
            [values[m] - p @ f for m, p, f in zip(members, parts, fitted, strict=True)]
        )
        if best is not None and errors @ errors > best[1] @ best[1]:
            break
        best = fitted.T, errors
    assert best is not None
    return best
