"""Workloads for the views of time, memory, I/O and locks."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from psycopg import sql
from psycopg.conninfo import make_conninfo

from support.editions import connect
from support.perf import flush_statistics, rows_of
from support.waiting import wait_for

THIS_DATABASE = "SELECT * FROM database_accounting WHERE datname = current_database()"


def snapshot(db, *others):
    """A snapshot that includes all that these sessions have done."""
    flush_statistics(db, *others)
    db.execute("SELECT take_snapshot()")


def only_row(db, query, parameters=None):
    (row,) = rows_of(db, query, parameters)
    return row


def statement_row(db, view, fragment):
    """The row of this database's one statement that holds the text."""
    query = f"SELECT * FROM {view} WHERE datname = current_database() AND strpos(query, %s) > 0"
    return only_row(db, query, [fragment])


def findings_of(db, source):
    return rows_of(db, "SELECT * FROM findings WHERE source = %s", [source])


def finding_about(db, subject):
    return only_row(db, "SELECT * FROM findings WHERE subject = %s", [subject])


def obey(db, finding):
    """Run the command as psql would: each statement in a transaction of its own."""
    for statement in finding.command.partition(" -- ")[0].split("; "):
        db.execute(statement)
    flush_statistics(db)


def change_setting(db, name, value):
    db.execute("SELECT sqldi_perf.set(%s, %s)", [name, value])


@contextmanager
def server_setting(db, name, value):
    """Change a setting that only the server's configuration can."""
    change = sql.SQL("ALTER SYSTEM SET {} = {}").format(sql.Identifier(name), value)
    db.execute(change)
    try:
        db.execute("SELECT pg_reload_conf()")
        wait_for(db, "current_setting(%s) = %s", [name, value])
        yield
    finally:
        db.execute(sql.SQL("ALTER SYSTEM RESET {}").format(sql.Identifier(name)))
        db.execute("SELECT pg_reload_conf()")


class Sessions:
    """Sessions whose statements may block. Leaving the context ends them all."""

    def __init__(self, db, dsn, stack):
        self._db, self._dsn, self._stack = db, dsn, stack
        self._pool = stack.enter_context(ThreadPoolExecutor())

    def open(self, *statements, **options):
        session = self._stack.enter_context(closing(connect(make_conninfo(self._dsn, **options))))
        for statement in statements:
            session.execute(statement)
        return session

    def start(self, session, statement, event_type="Lock"):
        """Return the statement's future, once the session waits."""
        pid = session.info.backend_pid
        future = self._pool.submit(session.execute, statement)
        self._stack.callback(self._db.execute, "SELECT pg_cancel_backend(%s)", [pid])
        waiting = "(SELECT wait_event_type = %s FROM pg_stat_activity WHERE pid = %s)"
        wait_for(self._db, waiting, [event_type, pid])
        return future


@contextmanager
def sessions_of(db, dsn):
    with ExitStack() as stack:
        yield Sessions(db, dsn, stack)
