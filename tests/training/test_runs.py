"""What a run stores, and what it leaves when it fails."""

import signal
import subprocess
import uuid

import numpy as np
import pytest
from psycopg.conninfo import make_conninfo

from sqldi.engines.progress import Phase
from sqldi.engines.run import train
from sqldi.errors import SqldiError
from sqldi.options import TrainOptions
from sqldi.store.jobs import Job
from support.cli import SQLDI, cli_environment
from support.training import (
    Once,
    assert_vendor_groups_separate,
    catalog_state,
    scalar,
    stored_vectors,
)
from support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("purchases")

LAST_JOB = "SELECT state, phase, error FROM sqldi.training_jobs ORDER BY job_id DESC LIMIT 1"
DEPLOYED = "SELECT deployed_version FROM sqldi.objects"


def raising(error):
    def action():
        raise error

    return action


def models_state(db):
    return catalog_state(db) | {"jobs": None}


@pytest.fixture
def owner_dsn(db, dsn):
    role = f"owner_{uuid.uuid4().hex[:8]}"
    db.execute(f"CREATE ROLE {role} LOGIN; ALTER TABLE purchases OWNER TO {role}")
    return make_conninfo(dsn, user=role)


def test_a_row_is_the_sum_of_its_working_vectors(db, dsn):
    result = train(dsn, "purchases")
    embeddings, working = stored_vectors(db, result), stored_vectors(db, result, "working")
    row = [("vendor", "v1"), ("kind", "fuel"), ("site", "depot"), ("amount", "51")]

    assert working["id", "c1"] is None
    np.testing.assert_allclose(embeddings["id", "c1"][:-1], sum(working[t] for t in row), atol=1e-5)


def test_a_mostly_empty_row_is_among_the_least_typical(db, dsn):
    db.execute("INSERT INTO purchases (id, kind) VALUES ('sparse', 'fuel')")
    train(dsn, "purchases")
    assert scalar(db, "SELECT id FROM purchases ORDER BY ai_commonality(id) LIMIT 1") == "sparse"


def test_centroid_is_the_mean_weighted_by_rows(db, dsn):
    db.execute("DELETE FROM purchases WHERE vendor < 'v2' AND amount IN (50, 51, 5000)")
    train(dsn, "purchases")
    for name, centroid in db.execute("SELECT column_name, centroid FROM sqldi._columns"):
        query = "SELECT rows, embedding::real[] FROM sqldi.embeddings('purchases', %s)"
        rows, vectors = zip(*db.execute(query, [name]), strict=True)
        np.testing.assert_allclose(centroid, np.average(vectors, 0, rows), atol=1e-5)


def test_one_seed_and_one_thread_give_one_model(db, dsn, run_cli):
    def fingerprint():
        return scalar(
            db,
            "SELECT md5(string_agg(embedding::text, '' ORDER BY value)) "
            "FROM sqldi.embeddings('purchases', 'id')",
        )

    train(dsn, "purchases", TrainOptions(seed=7, threads=1))
    first = fingerprint()
    # Another process has another hash seed.
    run_cli("train", "purchases", "--seed", 7, "--threads", 1, "--dsn", dsn).check_returncode()
    assert (scalar(db, DEPLOYED), fingerprint()) == (2, first)

    train(dsn, "purchases", TrainOptions(seed=8, threads=2))
    assert fingerprint() != first
    assert_vendor_groups_separate(db)


def test_versions_and_jobs(db, dsn):
    for _ in range(3):
        train(dsn, "purchases", TrainOptions(epochs=0))
    result = train(dsn, "purchases", TrainOptions(deploy=False))

    versions = db.execute("SELECT version, deployed FROM sqldi.models ORDER BY 1").fetchall()
    assert versions == [(2, False), (3, True), (4, False)]
    assert len(catalog_state(db)["tables"]) == 3
    state, percent, version, seconds = db.execute(
        "SELECT state, percent, version, phase_seconds FROM sqldi.training_jobs WHERE job_id = %s",
        [result.job_id],
    ).fetchone()
    assert (state, percent, version) == ("succeeded", 100, 4)
    assert seconds.keys() == result.phase_seconds.keys()
    assert set(Phase) - seconds.keys() == {Phase.PREDICT, Phase.RECOMMEND}


def test_rows_come_from_the_snapshot_taken_at_the_start(db, dsn):
    progress = Once(Phase.READ, lambda: db.execute("DELETE FROM purchases"))
    assert train(dsn, "purchases", progress=progress).rows == 2000


def test_a_running_job_is_visible_and_excludes_another(db, dsn):
    def meanwhile():
        assert db.execute(LAST_JOB).fetchone() == ("running", "factorize", None)
        with pytest.raises(SqldiError, match="being trained already"):
            train(dsn, "purchases")

    progress = Once(Phase.SKIPGRAM, meanwhile)
    assert train(dsn, "purchases", progress=progress).version == 1
    assert progress.phase is None


@pytest.mark.parametrize("phase", [Phase.READ, Phase.SKIPGRAM, Phase.WRITE])
@pytest.mark.parametrize(
    ("error", "state", "message"),
    [(RuntimeError("broken"), "failed", "broken"), (KeyboardInterrupt(), "cancelled", None)],
)
def test_a_failed_run_leaves_only_its_job(db, dsn, phase, error, state, message):
    train(dsn, "purchases")
    before = models_state(db)

    with pytest.raises(type(error)):
        train(dsn, "purchases", progress=Once(phase, raising(error)))

    assert models_state(db) == before
    assert db.execute(LAST_JOB).fetchone()[::2] == (state, message)
    assert_vendor_groups_separate(db)
    assert train(dsn, "purchases").version == 2


def test_an_error_in_the_middle_of_reading(db, dsn):
    db.execute("CREATE VIEW v AS SELECT 1 / (50000 - i) AS x FROM generate_series(1, 60000) i")
    before = models_state(db)
    with pytest.raises(SqldiError, match="division by zero"):
        train(dsn, "v", TrainOptions(numeric=["x"]))
    assert models_state(db) == before
    assert db.execute(LAST_JOB).fetchone() == ("failed", "read", "division by zero")


def test_a_table_dropped_during_training(db, dsn):
    with pytest.raises(SqldiError, match="was dropped"):
        train(
            dsn, "purchases", progress=Once(Phase.FOLD, lambda: db.execute("DROP TABLE purchases"))
        )
    assert not any(catalog_state(db).values())


def test_the_next_run_clears_up_after_a_lost_connection(db, dsn):
    def disconnect():
        db.execute(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = 'sqldi'"
        )

    train(dsn, "purchases")
    with pytest.raises(SqldiError):
        train(dsn, "purchases", progress=Once(Phase.WRITE, disconnect))
    assert scalar(db, DEPLOYED) == 1
    assert len(catalog_state(db)["tables"]) == 2

    assert train(dsn, "purchases").version == 2
    assert len(catalog_state(db)["tables"]) == 2
    states = db.execute("SELECT state FROM sqldi.training_jobs ORDER BY job_id").fetchall()
    assert states == [("succeeded",), ("failed",), ("succeeded",)]


def test_ctrl_c_in_the_middle_of_a_progress_report(db, dsn, monkeypatch):
    def interrupted(job):
        job._reporting.pgconn.send_query(b"SELECT 1")
        raise KeyboardInterrupt

    monkeypatch.setattr(Job, "_report", interrupted)
    monkeypatch.setattr(Job, "_watch", lambda _: None)
    with pytest.raises(KeyboardInterrupt):
        train(dsn, "purchases")
    assert db.execute(LAST_JOB).fetchone() == ("cancelled", "read", None)


@pytest.mark.parametrize(
    ("source", "phase"),
    [
        # Planning needs only the first rows. Reading then waits for the last one, which never
        # comes.
        ("SELECT kind FROM purchases UNION ALL SELECT pg_sleep(600)::text", "read"),
        ("SELECT kind, vendor, site, amount FROM purchases, generate_series(1, 100)", "skipgram"),
    ],
)
@pytest.mark.skipgram
def test_ctrl_c(db, dsn, tmp_path, source, phase):
    db.execute(f"CREATE VIEW slow AS {source}")
    command = [*SQLDI, "train", "slow", "--categorical", "kind", "--epochs", "1000", "--dsn", dsn]
    environment = cli_environment({"TMPDIR": tmp_path})
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as trainer:
        try:
            wait_for(db, f"EXISTS (SELECT FROM sqldi.training_jobs WHERE phase = '{phase}')")
            assert not any(tmp_path.iterdir())
            trainer.send_signal(signal.SIGINT)
            _, stderr = trainer.communicate(timeout=60)
        finally:
            trainer.kill()

    assert trainer.returncode == 130
    assert "Traceback" not in stderr
    assert db.execute(LAST_JOB).fetchone() == ("cancelled", phase, None)
    assert not any(models_state(db).values())
    wait_for(
        db,
        "NOT EXISTS (SELECT FROM pg_stat_activity "
        "WHERE datname = current_database() AND application_name = 'sqldi')",
    )


def test_an_owner_needs_no_superuser(db, owner_dsn):
    for _ in range(3):
        result = train(owner_dsn, "purchases")

    assert result.version == 3
    assert_vendor_groups_separate(db)
    owners = "SELECT tableowner FROM pg_tables WHERE schemaname IN ('sqldi_models', 'public')"
    assert len(set(db.execute(owners))) == 1


def test_only_the_owner_trains(db, owner_dsn):
    db.execute("CREATE TABLE theirs AS TABLE purchases; GRANT SELECT ON theirs TO PUBLIC")
    with pytest.raises(SqldiError, match="only the owner"):
        train(owner_dsn, "theirs")
    assert not any(catalog_state(db).values())


def test_row_security_is_refused_rather_than_obeyed(db, owner_dsn):
    db.execute("""
        ALTER TABLE purchases ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY fuel_only ON purchases USING (kind = 'fuel')""")
    with pytest.raises(SqldiError, match="row-level security") as raised:
        train(owner_dsn, "purchases")
    assert raised.value.hint
    assert not any(catalog_state(db).values())
