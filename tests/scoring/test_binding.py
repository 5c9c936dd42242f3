"""Each call must use the model that the portable function is told to use."""

import psycopg
import pytest

from support.databases import fresh_database
from support.models import (
    ORDERS_KINDS,
    assert_same_scores,
    column_of,
    create_orders,
    refusal_of,
    train_quickly,
    value_of,
)

RELATIONS = """
    CREATE VIEW own_model AS SELECT vendor AS seller, broker, id FROM orders WHERE code % 2 = 0;
    CREATE VIEW over_own_model AS SELECT seller AS shop FROM own_model;
    CREATE VIEW no_model AS SELECT id, broker AS agent, vendor FROM orders;
    CREATE VIEW barrier WITH (security_barrier) AS SELECT vendor FROM orders;
    CREATE MATERIALIZED VIEW frozen AS SELECT vendor, code FROM orders;
    CREATE TABLE rivals AS SELECT vendor, broker FROM orders WHERE code % 3 = 0;
    CREATE TABLE lookup AS SELECT 'v' || i AS vendor, i FROM generate_series(0, 21) AS i;
    CREATE TABLE parted (vendor text, kind text, broker text) PARTITION BY LIST (kind);
    CREATE TABLE food PARTITION OF parted FOR VALUES IN ('food') PARTITION BY HASH (broker);
    CREATE TABLE food_all PARTITION OF food FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE fuel (broker text, kind text, vendor text);
    ALTER TABLE parted ATTACH PARTITION fuel FOR VALUES IN ('fuel');
    INSERT INTO parted SELECT vendor, kind, broker FROM orders;
    CREATE UNIQUE INDEX ON orders (id);

    CREATE VIEW scored AS SELECT vendor, ai_similarity(vendor, 'v2') AS score FROM orders;
    CREATE VIEW scored_view AS SELECT seller, ai_similarity(seller, 'v2') AS score FROM own_model;
    CREATE FUNCTION inlined(text) RETURNS TABLE (seller text, score float8) LANGUAGE sql STABLE
        AS 'SELECT seller, ai_similarity(seller, $1) FROM own_model';
    CREATE FUNCTION inlined_twice(text) RETURNS TABLE (seller text, score float8) LANGUAGE sql
        STABLE AS 'SELECT * FROM inlined($1)';
    CREATE FUNCTION atomic(text) RETURNS TABLE (seller text, score float8) LANGUAGE sql STABLE
        BEGIN ATOMIC
            SELECT seller, ai_similarity(seller, using_model_column($1, seller)) FROM own_model;
        END;
    CREATE FUNCTION of_id(text) RETURNS float8 LANGUAGE sql STABLE
        AS $$SELECT ai_similarity(vendor, 'v2') FROM orders WHERE id = $1$$;
    CREATE FUNCTION procedural(wanted text) RETURNS TABLE (name text, score float8)
        LANGUAGE plpgsql
        AS 'BEGIN RETURN QUERY SELECT vendor, ai_similarity(vendor, wanted) FROM orders; END';
    CREATE FUNCTION of_parameter(text) RETURNS float8 LANGUAGE sql STABLE
        RETURN ai_similarity($1, 'v2');
    CREATE FUNCTION vendors() RETURNS SETOF text LANGUAGE sql STABLE AS 'SELECT vendor FROM orders';
"""

ORDERS = ("orders", "vendor")
BROKERS = ("orders", "broker")
OWN_MODEL = ("own_model", "seller")

# Each case has the object and the column whose model must be used, and a query that returns a value
# and its score against v2.
CASES = {
    "table": (ORDERS, "SELECT vendor, ai_similarity(vendor, 'v2') FROM orders"),
    "literal first": (ORDERS, "SELECT vendor, ai_similarity('v2', vendor) FROM orders"),
    "aliases": (BROKERS, "SELECT c, ai_similarity(o.c, 'v2') FROM orders AS o (a, b, c)"),
    "collation": (ORDERS, "SELECT vendor, ai_similarity(vendor COLLATE \"C\", 'v2') FROM orders"),
    "view without a model": (BROKERS, "SELECT agent, ai_similarity(agent, 'v2') FROM no_model"),
    "barrier view": (ORDERS, "SELECT vendor, ai_similarity(vendor, 'v2') FROM barrier"),
    "view with a model": (OWN_MODEL, "SELECT seller, ai_similarity(seller, 'v2') FROM own_model"),
    "view over that": (OWN_MODEL, "SELECT shop, ai_similarity(shop, 'v2') FROM over_own_model"),
    "materialized view": (
        ("frozen", "vendor"),
        "SELECT vendor, ai_similarity(vendor, 'v2') FROM frozen",
    ),
    "sub-select": (
        BROKERS,
        "SELECT b, ai_similarity(b, 'v2') FROM (SELECT broker FROM orders) s(b)",
    ),
    "sub-select with DISTINCT": (
        OWN_MODEL,
        "SELECT s, ai_similarity(s, 'v2') FROM (SELECT DISTINCT seller FROM own_model) AS t (s)",
    ),
    "CTE": (
        ORDERS,
        "WITH o (v) AS (SELECT vendor FROM orders) SELECT v, ai_similarity(v, 'v2') FROM o",
    ),
    "materialized CTE, from a sub-select": (
        OWN_MODEL,
        """WITH a AS MATERIALIZED (SELECT seller FROM own_model), b AS (SELECT * FROM a)
           SELECT * FROM (SELECT seller, ai_similarity(seller, 'v2') FROM b OFFSET 0) AS s""",
    ),
    "recursive CTE": (
        ORDERS,
        """WITH RECURSIVE r (v, n) AS (
               SELECT vendor, 1 FROM orders UNION SELECT v, n + 1 FROM r WHERE n < 3)
           SELECT v, ai_similarity(v, 'v2') FROM r""",
    ),
    "writing CTE": (
        BROKERS,
        """WITH gone AS (DELETE FROM orders RETURNING broker)
           SELECT broker, ai_similarity(broker, 'v2') FROM gone""",
    ),
    "lateral": (
        OWN_MODEL,
        """SELECT seller, s
           FROM own_model, LATERAL (SELECT ai_similarity(seller, 'v2') OFFSET 0) AS l (s)""",
    ),
    "correlated": (ORDERS, "SELECT vendor, (SELECT ai_similarity(vendor, 'v2')) FROM orders"),
    "correlated, borrowing": (
        ORDERS,
        """SELECT l.vendor, (SELECT max(ai_similarity(o.vendor, l.vendor))
                             FROM orders o WHERE o.vendor = 'v2') FROM lookup l""",
    ),
    "join": (
        ("rivals", "vendor"),
        """SELECT r.vendor, ai_similarity(r.vendor, 'v2')
           FROM orders o JOIN rivals r ON r.vendor = o.broker""",
    ),
    "join alias": (
        BROKERS,
        """SELECT j.broker, ai_similarity(j.broker, 'v2')
           FROM (lookup JOIN orders USING (vendor)) AS j""",
    ),
    "outer join": (
        ORDERS,
        "SELECT vendor, ai_similarity(vendor, 'v2') FROM lookup RIGHT JOIN orders USING (vendor)",
    ),
    "full join": (
        ORDERS,
        "SELECT vendor, ai_similarity(vendor, 'v2') FROM lookup FULL JOIN orders USING (vendor)",
    ),
    "self-join": (
        ORDERS,
        """SELECT a.vendor, ai_similarity(a.vendor, b.vendor)
           FROM orders a JOIN orders b ON b.id = 'c2'""",
    ),
    "column without a model borrows": (
        ORDERS,
        """SELECT l.vendor, ai_similarity(l.vendor, o.vendor)
           FROM lookup l, orders o WHERE o.id = 'c2'""",
    ),
    "GROUP BY": (ORDERS, "SELECT vendor, ai_similarity(vendor, 'v2') FROM orders GROUP BY vendor"),
    "GROUP BY the call": (
        ORDERS,
        """SELECT min(vendor), ai_similarity(vendor, 'v2') FROM orders
           GROUP BY ai_similarity(vendor, 'v2') HAVING ai_similarity(vendor, 'v2') < 2""",
    ),
    "ROLLUP": (
        OWN_MODEL,
        "SELECT seller, ai_similarity(seller, 'v2') FROM own_model GROUP BY ROLLUP (seller, id)",
    ),
    "window": (
        ORDERS,
        "SELECT vendor, max(ai_similarity(vendor, 'v2')) OVER (PARTITION BY vendor) FROM orders",
    ),
    "inside a set operation": (
        ORDERS,
        """SELECT vendor, ai_similarity(vendor, 'v2') FROM orders
           UNION ALL SELECT vendor, ai_similarity(vendor, 'v2') FROM no_model""",
    ),
    "over UNION ALL": (
        ORDERS,
        """SELECT v, ai_similarity(v, 'v2')
           FROM (SELECT vendor FROM orders UNION ALL SELECT vendor FROM no_model) AS u (v)""",
    ),
    "over EXCEPT": (
        ORDERS,
        """SELECT v, ai_similarity(v, 'v2') FROM (
               SELECT vendor FROM orders
               EXCEPT SELECT vendor FROM orders WHERE kind = 'food') AS u (v)""",
    ),
    "partitioned table": (
        ("parted", "vendor"),
        "SELECT vendor, ai_similarity(vendor, 'v2') FROM parted",
    ),
    "partition in another column order": (
        ("parted", "vendor"),
        "SELECT vendor, ai_similarity(vendor, 'v2') FROM fuel",
    ),
    "partition of a partition": (
        ("parted", "broker"),
        "SELECT broker, ai_similarity(broker, 'v2') FROM food_all",
    ),
    "stored view": (ORDERS, "SELECT * FROM scored"),
    "stored view over a view": (OWN_MODEL, "SELECT * FROM scored_view"),
    "inlined SQL function": (OWN_MODEL, "SELECT * FROM inlined('v2')"),
    "nested SQL functions": (OWN_MODEL, "SELECT * FROM inlined_twice('v2')"),
    "BEGIN ATOMIC": (OWN_MODEL, "SELECT * FROM atomic('v2')"),
    "scalar SQL function": (ORDERS, "SELECT vendor, of_id(id) FROM orders LIMIT 30"),
    "PL/pgSQL": (ORDERS, "SELECT * FROM procedural('v2')"),
    "UPDATE": (
        ORDERS,
        """UPDATE orders SET note = ai_similarity(vendor, 'v2')
           WHERE ai_similarity(broker, 'v2') < 2 RETURNING vendor, note::float8""",
    ),
    "UPDATE of a view with a model": (
        OWN_MODEL,
        "UPDATE over_own_model SET shop = shop RETURNING shop, ai_similarity(shop, 'v2')",
    ),
    "ON CONFLICT": (
        ORDERS,
        """INSERT INTO orders SELECT * FROM orders ON CONFLICT (id)
           DO UPDATE SET note = ai_similarity(excluded.vendor, 'v2')
           RETURNING vendor, note::float8""",
    ),
    "MERGE": (
        ORDERS,
        """MERGE INTO orders o USING lookup l ON o.vendor = l.vendor
           WHEN MATCHED THEN UPDATE SET note = ai_similarity(o.vendor, 'v2');
           SELECT vendor, note::float8 FROM orders JOIN lookup USING (vendor)""",
    ),
    "marker with a column": (
        BROKERS,
        "SELECT vendor, ai_similarity(using_model_column(vendor, broker), 'v2') FROM orders",
    ),
    "marker with a name, under GROUP BY": (
        BROKERS,
        """SELECT vendor, ai_similarity(using_model_column(vendor, 'Broker'), 'v2')
           FROM orders GROUP BY vendor""",
    ),
    "marker settles a mixed union": (
        ORDERS,
        """SELECT v, ai_similarity(using_model_column(v, o.vendor), 'v2')
           FROM (SELECT broker FROM orders UNION SELECT vendor FROM rivals) AS u (v),
                orders o WHERE o.id = 'c1'""",
    ),
}

# Without preloading, the planner has flattened these queries before it loads the library, so the
# column's origin is lost.
NEED_PRELOADING = {
    "view with a model",
    "view over that",
    "lateral",
    "full join",
    "ROLLUP",
    "stored view over a view",
    "inlined SQL function",
    "nested SQL functions",
    "BEGIN ATOMIC",
    "UPDATE of a view with a model",
}

REFUSALS = {
    "no model": ("55000", "sqldi train", "SELECT ai_similarity(vendor, 'v1') FROM lookup"),
    "untrained": ("42703", "sqldi train", "SELECT ai_similarity(note, 'x') FROM orders"),
    "unknown name": (
        "42703",
        "sqldi train",
        "SELECT ai_similarity(id, using_model_column('v1', '\"Vendor\"')) FROM orders",
    ),
    "qualified name": (
        "42602",
        "Leave out",
        "SELECT ai_similarity(id, using_model_column('v1', 'orders.vendor')) FROM orders",
    ),
    "NULL name": (
        "22023",
        "NULL",
        "SELECT ai_similarity(id, using_model_column('v1', NULL)) FROM orders",
    ),
    "two models": (
        "42P10",
        "using_model_column",
        "SELECT ai_similarity(o.vendor, r.vendor) FROM orders o, rivals r",
    ),
    "literals": ("42P10", "using_model_column", "SELECT ai_similarity('v1', 'v2')"),
    "expression": ("42P10", "using_model_column", "SELECT ai_commonality(trim(id)) FROM orders"),
    "literal member": (
        "42P10",
        "sqldi.semantic_cluster",
        "SELECT ai_semantic_cluster('v1', vendor, broker) FROM orders",
    ),
    "literal targets": (
        "42P10",
        "sqldi.analogy",
        "SELECT ai_analogy('v1', 'fuel', vendor, 'food') FROM orders",
    ),
    "mixed union": (
        "42702",
        "using_model_column",
        """SELECT ai_similarity(v, 'v1')
           FROM (SELECT vendor FROM orders UNION ALL SELECT vendor FROM rivals) AS u (v)""",
    ),
    "marker of a column without a model": (
        "55000",
        "sqldi train",
        "SELECT ai_similarity(id, using_model_column('v1', l.vendor)) FROM orders, lookup l",
    ),
    "marker alone": ("0A000", "ai_similarity", "SELECT using_model_column(1, id) FROM orders"),
    "function's parameter": ("42P10", "", "SELECT of_parameter(vendor) FROM orders"),
    "function's result": ("42P10", "", "SELECT ai_commonality(v) FROM vendors() AS v"),
    "constraint": ("42P10", "", "ALTER TABLE orders ADD CHECK (ai_commonality(vendor) > 0)"),
}


@pytest.fixture(scope="module", params=["server", "cold_server"])
def relations(request):
    with fresh_database(request.getfixturevalue(request.param)) as dsn:
        with psycopg.connect(dsn, autocommit=True) as db:
            create_orders(db, dsn)
            db.execute(RELATIONS)
        for table in ("own_model", "frozen", "rivals", "parted"):
            train_quickly(dsn, table)
        yield dsn


@pytest.fixture
def session(relations):
    """A connection that has run nothing, and whose changes are rolled back."""
    with psycopg.connect(relations) as connection:
        yield connection
        connection.rollback()


def is_preloaded(db):
    return "sqldi" in value_of(db, "SHOW shared_preload_libraries")


def expected_scores(db, model, values):
    query = "SELECT sqldi.similarity(%s, %s, v, 'v2') FROM unnest(%s::text[]) AS v"
    return column_of(db, query, [*model, list(values)])


@pytest.mark.parametrize("name", CASES)
def test_call_uses_the_right_model_column(session, name):
    model, query = CASES[name]
    if name in NEED_PRELOADING and not is_preloaded(session):
        assert "shared_preload_libraries" in refusal_of(session, query).message_hint
        session.rollback()
    cursor = session.execute(query)
    cursor.nextset()  # MERGE has no RETURNING on PostgreSQL 16, so a SELECT follows it.
    values, scores = zip(*cursor, strict=True)
    assert any(score not in (None, 1) for score in scores)
    assert list(scores) == pytest.approx(expected_scores(session, model, values), abs=1e-5)


def test_the_models_can_be_told_apart(session):
    models = {model for model, _ in CASES.values()}
    assert len({round(expected_scores(session, m, ["v4"])[0], 4) for m in models}) == len(models)


@pytest.mark.parametrize("name", REFUSALS)
def test_call_is_refused_rather_than_guessed(session, name):
    sqlstate, hint, query = REFUSALS[name]
    is_cold = not is_preloaded(session)
    refusal = refusal_of(session, query)
    if is_cold and "shared_preload_libraries" in refusal.message_hint:
        session.rollback()
        refusal = refusal_of(session, query)
    assert refusal.sqlstate == sqlstate
    assert hint in refusal.message_hint


@pytest.mark.parametrize("mode", ["force_generic_plan", "force_custom_plan"])
@pytest.mark.parametrize(
    ("call", "parameters", "portable"),
    [
        ("ai_similarity(code, $1)", "'104'", "similarity('orders', 'code', code::text, '104')"),
        ("ai_similarity($1, vendor)", "'v1'", "similarity('orders', 'vendor', vendor, 'v1')"),
        (
            "ai_similarity(id, using_model_column($1, $2))",
            "'v1', 'broker'",
            "similarity('orders', 'id', id, 'v1', 'broker')",
        ),
        (
            "ai_semantic_cluster(code, $1, $2)",
            "'101', '107'",
            "semantic_cluster('orders', 'code', code::text, '101', '107')",
        ),
        (
            "ai_semantic_cluster(code, VARIADIC $1::int[])",
            "'{101,107}'",
            "semantic_cluster('orders', 'code', code::text, '101', '107')",
        ),
        (
            "ai_analogy($1, 101, vendor, code)",
            "'v1'",
            "analogy('orders', 'vendor', 'code', 'v1', '101', vendor, code::text)",
        ),
    ],
)
def test_prepared_statement_with_untyped_parameters(session, mode, call, parameters, portable):
    session.execute(f"SET plan_cache_mode = {mode}")
    session.execute(f"PREPARE scores AS SELECT {call} FROM orders")
    for _ in range(2):
        assert_same_scores(
            column_of(session, f"EXECUTE scores({parameters})"),
            column_of(session, f"SELECT sqldi.{portable} FROM orders"),
        )


def test_driver_parameters_beside_numbers(orders):
    query = "SELECT ai_semantic_cluster(code, %s, %s) FROM orders"
    assert column_of(orders, query, ["101", 107]) == column_of(orders, query, [101, 107])


def test_prepared_statement_follows_a_view_that_gains_and_loses_a_model(own_orders, dsn):
    db = own_orders
    db.execute("CREATE VIEW some_orders AS SELECT * FROM orders WHERE code % 2 = 0")
    db.execute("PREPARE scores AS SELECT ai_similarity(vendor, 'v2') FROM some_orders")

    def check_against(model):
        expected = f"SELECT sqldi.similarity('{model}', 'vendor', vendor, 'v2') FROM some_orders"
        assert_same_scores(column_of(db, "EXECUTE scores"), column_of(db, expected))

    check_against("orders")
    train_quickly(dsn, "some_orders", **ORDERS_KINDS)
    check_against("some_orders")
    train_quickly(dsn, "some_orders", **ORDERS_KINDS | {"dimensions": 5})
    check_against("some_orders")
    with psycopg.connect(dsn) as other:
        other.execute("SELECT sqldi.disable_ai_query('some_orders')")
    check_against("orders")
