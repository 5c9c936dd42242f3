"""Refreshing a model, and telling how stale it is."""

import numpy as np
import pytest

from sqldi.engines.run import refresh
from sqldi.errors import InputError
from support.cli import assert_refused
from support.models import column_of, train_quickly
from support.training import assert_vendor_groups_separate, scalar, similarity, stored_vectors

pytestmark = pytest.mark.usefixtures("purchases")

BUCKETS = "SELECT token FROM sqldi.buckets WHERE deployed ORDER BY bucket"


def staleness(db, table="purchases"):
    db.execute("SELECT pg_stat_force_next_flush()")
    query = "SELECT changed_rows, changed_share FROM sqldi.objects WHERE object = %s::regclass"
    return db.execute(query, [table]).fetchone()


@pytest.mark.skipgram
def test_unchanged_rows_give_the_same_vectors(db, dsn):
    db.execute("ALTER TABLE purchases ADD note text; UPDATE purchases SET note = kind || ' ' || id")
    first = train_quickly(dsn, "purchases", epochs=1, text=["note"], null_values=["v3", "51"])
    second = refresh(dsn, "purchases")

    assert (second.version, second.refreshed_from, second.unlearned_tokens) == (2, 1, 0)
    assert not {"factorize", "skipgram"} & second.phase_seconds.keys()
    for field in ("embedding", "working"):
        np.testing.assert_equal(stored_vectors(db, second, field), stored_vectors(db, first, field))
    assert scalar(db, "SELECT learned_at < trained_at FROM sqldi.objects")


def test_new_keys_and_values_score_and_a_new_value_sets_its_row_apart(db, dsn):
    train_quickly(dsn, "purchases")
    grown = {"52": "52 to 52.4", "5006": "5006 to 1000000000"}
    buckets = [grown.get(token, token) for token in column_of(db, BUCKETS)]
    db.execute("""
        INSERT INTO purchases VALUES ('late', 'newco', 'fuel', 'depot', 52.4),
            ('twin', NULL, 'fuel', 'depot', 52), ('huge', 'v11', 'food', 'school', 1e9);
        DELETE FROM purchases WHERE vendor = 'v19'""")
    assert similarity(db, "purchases", "id", "late", "c1") is None

    for _ in range(2):
        result = refresh(dsn, "purchases")
        # The new vendor, and the range that the huge amount is in.
        assert result.unlearned_tokens == 2
        assert column_of(db, BUCKETS) == buckets
        vectors = stored_vectors(db, result)
        late, twin = vectors["id", "late"][:-1], vectors["id", "twin"][:-1]
        np.testing.assert_allclose(abs(late - twin), abs(late - twin)[0], atol=1e-5)
        assert np.linalg.norm(late - twin) > np.linalg.norm(twin) / 2
        to_fuel, to_food = (
            similarity(db, "purchases", "vendor", "newco", v) for v in ("v1", "v11")
        )
        assert to_fuel > to_food
        assert similarity(db, "purchases", "vendor", "v19", "v1") is None
        assert stored_vectors(db, result, "working")["vendor", "newco"] is None


def test_an_emptied_bucket_stands_for_the_nearest_and_can_fill_again(db, dsn):
    first = train_quickly(dsn, "purchases")
    db.execute("CREATE TABLE gone AS SELECT * FROM purchases WHERE amount = 50")
    db.execute("DELETE FROM purchases WHERE amount = 50")
    refresh(dsn, "purchases")
    assert similarity(db, "purchases", "amount", "50", "51") == pytest.approx(1)

    db.execute("INSERT INTO purchases TABLE gone")
    before = similarity(db, "purchases", "amount", "50", "5000")
    vectors = stored_vectors(db, first)
    last = stored_vectors(db, refresh(dsn, "purchases"))
    assert similarity(db, "purchases", "amount", "50", "5000") != before
    np.testing.assert_allclose(last["amount", "50"], vectors["amount", "50"], atol=1e-4)


def test_a_column_that_empties_or_fills(db, dsn):
    db.execute("ALTER TABLE purchases ADD weight int")
    train_quickly(dsn, "purchases")
    db.execute("UPDATE purchases SET weight = amount, amount = NULL")
    tokens = refresh(dsn, "purchases").tokens
    assert (tokens["amount"], tokens["weight"]) == (0, 14)
    assert similarity(db, "purchases", "amount", "50", "51") is None
    assert_vendor_groups_separate(db)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ("DELETE FROM purchases", "no rows"),
        ("SELECT sqldi.disable_ai_query('purchases')", "has no model"),
    ],
)
def test_what_cannot_be_refreshed(db, dsn, change, phrase):
    train_quickly(dsn, "purchases")
    db.execute(change)
    with pytest.raises(InputError, match=phrase):
        refresh(dsn, "purchases")
    assert scalar(db, "SELECT coalesce(max(version), 1) FROM sqldi.models") == 1


def test_the_command(db, dsn, run_cli):
    assert_refused(run_cli("refresh", "purchases", "--dsn", dsn), "train public.purchases")
    train_quickly(dsn, "purchases")
    result = run_cli("refresh", "purchases", "--no-deploy", "--dsn", dsn)
    assert result.stdout == "Version 2 of the model of purchases is stored but not deployed.\n"
    assert scalar(db, "SELECT refreshed_from FROM sqldi.models WHERE NOT deployed") == 1


def test_staleness_counts_changes_since_the_read(db, dsn):
    # The statistics may not show this yet, but training sees it.
    db.execute("INSERT INTO purchases SELECT id || 'b', vendor FROM purchases")
    train_quickly(dsn, "purchases")
    assert staleness(db) == (0, 0)

    db.execute("UPDATE purchases SET site = 'yard' WHERE vendor = 'v1'")
    db.execute("DELETE FROM purchases WHERE vendor = 'v2'")
    assert staleness(db) == (400, 0.1)
    refresh(dsn, "purchases")
    assert staleness(db) == (0, 0)
    db.execute("TRUNCATE purchases")
    assert staleness(db) == (3800, 1)
    db.execute("SELECT pg_stat_reset()")
    assert staleness(db) == (None, None)


def test_staleness_of_a_view_goes_by_its_tables(db, dsn):
    db.execute("""
        CREATE TABLE parted (LIKE purchases) PARTITION BY LIST (kind);
        CREATE TABLE rest PARTITION OF parted DEFAULT;
        INSERT INTO parted TABLE purchases;
        CREATE VIEW fuel AS SELECT * FROM parted WHERE kind = 'fuel';
        CREATE VIEW made_up AS SELECT i % 3 AS a, i % 4 AS b FROM generate_series(1, 99) AS i;
        SELECT pg_stat_force_next_flush()""")
    for table in ("fuel", "made_up"):
        train_quickly(dsn, table)
    db.execute("DELETE FROM parted WHERE vendor = 'v1'")
    assert staleness(db, "fuel") == (100, 0.05)
    assert staleness(db, "made_up") == (None, None)
