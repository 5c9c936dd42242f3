"""The bounds that speed up the search for close pairs lose none."""

import numpy as np
import pytest

from sqldi.explore import geometry


@pytest.mark.parametrize("min_score", [0.3, 0.9, 0.99, 1])
@pytest.mark.parametrize("dimensions", [3, 64])
def test_close_pairs_equal_brute_force(monkeypatch, min_score, dimensions):
    monkeypatch.setattr(geometry, "_QUERIES", 64)
    monkeypatch.setattr(geometry, "_CANDIDATES", 48)
    monkeypatch.setattr(geometry, "_MOST_SKETCHED_PAIRS", 200)
    rng = np.random.default_rng(1)
    centres = rng.normal(size=(30, dimensions))[rng.integers(30, size=500)]
    noise = rng.normal(size=centres.shape) * rng.choice([0, 0.1, 0.4], size=(500, 1))
    vectors = (centres + noise).astype(np.float32)
    units = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    expected = np.argwhere(np.triu(units @ units.T >= min_score - 5e-11, 1))
    pairs, _ = geometry.close_pairs(vectors, min_score, 10**6, lambda _: None)
    assert len(expected) > 100
    assert sorted(pairs.tolist()) == expected.tolist()
