"""The queue's rules, in SQL, with the test standing in for the workers."""

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from sqldi.engines.run import run_claimed
from sqldi.errors import InputError
from sqldi.store.queue import Outcome, Queue
from support.models import column_of, refusal_of, temporary_role, train_quickly, value_of

pytestmark = pytest.mark.usefixtures("purchases")

ENABLE = "SELECT sqldi.enable_ai_query('purchases', epochs => 0, dimensions => 8)"
STATES = "SELECT state FROM sqldi.training_jobs ORDER BY job_id"


def test_options_are_checked_at_once(db):
    db.execute("CREATE SEQUENCE counter")
    for arguments, sqlstate in {
        "'counter'": "42809",
        "NULL": "42P01",
        "'purchases', 'ID'": "42703",
        "'purchases', 'ctid'": "42703",
        "'purchases', ignored_columns => '{NULL}'": "42703",
        "'purchases', ignored_columns => '{{kind}}'": "42703",
        "'purchases', 'id', '{id}'": "22023",
        "'purchases', numeric_columns => '{vendor}'": "42804",
        "'purchases', dimensions => 1": "22023",
        "'purchases', seed => -1": "22023",
        "'purchases', threads => 0": "22023",
        "'purchases', engine => 'hadoop'": "22023",
        "'purchases', memory => 'lots'": "22023",
        "'purchases', memory => '100MB'": "22023",
        "'purchases', null_values => '{a, NULL}'": "22023",
        "'purchases', column_null_values => '[1]'": "22023",
        """'purchases', column_null_values => '{"amount": 1}'""": "22023",
        """'purchases', column_null_values => '{"amount": [null]}'""": "22023",
        """'purchases', column_null_values => '{"amount": ["none"]}'""": "22023",
        """'purchases', column_null_values => '{"nowhere": []}'""": "42703",
    }.items():
        refusal = refusal_of(db, f"SELECT sqldi.enable_ai_query({arguments})")
        assert (refusal.sqlstate, bool(refusal.message_hint)) == (sqlstate, True), arguments
    assert refusal_of(db, "SELECT sqldi.refresh('purchases')").sqlstate == "55000"
    assert refusal_of(db, "SELECT sqldi.cancel_job(7)").sqlstate == "42704"
    assert column_of(db, STATES) == []


def test_every_option_reaches_the_model(db, dsn):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_hint))
    db.execute("""
        SELECT sqldi.enable_ai_query(
            'purchases', 'id', '{vendor}', '{amount}', '{kind}', '{site}', null_values => '{v1}',
            column_null_values => '{"amount": [50]}', dimensions => 8, epochs => 0, seed => 5,
            threads => 1, memory => '0.75 GiB', deploy => false)""")
    assert "sqldi worker" in notices[0]
    result = run_claimed(dsn, Queue(30).claim(db))

    assert result.tokens == {"id": 2000, "vendor": 19, "kind": 2, "amount": 13}
    stored = (
        "SELECT deployed, dimensions, options ->> 'seed', options ->> 'memory' FROM sqldi.models"
    )
    assert db.execute(stored).fetchall() == [(False, 8, "5", "0.75 GiB")]
    assert column_of(db, STATES) == ["succeeded"]


def test_workers_skip_what_others_hold_and_keep_an_objects_order(db, dsn):
    first, second = (value_of(db, ENABLE) for _ in range(2))
    other = value_of(db, "SELECT sqldi.enable_ai_query('gated')")
    with psycopg.connect(dsn) as uncommitted:
        claim = Queue(30).claim(uncommitted)
        assert (claim.job_id, Queue(30).claim(db).job_id) == (first, other)
        assert Queue(30).claim(db) is None
    assert Queue(30).claim(db) is None
    Queue(30).end(db, claim, Outcome.FAILED, "broken")
    assert Queue(30).claim(db).job_id == second


def test_an_expired_lease_is_retried_three_times_and_its_holder_can_publish_nothing(db, dsn):
    db.execute(ENABLE)
    silent, claims = Queue(-1), []
    for _ in range(3):
        claims.append(silent.claim(db))
        assert silent.claim(db) is None, "a retry waits a little"
        db.execute("UPDATE sqldi._jobs SET retry_at = now()")
        assert not silent.renew(db, claims[-1])
    with pytest.raises(InputError, match="given up"):
        run_claimed(dsn, claims[0])

    assert silent.claim(db) is None
    job = db.execute("SELECT state, attempts, error FROM sqldi.training_jobs").fetchone()
    assert job == ("failed", 3, "The worker stopped answering.")


def test_a_worker_takes_only_its_own_roles_objects(db, dsn):
    with temporary_role(db) as owner:
        db.execute(f"ALTER TABLE purchases OWNER TO {owner}")
        db.execute(ENABLE)
        assert Queue(30).claim(db) is None, "not even as a superuser"
        db.execute(f"SET ROLE {owner}")
        assert Queue(30).claim(db) is None
        with psycopg.connect(make_conninfo(dsn, user=owner), autocommit=True) as own:
            assert Queue(30).claim(own).table == "public.purchases"


def test_cancelling_a_queued_job(db):
    job = value_of(db, ENABLE)
    assert [value_of(db, "SELECT sqldi.cancel_job(%s)", [job]) for _ in range(2)] == [True, False]
    assert Queue(30).claim(db) is None
    assert column_of(db, STATES) == ["cancelled"]


def test_a_refresh_is_queued_once_enough_has_changed(db, dsn):
    def claim_after(statement):
        db.execute(f"{statement}; SELECT pg_stat_force_next_flush()")
        return Queue(30).claim(db)

    db.execute("SELECT pg_stat_force_next_flush()")
    train_quickly(dsn, "purchases")
    assert refusal_of(db, "SELECT sqldi.auto_refresh('purchases', 10)").sqlstate == "22023"
    db.execute("SELECT sqldi.auto_refresh('purchases', 0.1)")
    assert claim_after("DELETE FROM purchases WHERE vendor = 'v1'") is None
    claim = claim_after("UPDATE purchases SET id = id || 'x' WHERE vendor = 'v2'")
    assert Queue(30).claim(db) is None
    assert run_claimed(dsn, claim).refreshed_from == 1
    assert claim_after("SELECT") is None

    assert claim_after("SELECT sqldi.deploy('purchases', 1)") is None, "a rollback stays"
    claim = claim_after("SELECT sqldi.deploy('purchases', 2), pg_stat_reset()")
    Queue(30).end(db, claim, Outcome.FAILED, "broken")
    assert claim_after("SELECT") is None, "a failure is not repeated at once"


def test_only_the_last_hundred_finished_jobs_are_kept(db):
    db.execute("SELECT sqldi.enable_ai_query('purchases') FROM generate_series(1, 105)")
    db.execute("SELECT sqldi.cancel_job(job_id) FROM sqldi.training_jobs WHERE job_id > 1")
    Queue(30).tidy(db)
    kept = column_of(db, "SELECT job_id FROM sqldi.training_jobs ORDER BY 1")
    assert kept == [1, *range(6, 106)]
