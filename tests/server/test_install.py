"""Installing the extension into a PostgreSQL that sqldi does not manage."""

import os
import shutil
import subprocess

import psycopg
import pytest

from sqldi.server.cluster import PostgresCluster
from sqldi.server.download import download_postgres
from sqldi.server.layout import ServerPaths
from sqldi.server.programs import ServerUser
from sqldi.server.settings import render_settings
from support.cli import assert_refused, run_cli
from support.servers import POSTGRES_MAJOR, REPOSITORY, reachable_directory

pytestmark = pytest.mark.usefixtures("quick_builds")


@pytest.fixture(scope="module")
def plain_postgres():
    """A running server with pgvector, into which nothing has installed sqldi."""
    with reachable_directory() as home:
        layout, user = ServerPaths(home, POSTGRES_MAJOR), ServerUser.current()
        layout.create_root(user)
        download_postgres(layout.prefix, layout.major)
        cluster = PostgresCluster(layout)
        cluster.create(user)
        cluster.write_settings(render_settings(layout.socket_dir, preload=False, overrides={}))
        cluster.start()
        yield cluster
        cluster.stop()


@pytest.fixture
def pg_config(plain_postgres):
    yield plain_postgres.bin_dir / "pg_config"
    prefix = plain_postgres.bin_dir.parent
    for installed in [*prefix.glob("lib/sqldi*"), *prefix.glob("share/extension/sqldi*")]:
        installed.unlink()


def assert_extension_works(cluster):
    with psycopg.connect(cluster.dsn("postgres")) as connection:
        connection.execute("CREATE EXTENSION sqldi CASCADE")
        connection.execute("LOAD 'sqldi'")
        [kernel] = connection.execute("SHOW sqldi.kernel").fetchone()
        assert kernel
        connection.rollback()


def fake_pg_config(directory, version):
    program = directory / "pg_config"
    program.write_text(f"#!/bin/sh\necho '{version}'\n")
    program.chmod(0o755)
    return program


def make(directory, *arguments):
    command = ["make", f"--jobs={os.cpu_count()}", "-C", directory, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_install_command(plain_postgres, pg_config):
    result = run_cli("install", "--pg-config", pg_config, umask=0o077)
    assert result.returncode == 0, result.stderr
    assert "CREATE EXTENSION sqldi CASCADE" in result.stdout
    assert_extension_works(plain_postgres)


def test_plain_make_install(plain_postgres, pg_config, tmp_path):
    for name in ("extension", "sql", "udfs"):
        shutil.copytree(REPOSITORY / name, tmp_path / name, ignore=shutil.ignore_patterns("build"))
    result = make(tmp_path / "extension", "install", f"PG_CONFIG={pg_config}")
    assert result.returncode == 0, result.stderr
    assert_extension_works(plain_postgres)


def test_failed_build_installs_nothing(pg_config):
    result = run_cli("install", "--pg-config", pg_config, env={"CC": "false"})
    assert_refused(result, "Cannot build the sqldi extension")
    assert list(pg_config.parents[1].glob("lib/*sqldi*")) == []


@pytest.mark.parametrize(
    ("version", "complaint"),
    [
        ("PostgreSQL 15.4", "PostgreSQL 15.4, not to 16, 17 or 18"),
        ("PostgreSQL 18.1", "postgresql-server-dev-18"),
        ("GNU bash 5.2", "is not PostgreSQL's pg_config"),
    ],
)
def test_unusable_pg_config(tmp_path, version, complaint):
    assert_refused(run_cli("install", "--pg-config", fake_pg_config(tmp_path, version)), complaint)


def test_missing_pg_config(tmp_path):
    assert_refused(run_cli("install", env={"PATH": tmp_path}), "Cannot find", "--pg-config")


def test_make_refuses_an_unsupported_version(tmp_path):
    pg_config = fake_pg_config(tmp_path, "PostgreSQL 15.4")
    result = make(REPOSITORY / "extension", f"PG_CONFIG={pg_config}")
    assert result.returncode != 0
    assert "needs PostgreSQL 16, 17 or 18" in result.stderr
