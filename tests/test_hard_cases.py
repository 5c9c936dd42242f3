"""Inputs of the kinds that have broken similar tools."""

# Cases that are held elsewhere:
#
# | Case                          | Test                                                       |
# |-------------------------------|------------------------------------------------------------|
# | Same seed, one thread, twice  | training/test_runs: one_seed_and_one_thread_give_one_model |
# | Cancelling a queued job       | service/test_worker: a_worker_runs_fails_and_cancels_jobs  |
# | The README's blocks, in order | manual/test_manual                                         |
# | Kernels on a CPU without AVX  | kernels/test_emulated_cpus                                 |

import os
import re
import signal
import subprocess

import psycopg
import pytest

from sqldi.engines.run import train
from sqldi.errors import InputError
from sqldi.options import TrainOptions
from support.cli import SQLDI, cli_environment
from support.databases import fresh_database
from support.models import column_of, plan_of, refusal_of, train_quickly, value_of
from support.servers import REPOSITORY
from support.training import (
    CREATE_PURCHASES,
    assert_vendor_groups_separate,
    catalog_state,
    similarity,
)

SCORES = "SELECT ai_similarity(id, 'c1'), ai_commonality(amount) FROM purchases ORDER BY id"


@pytest.fixture(scope="module")
def trained(server):
    """The usual table with a rare and a blank row, trained by default, and then a late row."""
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute(CREATE_PURCHASES.replace("SELECT 'c'", "SELECT 0 AS doomed, 'c'"))
        db.execute("""
            ALTER TABLE purchases DROP doomed; CREATE INDEX ON purchases (id);
            INSERT INTO purchases VALUES ('once', 'solo', 'fuel', 'depot', 52);
            INSERT INTO purchases (id) VALUES ('blank')""")
        train(dsn, "purchases", TrainOptions(key="id"))
        db.execute("INSERT INTO purchases VALUES ('late', 'newco', 'fuel', 'depot', 52)")
        yield db


def test_rare_and_unseen_values(trained):
    query = "SELECT vendor, ai_similarity(vendor, 'v1') FROM purchases WHERE id <> 'blank'"
    rows = trained.execute(query).fetchall()
    assert len(rows) == 2002
    assert [vendor for vendor, score in rows if score is None] == ["newco"]
    assert dict(rows)["solo"] > similarity(trained, "purchases", "vendor", "solo", "v11")
    unscored = "SELECT id FROM purchases WHERE ai_similarity(id, 'c1') IS NULL ORDER BY id"
    assert column_of(trained, unscored) == ["blank", "late"]


def test_threads_and_row_order_keep_the_groups_apart(db, dsn):
    db.execute(f"{CREATE_PURCHASES}; CREATE TABLE mixed AS TABLE purchases ORDER BY md5(id)")
    for table, threads in [("purchases", 1), ("purchases", 2), ("mixed", 1)]:
        train(dsn, table, TrainOptions(key="id", seed=7, threads=threads))
        assert_vendor_groups_separate(db, table)


def test_no_score_is_nan_or_out_of_range(trained):
    ranking = "SELECT id, ai_similarity(id, 'c1') s FROM purchases ORDER BY s DESC NULLS LAST, id"
    *scored, blank, _ = trained.execute(ranking).fetchall()
    assert blank == ("blank", None)
    assert all(-1 <= score <= 1 for _, score in scored)
    assert value_of(trained, "SELECT max(acos(ai_similarity(id, id))) FROM purchases") < 0.01
    analogies = "SELECT min(a), max(a) FROM (SELECT ai_analogy(id, id, id, id) a FROM purchases)"
    assert trained.execute(analogies).fetchone() == pytest.approx((1, 1), abs=0.01)


def test_a_filtered_top_k_is_whole(trained):
    scored = "SELECT id, ai_similarity(id, 'c1') AS score FROM purchases WHERE kind = 'food'"
    everything = sorted(trained.execute(scored), key=lambda row: (-row[1], row[0]))
    page = scored + " ORDER BY score DESC NULLS LAST, id LIMIT {} OFFSET {}"
    for ranked in (False, True):
        with trained.transaction():
            trained.execute(f"SET LOCAL sqldi.enable_ranked_scan = {ranked}")
            trained.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off")
            assert ("Ranked Scan" in plan_of(trained, page.format(10, 0))) is ranked
            pages = [row for n in range(5) for row in trained.execute(page.format(10, 10 * n))]
            assert pages == trained.execute(page.format(50, 0)).fetchall() == everything[:50]


def test_a_connection_does_not_pay_for_loading_the_model(db, dsn):
    db.execute(CREATE_PURCHASES.replace("2000", "300000"))
    train_quickly(dsn, "purchases", key="id", dimensions=8)
    rows_read = """SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
                   WHERE schemaname = 'sqldi_models'"""
    for _ in range(10):
        with psycopg.connect(dsn) as fresh:
            assert value_of(fresh, "SELECT ai_similarity(id, 'c2') FROM purchases LIMIT 1") > -1
            assert value_of(fresh, rows_read) == 2
    assert column_of(db, "TABLE sqldi.cache") == []

    db.execute("SET max_parallel_workers_per_gather = 0")
    states = []
    for _ in range(5):
        query = "SELECT count(ai_similarity(id, 'c1')) FROM purchases"
        assert db.execute(query, prepare=False).fetchone() == (300_000,)
        state = """SELECT loaded_at, (SELECT sum(total_bytes) FROM pg_backend_memory_contexts)
                   FROM sqldi.cache"""
        (loaded,) = db.execute(state, prepare=False)
        states.append(loaded)
    assert len({loaded_at for loaded_at, _ in states}) == 1
    assert states[-1][1] <= states[1][1] < 16 << 20


@pytest.mark.parametrize(
    ("dump_format", "restore"),
    [
        ("custom", ["pg_restore", "--exit-on-error"]),
        ("plain", ["psql", "-Xq", "-v", "ON_ERROR_STOP=1"]),
    ],
)
def test_a_second_model_can_be_trained_after_a_restore(server, trained, dump_format, restore):
    dump = subprocess.check_output(
        [server.bin_dir / "pg_dump", f"-F{dump_format}", trained.info.dsn]
    )
    with (
        fresh_database(server, extension=False) as dsn,
        psycopg.connect(dsn, autocommit=True) as db,
    ):
        command = [server.bin_dir / restore[0], *restore[1:], "-d", dsn]
        subprocess.run(command, input=dump, check=True, capture_output=True)
        db.execute("CREATE TABLE second AS TABLE purchases LIMIT 50")
        train_quickly(dsn, "second")
        assert db.execute(SCORES).fetchall() == trained.execute(SCORES).fetchall()
        assert value_of(db, "SELECT count(DISTINCT model_id) FROM sqldi.models") == 2


def test_ctrl_c_during_a_retraining(db, dsn, tmp_path):
    db.execute(CREATE_PURCHASES)
    train_quickly(dsn, "purchases", key="id")
    scores, before = db.execute(SCORES).fetchall(), catalog_state(db)
    db.execute("""INSERT INTO purchases SELECT id || '-' || n, vendor, kind, site, amount
                  FROM purchases, generate_series(2, 500) AS n""")
    command = [*SQLDI, "train", "purchases", "--key", "id", "--dsn", dsn]
    options = {"stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(command, env=cli_environment({"TMPDIR": tmp_path}), **options) as trainer:
        running = """SELECT EXISTS (SELECT FROM sqldi.training_jobs WHERE state = 'running'),
                            pg_sleep(0.02)"""
        while trainer.poll() is None and not value_of(db, running):
            pass
        trainer.send_signal(signal.SIGINT)
    assert trainer.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.killpg(trainer.pid, 0)
    assert not any(tmp_path.iterdir())
    assert catalog_state(db) | {"jobs": before["jobs"]} == before

    db.execute("DELETE FROM purchases WHERE id LIKE '%-%'")
    assert db.execute(SCORES).fetchall() == scores
    assert train_quickly(dsn, "purchases", key="id").version == 2


def test_missing_numbers_and_tiny_tables(db, dsn):
    db.execute(f"""{CREATE_PURCHASES};
        UPDATE purchases SET amount = CASE WHEN id = 'c1' THEN 'NaN' WHEN id = 'c2' THEN 'Infinity'
                                           WHEN substr(id, 2)::int % 3 > 0 THEN amount END;
        ALTER TABLE purchases ADD nothing int, ADD same int DEFAULT 7""")
    train(dsn, "purchases", TrainOptions(key="id"))
    assert all(-1 <= score <= 1 for score in column_of(db, SCORES))
    assert_vendor_groups_separate(db)

    for rows in (0, 1, 5):
        db.execute(f"CREATE TABLE tiny_{rows} AS TABLE purchases LIMIT {rows}")
    before = catalog_state(db)
    with pytest.raises(InputError, match="no rows"):
        train(dsn, "tiny_0")
    assert catalog_state(db) == before
    assert [train(dsn, f"tiny_{rows}").rows for rows in (1, 5)] == [1, 5]


def test_an_integer_code_is_not_a_measurement_unless_told(db, dsn):
    db.execute(f"""{CREATE_PURCHASES}; ALTER TABLE purchases ADD department_code int;
                   UPDATE purchases SET department_code = 400 + substr(vendor, 2)::int""")
    for options, kind in [({}, "categorical"), ({"numeric": ["department_code"]}, "numeric")]:
        result = train_quickly(dsn, "purchases", **options)
        assert result.choices[-1].kind == kind
        is_unknown = similarity(db, "purchases", "department_code", "400", "999") is None
        assert is_unknown is (kind == "categorical")


def test_the_build_does_not_depend_on_the_cpu_that_it_runs_on(server, tmp_path):
    command = ["make", "--dry-run", "-f", REPOSITORY / "extension" / "Makefile"]
    command.append(f"PG_CONFIG={server.bin_dir / 'pg_config'}")
    recipe = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "kernels/scalar.c" in recipe
    assert not re.search(r"-m(arch=native|cpu=native|arch=x86-64-v[34]|avx|fma)", recipe)


@pytest.mark.parametrize("dimensions", [7, 9, 33])
def test_the_kernel_without_vector_instructions_agrees(db, dsn, dimensions):
    db.execute(CREATE_PURCHASES)
    train_quickly(dsn, "purchases", key="id", dimensions=dimensions)
    fastest = column_of(db, SCORES)
    db.execute("SET sqldi.kernel = scalar")
    assert column_of(db, SCORES) == pytest.approx(fastest, abs=1e-5)


@pytest.mark.parametrize("key", ["id::varchar(8)", "substr(id, 2)::int"])
def test_first_calls_need_no_casts(db, dsn, key):
    db.execute(f"{CREATE_PURCHASES}; CREATE TABLE t AS SELECT {key} AS id, vendor FROM purchases")
    literal = "'c1'" if "varchar" in key else "1"
    query = f"SELECT max(ai_similarity(id, {literal})), max(ai_similarity(vendor, 'v1')) FROM t"
    refusal = refusal_of(db, query)
    assert "no model" in refusal.message_primary
    assert "sqldi train public.t" in refusal.message_hint
    train_quickly(dsn, "t", key="id")
    assert db.execute(query).fetchone() == pytest.approx((1, 1))


def test_numbers_in_and_out_of_the_buckets(trained):
    def beside_50(expression):
        return value_of(trained, f"SELECT {expression} FROM purchases WHERE amount = 50 LIMIT 1")

    assert beside_50("ai_analogy(amount, vendor, 51, 'v2')") > 0
    assert beside_50("ai_similarity(amount, 52.5)") > beside_50("ai_similarity(amount, 5000)")
    assert beside_50("ai_similarity(amount, 1e9)") == beside_50("ai_similarity(amount, 5006)")
    assert beside_50("ai_similarity(amount, 50.00)") == beside_50("ai_similarity(amount, 50)")
    assert beside_50("ai_similarity(amount, 50.00)") == pytest.approx(1)
