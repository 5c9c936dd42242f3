"""Dumping a database, and restoring it beside itself or elsewhere."""

from contextlib import contextmanager

from support.editions import as_superuser, connect, owned_database
from support.programs import run_program


def dump_of(server, dsn, *options):
    return run_program(server, "pg_dump", *options, as_superuser(server, dsn))


def run_script(server, dsn, script):
    run_program(server, "psql", "-Xq", "-v", "ON_ERROR_STOP=1", dsn, input=script)


@contextmanager
def restored(server, script):
    """Yield the owner's connection to a new database that holds the dump, and its DSN."""
    with owned_database(server) as dsn, connect(dsn) as copy:
        run_script(server, as_superuser(server, dsn), script)
        yield copy, dsn
