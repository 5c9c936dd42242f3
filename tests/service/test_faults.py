"""A run that is killed, cancelled or out of disk leaves the old model serving, and nothing else."""

import os
import resource
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from sqldi.engines.progress import Phase
from sqldi.engines.run import train
from sqldi.errors import CancelledError, DiskError
from sqldi.options import TrainOptions
from support.models import column_of, train_quickly
from support.training import Once, assert_vendor_groups_separate, catalog_state, run_in_a_child
from support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("purchases")

NO_TRAINER = """NOT EXISTS (SELECT FROM pg_stat_activity
                            WHERE datname = current_database() AND application_name = 'sqldi')"""
CANCEL = "SELECT sqldi.cancel_job(job_id) FROM sqldi.training_jobs WHERE state = 'running'"
STATES = "SELECT state FROM sqldi.training_jobs ORDER BY job_id"


def models_of(db):
    return catalog_state(db) | {"jobs": None}


@pytest.mark.skipgram
def test_kill_in_each_phase(db, dsn, tmp_path, monkeypatch):
    # These two columns get a recommender, so that the run has every phase.
    db.execute("""ALTER TABLE purchases ADD card_id text, ADD shop_id text;
                  UPDATE purchases SET card_id = 'k' || substr(id, 2)::int % 200,
                                       shop_id = 's' || substr(id, 2)::int % 140""")
    train_quickly(dsn, "purchases", epochs=1)
    before = models_of(db)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for phase in Phase:
        progress = Once(phase, lambda: os.kill(os.getpid(), signal.SIGKILL))
        options = TrainOptions(dimensions=8, threads=1, predict=["kind"])
        assert run_in_a_child(lambda: train(dsn, "purchases", options, progress)) == -9  # noqa: B023
        wait_for(db, NO_TRAINER)
        assert_vendor_groups_separate(db)
        assert (models_of(db) != before) is (phase is Phase.WRITE)
        assert not any(tmp_path.iterdir())

    assert train_quickly(dsn, "purchases").version == 2
    assert len(catalog_state(db)["tables"]) == 2 * len(before["tables"])
    assert column_of(db, STATES) == ["succeeded", *["failed"] * (len(Phase) - 1), "succeeded"]


def test_a_full_spill_disk(db, dsn, tmp_path, monkeypatch):
    def train_with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        with pytest.raises(DiskError, match="TMPDIR"):
            train_quickly(dsn, "purchases")

    train_quickly(dsn, "purchases")
    before = models_of(db)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert run_in_a_child(train_with_little_room) == 0
    assert models_of(db) == before
    assert not any(tmp_path.iterdir())
    assert column_of(db, STATES) == ["succeeded", "failed"]


@pytest.mark.parametrize("phase", [Phase.ENCODE, Phase.WRITE])
def test_cancel_job_stops_a_run_without_a_worker(db, dsn, phase):
    train_quickly(dsn, "purchases")
    before = models_of(db)
    with pytest.raises(CancelledError):
        train(dsn, "purchases", TrainOptions(epochs=0), Once(phase, lambda: db.execute(CANCEL)))
    assert models_of(db) == before
    assert column_of(db, STATES) == ["succeeded", "cancelled"]


def test_cancel_job_interrupts_a_read_that_waits(db, dsn):
    db.execute("SELECT pg_advisory_lock(1)")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(train_quickly, dsn, "gated", categorical=["vendor", "kind"])
        try:
            wait_for(db, "EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
            db.execute(CANCEL)
            assert isinstance(run.exception(60), CancelledError)
        finally:
            db.execute("SELECT pg_advisory_unlock(1)")
    assert not any(models_of(db).values())
