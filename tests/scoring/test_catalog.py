"""Models through deploys, drops and damage."""

import pytest

from support.answers import VECTOR_TABLES, retrain
from support.models import column_of, refusal_of, value_of

SCORES = "SELECT ai_similarity(id, 'c1'), ai_commonality(amount) FROM orders ORDER BY id"


def test_deploying_moves_a_pointer_and_keeps_one_version_for_rollback(own_orders, dsn):
    db = own_orders
    retrain(dsn, 8)
    second = db.execute(SCORES).fetchall()
    retrain(dsn, 9)
    assert db.execute(SCORES).fetchall() != second
    assert column_of(db, "SELECT version FROM sqldi.models ORDER BY 1") == [2, 3]
    assert value_of(db, VECTOR_TABLES) == 2

    db.execute("SELECT sqldi.deploy('orders', 2)")
    assert db.execute(SCORES).fetchall() == second
    assert refusal_of(db, "SELECT sqldi.deploy('orders', 1)").sqlstate == "42704"


def test_a_statement_keeps_its_version_through_a_deploy(own_orders, dsn):
    first = own_orders.execute(SCORES).fetchall()
    with own_orders.transaction(), own_orders.cursor("not_yet_started") as cursor:
        cursor.execute(SCORES)
        retrain(dsn, 8)
        assert cursor.fetchall() == first


def test_a_plpgsql_expression_follows_a_deploy_within_its_transaction(own_orders, dsn):
    retrain(dsn, 8)
    own_orders.execute(
        """CREATE FUNCTION each_version() RETURNS SETOF float8 LANGUAGE plpgsql AS $$ BEGIN
               FOR version IN 1..2 LOOP
                   PERFORM sqldi.deploy('orders', version);
                   RETURN NEXT sqldi._similarity('orders', '{id,id}', 'c1', 'c2');
               END LOOP;
           END $$"""
    )
    assert len(set(column_of(own_orders, "SELECT each_version()"))) == 2


@pytest.mark.parametrize("drop", ["DROP TABLE orders", "SELECT sqldi.disable_ai_query('orders')"])
def test_dropping_leaves_no_model_behind(own_orders, drop):
    own_orders.execute(drop)
    assert value_of(own_orders, VECTOR_TABLES) == 0
    for table in ("_objects", "_models", "_columns"):
        assert value_of(own_orders, f"SELECT count(*) FROM sqldi.{table}") == 0


@pytest.mark.parametrize(
    "damage",
    [
        "ALTER TABLE orders ALTER id TYPE char(9)",
        "DROP TABLE {}",
        "ALTER TABLE {} DROP COLUMN embedding",
        "ALTER TABLE {} DROP COLUMN token_hash",
        "ALTER TABLE {} ALTER embedding TYPE vector(2) USING '[1,2]'",
        "ALTER TABLE {} ALTER embedding TYPE integer USING 1",
        "ALTER TABLE {0} ALTER embedding DROP NOT NULL; UPDATE {0} SET embedding = NULL",
        "UPDATE {} SET embedding = embedding - embedding",
        "UPDATE sqldi._columns SET centroid = '{{1, NULL}}'",
        "UPDATE sqldi._columns SET cuts = '{{1}}'",
    ],
)
def test_a_changed_column_or_damaged_model_says_to_retrain(own_orders, damage):
    vectors = value_of(own_orders, "SELECT vector_table::text FROM sqldi.models")
    own_orders.execute(f"DROP VIEW {vectors}_view")  # It would forbid some of the changes.
    own_orders.execute(damage.format(vectors))
    assert refusal_of(own_orders, SCORES).message_hint == "Run: sqldi train public.orders"
