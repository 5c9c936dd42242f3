"""Which database a command picks, what it says about it, and `sqldi psql`."""

import os

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sqldi.api.target import resolve_target
from sqldi.errors import ConnectError, InputError
from sqldi.pg.connection import open_connection
from support.cli import assert_refused, run_cli

SECRET = "hunter2"


@pytest.fixture
def psql(server):
    """Runs `sqldi psql`, with a psql on the path."""
    path = f"{server.bin_dir}{os.pathsep}{os.environ['PATH']}"

    def run(*arguments, env=None, **options):
        return run_cli("psql", "-XAt", *arguments, env={"PATH": path} | (env or {}), **options)

    return run


def test_option_beats_variable_beats_libpq(server, psql):
    ask = ("-c", "SELECT current_database()")
    libpq = server.libpq_environment() | {"PGDATABASE": "template1"}
    both = libpq | {"SQLDI_DSN": server.dsn("postgres")}

    from_libpq = psql(*ask, env=libpq)
    assert from_libpq.stdout == "template1\n"
    assert "from PGHOST, PGDATABASE" in from_libpq.stderr

    from_variable = psql(*ask, env=both)
    assert from_variable.stdout == "postgres\n"
    assert "from SQLDI_DSN" in from_variable.stderr

    from_option = psql(*ask, "--dsn", server.dsn("sqldi"), env=both)
    assert from_option.stdout == "sqldi\n"
    assert "dbname=sqldi" in from_option.stderr


def test_psql_gets_its_arguments_and_input(server, psql):
    result = psql("--dsn", server.dsn(), "--set=word=a b", input="SELECT :'word';")
    assert result.stdout == "a b\n"


def test_psql_exit_status_is_kept(server, psql):
    result = psql("--dsn", server.dsn(), "-v", "ON_ERROR_STOP=1", input="SELECT 1 / 0;")
    assert result.returncode == 3


def test_password_reaches_psql_outside_its_arguments(server, psql):
    dsn = make_conninfo(server.dsn(), password=SECRET)
    result = psql("--dsn", dsn, input="\\! echo $PGPASSWORD; cat /proc/$PPID/cmdline")
    password, arguments = result.stdout.split("\n", 1)
    assert password == SECRET
    assert "dbname=sqldi" in arguments
    assert SECRET not in arguments + result.stderr


def test_no_psql(server, tmp_path):
    assert_refused(run_cli("psql", "--dsn", server.dsn(), env={"PATH": tmp_path}), "find psql")


def test_connection_settings(dsn, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    with open_connection(dsn) as connection:
        assert connection.autocommit
        assert connection.info.parameter_status("client_encoding") == "UTF8"
        assert connection.info.parameter_status("application_name") == "sqldi"


def test_no_server(tmp_path):
    with pytest.raises(ConnectError, match="server is running") as caught:
        open_connection(make_conninfo(host=str(tmp_path), password=SECRET))
    assert str(tmp_path) in caught.value.message
    assert SECRET not in str(caught.value)


def test_no_such_database(server):
    with pytest.raises(ConnectError, match='"missing" does not exist'):
        open_connection(server.dsn("missing"))


@pytest.mark.parametrize(
    "given",
    [
        f"postgresql://ann:{SECRET}@db.invalid/shop",
        f"postgresql://ann@db.invalid/shop?password={SECRET}",
        f"host=db.invalid user=ann dbname=shop password={SECRET} sslpassword={SECRET}",
    ],
)
def test_description_leaves_out_passwords(given):
    target = resolve_target(given)
    assert target.description == "host=db.invalid dbname=shop user=ann"
    assert SECRET not in repr(target)
    assert conninfo_to_dict(target.dsn)["password"] == SECRET


@pytest.mark.parametrize(
    "given",
    [
        SECRET,
        f"password=a {SECRET}",
        f"mysql://ann:{SECRET}@db.invalid/shop",
        f"postgresql://ann:a@{SECRET}@db.invalid/shop",
        f"postgresql://ann:a/{SECRET}@db.invalid/shop",
        f"postgresql://ann:%{SECRET}@db.invalid/shop",
    ],
)
def test_malformed_dsn_is_not_echoed(given):
    with pytest.raises(InputError, match="not valid") as caught:
        resolve_target(given)
    assert SECRET not in str(caught.value)


def test_malformed_dsn_on_the_command_line():
    assert_refused(run_cli("psql", "--dsn", "nonsense"), "not valid", "postgresql://")
