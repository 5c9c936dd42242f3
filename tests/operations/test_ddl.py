"""After DDL, a model follows or the error says what to run."""

import psycopg
import pytest

from sqldi.engines.progress import Phase
from sqldi.engines.run import refresh, train
from sqldi.errors import SqldiError
from sqldi.options import TrainOptions
from support.answers import VECTOR_TABLES, retrain, scores_of
from support.editions import OWNER, as_superuser, connect
from support.models import (
    ORDERS_KINDS,
    column_of,
    refusal_of,
    temporary_role,
    train_quickly,
    value_of,
)
from support.training import Once, catalog_state, similarity

SCORE = "SELECT sqldi.similarity(%s, %s, 'v1', 'v2')"
RETRAIN = "Run: sqldi train public.orders"


def swap(a, b):
    renames = [(a, "spare"), (b, a), ("spare", b)]
    return "; ".join(f"ALTER TABLE orders RENAME {old} TO {new}" for old, new in renames)


def score(db, column, table="orders"):
    return similarity(db, table, column, "v1", "v2")


def catch_up(db, edition, column, table="orders"):
    """The portable edition must refuse the column until it is told to follow."""
    if edition == "portable":
        assert "sqldi.follow_ddl()" in refusal_of(db, SCORE, [table, column]).message_hint
        db.execute("SELECT sqldi.follow_ddl()")


@pytest.fixture
def db(trained_db):
    warnings = []
    trained_db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    yield trained_db
    assert not [warning for warning in warnings if "could not follow" in warning]


def test_a_model_follows_its_table(db, trained_dsn):
    before = score(db, "vendor")
    db.execute("ALTER TABLE orders RENAME TO sales; CREATE TABLE orders AS TABLE sales")
    db.execute("CREATE SCHEMA a; ALTER TABLE sales SET SCHEMA a; ALTER SCHEMA a RENAME TO b")
    assert score(db, "vendor", "b.sales") == before
    assert refusal_of(db, SCORE, ["orders", "vendor"]).message_hint == RETRAIN
    assert refresh(trained_dsn, "b.sales").version == 2


def test_every_version_follows_renamed_columns(db, trained_dsn, edition):
    first = score(db, "vendor")
    train_quickly(trained_dsn, "orders", **ORDERS_KINDS, column_null_values={"vendor": ["v3"]})
    second = score(db, "vendor")
    for old, new in {"vendor": '"Sold By"', "id": "number", "note": "vendor"}.items():
        db.execute(f"ALTER TABLE orders RENAME {old} TO {new}")
    catch_up(db, edition, "Sold By")

    assert score(db, "Sold By") == second
    assert refusal_of(db, SCORE, ["orders", "vendor"]).sqlstate == "42703"
    versions = db.execute(
        """SELECT options, array_agg(column_name ORDER BY column_id)
           FROM sqldi._models JOIN sqldi._columns USING (model_id)
           GROUP BY version, options ORDER BY version"""
    )
    for options, names in versions.fetchall():
        assert names == ["number", "Sold By", "broker", "kind", "code", "amount"]
        assert (options["key"], options["ignore"]) == ("number", ["vendor"])
        assert options["categorical"] == names[1:5]
    assert options["column_null_values"] == {"Sold By": ["v3"]}
    db.execute("SELECT sqldi.deploy('orders', 1)")
    assert score(db, "Sold By") == first
    assert "Sold By" in refresh(trained_dsn, "orders").tokens


def test_swapped_names_swap_their_vectors(db, edition):
    vendor, broker = score(db, "vendor"), score(db, "broker")
    db.execute(swap("vendor", "broker"))
    catch_up(db, edition, "vendor")
    assert (score(db, "broker"), score(db, "vendor")) == (vendor, broker) != (broker, vendor)


@pytest.mark.parametrize(
    ("create", "rename"),
    [
        ("CREATE VIEW t AS TABLE source", "ALTER VIEW t RENAME vendor TO seller"),
        (
            "CREATE MATERIALIZED VIEW t AS TABLE source",
            "ALTER MATERIALIZED VIEW t RENAME vendor TO seller",
        ),
        (
            (
                "CREATE TABLE child () INHERITS (source); CREATE TABLE t () INHERITS (child);"
                "INSERT INTO t TABLE source"
            ),
            "ALTER TABLE source RENAME vendor TO seller",
        ),
        (
            (
                "CREATE TABLE whole (LIKE source) PARTITION BY LIST (kind);"
                "CREATE TABLE t PARTITION OF whole DEFAULT; INSERT INTO t TABLE source"
            ),
            "ALTER TABLE whole RENAME vendor TO seller",
        ),
        (
            (
                "CREATE TYPE sale AS (vendor text, kind text); CREATE TABLE t OF sale;"
                "INSERT INTO t TABLE source"
            ),
            "ALTER TYPE sale RENAME ATTRIBUTE vendor TO seller CASCADE",
        ),
    ],
    ids=["view", "materialized view", "grandchild", "partition", "typed table"],
)
def test_other_relations_follow_a_rename(db, trained_dsn, edition, create, rename):
    db.execute(f"CREATE TABLE source AS SELECT vendor, kind FROM orders; {create}")
    train_quickly(trained_dsn, "t", categorical=["vendor", "kind"])
    before = score(db, "vendor", "t")
    db.execute(rename)
    catch_up(db, edition, "seller", "t")
    assert score(db, "seller", "t") == before


@pytest.mark.parametrize(
    "change",
    [
        "DROP vendor",
        "DROP vendor, ADD vendor text DEFAULT 'v1'",
        "DROP vendor; ALTER TABLE orders RENAME note TO vendor",
        "ALTER vendor TYPE bytea USING vendor::bytea",
    ],
)
def test_a_lost_column_says_to_retrain_and_the_others_serve(db, trained_dsn, change):
    before = score(db, "broker")
    db.execute(f"ALTER TABLE orders {change}")
    for _ in ("before", "after catching up"):
        assert refusal_of(db, SCORE, ["orders", "vendor"]).message_hint == RETRAIN
        assert score(db, "broker") == before
        db.execute("SELECT sqldi.follow_ddl()")
    explained = "SELECT source_column FROM sqldi.explain_similarity('orders', 'broker', 'v1', 'v2')"
    assert {"kind", "amount"} <= set(column_of(db, explained)) - {"vendor"}
    for _ in ("once", "again"):
        assert 'Column "vendor" has been dropped' in refresh(trained_dsn, "orders").notices()[0]
        assert refusal_of(db, SCORE, ["orders", "vendor"]).message_hint == RETRAIN
        assert score(db, "broker") is not None
        assert value_of(db, "SELECT problem FROM sqldi.objects").endswith("training: vendor")
    assert "kind" in column_of(db, explained)
    train_quickly(trained_dsn, "orders", categorical=["broker", "kind"])
    assert value_of(db, "SELECT status FROM sqldi.objects") == "ok"


def test_a_trained_column_can_take_the_name_of_a_dropped_one(db):
    broker = score(db, "broker")
    db.execute("ALTER TABLE orders DROP vendor; ALTER TABLE orders RENAME broker TO vendor")
    db.execute("SELECT sqldi.share('orders', 'public')")
    assert score(db, "vendor") == broker


def test_a_swap_during_training_fails_the_run(db, trained_dsn):
    swapping = Once(Phase.ENCODE, lambda: db.execute(swap("vendor", "broker")))
    with pytest.raises(SqldiError, match="during training"):
        train(trained_dsn, "orders", TrainOptions(**ORDERS_KINDS, epochs=0), swapping)
    assert value_of(db, VECTOR_TABLES) == 1


def test_a_swap_under_an_old_snapshot_can_be_retried(db, trained_dsn):
    with connect(trained_dsn) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        db.execute(swap("vendor", "broker"))
        assert refusal_of(reader, SCORE, ["orders", "vendor"]).sqlstate == "40001"


def test_a_dropped_table_leaves_nothing(db, edition):
    db.execute("CREATE TABLE queued (a text); SELECT sqldi.enable_ai_query('queued')")
    db.execute("DROP TABLE orders, queued")
    assert column_of(db, "SELECT object FROM sqldi.models") == []
    if edition == "portable":
        db.execute("SELECT sqldi.follow_ddl()")
    assert not any(catalog_state(db).values())
    assert column_of(db, "TABLE sqldi._orphans") == []


def test_a_view_of_the_vectors_does_not_block_the_drop(db):
    vectors = value_of(db, "SELECT vector_table::text FROM sqldi.models")
    db.execute(f"CREATE VIEW tokens AS SELECT token FROM {vectors}; DROP TABLE orders")
    db.execute("SELECT sqldi.follow_ddl()")
    assert value_of(db, VECTOR_TABLES) == 1
    db.execute("DROP VIEW tokens; SELECT sqldi.follow_ddl()")
    assert value_of(db, VECTOR_TABLES) == 0


def test_vector_tables_follow_the_owner(db, trained_dsn, edition_server, edition):
    retrain(trained_dsn, 8)
    before = scores_of(db)
    owners = "SELECT DISTINCT tableowner FROM pg_tables WHERE schemaname = 'sqldi_models'"
    with connect(as_superuser(edition_server, trained_dsn)) as admin, temporary_role(admin) as heir:
        admin.execute(f"GRANT {heir} TO {OWNER}; GRANT CREATE ON SCHEMA public TO {heir}")
        db.execute(f"ALTER TABLE orders OWNER TO {heir}")
        if edition == "portable":
            assert "OWNER TO" in refusal_of(db, SCORE, ["orders", "vendor"]).message_hint
            db.execute("SELECT sqldi.follow_ddl()")
        assert (column_of(db, owners), scores_of(db)) == ([heir], before)
        admin.execute(f"REASSIGN OWNED BY {heir} TO {OWNER}")
        assert (column_of(db, owners), scores_of(db)) == ([OWNER], before)


def test_unrelated_ddl_writes_nothing_and_outlives_a_locked_catalog(
    trained_db, trained_dsn, edition_server
):
    db = trained_db
    ddl = "CREATE TABLE other (a int); ALTER TABLE other RENAME a TO b; DROP TABLE other"
    row_versions = "SELECT (o.xmin, c.xmin)::text FROM sqldi._objects o, sqldi._columns c"
    before = set(column_of(db, row_versions))
    db.execute(f"{ddl}; ALTER TABLE orders SET (fillfactor = 90)")
    assert set(column_of(db, row_versions)) == before
    with psycopg.connect(as_superuser(edition_server, trained_dsn)) as locker:
        locker.execute("LOCK TABLE sqldi._owned_objects")
        db.execute(f"SET lock_timeout = '20ms'; {ddl}")


def test_a_queued_job_goes_on_ignoring_the_same_column(db):
    db.execute("SELECT sqldi.enable_ai_query('orders', ignored_columns => '{vendor}')")
    db.execute(swap("vendor", "broker"))
    claim = (
        "SELECT options FROM sqldi._claim_job(gen_random_uuid(), '1 min', sqldi.schema_version())"
    )
    assert value_of(db, claim) == {"ignore": ["broker"]}
