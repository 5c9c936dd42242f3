"""Only an object's owner can hold its lock, and only a worker that can work counts as alive."""

import pytest

from sqldi.engines.progress import Phase
from sqldi.engines.run import train
from sqldi.errors import SqldiError
from sqldi.install.upgrade import upgrade_database
from sqldi.options import TrainOptions
from support.cli import assert_refused
from support.models import column_of, refusal_of, train_quickly, value_of
from support.training import CREATE_PURCHASES, Once
from support.waiting import wait_for

OPTIONS = TrainOptions(epochs=0, dimensions=8, threads=1)
HOLDER = "FROM sqldi._locks JOIN pg_stat_activity USING (pid)"


def test_a_stranger_can_hold_up_neither_a_training_nor_an_upgrade(people, edition_dsn):
    owner, stranger = people.owner, people.reader
    owner.execute(CREATE_PURCHASES)
    train_quickly(owner.info.dsn, "purchases")
    for statement in [
        "SELECT sqldi._lock_for_training('purchases', 1, '1/1', NULL)",
        "INSERT INTO sqldi._owned_locks VALUES ('purchases'::regclass, 1, '1/1')",
        "SELECT FROM sqldi._locks FOR UPDATE",
        "LOCK sqldi._owned_locks",
        "CREATE SCHEMA sqldi_installation_lock",
    ]:
        with stranger.transaction(force_rollback=True):
            assert refusal_of(stranger, statement).sqlstate == "42501"
    with stranger.transaction():
        # The first two are the locks of release 0.1.0.
        stranger.execute("""
            SELECT pg_advisory_lock(x'73716469'::int, 'purchases'::regclass::oid::int),
                   pg_advisory_lock(x'73716469696e7374'::bigint), sqldi._prune();
            SELECT FROM sqldi._owned_locks FOR UPDATE""")
        assert train_quickly(owner.info.dsn, "purchases").version == 2
        assert upgrade_database(edition_dsn)


def test_the_lock_keeps_out_a_second_run_but_does_not_hold_back_vacuum(edition_db, edition_dsn):
    def meanwhile():
        query = f"SELECT state, backend_xid, backend_xmin {HOLDER}"
        assert edition_db.execute(query).fetchall() == [("idle in transaction", None, None)]
        with pytest.raises(SqldiError, match="being trained already"):
            train_quickly(edition_dsn, "purchases")

    edition_db.execute(CREATE_PURCHASES)
    assert train(edition_dsn, "purchases", OPTIONS, Once(Phase.ENCODE, meanwhile)).version == 1


def test_a_run_that_lost_its_lock_publishes_nothing(edition_db, edition_dsn):
    def take_over():
        edition_db.execute(f"SELECT pg_terminate_backend(pid, 5000) {HOLDER}")
        train_quickly(edition_dsn, "purchases")

    edition_db.execute(CREATE_PURCHASES)
    with pytest.raises(SqldiError):
        train(edition_dsn, "purchases", OPTIONS, Once(Phase.ENCODE, take_over))
    assert column_of(edition_db, "SELECT version FROM sqldi._owned_models") == [1]


def test_the_check_fails_while_the_worker_loops_on_an_error(
    people, edition_dsn, start_sqldi, run_cli
):
    alive = "EXISTS (SELECT FROM sqldi.workers WHERE alive)"
    start_sqldi("worker", "--lease", 3600, "--dsn", edition_dsn)
    wait_for(people.admin, alive)
    people.admin.execute("ALTER FUNCTION sqldi._claim_job RENAME TO gone; NOTIFY sqldi_jobs")
    wait_for(people.admin, f"NOT {alive}")
    assert_refused(run_cli("worker", "--check", "--dsn", edition_dsn), "No worker")
    assert not value_of(people.admin, f"SELECT {alive} FROM pg_sleep(1.5)")
    people.admin.execute("ALTER FUNCTION sqldi.gone RENAME TO _claim_job")
    wait_for(people.admin, alive)
