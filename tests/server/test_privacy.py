"""What the embedded server exposes, and to whom."""

import os
import pwd
import stat
from pathlib import Path

import psycopg
import pytest

from sqldi.errors import ServerError
from sqldi.server import EmbeddedServer
from sqldi.server.layout import make_private_directory
from sqldi.server.programs import ServerUser
from support.first_release import data_directory, old_server
from support.servers import BUILD_CACHE


def setting(connection, name):
    return connection.execute("SELECT current_setting(%s)", [name]).fetchone()[0]


def test_listens_only_on_a_private_socket(db):
    assert setting(db, "listen_addresses") == ""
    socket_dir = Path(db.info.host).stat()
    assert stat.S_IMODE(socket_dir.st_mode) == 0o700
    assert socket_dir.st_uid == ServerUser.current().uid != 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the server as another user")
def test_the_first_releases_home_is_taken_from_nobody(scratch):
    account = pwd.getpwnam("nobody")
    nobody = ServerUser(account.pw_uid, account.pw_gid)
    make_private_directory(scratch / "space", nobody)
    (scratch / "roots").touch()
    with old_server() as server:
        data = data_directory(server)
        (data / "link").symlink_to(scratch / "roots")
        with psycopg.connect(server.dsn(), autocommit=True) as db:
            db.execute(f"CREATE TABLESPACE space LOCATION '{scratch / 'space'}'")
            db.execute("CREATE TABLE kept TABLESPACE space AS SELECT 7")
        log_in = (server.bin_dir / "psql", "-Xc", "SELECT 1", server.dsn())
        assert nobody.run(*log_in).returncode == 0

        mended = EmbeddedServer(server.home, server.major, build_cache=BUILD_CACHE)
        mended.start()
        assert "Permission denied" in nobody.run(*log_in).stderr
        ours = ServerUser.current().uid
        assert Path(f"/proc/{mended.status().pid}").stat().st_uid == ours != nobody.uid
        assert (data / "pg_hba.conf").stat().st_uid == ours
        assert (scratch / "roots").stat().st_uid == 0
        with psycopg.connect(server.dsn()) as db:
            assert db.execute("TABLE kept").fetchall() == [(7,)]


def test_tables_are_created_in_public(db):
    assert db.execute("SELECT current_schema()").fetchone() == ("public",)


def test_preloading_follows_the_option(db, cold_server):
    assert setting(db, "shared_preload_libraries") == "pg_stat_statements, sqldi"
    with psycopg.connect(cold_server.dsn()) as cold:
        assert setting(cold, "shared_preload_libraries") == ""


def test_link_in_place_of_the_socket_directory_is_refused(scratch):
    (scratch / "other").mkdir()
    before = (scratch / "other").stat()
    (scratch / "socket").symlink_to(scratch / "other")
    with pytest.raises(ServerError, match="not a directory of the server's own"):
        make_private_directory(scratch / "socket", ServerUser.current())
    assert (scratch / "other").stat() == before
