"""A library, a program and SQL of different releases say what to run."""

import re
import tomllib

import pytest

from sqldi.errors import InputError
from sqldi.install.sources import releases
from sqldi.install.upgrade import upgrade_database
from sqldi.pg.session import SCHEMA_VERSION
from support.answers import NATIVE_SCORES
from support.cli import assert_refused, run_cli
from support.editions import as_role, as_superuser, connect, owned_database
from support.first_release import install_new_files, old_environment, old_server
from support.models import refusal_of, value_of
from support.programs import run_program
from support.servers import REPOSITORY
from support.stored_by_first_release import all_scores, train_with_old_release

LIBRARY_CALLS = [
    NATIVE_SCORES,
    "SELECT sqldi._commonality('orders', '{vendor}', 'v1'::text)",
    "SELECT * FROM sqldi.most_similar('orders', 'vendor', 'v1')",
    "TABLE sqldi.cache",
    "TABLE sqldi_perf.ai_accounting",
]
NEWER = "CREATE OR REPLACE FUNCTION {}.schema_version() RETURNS integer RETURN 99"

native = pytest.mark.parametrize("edition", ["native"], indirect=True)


@native
def test_the_new_library_refuses_old_sql_and_leaves_the_rest_working(server, dsn, admin, upgrader):
    for query in LIBRARY_CALLS:
        refusal = refusal_of(admin, query)
        assert (refusal.sqlstate, "sqldi upgrade" in refusal.message_hint) == ("55000", True)

    admin.execute("CREATE VIEW fuel AS SELECT * FROM orders WHERE kind = 'fuel'")
    admin.execute("UPDATE fuel SET code = code; ALTER TABLE orders RENAME broker TO agent")
    admin.execute("VACUUM ANALYZE orders")
    assert value_of(admin, "SELECT sqldi.similarity('orders', 'agent', 'v1', 'v2')") is not None
    assert "COPY sqldi._models" in run_program(server, "pg_dump", as_superuser(server, dsn))

    upgrade_database(upgrader)
    for query in LIBRARY_CALLS:
        admin.execute(query)


@native
def test_the_library_notices_newer_sql_in_an_open_session(admin, upgrader):
    upgrade_database(upgrader)
    for query in LIBRARY_CALLS:
        admin.execute(query, prepare=True)
    with connect(upgrader) as other:
        other.execute(NEWER.format("sqldi"))
    for query in LIBRARY_CALLS:
        assert "restart" in refusal_of(admin, query).message_hint


def test_the_old_library_neither_installs_nor_reads_new_sql():
    with old_server(preload=False) as server, connect(server.dsn()) as loaded:
        train_with_old_release(server.dsn())
        scores = all_scores(loaded)
        with pytest.raises(InputError, match=r"(?s)files of sqldi 0\.1\.0.*sqldi install"):
            upgrade_database(server.dsn())

        install_new_files(server)
        assert "restart" in refusal_of(loaded, "ALTER EXTENSION sqldi UPDATE").message_hint
        assert all_scores(loaded) == scores

        upgrade_database(server.dsn())
        for query in LIBRARY_CALLS[:3]:
            assert "Connect again" in refusal_of(loaded, query).message_hint
        with connect(server.dsn()) as db:
            # Until the library is loaded, such a setting is a placeholder, and no sign of one.
            db.execute("SET sqldi.kernel = auto")
            assert all_scores(db) == scores


@native
def test_a_program_of_another_release_is_refused(dsn, upgrader):
    for command in (["deploy", "orders", "2"], ["models"], ["report"]):
        assert_refused(run_cli(*command, "--dsn", dsn), "version 1", "sqldi upgrade")
    upgrade_database(upgrader)
    old = run_cli("models", "--dsn", dsn, env=old_environment())
    assert_refused(old, "Upgrade this program")


def test_what_cannot_be_upgraded(edition, dsn, admin, upgrader):
    needed = "superuser" if edition == "native" else "database_owner"
    with pytest.raises(InputError, match=needed):
        upgrade_database(as_role(dsn, "reader"))
    admin.execute(NEWER.format("sqldi_perf"))
    with pytest.raises(InputError, match="Upgrade this program"):
        upgrade_database(upgrader)
    assert value_of(admin, "SELECT sqldi.schema_version()") == 1


def test_there_is_nothing_to_upgrade_without_sqldi(server):
    with owned_database(server) as empty:
        assert_refused(run_cli("upgrade", "--dsn", empty), "nothing to upgrade")


def test_every_file_names_the_same_release():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    named = [
        re.search("default_version = '(.*)'", control.read_text())[1]
        for control in (REPOSITORY / "extension").glob("*.control")
    ]
    assert [project["version"], *named] == [releases()[-1]] * 3
    assert len(releases()) == SCHEMA_VERSION
