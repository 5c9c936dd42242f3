"""What becomes of a value once it has been deleted from its table."""

from decimal import Decimal

import pytest

from sqldi.engines import erasing
from sqldi.engines.run import refresh
from sqldi.errors import SqldiError
from sqldi.pg.relation import find_relation
from sqldi.store.exporting import export_model
from support.editions import connect
from support.models import column_of, refusal_of, train_quickly, value_of
from support.programs import run_program

SERIAL = 4611686018427387904
SECRETS = ["secret@example.org", "987654.32", str(SERIAL)]
TABLE = f"""
CREATE TABLE people AS
SELECT 'p' || i || '@example.org' AS email, (i % 50 * 3.5)::numeric(9, 2) AS amount,
       {SERIAL} + i AS serial, 'g' || i % 3 AS grade, 'private' || i AS note
FROM generate_series(1, 200) AS i;
INSERT INTO people VALUES ('secret@example.org', 987654.32, {SERIAL}, 'g1');
GRANT SELECT ON people TO PUBLIC
"""
OPTIONS = {"key": "email", "numeric": ["amount", "serial"], "ignore": ["note"], "dimensions": 4}


@pytest.fixture
def dsn(people):
    """The owner's. The secret row has been trained on, and then deleted."""
    people.owner.execute(TABLE)
    train_quickly(people.owner.info.dsn, "people", **OPTIONS, null_values=[str(SERIAL + 9)])
    people.owner.execute("DELETE FROM people WHERE email LIKE 'secret%'")
    return people.owner.info.dsn


def all_that_is_shown(db):
    relations = """SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'v')
                   AND relnamespace::regnamespace::text IN ('sqldi', 'sqldi_models')"""
    shown = []
    for relation in column_of(db, relations):
        try:
            shown += column_of(db, f"SELECT t::text FROM {relation} t")
        except Exception as error:  # noqa: BLE001
            assert error.sqlstate == "42501"  # noqa: PT017
    return "\n".join(shown)


def test_after_a_refresh_only_the_owner_can_get_it(people, dsn, tmp_path):
    assert all(secret in all_that_is_shown(people.reader) for secret in SECRETS)
    refresh(dsn, "people")
    for secret in SECRETS:
        assert secret not in all_that_is_shown(people.reader)
        assert secret in all_that_is_shown(people.owner)
    with pytest.raises(Exception, match="permission denied"):
        export_model(people.reader, find_relation(people.reader, "people"), tmp_path / "m", 1)

    # A cut lies midway between two values, so one of them would give the other away.
    others = """SELECT (2 * lower_bound - lag(high) OVER (ORDER BY bucket))::numeric(9, 2)
                FROM sqldi.buckets WHERE column_name = 'amount' AND version = %s
                ORDER BY bucket DESC LIMIT 1"""
    assert value_of(people.owner, others, [1]) == Decimal("987654.32")
    assert abs(value_of(people.reader, others, [2]) - Decimal("987654.32")) > 1000


def test_a_new_origin_keeps_the_buckets_and_null_values(people, dsn):
    tokens = """SELECT dense_rank() OVER (ORDER BY min(serial)), count(*)
                FROM people, sqldi._resolve('people', 'serial') AS model
                GROUP BY sqldi._tokens_in(model, serial::text) ORDER BY 1"""
    before = people.reader.execute(tokens).fetchall()
    refresh(dsn, "people")
    assert people.reader.execute(tokens).fetchall() == before
    assert value_of(people.reader, "SELECT max(origin) FROM sqldi.buckets") == SERIAL + 1
    score = "SELECT sqldi.commonality('people', 'serial', %s)"
    assert value_of(people.reader, score, [str(SERIAL + 9)]) is None


def test_after_erase_nothing_of_it_is_stored(people, dsn, run_cli, edition_server):
    refresh(dsn, "people")
    people.owner.execute("""
        ALTER TABLE people ADD later text DEFAULT 'x';
        UPDATE sqldi._owned_jobs SET error = 'bad value secret@example.org'""")
    assert run_cli("erase", "people", "--dsn", dsn).returncode == 0

    dump = run_program(edition_server, "pg_dump", people.admin.info.dsn)
    assert not [secret for secret in SECRETS if secret in dump]
    versions = "SELECT (version, deployed, refreshed_from, dimensions)::text FROM sqldi.models"
    assert column_of(people.owner, versions) == ["(3,t,,4)"]
    trained = column_of(people.reader, "SELECT column_name FROM sqldi.columns ORDER BY column_id")
    assert trained == ["email", "amount", "serial", "grade"]


def test_erase_does_not_claim_success_while_old_vectors_are_held(people, dsn, monkeypatch):
    monkeypatch.setattr(erasing, "_WAIT_SECONDS", 0)
    guard = value_of(people.owner, "SELECT sqldi._view_of(vector_table) FROM sqldi.models")
    with connect(people.reader.info.dsn) as holder, holder.transaction():
        holder.execute(f"TABLE {guard}")
        with pytest.raises(SqldiError, match="still stored"):
            erasing.erase(dsn, "people")
        assert refusal_of(people.reader, f"TABLE {guard}").sqlstate == "42501"
    people.owner.execute("SELECT sqldi.follow_ddl()")
    assert "secret@" not in all_that_is_shown(people.admin)
