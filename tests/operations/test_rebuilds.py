"""A rebuilt table or view keeps its model."""

import psycopg
import pytest

from sqldi.engines.progress import Phase
from sqldi.engines.run import refresh, train
from sqldi.errors import SqldiError
from sqldi.options import TrainOptions
from sqldi.query.deployed import find_deployed
from support.answers import VECTOR_TABLES, catalog_of, retrain, scores_of, scoring_queries
from support.cli import run_cli
from support.databases import fresh_database
from support.dumps import dump_of, restored
from support.editions import connect
from support.models import (
    ORDERS_KINDS,
    column_of,
    create_orders,
    refusal_of,
    train_quickly,
    value_of,
)
from support.servers import temporary_server
from support.training import Once, catalog_state, similarity

SCORE = "SELECT sqldi.similarity(%s, 'vendor', 'v1', 'v2')"
FOLLOW = "SELECT sqldi.follow_ddl()"
TRAINED = "SELECT object::text FROM sqldi.models WHERE deployed"
SWAP = "ALTER TABLE orders RENAME TO old; CREATE TABLE orders AS TABLE old"
COPY = "CREATE TABLE orders AS TABLE kept"


@pytest.fixture
def notices(trained_db):
    heard = []
    trained_db.add_notice_handler(
        lambda notice: heard.append(f"{notice.message_primary}: {notice.message_detail}")
    )
    return heard


@pytest.fixture
def db(trained_db, notices):
    trained_db.execute("CREATE TABLE kept AS TABLE orders")
    yield trained_db
    assert not [notice for notice in notices if "could not follow" in notice]


@pytest.fixture
def migrate(edition):
    """Run each script as a transaction, and then let the portable edition follow."""

    def run(db, *scripts):
        for script in scripts:
            db.execute(script)
        if edition == "portable":
            db.execute(FOLLOW)

    return run


@pytest.fixture
def owner(people):
    """The owner's connection, with a trained `orders` and a copy of it."""
    create_orders(people.owner, people.owner.info.dsn, dimensions=4)
    people.owner.execute("CREATE TABLE kept AS TABLE orders")
    return people.owner


def test_every_way_of_rebuilding_keeps_all(db, trained_dsn, migrate, notices):
    retrain(trained_dsn, 8)
    db.execute("""SELECT sqldi.share('orders', 'public'), sqldi.auto_refresh('orders', 0.5),
                         sqldi.enable_ai_query('orders', ignored_columns => '{note}')""")
    before = scores_of(db), catalog_of(db)
    with connect(trained_dsn) as other:
        for number, query in enumerate(scoring_queries(other)):
            other.execute(f"PREPARE p{number} AS {query}; EXECUTE p{number}")
        for scripts in [
            [f"{SWAP}; DROP TABLE old"],
            [SWAP, "DROP TABLE old"],
            [f"DROP TABLE orders; {COPY}"],
            [f"DROP TABLE orders; {COPY}; DROP TABLE orders; {COPY}"],
            [f"SET CONSTRAINTS ALL IMMEDIATE; DROP TABLE orders; {COPY}"],
            [f"DO $$ BEGIN DROP TABLE orders; {COPY}; COMMIT; END $$"],
            ["DROP TABLE orders; CREATE VIEW orders AS TABLE kept"],
            ["DROP VIEW orders; CREATE MATERIALIZED VIEW orders AS TABLE kept"],
            [
                """DROP MATERIALIZED VIEW orders;
                   CREATE TABLE orders (LIKE kept) PARTITION BY LIST (kind);
                   CREATE TABLE rest PARTITION OF orders DEFAULT; INSERT INTO orders TABLE kept"""
            ],
            [
                """DROP TABLE orders; CREATE TABLE orders AS
                   SELECT 1 AS extra, note, amount, code, kind, broker, vendor, id FROM kept"""
            ],
        ]:
            migrate(db, *scripts)
            assert (scores_of(db), catalog_of(db)) == before, scripts
            for number, scores in enumerate(before[0]):
                assert other.execute(f"EXECUTE p{number}").fetchall() == scores
    assert value_of(db, "SELECT refresh_share FROM sqldi._objects") == 0.5
    assert not [notice for notice in notices if "dropped" in notice]

    migrate(db, "ALTER TABLE orders RENAME note TO remark")
    assert column_of(db, "SELECT options -> 'ignore' FROM sqldi.models") == [["remark"]] * 2


def test_a_pipeline_finds_it_stale_and_refreshes(db, trained_dsn, edition):
    db.execute(f"{SWAP}; DROP TABLE old")
    if edition == "portable":
        assert FOLLOW in refusal_of(db, SCORE, ["orders"]).message_hint
        assert FOLLOW in run_cli("check", "--json", "--dsn", trained_dsn).stdout
        with pytest.raises(SqldiError, match="followed a rebuild"):
            find_deployed(db, "orders")
        db.execute(FOLLOW)
    checked = run_cli("check", "--dsn", trained_dsn)
    assert (checked.returncode, "stale" in checked.stdout) == (1, True)
    db.execute(f"{SWAP}; DROP TABLE old")
    assert run_cli("train", "orders", "--if-needed", "--dsn", trained_dsn).returncode == 0
    latest = "SELECT refreshed_from, options -> 'ignore' FROM sqldi._models WHERE version = 2"
    assert db.execute(latest).fetchone() == (1, ["note"])
    assert value_of(db, "SELECT status FROM sqldi.objects") == "ok"
    db.execute(f"{SWAP}; DROP TABLE old")
    assert refresh(trained_dsn, "orders").version == 3


def test_an_ignored_column_may_be_missing_for_a_while(db, trained_dsn, migrate):
    without = "SELECT id, vendor, broker, kind, code, amount FROM kept"
    for query in (without, "TABLE kept"):
        migrate(db, f"DROP TABLE orders; CREATE TABLE orders AS {query}")
        for flag in ("--if-needed", "--dimensions=6"):
            trained = run_cli("train", "orders", flag, "--dsn", trained_dsn)
            assert trained.returncode == 0, trained.stderr
    assert "note" not in column_of(db, "SELECT column_name FROM sqldi._columns")


def test_a_schema_that_is_made_again(db, trained_dsn, migrate):
    build = """CREATE SCHEMA s; CREATE TYPE s.kind AS ENUM ('fuel', 'food');
               CREATE TABLE s.t AS SELECT vendor, kind::s.kind FROM kept;
               CREATE VIEW s.v AS TABLE s.t"""
    db.execute(build)
    for name in ("s.t", "s.v"):
        train_quickly(trained_dsn, name, categorical=["vendor", "kind"])
    scores = """SELECT sqldi.similarity(name, 'kind', 'fuel', 'food')
                FROM unnest('{s.t, s.v}'::text[]::regclass[]) AS name"""
    before = column_of(db, scores)
    assert None not in before
    migrate(db, f"DROP SCHEMA s CASCADE; {build}")
    assert column_of(db, scores) == before
    assert refresh(trained_dsn, "s.t").version == 2


def test_rebuilds_before_and_after_a_restore(db, trained_dsn, edition_server, migrate):
    before = scores_of(db)
    migrate(db, f"{SWAP}; DROP TABLE old")
    with restored(edition_server, dump_of(edition_server, trained_dsn)) as (copy, _):
        migrate(copy, f"{SWAP}; DROP TABLE old")
        assert scores_of(copy) == before


def test_a_lossless_change_of_type_keeps_the_scores(db, trained_dsn, migrate):
    before = scores_of(db)
    retyped = "ALTER TABLE orders ALTER code TYPE bigint, ALTER vendor TYPE varchar(9)"
    migrate(db, f"DROP TABLE orders; {COPY}; {retyped}")
    assert scores_of(db) == before
    assert refresh(trained_dsn, "orders").version == 2


def test_rollbacks_and_savepoints(db, migrate, notices):
    before = scores_of(db)
    for script in [
        "BEGIN; DROP TABLE orders; ROLLBACK",
        "BEGIN; SAVEPOINT a; DROP TABLE orders; ROLLBACK TO a; COMMIT",
        f"BEGIN; SAVEPOINT a; DROP TABLE orders; RELEASE a; {COPY}; COMMIT",
        f"BEGIN; DROP TABLE orders; SAVEPOINT a; {COPY}; ROLLBACK TO a; {COPY}; END",
    ]:
        migrate(db, script)
        assert (scores_of(db), notices) == (before, [])
    migrate(db, f"BEGIN; DROP TABLE orders; SAVEPOINT a; {COPY}; ROLLBACK TO a; COMMIT")
    assert not any(catalog_state(db).values())


@pytest.mark.parametrize(
    ("successor", "reason"),
    [
        ("SELECT", "No table or view"),
        ("CREATE TEMPORARY TABLE orders AS TABLE kept", "No table or view"),
        ("CREATE SEQUENCE orders", "No table or view"),
        (f"{COPY}; ALTER TABLE orders DROP broker", "types: broker."),
        (f"{COPY}; ALTER TABLE orders ALTER vendor TYPE int USING 1", "types: vendor."),
    ],
)
def test_without_an_heir_the_model_goes(db, migrate, edition, notices, successor, reason):
    migrate(db, f"DROP TABLE orders; {successor}")
    assert not any(catalog_state(db).values())
    if edition == "native":
        (notice,) = notices
        assert "public.orders has been dropped" in notice
        assert reason in notice


def test_an_heir_keeps_a_model_of_its_own(db, trained_dsn, migrate):
    db.execute(SWAP)
    retrain(trained_dsn, 5)
    migrate(db, "DROP TABLE old")
    assert column_of(db, "SELECT dimensions FROM sqldi._models") == [5]


def test_the_name_is_that_of_the_last_training(db, trained_dsn, migrate):
    db.execute("ALTER TABLE orders RENAME TO sales")
    refresh(trained_dsn, "sales")
    migrate(db, f"DROP TABLE sales; {COPY}; CREATE TABLE sales AS TABLE kept")
    assert column_of(db, TRAINED) == ["sales"]


def test_an_older_version_loses_only_the_column_that_is_missing(db, trained_dsn, migrate):
    before = value_of(db, SCORE, ["orders"])
    train_quickly(trained_dsn, "orders", categorical=["vendor", "kind"], ignore=["broker"])
    migrate(db, f"DROP TABLE orders; {COPY}; ALTER TABLE orders DROP broker")
    db.execute("SELECT sqldi.deploy('orders', 1)")
    assert value_of(db, SCORE, ["orders"]) == before
    with pytest.raises(psycopg.Error, match="dropped or changed"):
        similarity(db, "orders", "broker", "v1", "v2")


def test_a_rebuild_during_training_fails_the_run_and_keeps_the_model(db, trained_dsn, migrate):
    before = scores_of(db)
    rebuilding = Once(Phase.ENCODE, lambda: migrate(db, f"DROP TABLE orders; {COPY}"))
    with pytest.raises(SqldiError):
        train(trained_dsn, "orders", TrainOptions(**ORDERS_KINDS, epochs=0), rebuilding)
    assert (scores_of(db), value_of(db, VECTOR_TABLES)) == (before, 1)


def test_another_owner_gets_nothing(people, owner, migrate):
    given = f"ALTER TABLE orders OWNER TO {people.reader.info.user}"
    migrate(people.admin, f"DROP TABLE orders; {COPY}; {given}")
    assert not any(catalog_state(people.admin).values())


def test_it_follows_reassigned_ownership(people, owner, migrate):
    heir = people.reader.info.user
    people.admin.execute(f"""REASSIGN OWNED BY {owner.info.user} TO {heir};
                             GRANT CREATE ON SCHEMA public TO {heir}""")
    migrate(people.reader, f"DROP TABLE orders; {COPY}")
    scores_of(people.reader)


def test_a_stranger_neither_removes_nor_holds_a_waiting_model(people, owner):
    before = scores_of(owner)
    owner.execute(f"DROP TABLE orders; {COPY}; SET lock_timeout = '5s'")
    with people.reader.transaction():
        people.reader.execute(FOLLOW)
        owner.execute("SELECT sqldi.share('orders', 'public')")
    assert scores_of(owner) == before
    for call in ("_bequeath('orders')", "_follow_rebuilds(true)"):
        assert refusal_of(people.reader, f"SELECT sqldi.{call}").sqlstate == "42501"


def test_a_stranger_cannot_plant_shares_through_an_orphans_vectors(people, owner, migrate):
    stranger = people.reader
    orphan = value_of(owner, "SELECT model_id FROM sqldi._owned_models")
    vectors = value_of(owner, "SELECT vector_table::text FROM sqldi.models")
    migrate(owner, f"CREATE VIEW holder AS TABLE {vectors}; DROP TABLE orders")
    people.admin.execute(f"GRANT CREATE ON SCHEMA public TO {stranger.info.user}")
    stranger.execute(f"""
        CREATE TABLE orders (); INSERT INTO sqldi._owned_objects (object) VALUES ('orders');
        INSERT INTO sqldi._models (model_id, object, version, dimensions, token_version, options)
        VALUES ('{orphan}', 'orders', 1, 4, 1, '{{}}');
        SELECT sqldi.share('orders', 'public'); ALTER TABLE orders RENAME TO mine""")
    owner.execute(COPY)
    stranger.execute("DROP TABLE mine")
    owner.execute(FOLLOW)
    assert column_of(people.admin, "SELECT object FROM sqldi._objects") == []


def test_a_locked_model_does_not_stop_the_commit_and_follows_later(people, owner, migrate):
    before, warnings = scores_of(owner), []
    owner.add_notice_handler(lambda notice: warnings.append(notice.message_hint))
    with people.admin.transaction():
        people.admin.execute("SELECT FROM sqldi._columns FOR UPDATE")
        migrate(owner, f"DROP TABLE orders; {COPY}")
    assert FOLLOW in warnings[0]
    assert FOLLOW in refusal_of(owner, SCORE, ["orders"]).message_hint
    owner.execute(FOLLOW)
    assert scores_of(owner) == before


VIEW = "CREATE VIEW t AS SELECT vendor, kind FROM kept"
TABLE = "CREATE TABLE t AS SELECT vendor, kind FROM kept"
PARENT = """CREATE TABLE t (vendor text, kind text) PARTITION BY LIST (kind);
            CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t SELECT vendor, kind FROM kept"""
NEW_BASE = "ALTER TABLE kept RENAME TO secret; CREATE TABLE kept AS TABLE secret LIMIT 200"


@pytest.mark.parametrize(
    ("create", "rebuild", "stays_open"),
    [
        (TABLE, f"DROP TABLE t; {TABLE}", True),
        (VIEW, f"DROP VIEW t; {VIEW}", True),
        (VIEW, f"ALTER VIEW t RENAME TO old; {VIEW}; DROP VIEW old", True),
        (VIEW, f"DROP TABLE kept CASCADE; CREATE TABLE kept AS TABLE orders; {VIEW}", True),
        (VIEW, f"{NEW_BASE}; DROP TABLE secret CASCADE; {VIEW}", True),
        (PARENT, f"DROP TABLE t; {PARENT}", True),
        (VIEW, f"DROP VIEW t; {VIEW} WHERE kind = 'fuel'", False),
        (VIEW, f"DROP VIEW t; {NEW_BASE}; {VIEW}", False),
        (VIEW, f"{NEW_BASE}; DROP VIEW t; {VIEW}", False),
        (TABLE, f"DROP TABLE t; {VIEW}", False),
        (VIEW, f"DROP VIEW t; {TABLE}", False),
        (PARENT, f"ALTER TABLE t DETACH PARTITION rest; DROP TABLE t; {TABLE}", False),
    ],
    ids=range(12),
)
def test_select_on_the_heir_shows_no_more_than_the_rule_allows(
    people, owner, migrate, create, rebuild, stays_open
):
    owner.execute(create)
    train_quickly(owner.info.dsn, "t", categorical=["vendor", "kind"])
    before = value_of(owner, SCORE, ["t"])
    migrate(owner, rebuild)
    assert value_of(owner, SCORE, ["t"]) == before
    assert refusal_of(people.reader, SCORE, ["t"]).sqlstate == "42501"
    owner.execute("GRANT SELECT ON t TO PUBLIC")
    if not stays_open:
        assert "rebuilt" in refusal_of(people.reader, SCORE, ["t"]).message_detail
        refresh(owner.info.dsn, "t")
    assert value_of(people.reader, SCORE, ["t"]) == value_of(owner, SCORE, ["t"])


def test_the_extension_decides_only_at_the_commit():
    with (
        temporary_server(preload=False, settings={"max_prepared_transactions": "1"}) as server,
        fresh_database(server) as dsn,
        connect(dsn) as db,
    ):
        create_orders(db, dsn)
        before = scores_of(db)
        db.execute(f"""CREATE TABLE kept AS TABLE orders; DROP TABLE orders; {FOLLOW};
                       SET CONSTRAINTS ALL IMMEDIATE; {COPY}""")
        assert scores_of(db) == before
        db.execute(f"BEGIN; DROP TABLE orders; {COPY}; PREPARE TRANSACTION 'rebuild'")
        db.execute("COMMIT PREPARED 'rebuild'")
        assert scores_of(db) == before
        db.execute("DROP TABLE orders; DROP EXTENSION sqldi CASCADE")
