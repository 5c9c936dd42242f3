"""What can be checked of the containers without a Docker engine."""

import re
import subprocess

import psycopg
import pytest
import yaml

from sqldi.perf.history import has_history, take_if_due
from support.cli import cli_environment
from support.models import column_of, value_of
from support.servers import REPOSITORY, temporary_server

DOCKER = REPOSITORY / "docker"
COMPOSE = yaml.safe_load((REPOSITORY / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]


def dockerfile_of(service):
    return (REPOSITORY / SERVICES[service]["build"]["dockerfile"]).read_text()


def all_statistics(db):
    """The text of each statistics view and table that the role may read."""
    readable = """
        SELECT oid::regclass::text FROM pg_class
        WHERE (relnamespace = 'sqldi_perf'::regnamespace OR relname = 'pg_stat_statements')
          AND relkind IN ('r', 'v') AND has_table_privilege(oid, 'SELECT')"""
    return [str(db.execute(f"TABLE {name}").fetchall()) for name in column_of(db, readable)]


def test_every_password_must_be_chosen():
    passwords = [
        value
        for service in SERVICES.values()
        for name, value in service["environment"].items()
        if "PASSWORD" in name
    ]
    assert len(passwords) == 4
    assert all(re.fullmatch(r"\$\{\w+:\?[^}]+\}", value) for value in passwords)


def test_the_database_is_private_lasting_and_has_room_for_the_cache():
    database = SERVICES["database"]
    assert [port.split(":")[0] for port in database["ports"]] == ["127.0.0.1"]
    assert database["volumes"] == [f"{volume}:/var/lib/postgresql" for volume in COMPOSE["volumes"]]
    assert int(database["shm_size"].removesuffix("gb")) >= 2


def test_the_worker_is_no_superuser_of_either_kind():
    worker = SERVICES["worker"]
    assert re.findall(r"(?m)^USER (.*)", dockerfile_of("worker")) == ["10001"]
    assert worker["environment"]["PGUSER"] == SERVICES["database"]["environment"]["SQLDI_USER"]
    assert "ports" not in worker
    assert worker["depends_on"]["database"]["condition"] == "service_healthy"


def test_the_interface_is_private_and_has_the_worker_s_role():
    ui = SERVICES["ui"]
    assert ui["ports"] == [f"127.0.0.1:{ui['command'][-1]}:{ui['command'][-1]}"]
    assert ui["environment"] == SERVICES["worker"]["environment"]


@pytest.mark.parametrize("service", SERVICES)
def test_a_service_has_a_health_check_and_all_that_it_copies(service):
    assert SERVICES[service]["healthcheck"]["test"]
    let_in = re.findall(r"(?m)^!(.*)", (REPOSITORY / ".dockerignore").read_text())
    copies = re.findall(r"(?m)^COPY (?:--chmod=\d+ )?([^-].*) \S+$", dockerfile_of(service))
    assert copies
    for source in " ".join(copies).split():
        assert (REPOSITORY / source).exists()
        assert source.split("/")[0] in let_in


def test_the_scripts_on_a_real_server():
    owner, password = 'Ann "O\'Hara"', "it's \\ :secret"
    with temporary_server(preload=False, settings={"log_statement": "all"}) as server:

        def run(*command, user=owner):
            environment = server.libpq_environment() | {
                "PATH": f"{server.bin_dir}:/usr/bin:/bin",
                "PGDATABASE": "postgres",
                "POSTGRES_DB": "postgres",
                "SQLDI_USER": user,
                "SQLDI_PASSWORD": password,
            }
            options = {"capture_output": True, "text": True}
            return subprocess.run(command, env=cli_environment(environment), check=False, **options)

        initialize = ("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", DOCKER / "init.sql")
        assert "must not be" in run(*initialize, user="sqldi").stderr
        assert "sqldi" in run("sh", DOCKER / "database-health.sh").stderr
        run(*initialize).check_returncode()
        # As during the first start in a container, the server has no address yet.
        health = run("sh", DOCKER / "database-health.sh")
        assert (health.returncode, health.stderr) == (1, "")

        server.restart()
        with psycopg.connect(server.dsn("postgres")) as db:
            assert value_of(db, "SHOW shared_preload_libraries") == "pg_stat_statements, sqldi"
            assert value_of(db, "SHOW pg_stat_statements.track_planning") == "on"
            role = "SELECT rolsuper, left(rolpassword, 5) FROM pg_authid WHERE rolname = %s"
            assert db.execute(role, [owner]).fetchone() == (False, "SCRAM")
            db.execute("SELECT 1 AS hidden_salaries")
        with psycopg.connect(server.dsn("postgres"), user=owner) as db:
            db.execute("CREATE TABLE public.mine (x text); SELECT sqldi.enable_ai_query('mine')")
            assert has_history(db)
            assert 0 < take_if_due(db, "snapshot") <= 60
            assert 0 <= take_if_due(db, "sample") <= 1
            assert not any("hidden_salaries" in rows for rows in all_statistics(db))
        with psycopg.connect(server.dsn("postgres")) as db:
            assert any("hidden_salaries" in rows for rows in all_statistics(db))
        log = server.status().log.read_text()
        assert "CREATE ROLE" in log
        assert "secret" not in log
