"""Using a model takes SELECT on every trained column and no row security, on every route."""

import pytest

from support.models import column_of, refusal_of, temporary_role, value_of

TRAINED = "id, vendor, broker, kind, code, amount"
LISTINGS = [
    "objects",
    "models",
    "columns",
    "buckets",
    "_listed_models",
    "_readable_columns",
    "cache",
]


@pytest.fixture
def reader(own_orders):
    own_orders.execute(
        """CREATE VIEW scored AS SELECT ai_similarity(vendor, 'v1') FROM orders;
           GRANT SELECT ON scored TO PUBLIC"""
    )
    with temporary_role(own_orders) as role:
        yield role


def routes(db):
    vectors = value_of(db, "SELECT vector_table::text FROM sqldi.models WHERE deployed")
    return [
        "SELECT * FROM scored",
        "SELECT sqldi._similarity('orders', '{vendor,vendor}', 'v1', 'v2')",
        "SELECT sqldi.similarity('orders', 'vendor', 'v1', 'v2')",
        "SELECT sqldi.semantic_cluster('orders', 'vendor', 'v1', 'v2')",
        "SELECT sqldi.analogy('orders', 'vendor', 'kind', 'v1', 'fuel', 'v12', 'food')",
        "SELECT sqldi.commonality('orders', 'vendor', 'v1')",
        "SELECT * FROM sqldi.most_similar('orders', 'vendor', 'v1')",
        "SELECT * FROM sqldi.embeddings('orders', 'vendor')",
        "SELECT sqldi._resolve('orders', 'amount')",
        f"SELECT token FROM {vectors}",
        f"SELECT count(*) FROM {vectors} WHERE column_id = 2 AND token_hash = 0",
    ]


def assert_access(db, role, *, allowed):
    queries = routes(db)
    db.execute(f"SET ROLE {role}; SET enable_seqscan = off")
    for query in queries:
        if allowed:
            assert value_of(db, query) is not None, query
        else:
            assert refusal_of(db, query).sqlstate == "42501", query
    for view in LISTINGS:
        assert value_of(db, f"SELECT EXISTS (SELECT FROM sqldi.{view})") is allowed, view
    db.execute("RESET ROLE")


def test_grants_are_followed_within_one_connection(own_orders, reader):
    db = own_orders
    assert_access(db, reader, allowed=False)
    db.execute(f"GRANT SELECT ({TRAINED}) ON orders TO {reader}")
    assert_access(db, reader, allowed=True)
    db.execute(f"REVOKE SELECT (amount) ON orders FROM {reader}")
    assert_access(db, reader, allowed=False)
    db.execute(f"GRANT SELECT ON orders TO {reader}")
    assert_access(db, reader, allowed=True)


def test_row_security_refuses_until_the_model_is_shared(own_orders, reader):
    db = own_orders
    db.execute(f"GRANT SELECT ON orders TO {reader}")
    db.execute(
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON orders USING (true)"
    )
    assert_access(db, reader, allowed=False)
    db.execute("SELECT sqldi.share('orders', %s)", [reader])
    assert_access(db, reader, allowed=True)
    db.execute("SELECT sqldi.unshare('orders', %s)", [reader])
    assert_access(db, reader, allowed=False)


def test_a_refusal_tells_nothing_of_the_model(own_orders, reader):
    own_orders.execute(f"SET ROLE {reader}")
    refusal = refusal_of(own_orders, "SELECT sqldi.commonality('orders', 'no_such_column', 'x')")
    assert refusal.sqlstate == "42501"
    assert "vendor" not in refusal.message_detail
    assert "sqldi.share" in refusal.message_hint


def test_only_the_owner_manages_a_model(own_orders, reader):
    db = own_orders
    vectors = value_of(db, "SELECT vector_table::text FROM sqldi.models")
    db.execute(f"GRANT ALL ON orders TO {reader}; SET ROLE {reader}")
    for statement in [
        "SELECT sqldi.deploy('orders', 1)",
        "SELECT sqldi.disable_ai_query('orders')",
        "SELECT sqldi.share('orders', 'public')",
        "SELECT sqldi._stage_model('orders', 8, '{}')",
        "SELECT sqldi._lock_for_training('orders')",
        "SELECT * FROM sqldi._columns",
        "UPDATE sqldi._objects SET shared_with = '{public}'",
        "INSERT INTO sqldi._owned_jobs (object, state, options) VALUES ('orders', 'queued', '{}')",
        f"DELETE FROM {vectors}",
    ]:
        assert refusal_of(db, statement).sqlstate == "42501", statement
    assert db.execute("UPDATE sqldi._owned_objects SET shared_with = '{public}'").rowcount == 0
    assert db.execute("DELETE FROM sqldi._owned_models").rowcount == 0
    assert column_of(db, "SELECT job_id FROM sqldi.training_jobs") == []
