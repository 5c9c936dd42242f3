"""What 0.1.0 stored, after `sqldi upgrade`."""

import subprocess

import pytest

from sqldi.api.evaluation import evaluate
from sqldi.api.session import Session
from sqldi.engines.run import refresh
from sqldi.errors import InputError
from sqldi.install.installer import install_perf, install_portable
from sqldi.install.sources import releases
from sqldi.install.to_native import switch_to_native
from sqldi.install.upgrade import upgrade_database
from support.all_views import read_every_view
from support.answers import VECTOR_TABLES, scoring_queries
from support.cli import SQLDI, assert_refused, cli_environment, run_cli
from support.editions import as_role, as_superuser, connect, owned_database
from support.first_release import old_environment, run_old_cli
from support.models import column_of, refusal_of, temporary_role, value_of
from support.programs import run_program
from support.schemas import schema_of
from support.stored_by_first_release import all_scores, stored_rows
from support.waiting import wait_for

NOW = releases()[-1]


def test_everything_is_kept_and_goes_on_working(original, dsn, db, admin, upgrader):
    result = run_cli("upgrade", "--dsn", upgrader)
    assert result.stdout.splitlines() == [
        f"Upgraded {name} from 0.1.0 to {NOW}." for name in ("sqldi", "sqldi_perf")
    ], result.stderr
    assert run_cli("upgrade", "--dsn", upgrader).stdout.count(f"is already at {NOW}") == 2

    assert original.rows["sqldi._jobs"]
    assert original.rows["sqldi_perf._history_waits"]
    assert stored_rows(admin, original.columns) == original.rows
    assert all_scores(db) == original.scores_by_version[3]
    with connect(as_role(dsn, "reader")) as reader:
        neighbors = "SELECT * FROM sqldi.most_similar('orders', 'vendor', 'v1')"
        assert reader.execute(neighbors).fetchall() == db.execute(neighbors).fetchall() != []

    db.execute("SELECT sqldi.deploy('orders', 2)")
    assert all_scores(db) == original.scores_by_version[2] != original.scores_by_version[3]
    db.execute("UPDATE orders SET vendor = 'new' WHERE id IN ('c7', 'c27', 'c47')")
    assert refresh(dsn, "orders").version == 4
    assert value_of(db, "SELECT sqldi.similarity('orders', 'vendor', 'new', 'v7')") > 0

    assert value_of(admin, "SELECT sqldi_perf.take_snapshot()") == 4
    assert read_every_view(admin)["throughput"]
    assert value_of(admin, "SELECT sqldi_perf._setting('retention_days')") == 7


def test_an_old_model_scores_rows_after_a_refresh(dsn, db, upgrader):
    upgrade_database(upgrader)
    query = """SELECT sqldi.commonality('orders', to_jsonb(o)),
                      sqldi.commonality('orders', 'id', id)
               FROM orders o WHERE id = 'c7'"""
    assert refusal_of(db, query).message_hint == "Run: sqldi refresh public.orders"
    parts = "SELECT source_column FROM sqldi.explain_commonality('orders', 'id', 'c7')"
    assert "(changed rows)" not in column_of(db, parts) != []
    offers = "SELECT item FROM sqldi.recommend('orders', 'id', 'c7', 'vendor')"
    assert refusal_of(db, offers).message_hint == "Run: sqldi refresh public.orders"
    refresh(dsn, "orders")
    assert len(column_of(db, offers)) == 10
    as_row, as_key = db.execute(query).fetchone()
    assert as_row == pytest.approx(as_key, abs=1e-4)


def test_an_old_models_embeddings_can_be_judged(dsn, upgrader):
    upgrade_database(upgrader)
    found = evaluate(Session(dsn), "orders", 2).embeddings
    assert found.accuracy > found.baseline + 0.1


def test_an_old_model_outlasts_a_rebuild(original, db, upgrader):
    upgrade_database(upgrader)
    db.execute("ALTER TABLE orders RENAME TO old; CREATE TABLE orders AS TABLE old")
    db.execute("DROP TABLE old CASCADE; SELECT sqldi.follow_ddl()")
    assert all_scores(db) == original.scores_by_version[3]
    sources = "SELECT DISTINCT sources FROM sqldi._models WHERE object = 'orders'::regclass"
    assert column_of(db, sources) == [{}]


@pytest.mark.parametrize("by", ["installer", "second_admin"])
def test_the_schema_equals_a_fresh_installs(server, edition, dsn, admin, upgrader, by):
    with owned_database(server) as fresh_dsn, connect(as_superuser(server, fresh_dsn)) as fresh:
        fresh.execute("CREATE EXTENSION vector")
        if edition == "native":
            fresh.execute("CREATE EXTENSION sqldi; CREATE EXTENSION sqldi_perf")
        else:
            install_portable(fresh_dsn)
            install_perf(fresh_dsn)
        expected = schema_of(fresh)
    assert schema_of(admin) != expected
    upgrade_database(upgrader if by == "installer" else as_role(dsn, by))
    assert schema_of(admin) == expected


def test_an_old_model_follows_its_enum_labels(dsn, db, upgrader):
    db.execute(
        """CREATE TYPE fare AS ENUM ('fuel', 'food');
           CREATE TABLE fares AS SELECT vendor, kind::fare FROM orders"""
    )
    run_old_cli("train", "fares", "--epochs", "0", "--dsn", dsn)
    score = "SELECT sqldi.similarity('fares', 'vendor', 'v1', %s, 'kind')"
    before = value_of(db, score, ["fuel"])
    upgrade_database(upgrader)
    db.execute("ALTER TYPE fare RENAME VALUE 'fuel' TO 'petrol'")
    assert value_of(db, score, ["petrol"]) == before is not None


def test_what_users_built_on_it_and_the_rights_that_they_changed_stay(server, dsn, admin, upgrader):
    views = column_of(
        admin,
        """SELECT format('%I.%I', schemaname, viewname) FROM pg_views
           WHERE schemaname LIKE 'sqldi%' AND NOT starts_with(viewname, '_')""",
    )
    for number, query in enumerate([*(f"TABLE {view}" for view in views), *scoring_queries(admin)]):
        admin.execute(f"CREATE VIEW mine_{number} AS SELECT count(q) FROM ({query}) q")
    admin.execute(
        """CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN RAISE division_by_zero; END';
           CREATE TRIGGER announce AFTER UPDATE ON sqldi._objects EXECUTE FUNCTION announce();
           REVOKE ALL ON ALL TABLES IN SCHEMA sqldi, sqldi_perf FROM PUBLIC, pg_database_owner;
           REVOKE ALL ON ALL FUNCTIONS IN SCHEMA sqldi, sqldi_perf FROM PUBLIC, pg_monitor;
           GRANT SELECT ON sqldi.models TO reader;
           GRANT EXECUTE ON FUNCTION sqldi_perf.take_snapshot TO PUBLIC"""
    )
    # The upgrade sets the rights on stored models on purpose, which the next test checks.
    rights = """
        SELECT oid, 0, relacl::text FROM pg_class
        WHERE relnamespace <> 'sqldi_models'::regnamespace AND relname <> '_orphans'
        UNION SELECT oid, 0, proacl::text FROM pg_proc
        UNION SELECT oid, 0, nspacl::text FROM pg_namespace WHERE nspname <> 'sqldi_models'
        UNION SELECT attrelid, attnum, attacl::text FROM pg_attribute"""
    before = {row[:2]: row[2] for row in admin.execute(rights)}

    upgrade_database(upgrader)

    after = {row[:2]: row[2] for row in admin.execute(rights)}
    assert [key for key in before.keys() & after.keys() if before[key] != after[key]] == []
    mine = column_of(admin, "SELECT viewname FROM pg_views WHERE viewname LIKE 'mine%'")
    assert len(mine) > len(views) > 20
    assert sum(value_of(admin, f"TABLE {view}") for view in mine) > 0
    assert refusal_of(admin, "SELECT sqldi.deploy('orders', 2)").sqlstate == "22012"
    dump = run_program(server, "pg_dump", "--schema-only", as_superuser(server, dsn))
    assert "GRANT SELECT ON TABLE sqldi.models TO reader" in dump


def test_the_old_vector_tables_are_mended(server, edition, dsn, db, admin, upgrader):
    def dump_by(role):
        return run_program(server, "pg_dump", "--exclude-schema=sqldi_perf", as_role(dsn, role))

    with temporary_role(admin) as backup:
        admin.execute(f"GRANT pg_read_all_data TO {backup}")
        with pytest.raises(AssertionError, match="row-level security"):
            dump_by(backup)
        vectors = value_of(db, "SELECT vector_table::text FROM sqldi.models WHERE deployed")
        with connect(as_superuser(server, dsn)) as holder, holder.transaction():
            holder.execute(f"LOCK {vectors} IN ACCESS SHARE MODE")
            upgrade_database(upgrader)
        guarded = "SELECT oid::regclass::text FROM pg_class WHERE relrowsecurity"
        assert column_of(admin, guarded) == [vectors], "one that is in use waits for its owner"
        assert run_cli("models", "--dsn", dsn).returncode == 0
        dump = dump_by(backup)
    tables = value_of(admin, VECTOR_TABLES)
    assert dump.count("CREATE VIEW sqldi_models.") == tables > 1
    assert dump.count("GRANT SELECT ON TABLE sqldi_models.") == tables
    with connect(as_role(dsn, "reader")) as reader:
        assert refusal_of(reader, f"TABLE {vectors}").sqlstate == "42501"
        assert refusal_of(reader, "CREATE TABLE sqldi_models.t ()").sqlstate == "42501"


def test_a_view_over_a_removed_function_survives_and_restores(server, dsn, admin, upgrader):
    admin.execute("CREATE VIEW mine AS SELECT sqldi._may_dispose_of('orders')")
    upgrade_database(upgrader)
    assert value_of(admin, "TABLE mine")
    retired = column_of(admin, "SELECT proname FROM pg_proc WHERE proname ~ '^_retired_'")
    assert [name.endswith("may_dispose_of") for name in retired] == [True]

    dump = run_program(server, "pg_dump", as_superuser(server, dsn))
    with owned_database(server) as copy_dsn, connect(as_superuser(server, copy_dsn)) as copy:
        target = as_superuser(server, copy_dsn)
        run_program(server, "psql", "-Xq", "-v", "ON_ERROR_STOP=1", target, input=dump)
        assert value_of(copy, "TABLE mine")


def test_a_failure_changes_nothing(admin, upgrader):
    admin.execute(
        """CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN RAISE ''not today''; END';
           CREATE TRIGGER refuse BEFORE INSERT ON sqldi_perf._metrics EXECUTE FUNCTION refuse()"""
    )
    before = schema_of(admin)
    assert_refused(run_cli("upgrade", "--dsn", upgrader), "not today")
    assert schema_of(admin) == before


def test_a_dump_restores(server, edition, original):
    with owned_database(server) as dsn, connect(dsn) as db:
        target = as_superuser(server, dsn)
        run_program(server, "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", original.dump, target)
        # A dump names the extensions, but holds the portable edition's own SQL.
        assert {each.changed for each in upgrade_database(target)} == {edition == "portable"}
        with connect(target) as admin:
            assert stored_rows(admin, original.columns) == original.rows
        assert all_scores(db) == original.scores_by_version[3]
        assert refresh(dsn, "orders").version == 4
        assert value_of(db, "SELECT shared_with FROM sqldi.objects") == ["reader"]


def test_an_exported_file_imports(original, dsn, db, upgrader):
    upgrade_database(upgrader)
    db.execute("SELECT sqldi.disable_ai_query('orders')")
    result = run_cli("import", "orders", original.exported, "--dsn", dsn)
    assert result.returncode == 0, result.stderr
    assert all_scores(db) == original.scores_by_version[3]
    assert refresh(dsn, "orders").version > 1


@pytest.mark.parametrize("edition", ["portable"], indirect=True)
def test_the_portable_edition_moves_to_the_native_one_after_its_upgrade(server, original, dsn, db):
    with pytest.raises(InputError, match="sqldi upgrade"):
        switch_to_native(as_superuser(server, dsn))
    upgrade_database(dsn)
    assert switch_to_native(as_superuser(server, dsn))
    assert all_scores(db)[0] == original.scores_by_version[3][0]


@pytest.mark.parametrize("edition", ["portable"], indirect=True)
def test_an_old_worker_leaves_the_queue_to_a_new_one(dsn, db, tmp_path):
    waiting = value_of(db, "SELECT job_id FROM sqldi.training_jobs WHERE state = 'queued'")
    state = f"(SELECT state FROM sqldi.training_jobs WHERE job_id = {waiting})"
    db.execute("UPDATE sqldi._jobs SET retry_at = 'infinity'")

    def worker(environment=None):
        command = [*SQLDI, "worker", "--dsn", dsn]
        options = {"stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
        return subprocess.Popen(command, env=cli_environment(environment), **options)

    with worker(old_environment()) as old:
        try:
            wait_for(db, "EXISTS (TABLE sqldi.workers)")
            upgrade_database(dsn)
            db.execute("UPDATE sqldi._jobs SET retry_at = NULL; NOTIFY sqldi_jobs")
            told = next(line for line in old.stderr if "Job" in line or "catalog" in line)
        finally:
            old.terminate()
    assert "this program writes version 1" in told
    assert value_of(db, f"SELECT {state}") == "queued"

    with worker() as new:
        try:
            assert wait_for(db, f"nullif(nullif({state}, 'queued'), 'running')") == "succeeded"
        finally:
            new.terminate()
            new.communicate()


def test_pgvector_cannot_move_or_is_followed(edition, original, dsn, db, admin, upgrader):
    upgrade_database(upgrader)
    admin.execute("CREATE SCHEMA moved; GRANT USAGE ON SCHEMA moved TO PUBLIC")
    move = "ALTER EXTENSION vector SET SCHEMA moved"
    if edition == "native":
        assert "sqldi" in refusal_of(admin, move).message_detail
    else:
        admin.execute(move)
        with pytest.raises(InputError, match="sqldi upgrade"):
            refresh(dsn, "orders")
        assert "now finds pgvector" in run_cli("upgrade", "--dsn", dsn).stdout
    assert all_scores(db) == original.scores_by_version[3]
    assert refresh(dsn, "orders").version == 4
