"""The weights of the votes, from rows whose own vote is taken out."""

import numpy as np

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.prediction.scoring import Candidates
from sqldi.model.prediction.sources import FOLDS

_PENALTY = 3.0
# The weights must beat the outcomes' shares by this much log-likelihood, or they are noise.
_LEAST_EVIDENCE = 3.0
_SCALES = (0.2, 0.4, 0.6, 0.75, 0.9, 1)
_MOST_STEPS = 25
_SMALLEST_GAIN = 2e-4


def fit_weights(candidates: Candidates, observed: Integers, folds: Integers) -> Doubles:
    """Return weights for each fold, from the others. `observed` places each row's outcome."""
    # Only differences within a row matter, and without the rest single precision is enough.
    for line in candidates.features:
        line[:] -= line[observed][candidates.owners]
    weights = _minimum(candidates, observed)
    # One step from the fit to all rows comes very near to the fit without a fold.
    curvature, gradients = _derivatives(candidates, candidates.chances(candidates.logits(weights)))
    of_folds = gradients @ (folds[:, None] == np.arange(FOLDS))
    by_fold: Doubles = weights + np.linalg.solve(curvature, of_folds).T * FOLDS / (FOLDS - 1)

    logits = candidates.logits(by_fold, folds)
    losses = {s: _loss(candidates.chances(np.float32(s) * logits), observed) for s in (0, *_SCALES)}
    losses[0] -= _LEAST_EVIDENCE
    return min(losses, key=losses.__getitem__) * by_fold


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


def _minimum(candidates: Candidates, observed: Integers) -> Doubles:
    """Newton's method, on a convex loss."""

    def loss_of(weights: Doubles) -> tuple[float, Doubles]:
        chances = candidates.chances(candidates.logits(weights))
        return _loss(chances, observed) + _PENALTY * float(weights @ weights), chances

    weights = np.zeros(len(candidates.features))
    loss, chances = loss_of(weights)
    for _ in range(_MOST_STEPS):
        curvature, gradients = _derivatives(candidates, chances)
        step = np.linalg.solve(curvature, gradients.sum(axis=1) + 2 * _PENALTY * weights)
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
