"""The bounds that speed up the search for close pairs lose none."""

import numpy as np
import pytest

from sqldi.errors import InputError
from sqldi.model import geometry


@pytest.mark.parametrize("min_score", [0.3, 0.9, 0.99, 1])
@pytest.mark.parametrize("dimensions", [3, 64])
@pytest.mark.parametrize("group_count", [1, 3])
def test_close_pairs_equal_brute_force(monkeypatch, min_score, dimensions, group_count):
    monkeypatch.setattr(geometry, "_QUERIES", 64)
    monkeypatch.setattr(geometry, "_CANDIDATES", 48)
    monkeypatch.setattr(geometry, "_MOST_SKETCHED_PAIRS", 200)
    rng = np.random.default_rng(1)
    centres = rng.normal(size=(30, dimensions))[rng.integers(30, size=500)]
    noise = rng.normal(size=centres.shape) * rng.choice([0, 0.1, 0.4], size=(500, 1))
    vectors = (centres + noise).astype(np.float32)
    units = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    groups = rng.integers(group_count, size=500)
    is_close = (units @ units.T >= min_score - 5e-11) & (groups[:, None] == groups)
    expected = np.argwhere(np.triu(is_close, 1))
    pairs, _ = geometry.close_pairs(vectors, groups, min_score, 10**6, lambda _: None)
    assert len(expected) > 100
    assert sorted(pairs.tolist()) == expected.tolist()


def test_too_many_equal_vectors_are_refused_with_their_count():
    vectors = np.ones((100_000, 2), np.float32)
    with pytest.raises(InputError, match="4,999,950,000 pairs"):
        geometry.close_pairs(vectors, np.zeros(100_000, np.int64), 0.99, 10**6, lambda _: None)
