"""The shared cache: one bounded copy, which never changes an answer."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.backends import limit_file_size, shared_kilobytes
from support.databases import fresh_database
from support.models import column_of, plan_of, refusal_of, train_quickly, value_of
from support.servers import POSTGRES_MAJOR, temporary_server

ITEMS = """
    SELECT setseed(0.75);
    CREATE TABLE items AS
    SELECT 'i' || i AS id, i % 5000 AS maker, md5((i % 4000)::text)::uuid AS batch,
           DATE '2000-01-01' + i % 600 AS day, 'c' || (random() * 50)::int AS color
    FROM generate_series(1, 12000) AS i
"""
KINDS = {"key": "id", "categorical": ("maker", "batch", "day", "color"), "dimensions": 64}
SCORES = {
    "id": "SELECT ai_similarity(id, 'i1') FROM items",
    "maker": "SELECT ai_commonality(maker) FROM items",
    "batch": "SELECT ai_similarity(batch, md5('1')) FROM items",
    "day": "SELECT ai_similarity(day, color) FROM items",
}
NEIGHBORS = "SELECT * FROM sqldi.most_similar('items', 'id', 'i1', 25)"


@pytest.fixture(scope="module")
def items_dsn(server):
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute(ITEMS)
        train_quickly(dsn, "items", **KINDS)
        yield dsn


@pytest.fixture
def items(items_dsn):
    """A connection to a server whose cache is empty."""
    with psycopg.connect(items_dsn, autocommit=True) as db:
        db.execute("SET sqldi.cache_size = 0; TABLE sqldi.cache; RESET sqldi.cache_size")
        yield db


def cached(db):
    return set(column_of(db, "SELECT column_name FROM sqldi.cache"))


def uncached(db, query):
    with db.transaction(force_rollback=True):
        db.execute("SET sqldi.cache_size = 0")
        rows = db.execute(query).fetchall()
        assert not cached(db)
        return rows


def plan_in_parallel_without_workers(db):
    db.execute("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0")
    db.execute("SET parallel_tuple_cost = 0; SET max_parallel_workers = 0")


@pytest.mark.parametrize("column", SCORES)
@pytest.mark.parametrize("work_mem", ["4MB", "64kB"])
def test_scores_are_the_same_from_the_table_and_from_the_cache(items, column, work_mem):
    expected = uncached(items, SCORES[column])
    items.execute(f"SET work_mem = '{work_mem}'")
    for _ in ("loading", "loaded"):
        assert items.execute(SCORES[column]).fetchall() == expected
        assert column in cached(items)


@pytest.mark.parametrize("type_name", ["text", "char(12)", "int", "uuid"])
def test_values_that_are_looked_up_a_page_ahead_keep_their_own_scores(db, dsn, type_name):
    value = "md5(n::text)" if type_name == "uuid" else "n"
    db.execute(
        f"""CREATE TABLE parts (n int, a {type_name}, b {type_name}, kind text)
                PARTITION BY HASH (n);
            CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
            CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
            INSERT INTO parts SELECT i, {value}::{type_name}, NULL, 'k' || i % 7
            FROM generate_series(1, 20000) AS i, LATERAL (SELECT i % 900) AS v (n)"""
    )
    train_quickly(dsn, "parts", categorical=("a", "kind"), ignore=("n", "b"), dimensions=16)
    db.execute(
        f"""DELETE FROM parts WHERE n % 11 = 0; UPDATE parts SET a = NULL WHERE n % 13 = 0;
            UPDATE parts SET a = {value}::{type_name} WHERE n % 17 = 0;
            UPDATE parts SET b = (SELECT a FROM parts WHERE n = 1) WHERE n % 3 = 0"""
    )
    # Only a costly plan looks ahead. The second value is now the scan's cell, and now not.
    db.execute("SET seq_page_cost = 100; SET max_parallel_workers_per_gather = 0")
    kind = "using_model_column('k1', 'kind')"
    for call in (
        f"ai_similarity(a, {kind})",
        "ai_commonality(using_model_column(coalesce(b, a), a))",
    ):
        for rest in ("", "JOIN generate_series(1, 2) AS twice ON n % 2 < twice"):
            query = f"SELECT n, {call} FROM parts {rest} ORDER BY n + 0"
            db.execute("SET sqldi.cache_size = 0; TABLE sqldi.cache")
            expected = db.execute(query).fetchall()
            db.execute("RESET sqldi.cache_size")
            assert db.execute(query).fetchall() == expected
            assert "a" in cached(db)


def test_rows_that_are_inserted_from_a_scan_keep_their_own_scores(items):
    score = "ai_similarity(id, 'i1'), ai_commonality(maker)"
    with items.transaction(force_rollback=True):
        expected = items.execute(f"SELECT id, {score} FROM items WHERE id <> 'i5'").fetchall()
        items.execute("CREATE TABLE arrivals AS TABLE items; TRUNCATE items")
        items.execute("SET seq_page_cost = 100")
        found = items.execute(
            f"INSERT INTO items SELECT * FROM arrivals WHERE id <> 'i5' RETURNING id, {score}"
        )
        assert found.fetchall() == expected


def test_tokens_of_any_length_are_told_apart_by_any_byte(db, dsn):
    db.execute("""
        CREATE TABLE near AS
        SELECT left(overlay(repeat('a', 41) PLACING letter FROM place), length) AS id,
               (random() * 30)::int AS x, (random() * 30)::int AS y
        FROM generate_series(0, 40) AS length, generate_series(1, length + 1) AS place,
             unnest('{b, c}'::text[]) AS letter""")
    train_quickly(dsn, "near", key="id", categorical=("x", "y"))
    query = """SELECT ai_similarity(id, 'a'), ai_similarity(replace(id, 'b', 'd'), id),
                      ai_analogy(using_model_column('a', 'id'), 'b', 'c', id),
                      ai_semantic_cluster(id, 'a', 'nobody')
               FROM near"""
    expected = uncached(db, query)
    assert db.execute(query).fetchall() == expected
    assert cached(db) == {"id"}


def test_scoring_a_few_values_loads_nothing(items):
    items.execute(SCORES["id"] + " LIMIT 200")
    items.execute("SELECT * FROM sqldi.most_similar('items', 'id', 'nobody')")
    assert not cached(items)


def test_connections_and_workers_share_one_copy(items, items_dsn):
    expected = uncached(items, SCORES["id"] + " ORDER BY id")

    def score_in_parallel(_):
        with psycopg.connect(items_dsn) as db:
            db.execute("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0")
            db.execute("SET parallel_tuple_cost = 0")
            assert "Gather" in plan_of(db, SCORES["id"] + " ORDER BY id")
            return db.execute(SCORES["id"] + " ORDER BY id").fetchall()

    with ThreadPoolExecutor(4) as pool:
        assert all(rows == expected for rows in pool.map(score_in_parallel, range(8)))
    [(uses, in_use)] = items.execute("SELECT uses, in_use FROM sqldi.cache")
    assert uses > 1
    assert not in_use


def test_the_least_recently_used_column_is_evicted(items):
    for column in ("maker", "batch", "maker"):
        items.execute(SCORES[column])
    size = value_of(items, "SELECT sum(size_bytes) FROM sqldi.cache")
    items.execute(f"SET sqldi.cache_size = {size // 1024 + 1}")
    items.execute(SCORES["day"])
    assert cached(items) == {"maker", "day"}

    items.execute(SCORES["id"])
    assert cached(items) == {"maker", "day"}, "what cannot fit evicts nothing"


def test_a_column_in_use_is_not_evicted(items, items_dsn):
    expected = uncached(items, SCORES["id"])
    with psycopg.connect(items_dsn) as reader, reader.cursor("slow") as cursor:
        first = cursor.execute(SCORES["id"]).fetchmany(6000)
        items.execute("SET sqldi.cache_size = 0")
        assert column_of(items, "SELECT in_use FROM sqldi.cache") == [True]
        assert first + cursor.fetchall() == expected
    assert not cached(items)


def test_eviction_frees_the_memory_that_an_idle_connection_has_mapped(items, items_dsn):
    with psycopg.connect(items_dsn, autocommit=True) as idle:
        expected = idle.execute(NEIGHBORS).fetchall()
        size = value_of(items, "SELECT size_bytes FROM sqldi.cache")
        before = shared_kilobytes(idle)
        uncached(items, "SELECT")
        assert before - shared_kilobytes(idle) > 0.9 * size / 1024
        assert idle.execute(NEIGHBORS).fetchall() == expected


def test_a_terminated_connection_lets_go(items, items_dsn):
    with psycopg.connect(items_dsn) as doomed:
        doomed.execute(f"DECLARE open CURSOR FOR {SCORES['id']}; MOVE 6000 FROM open")
        assert value_of(items, "SELECT pg_terminate_backend(%s, 9999)", [doomed.info.backend_pid])
        doomed.close()
    assert column_of(items, "SELECT in_use FROM sqldi.cache") == [False]


def test_without_shared_memory_the_answers_are_the_same():
    queries = NEIGHBORS, "SELECT id FROM items WHERE ai_similarity(id, 'i1') > 0.2"
    # With this setting the parallel query needs no file, and the cache begins with one of 4 MB.
    with (
        temporary_server(settings={"min_dynamic_shared_memory": "4MB"}) as server,
        fresh_database(server) as dsn,
        psycopg.connect(dsn, autocommit=True) as db,
        psycopg.connect(dsn, autocommit=True) as unlimited,
    ):
        db.execute(ITEMS)
        train_quickly(dsn, "items", **KINDS)
        plan_in_parallel_without_workers(db)
        assert "Gather" in plan_of(db, queries[1])
        warnings = []
        db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))

        # First the cache's file cannot be created, and then it cannot grow to hold the column.
        limit_file_size(db, 1 << 20)
        without_a_file = [db.execute(query).fetchall() for query in queries]
        assert without_a_file == [uncached(unlimited, query) for query in queries]
        unlimited.execute(SCORES["maker"] + "; " + SCORES["batch"])
        assert [db.execute(query).fetchall() for query in queries] == without_a_file
        assert (cached(db), warnings) == ({"maker", "batch"}, [])


def test_the_cache_needs_no_preloading(cold_server):
    with fresh_database(cold_server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute(ITEMS)
        train_quickly(dsn, "items", **KINDS)
        expected = uncached(db, NEIGHBORS)
        assert db.execute(NEIGHBORS).fetchall() == expected
        with psycopg.connect(dsn) as other:
            assert cached(other) == {"id"}


@pytest.mark.skipif(POSTGRES_MAJOR > 16, reason="Only 16 shares this memory with its locks")
def test_the_cache_says_so_when_locks_have_taken_its_memory():
    with (
        temporary_server() as server,
        fresh_database(server) as dsn,
        psycopg.connect(dsn, autocommit=True) as db,
    ):
        flood = "SELECT count(pg_advisory_xact_lock(i)) FROM generate_series(1, 1000000) AS i"
        assert refusal_of(db, flood).sqlstate == "53200"
        db.execute(ITEMS)
        train_quickly(dsn, "items", **KINDS)
        found = column_of(db, NEIGHBORS)
        assert found == column_of(db, NEIGHBORS.replace("most_similar", "_portable_most_similar"))
        hints = []
        db.add_notice_handler(lambda notice: hints.append(notice.message_hint))
        assert not cached(db)
        assert any("max_locks_per_transaction" in hint for hint in hints)


def test_a_load_that_fails_or_is_cancelled_leaves_nothing(items):
    expected = uncached(items, NEIGHBORS)
    vectors = value_of(items, "SELECT vector_table::text FROM sqldi.models")
    twin = value_of(items, f"UPDATE {vectors} SET token = 'i2' WHERE token = 'i3' RETURNING ctid")
    assert refusal_of(items, NEIGHBORS).sqlstate == "XX001"
    items.execute(f"UPDATE {vectors} SET token = 'i3' WHERE ctid = %s::tid", [twin])
    items.execute("SET statement_timeout = 1")
    assert refusal_of(items, NEIGHBORS).sqlstate == "57014"
    items.execute("RESET statement_timeout")
    assert not cached(items)
    assert items.execute(NEIGHBORS).fetchall() == expected
    assert cached(items) == {"id"}


@pytest.mark.parametrize("cache_size", ["0", "1GB"])
@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM {0} WHERE token = 'i2'",
        """INSERT INTO {0} (rows, column_id, token, embedding)
           SELECT rows, column_id, token, embedding FROM {0} WHERE token = 'i2'""",
    ],
)
def test_a_vector_table_with_more_or_fewer_rows_is_damaged(items, damage, cache_size):
    with items.transaction(force_rollback=True):
        items.execute(f"SET sqldi.cache_size = '{cache_size}'")
        items.execute(damage.format(value_of(items, "SELECT vector_table::text FROM sqldi.models")))
        assert refusal_of(items, NEIGHBORS).sqlstate == "XX001"


def test_a_change_that_is_rolled_back_does_not_stay_in_the_cache(items):
    expected = uncached(items, NEIGHBORS)
    vectors = value_of(items, "SELECT vector_table::text FROM sqldi.models")
    with items.transaction(force_rollback=True):
        items.execute(f"UPDATE {vectors} SET token = 'other' WHERE token = %s", [expected[0][0]])
        assert "other" in column_of(items, NEIGHBORS)
    assert items.execute(NEIGHBORS).fetchall() == expected


def test_a_parallel_create_table_as_can_load_a_column(items):
    query = "SELECT id FROM items WHERE ai_similarity(id, 'i1') > 0.2"
    expected = uncached(items, query)
    with items.transaction(force_rollback=True):
        plan_in_parallel_without_workers(items)
        assert "Gather" in plan_of(items, f"CREATE TABLE near AS {query}")
        items.execute(f"CREATE TABLE near AS {query}")
        assert items.execute("TABLE near").fetchall() == expected
    assert cached(items) == {"id"}


@pytest.mark.parametrize("kernel", ["auto", "scalar"])
@pytest.mark.parametrize("k", [1, 40, None])
def test_most_similar_is_exact(items, kernel, k):
    items.execute(f"SET sqldi.kernel = {kernel}")
    for value in ("1", "77", "4321"):
        arguments = f"'items', 'maker', '{value}', {k or 'NULL'}"
        found = items.execute(f"SELECT * FROM sqldi.most_similar({arguments})").fetchall()
        scored = items.execute(
            f"""SELECT maker::text COLLATE "C", ai_similarity(maker, {value}) AS score, count(*)
                FROM items WHERE maker <> {value} GROUP BY maker ORDER BY score DESC, 1 LIMIT %s""",
            [k],
        )
        assert found == scored.fetchall()
        assert found == uncached(items, f"SELECT * FROM sqldi.most_similar({arguments})")
        portable = column_of(items, f"SELECT score FROM sqldi._portable_most_similar({arguments})")
        assert [score for _, score, _ in found] == pytest.approx(portable, abs=1e-5)


def test_dropping_a_model_frees_its_memory(db, dsn):
    db.execute(ITEMS)
    train_quickly(dsn, "items", **KINDS)
    db.execute(NEIGHBORS)
    before = shared_kilobytes(db)
    db.execute("DROP TABLE items")
    assert shared_kilobytes(db) < before / 2
