"""A role with no rights on a table cannot stop work on it, and a backup role can dump its model."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest

from sqldi.engines.run import refresh
from sqldi.errors import QueryError
from support.answers import VECTOR_TABLES, retrain, scores_of
from support.editions import connect
from support.models import (
    column_of,
    create_orders,
    refusal_of,
    temporary_role,
    train_quickly,
    value_of,
)
from support.programs import run_program
from support.waiting import wait_for

OUR_RELATIONS = """
SELECT oid::regclass::text FROM pg_class
WHERE relkind IN ('r', 'v') AND relnamespace::regnamespace::text = %s
"""
MAY_CREATE = "SELECT has_schema_privilege(%s, 'sqldi_models', 'CREATE')"


@pytest.fixture
def dsn(people):
    """The owner's, who has a trained `orders`."""
    create_orders(people.owner, people.owner.info.dsn, dimensions=4)
    people.owner.execute("SET statement_timeout = '60s'")
    return people.owner.info.dsn


def test_only_a_role_with_a_model_may_create_beside_the_models(people, dsn, edition):
    stranger = people.reader
    stranger.execute("CREATE TEMPORARY TABLE mine (a int)")
    stranger.execute("SELECT sqldi._update_right_to_store(current_user::regrole)")
    for statement in [
        "CREATE TABLE sqldi_models.t ()",
        "CREATE FUNCTION sqldi_models.f() RETURNS int RETURN 1",
    ]:
        assert refusal_of(stranger, statement).sqlstate == "42501"
    for statement in [
        "SELECT sqldi._stage_model('mine', 4, '{}')",
        "INSERT INTO sqldi._owned_objects (object) VALUES ('mine')",
    ]:
        assert refusal_of(stranger, statement).sqlstate == "42809"

    assert value_of(stranger, MAY_CREATE, [people.owner.info.user]) == (edition == "portable")
    people.owner.execute("DROP TABLE orders; SELECT sqldi.follow_ddl()")
    assert not value_of(stranger, MAY_CREATE, [people.owner.info.user])


@pytest.mark.parametrize(
    "left_open",
    [
        """SELECT sqldi._stage_part(sqldi._stage_model('mine', 4, '{}'), 'vectors');
           SELECT sqldi._update_right_to_store(current_user::regrole)""",
        # This grants nothing, and yet PostgreSQL writes the schema's row.
        "GRANT USAGE ON SCHEMA sqldi_models TO PUBLIC",
    ],
    ids=["staging", "grant"],
)
def test_an_uncommitted_grant_does_not_hang_a_first_training(people, edition, left_open):
    stranger, dsn = people.reader, people.owner.info.dsn
    people.admin.execute(f"GRANT CREATE ON SCHEMA public TO {stranger.info.user}")
    people.admin.execute("ALTER FUNCTION sqldi._stage_part SET lock_timeout = '200ms'")
    stranger.execute("CREATE TABLE mine (a int)")
    with stranger.transaction():
        stranger.execute(left_open)
        if edition == "native":
            create_orders(people.owner, dsn, dimensions=4)
            assert refresh(dsn, "orders").version == 2
        else:
            with pytest.raises(QueryError, match="uncommitted grant"):
                create_orders(people.owner, dsn, dimensions=4)
    assert retrain(dsn, 5).version == (3 if edition == "native" else 1)
    scores_of(people.owner)


def test_an_uncommitted_grant_keeps_no_model_stored(people, dsn):
    with people.reader.transaction():
        people.reader.execute("GRANT USAGE ON SCHEMA sqldi_models TO PUBLIC")
        assert retrain(dsn, 5).version == 2
        people.owner.execute("SELECT sqldi.disable_ai_query('orders')")
        assert value_of(people.owner, VECTOR_TABLES) == 0


def test_a_part_is_made_only_for_its_owner_and_in_its_tablespaces(people, dsn):
    model = value_of(people.owner, "SELECT sqldi._stage_model('orders', 4, '{}')")
    stage = f"SELECT sqldi._stage_part('{model}', 'vectors')"
    assert refusal_of(people.reader, stage).sqlstate == "P0002"
    people.admin.execute("SET allow_in_place_tablespaces = on")
    people.admin.execute("CREATE TABLESPACE closed LOCATION ''")
    try:
        refusal = refusal_of(people.owner, f"SET LOCAL default_tablespace = closed; {stage}")
        assert refusal.message_primary == "permission denied for tablespace closed"
    finally:
        people.admin.execute("DROP TABLESPACE closed")


def test_a_garbled_and_locked_model_stops_nobody_else(people, dsn):
    stranger = people.reader
    people.admin.execute(f"GRANT CREATE ON SCHEMA public TO {stranger.info.user}")
    stranger.execute("""
        CREATE TABLE junk (a int); CREATE VIEW mine AS TABLE junk; GRANT SELECT ON mine TO PUBLIC;
        SELECT sqldi._stage_model('mine', 4, '{"ignore": "a"}');
        UPDATE sqldi._owned_models SET version = 1, source_rows = 0,
            activity = sqldi._activity('mine') || '{"rows": "many"}',
            sources = '{"relations": {"x": {"is_child": true}}, "functions": [[], "x"]}';
        UPDATE sqldi._owned_objects SET deployed_model = model_id FROM sqldi._owned_models;
        INSERT INTO sqldi._owned_jobs (object, state, options) VALUES ('mine', 'running', '{}');
        ALTER VIEW mine RENAME a TO b""")
    retrain(people.admin.info.dsn, 5)
    with stranger.transaction():
        for view in ("objects", "models", "jobs"):
            stranger.execute(f"SELECT FROM sqldi._owned_{view} FOR UPDATE")
        stranger.execute("SELECT sqldi._prune()")
        assert retrain(people.admin.info.dsn, 6).version == 3
    for db in (people.admin, people.owner):
        assert "orders" in column_of(db, "SELECT object::text FROM (TABLE sqldi.objects) AS o")


def test_no_lock_that_a_stranger_can_take_stops_the_owner(people, dsn):
    retrain(dsn, 5)
    stranger, owner = people.reader, people.owner
    with stranger.transaction():
        for schema in ("sqldi", "sqldi_models"):
            for relation in column_of(stranger, OUR_RELATIONS, [schema]):
                for statement in (
                    f"LOCK {relation}",
                    f"PREPARE p AS TABLE {relation}; DEALLOCATE p",
                ):
                    with suppress(psycopg.errors.InsufficientPrivilege), stranger.transaction():
                        stranger.execute(statement)
        held = "SELECT DISTINCT mode FROM pg_locks WHERE pid = pg_backend_pid() AND relation > 0"
        assert column_of(stranger, held) == ["AccessShareLock"]

        scores_of(owner)
        owner.execute("SELECT sqldi.drop_version('orders', 1)")
        assert refresh(dsn, "orders").version == 3
        owner.execute("ALTER TABLE orders RENAME note TO remark")
        owner.execute("DROP TABLE orders; SELECT sqldi.follow_ddl()")
        assert value_of(owner, VECTOR_TABLES) == 2
    owner.execute("SELECT sqldi.follow_ddl()")
    assert value_of(owner, VECTOR_TABLES) == 0


def test_default_privileges_open_no_vector_table(people):
    people.owner.execute("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC")
    create_orders(people.owner, people.owner.info.dsn, dimensions=4)
    people.owner.execute("REVOKE ALL ON orders FROM PUBLIC")
    relations = column_of(people.reader, OUR_RELATIONS, ["sqldi_models"])
    assert len(relations) == 2
    for relation in relations:
        for statement in ("TABLE {}", "DELETE FROM {}", "EXPLAIN SELECT FROM {} WHERE token < 'm'"):
            assert refusal_of(people.reader, statement.format(relation)).sqlstate == "42501"


def test_a_role_that_reads_all_data_can_dump(people, dsn, edition_server):
    with temporary_role(people.admin) as backup:
        people.admin.execute(f"GRANT pg_read_all_data TO {backup}")
        dump = run_program(edition_server, "pg_dump", "-d", f"{dsn} user={backup}")
    assert dump.count("\tv19\t[") == 2


@pytest.mark.parametrize("waits", [False, True])
def test_pruning_spares_a_version_that_is_being_deployed(people, dsn, waits):
    for dimensions in (5, 6):
        with people.owner.transaction():  # Keeps version 1 from being pruned meanwhile.
            people.owner.execute("SELECT FROM sqldi._owned_models WHERE version = 1 FOR SHARE")
            retrain(dsn, dimensions)
    with connect(dsn) as pruner, ThreadPoolExecutor() as pool:
        # Without its timeout, pruning waits for certain wherever it can wait.
        if waits:
            people.admin.execute("ALTER FUNCTION sqldi._prune SET lock_timeout = 0")
        with people.owner.transaction():
            people.owner.execute("SELECT sqldi.deploy('orders', 1)")
            pid = pruner.info.backend_pid
            pruning = pool.submit(pruner.execute, "SELECT sqldi._prune()")
            wait_for(
                people.admin,
                f"""EXISTS (SELECT FROM pg_stat_activity WHERE pid = {pid} AND query LIKE '%_prune%'
                            AND (state = 'idle' OR wait_event_type = 'Lock'))""",
            )
        pruning.result()
    assert value_of(people.owner, "SELECT version FROM sqldi.models WHERE deployed") == 1
    scores_of(people.owner)


def test_a_statement_whose_version_has_gone_can_be_retried(people, dsn):
    people.owner.execute("GRANT SELECT ON orders TO PUBLIC")
    reader = people.reader
    with reader.transaction(), reader.cursor("not_yet_started") as cursor:
        cursor.execute("SELECT sqldi.commonality('orders', 'vendor', vendor) FROM orders")
        retrain(dsn, 5)
        retrain(dsn, 6)
        with pytest.raises(psycopg.errors.SerializationFailure):
            cursor.fetchall()
        raise psycopg.Rollback


@pytest.mark.parametrize(
    ("view", "condition"),
    [
        ("_readable_columns", "bucket_highs[1] > {}"),
        ("_owned_columns", "bucket_highs[1] > {}"),
        ("columns", "tokens > {}"),
        ("_owned_jobs", "error > '{}'"),
        ("training_jobs", "error > '{}'"),
    ],
)
def test_explain_does_not_tell_whether_a_guess_is_right(people, view, condition):
    people.owner.execute("CREATE TABLE pay AS SELECT i AS amount FROM generate_series(1, 50) AS i")
    train_quickly(people.owner.info.dsn, "pay", numeric=["amount"], dimensions=4)
    people.owner.execute("UPDATE sqldi._owned_jobs SET error = '5 is a secret'")
    people.reader.execute("SET enable_nestloop = off")

    def work_done(guess):
        options = "ANALYZE, BUFFERS, COSTS OFF, TIMING OFF, SUMMARY OFF"
        query = f"EXPLAIN ({options}) SELECT FROM sqldi.{view} WHERE {condition.format(guess)}"
        for _ in range(8):
            plan = "\n".join(column_of(people.reader, query))
        return re.findall(r"(?:rows=|Filter: )[\d.]+|hit=\d+", plan.split("Planning:")[0])

    assert work_done(0) == work_done(999)


@pytest.mark.parametrize(
    "damage",
    [
        "CREATE TABLE {0}_view (); DROP TABLE mine",
        "ALTER TABLE {0} ENABLE ROW LEVEL SECURITY, ALTER column_id TYPE text",
    ],
)
def test_a_deformed_vector_table_does_not_stop_a_superuser(people, dsn, damage):
    stranger = people.reader
    people.admin.execute(f"GRANT CREATE ON SCHEMA public, sqldi_models TO {stranger.info.user}")
    stranger.execute("""
        CREATE TABLE mine (a int);
        SELECT sqldi._stage_part(sqldi._stage_model('mine', 4, '{}'), 'vectors');
        UPDATE sqldi._owned_models SET version = 1""")
    table = value_of(stranger, "SELECT vector_table::text FROM sqldi.models")
    stranger.execute(f"DROP VIEW {table}_view; {damage.format(table)}")
    assert retrain(people.admin.info.dsn, 5).version == 2


def test_a_forged_row_does_not_keep_a_dropped_model_stored(people, dsn):
    stranger = people.reader
    people.admin.execute(f"GRANT CREATE ON SCHEMA public TO {stranger.info.user}")
    model, guard = people.owner.execute(
        "SELECT model_id, sqldi._view_of(vector_table) FROM sqldi.models"
    ).fetchone()
    stranger.execute(f"CREATE TABLE mine (a int); CREATE VIEW hold AS TABLE {guard}")
    people.owner.execute("DROP TABLE orders; SELECT sqldi.follow_ddl()")
    stranger.execute(
        """INSERT INTO sqldi._models (model_id, object, dimensions, token_version, options)
           VALUES (%s, 'mine', 4, 1, '{}')""",
        [model],
    )
    stranger.execute("SELECT sqldi._forget_dead_objects(); DROP VIEW hold")
    people.owner.execute("SELECT sqldi.follow_ddl()")
    assert value_of(people.admin, VECTOR_TABLES) == 0
