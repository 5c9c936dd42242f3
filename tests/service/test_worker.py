"""Real workers, through cancellation, signals and a server that goes away."""

import os
import signal
from pathlib import Path

import psycopg
import pytest

from support.cli import assert_refused
from support.databases import fresh_database
from support.models import column_of, train_quickly, value_of
from support.servers import temporary_server
from support.training import CREATE_PURCHASES, assert_vendor_groups_separate, catalog_state
from support.waiting import wait_for

GATED = "SELECT sqldi.enable_ai_query('gated', NULL, '{vendor, kind}', epochs => 0)"
AT_THE_GATE = "EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)"
JOB = "SELECT state, attempts, error FROM sqldi.training_jobs WHERE job_id = %s"


def ending_of(db, job):
    ended = "(SELECT finished_at FROM sqldi.training_jobs WHERE job_id = %s)"
    wait_for(db, ended, [job])
    return db.execute(JOB, [job]).fetchone()


def trainer_of(worker):
    (child,) = Path(f"/proc/{worker.pid}/task/{worker.pid}/children").read_text().split()
    return int(child)


@pytest.mark.usefixtures("purchases")
def test_a_worker_runs_fails_and_cancels_jobs(db, dsn, start_sqldi, run_cli):
    worker = start_sqldi("worker", "--lease", 3600, "--dsn", dsn)
    assert wait_for(db, "(SELECT pid FROM sqldi.workers WHERE alive)") == worker.pid
    assert run_cli("worker", "--check", "--dsn", dsn).returncode == 0

    # The worker's lease is so long that it hardly polls, so only the notification can wake it.
    db.execute("CREATE TABLE empty (LIKE purchases)")
    job = value_of(db, "SELECT sqldi.enable_ai_query('empty')")
    state, attempts, error = ending_of(db, job)
    assert (state, attempts) == ("failed", 1)
    assert error.startswith("empty has no rows. Load some rows.")

    job = value_of(db, GATED)
    assert ending_of(db, job) == ("succeeded", 1, None)
    measured = """SELECT percent, version, cpu_seconds > 0, peak_memory_bytes > 1e7
                  FROM sqldi.training_jobs WHERE job_id = %s"""
    assert db.execute(measured, [job]).fetchone() == (100, 1, True, True)
    before = catalog_state(db) | {"jobs": None}

    db.execute("SELECT pg_advisory_lock(1)")
    job = value_of(db, "SELECT sqldi.refresh('gated')")
    wait_for(db, AT_THE_GATE)
    running = "SELECT phase FROM sqldi.workers JOIN sqldi.training_jobs USING (job_id)"
    assert column_of(db, running) == ["read"]
    os.kill(trainer_of(worker), signal.SIGSTOP)  # A frozen trainer must be ended too.
    assert value_of(db, "SELECT sqldi.cancel_job(%s)", [job])
    assert ending_of(db, job)[::2] == ("cancelled", None)
    wait_for(db, f"NOT {AT_THE_GATE}")
    assert catalog_state(db) | {"jobs": None} == before
    assert_vendor_groups_separate(db, "gated")

    job = value_of(db, GATED)
    wait_for(db, AT_THE_GATE)
    worker.terminate()
    assert worker.wait(60) == 0
    assert "Traceback" not in worker.stderr.read()
    assert db.execute(JOB, [job]).fetchone()[:2] == ("queued", 0)
    assert_refused(run_cli("worker", "--check", "--dsn", dsn), "No worker")


@pytest.mark.usefixtures("purchases")
def test_another_worker_takes_over_from_a_frozen_one_and_survives_its_trainer(db, dsn, start_sqldi):
    db.execute("SELECT pg_advisory_lock(1)")
    job = value_of(db, GATED)
    frozen = start_sqldi("worker", "--lease", 2, "--dsn", dsn)
    wait_for(db, AT_THE_GATE)
    zombies = [frozen.pid, trainer_of(frozen)]
    for pid in zombies:
        os.kill(pid, signal.SIGSTOP)
    try:
        second = start_sqldi("worker", "--lease", 2, "--dsn", dsn)
        wait_for(db, "(SELECT attempts = 2 AND phase = 'read' FROM sqldi.training_jobs)")
        alive = dict(db.execute("SELECT pid, alive FROM sqldi.workers"))
        assert alive == {frozen.pid: False, second.pid: True}
    finally:
        for pid in zombies:
            os.kill(pid, signal.SIGCONT)

    os.kill(trainer_of(second), signal.SIGKILL)
    wait_for(db, "(SELECT error LIKE '%killed%' FROM sqldi.training_jobs)")
    db.execute("SELECT pg_advisory_unlock(1); UPDATE sqldi._jobs SET retry_at = now()")
    assert ending_of(db, job) == ("succeeded", 3, None)
    assert len(catalog_state(db)["tables"]) == 1


def test_a_job_outlasts_an_immediate_stop_of_the_server(start_sqldi):
    with temporary_server() as server, fresh_database(server) as dsn:
        with psycopg.connect(dsn, autocommit=True) as db, psycopg.connect(dsn) as blocker:
            db.execute(CREATE_PURCHASES)
            train_quickly(dsn, "purchases")
            # Stops the run in the transaction that has written its vectors.
            blocker.execute("SELECT FROM sqldi._objects FOR NO KEY UPDATE")
            job = value_of(db, "SELECT sqldi.enable_ai_query('purchases', epochs => 0)")
            start_sqldi("worker", "--lease", 6, "--dsn", dsn)
            wait_for(db, "EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
            assert len(catalog_state(db)["tables"]) == 2
            server.stop(immediately=True)
            blocker.close()

        server.start()
        with psycopg.connect(dsn, autocommit=True) as db:
            assert_vendor_groups_separate(db)
            assert ending_of(db, job) == ("succeeded", 2, None)
            assert column_of(db, "SELECT version FROM sqldi._models ORDER BY 1") == [1, 2]
            assert len(catalog_state(db)["tables"]) == 2
