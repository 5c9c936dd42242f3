"""The weights of the votes, from rows whose own vote is taken out."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.prediction.scoring import OWN_FEATURES, Candidates
from sqldi.model.prediction.sources import FOLDS

_PENALTY = 3.0
# The weights must beat the outcomes' shares by this much log-likelihood, or they are noise.
_LEAST_EVIDENCE = 3.0
_SCALES = (0.2, 0.4, 0.6, 0.75, 0.9, 1)
_MOST_STEPS = 25
_SMALLEST_GAIN = 2e-4
# One row is lost among an outcome's if it has this many for each outcome that there is.
_AMPLE_ROWS = 50


def fit_weights(candidates: Candidates, observed: Integers, folds: Integers) -> Doubles:
    """Return weights for each fold, from the others. `observed` places each row's outcome."""
    # Only differences within a row matter, and without the rest single precision is enough.
    for line in candidates.features:
        line[:] -= line[observed][candidates.owners]
    least = _least_weights(candidates, observed)
    weights = _minimum(candidates, observed, least)
    # One step from the fit to all rows comes very near to the fit without a fold.
    curvature, gradients = _derivatives(candidates, candidates.chances(candidates.logits(weights)))
    of_folds = gradients @ (folds[:, None] == np.arange(FOLDS))
    whole = gradients.sum(axis=1) + 2 * _PENALTY * weights
    others = (whole - of_folds.T) * FOLDS / (FOLDS - 1)
    by_fold = np.array([_stepped(weights, curvature, gradient, least) for gradient in others])

    logits = candidates.logits(by_fold, folds)
    losses = {s: _loss(candidates.chances(np.float32(s) * logits), observed) for s in (0, *_SCALES)}
    losses[0] -= _LEAST_EVIDENCE
    return min(losses, key=losses.__getitem__) * by_fold


def _least_weights(candidates: Candidates, observed: Integers) -> Doubles:
    """A negative weight would find a rare outcome by the gap that the row's own vote leaves."""
    rows = np.unique(candidates.outcomes[observed], return_counts=True)[1]
    least = np.full(len(candidates.features), -np.inf)
    if rows.min() < _AMPLE_ROWS * len(rows):
        least[OWN_FEATURES:] = 0
    return least


def _stepped(weights: Doubles, curvature: Doubles, gradient: Doubles, least: Doubles) -> Doubles:
    """Return where Newton's step leads, within the bounds."""
    root = cholesky(curvature)
    goal = root @ weights - solve_triangular(root, gradient, trans="T")
    stepped: Doubles = np.maximum(lsq_linear(root, goal, (least, np.inf), "bvls").x, least)
    return stepped


def _loss(chances: Doubles, observed: Integers) -> float:
    return -float(np.log(chances[observed] + 1e-300).sum())


def _derivatives(candidates: Candidates, chances: Doubles) -> tuple[Doubles, Doubles]:
    """Return the penalized loss's second derivatives, and each row's first."""
    root = np.sqrt(chances).astype(np.float32)
    scaled = candidates.features * root
    curvature = (scaled @ scaled.T).astype(np.float64)
    scaled *= root
    means = np.add.reduceat(scaled, candidates.starts, axis=1).astype(np.float64)
    return curvature + np.diag(2 * _PENALTY + 1e-5 * curvature.diagonal()) - means @ means.T, means


def _minimum(candidates: Candidates, observed: Integers, least: Doubles) -> Doubles:
    """Newton's method, on a convex loss."""

    def loss_of(weights: Doubles) -> tuple[float, Doubles]:
        chances = candidates.chances(candidates.logits(weights))
        return _loss(chances, observed) + _PENALTY * float(weights @ weights), chances

    weights = np.zeros(len(candidates.features))
    loss, chances = loss_of(weights)
    for _ in range(_MOST_STEPS):
        curvature, gradients = _derivatives(candidates, chances)
        gradient = gradients.sum(axis=1) + 2 * _PENALTY * weights
        step = weights - _stepped(weights, curvature, gradient, least)
        for size in 0.5 ** np.arange(12):
            lower, chances = loss_of(weights - size * step)
            if lower < loss:
                break
        else:
            break
        weights, gain, loss = weights - size * step, loss - lower, lower
        if gain < _SMALLEST_GAIN * len(observed):
            break
    return weights
