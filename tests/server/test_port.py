"""`sqldi server start --port`."""

import json
import socket
import stat
from pathlib import Path

import psycopg
import pytest

from support.cli import assert_refused, run_cli
from support.models import value_of


def listener(port=0):
    return socket.create_server(("127.0.0.1", port))


@pytest.mark.usefixtures("server")  # Its build spares this test a compilation.
def test_the_port_is_guarded_remembered_and_closed_again(home):
    def server(*arguments):
        return run_cli("server", *arguments, env={"SQLDI_HOME": home})

    def status():
        return json.loads(server("status", "--json").stdout)

    def ask(dsn, query, **parameters):
        with psycopg.connect(dsn, **parameters) as connection:
            return value_of(connection, query)

    with listener() as taken:
        port = taken.getsockname()[1]
        assert_refused(server("start", "--port", port), f"127.0.0.1:{port}", "already in use")
    before = status()
    assert (before["state"], before["port"]) == ("running", None)
    with psycopg.connect(before["dsn"], autocommit=True) as connection:
        connection.execute("ALTER SYSTEM SET log_statement = 'all'")

    started = server("start", "--port", port)
    assert f"jdbc:postgresql://127.0.0.1:{port}/sqldi?user=postgres" in started.stderr
    found = status()
    password_file = Path(found["password_file"])
    password = password_file.read_text().strip()
    assert stat.S_IMODE(password_file.stat().st_mode) == 0o600
    login = {"password": password, "require_auth": "scram-sha-256"}
    assert ask(found["url"], "SHOW listen_addresses", **login) == "127.0.0.1"
    for wrong in ("", "wrong"):
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(found["url"], password=wrong)
    assert server("dsn").stdout.strip() == found["dsn"] == before["dsn"]
    assert ask(before["dsn"], "SHOW port") == str(port)
    log = Path(found["log"]).read_text()
    assert "ALTER ROLE" in log
    assert password not in log + started.stderr + json.dumps(found)

    with listener() as taken:
        assert_refused(server("start", "--port", taken.getsockname()[1]), "already in use")
    assert status() == found

    server("stop")
    with listener(port):
        assert "Going on without the port" in server("start").stderr
    assert status()["port"] is None
    assert ask(before["dsn"], "SHOW listen_addresses") == ""

    server("stop")
    server("start")
    assert ask(found["url"], "SELECT 1", **login) == 1

    password_file.unlink()
    server("start", "--port", port)
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(found["url"], **login)
    assert ask(found["url"], "SELECT 1", password=password_file.read_text().strip()) == 1

    server("start", "--no-port")
    assert ask(before["dsn"], "SHOW listen_addresses") == ""
    server("stop")
    server("start")
    assert status()["port"] is None


def test_bad_ports_are_refused():
    assert run_cli("server", "start", "--port", 80).returncode == 2
    assert_refused(run_cli("server", "start", "--port", 5555, "--no-port"), "Give one")
