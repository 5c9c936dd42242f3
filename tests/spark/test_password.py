"""The password goes to the executors only over connections that Spark encrypts."""

import socket
import sys

import psycopg
import pytest

from support.cli import run_cli
from support.servers import temporary_server
from support.spark import LOOPBACK, MASTER
from support.training import CREATE_PURCHASES

pytestmark = pytest.mark.spark

IN_A_NOTEBOOK = """
import sys, pyspark, sqldi
with pyspark.SparkContext("local[1]"):
    sqldi.connect(sys.argv[1]).train("purchases", epochs=0, engine="spark")
"""


@pytest.fixture(scope="module")
def login():
    """The URL and the password of a server that insists on it."""
    with temporary_server() as server:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        server.set_port(port)
        with psycopg.connect(server.dsn()) as db:
            db.execute(CREATE_PURCHASES)
        tcp = server.status().tcp
        yield tcp.url, tcp.password_file.read_text().strip()


def train(login, master, env=None):
    options = ("--epochs=0", "--engine=spark", f"--master={master}")
    dsn = "{}?password={}".format(*login)
    return run_cli("train", "purchases", *options, "--dsn", dsn, env=LOOPBACK | (env or {}))


@pytest.mark.parametrize("master", ["local[1]", MASTER])
def test_by_default_it_is_sent_encrypted(login, master):
    result = train(login, master)
    assert result.returncode == 0, result.stderr


def test_it_is_withheld_where_encryption_is_off(login, tmp_path):
    (tmp_path / "spark-defaults.conf").write_text("spark.network.crypto.enabled false\n")
    result = train(login, "local[1]", {"SPARK_CONF_DIR": tmp_path})
    error, hint = result.stderr.splitlines()[-2:]  # Spark's own log comes before them.
    assert result.returncode == 1
    assert "no password supplied" in error
    assert "spark.authenticate" in hint


def test_a_running_context_without_encryption_needs_a_password_of_its_own(login):
    def run(dsn, env):
        env |= LOOPBACK | {"PYSPARK_PYTHON": sys.executable}
        return run_cli(dsn, command=(sys.executable, "-c", IN_A_NOTEBOOK), env=env)

    url, password = login
    assert "No password was sent" in run(f"{url}?password={password}", {}).stderr
    inherited = run(url, {"PGPASSWORD": password})
    assert inherited.returncode == 0, inherited.stderr
