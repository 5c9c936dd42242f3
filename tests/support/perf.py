"""Databases with the companion views."""

from contextlib import contextmanager

from psycopg.conninfo import make_conninfo
from psycopg.rows import namedtuple_row

from support.editions import as_superuser, connect, owned_database

# Autovacuum would move the counters, and a small pool is quick to overflow.
SETTINGS = {"autovacuum": "off", "shared_buffers": "16MB"}

SAFE_SETTINGS = {"fsync": "on", "full_page_writes": "on"}

_TEMPLATE = "template_perf"


def install_template(server):
    with connect(server.dsn("postgres")) as admin:
        admin.execute(f"CREATE DATABASE {_TEMPLATE} TEMPLATE sqldi")


@contextmanager
def perf_database(server):
    with owned_database(server, _TEMPLATE) as dsn:
        yield make_conninfo(as_superuser(server, dsn), options="-c search_path=public,sqldi_perf")


def views_dsn(server, **others):
    return make_conninfo(server.dsn(), options="-c search_path=public,sqldi_perf", **others)


def flush_statistics(*connections):
    """Have these sessions report their counters now, and not up to ten seconds later."""
    for connection in connections:
        connection.execute("SELECT pg_stat_force_next_flush()")


def evict(db, table):
    """Take a table without indexes out of shared_buffers: a rewrite goes straight to disk."""
    db.execute(f"VACUUM FULL {table}")


def rows_of(db, query, parameters=None):
    """Rows whose columns are attributes."""
    with db.cursor(row_factory=namedtuple_row) as cursor:
        return cursor.execute(query, parameters).fetchall()
