"""How good predictions are, on rows whose own votes and folds were left out."""

import numpy as np

from sqldi.model.arrays import Doubles, Integers
from sqldi.model.prediction.scoring import Candidates
from sqldi.model.prediction.votes import NEW

_BINS = 10


def of_numbers(actual: Doubles, expected: Doubles) -> dict[str, object]:
    from sklearn.metrics import r2_score  # Slow to import, and most runs predict nothing.

    if not actual.std():
        return {"rows": len(actual)}
    top = np.argsort(-expected, kind="stable")[: -(-len(actual) // _BINS)]
    is_high = actual >= np.quantile(actual, 1 - 1 / _BINS)
    return {
        "rows": len(actual),
        "r2": float(r2_score(actual, expected)),
        "mean_error": float(np.abs(actual - expected).mean()),
        "baseline_mean_error": float(np.abs(actual - np.median(actual)).mean()),
        "lift": float(is_high[top].mean() / is_high.mean()),
    }


def of_labels(
    candidates: Candidates, chances: Doubles, actual: Integers, rows: Integers
) -> dict[str, object]:
    """Of two labels, the rarer one's chance is judged. Of more, the likeliest one's."""
    from sklearn.metrics import roc_auc_score

    known = np.where(candidates.outcomes > NEW, chances, -1)
    best = np.lexsort((-known, candidates.owners))[candidates.starts]
    is_right = candidates.outcomes[best] == actual
    found: dict[str, object] = {
        "rows": len(actual),
        "accuracy": float(is_right.mean()),
        "baseline_accuracy": float(np.mean(actual == rows[1:].argmax() + 1)),
    }
    claimed, happened = chances[best], is_right
    if len(rows) == 3 and len(np.unique(actual)) == 2:
        rarer = int(rows[1:].argmin()) + 1
        claimed, happened = chances[candidates.outcomes == rarer], actual == rarer
        found |= {"auc": float(roc_auc_score(happened, claimed)), "positive": rarer}
    top = np.argsort(-claimed, kind="stable")[: -(-len(actual) // _BINS)]
    bins = np.minimum((claimed * _BINS).astype(int), _BINS - 1)
    counts, claims, hits = (np.bincount(bins, w, _BINS) for w in (None, claimed, happened))
    return found | {
        "lift": float(happened[top].mean() / happened.mean()) if happened.any() else None,
        "calibration_error": float(np.abs(claims - hits).sum() / len(actual)),
        "calibration": [
            [int(n), claim / n, hit / n]
            for n, claim, hit in zip(counts, claims, hits, strict=True)
            if n
        ],
    }
