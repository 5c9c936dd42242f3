"""The prediction functions in C, held to the SQL forms."""

import psycopg
import pytest
from psycopg import errors

from sqldi.engines.run import refresh
from support.collations import create_loose_collation
from support.databases import fresh_database
from support.models import (
    column_of,
    create_orders,
    plan_of,
    refusal_of,
    temporary_role,
    train_quickly,
    value_of,
)

TOLERANCE = 1e-4
# `shop` has more values than a code votes for, and many of them have one row.
VISITS = """
CREATE TYPE mood AS ENUM ('calm', 'cross', 'glad');
SELECT setseed(0.25);
CREATE TABLE visits AS
SELECT i AS id, 'shöp ' || shop AS shop, 'area ' || shop % 12 AS area,
       (enum_range(NULL::mood))[(shop + (random() < 0.2)::int) % 3 + 1] AS mood,
       CASE WHEN i % 9 > 0 THEN shop % 2 = 0 OR random() < 0.1 END AS paid,
       CASE WHEN i % 11 > 0 THEN shop % 12 * 40 * random() END::numeric(8, 2) AS amount,
       shop % 12 - (random() * 9)::int AS items,
       ('2024-01-01'::date + (shop % 12 * 30 + random() * 200) * interval '1h')::timestamp(0) AS at,
       CASE WHEN i % 5 > 0 THEN 'w' || shop % 3 || ' x' || i % 7 END AS note,
       CASE WHEN i % 7 > 0 THEN ARRAY['t' || shop % 4, 'all'] END AS tags,
       'n' || (random() * 3)::int AS noise, NULL::int AS empty
FROM (SELECT i, (random() ^ 3 * 600)::int AS shop FROM generate_series(1, 1500) AS i) AS drawn"""
KINDS = {"text": ["note"], "set": ["tags"], "categorical": ["shop"], "numeric": ["items", "empty"]}
TARGETS = ["shop", "mood", "paid", "amount", "items", "at"]
EDITS = [
    "{}",
    '{"id": -1}',
    '{"id": null}',
    '{"id": null, "area": "never seen", "note": "w1 unheard", "tags": ["t1", "other"]}',
    '{"shop": "shöp 1x", "mood": "glad", "amount": 1e5, "at": "1960-01-01 05:00"}',
    '{"shop": null, "mood": null, "paid": null, "amount": null, "at": null}',
]
FIRST = "SELECT ai_predict(o, 'kind') FROM orders o WHERE id = 'c7'"
PART = """SELECT part_table::text FROM sqldi.models, sqldi._part_tables(model_id)
          WHERE deployed AND object = 'visits'::regclass AND part = %s"""


@pytest.fixture(scope="module")
def visits_dsn(server):
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute(VISITS)
        train_quickly(dsn, "visits", key="id", predict="all", **KINDS)
        yield dsn


@pytest.fixture
def visits(visits_dsn):
    """A connection whose changes are rolled back."""
    with psycopg.connect(visits_dsn, autocommit=True) as db, db.transaction(force_rollback=True):
        yield db


@pytest.fixture
def orders(db, dsn):
    create_orders(db, dsn, predict=["kind", "amount"])
    return db


def near(expected):
    return pytest.approx(expected, abs=TOLERANCE)


def refusal(db, query):
    with db.transaction(force_rollback=True):
        found = refusal_of(db, query)
    return found.sqlstate, found.message_primary, found.message_hint


def assert_as_in_sql(db, table, column, rows):
    """`rows` is a query with one column, of the table's type."""
    found = db.execute(
        f"""WITH given AS (SELECT row_number() OVER () AS place, r FROM ({rows}) AS q (r))
            SELECT ai_predict(r, %(column)s), predicted, ai_surprise(r, %(column)s), surprise,
                   ai_probability(r, %(column)s, predicted), probability
            FROM given JOIN sqldi._predictions('{table}', %(column)s, VARIADIC ARRAY(
                SELECT to_jsonb(r) FROM given ORDER BY place)) USING (place)""",
        {"column": column},
    ).fetchall()
    assert found
    assert [row[0] for row in found] == [row[1] for row in found]
    assert [row[2] for row in found] == near([row[3] for row in found])
    assert [row[4] for row in found] == near([row[5] for row in found])


def edited_rows(table, edits):
    listed = ", ".join(f"'{edit}'" for edit in edits)
    return f"""SELECT jsonb_populate_record(t, edit)
               FROM (SELECT t FROM {table} t LIMIT 12) AS first,
                    unnest(ARRAY[{listed}]::jsonb[]) edit"""


@pytest.mark.parametrize("column", TARGETS)
def test_trained_edited_and_new_rows_are_scored_as_in_sql(visits, column):
    assert_as_in_sql(visits, "visits", column, edited_rows("visits", EDITS))


@pytest.mark.parametrize("key", [None, ("area", "id")])
def test_a_model_without_a_key_or_with_one_of_two_columns(db, dsn, key):
    db.execute(VISITS + " LIMIT 300; ALTER TABLE visits DROP empty")
    db.execute("" if key else "ALTER TABLE visits DROP id")
    train_quickly(dsn, "visits", key=key, predict=["mood", "amount"], text=["note"], set=["tags"])

    for column in ("mood", "amount"):
        assert_as_in_sql(db, "visits", column, edited_rows("visits", EDITS))


def test_even_chances_have_the_same_quartiles_as_in_sql(db, dsn):
    db.execute("CREATE TABLE powers AS SELECT i ^ 3 AS x FROM generate_series(1, 40) i")
    train_quickly(dsn, "powers", predict=["x"], numeric=["x"])
    pairs = db.execute("""
        SELECT ai_surprise(p, 'x'), surprise
        FROM powers p, sqldi._predictions('powers', 'x', to_jsonb(p))""").fetchall()
    assert [found for found, _ in pairs] == pytest.approx([wanted for _, wanted in pairs])


def test_kept_and_loaded_counts_give_the_answers_of_single_look_ups(visits_dsn):
    query = """SELECT ai_surprise(v, name) FROM visits v, unnest(%s::text[]) name
               WHERE id > %s ORDER BY id, name"""
    with psycopg.connect(visits_dsn) as warm, psycopg.connect(visits_dsn) as cold:
        expected = column_of(cold, query, [TARGETS, 1495])
        assert column_of(warm, query, [TARGETS, 0])[-len(expected) :] == near(expected)


def test_a_trained_row_gains_nothing_from_its_own_noise(visits):
    hits = "SELECT avg((ai_predict(v, 'noise') = noise)::int) FROM visits v"
    assert value_of(visits, hits) < 0.38


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("mood", "'glad'::mood"),
        ("paid", "true"),
        ("shop", "'shöp 599'::varchar"),
        ("shop", "'no such shop'::text"),
        ("amount", "12.5"),
        ("amount", "0"),
        ("at", "date '2024-01-09'"),
    ],
)
def test_a_value_is_text_or_of_a_type_of_its_own(visits, column, value):
    typed, spelled = visits.execute(f"""
        SELECT ai_probability(v, '{column}', {value}), ai_probability(v, '{column}', {value}::text)
        FROM visits v WHERE id = 1""").fetchone()
    assert 0 < typed == spelled < 1


def test_parameters_need_no_types(visits):
    visits.execute("""PREPARE asked AS SELECT ai_predict(v, $1), ai_probability(v, $1, $2)
                      FROM visits v WHERE id = 1; SET LOCAL plan_cache_mode = force_generic_plan""")
    for column, value in [("mood", "calm"), ("paid", "t"), ("amount", "7")]:
        direct = f"""SELECT ai_predict(v, '{column}'), ai_probability(v, '{column}', '{value}')
                     FROM visits v WHERE id = 1"""
        prepared = visits.execute(f"EXECUTE asked('{column}', '{value}')").fetchone()
        assert prepared == visits.execute(direct).fetchone()


def test_what_has_no_value_gives_null(visits):
    assert visits.execute("""
        SELECT ai_predict(NULL::visits, 'mood'), ai_probability(v, 'mood', NULL),
               ai_surprise(v, 'amount'), ai_predict(v, 'empty')
        FROM visits v WHERE id = 11""").fetchone() == (None, None, None, None)


def test_an_update_fills_nulls(visits):
    filled = visits.execute("""
        UPDATE visits v SET paid = ai_predict(v, 'paid')::boolean WHERE paid IS NULL
        RETURNING paid = (substr(area, 6)::int % 2 = 0)""").fetchall()
    assert sum(right for (right,) in filled) > 0.9 * len(filled) > 100


def test_parallel_workers_agree(visits):
    query = "SELECT sum(ai_surprise(v, 'amount') + length(ai_predict(v, 'at'))) FROM visits v"
    alone = value_of(visits, query)
    visits.execute("""SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
                      SET parallel_leader_participation = off""")

    assert "Gather" in plan_of(visits, query)
    assert value_of(visits, query) == near(alone)


def test_a_trigger_of_a_child_reads_only_the_counts_that_it_needs(visits):
    visits.execute("""
        CREATE TABLE later () INHERITS (visits);
        CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql
        AS $$BEGIN NEW.mood := ai_predict(NEW, 'mood'); RETURN NEW; END$$;
        CREATE TRIGGER fill BEFORE INSERT ON later FOR EACH ROW EXECUTE FUNCTION fill()""")
    insert = "INSERT INTO later (shop, area) VALUES ('shöp 1', 'area 1') RETURNING mood"
    read = """SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
              WHERE relid = %s::regclass"""

    assert value_of(visits, insert) == "cross"
    assert 0 < value_of(visits, read, [value_of(visits, PART, ["votes"])]) < 50


@pytest.mark.parametrize("name", ["'id'", "'note'", "'tags'", "'mod'", "NULL"])
def test_a_wrong_target_is_refused_as_in_sql(visits, name):
    expected = refusal(visits, f"SELECT sqldi.predict('visits', '{{}}', {name})")
    for call in ("ai_predict(v, {})", "ai_surprise(v, {})", "ai_probability(v, {}, NULL)"):
        assert refusal(visits, f"SELECT {call.format(name)} FROM visits v") == expected


@pytest.mark.parametrize(
    ("column", "value"),
    [("mood", "'sad'"), ("paid", "7"), ("amount", "'x'"), ("amount", "1e9"), ("at", "'soon'")],
)
def test_a_wrong_value_is_refused_as_in_sql(visits, column, value):
    row = f"jsonb_build_object('{column}', {value}::text)"
    in_sql = f"SELECT sqldi.predict('visits', {row}, 'noise')"
    native = f"SELECT ai_probability(v, '{column}', {value}) FROM visits v"
    assert refusal(visits, native) == refusal(visits, in_sql)


@pytest.mark.parametrize("row", ["v.id", "ROW(1, 2)", "'x'"])
def test_what_is_no_row_is_refused(visits, row):
    assert refusal(visits, f"SELECT ai_predict({row}, 'mood') FROM visits v")[0] == "42P10"


def test_a_session_follows_deploys_ddl_and_rights(orders, dsn):
    assert value_of(orders, FIRST) == "fuel"
    untrained = refusal(orders, "SELECT ai_predict(o, 'vendor') FROM orders o")
    assert untrained == refusal(orders, "SELECT sqldi.predict('orders', '{}', 'vendor')")

    orders.execute("UPDATE orders SET kind = upper(kind)")
    refresh(dsn, "orders")
    assert value_of(orders, FIRST) == "FUEL"

    with temporary_role(orders) as role:
        orders.execute(f"GRANT SELECT ON orders TO {role}; SET ROLE {role}")
        assert value_of(orders, FIRST) == "FUEL"
        orders.execute(f"RESET ROLE; REVOKE SELECT ON orders FROM {role}; SET ROLE {role}")
        with pytest.raises(errors.InsufficientPrivilege):
            orders.execute("SELECT ai_predict(jsonb_populate_record(NULL::orders, '{}'), 'kind')")

    orders.execute("ALTER TABLE orders RENAME kind TO sort")
    assert value_of(orders, FIRST.replace("kind", "sort")) == "FUEL"
    assert refusal(orders, FIRST)[0] == "42703"


def test_a_renamed_label_is_predicted_by_its_new_name(visits):
    visits.execute("ALTER TYPE mood RENAME VALUE 'cross' TO 'angry'")
    visits.execute("ALTER TYPE mood ADD VALUE 'cross'")

    assert "angry" in column_of(visits, "SELECT ai_predict(v, 'mood') FROM visits v")
    assert_as_in_sql(visits, "visits", "mood", "SELECT v FROM visits v LIMIT 20")


def test_a_label_that_takes_an_old_name_is_unseen(db, dsn):
    create_loose_collation(db, "blind", keeps_accents=True)
    db.execute("""
        CREATE TYPE size AS ENUM ('small', 'large', 'larger');
        CREATE TABLE shirts AS
        SELECT (enum_range(NULL::size))[i % 3 + 1] AS size, 'c' || i % 3 AS cut
        FROM generate_series(1, 60) i""")
    train_quickly(dsn, "shirts", predict="all")
    db.execute("ALTER TYPE size RENAME VALUE 'large' TO 'big'; ALTER TYPE size ADD VALUE 'large'")
    rows = "VALUES (('large', 'c1')::shirts), (('big', 'c1')::shirts)"
    scores = f"""SELECT ai_commonality(r) - sqldi.commonality('shirts', to_jsonb(r)),
                        ai_probability(r, 'size', 'large') < ai_probability(r, 'size', 'big')
                 FROM ({rows}) AS q (r)"""

    for change in ("SELECT", "ALTER TABLE shirts ALTER size TYPE text COLLATE blind"):
        db.execute(change)
        assert_as_in_sql(db, "shirts", "size", rows)
        assert_as_in_sql(db, "shirts", "cut", rows)
        assert db.execute(scores).fetchall() == [(near(0), True)] * 2


def test_calls_are_accounted(orders):
    orders.execute("""SELECT ai_predict(o, 'kind'), ai_surprise(o, 'kind'),
                             ai_probability(o, 'kind', 'fuel') FROM orders o""")
    calls = """SELECT function_name, calls FROM sqldi._accounted_ai_functions()
               JOIN pg_database ON oid = dbid WHERE datname = current_database()"""
    assert dict(orders.execute(calls).fetchall()) == dict.fromkeys(
        ["ai_predict", "ai_probability", "ai_surprise"], 400
    )


def test_counts_over_work_mem_are_given_back(visits):
    held = """SELECT sum(total_bytes) FROM pg_backend_memory_contexts
              WHERE name IN ('sqldi counts', 'sqldi memos')"""
    scan = "SELECT sum(ai_surprise(v, 'shop')) FROM visits v"
    answer = value_of(visits, scan)
    assert value_of(visits, held) > 300_000

    visits.execute("SET work_mem = '64kB'")
    assert value_of(visits, scan) == near(answer)
    assert value_of(visits, held) < 200_000


def test_a_row_cannot_be_scored_in_the_middle_of_another(db, dsn):
    create_loose_collation(db, "blind", keeps_accents=True)
    db.execute("""
        CREATE TABLE pairs AS SELECT ('a' || i % 2) COLLATE blind AS a, 'b' || i % 2 AS b
        FROM generate_series(1, 40) i""")
    train_quickly(dsn, "pairs", predict=["b"])
    vectors = value_of(db, "SELECT vector_table::text FROM sqldi.models")
    db.execute(f"""
        CREATE FUNCTION nested() RETURNS boolean LANGUAGE plpgsql STABLE
        AS $$BEGIN RETURN public.ai_predict(('a0', NULL)::public.pairs, 'b') > ''; END$$;
        CREATE OR REPLACE VIEW {vectors}_view AS SELECT * FROM {vectors} WHERE (SELECT nested())""")

    with temporary_role(db) as role:
        db.execute(f"GRANT SELECT ON pairs TO {role}; SET ROLE {role}")
        assert refusal(db, "SELECT ai_predict(('new', NULL)::pairs, 'b')")[0] == "42P19"


@pytest.mark.parametrize(
    "call", ["ai_probability(r, 'a', '{x1}')", "sqldi._commonality('lists', '{a}', spelled)"]
)
def test_a_check_cannot_score_in_the_middle_of_an_expression(db, dsn, call):
    db.execute("""
        CREATE DOMAIN label AS text;
        CREATE TABLE lists AS SELECT ARRAY['x' || i % 2]::label[] AS a, 'b' || i % 2 AS b
        FROM generate_series(1, 40) i""")
    train_quickly(dsn, "lists", predict="all", categorical=["a", "b"])
    # The write gives the inner call a snapshot of its own.
    db.execute(f"""
        CREATE TABLE log ();
        CREATE FUNCTION nested() RETURNS boolean LANGUAGE plpgsql AS $$BEGIN
            INSERT INTO public.log DEFAULT VALUES;
            RETURN public.ai_predict(NULL::public.lists, 'b') IS NULL;
        END$$;
        ALTER DOMAIN label ADD CHECK (nested()) NOT VALID;
        CREATE FUNCTION attempt(r lists, spelled text) RETURNS text LANGUAGE plpgsql AS $$BEGIN
            RETURN {call};
        EXCEPTION WHEN invalid_recursion THEN
            RETURN 'refused, then ' || ai_predict(r, 'b');
        END$$""")

    found = value_of(db, "SELECT attempt(l, '{x1}') FROM lists l WHERE b = 'b1' LIMIT 1")
    assert found == "refused, then b1"


def changed(path, value):
    return f"UPDATE {{predictors}} SET definition = jsonb_set(definition, ARRAY{path}, '{value}')"


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE {predictors} SET definition = '7'",
        "UPDATE {predictors} SET definition = '[]'",
        "UPDATE {predictors} SET definition = definition - 'sources'",
        changed(["size"], 2),
        changed(["size"], "1e30"),
        changed(["rows"], 0),
        changed(["share_weights"], [1]),
        changed(["share_weights", "0"], "1e999"),
        changed(["terms", "0", "column_id"], 999),
        changed(["terms", "0", "size"], 1),
        changed(["sources", "0", "terms"], [999]),
        changed(["sources", "0", "terms"], [1, 1, 1, 1]),
        changed(["sources", "0", "weights"], [[1e308] * 8] * 3),
        "UPDATE {votes} SET outcomes = array_fill(2000000000, ARRAY[cardinality(outcomes)])",
        "UPDATE {votes} SET outcomes = array_fill(-1, ARRAY[cardinality(outcomes)])",
        "UPDATE {votes} SET outcomes = outcomes || 1",
        "UPDATE {votes} SET outcomes = ARRAY[NULL::int], outcome_rows = ARRAY[1]",
        "UPDATE {votes} SET outcomes = ARRAY[[1]], outcome_rows = ARRAY[[1]]",
        "UPDATE {votes} SET outcomes = a, outcome_rows = a FROM array_fill(1, ARRAY[999]) a",
        "UPDATE {votes} SET outcomes = ARRAY[1], outcome_rows = ARRAY[-5]",
        "UPDATE {votes} SET effects = ARRAY[1.0]",
        "ALTER TABLE {votes} ALTER outcomes DROP NOT NULL; UPDATE {votes} SET outcomes = NULL",
        "ALTER TABLE {votes} DROP effects CASCADE",
        "ALTER TABLE {codes} DROP token CASCADE",
        "UPDATE {codes} SET code = -code",
        "UPDATE {codes} SET code = code + 1000000",
        "TRUNCATE {votes}",
        "TRUNCATE {codes}",
    ],
)
def test_damage_is_reported(visits, damage):
    parts = {name: value_of(visits, PART, [name]) for name in ("predictors", "votes", "codes")}
    visits.execute(damage.format(**parts))

    for column in ("shop", "mood", "amount"):
        assert refusal(visits, f"SELECT ai_surprise(v, '{column}') FROM visits v")[0] == "XX001"
