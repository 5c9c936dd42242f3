"""Throw-away databases."""

import uuid
from contextlib import contextmanager

import psycopg
from psycopg import sql

_TEMPLATE = "template_with_sqldi"


@contextmanager
def fresh_database(server, *, extension=True):
    """Yield the DSN of a new database, which has the extension unless told otherwise."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    with _administer(server) as admin:
        template = _ensure_template(server, admin) if extension else "template0"
        admin.execute(
            sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(
                sql.Identifier(name), sql.Identifier(template)
            )
        )
    try:
        yield server.dsn(name)
    finally:
        with _administer(server) as admin:
            admin.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(sql.Identifier(name)))


def _administer(server):
    return psycopg.connect(server.dsn("postgres"), autocommit=True)


def _ensure_template(server, admin):
    if not admin.execute("SELECT 1 FROM pg_database WHERE datname = %s", [_TEMPLATE]).fetchone():
        admin.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(_TEMPLATE)))
        with psycopg.connect(server.dsn(_TEMPLATE)) as template:
            template.execute("CREATE EXTENSION sqldi CASCADE")
    return _TEMPLATE
