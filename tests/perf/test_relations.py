"""The views of tables and indexes, on keys that were loaded in ascending and in random order."""

import pytest

from support.editions import connect
from support.models import refusal_of, value_of
from support.perf import evict, flush_statistics, rows_of

ROWS = 40_000
ORDERS = {"seq": "id", "rnd": "hashint4(id)"}


def create(db, table):
    db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, v int)")


def fill(db, table, order="id"):
    db.execute(
        f"INSERT INTO {table} SELECT id, id FROM generate_series(1, {ROWS}) id ORDER BY {order}"
    )
    flush_statistics(db)


def load(db, table, order="id"):
    create(db, table)
    fill(db, table, order)
    db.execute(f"VACUUM ANALYZE {table}")


def scan(db, table, times, width=1, column="id"):
    db.execute(f"""
        DO $$ BEGIN
            SET LOCAL enable_seqscan = off;
            SET LOCAL plan_cache_mode = force_generic_plan;
            FOR i IN 1..{times} LOOP
                PERFORM * FROM {table} WHERE {column} BETWEEN i AND i + {width - 1};
            END LOOP;
        END $$""")
    flush_statistics(db)


def row(db, view, name):
    key = "index" if view.startswith("index_") else "relation"
    (found,) = rows_of(db, f"SELECT * FROM {view} WHERE {key} = %s", [f"public.{name}"])
    return found


def advice(db):
    query = "SELECT * FROM reorg_advice WHERE relation LIKE 'public.%'"
    return {found.action: found for found in rows_of(db, query)}


@pytest.fixture
def db(perf):
    perf.execute("SELECT sqldi_perf.set('advice_min_pages', 64)")
    return perf


def test_each_advised_command_mends_what_was_found(db):
    table = '"Odd ""Name"""'
    create(db, table)
    fill(db, table)
    assert [(a.action, a.reason) for a in advice(db).values()] == [("ANALYZE", "never analyzed")]
    db.execute(advice(db)["ANALYZE"].command)
    db.execute("SELECT inspect(%s)", [table])
    assert advice(db) == {}

    db.execute(f"DELETE FROM {table} WHERE id % 4 > 0")
    flush_statistics(db)
    assert set(advice(db)) == {"VACUUM"}
    db.execute("SELECT sqldi_perf.set('analyze_quiet_seconds', 0)")
    found = advice(db)
    assert {action: a.value for action, a in found.items()} == {"ANALYZE": 75, "VACUUM": 75}
    for each in found.values():
        db.execute(each.command)

    estimated = {action: a.value for action, a in advice(db).items()}
    assert estimated == pytest.approx({"REINDEX": 26, "VACUUM FULL": 68}, abs=6)
    db.execute("SELECT inspect(%s)", [table])
    found = advice(db)
    assert set(found) == {"REINDEX", "VACUUM FULL"}
    assert found["REINDEX"].value == pytest.approx(23, abs=1)
    assert found["VACUUM FULL"].value == pytest.approx(66, abs=2)
    assert found["VACUUM FULL"].lock_taken == "ACCESS EXCLUSIVE"

    db.execute(found["REINDEX"].command)
    assert set(advice(db)) == {"VACUUM FULL"}
    assert value_of(db, "SELECT max(leaf_density) FROM inspect(%s)", [table]) == pytest.approx(
        89, abs=2
    )

    # The free space is in use again, so the inspection no longer holds.
    db.execute(f"INSERT INTO {table} SELECT -id, id FROM generate_series(1, 30000) id")
    flush_statistics(db)
    assert "VACUUM FULL" not in advice(db)


def test_room_left_on_purpose_and_reset_counters_get_no_advice(db):
    db.execute("CREATE TABLE roomy WITH (fillfactor = 30) AS SELECT generate_series(1, 10000) id")
    db.execute("CREATE INDEX ON roomy (id) WITH (fillfactor = 30)")
    flush_statistics(db)
    db.execute("VACUUM ANALYZE roomy")
    db.execute("SELECT pg_stat_reset()")
    assert advice(db) == {}
    assert value_of(db, "SELECT max(free_pct) FROM inspect('roomy')") > 65
    assert advice(db) == {}


def test_splits_are_counted_and_descents_priced(db):
    for table in ORDERS:
        create(db, table)
    assert row(db, "index_splits", "seq_pkey").splits_estimated is None
    db.execute("SELECT take_snapshot()")
    began = value_of(db, "SELECT pg_current_wal_lsn()")
    for table, order in ORDERS.items():
        fill(db, table, order)

    estimate = row(db, "index_traversal", "rnd_pkey")
    query = "SELECT * FROM index_splits_exact(%s, pg_current_wal_flush_lsn())"
    exact = dict(db.execute(query, [began]).fetchall())
    db.execute("SELECT inspect('seq'), inspect('rnd_pkey')")
    flush_statistics(db)
    seq, rnd = (row(db, "index_splits", f"{table}_pkey") for table in ORDERS)
    assert exact["public.seq_pkey"] == pytest.approx(ROWS / 366, abs=1)
    # The first leaf and the root are new pages, and no splits.
    assert (seq.splits_estimated, rnd.splits_estimated) == (
        exact["public.seq_pkey"] + 2,
        exact["public.rnd_pkey"] + 2,
    )
    assert seq.splits_per_1000_inserts == pytest.approx(1000 * seq.splits_estimated / ROWS)
    assert (seq.leaf_density, seq.leaf_fragmentation, seq.advice) == (
        pytest.approx(90, abs=1),
        0,
        None,
    )
    assert rnd.leaf_density < 82
    assert rnd.leaf_fragmentation > 40
    assert "fillfactor" in rnd.advice

    loaded = row(db, "index_traversal", "rnd_pkey")
    assert (
        (estimate.levels, estimate.inner_bytes) == (loaded.levels, loaded.inner_bytes) == (2, 8192)
    )
    assert (loaded.key_bytes, loaded.ftb_candidate) == (4, False)
    assert loaded.getpages_per_operation == pytest.approx(2, abs=0.1)

    command = value_of(db, "SELECT command FROM _relation_findings WHERE source = 'index_splits'")
    for statement in command.split("; "):
        db.execute(statement)
    rebuilt = row(db, "index_splits", "rnd_pkey")
    assert (rebuilt.splits_estimated, rebuilt.leaf_density, rebuilt.advice) == (None, None, None)

    flush_statistics(db)
    db.execute("SELECT pg_stat_reset()")
    assert row(db, "index_splits", "seq_pkey").splits_per_1000_inserts is None
    scan(db, "seq", 1000)
    probed = row(db, "index_traversal", "seq_pkey")
    assert (probed.scans, probed.inner_getpages, probed.ftb_candidate) == (1000, 1000, True)
    assert probed.getpages_per_operation == pytest.approx(2, abs=0.05)


def test_ascending_inserts_skip_the_descent_of_a_deep_tree(db):
    for table, order in ORDERS.items():
        db.execute(f"CREATE TABLE {table} (id text PRIMARY KEY)")
        keys = f"SELECT lpad(id::text, 400, '0') FROM generate_series(1, 5000) id ORDER BY {order}"
        db.execute(f"INSERT INTO {table} {keys}")
        db.execute(f"ANALYZE {table}")
    db.execute("CREATE INDEX late ON seq (id)")
    flush_statistics(db)
    seq, rnd = (row(db, "index_traversal", f"{table}_pkey") for table in ORDERS)
    assert seq.levels == rnd.levels >= 3
    assert seq.lookaside_pct > rnd.lookaside_pct + 25
    assert (seq.key_bytes, seq.ftb_candidate) == (404, False)
    assert row(db, "index_traversal", "late").getpages_per_operation is None


def test_cluster_is_advised_only_where_range_scans_suffer(db):
    for table, order in ORDERS.items():
        load(db, table, order)
    db.execute("CREATE INDEX backwards ON seq (v DESC, id)")
    scan(db, "seq", 100, width=100)
    scan(db, "rnd", 100)
    db.execute("SELECT inspect('seq'), inspect('rnd'), inspect('rnd')")
    flush_statistics(db)
    seq, rnd = (row(db, "index_clustering", f"{table}_pkey") for table in ORDERS)
    assert (seq.correlation, seq.cluster_ratio_pct, seq.access_advice) == (1, 100, None)
    assert seq.rows_per_scan == pytest.approx(100, abs=1)
    # What inspect read is not taken for the application's range scans.
    assert (rnd.scans, rnd.rows_per_scan) == (100, 1)
    assert row(db, "index_clustering", "backwards").cluster_ratio_pct == 100
    assert abs(rnd.correlation) < 0.05
    assert rnd.cluster_ratio_pct < 3
    assert rnd.access_advice is None
    assert advice(db) == {}

    db.execute("CREATE INDEX rival ON rnd (v)")
    scan(db, "rnd", 100, width=50, column="v")
    scan(db, "rnd", 100, width=100)
    assert "CLUSTER" in row(db, "index_clustering", "rival").access_advice
    found = rows_of(db, "SELECT action, command FROM reorg_advice WHERE relation LIKE 'public.%'")
    assert found == [
        ("CLUSTER", "CLUSTER public.rnd USING rnd_pkey; ANALYZE public.rnd;"),
        ("REINDEX", "REINDEX INDEX CONCURRENTLY public.rnd_pkey;"),
    ]
    db.execute(found[0].command)
    clustered = row(db, "index_clustering", "rnd_pkey")
    assert (clustered.is_clustering, clustered.correlation) == (True, 1)
    assert advice(db) == {}


def test_only_a_small_hot_and_stable_relation_is_a_cache_candidate(db):
    db.execute(
        "SELECT sqldi_perf.set('advice_min_pages', 1), sqldi_perf.set('cache_min_density', 1)"
    )
    db.execute("CREATE TABLE small (id int); INSERT INTO small SELECT generate_series(1, 2260)")
    db.execute("CREATE INDEX ON small (id)")
    db.execute("CREATE TABLE large (id int, pad char(900)) WITH (fillfactor = 10)")
    db.execute("INSERT INTO large SELECT generate_series(1, 2100), ''")
    db.execute("SELECT take_snapshot()")
    scan(db, "small", 2000)
    small, large = (row(db, "cache_candidates", table) for table in ("small", "large"))
    assert (small.pages, small.growth_pct, small.candidate) == (10, 0, True)
    assert small.density >= 200
    assert small.advice is None
    assert large.density >= 1
    assert large.getpages > 2000
    assert not large.candidate

    db.execute("DROP INDEX small_id_idx")
    evict(db, "small")
    db.execute("SELECT take_snapshot()")  # Growth is measured from the first size of the new file.
    assert row(db, "cache_candidates", "small").cached_pct < 50
    db.execute(
        value_of(
            db,
            "SELECT command FROM _relation_findings WHERE subject = 'public.small' "
            "AND source = 'cache_candidates'",
        )
    )
    assert row(db, "cache_candidates", "small").cached_pct == 100

    db.execute("INSERT INTO small TABLE small")
    grown = row(db, "cache_candidates", "small")
    assert grown.growth_pct >= 100
    assert not grown.candidate


def test_compression_is_measured_by_column(db):
    # conda-forge builds PostgreSQL 16 without lz4.
    methods = "SELECT enumvals FROM pg_settings WHERE name = 'default_toast_compression'"
    fast, fast_bytes = ("lz4", 610) if "lz4" in value_of(db, methods) else ("pglz", 1290)
    db.execute(f"""
        CREATE TABLE texts (id int, "a%b" text COMPRESSION pglz, fast text COMPRESSION {fast},
                            short bytea, empty varchar) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF texts DEFAULT;
        INSERT INTO texts SELECT 1, repeat('abcd', 2500), repeat('abcd', 2500)
        FROM generate_series(1, 10);
        INSERT INTO texts (short) VALUES (repeat('x', 1000)::bytea);
        SELECT inspect('texts')""")
    found = rows_of(
        db,
        """
        SELECT column_name, method, compressed_pct, raw_bytes, stored_bytes, round(saved_pct)
        FROM compression WHERE relation = 'public.part' ORDER BY 1""",
    )
    assert found == [
        ("a%b", "pglz", 100, 100_000, 1290, 99),
        ("empty", None, None, None, None, None),
        ("fast", fast, 100, 100_000, fast_bytes, 99),
        ("short", None, 0, 1000, 1004, 0),
    ]


def test_inspect_takes_any_btree_and_refuses_the_rest(db):
    db.execute("""
        CREATE TABLE t AS SELECT lpad(id::text, 5, '0') AS name FROM generate_series(1, 2000) id;
        CREATE INDEX pattern ON t (name text_pattern_ops NULLS FIRST);
        CREATE INDEX covering ON t (name COLLATE "C") INCLUDE (name);
        CREATE INDEX computed ON t (lower(name));
        CREATE INDEX hashed ON t USING hash (name);
        CREATE TABLE empty (id int PRIMARY KEY);
        CREATE MATERIALIZED VIEW unfilled AS TABLE t WITH NO DATA;
        CREATE TEMP TABLE passing ()""")
    assert dict(db.execute("SELECT relation, cluster_ratio_pct FROM inspect('t')").fetchall()) == {
        "public.t": None,
        "public.pattern": 100,
        "public.covering": 100,
        "public.computed": None,
    }
    for table in ("empty", "unfilled"):
        assert {found[1:] for found in rows_of(db, "SELECT * FROM inspect(%s)", [table])} == {
            (None,) * 5
        }
    for target in ("'hashed'", "'passing'", "'pg_stats'", "NULL", "0"):
        assert refusal_of(db, f"SELECT inspect({target})").sqlstate == "42809"

    db.execute("DROP EXTENSION pgstattuple, pg_walinspect")
    (found,) = rows_of(db, "SELECT * FROM inspect('pattern')")
    assert (found.leaf_density, found.cluster_ratio_pct) == (
        None,
        100,
    )
    assert "pgstattuple" in found.note
    assert refusal_of(db, "SELECT index_splits_exact('0/0', '0/1')").sqlstate == "55000"


def test_a_locked_table_holds_up_neither_views_nor_snapshots(db, perf_dsn):
    load(db, "seq")
    db.execute("SET lock_timeout = '5s'")
    with connect(perf_dsn) as other, other.transaction():
        other.execute("TRUNCATE seq")
        db.execute("SELECT take_snapshot()")
        assert rows_of(db, "SELECT * FROM _relation_findings WHERE subject LIKE 'public.%'") == []
        assert row(db, "cache_candidates", "seq").pages is None
        assert row(db, "index_traversal", "seq_pkey").levels is None


def test_a_parameter_shows_the_value_in_this_session(db):
    db.execute("SET lock_timeout = 1500")
    found = {each.db2_parameter: each for each in rows_of(db, "TABLE parameter_map")}
    assert (found["IRLMRWT"].value, found["VPSIZE"].value) == ("1500ms", "16MB")
    assert [name for name, each in found.items() if each.value is None] == ["profile tables"]
