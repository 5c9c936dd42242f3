"""The numerics, without a database, against a dense statement of the method."""

import numpy as np
import pyarrow as pa
import pytest

from sqldi.engines import passes
from sqldi.engines.progress import Tracker
from sqldi.errors import SqldiError
from sqldi.model.arrays import Batch, as_tokens
from sqldi.model.columns import Column, Kind
from sqldi.model.counts import TableCounts
from sqldi.model.fold import ColumnTotals, Folded, TokenFold
from sqldi.model.sample import RowSample
from sqldi.model.skipgram import refine
from sqldi.model.vocabulary import Vocabulary
from sqldi.options import TrainOptions

ROWS = 600
COLUMNS = [
    Column("customer", Kind.KEY),
    Column("shop", Kind.CATEGORICAL),
    Column("item", Kind.CATEGORICAL),
    Column("price", Kind.NUMERIC),
]


@pytest.fixture(scope="module")
def table():
    """Columns of whole numbers that hang together; -1 is NULL."""
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 9, ROWS)
    item = shop + rng.integers(0, 5, ROWS)
    columns = [rng.integers(0, 150, ROWS), shop, item, item // 2 + rng.integers(0, 3, ROWS)]
    return {
        column.name: np.where(rng.random(ROWS) < 0.05, -1, values)
        for column, values in zip(COLUMNS, columns, strict=True)
    }


def batches_of(table, size):
    for start in range(0, ROWS, size):
        customer, shop, item, price = (values[start : start + size] for values in table.values())
        keys, *labels = (
            pa.array(values.astype(str), pa.large_string(), mask=values < 0)
            for values in (customer, shop, item)
        )
        yield Batch([*labels, pa.array(price.astype(float), mask=price < 0)], keys, customer)


def counts_of(batches):
    counts = TableCounts(COLUMNS)
    for batch in batches:
        counts.add(batch)
    return counts


def run_passes(table, batch_rows, epochs=0):
    """Return {(column, value): stored vector} and {column: centroid}."""
    options = TrainOptions(dimensions=48, epochs=epochs, threads=1)
    with passes.LocalPasses(COLUMNS, options, Tracker()) as run:
        run.read(batches_of(table, batch_rows), ROWS)
        columns = run.learn()
        vectors = {
            (folded.column.name, int(token)): vector
            for folded in columns
            for part in folded.parts
            for token, vector in zip(
                part.tokens.tolist(), part.embeddings(folded.totals.constant), strict=True
            )
        }
    return vectors, {folded.column.name: folded.totals.centroid for folded in columns}


def dense_model(table):
    """The method without skip-gram, in doubles, for a vocabulary small enough for a full SVD."""
    values = {name: np.unique(column[column >= 0]) for name, column in table.items()}
    one_hot = {name: (table[name][:, None] == values[name]).astype(float) for name in table}
    x = np.hstack([one_hot[name] for name in ("shop", "item", "price")])
    n = x.sum(axis=0)
    blocks = np.split(np.arange(len(n)), np.cumsum([len(values["shop"]), len(values["item"])]))

    def centre(e):
        return np.vstack([e[b] - np.average(e[b], axis=0, weights=n[b]) for b in blocks])

    def unit(e):
        return e / np.linalg.norm(e, axis=1, keepdims=True)

    ppmi = np.log(np.maximum(x.T @ x * ROWS / np.outer(n, n), 1))
    np.fill_diagonal(ppmi, 0)
    u, s, _ = np.linalg.svd(ppmi)
    e = 2 * unit(centre(np.pad(u * np.sqrt(s), [(0, 0), (0, 47 - len(s))])))
    e = unit(centre(e)) * np.sqrt(np.log(1 + ROWS / n))[:, None]
    price = blocks[-1]
    nearness = np.exp(-abs(np.subtract.outer(price, price)) / (0.15 * len(price)))
    e[price] = [np.average(e[price], axis=0, weights=weights) for weights in nearness]
    r = x @ centre(e)
    variances, axes = np.linalg.eigh(r.T @ r / ROWS)
    r = r @ axes @ np.diag((variances + 0.01 * variances.mean()) ** -0.3) @ axes.T

    vectors, centroids = {}, {}
    for name, member in one_hot.items():
        means = member.T @ r / member.sum(axis=0)[:, None]
        constant = 0.3 * np.sqrt((means**2).sum(axis=1).mean())
        stored = np.c_[means, np.full(len(means), constant)]
        vectors |= {(name, v): vector for v, vector in zip(values[name], stored, strict=True)}
        centroids[name] = np.average(stored, axis=0, weights=member.sum(axis=0))
    return vectors, centroids


def inner_products(vectors, centroids):
    """Unlike coordinates, these do not depend on the signs that an SVD happens to choose."""
    lines = np.array([vectors[token] for token in sorted(vectors)] + list(centroids.values()))
    return lines @ lines.T


def test_agrees_with_the_dense_statement(table):
    actual, expected = run_passes(table, 128), dense_model(table)
    assert actual[0].keys() == expected[0].keys()
    np.testing.assert_allclose(inner_products(*actual), inner_products(*expected), atol=2e-3)


@pytest.mark.parametrize("epochs", [0, 2])
def test_batch_size_and_key_partitions_change_nothing(table, monkeypatch, epochs):
    expected, _ = run_passes(table, ROWS, epochs)
    monkeypatch.setattr(passes, "PARTITION_FLOATS", 3000)
    actual, _ = run_passes(table, 7, epochs)

    assert actual.keys() == expected.keys()
    for token, vector in expected.items():
        np.testing.assert_allclose(actual[token], vector, atol=1e-4)


def test_partial_counts_and_folds_add_up(table):
    batches = list(batches_of(table, 100))
    whole = Vocabulary(counts_of(batches))
    counts = counts_of(batches[4:])
    counts.merge(counts_of(batches[:4]))
    merged = Vocabulary(counts)
    assert merged.source_rows == ROWS
    assert [c.tokens for c in merged.columns] == [c.tokens for c in whole.columns]
    np.testing.assert_array_equal(merged.token_rows, whole.token_rows)

    working = np.random.default_rng(0).standard_normal((len(whole), 5), np.float32)
    everything, *halves = (TokenFold(working) for _ in range(3))
    for number, batch in enumerate(batches):
        everything.add(whole.encode(batch))
        halves[number % 2].add(whole.encode(batch))
    halves[0].merge(halves[1])
    for column in whole.columns:
        np.testing.assert_allclose(halves[0].folded(column).means, everything.folded(column).means)


def test_sample_is_bounded_whatever_the_batch_size(table):
    vocabulary = Vocabulary(counts_of(batches_of(table, ROWS)))

    def sample_in_batches_of(size):
        sample = RowSample(vocabulary, np.random.default_rng(0), max_tokens=400)
        for batch in batches_of(table, size):
            sample.add(vocabulary.encode(batch))
        return sample.take().toarray()

    assert 300 < sample_in_batches_of(ROWS).sum() < 500
    np.testing.assert_array_equal(sample_in_batches_of(11), sample_in_batches_of(ROWS))


def test_skipgram_draws_together_tokens_that_share_contexts(table):
    (batch,) = batches_of(table, ROWS)
    vocabulary = Vocabulary(counts_of([batch]))
    start = np.random.default_rng(0).standard_normal((len(vocabulary), 16), np.float32) / 16
    shares = []
    vectors = refine(
        start,
        vocabulary.encode(batch),
        vocabulary.token_rows,
        epochs=10,
        seed=1,
        threads=1,
        on_progress=shares.append,
    )

    shops = vectors[vocabulary.columns[0].span]
    distances = np.linalg.norm(shops[:, None] - shops, axis=2)
    assert np.diagonal(distances, 1).max() < np.diagonal(distances, 5).min()
    assert shares[-1] == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_vectors_that_are_not_finite_are_refused(bad):
    folded = Folded(as_tokens(["a"]), np.array([1]), np.array([[0, bad]], np.float32))
    with pytest.raises(SqldiError, match="not finite"):
        ColumnTotals.of(folded)
