"""The built wheel, outside the checkout. It borrows this environment's dependencies."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile
from functools import partial

import pytest

from sqldi.server import EmbeddedServer
from sqldi.server.programs import ServerUser
from support.cli import assert_refused, run_cli
from support.servers import REPOSITORY, reachable_directory

pytestmark = pytest.mark.usefixtures("quick_builds")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the sdist, so that a file missing from either one shows."""
    output = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", output, REPOSITORY]
    subprocess.run(build, check=True)
    return next(output.glob("*.whl"))


@pytest.fixture
def site(wheel):
    with reachable_directory() as directory:
        pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
        subprocess.run([*pip, "--target", directory, wheel], check=True, umask=0o022)
        yield directory


def test_wheel_carries_sources_but_no_build_products(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    sources = {
        f"sqldi/_sources/{path.relative_to(REPOSITORY)}"
        for pattern in ("extension/src/**/*.[ch]", "sql/**/*.*", "udfs/**/*.sql")
        for path in REPOSITORY.glob(pattern)
        if path.is_file()
    }
    package = REPOSITORY / "training"
    pages = {str(path.relative_to(package)) for path in package.glob("sqldi/web/static/**/*.*")}
    assert sources | pages | {"sqldi/py.typed", "sqldi/web/static/index.html"} <= names
    assert [name for name in names if name.endswith((".o", ".so", ".d", ".pyc"))] == []


def test_server_in_an_awkward_home_follows_the_wheel_sources(site, scratch):
    # Too long for a socket's path, and hard to quote.
    home = scratch / f"it's a home, {'long ' * 20}indeed"
    env = {"SQLDI_HOME": home, "PYTHONPATH": site}
    sqldi = partial(run_cli, env=env, command=[site / "bin" / "sqldi"], cwd=scratch, umask=0o077)
    sources = site / "sqldi" / "_sources"

    def pid():
        return json.loads(sqldi("server", "status", "--json").stdout)["pid"]

    try:
        created = sqldi("psql", "-Xc", "CREATE TABLE kept AS SELECT 42")
        assert created.returncode == 0, created.stderr
        first_pid = pid()

        broken = sources / "extension" / "src" / "aaa_broken.c"
        broken.write_text("#error does not compile\n")
        assert_refused(sqldi("server", "start"), "does not compile")
        assert pid() == first_pid

        broken.write_text("/* compiles */\n")
        rebuilt = sqldi("psql", "-XAtc", "TABLE kept")
        assert "Building" in rebuilt.stderr
        assert rebuilt.stdout == "42\n"
        assert pid() != first_pid
    finally:
        EmbeddedServer(home).stop()


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test runs as an ordinary user")
def test_ordinary_user_gets_a_server_in_their_data_directory(site, scratch):
    user = ServerUser.current()
    os.chown(scratch, user.uid, user.gid)
    env = {
        "HOME": scratch,
        "SQLDI_HOME": "",
        "XDG_CACHE_HOME": scratch / "cache",
        "XDG_DATA_HOME": scratch / "data",
        "PYTHONPATH": f"{site}{os.pathsep}{sysconfig.get_path('purelib')}",
    }
    as_user = partial(run_cli, env=env, cwd=scratch, user=user.uid, group=user.gid, extra_groups=[])

    def runs_sqldi(python):
        try:
            return as_user("--version", command=[python, "-m", "sqldi"]).returncode == 0
        except OSError:
            return False

    system_python = f"/usr/bin/python3.{sys.version_info.minor}"
    python = next(filter(runs_sqldi, [sys.executable, system_python]), None)
    if python is None:
        pytest.skip("no Python with these dependencies is within an ordinary user's reach")

    sqldi = partial(as_user, command=[python, "-m", "sqldi"])
    try:
        result = sqldi("psql", "-XAtc", "SHOW data_directory")
        assert result.stdout == f"{scratch}/data/sqldi/pg18/data\n", result.stderr
    finally:
        sqldi("server", "stop")
