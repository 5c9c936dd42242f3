"""The Spark engine gives the local engine's model, whatever happens to its tasks and executors."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sqldi.engines.progress import Phase
from sqldi.engines.run import refresh, run_claimed, train
from sqldi.errors import CancelledError, SqldiError
from sqldi.model.budget import Budget
from sqldi.options import RunOptions, TrainOptions
from sqldi.store.queue import Queue
from support.models import value_of
from support.related import SHOP
from support.spark import MASTER, executors_under
from support.training import Once, catalog_state, stored_vectors
from support.waiting import wait_for

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("cluster", "sales")]

TOLERANCE = 1e-4
SALES = """
    SELECT setseed(0.5);
    CREATE TABLE sales AS
    SELECT 'k' || i % 3000 AS id, 'v' || v AS vendor, nullif(v % 7, 3) * 10 + random() AS amount,
           'w' || v % 11 || ' w' || (random() * 30)::int AS note, DATE '2020-01-01' + v AS day
    FROM (SELECT i, (200 * random() ^ 2)::int AS v FROM generate_series(1, 9000) AS i) AS s;
    CREATE TABLE parted (LIKE sales) PARTITION BY RANGE (day);
    CREATE TABLE early PARTITION OF parted FOR VALUES FROM (MINVALUE) TO ('2020-01-10');
    CREATE TABLE late PARTITION OF parted DEFAULT;
    INSERT INTO parted TABLE sales;
    CREATE VIEW seen AS TABLE sales
"""
KINDS = {"key": "id", "text": ["note"], "epochs": 0, "dimensions": 33, "threads": 1}
ON_SPARK = {"engine": "spark", "master": MASTER}


@pytest.fixture
def sales(db, monkeypatch):
    db.execute(SALES)
    monkeypatch.setattr(Budget, "partition_bytes", 600_000)  # So that the keys take several.


def assert_same_scores(db, found, expected):
    assert (found.rows, found.tokens) == (expected.rows, expected.tokens)
    count = "SELECT count(*) FROM sqldi_models.m_" + found.model_id.hex
    assert value_of(db, count) == sum(expected.tokens.values())
    scores = []
    for result in (found, expected):
        vectors = np.array([vector for _, vector in sorted(stored_vectors(db, result).items())])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        scores.append(vectors @ vectors[::50].T)
    np.testing.assert_allclose(*scores, atol=TOLERANCE)


@pytest.mark.parametrize("table", ["sales", "parted", "seen"])
def test_it_matches_the_local_engine_on_the_snapshot_of_its_start(db, dsn, table):
    local = train(dsn, table, TrainOptions(**KINDS))
    progress = Once(Phase.READ, lambda: db.execute(f"DELETE FROM {table} WHERE vendor = 'v0'"))
    assert_same_scores(db, train(dsn, table, TrainOptions(**KINDS, **ON_SPARK), progress), local)


def test_it_takes_a_composite_key(db, dsn):
    kinds = KINDS | {"key": ["id", "day"]}
    local = train(dsn, "sales", TrainOptions(**kinds))
    assert local.tokens["(id, day)"] > 3000
    assert_same_scores(db, train(dsn, "sales", TrainOptions(**kinds, **ON_SPARK)), local)


def test_it_follows_keys_and_recommends_alike(db, dsn):
    def offered():
        asked = "'customer', 'customer_id', '1', 'orders.line.product'"
        return db.execute(f"SELECT * FROM sqldi.recommend({asked})").fetchall()

    db.execute(SHOP)
    options = {"follow": True, "epochs": 0, "dimensions": 17, "threads": 1}
    local, expected = train(dsn, "customer", TrainOptions(**options)), offered()
    assert_same_scores(db, train(dsn, "customer", TrainOptions(**options, **ON_SPARK)), local)
    assert offered() == expected != []


def test_refreshing_directly_and_from_the_queue(db, dsn):
    train(dsn, "sales", TrainOptions(**KINDS))
    db.execute("INSERT INTO sales VALUES ('new', 'newco', 5, 'w1 fresh')")
    local = refresh(dsn, "sales")
    assert_same_scores(db, refresh(dsn, "sales", RunOptions(**ON_SPARK)), local)

    db.execute("SELECT sqldi.refresh('sales', engine => 'spark')")
    db.execute("""UPDATE sqldi._jobs SET options = options || '{"master": "local[1]"}'""")
    assert run_claimed(dsn, Queue(600).claim(db), MASTER).tokens == local.tokens
    assert value_of(db, "SELECT options ->> 'master' FROM sqldi.models WHERE deployed") == MASTER


def test_an_executors_error_is_told_plainly(db, dsn):
    db.execute("CREATE VIEW bad AS SELECT 1 / (60000 - i) AS x FROM generate_series(1, 60000) i")
    with pytest.raises(SqldiError) as raised:
        train(dsn, "bad", TrainOptions(numeric=["x"], **ON_SPARK))
    assert raised.value.message == "division by zero"


def test_cancelling_a_run(db, dsn):
    cancel = "SELECT sqldi.cancel_job(job_id) FROM sqldi.training_jobs"
    progress = Once(Phase.ENCODE, lambda: db.execute(cancel))
    with pytest.raises(CancelledError):
        train(dsn, "sales", TrainOptions(**KINDS, **ON_SPARK), progress)
    assert not catalog_state(db)["tables"]


def test_an_executor_is_killed_while_it_writes(db, dsn):
    local = train(dsn, "sales", TrainOptions(**KINDS))
    # Holds each writer inside its transaction, with its vectors sent, until the lock is released.
    db.execute("""
        CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF EXISTS (SELECT FROM added WHERE column_id = 1) THEN
                PERFORM pg_advisory_xact_lock_shared(1);
            END IF;
            RETURN NULL;
        END $$;
        SELECT pg_advisory_lock(1)""")
    db.execute("""
        CREATE FUNCTION add_gate() RETURNS event_trigger LANGUAGE plpgsql AS $$
        BEGIN
            EXECUTE (SELECT format(
                'CREATE TRIGGER gate AFTER INSERT ON %s REFERENCING NEW TABLE AS added '
                'EXECUTE FUNCTION public.gate()', object_identity)
                FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table' LIMIT 1);
        END $$;
        CREATE EVENT TRIGGER add_gate ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
            EXECUTE FUNCTION add_gate()""")

    with ThreadPoolExecutor() as pool:
        run = pool.submit(train, dsn, "sales", TrainOptions(**KINDS, **ON_SPARK))
        try:
            waiting = "(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)"
            wait_for(db, f"{waiting} = 2", seconds=180)
            os.kill(executors_under(os.getpid())[0], signal.SIGKILL)
        finally:
            db.execute("SELECT pg_advisory_unlock(1)")
        assert_same_scores(db, run.result(), local)
