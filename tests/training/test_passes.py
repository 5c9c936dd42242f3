"""The numerics, without a database, against a dense statement of the method."""

from contextlib import closing
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from sqldi.engines.engine import Collected
from sqldi.engines.folding import fold
from sqldi.engines.learning import learn
from sqldi.engines.local import LocalDataset, LocalEngine
from sqldi.engines.progress import Tracker
from sqldi.engines.spill import Spill
from sqldi.errors import SqldiError
from sqldi.model import cooccurrence, working
from sqldi.model.arrays import Batch, as_tokens, token_matrix
from sqldi.model.budget import Budget
from sqldi.model.cooccurrence import positive_pmi
from sqldi.model.fold import ColumnTotals, Folded
from sqldi.model.kinds import KINDS
from sqldi.model.sample import RowSample, split_long_rows
from sqldi.model.vocabulary import TableCounts, Vocabulary
from sqldi.options import TrainOptions

ROWS = 600
COLUMNS = [
    KINDS["key"]("customer"),
    KINDS["categorical"]("shop"),
    KINDS["categorical"]("item"),
    KINDS["numeric"]("price"),
]


@pytest.fixture(scope="module")
def table():
    """Columns of whole numbers that hang together; -1 is NULL."""
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 9, ROWS)
    item = 2 * shop + rng.integers(0, 5, ROWS)
    columns = [rng.integers(0, 150, ROWS), shop, item, item // 3 + rng.integers(0, 3, ROWS)]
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


def encoded(engine, table, batch_rows):
    vocabulary = Vocabulary.of(counts_of(batches_of(table, batch_rows)))
    batches = LocalDataset(engine, lambda _: batches_of(table, batch_rows))
    return vocabulary, batches.map(vocabulary.encode).kept()


def run_passes(table, batch_rows, epochs=0):
    """Return {(column, value): stored vector} and {column: centroid}."""
    options = TrainOptions(dimensions=48, epochs=epochs, threads=1)
    tracker = Tracker()

    def pieces_of(folded):
        if folded.partitioned is None:
            return folded.pieces
        return dict(folded.partitioned.partitions.add_up(Collected, tracker.advance).items).values()

    with closing(LocalEngine(options.budget())) as engine, closing(Spill()) as spill:
        vocabulary, rows = encoded(engine, table, batch_rows)
        learned = learn(rows, vocabulary, options, tracker)
        columns = fold(
            rows,
            COLUMNS,
            vocabulary,
            learned,
            budget=options.budget(),
            spill=spill,
            tracker=tracker,
        ).columns
        vectors = {
            (folded.column.name, int(token)): vector
            for folded in columns
            for part in pieces_of(folded)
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
    nearness = np.exp(-((np.subtract.outer(price, price) / (0.15 * len(price))) ** 2))
    e[price] = [np.average(e[price], axis=0, weights=weights) for weights in nearness]
    e = centre(e)
    z = price - np.average(price, weights=n[price])
    z /= np.sqrt(np.average(z**2, weights=n[price]))
    e[price] += z[:, None] * unit((n[price] * z)[None] @ e[price])
    e = centre(e)
    variances, axes = np.linalg.eigh((x @ e).T @ (x @ e) / ROWS)
    e = e @ axes @ np.diag((variances + 0.001 * variances.mean()) ** -0.3) @ axes.T
    filled = np.array([table[name] >= 0 for name in ("shop", "item", "price")]).T
    fill = np.minimum(filled @ filled.mean(axis=0) / (filled.mean(axis=0) ** 2).sum(), 1)

    vectors, centroids = {}, {}
    for (name, member), block in zip(one_hot.items(), [None, *blocks], strict=True):
        rows = member.sum(axis=0)
        means = member.T @ x @ e / rows[:, None]
        if block is not None:
            own = np.minimum(0.25 + 2.25 / (rows + 2) + 10 * ((rows / rows.sum()) ** 2).sum(), 1)
            means -= (1 - own[:, None]) * e[block]
        constant = 0.4 * np.sqrt((means**2).sum(axis=1).mean())
        last = (fill @ member) / rows
        if name in ("shop", "item"):
            scatter = np.array([(x @ e)[m > 0].var(axis=0).sum() for m in member.T]) * rows
            usual = scatter.sum() / (rows - 1).sum()
            disagreement = np.maximum((scatter / usual + 1) / rows, 0.9)
            factors = rows / (rows + 1) / disagreement ** (150 / (100 + rows))
            last *= factors / np.average(factors, weights=rows * last)
        stored = np.c_[means, constant * last]
        vectors |= {(name, v): vector for v, vector in zip(values[name], stored, strict=True)}
        centroids[name] = np.average(stored, axis=0, weights=member.sum(axis=0))
    return vectors, centroids


def inner_products(vectors, centroids):
    """Unlike coordinates, these do not depend on the signs that an SVD happens to choose."""
    lines = np.array([vectors[token] for token in sorted(vectors)] + list(centroids.values()))
    return lines @ lines.T


def test_agrees_with_the_dense_statement(table, monkeypatch):
    # A random part would make the result depend on the signs of the SVD.
    monkeypatch.setattr(working, "_IDENTITY_AT_ONE_ROW", 0)
    actual, expected = run_passes(table, 128), dense_model(table)
    assert actual[0].keys() == expected[0].keys()
    np.testing.assert_allclose(inner_products(*actual), inner_products(*expected), atol=2e-3)


@pytest.mark.parametrize("epochs", [0, pytest.param(2, marks=pytest.mark.skipgram)])
def test_batches_partitions_passes_and_threads_change_nothing(table, monkeypatch, epochs):
    expected, _ = run_passes(table, ROWS, epochs)
    monkeypatch.setattr(Budget, "partition_bytes", 12_000)
    monkeypatch.setattr(Budget, "folded_tokens", 15)
    monkeypatch.setattr(Budget, "parallel_batches", 3)
    actual, _ = run_passes(table, 7, epochs)

    assert actual.keys() == expected.keys()
    for token, vector in expected.items():
        np.testing.assert_allclose(actual[token], vector, atol=1e-4)


def test_partial_counts_add_up(table):
    batches = list(batches_of(table, 100))
    whole = Vocabulary.of(counts_of(batches))
    counts = counts_of(batches[4:])
    counts.merge(counts_of(batches[:4]))
    merged = Vocabulary.of(counts)
    assert merged.source_rows == ROWS
    assert [c.tokens for c in merged.columns] == [c.tokens for c in whole.columns]
    np.testing.assert_array_equal(merged.token_rows, whole.token_rows)


def test_sample_is_bounded_whatever_the_batch_size(table):
    def sample_in_batches_of(size):
        with closing(LocalEngine(TrainOptions().budget())) as engine:
            _, rows = encoded(engine, table, size)
            return rows.add_up(partial(RowSample, 0.25, 0), Tracker().advance).rows().toarray()

    assert 120 < len(sample_in_batches_of(ROWS)) < 180
    np.testing.assert_array_equal(sample_in_batches_of(11), sample_in_batches_of(ROWS))


def test_long_rows_are_dealt_into_even_pieces():
    rng = np.random.default_rng(0)
    lengths = np.array([0, 3, 10, 11, 95, 1])
    rows = token_matrix(np.arange(lengths.sum()), lengths, lengths.sum())
    pieces = split_long_rows(rows, 10, rng)

    assert np.diff(pieces.indptr).tolist() == [0, 3, 10, 6, 5, *[10] * 5, *[9] * 5, 1]
    assert pieces.sum(axis=0).tolist() == [1] * lengths.sum()
    owners = np.repeat(np.arange(len(lengths)), lengths)
    assert all(len(set(owners[piece.nonzero()[0]])) <= 1 for piece in pieces.toarray())
    assert np.ptp(pieces[[5]].indices) > 10, "not the first ten"


def test_pairs_past_the_limit_are_dropped_from_the_tokens_with_the_most(table):
    (batch,) = batches_of(table, ROWS)
    rows = Vocabulary.of(counts_of([batch])).encode(batch).tokens
    whole, limited = (
        positive_pmi(rows, limit, 1).toarray() for limit in (10**6, 4 * rows.shape[1])
    )

    partners = np.count_nonzero(whole, axis=1)
    assert partners.max() > 4
    np.testing.assert_array_equal(np.count_nonzero(limited, axis=1), np.minimum(partners, 4))
    np.testing.assert_array_equal(limited[limited > 0], whole[limited > 0])


def test_thinning_frequent_tokens_keeps_their_pairs_with_rare_ones_exact(table, monkeypatch):
    (batch,) = batches_of(table, ROWS)
    vocabulary = Vocabulary.of(counts_of([batch]))
    rows, is_rare = vocabulary.encode(batch).tokens, vocabulary.token_rows <= 45
    exact = positive_pmi(rows, 10**6, 1).toarray()
    monkeypatch.setattr(cooccurrence, "_ENOUGH_ROWS", 45)
    estimate = positive_pmi(rows, 10**6, 1).toarray()

    has_rare = is_rare[:, None] | is_rare
    np.testing.assert_allclose(estimate[has_rare], exact[has_rare], rtol=1e-6)
    assert 0.9 < np.corrcoef(estimate[~has_rare], exact[~has_rare])[0, 1] < 0.9999


@pytest.mark.skipgram
def test_skipgram_draws_together_tokens_that_share_contexts(table):
    from sqldi.model.skipgram import refine

    (batch,) = batches_of(table, ROWS)
    vocabulary = Vocabulary.of(counts_of([batch]))
    start = np.random.default_rng(0).standard_normal((len(vocabulary), 16), np.float32) / 16
    shares = []
    vectors = refine(
        start,
        vocabulary.encode(batch).tokens,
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
    folded = Folded(as_tokens(["a"]), np.array([1]), np.array([[0, bad]], np.float32), np.ones(1))
    with pytest.raises(SqldiError, match="not finite"):
        ColumnTotals.of(folded)
