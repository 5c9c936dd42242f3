"""Explanations add up to what they explain, and point at the right column."""

import psycopg
import pytest

from sqldi.engines.run import refresh
from support.databases import fresh_database
from support.models import ORDERS, refusal_of, temporary_role, train_quickly, value_of
from support.training import CREATE_PURCHASES

MORE_COLUMNS = """
    ALTER TABLE orders ADD "Paid On" date, ADD weight float8, ADD batch char(4) COLLATE "C";
    UPDATE orders SET note = kind || ', ' || kind || ' from ' || broker, weight = nullif(code, 103),
        "Paid On" = DATE '2020-01-01' + code + (random() * 60)::int, batch = 'b' || code % 3;
    UPDATE orders SET note = 'from nobody', amount = -1, broker = 'from nobody' WHERE id = 'c3';
    UPDATE orders SET id = 'c4' WHERE id IN ('c5', 'c16');
    INSERT INTO orders (id) VALUES ('c4')
"""
OPTIONS = {
    "key": "id",
    "categorical": ["code"],
    "text": ["note"],
    "null_values": ["from nobody", "-1"],
}


@pytest.fixture(scope="module")
def explained(server):
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute(ORDERS + ";" + MORE_COLUMNS)
        train_quickly(dsn, "orders", **OPTIONS)
        # A value without a working vector.
        db.execute("INSERT INTO orders (id, vendor, kind) VALUES ('late', 'newco', 'fuel')")
        refresh(dsn, "orders")
        yield db


@pytest.mark.parametrize(
    ("column", "a", "b", "b_column"),
    [
        ("id", "c1", "c2", None),
        ("id", "c3", "c4", None),
        ("id", "late", "late", None),
        ("vendor", "v1", "newco", None),
        ("vendor", "v1", "fuel", "kind"),
        ("code", "101", "105.0", None),
        ("batch", "b1", "b2 ", None),
        ("amount", "52", "5003", None),
        ("weight", "101", "108", None),
        ("Paid On", "2020-05-01", "2020-06-01", None),
        ("note", "Fuel from v3 or elsewhere", "v7", None),
        ("id", "c1", "fuel v2", "note"),
    ],
)
def test_the_parts_add_up(explained, column, a, b, b_column):
    arguments = ["orders", column, a, b, b_column]
    parts = explained.execute(
        "SELECT source_column, contribution FROM sqldi.explain_similarity(%s, %s, %s, %s, %s)",
        arguments,
    ).fetchall()
    score = value_of(explained, "SELECT sqldi.similarity(%s, %s, %s, %s, %s)", arguments)
    assert (len(parts), parts[-1][0]) == (10, "(constant)")
    assert sum(contribution for _, contribution in parts) == pytest.approx(score, abs=1e-5)

    shares = "SELECT sum(share) FROM sqldi.explain_commonality(%s, %s, %s)"
    assert value_of(explained, shares, arguments[:3]) == pytest.approx(1, abs=1e-4)


def test_both_directions_count_alike(explained):
    query = (
        "SELECT source_column, contribution FROM sqldi.explain_similarity('orders', 'id', %s, %s)"
    )
    forward, back = (dict(explained.execute(query, pair)) for pair in (["c1", "c4"], ["c4", "c1"]))
    assert forward == pytest.approx(back)


def test_it_shows_the_values(explained):
    query = """SELECT source_column, (a_values, b_values)
               FROM sqldi.explain_similarity('orders', 'id', 'late', 'c4')"""
    held = dict(explained.execute(query))
    assert held["kind"] == ("fuel", "fuel (50%), food (25%)")
    assert held["amount"][0] is None


@pytest.mark.parametrize(
    ("row", "odd"),
    [
        ("'v1', 'food', 'depot', 52", ("kind", "food")),
        ("'v1', 'fuel', 'school', 52", ("site", "school")),
    ],
)
def test_it_names_the_column_that_makes_a_row_odd(db, dsn, row, odd):
    db.execute(f"{CREATE_PURCHASES}; INSERT INTO purchases VALUES ('odd', {row})")
    train_quickly(dsn, "purchases")
    assert value_of(db, "SELECT id FROM purchases ORDER BY ai_commonality(id) LIMIT 1") == "odd"
    query = """SELECT source_column, row_values
               FROM sqldi.explain_commonality('purchases', 'id', %s)
               ORDER BY share - usual_share DESC"""
    assert db.execute(query, ["odd"]).fetchone() == odd


def test_the_usual_share_is_that_of_all_rows_together(db, dsn):
    db.execute(f"{CREATE_PURCHASES}; DELETE FROM purchases WHERE length(id) > 3")
    train_quickly(dsn, "purchases", key="id")
    pooled = db.execute("""
        SELECT sum(share * squared) / sum(squared), min(usual_share)
        FROM sqldi.embeddings('purchases', 'id'),
             sqldi.explain_commonality('purchases', 'id', value),
             power(vector_norm(subvector(embedding, 1, 32)), 2) AS squared
        GROUP BY source_column""").fetchall()
    assert len(pooled) == 4
    assert all(share == pytest.approx(usual, abs=1e-4) for share, usual in pooled)


def test_it_reads_the_current_rows(explained):
    query = """SELECT contribution, a_values
               FROM sqldi.explain_similarity('orders', 'id', 'c1', 'c2')
               WHERE source_column = 'kind'"""
    before = explained.execute(query).fetchone()
    with explained.transaction(force_rollback=True):
        explained.execute("UPDATE orders SET kind = 'food' WHERE id = 'c1'")
        after = explained.execute(query).fetchone()
    assert (before[1], after[1]) == ("fuel", "food")
    assert after[0] < before[0]


@pytest.mark.parametrize("change", ["UPDATE orders SET kind = 'food'", "DELETE FROM orders"])
def test_the_parts_add_up_after_the_rows_have_changed(explained, change):
    score = value_of(explained, "SELECT sqldi.similarity('orders', 'id', 'c1', 'c2')")
    with explained.transaction(force_rollback=True):
        explained.execute(f"{change} WHERE id = 'c1'")
        for call, whole in (
            ("similarity('orders', 'id', 'c1', 'c2')", score),
            ("commonality('orders', 'id', 'c1')", 1),
        ):
            parts = dict(
                row[:2] for row in explained.execute(f"SELECT * FROM sqldi.explain_{call}")
            )
            assert "(changed rows)" in parts
            assert sum(parts.values()) == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize("value", ["nobody", None])
def test_an_unknown_value_has_no_explanation(explained, value):
    for call in ("similarity('orders', 'id', 'c1', %s)", "commonality('orders', 'id', %s)"):
        assert explained.execute(f"SELECT * FROM sqldi.explain_{call}", [value]).fetchall() == []


def test_it_takes_the_right_to_read_the_rows(explained):
    query = "SELECT count(*) FROM sqldi.explain_similarity('orders', 'id', 'c1', 'c2')"
    with temporary_role(explained) as role:
        explained.execute(f"SELECT sqldi.share('orders', '{role}'); SET ROLE {role}")
        assert refusal_of(explained, query).sqlstate == "42501"
        explained.execute(f"RESET ROLE; GRANT SELECT ON orders TO {role}; SET ROLE {role}")
        assert value_of(explained, query) == 10
