"""Upgrading a database that is in use."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.errors import SerializationFailure

from sqldi.errors import InputError
from sqldi.install.upgrade import upgrade_database
from sqldi.pg.session import SCHEMA_VERSION
from support.editions import connect
from support.models import refusal_of, value_of
from support.waiting import wait_for

SCORE = "SELECT sqldi.similarity('orders', 'vendor', 'v1', 'v2')"
VERSION = "SELECT sqldi.schema_version()"
UPGRADE_IS_WAITING = "EXISTS (SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation')"


def test_two_upgrades_at_once_among_busy_clients(dsn, db, upgrader):
    is_done = threading.Event()
    all_connected = threading.Barrier(4)

    def ask(query):
        with connect(dsn) as client:
            answers = {value_of(client, query)}
            all_connected.wait(60)
            # Only the one call that waited for the upgrade may be told to retry.
            may_retry = query == SCORE
            while not is_done.is_set():
                try:
                    answers.add(value_of(client, query))
                except SerializationFailure:
                    assert may_retry
                    may_retry = False
            return answers | {value_of(client, query)}

    queries = [SCORE, SCORE, "SELECT count(*) FROM sqldi.training_jobs, sqldi.models"]
    with ThreadPoolExecutor(5) as pool:
        clients = [pool.submit(ask, query) for query in queries]
        try:
            all_connected.wait(60)
            outcomes = list(pool.map(upgrade_database, [upgrader] * 2))
        finally:
            is_done.set()
    assert sorted(outcome[0].changed for outcome in outcomes) == [False, True]
    assert [client.result() for client in clients] == [{value_of(db, query)} for query in queries]


def test_an_older_snapshot_is_told_to_retry_and_not_to_train(dsn, db, upgrader):
    score = value_of(db, SCORE)
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    upgrade_database(upgrader)
    assert refusal_of(db, SCORE).sqlstate == "40001"
    db.execute("ROLLBACK")
    assert value_of(db, SCORE) == score


def test_a_transaction_that_locks_in_another_order_is_no_deadlock_victim(dsn, db, upgrader):
    with ThreadPoolExecutor() as pool, connect(dsn) as client:
        with client.transaction():
            client.execute("TABLE sqldi._orphans")
            upgrading = pool.submit(upgrade_database, upgrader)
            wait_for(db, UPGRADE_IS_WAITING)
            assert value_of(client, SCORE) is not None
        assert upgrading.result()[0].changed
    assert value_of(db, VERSION) == SCHEMA_VERSION


def test_behind_a_long_transaction_it_lets_queries_pass_and_then_gives_up(dsn, db, upgrader):
    with ThreadPoolExecutor() as pool, connect(dsn) as client, client.transaction():
        score = value_of(client, SCORE)
        upgrading = pool.submit(upgrade_database, upgrader, 1.5)
        wait_for(db, UPGRADE_IS_WAITING)
        assert value_of(db, SCORE) == score
        assert not upgrading.done()
        with pytest.raises(InputError, match=rf"process ids: .*{client.info.backend_pid}"):
            upgrading.result()
    assert value_of(db, VERSION) == 1


def test_a_training_run_is_not_upgraded_under(db, upgrader):
    db.execute("SELECT pg_advisory_lock(sqldi._lock_space(), 'orders'::regclass::oid::int)")
    with pytest.raises(InputError, match="orders is being trained"):
        upgrade_database(upgrader)
