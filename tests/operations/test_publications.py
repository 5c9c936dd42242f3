"""Logical replication goes on beside sqldi."""

from contextlib import contextmanager

import psycopg
import pytest

from sqldi.engines.run import refresh
from sqldi.errors import SqldiError
from sqldi.install.installer import install_perf, install_portable
from sqldi.pg.relation import find_relation
from sqldi.store.exporting import export_model
from sqldi.store.importing import import_model
from support.answers import retrain, scores_of
from support.editions import (
    as_superuser,
    connect,
    edition_database,
    owned_database,
    trained_database,
)
from support.models import column_of, refusal_of, value_of
from support.programs import run_program
from support.servers import temporary_server
from support.waiting import wait_for

WITHOUT_IDENTITY = """
SELECT oid::regclass::text FROM pg_class c
WHERE relnamespace::regnamespace::text IN ('sqldi', 'sqldi_perf') AND relkind = 'r'
  AND relreplident <> 'f'
  AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
"""


@pytest.fixture(scope="module")
def server():
    with temporary_server(settings={"wal_level": "logical"}) as running:
        yield running


@contextmanager
def subscribed(server, admin, target_dsn):
    """Yield a function that shows that a new row still arrives."""
    slot = admin.info.dbname
    admin.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [slot])
    with connect(as_superuser(server, target_dsn)) as subscriber:
        subscriber.execute(f"""
            CREATE SUBSCRIPTION s CONNECTION $${server.dsn(slot)}$$ PUBLICATION everything
            WITH (create_slot = false, slot_name = {slot}, copy_data = false)""")

        def assert_replicates():
            mark = value_of(admin, "INSERT INTO marks VALUES (random()) RETURNING mark")
            wait_for(subscriber, "%s IN (TABLE marks)", [mark])

        try:
            assert_replicates()
            yield assert_replicates
        finally:
            subscriber.execute("DROP SUBSCRIPTION s")


def copy_tables(server, admin, target_dsn, *options):
    source, target = server.dsn(admin.info.dbname), as_superuser(server, target_dsn)
    script = run_program(server, "pg_dump", "-s", "--no-publications", *options, source)
    run_program(server, "psql", "-Xq", "-v", "ON_ERROR_STOP=1", target, input=script)


def follow_advice(admin, hint):
    admin.execute(hint.partition("run: ")[2])


@pytest.mark.parametrize("scope", ["ALL TABLES", "TABLES IN SCHEMA public, sqldi, sqldi_models"])
def test_training_refuses_and_its_advice_works(server, edition, scope, tmp_path):
    with (
        trained_database(server, edition) as dsn,
        connect(as_superuser(server, dsn)) as admin,
        connect(dsn) as db,
        owned_database(server) as target,
    ):
        orders = find_relation(db, "orders")
        export_model(db, orders, tmp_path / "model", None)
        admin.execute(
            f"CREATE TABLE marks (mark float8); CREATE PUBLICATION everything FOR {scope}"
        )
        copy_tables(server, admin, target)
        with subscribed(server, admin, target) as assert_replicates:
            for call in ("enable_ai_query", "refresh"):
                assert refusal_of(db, f"SELECT sqldi.{call}('orders')").sqlstate == "55000"
            with pytest.raises((SqldiError, psycopg.Error), match="publication everything"):
                import_model(db, orders, tmp_path / "model")
            with pytest.raises(SqldiError, match="publication everything"):
                refresh(dsn, "orders")
            with pytest.raises(SqldiError, match="publication everything") as refusal:
                retrain(dsn, 8)
            assert value_of(db, "SELECT count(*) FROM sqldi.training_jobs") == 1
            db.execute("SELECT sqldi.share('orders', 'public'), sqldi.follow_ddl()")
            scores_of(db)
            assert_replicates()

            follow_advice(admin, refusal.value.hint)
            assert retrain(dsn, 8).version == 2
            assert_replicates()


def test_installing_refuses_where_the_subscriber_has_no_sqldi(server, edition):
    with (
        owned_database(server) as dsn,
        connect(as_superuser(server, dsn)) as admin,
        owned_database(server) as target,
    ):
        admin.execute("CREATE EXTENSION vector; CREATE TABLE marks (mark float8)")
        admin.execute("CREATE PUBLICATION everything FOR ALL TABLES WITH (publish = 'insert')")
        copy_tables(server, admin, target)
        with subscribed(server, admin, target) as assert_replicates:
            for extension in ("sqldi", "sqldi_perf"):
                hint = refusal_of(admin, f"CREATE EXTENSION {extension}").message_hint
            for install in (install_portable, install_perf):
                with pytest.raises(SqldiError, match="publication everything"):
                    install(dsn)
            follow_advice(admin, hint)
            assert not value_of(admin, "SELECT pubupdate FROM pg_publication")

            if edition == "native":
                admin.execute("CREATE EXTENSION sqldi; CREATE EXTENSION sqldi_perf")
            else:
                assert install_portable(dsn)
                assert install_perf(dsn)
            admin.execute("SELECT sqldi_perf.take_snapshot()")
            assert_replicates()


def test_the_history_is_kept_under_a_later_publication(server, edition):
    with (
        edition_database(server, edition) as dsn,
        connect(as_superuser(server, dsn)) as admin,
        owned_database(server) as target,
    ):
        if edition == "native":
            admin.execute("CREATE EXTENSION sqldi_perf")
        else:
            install_perf(as_superuser(server, dsn))
        assert column_of(admin, WITHOUT_IDENTITY) == []
        admin.execute(
            "CREATE TABLE marks (mark float8); CREATE PUBLICATION everything FOR ALL TABLES"
        )
        copy_tables(server, admin, target)
        with subscribed(server, admin, target) as assert_replicates:
            for _ in range(3):
                admin.execute("SELECT sqldi_perf.sample_activity(), sqldi_perf.take_snapshot()")
            assert_replicates()
