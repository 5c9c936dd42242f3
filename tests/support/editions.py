"""Databases with either edition, whose owner is no superuser."""

import uuid
from contextlib import contextmanager

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sqldi.install.installer import install_portable
from support.models import create_orders

EDITIONS = ("native", "portable")
OWNER = "database_owner"


def connect(dsn):
    return psycopg.connect(dsn, autocommit=True)


def database_name(dsn):
    return conninfo_to_dict(dsn)["dbname"]


def as_role(dsn, role):
    return make_conninfo(dsn, user=role)


def as_superuser(server, dsn):
    """The same database as `dsn`, for the server's superuser."""
    return server.dsn(database_name(dsn))


@contextmanager
def owned_database(server, template="template0"):
    """Yield the owner's DSN of a new copy of a database."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    try:
        yield create_database(server, name, template)
    finally:
        with connect(server.dsn("postgres")) as admin:
            drop = sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)")
            admin.execute(drop.format(sql.Identifier(name)))


def edition_database(server, edition):
    """Like `owned_database`, with an edition. The owner installed the portable one."""
    return owned_database(server, _edition_template(server, edition))


def trained_database(server, edition):
    """Like `edition_database`, with a trained `orders`. It is trained once for each server."""
    template = f"template_{edition}_orders"
    if not _exists(server, template):
        dsn = create_database(server, template, _edition_template(server, edition))
        with connect(dsn) as db:
            create_orders(db, dsn)
    return owned_database(server, template)


def _edition_template(server, edition):
    template = f"template_{edition}"
    if not _exists(server, template):
        create_edition_database(server, edition, template)
    return template


def create_edition_database(server, edition, name):
    """Return the owner's DSN of a new database, which lasts as long as the server."""
    dsn = create_database(server, name, "template0")
    with connect(server.dsn(name)) as admin:
        admin.execute("CREATE EXTENSION vector")
        if edition == "native":
            admin.execute("CREATE EXTENSION sqldi")
        else:
            install_portable(dsn)
    return dsn


def _exists(server, database):
    with connect(server.dsn("postgres")) as admin:
        return admin.execute("SELECT 1 FROM pg_database WHERE datname = %s", [database]).rowcount


def create_database(server, name, template):
    with connect(server.dsn("postgres")) as admin:
        if not admin.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [OWNER]).rowcount:
            admin.execute(sql.SQL("CREATE ROLE {} LOGIN").format(sql.Identifier(OWNER)))
        create = sql.SQL("CREATE DATABASE {} TEMPLATE {} OWNER {}")
        admin.execute(create.format(*map(sql.Identifier, (name, template, OWNER))))
    return as_role(server.dsn(name), OWNER)
