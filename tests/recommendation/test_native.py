"""The library gives the answers of the SQL, and survives whatever the owner stores."""

import pytest

from support.databases import fresh_database
from support.editions import connect
from support.models import refusal_of, temporary_role, value_of
from support.shops import part, recommend, train_purchases

# There are more items than the library keeps outside its hash table. Customer 0 has more than are
# scored from, and a product has two partners.
PURCHASES = """
SELECT setseed(0.5);
CREATE TABLE purchases AS
SELECT CASE WHEN i % 9 > 0 THEN i % 300 ELSE 0 END AS customer_id, i % 900 AS order_id,
       (CASE WHEN i < 4400 THEN i ELSE floor(random() ^ 3 * 4400) END)::int AS product, '' AS note
FROM generate_series(0, 9999) AS i
"""
CALLS = [
    *(f"recommend('purchases', 'customer_id', {v}, 'product', %s)" for v in ("'0'", "'7'", "NULL")),
    "recommend('purchases', 'order_id', '8', 'product', %s)",
    "recommend('purchases', 'product', '3', 'order_id', %s)",
    "recommend_for('purchases', 'product', '{{1, 4399}, {NULL, 0300}, {300, 1.5}}', %s)",
    "recommend_for('purchases', 'product', ARRAY(SELECT generate_series(1, 4000, 3)::text), %s)",
]


@pytest.fixture(scope="module")
def trained(server):
    with fresh_database(server) as dsn, connect(dsn) as db:
        db.execute(PURCHASES)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("sqldi.model.budget._MOST_EXACT_ITEMS", 100)
            train_purchases(dsn, categorical=["product"], text=[], ignore=["note"])
        yield db


@pytest.fixture
def shop(trained):
    with trained.transaction(force_rollback=True):
        yield trained


@pytest.mark.parametrize("k", [10, None])
@pytest.mark.parametrize("call", CALLS)
def test_answers_are_those_of_the_sql(shop, call, k):
    found = shop.execute(f"SELECT * FROM sqldi.{call}", [k]).fetchall()
    assert len(found) >= 10
    assert found == shop.execute(f"SELECT * FROM sqldi._portable_{call}", [k]).fetchall()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("neighbors", "UPDATE {} SET weights = weights[2:]"),
        ("neighbors", "UPDATE {} SET codes[1] = NULL"),
        ("neighbors", "UPDATE {} SET codes = ARRAY[codes], weights = ARRAY[weights]"),
        ("neighbors", "UPDATE {} SET codes = '{{-1, 0, 2147483647}}', weights = '{{9, 9, 9}}'"),
        ("neighbors", "ALTER TABLE {} ALTER weights TYPE bigint[]"),
        ("holdings", "UPDATE {} SET codes = '{{1, NULL}}'"),
        ("holdings", "ALTER TABLE {0} ALTER codes DROP NOT NULL; UPDATE {0} SET codes = NULL"),
        ("items", "DELETE FROM {} WHERE code > 1"),
        ("items", "ALTER TABLE {} DROP holders CASCADE"),
    ],
)
def test_damage_is_reported(shop, name, damage):
    table = part(shop, name)
    shop.execute(f"DROP VIEW {table}_view; {damage.format(table)}")
    error = refusal_of(shop, f"SELECT sqldi.{CALLS[1]}", [10])
    assert (error.sqlstate, "sqldi train" in error.message_hint) == ("XX001", True)


def test_a_table_of_another_owner_is_not_a_part(shop):
    with temporary_role(shop) as role, shop.transaction(force_rollback=True):
        shop.execute(f"ALTER TABLE {part(shop, 'neighbors')} OWNER TO {role}")
        error = refusal_of(shop, f"SELECT sqldi.{CALLS[1]}", [10])
    assert (error.sqlstate, "sqldi refresh" in error.message_hint) == ("55000", True)


def test_a_query_for_many_holders_keeps_no_memory_for_each(shop):
    used = """
        SELECT max(bytes) - min(bytes) FROM generate_series(1, 299) AS customer,
        sqldi.recommend('purchases', 'customer_id', customer::text, 'product', 1), LATERAL (
            SELECT sum(total_bytes) AS bytes FROM pg_backend_memory_contexts
            WHERE item > '' AND customer % 50 = 0 HAVING customer % 50 = 0) AS memory"""
    assert recommend(shop, "1")
    assert value_of(shop, used) < 200_000
