"""The SQL functions give the chances that training's own code gives."""

import numpy as np
import pytest

from sqldi.engines import predicting
from support.editions import connect, edition_database
from support.models import train_quickly

CLAIMS = """
SELECT setseed(0.25);
CREATE TABLE claims AS
SELECT i AS id, 'v' || v AS vendor, (v % 3 = 0) <> (random() < 0.1) AS paid,
       CASE WHEN random() < 0.9 THEN 'kind ' || (v + shop) % 4
            WHEN i % 2 = 0 THEN 'odd ' || i END AS kind,
       's' || shop AS shop, 'item ' || CASE WHEN i % 3 = 0 THEN i ELSE v END AS item,
       CASE WHEN i % 11 > 0 THEN (v * 10 + size * 3 + random())::numeric(8, 2) END AS amount, size,
       timestamp '1969-12-01' + (i % 60 * 24 + v % 5) * interval '1 hour' AS at,
       CASE WHEN i % 9 > 0 THEN 'word' || v % 4 || repeat(' more' || i % 5, i % 2) END AS note
FROM (SELECT i, (random() * 20)::int AS v, (random() * 2)::int AS shop, random() * 9 AS size
      FROM generate_series(1, 900) AS i) AS drawn
"""
TARGETS = ["paid", "kind", "item", "amount", "at"]


@pytest.fixture(scope="module")
def trained(edition_server, edition):
    """A connection, and for each target its predictor and its rows in the table's order."""
    fitted, fit = [], predicting.fit

    def recording(counts, sample, cells):
        fitted.append((fit(counts, sample, cells), sample))
        return fitted[-1][0]

    with edition_database(edition_server, edition) as dsn, connect(dsn) as db:
        db.execute(CLAIMS)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(predicting, "fit", recording)
            options = {"text": ["note"], "categorical": ["item", "kind"], "predict": TARGETS}
            train_quickly(dsn, "claims", key="id", **options)
        yield db, dict(zip(TARGETS, fitted, strict=True))


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("target", TARGETS)
def test_chances_are_those_of_training(trained, target, counted):
    db, fitted = trained
    predictor, sample = fitted[target]
    counts = predictor.counts
    own = sample.term(counts.target)
    candidates = counts.candidates(sample, own if counted else np.full_like(own, -1))
    chances = candidates.chances(candidates.logits(predictor.weights, sample.folds(counts.sources)))
    known = candidates.outcomes > 0
    if counts.is_number:
        means = np.add.reduceat(chances * predictor.centres[candidates.outcomes], candidates.starts)
        means += predictor.blend * (counts.regression.estimates(counts.sources, sample) - means)
        expected = np.clip(means, predictor.centres[1], predictor.centres[-1])
        known = candidates.outcomes == (
            np.searchsorted(counts.target.cuts, expected, "right")[candidates.owners] + 1
        )
    found = db.execute(
        f"""SELECT predicted, probability FROM sqldi._predictions('claims', %s, VARIADIC ARRAY(
                SELECT to_jsonb(c) || jsonb_build_object('id', id * %s) FROM claims c
                WHERE {target} IS NOT NULL))""",
        [target, 1 if counted else -1],
    ).fetchall()
    best = np.maximum.reduceat(chances * known, candidates.starts)
    assert sorted(chance for _, chance in found) == pytest.approx(np.sort(best), abs=2e-5)
    if target == "amount":
        assert sorted(float(v) for v, _ in found) == pytest.approx(np.sort(expected), abs=0.006)
