"""Tables that exceed the memory budget's shares, which are made small here."""

from hashlib import sha256

import numpy as np
import pytest

from sqldi.engines.run import refresh
from sqldi.errors import InputError
from sqldi.model.budget import Budget
from support.models import column_of, train_quickly
from support.training import assert_vendor_groups_separate, scalar, stored_vectors


@pytest.mark.usefixtures("purchases")
@pytest.mark.skipgram
def test_tokens_too_many_to_learn_are_still_folded_from_all_their_rows(db, dsn, monkeypatch):
    for share, size in {"learned_tokens": 60, "sample_tokens": 3000, "pairs": 900}.items():
        monkeypatch.setattr(Budget, share, size)
    db.execute("ALTER TABLE purchases ADD card text")
    db.execute("UPDATE purchases SET card = 'k' || substr(id, 2)::int % 1000")
    result = train_quickly(dsn, "purchases", epochs=1)

    assert (result.tokens["card"], result.unlearned_tokens) == (1000, 1038 - 60)
    assert_vendor_groups_separate(db)
    vectors, working = stored_vectors(db, result), stored_vectors(db, result, "working")
    unlearned = [token for (c, token), vector in working.items() if c == "card" and vector is None]
    assert len(unlearned) == result.unlearned_tokens
    (card_id,) = column_of(db, "SELECT column_id FROM sqldi.columns WHERE column_name = 'card'")
    for card in unlearned[:5]:
        ids = column_of(db, "SELECT id FROM purchases WHERE card = %s", [card])
        mean = np.mean([vectors["id", key][:-1] for key in ids], axis=0)
        # It is that mean without its own novel vector.
        digest = np.frombuffer(sha256(f"{card_id}:{card}".encode()).digest(), np.uint8)
        novel = (mean - vectors["card", card][:-1]) * (
            2.0 * np.unpackbits(digest, count=32, bitorder="little") - 1
        )
        assert novel[0] > 0
        np.testing.assert_allclose(novel, novel[0], atol=1e-5)
    np.testing.assert_equal(stored_vectors(db, refresh(dsn, "purchases")), vectors)


@pytest.mark.usefixtures("purchases")
def test_a_vocabulary_that_cannot_fit_is_refused_before_the_read_ends(db, dsn, monkeypatch):
    monkeypatch.setattr(Budget, "counting_bytes", 100_000)
    monkeypatch.setattr(Budget, "batch_rows", 100)
    with pytest.raises(InputError, match=r'column "id" has .* in the first \d00 rows') as raised:
        train_quickly(dsn, "purchases", categorical=["id"])
    assert all(option in raised.value.hint for option in ("--key", "--ignore", "--memory"))
    assert train_quickly(dsn, "purchases", key="id").tokens["id"] == 2000


@pytest.mark.skipgram
def test_a_thousand_columns_and_long_text(db, dsn):
    columns = ", ".join(f"(i % 2 * 3 + random() * 3)::int::text AS c{n}" for n in range(1000))
    db.execute(f"""
        SELECT setseed(0.5);
        CREATE TABLE wide AS
        SELECT i AS id, {columns},
               (SELECT string_agg('w' || (i + 2 * n) % 2 || (random() * 3000)::int, ' ')
                FROM generate_series(1, 2000) AS n) AS essay
        FROM generate_series(1, 60) AS i""")
    result = train_quickly(dsn, "wide", epochs=1, dimensions=8)

    assert result.tokens["essay"] > 5000
    nearest = column_of(
        db, "SELECT neighbor::int % 2 FROM sqldi.most_similar('wide', 'id', '1', 29)"
    )
    assert set(nearest) == {1}


@pytest.mark.usefixtures("purchases")
@pytest.mark.skipgram
def test_the_order_of_rows_does_not_change_the_quality(db, dsn):
    for name, order in {"sorted": "vendor, amount", "shuffled": "md5(id)"}.items():
        db.execute(f"CREATE TABLE {name} AS SELECT * FROM purchases ORDER BY {order}")
        train_quickly(dsn, name, epochs=3)
        assert_vendor_groups_separate(db, name)
        train_quickly(dsn, name, epochs=0)
    difference = """
        SELECT max(abs(sqldi.similarity('sorted', 'id', id, 'c1')
                       - sqldi.similarity('shuffled', 'id', id, 'c1')))
        FROM (SELECT id FROM purchases LIMIT 140) AS some_rows"""
    assert scalar(db, difference) < 1e-4
