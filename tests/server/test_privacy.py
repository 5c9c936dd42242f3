"""What the embedded server exposes, and to whom."""

import stat
from pathlib import Path

import psycopg
import pytest

from sqldi.errors import ServerError
from sqldi.server.layout import make_private_directory
from sqldi.server.programs import ServerUser


def setting(connection, name):
    return connection.execute("SELECT current_setting(%s)", [name]).fetchone()[0]


def test_listens_only_on_a_private_socket(db):
    assert setting(db, "listen_addresses") == ""
    socket_dir = Path(db.info.host).stat()
    assert stat.S_IMODE(socket_dir.st_mode) == 0o700
    assert socket_dir.st_uid == ServerUser.current().uid != 0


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
