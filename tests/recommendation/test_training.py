"""Which pairs get a recommender, and the weights that it holds."""

from collections import defaultdict
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp

from sqldi.engines.local import LocalDataset, LocalEngine
from sqldi.engines.recommending import pair_parts
from sqldi.model.budget import Budget
from sqldi.model.columns import ColumnFacts, Family
from sqldi.model.recommendation.choosing import Labels, likely_pairs
from sqldi.model.recommendation.ease import ease_weights, shared_holders
from sqldi.model.recommendation.neighbors import neighbor_weights
from sqldi.options import TrainOptions
from sqldi.store.parts import COPY_HEADER, COPY_TRAILER


def tastes(holders=400, items=240):
    """A holder has a third of the items whose number ends as theirs does, modulo 8."""
    is_liked = np.arange(holders)[:, None] % 8 == np.arange(items) % 8
    chances = np.where(is_liked, 0.3, 0.002)
    return sp.csr_array(np.random.default_rng(0).random(chances.shape) < chances, dtype=np.float32)


@pytest.mark.parametrize(
    ("values", "rows", "expected"),
    [
        ({"reader": 90, "book": 50, "stars": 5}, 900, [("reader", "book")]),
        ({"reader": 90, "book": 50}, 400, []),
        ({"reader": 90, "book": 50} | dict.fromkeys("abcdefg", 5), 900, []),
        ({"id": 900, "book": 50}, 900, []),
        (dict.fromkeys("abcde", 50), 900, []),
        (dict.fromkeys(["a", "b", "c", "user_id", "sku"], 50), 900, [("user_id", "sku")]),
    ],
)
def test_likely_pairs(values, rows, expected):
    columns = [
        Labels(0, ColumnFacts(name, "text", Family.STRING), count, rows)
        for name, count in values.items()
    ]
    assert [
        (a.facts.name, b.facts.name) for a, b in likely_pairs(columns, len(columns))
    ] == expected


def test_exact_weights_are_a_ridge_regression_on_the_other_items():
    holdings = tastes()
    weights, cells = ease_weights(shared_holders(holdings), 30), holdings.toarray()
    others = cells[:, 1:]
    expected = np.linalg.solve(others.T @ others + 30 * np.eye(239), others.T @ cells[:, 0])
    assert weights[:, 0] == pytest.approx([0, *expected], abs=1e-5)


@pytest.mark.parametrize("exact_items", [240, 60])
def test_an_items_strongest_neighbors_are_of_its_taste(exact_items):
    runs = list(neighbor_weights(tastes(), exact_items, seed=1))
    weights = sp.vstack([lines for _, lines in runs]).toarray()
    assert [first for first, _ in runs] == [0, *np.cumsum([r.shape[0] for _, r in runs[:-1]])]
    assert not weights.diagonal().any()
    assert np.mean(np.argsort(-weights)[:, :5] % 8 == np.arange(240)[:, None] % 8) > 0.98


def stored(db, batches, least_partners=0):
    """The holdings and the items that the pairs give."""
    options, pieces = TrainOptions(threads=1), defaultdict(bytes)
    with closing(LocalEngine(options.budget())) as engine:
        pairs = LocalDataset(engine, lambda _: (batch for batch in batches))
        for name, tuples in pair_parts(pairs, (1, 2), options, lambda _: None, least_partners):
            pieces[name] += tuples
    fields = {"items": "code int, holders int, token text", "holdings": "token text, codes int[]"}
    found = []
    for name in fields if pieces else ():
        with db.transaction(force_rollback=True), db.cursor() as cursor:
            cursor.execute(f"CREATE TABLE part (own smallint, partner smallint, {fields[name]})")
            with cursor.copy("COPY part FROM STDIN (FORMAT binary)") as copy:
                copy.write(COPY_HEADER + pieces[name] + COPY_TRAILER)
            found += sorted(cursor.execute("TABLE part"))
    return found


def test_pairs_may_repeat_be_null_and_outgrow_the_memory(db, monkeypatch):
    holders = pa.array(["a", "a", "b", None, "c", "c", "d"])
    batches = [(holders, pa.array(["x", "y", "y", "z", None, "y", "w"]))] * 3
    expected = stored(db, batches)
    assert expected[4:7] == [(2, 1, 1, 3, "y"), (2, 1, 2, 1, "w"), (2, 1, 3, 1, "x")]
    assert expected[7:9] == [(1, 2, "a", [1, 3]), (1, 2, "b", [1])]
    assert stored(db, batches, least_partners=1.5) == []
    monkeypatch.setattr(Budget, "interactions", 5)
    assert stored(db, batches) == expected
    monkeypatch.setattr(Budget, "counting_bytes", 100)
    assert stored(db, batches) == []
