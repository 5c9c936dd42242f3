"""The embedded server and the Docker database upgrade without being told to."""

import json
import shutil
from pathlib import Path

import psycopg
from psycopg import sql

from sqldi.perf.history import has_history, take_if_due
from sqldi.pg.session import SCHEMA_VERSION
from sqldi.server import EmbeddedServer
from sqldi.server.layout import make_private_directory
from sqldi.server.programs import ServerUser
from support.cli import assert_refused, run_cli
from support.editions import connect
from support.first_release import (
    data_directory,
    install_new_files,
    old_server,
    run_old_cli,
)
from support.models import value_of
from support.servers import BUILD_CACHE, REPOSITORY, reachable_directory
from support.stored_by_first_release import all_scores, train_with_old_release
from support.waiting import wait_for

ODD_NAME = 'dbname=it\'s "odd"'
BREAK_UPGRADE = "ALTER TABLE sqldi_perf._metrics RENAME TO _away"
MEND_UPGRADE = "ALTER TABLE sqldi_perf._away RENAME TO _metrics"


def add_databases(server):
    """One more with the extensions, and one whose upgrade will fail."""
    with connect(server.dsn()) as admin:
        for name in (ODD_NAME, "broken"):
            admin.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
            run(server, name, "CREATE EXTENSION sqldi CASCADE; CREATE EXTENSION sqldi_perf")
    run(server, "broken", BREAK_UPGRADE)


def run(server, database, statement):
    with connect(server.dsn(database)) as db:
        db.execute(statement)


def versions_in(server, database):
    with connect(server.dsn(database)) as db:
        return set(
            db.execute("SELECT sqldi.schema_version(), sqldi_perf.schema_version()").fetchone()
        )


def test_a_running_home_answers_alike_after_the_next_command():
    with reachable_directory() as home:
        server, env = EmbeddedServer(home), {"SQLDI_HOME": home}
        BUILD_CACHE.mkdir(parents=True, exist_ok=True)
        (home / "pg18").mkdir()
        (home / "pg18" / "builds").symlink_to(BUILD_CACHE)
        try:
            run_old_cli("server", "start", env=env)
            train_with_old_release(server.dsn())
            add_databases(server)
            with connect(server.dsn()) as db:
                scores = all_scores(db)
                old_worker = wait_for(db, "(SELECT pid FROM sqldi.workers)")

            result = run_cli("models", "--json", env=env)
            assert result.returncode == 0, result.stderr
            assert len(json.loads(result.stdout)) == 1
            assert 'Cannot upgrade the database "broken"' in result.stderr
            assert ServerUser.owning(Path(f"/proc/{server.status().pid}")) == ServerUser.current()
            assert versions_in(server, "sqldi") == versions_in(server, ODD_NAME) == {SCHEMA_VERSION}
            assert versions_in(server, "broken") == {1}
            with connect(server.dsn()) as db:
                assert all_scores(db) == scores
                job = value_of(db, "SELECT sqldi.refresh('orders')")
                done = "(SELECT version FROM sqldi.training_jobs WHERE job_id = %s)"
                assert wait_for(db, done, [job]) == 2
                workers = db.execute("SELECT pid FROM sqldi.workers WHERE alive").fetchall()
                assert workers == [(server.status().worker_pid,)] != [(old_worker,)]

            run(server, "broken", MEND_UPGRADE)
            assert 'Upgraded the database "broken"' in run_cli("models", env=env).stderr

            (home / "pg18" / "release").write_text("99.0.0")
            assert_refused(run_cli("models", env=env), "99.0.0", "Upgrade this program")
        finally:
            server.stop()


def test_the_docker_entry_point_upgrades_before_the_server_starts():
    with old_server() as server, reachable_directory() as scripts:
        add_databases(server)
        run(server, "sqldi", "CREATE ROLE analyst LOGIN IN ROLE pg_monitor")
        server.stop()
        install_new_files(server)

        for script in (REPOSITORY / "docker").glob("database-*.sh"):
            shutil.copy(script, scripts)
        # The image's entry point would run the server in the foreground.
        (scripts / "docker-entrypoint.sh").write_text(
            '#!/bin/sh\necho "then: $*"\npg_ctl start -D "$PGDATA" --log="$PGDATA/server.log"\n'
        )
        (scripts / "docker-entrypoint.sh").chmod(0o755)
        environment = server.libpq_environment() | {
            "PATH": f"{scripts}:{server.bin_dir}:/usr/bin:/bin",
            "PGDATA": data_directory(server),
            "SQLDI_USER": "analyst",
        }

        owner = ServerUser.owning(data_directory(server))

        def start_container():
            server.stop()
            make_private_directory(Path(environment["PGHOST"]), owner)
            variables = [f"{name}={value}" for name, value in environment.items()]
            entry_point = ["bash", scripts / "database-entrypoint.sh", "-c", "work_mem=5MB"]
            result = owner.run(shutil.which("env"), *variables, *entry_point)
            assert "then: postgres -c work_mem=5MB" in result.stdout, result.stderr
            return result

        assert "could not be upgraded" in start_container().stderr
        assert versions_in(server, "sqldi") == versions_in(server, ODD_NAME) == {SCHEMA_VERSION}
        assert versions_in(server, "broken") == {1}
        with psycopg.connect(server.dsn(), user="analyst") as db:
            assert not value_of(db, "SELECT pg_has_role('pg_read_all_stats', 'MEMBER')")
            assert has_history(db)
            assert take_if_due(db, "snapshot") > 0

        run(server, "broken", MEND_UPGRADE)
        assert "could not be upgraded" not in start_container().stderr
        assert versions_in(server, "broken") == {SCHEMA_VERSION}
        assert start_container().stdout.count("server started") == 1
