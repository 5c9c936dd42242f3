"""Rows as arguments of the native functions, held to their keys' scores and to the SQL forms."""

import psycopg
import pytest
from psycopg import errors

from sqldi.engines.run import refresh
from support.databases import fresh_database
from support.models import (
    column_of,
    create_orders,
    orders_database,
    plan_of,
    refusal_of,
    temporary_role,
    train_quickly,
    value_of,
)

TOLERANCE = 1e-4
NEW_ORDER = """jsonb_populate_record(NULL::orders,
    '{"vendor": "never seen", "broker": "v3", "kind": "fuel", "amount": 52}')"""
PARALLEL = """SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
              SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off"""
SCORING_TRIGGER = """
    ALTER TABLE {0} ADD score float8;
    CREATE FUNCTION score_row() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.score := ai_commonality(NEW); RETURN NEW; END';
    CREATE TRIGGER score_row BEFORE INSERT ON {0} FOR EACH ROW EXECUTE FUNCTION score_row()"""
INSERT_COPY = """
    INSERT INTO orders (vendor, broker, kind, code, amount)
    SELECT vendor, broker, kind, code, amount FROM orders WHERE id = 'c7' RETURNING score"""
FIRST_ROW = "SELECT ai_commonality(o) FROM orders o WHERE id = 'c7'"
FIRST_KEY = "SELECT ai_commonality(id) FROM orders WHERE id = 'c7'"


def assert_same(db, found, expected, source="orders o"):
    pairs = db.execute(f"SELECT {found}, {expected} FROM {source}").fetchall()
    assert any(score is not None for _, score in pairs)
    assert [a for a, _ in pairs] == pytest.approx([b for _, b in pairs], abs=TOLERANCE)


def assert_as_in_sql(db, table, source):
    expected = f"sqldi.commonality('{table}', to_jsonb(r))"
    assert_same(db, "ai_commonality(r)", expected, source)


def near(score):
    return pytest.approx(score, abs=TOLERANCE)


@pytest.mark.parametrize(
    "call",
    [
        "ai_commonality({o})",
        "ai_similarity({o}, 'c7')",
        "ai_similarity('c7', {o})",
        "ai_similarity({o}, {p})",
        "ai_similarity({o}, p.id)",
        "ai_similarity({o}, p.vendor)",
        "ai_similarity({o}, using_model_column('fuel', 'kind'))",
        "ai_semantic_cluster({o}, 'c1', 'c2')",
        "ai_semantic_cluster({o}, VARIADIC ARRAY['c1', 'c2'])",
        "ai_semantic_cluster({o}, '{{c1,c2}}')",
        "ai_semantic_cluster(o.vendor, {p}, {o})",
        "ai_analogy({o}, p.kind, 'c2', 'food')",
        "ai_analogy({p}, {o}, 'c2', 'c3')",
    ],
)
def test_an_unchanged_row_scores_as_its_key(orders, call):
    source = "orders o, orders p WHERE p.id IN ('c3', 'c14')"

    assert_same(orders, call.format(o="o", p="p"), call.format(o="o.id", p="p.id"), source)


def test_a_cluster_takes_an_array_of_rows(orders):
    examples = "ARRAY(SELECT p FROM orders p WHERE id IN ('c1', 'c2'))"
    expected = "ai_semantic_cluster(id, 'c1', 'c2')"

    assert_same(orders, f"ai_semantic_cluster(id, VARIADIC {examples})", expected)
    assert_same(
        orders,
        f"ai_semantic_cluster('c1', {examples})",
        "ai_semantic_cluster(id, 'c1', 'c2')",
        "orders WHERE id = 'c1'",
    )


@pytest.mark.parametrize(
    "edit",
    ['{"vendor": "néw"}', '{"kind": null, "code": 7}', '{"amount": 1e5}', '{"amount": "NaN"}'],
)
def test_an_edited_row_scores_as_in_sql(orders, edit):
    source = f"(SELECT o FROM orders o LIMIT 2) AS two, jsonb_populate_record(o, '{edit}') AS r"

    assert_as_in_sql(orders, "orders", source)


def test_a_sub_selects_row_can_be_cast(orders):
    assert_same(orders, "ai_commonality(s::orders)", "ai_commonality(id)", "(TABLE orders) AS s")


def test_a_row_without_tokens_scores_null(orders):
    only_key = """jsonb_populate_record(NULL::orders, '{"id": "c1"}')"""

    assert value_of(orders, "SELECT ai_commonality(NULL::orders)") is None
    assert value_of(orders, f"SELECT ai_similarity({only_key}, 'c1')") is None


def test_every_kind_of_cell_scores_as_its_key_and_as_in_sql(db, dsn):
    db.execute("""
        CREATE TYPE mood AS ENUM ('low', 'high', 'none');
        CREATE DOMAIN price AS numeric;
        CREATE TABLE things (
            id int, gone int, flag bool, mood mood, code char(5), cost price, seen timestamptz,
            tags text[], story text, twice int GENERATED ALWAYS AS (id % 7 * 2) STORED);
        ALTER TABLE things DROP gone, ALTER story SET STORAGE EXTERNAL;
        INSERT INTO things
        SELECT i, i % 2 = 0, (enum_range(NULL::mood))[i % 3 + 1], (ARRAY['a', 'n/a'])[i % 3],
               i % 11, '2024-01-01'::timestamptz + i * interval '7 hours',
               ARRAY['t' || i % 4, 't' || i % 6],
               repeat('word' || i % 5 || ' tale' || i % 9 || ' ', CASE i WHEN 1 THEN 900 ELSE 2 END)
        FROM generate_series(1, 120) AS i;
        ALTER TABLE things ADD late text DEFAULT 'old';
        UPDATE things SET late = 'new' WHERE id > 60""")
    kinds = {"categorical": ("flag", "mood", "code", "twice", "late"), "numeric": ("cost", "seen")}
    train_quickly(
        dsn,
        "things",
        key="id",
        text=("story",),
        set=("tags",),
        null_values=("n/a", "none"),
        dimensions=300,
        **kinds,
    )
    edit = '{"story": "tale1 unheard", "tags": ["t1", "fresh"], "code": "zz"}'

    for change in [
        "SELECT",
        "ALTER TYPE mood RENAME VALUE 'low' TO 'glum'",
        "ALTER TYPE mood RENAME VALUE 'none' TO 'blank'",
        "ALTER TABLE things ADD extra int, ALTER code TYPE text",
        "ALTER TABLE things RENAME flag TO banner",
    ]:
        db.execute(change)
        assert_same(db, "ai_similarity(t, 5)", "ai_similarity(id, 5)", "things t")
    assert_as_in_sql(
        db, "things", f"things t, jsonb_populate_record(t, '{edit}') AS r WHERE t.id < 3"
    )


def test_a_value_that_is_new_at_a_refresh_scores_as_its_key(own_orders, dsn):
    own_orders.execute("UPDATE orders SET vendor = 'late' WHERE id IN ('c1', 'c2')")
    refresh(dsn, "orders")

    assert_same(own_orders, "ai_similarity(o, 'c1')", "ai_similarity(id, 'c1')")


def test_rows_of_partitions_children_and_views(db, dsn):
    create_orders(db, dsn)
    db.execute("""
        CREATE TABLE parts (LIKE orders) PARTITION BY LIST (kind);
        CREATE TABLE fuel (note text, amount numeric(8, 2), code int, kind text, broker text,
                           vendor text, id text);
        ALTER TABLE parts ATTACH PARTITION fuel FOR VALUES IN ('fuel');
        INSERT INTO parts SELECT * FROM orders WHERE kind = 'fuel';
        CREATE TABLE child (own int) INHERITS (orders);
        CREATE TABLE grandchild () INHERITS (child);
        CREATE VIEW narrow AS SELECT kind, id, vendor AS seller FROM orders""")
    train_quickly(dsn, "parts", key="id", ignore=("note",))
    train_quickly(dsn, "narrow", key="id")
    db.execute("INSERT INTO grandchild SELECT *, 1 FROM orders WHERE id = 'c7'")

    for table in ("parts", "fuel", "narrow"):
        assert_same(db, "ai_commonality(r)", "ai_commonality(id)", f"{table} r")
    assert value_of(db, "SELECT ai_commonality(g) FROM grandchild g") == near(
        value_of(db, FIRST_KEY)
    )

    db.execute("PREPARE detached AS SELECT ai_commonality(NULL::fuel); EXECUTE detached")
    db.execute("ALTER TABLE parts DETACH PARTITION fuel")
    assert refusal_of(db, "EXECUTE detached").message_primary == "fuel has no model"


def test_a_column_of_a_row_type_is_still_a_column(db, dsn):
    db.execute("""
        CREATE TABLE places AS SELECT 'p' || i % 3 AS town, 'z' || i % 2 AS zone
            FROM generate_series(1, 30) AS i;
        CREATE TABLE visits AS SELECT p AS place, town AS label FROM places p""")
    train_quickly(dsn, "visits", categorical=("place", "label"))
    by_value = "ai_similarity(place, ROW('p1', 'z0')::places)"

    assert_same(db, by_value, "ai_similarity(place, '(p1,z0)')", "visits")
    train_quickly(dsn, "places")
    assert_same(db, by_value, "ai_similarity(place, '(p1,z0)')", "visits")
    assert_same(
        db, "ai_commonality(place)", "sqldi.commonality('visits', 'place', place::text)", "visits"
    )


def test_a_row_beside_a_composite_key(db, dsn):
    db.execute("""
        CREATE TABLE lines (tenant int, line int, item text, size text, PRIMARY KEY (tenant, line));
        INSERT INTO lines
        SELECT i % 3, i / 3, 'i' || i % 7, 's' || i % 5 FROM generate_series(1, 90) AS i""")
    train_quickly(dsn, "lines")
    nearest = "(SELECT score FROM sqldi.rows_like('lines', to_jsonb(l), 1))"

    assert_same(
        db, "ai_similarity(l, '(1,4)')", "ai_similarity((tenant, line), '(1,4)')", "lines l"
    )
    assert_same(db, "ai_similarity(l, (tenant, line))", "1", "lines l")
    assert_same(db, nearest, "1", "lines l LIMIT 2")


def test_keys_whose_parts_differ_in_type_take_no_memory_for_each_row(db, dsn):
    db.execute("""
        CREATE TABLE pairs (a int, b int, item text, PRIMARY KEY (a, b));
        INSERT INTO pairs SELECT i % 3, i / 3, 'i' || i % 5 FROM generate_series(1, 90) i""")
    train_quickly(dsn, "pairs")
    held = "SELECT total_bytes FROM pg_backend_memory_contexts WHERE name = 'sqldi statement'"
    db.execute("""BEGIN; DECLARE scores CURSOR FOR
                  SELECT ai_similarity((a, b), (a::bigint, i % 30))
                  FROM pairs, generate_series(1, 300) i; MOVE 25000 scores""")

    assert value_of(db, held) < 500_000


def test_a_parallel_plan(orders):
    query = "SELECT ai_similarity(o, 'c7') FROM orders o"
    expected = sorted(column_of(orders, query))
    orders.execute(PARALLEL)

    assert "Gather" in plan_of(orders, query)
    assert sorted(column_of(orders, query)) == expected


def test_a_prepared_statement_takes_a_row_and_a_key(orders):
    orders.execute("SET plan_cache_mode = force_generic_plan")
    orders.execute("PREPARE alike (orders, text) AS SELECT ai_similarity($1, $2)")
    rows = "SELECT quote_literal(o), ai_similarity(id, 'c7') FROM orders o LIMIT 3"

    for row, expected in orders.execute(rows).fetchall():
        assert value_of(orders, f"EXECUTE alike({row}, 'c7')") == near(expected)


def test_a_row_beside_a_key_reads_no_table(orders):
    query = f"SELECT ai_similarity({NEW_ORDER}, 'c7')"
    expected = f"""SELECT sqldi._cosine(sqldi.embedding('orders', to_jsonb({NEW_ORDER})),
                                        sqldi.embedding('orders', to_jsonb(o)))
                   FROM orders o WHERE id = 'c7'"""

    assert plan_of(orders, query) == "Result"
    assert value_of(orders, query) == near(value_of(orders, expected))


def test_a_row_leads_a_ranked_scan_and_rows_like(own_orders):
    db = own_orders
    db.execute("CREATE INDEX ON orders (id); ANALYZE orders; SET enable_seqscan = off")
    top = f"SELECT id FROM orders ORDER BY ai_similarity(id, {NEW_ORDER}) DESC NULLS LAST LIMIT 5"
    arguments = f"'orders', to_jsonb({NEW_ORDER}), 5"
    db.execute(f"DELETE FROM orders WHERE id = '{value_of(db, top)}'")

    native = db.execute(f"SELECT * FROM sqldi.rows_like({arguments})").fetchall()
    portable = db.execute(f"SELECT * FROM sqldi._portable_rows_like({arguments})").fetchall()

    assert "Custom Scan" in plan_of(db, top)
    assert [key for key, _, _ in native] == column_of(db, top)
    assert native == [(key, near(score), rows) for key, score, rows in portable]
    assert column_of(db, "SELECT * FROM sqldi.rows_like('orders', '{}')") == []


def test_rows_in_functions_and_trigger_conditions(own_orders):
    db = own_orders
    db.execute("""
        CREATE FUNCTION alike(orders, text) RETURNS float8 STABLE RETURN ai_similarity($1, $2);
        CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER skip BEFORE INSERT ON orders FOR EACH ROW
            WHEN (ai_similarity(NEW, 'c7') > 0.9999) EXECUTE FUNCTION skip()""")
    copy = "INSERT INTO orders SELECT * FROM orders WHERE id IN ('c7', 'c18') RETURNING id"

    assert_same(db, "alike(o, 'c7')", "ai_similarity(id, 'c7')")
    assert_same(db, "alike(o, id)", "1")
    assert column_of(db, copy) == ["c18"]


def test_without_preloading(cold_server):
    with orders_database(cold_server) as dsn:
        with psycopg.connect(dsn, autocommit=True) as db:
            expected = value_of(db, FIRST_KEY)
            db.execute(SCORING_TRIGGER.format("orders"))
            db.execute("CREATE VIEW narrow AS SELECT id, vendor, kind FROM orders")
            train_quickly(dsn, "narrow", key="id")
        for query, score in [
            (FIRST_ROW, expected),
            (INSERT_COPY, expected),
            ("SELECT ai_similarity(n, 'c7') FROM narrow n WHERE id = 'c7'", 1),
        ]:
            with psycopg.connect(dsn) as first_use:
                assert value_of(first_use, query) == near(score)


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_trigger_follows_deploys(own_orders, dsn, in_transaction):
    own_orders.execute(SCORING_TRIGGER.format("orders"))
    scores = []
    with psycopg.connect(dsn, autocommit=not in_transaction) as writer:
        for dimensions in (33, 8):
            train_quickly(dsn, "orders", dimensions=dimensions, ignore=("note", "score"))
            scores.append(value_of(own_orders, FIRST_KEY))
            assert [value_of(writer, INSERT_COPY) for _ in range(2)] == [near(scores[-1])] * 2

    assert scores[0] != near(scores[1])


def test_an_old_snapshot_keeps_its_version_and_passes_it_to_no_other(own_orders, dsn):
    old = value_of(own_orders, FIRST_KEY)
    with psycopg.connect(dsn, autocommit=True) as db:
        db.execute(f"BEGIN; DECLARE early CURSOR FOR {FIRST_ROW}")
        train_quickly(dsn, "orders", dimensions=8)
        new = value_of(own_orders, FIRST_KEY)

        assert value_of(db, FIRST_ROW) == near(new)
        assert value_of(db, "FETCH early") == near(old)
        assert value_of(db, FIRST_ROW) == near(new)
    assert old != near(new)


@pytest.mark.parametrize(
    ("grant", "revoke"),
    [
        ("GRANT SELECT ON orders TO {role}", "REVOKE SELECT ON orders FROM {role}"),
        ("GRANT SELECT ON orders TO {role}", "ALTER TABLE orders ENABLE ROW LEVEL SECURITY"),
        ("GRANT pg_read_all_data TO {role}", "REVOKE pg_read_all_data FROM {role}"),
        ("ALTER ROLE {role} SUPERUSER", "ALTER ROLE {role} NOSUPERUSER"),
        (
            "GRANT SELECT (id, vendor, broker, kind, code, amount) ON orders TO {role}",
            "REVOKE SELECT (code) ON orders FROM {role}",
        ),
        ("SELECT sqldi.share('orders', '{role}')", "SELECT sqldi.unshare('orders', '{role}')"),
    ],
)
def test_rights_are_followed_between_statements(orders, shared_orders_dsn, grant, revoke):
    score = f"SELECT ai_commonality({NEW_ORDER})"
    with (
        temporary_role(orders) as role,
        psycopg.connect(shared_orders_dsn, autocommit=True) as db,
    ):
        expected = value_of(db, score)
        db.execute(f"SET ROLE {role}")
        assert refusal_of(db, score).sqlstate == errors.InsufficientPrivilege.sqlstate
        orders.execute(grant.format(role=role))
        try:
            db.execute("BEGIN")
            assert [value_of(db, score) for _ in range(2)] == [expected] * 2
            orders.execute(revoke.format(role=role))
            assert refusal_of(db, score).sqlstate == errors.InsufficientPrivilege.sqlstate
        finally:
            db.execute("ROLLBACK")
            orders.execute("ALTER TABLE orders DISABLE ROW LEVEL SECURITY")


def test_what_an_old_snapshot_may_use_ends_with_it(own_orders, dsn):
    score = f"SELECT ai_commonality({NEW_ORDER})"
    with temporary_role(own_orders) as role, psycopg.connect(dsn, autocommit=True) as db:
        own_orders.execute(f"SELECT sqldi.share('orders', '{role}')")
        db.execute(f"SET ROLE {role}")
        db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        own_orders.execute(f"SELECT sqldi.unshare('orders', '{role}')")
        assert value_of(db, score) is not None
        db.execute("COMMIT")

        assert refusal_of(db, score).sqlstate == errors.InsufficientPrivilege.sqlstate


def test_a_dropped_column_is_an_error_until_it_is_rolled_back(own_orders):
    expected = value_of(own_orders, FIRST_ROW)
    with own_orders.transaction(force_rollback=True):
        own_orders.execute("ALTER TABLE orders DROP broker")
        assert "dropped or changed" in refusal_of(own_orders, FIRST_ROW).message_primary

    assert value_of(own_orders, FIRST_ROW) == expected


def test_a_session_resolves_its_columns_once(orders):
    calls = "SELECT pg_stat_get_xact_function_calls('sqldi._resolve'::regproc)"
    orders.execute("SET track_functions = 'pl'; BEGIN")
    orders.execute(FIRST_ROW)
    first = value_of(orders, calls)
    for _ in range(20):
        orders.execute(FIRST_ROW)

    # Autovacuum may announce a change in between.
    assert 0 < value_of(orders, calls) < 5 * first


def test_working_vectors_are_shared_and_let_go(db, dsn):
    db.execute("""CREATE TABLE wide AS
                  SELECT i AS id, 'v' || i % 900 AS vendor, 'k' || i % 7 AS kind
                  FROM generate_series(1, 1800) AS i""")
    train_quickly(dsn, "wide", key="id", categorical=("vendor", "kind"))
    query = "SELECT ai_commonality(w) FROM wide w"
    with psycopg.connect(dsn, autocommit=True) as uncached:
        uncached.execute("SET sqldi.cache_size = 0; SET work_mem = 64")
        expected = column_of(uncached, query)
        assert column_of(uncached, "TABLE sqldi.cache") == []

    assert column_of(db, query) == expected
    assert db.execute("SELECT column_name, in_use FROM sqldi.cache").fetchall() == [
        ("vendor", False)
    ]
    assert value_of(db, "SELECT ai_similarity(vendor, 'v1') FROM wide WHERE id = 1") == 1
    assert column_of(db, query) == expected


def test_mistakes_get_clear_errors(server):
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        create_orders(db, dsn)
        db.execute("""CREATE TABLE plain AS SELECT vendor, kind FROM orders;
                      CREATE TABLE keyless AS TABLE plain""")
        train_quickly(dsn, "keyless")
        assert_as_in_sql(db, "keyless", "(SELECT r FROM keyless r LIMIT 2) AS two")

        for query, message in {
            "ai_commonality(p) FROM plain p": "plain has no model",
            "ai_similarity(id, p) FROM orders, plain p": "plain has no model",
            "ai_similarity(k, 'v1') FROM keyless k": "has no key",
            "ai_similarity(o, k) FROM orders o, keyless k": "two models",
            "ai_commonality(s) FROM (TABLE orders) AS s": "no column to go by",
            "ai_similarity(o, ARRAY[o]) FROM orders o": "not one row",
            "sqldi._commonality('orders', '{\"\"}', p) FROM plain p": 'no column "broker"',
            "sqldi._most_similar_to('orders', 'id', '{1}', 1)": "has 33 numbers",
        }.items():
            refusal = refusal_of(db, f"SELECT {query}")
            assert message in refusal.message_primary
            assert refusal.message_hint

        db.execute(FIRST_ROW)
        db.execute("UPDATE sqldi._models SET row_constant = NULL")
        assert refusal_of(db, FIRST_ROW).message_hint == "Run: sqldi refresh public.orders"
