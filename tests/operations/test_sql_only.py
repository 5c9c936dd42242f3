"""`sqldi install --sql-only`, and the check of versions between program and database."""

import pytest

from sqldi.errors import SqldiError
from sqldi.install.installer import install_perf, install_portable
from sqldi.pg.session import SCHEMA_VERSION
from support.cli import assert_refused, run_cli
from support.editions import as_role, as_superuser, connect, edition_database, owned_database
from support.models import create_orders, temporary_role, train_quickly, value_of
from support.training import assert_vendor_groups_separate

SCHEMAS = "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'sqldi%'"


@pytest.fixture
def empty(cold_server):
    with owned_database(cold_server) as dsn, connect(as_superuser(cold_server, dsn)) as admin:
        yield dsn, admin


def test_the_owner_installs_and_a_second_run_changes_nothing(empty):
    dsn, admin = empty
    admin.execute('CREATE SCHEMA "Add Ons"; GRANT USAGE ON SCHEMA "Add Ons" TO PUBLIC')
    admin.execute('CREATE EXTENSION vector SCHEMA "Add Ons"')
    result = run_cli("install", "--sql-only", "--dsn", dsn)
    assert result.stdout.count("now installed") == 2, result.stderr
    with connect(dsn) as db:
        first = value_of(db, "SELECT sqldi_perf.take_snapshot() FROM sqldi_perf.sample_activity()")
        assert not install_perf(dsn)
        assert value_of(db, "SELECT sqldi_perf.take_snapshot()") == first + 1
        assert db.execute("TABLE sqldi_perf.ai_accounting").fetchall() == []
        create_orders(db, dsn)
        assert not install_portable(dsn)
        assert_vendor_groups_separate(db, "orders")


def test_pgvector_is_created_if_the_role_may(cold_server, empty):
    dsn, admin = empty
    with pytest.raises(SqldiError, match="CREATE EXTENSION vector"):
        install_portable(dsn)
    assert value_of(admin, SCHEMAS) == 0
    assert install_portable(as_superuser(cold_server, dsn))


def test_a_role_that_cannot_create_schemas_is_refused(empty):
    dsn, admin = empty
    admin.execute("CREATE EXTENSION vector")
    with temporary_role(admin) as role, pytest.raises(SqldiError, match="database's owner"):
        install_portable(as_role(dsn, role))


def test_a_schema_of_the_same_name_is_left_alone(empty):
    dsn, admin = empty
    admin.execute("CREATE EXTENSION vector; CREATE SCHEMA sqldi_models")
    with pytest.raises(SqldiError, match="Rename or drop"):
        install_portable(dsn)
    assert value_of(admin, SCHEMAS) == 1


def test_only_our_own_sqldi_perf_counts_as_installed(empty):
    dsn, admin = empty
    admin.execute("CREATE SCHEMA sqldi_perf")
    with pytest.raises(SqldiError, match="Rename or drop"):
        install_perf(dsn)
    admin.execute("DROP SCHEMA sqldi_perf; CREATE EXTENSION sqldi_perf")
    assert not install_perf(dsn)
    admin.execute("CREATE OR REPLACE FUNCTION sqldi_perf.schema_version() RETURNS int RETURN 99")
    with pytest.raises(SqldiError, match="version 99 of sqldi_perf"):
        install_perf(dsn)


def test_the_native_edition_is_left_alone(cold_server):
    with edition_database(cold_server, "native") as dsn:
        assert_refused(run_cli("install", "--sql-only", "--dsn", dsn), "native edition")


@pytest.mark.parametrize(("step", "hint"), [(1, "this program"), (-1, "sqldi in the database")])
def test_another_version_of_the_catalog_is_refused(cold_server, step, hint):
    with edition_database(cold_server, "portable") as dsn, connect(dsn) as db:
        db.execute(
            "CREATE OR REPLACE FUNCTION sqldi.schema_version() RETURNS integer "
            f"RETURN {SCHEMA_VERSION + step}"
        )
        with pytest.raises(SqldiError, match=f"Upgrade {hint}"):
            install_portable(dsn)
        with pytest.raises(SqldiError, match=f"Upgrade {hint}"):
            train_quickly(dsn, "orders")
