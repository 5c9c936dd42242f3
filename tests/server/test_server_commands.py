"""`sqldi server`, from an empty home onwards."""

import json
import os
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import psycopg
import pytest

from support.cli import assert_refused, run_cli
from support.waiting import wait_for


def query(env, statement):
    result = run_cli("psql", "-XAtqc", statement, env=env)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def status(env):
    return json.loads(run_cli("server", "status", "--json", env=env).stdout)


@pytest.mark.usefixtures("server")  # Its build spares this test a compilation.
def test_life_cycle_keeps_the_data(home):
    env = {"SQLDI_HOME": home}
    assert status(env)["state"] == "not created"

    # What an interrupted download and an interrupted initdb leave behind.
    for leftover in ("software/bin", "data.unfinished/base"):
        (home / "pg18" / leftover).mkdir(parents=True)
    with ThreadPoolExecutor() as pool:
        starts = list(pool.map(lambda _: run_cli("server", "start", env=env), range(3)))
    assert [start.returncode for start in starts] == [0, 0, 0], starts
    assert sum("Installing PostgreSQL" in start.stderr for start in starts) == 1

    first = status(env)
    assert first["state"] == "running"
    assert run_cli("server", "dsn", env=env).stdout.strip() == first["dsn"]
    with psycopg.connect(first["dsn"]) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 'é' AS letter")
        assert connection.info.server_version // 10000 == 18
    installed = query(env, "SELECT extversion FROM pg_extension WHERE extname = 'sqldi'")
    assert installed == version("sqldi")
    assert status(env) == first
    with psycopg.connect(first["dsn"], autocommit=True) as connection:
        connection.execute("SELECT sqldi.enable_ai_query('kept', epochs => 0)")
        wait_for(connection, "(SELECT deployed_version FROM sqldi.objects)")
        assert connection.execute("SELECT pid FROM sqldi.workers").fetchall() == [
            (first["worker"],)
        ]
        wait_for(connection, "EXISTS (SELECT FROM sqldi_perf._history_snapshots)")

    assert "has stopped" in run_cli("server", "stop", env=env).stderr
    assert "was not running" in run_cli("server", "stop", env=env).stderr
    stopped = run_cli("server", "status", env=env)
    assert "worker" not in stopped.stdout
    assert (stopped.returncode, stopped.stdout.split()[:2]) == (3, ["state:", "stopped"])

    elsewhere = {"PGPORT": "1", "PGUSER": "stranger", "PGDATA": home / "missing"}
    assert query(env | elsewhere, "SELECT upper(letter) FROM public.kept") == "É"

    os.kill(status(env)["pid"], signal.SIGQUIT)  # An immediate shutdown, which needs recovery.
    while status(env)["state"] == "running":
        time.sleep(0.05)
    assert query(env, "SELECT count(*) FROM kept") == "1"

    query(env, "ALTER SYSTEM SET shared_preload_libraries = 'no_such_library'")
    run_cli("server", "stop", env=env)
    assert_refused(run_cli("server", "start", env=env), "no_such_library", "server.log")


def test_status_and_stop_create_nothing(scratch):
    env = {"SQLDI_HOME": scratch / "home"}
    assert run_cli("server", "status", env=env).returncode == 3
    assert run_cli("server", "stop", env=env).returncode == 0
    assert list(scratch.iterdir()) == []


def test_no_compiler(scratch):
    (scratch / "make").symlink_to(shutil.which("make"))
    result = run_cli("server", "start", env={"SQLDI_HOME": scratch / "home", "PATH": scratch})
    assert_refused(result, "C compiler", "apt install")
    assert not (scratch / "home").exists()


def test_failed_download(scratch):
    (scratch / "rattler.py").write_text("raise OSError('the network is down')")
    result = run_cli("server", "start", env={"SQLDI_HOME": scratch / "home", "PYTHONPATH": scratch})
    assert_refused(result, "Cannot download PostgreSQL 18", "the network is down", "--dsn")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the server as another user")
def test_home_that_the_server_user_cannot_reach(scratch):
    scratch.chmod(0o700)
    result = run_cli("server", "start", env={"SQLDI_HOME": scratch / "home"})
    assert_refused(result, f"cannot enter {scratch}", "SQLDI_HOME")
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("name", ["file/home", 'a"b', "a$b", "x" * 240])
def test_unusable_home(scratch, name):
    (scratch / "file").touch()
    assert_refused(run_cli("server", "start", env={"SQLDI_HOME": scratch / name}), "SQLDI_HOME")
    assert list(scratch.iterdir()) == [scratch / "file"]


def test_version():
    assert run_cli("--version").stdout == f"sqldi {version('sqldi')}\n"


@pytest.mark.parametrize("command", ["train", "load", "export"])
def test_a_missing_argument_is_named(command):
    result = run_cli(command)
    assert (result.returncode, "Missing argument" in result.stderr) == (2, True), result.stderr


def test_help_does_not_load_the_training_libraries():
    result = run_cli("--help", command=(sys.executable, "-X", "importtime", "-m", "sqldi"))
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"gensim", "sklearn", "scipy", "rattler"}
