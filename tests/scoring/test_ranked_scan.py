"""The ranked scan never changes an answer, and is chosen when it pays."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.types.numeric import FloatLoader
from psycopg.types.string import TextLoader

from support.databases import fresh_database
from support.models import column_of, plan_of, refusal_of, temporary_role, train_quickly
from support.waiting import wait_for

RANKED = "Custom Scan (Ranked Scan)"

# After training, some rows go, some change and some come with values that the model lacks.
SALES = """
    SELECT setseed(0.25);
    CREATE TYPE tier AS ENUM ('low', 'mid', 'high');
    CREATE TABLE sales AS
    SELECT id, 'v' || v AS vendor, v % 700 AS code, ('p' || v % 300)::char(6) AS padded,
           round((v % 200) / 4.0, id % 2 + 2) AS rate, DATE '2020-01-01' + v % 400 AS day,
           (enum_range(NULL::tier))[v % 3 + 1] AS tier,
           'r' || (v + (random() * 2)::int) % 12 AS region,
           (v % 50 + random() * 10)::numeric(6, 2) AS amount
    FROM (SELECT id, (1500 * random() ^ 2)::int AS v FROM generate_series(1, 20000) AS id) AS s;
    CREATE TABLE parted (LIKE sales) PARTITION BY HASH (id);
    CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO parted TABLE sales;
    CREATE VIEW northern AS SELECT * FROM sales WHERE region < 'r5';
    CREATE TABLE regions AS SELECT 'r' || n AS region, n % 3 AS zone FROM generate_series(0, 9) n;
    ALTER TABLE regions ADD PRIMARY KEY (region);
    ANALYZE regions
"""
CHANGES = """
    CREATE UNIQUE INDEX ON {0} (id);
    CREATE INDEX ON {0} (vendor text_pattern_ops);
    CREATE INDEX ON {0} (code DESC, amount);
    CREATE INDEX ON {0} (padded); CREATE INDEX ON {0} (rate); CREATE INDEX ON {0} (day);
    CREATE INDEX ON {0} (tier); CREATE INDEX ON {0} (amount);
    DELETE FROM {0} WHERE code % 10 = 3;
    UPDATE {0} SET vendor = 'v7', code = 7 WHERE id % 500 = 1;
    UPDATE {0} SET vendor = NULL, code = NULL, padded = NULL, day = NULL WHERE id % 3000 = 2;
    INSERT INTO {0} SELECT -i, 'new' || i % 2, -i % 2 - 1, 'new', 'NaN', 'infinity', NULL, 'r1', 1
    FROM generate_series(1, 5) AS i;
    ANALYZE {0}
"""
LITERALS = {
    "id": ["1", "77", "5000", "0"],
    "vendor": ["'v1'", "'v40'", "'v900'", "(SELECT 'v' || 5)", "'unknown'"],
    "code": ["1", "'40'", "699", "NULL"],
    "padded": ["'p1'", "'p25'"],
    "rate": ["0.25", "10"],
    "day": ["'2020-02-01'", "DATE '2020-01-03'"],
    "tier": ["'low'", "'high'"],
}
FILTERS = ["true", "true", "region = 'r3'", "amount > 30", "id % 7 = 0", "id < 0", "code < 5"]
# The last tells equal numerics apart, and so does not hold for all rows of a value.
ON_VALUE = ["true"] * 3 + [
    "trim({}::text) <> 'v1'",
    "hashtext({}::text) % 3 = 0",
    "{}::text ~ '00$'",
]
DROP_INDEXES = """
    DO $$ DECLARE name regclass; BEGIN
        FOR name IN SELECT indexrelid FROM pg_index
                    WHERE indrelid = ANY ('{sales, parted}'::regclass[])
        LOOP EXECUTE format('DROP INDEX %s', name); END LOOP;
    END $$"""
TOP_TEN = """SELECT DISTINCT vendor, ai_similarity(vendor, 'v40') AS score
             FROM sales ORDER BY score DESC NULLS LAST LIMIT 10"""


@pytest.fixture(scope="module")
def sales_dsn(server):
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute(SALES)
        categorical = ("vendor", "code", "padded", "rate", "day", "tier", "region")
        for table in ("sales", "parted", "northern"):
            train_quickly(dsn, table, key="id", categorical=categorical, numeric=("amount",))
        for table in ("sales", "parted"):
            db.execute(CHANGES.format(table))
        db.execute("ALTER TYPE tier RENAME VALUE 'mid' TO 'middle'")
        yield dsn


@pytest.fixture
def sales(sales_dsn):
    """A connection whose changes are rolled back."""
    with psycopg.connect(sales_dsn, prepare_threshold=None) as connection:
        yield connection
        connection.rollback()


def without_ranked_scan(db, query):
    with db.transaction(force_rollback=True):
        db.execute("SET sqldi.enable_ranked_scan = off; RESET enable_seqscan; RESET enable_sort")
        db.execute("RESET enable_hashagg")
        assert RANKED not in plan_of(db, query)
        return db.execute(query).fetchall()


def assert_ranked_and_right(db, query):
    assert RANKED in plan_of(db, query), plan_of(db, query)
    rows = db.execute(query).fetchall()
    assert rows
    assert rows == without_ranked_scan(db, query)


def random_call(rng, column):
    def literal():
        return rng.choice(LITERALS[column])

    return rng.choice(
        [
            f"ai_similarity({column}, {literal()})",
            f"ai_similarity(using_model_column('r3', 'region'), {column})",
            f"ai_semantic_cluster({column}, {literal()}, {literal()})",
            f"ai_semantic_cluster(using_model_column('v1', 'vendor'), {column}, 'v2')",
            f"ai_analogy(using_model_column('r1', 'region'), {literal()}, 'r2', {column})",
            f"ai_commonality({column})",
        ]
    )


def random_query(rng):
    """A query with one right answer: whatever it returns is also in its ORDER BY."""
    column = rng.choice(list(LITERALS))
    call = random_call(rng, column)
    table = rng.choice(["sales", "sales", "parted", "northern"])
    bound = round(rng.uniform(-0.3, 0.9), 2)
    on_score = rng.choice(
        ["true"] * 5
        + ["{} IS NOT NULL", "{} IS NULL", "{} <> 1", "{} < 'NaN'", "{} > (SELECT NULL::float8)"]
        + [f"{{}} > {bound}", f"{bound} >= {{}}", f"{{}} BETWEEN {bound} AND {bound + 0.1}"]
    )
    on_value = rng.choice(ON_VALUE).format(column)
    where = f"WHERE {rng.choice(FILTERS)} AND {on_score.format(call)} AND {on_value}"
    joined = f"{table} {rng.choice(['', 'LEFT'])} JOIN regions USING (region)"
    order = f"ORDER BY s {rng.choice(['', 'DESC'])} {rng.choice(['', 'NULLS FIRST', 'NULLS LAST'])}"
    limit = f"LIMIT {rng.choice([1, 10, 10, 200, 'ALL'])} OFFSET {rng.choice([0, 0, 7])}"
    text = f"{column}::text AS c"
    return rng.choice(
        [
            f"SELECT id, {call} AS s FROM {table} {where} {order}, id {limit}",
            f"SELECT DISTINCT {text}, {call} AS s FROM {table} {where} {order}, c {limit}",
            f"""SELECT DISTINCT {text}, region, {call} AS s FROM {table} {where}
                {order}, c, region {limit}""",
            f"""SELECT * FROM (SELECT DISTINCT {text}, {call} AS s FROM {table} {where}) AS d
                {order}, c {limit}""",
            f"""SELECT min({column}::text) AS c, {call} AS s, count(*), sum(amount) FROM {table}
                {where} GROUP BY {column} {order}, c {limit}""",
            f"SELECT count(*), sum(id) FROM {table} {where} AND {call} > {bound}",
            f"""SELECT * FROM (SELECT DISTINCT {column}, {call} AS s FROM {table}) AS d
                WHERE {on_value if column != "rate" else "true"} {order}, 1 {limit}""",
            f"""SELECT DISTINCT {column}, {call} AS s FROM {joined} {where} AND zone < 2
                {order}, 1 {limit}""",
            f"""SELECT {column}, {call} AS s, sum(amount), max(zone) FROM {joined} {where}
                GROUP BY {column} {order}, 1 {limit}""",
            f"""SELECT {column}, zone, {call} AS s, count(DISTINCT region) FROM {joined} {where}
                GROUP BY {column}, zone HAVING count(*) > 1 {order}, 1, 2 {limit}""",
            f"""SELECT * FROM (SELECT {column}, {call} AS s, sum(amount) FROM {table} {where}
                GROUP BY {column}) AS g {order}, 1 {limit}""",
            f"""SELECT {column}, s, count(*) FROM {table} JOIN (
                    SELECT DISTINCT {column}, {call} AS s FROM {table} {where} {order}, 1 {limit}
                ) AS best USING ({column}) GROUP BY 1, 2 ORDER BY 1""",
        ]
    )


@pytest.mark.parametrize(
    ("seed", "cache_size", "has_indexes"),
    [(0, "1GB", True), (1, "1GB", True), (2, "0", True), (3, "1GB", False), (4, "0", False)],
)
def test_generated_queries_answer_the_same_with_and_without_it(
    sales, seed, cache_size, has_indexes
):
    rng = random.Random(seed)
    sales.adapters.register_loader("date", TextLoader)
    sales.adapters.register_loader("numeric", FloatLoader)
    sales.execute(f"SET sqldi.cache_size = '{cache_size}'; SET jit = off")
    sales.execute("SET enable_seqscan = off; SET enable_sort = off; SET enable_hashagg = off")
    if not has_indexes:
        sales.execute(f"SET work_mem = '64kB'; {DROP_INDEXES}")
    queries = [random_query(rng) for _ in range(90)]
    for query in queries:
        # As text, because NaN equals nothing.
        found = list(map(repr, sales.execute(query)))
        assert found == list(map(repr, without_ranked_scan(sales, query))), query
    ranked = sum(RANKED in plan_of(sales, query) for query in queries)
    assert ranked > len(queries) / (2 if has_indexes else 4)


@pytest.mark.parametrize(
    "query",
    [
        TOP_TEN,
        TOP_TEN.replace("sales", "parted"),
        TOP_TEN.replace("sales", "northern"),
        TOP_TEN.replace("DESC NULLS LAST", "ASC") + " OFFSET 5",
        TOP_TEN.replace("NULLS LAST", "NULLS FIRST, vendor"),
        TOP_TEN.replace("FROM sales", "FROM sales WHERE amount > 20"),
        """SELECT * FROM (SELECT DISTINCT vendor, ai_similarity(vendor, 'v40') AS s FROM sales) AS d
           WHERE s > 0.1 ORDER BY s DESC FETCH FIRST 10 ROWS ONLY""",
        """WITH d AS (SELECT DISTINCT vendor, ai_commonality(vendor) AS s FROM sales)
           SELECT * FROM d ORDER BY s LIMIT 10""",
        """SELECT * FROM (SELECT id, ai_semantic_cluster(id, 1, 2) AS s FROM sales) AS inner_query
           ORDER BY s DESC NULLS LAST, id LIMIT 10""",
        """SELECT id FROM sales ORDER BY ai_analogy(using_model_column('r1', region), 5, 'r2', id)
           DESC NULLS LAST, id LIMIT 3""",
        """SELECT vendor, sum(amount) FROM sales GROUP BY vendor
           ORDER BY ai_similarity(vendor, 'v40') DESC NULLS LAST LIMIT 10""",
        """SELECT vendor, count(DISTINCT region) FROM sales JOIN regions USING (region)
           GROUP BY vendor ORDER BY ai_similarity(vendor, 'v40') DESC NULLS LAST LIMIT 10""",
        """SELECT * FROM (SELECT vendor, sum(amount), ai_similarity(vendor, 'v40') AS s FROM sales
                          GROUP BY vendor) AS totals
           WHERE trim(vendor) <> 'v40' ORDER BY s DESC NULLS LAST LIMIT 10""",
        "SELECT count(*) FROM sales WHERE ai_similarity(id, 77) > 0.9999",
        """SELECT wanted, id FROM unnest('{1,2,NULL,77}'::int[]) AS wanted, LATERAL (
               SELECT id FROM sales WHERE ai_similarity(id, wanted) < 1
               ORDER BY ai_similarity(id, wanted) DESC, id LIMIT 3) AS near""",
    ],
)
def test_it_is_chosen_for_the_plain_query(sales, query):
    assert_ranked_and_right(sales, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM sales WHERE id = 5 ORDER BY ai_similarity(vendor, 'v1') LIMIT 10",
        "SELECT id FROM sales WHERE code = 5 ORDER BY ai_similarity(vendor, 'v1') LIMIT 10",
        "SELECT count(*) FROM sales WHERE ai_similarity(vendor, 'v900') > -0.5",
        "SELECT id FROM sales ORDER BY ai_similarity(id, 1)",
        """SELECT vendor, count(*) FROM sales WHERE vendor IN ('v0', 'v1', 'v2') GROUP BY vendor
           ORDER BY ai_similarity(vendor, 'v900') DESC NULLS LAST LIMIT 10""",
        "SELECT id FROM sales WHERE vendor = 'v0' ORDER BY ai_commonality(vendor) LIMIT 1",
        "SELECT id FROM sales ORDER BY ai_similarity(region, 'r1') LIMIT 1",
        "SELECT id FROM sales ORDER BY ai_similarity(amount, 5) LIMIT 1",
        "SELECT id FROM sales ORDER BY ai_similarity(vendor, region) LIMIT 1",
        "SELECT id FROM sales ORDER BY ai_similarity(id, (random() * 9)::int) LIMIT 1",
        "SELECT id FROM sales TABLESAMPLE SYSTEM (50) ORDER BY ai_commonality(id) LIMIT 1",
    ],
)
def test_it_loses_where_it_would_be_slow_or_wrong(sales, query):
    assert RANKED not in plan_of(sales, query)


def test_it_reads_only_what_the_limit_needs(sales):
    plan = plan_of(sales, TOP_TEN, "ANALYZE, COSTS OFF, TIMING OFF")
    assert "Ranked By: sqldi._similarity(" in plan
    assert "One Row per Value: true" in plan
    assert counted(sales, TOP_TEN, "Values Probed") < 15


def counted(db, query, name):
    return int(re.search(rf"{name}: (\d+)", plan_of(db, query, "ANALYZE, TIMING OFF"))[1])


@pytest.mark.parametrize("has_indexes", [True, False])
def test_a_condition_on_the_value_is_decided_by_its_first_row(sales, has_indexes):
    if not has_indexes:
        sales.execute(DROP_INDEXES)
    query = """SELECT * FROM (SELECT DISTINCT vendor, ai_similarity(vendor, 'v0') AS s FROM sales) d
               WHERE trim(vendor) <> 'v0' ORDER BY s DESC NULLS LAST LIMIT 10"""
    assert column_of(sales, "SELECT count(*) > 100 FROM sales WHERE vendor = 'v0'") == [True]
    assert_ranked_and_right(sales, query)
    assert counted(sales, query, "Rows Removed by Filter") == 1


@pytest.mark.parametrize("has_indexes", [True, False])
def test_a_condition_sees_no_value_that_is_deleted_or_hidden(sales, has_indexes):
    if not has_indexes:
        sales.execute(DROP_INDEXES)
    with temporary_role(sales) as role:
        sales.execute(
            f"""CREATE FUNCTION is_seen(code int) RETURNS boolean IMMUTABLE COST 0.01
                    LANGUAGE plpgsql
                    AS 'BEGIN ASSERT code % 10 <> 3 AND code < 350; RETURN true; END';
                GRANT SELECT ON sales TO {role}; ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
                CREATE POLICY low_codes ON sales USING (code < 350 AND id IS NOT NULL);
                SELECT sqldi.share('sales', '{role}'); SET ROLE {role};
                SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_indexscan = off"""
        )
        query = """SELECT DISTINCT code, ai_similarity(code, 403) AS s FROM sales
                   WHERE is_seen(code) ORDER BY s DESC NULLS LAST, code LIMIT 300"""
        assert_ranked_and_right(sales, query)


def test_without_an_index_it_stops_once_it_has_seen_the_best(sales):
    query = """SELECT DISTINCT region, ai_similarity(region, 'r1') AS score
               FROM sales ORDER BY score DESC NULLS LAST LIMIT 3"""
    assert_ranked_and_right(sales, query)
    assert counted(sales, query, "Table Rows Read") < 200


@pytest.mark.parametrize("order", ["DESC NULLS LAST", "DESC", "ASC"])
def test_without_an_index_it_reads_again_if_the_best_values_have_too_few_rows(sales, order):
    sales.execute(f"{DROP_INDEXES}; SET enable_seqscan = off")
    # The planner expects this filter to pass nearly all rows.
    query = f"""SELECT vendor, count(*), ai_similarity(vendor, 'v40') AS s FROM sales
                WHERE sign(id % 400) <> 1 GROUP BY vendor ORDER BY s {order}, vendor LIMIT 40"""
    assert_ranked_and_right(sales, query)
    assert counted(sales, query, "Table Rows Read") == 2 * len(
        column_of(sales, "SELECT id FROM sales")
    )


def test_a_generic_plan_takes_its_parameters_at_each_run(sales):
    sales.execute("SET plan_cache_mode = force_generic_plan")
    sales.execute("PREPARE top AS " + TOP_TEN.replace("'v40'", "$1"))
    for vendor in ("'v40'", "'v2'"):
        assert RANKED in plan_of(sales, f"EXECUTE top({vendor})")
        expected = without_ranked_scan(sales, TOP_TEN.replace("'v40'", vendor))
        assert sales.execute(f"EXECUTE top({vendor})").fetchall() == expected


def test_filtered_pages_add_up(sales):
    sales.execute("SET enable_seqscan = off")
    query = """SELECT id FROM sales WHERE region = 'r3'
               ORDER BY ai_similarity(id, 1) DESC NULLS LAST, id LIMIT {} OFFSET {}"""
    assert_ranked_and_right(sales, query.format(50, 0))
    pages = [column_of(sales, query.format(10, 10 * page)) for page in range(5)]
    assert [row for page in pages for row in page] == column_of(sales, query.format(50, 0))


def test_it_sees_its_own_changes_and_not_those_of_others(sales, sales_dsn):
    nearest = [vendor for vendor, _ in sales.execute(TOP_TEN)]
    with psycopg.connect(sales_dsn) as other:
        other.execute("DELETE FROM sales WHERE vendor = %s", [nearest[1]])
        sales.execute("DELETE FROM sales WHERE vendor = %s", [nearest[2]])
        assert column_of(sales, TOP_TEN)[:3] == [nearest[0], nearest[1], nearest[3]]
        other.rollback()


@pytest.mark.parametrize("order", ["DESC", "DESC NULLS LAST"])
@pytest.mark.parametrize("distinct", ["", "DISTINCT"])
def test_without_an_index_an_unknown_value_needs_only_the_first_rows(sales, distinct, order):
    sales.execute(f"{DROP_INDEXES}; SET enable_seqscan = off")
    query = f"""SELECT {distinct} vendor, ai_similarity(vendor, 'unknown') AS s FROM sales
                ORDER BY s {order} LIMIT 2"""
    assert [score for _, score in sales.execute(query)] == [None, None]
    assert counted(sales, query, "Table Rows Read") < len(column_of(sales, "SELECT 1 FROM sales"))


def test_later_sort_keys_are_computed_only_for_the_groups_that_pass(sales):
    sales.execute(f"""
        {DROP_INDEXES}; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0; SET enable_hashagg = off""")
    query = """SELECT code, count(*) FROM sales GROUP BY code HAVING min(code) > 0
               ORDER BY ai_similarity(code, 1) DESC NULLS LAST, 100 / code, 1 LIMIT 9"""
    assert sales.execute(query).fetchall() == without_ranked_scan(sales, query)


def test_without_an_index_it_is_rescanned_and_locks_rows(sales):
    sales.execute(f"{DROP_INDEXES}; SET enable_seqscan = off")
    assert_ranked_and_right(
        sales,
        """SELECT wanted, id FROM unnest('{1,2,NULL,77}'::int[]) AS wanted, LATERAL (
               SELECT id FROM sales ORDER BY ai_similarity(id, wanted) DESC NULLS LAST, id
               LIMIT 3 FOR UPDATE) AS near""",
    )


def test_a_row_that_changed_while_it_waited_is_tested_again(sales, sales_dsn):
    query = """SELECT id FROM sales WHERE amount >= 0
               ORDER BY ai_similarity(id, 77) DESC NULLS LAST LIMIT 1 FOR UPDATE"""
    assert RANKED in plan_of(sales, query)
    pid, best = sales.info.backend_pid, column_of(sales, query)
    sales.rollback()
    negate = "UPDATE sales SET amount = -amount - 1 WHERE id = %s"
    with psycopg.connect(sales_dsn) as other, ThreadPoolExecutor() as pool:
        other.execute(negate, best)
        waiting = pool.submit(column_of, sales, query)
        wait_for(other, f"pg_blocking_pids({pid}) <> '{{}}'")
        other.commit()
        found = waiting.result()
        sales.rollback()
        other.execute(negate, best)
    assert len(found) == 1
    assert found != best


def test_it_updates_and_locks_rows(sales):
    update = "UPDATE sales SET vendor = 'v900' WHERE ai_similarity(vendor, 'v900') > 0.9"
    expected = without_ranked_scan(sales, update + " RETURNING id")
    sales.execute("SET enable_seqscan = off")
    assert RANKED in plan_of(sales, update)
    assert sorted(sales.execute(update + " RETURNING id")) == sorted(expected)
    assert_ranked_and_right(
        sales, "SELECT id FROM sales ORDER BY ai_commonality(id), id LIMIT 3 FOR UPDATE"
    )


def test_it_runs_in_a_parallel_worker(sales):
    sales.execute("SET debug_parallel_query = on")
    assert "Gather" in plan_of(sales, TOP_TEN)
    assert_ranked_and_right(sales, TOP_TEN)


def test_it_stays_in_the_leader_if_its_arguments_must(sales):
    sales.execute("""
        CREATE TEMPORARY TABLE chosen AS SELECT 'v40' AS name;
        CREATE FUNCTION chosen() RETURNS text STABLE PARALLEL RESTRICTED LANGUAGE plpgsql
            AS 'BEGIN RETURN (SELECT name FROM chosen); END';
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off;
        SET enable_parallel_hash = off; SET enable_mergejoin = off; SET enable_nestloop = off""")
    nearest = """
        SELECT DISTINCT s.vendor, ai_similarity(s.vendor, {}) AS score
        FROM parted p JOIN sales s ON s.vendor = p.vendor
        WHERE p.id + length(s.vendor) = 80 ORDER BY score DESC NULLS LAST"""
    for query in (
        nearest.format("chosen()"),
        f"SELECT n.* FROM unnest('{{v1, v2}}'::text[]) w, LATERAL ({nearest.format('w')}) n",
    ):
        sales.execute("SET sqldi.enable_ranked_scan = off")
        expected = sales.execute(query).fetchall()
        sales.execute("SET sqldi.enable_ranked_scan = on")
        assert sales.execute(query).fetchall() == expected


def test_planning_does_not_parse_a_value_that_the_query_guards_against(sales):
    query = """SELECT id FROM sales
               WHERE pg_input_is_valid(%(code)s, 'int') AND ai_similarity(code, %(code)s) > 0.9"""
    assert column_of(sales, query, {"code": "abc"}) == []


def test_it_repeats_values_for_a_volatile_lateral_function(sales):
    sales.execute("CREATE SEQUENCE counter; SET enable_memoize = off")
    query = """
        SELECT DISTINCT vendor, n, ai_similarity(vendor, 'v1') AS score
        FROM sales, unnest(ARRAY(SELECT nextval('counter') WHERE vendor IS NULL OR vendor > '')) n
        ORDER BY score DESC NULLS LAST"""
    assert [len(column_of(sales, query))] == column_of(sales, "SELECT count(*) FROM sales")


def test_row_security_hides_rows_from_it(sales):
    with temporary_role(sales) as role:
        sales.execute(
            f"""GRANT SELECT ON sales TO {role}; ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
                CREATE POLICY low_codes ON sales USING (code < 350); SAVEPOINT unshared;
                SET ROLE {role}"""
        )
        assert refusal_of(sales, TOP_TEN).sqlstate == "42501"
        sales.execute(f"ROLLBACK TO unshared; SELECT sqldi.share('sales', '{role}')")
        everything = sales.execute(TOP_TEN).fetchall()
        sales.execute(f"SET ROLE {role}")
        assert_ranked_and_right(sales, TOP_TEN)
        assert sales.execute(TOP_TEN).fetchall() != everything
        least_common = "SELECT code FROM sales ORDER BY ai_commonality(id) LIMIT 20"
        assert max(column_of(sales, least_common)) < 350
