"""ai_accounting: calls, time and cache hits of the AI functions."""

import time

import pytest

from support.editions import as_role, connect, database_name
from support.models import create_orders, plan_of, refusal_of, temporary_role, value_of
from support.perf import perf_database, rows_of

SCORES = "SELECT sum(ai_similarity(id, 'c1')) FROM orders"
NEIGHBORS = "SELECT * FROM sqldi.most_similar('orders', 'id', 'c1')"


@pytest.fixture(scope="module")
def orders_dsn(perf_server):
    with perf_database(perf_server) as dsn:
        with connect(dsn) as db:
            create_orders(db, dsn)
            db.execute("CREATE INDEX ON orders (id); ANALYZE orders")
        yield dsn


@pytest.fixture
def admin(orders_dsn):
    with connect(orders_dsn) as db:
        yield db


@pytest.fixture
def user(admin, orders_dsn):
    """A new role, whose accounts start from nothing."""
    with temporary_role(admin) as role:
        admin.execute(f"GRANT SELECT ON orders TO {role}")
        admin.execute(f"GRANT SET ON PARAMETER sqldi.cache_size TO {role}")
        with connect(as_role(orders_dsn, role)) as db:
            yield db


def accounts_of(db):
    return {row.function_name: row for row in rows_of(db, "TABLE ai_accounting")}


def calls_of(db):
    return {name: row.calls for name, row in accounts_of(db).items()}


def test_each_function_counts_its_calls_for_its_role(user, admin, orders_dsn):
    totals = "SELECT ai_calls FROM _hook_databases(), pg_database WHERE oid = dbid AND datname = %s"
    before = value_of(admin, totals, [database_name(orders_dsn)])
    admin.execute(NEIGHBORS)
    user.execute(SCORES)
    user.execute("SELECT ai_commonality(vendor) FROM orders LIMIT 7")
    user.execute("SELECT ai_analogy('v1', 'fuel', vendor, kind) FROM orders LIMIT 5")
    user.execute("SELECT ai_semantic_cluster(vendor, 'v1', 'v2') FROM orders LIMIT 3")
    user.execute(f"{NEIGHBORS}; {NEIGHBORS}")
    expected = {
        "ai_similarity": 400,
        "ai_commonality": 7,
        "ai_analogy": 5,
        "ai_semantic_cluster": 3,
        "most_similar": 2,
    }
    assert calls_of(user) == expected
    assert value_of(admin, totals, [database_name(orders_dsn)]) == before + 1 + 417
    for row in accounts_of(user).values():
        assert (row.datname, row.usename) == (database_name(orders_dsn), user.info.user)
        assert 0 < row.cpu_ms <= row.elapsed_ms
    assert (
        len(rows_of(admin, "SELECT FROM ai_accounting WHERE usename = %s", [user.info.user])) == 5
    )


def test_parallel_workers_and_failed_statements_count(user):
    user.execute("SET debug_parallel_query = on")
    assert "Gather" in plan_of(user, SCORES)
    user.execute(SCORES)
    assert calls_of(user) == {"ai_similarity": 400}
    user.execute("RESET debug_parallel_query")
    refusal_of(user, "SELECT 1 / (sum(ai_similarity(id, 'c1')) * 0) FROM orders")
    assert calls_of(user) == {"ai_similarity": 800}


def test_a_ranked_scan_is_one_call(user):
    top = "SELECT id FROM orders WHERE ai_similarity(id, 'c1') > 0 ORDER BY ai_similarity(id, 'c1')"
    user.execute("SET enable_seqscan = off; SET enable_sort = off")
    assert "Ranked By" in plan_of(user, f"{top} DESC LIMIT 3")
    user.execute(f"{top} DESC LIMIT 3")
    accounts = accounts_of(user)
    assert accounts["ranked scan"].calls == 1
    assert accounts["ranked scan"].elapsed_ms > 0
    assert accounts["ai_similarity"].calls < 20


def test_a_call_that_reads_the_vector_table_is_no_hit(user, admin):
    user.execute("SET sqldi.cache_size = 0")
    user.execute(f"{SCORES}; {NEIGHBORS}")
    user.execute("SELECT sum(ai_commonality(vendor)) FROM orders")
    cold = accounts_of(user)
    assert cold["ai_similarity"].cache_hit_pct < 1
    assert cold["most_similar"].cache_hits == 0
    assert cold["ai_commonality"].cache_hit_pct == 95  # each of 20 vendors is read once

    admin.execute(NEIGHBORS)
    user.execute("RESET sqldi.cache_size")
    user.execute(f"{SCORES}; {NEIGHBORS}")
    warm = accounts_of(user)
    assert warm["ai_similarity"].cache_hits > 390
    assert warm["most_similar"].cache_hits == 1


def test_time_is_that_inside_the_function(user, admin):
    user.execute("SELECT ai_commonality(vendor), pg_sleep(0.1) FROM orders LIMIT 3")
    assert accounts_of(user)["ai_commonality"].elapsed_ms < 150

    # A wait for the model is elapsed time, and no CPU time.
    with user.pipeline() as pipeline:
        with admin.transaction():
            admin.execute("LOCK sqldi._columns")
            user.execute(SCORES)
            time.sleep(0.3)
        pipeline.sync()
    waited = accounts_of(user)["ai_similarity"]
    assert waited.elapsed_ms - waited.cpu_ms > 200


def test_the_sampled_time_of_many_calls_is_near_the_whole(user):
    user.execute("SET sqldi.cache_size = 0; SET work_mem = 64")
    user.execute("""
        SELECT sum(ai_similarity(id || i, using_model_column('c1', id)))
        FROM orders, generate_series(1, 200) i""")
    statement_ms = value_of(user, "SELECT max(cpu_ms) FROM _hook_statements()")
    scored = accounts_of(user)["ai_similarity"]
    assert scored.calls == 80_000
    assert 0.3 * statement_ms < scored.cpu_ms <= statement_ms
