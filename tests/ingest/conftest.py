import itertools

import psycopg
import pytest

from sqldi.ingest.loading import LoadOptions, load
from support.databases import fresh_database

_numbers = itertools.count()


@pytest.fixture(scope="module")
def dsn(server):
    """One database for a file's tests, each of which names its own tables."""
    with fresh_database(server) as created:
        yield created


@pytest.fixture(scope="module")
def db(dsn):
    with psycopg.connect(dsn, autocommit=True, options="-c TimeZone=UTC") as connection:
        yield connection


class Loaded:
    def __init__(self, db, result):
        self.result = result
        self.types = {column.name: column.sql_type for column in result.columns}
        self.notices = "\n".join(result.notices)
        selected = ", ".join(f"{name}::text" for name in self.types)  # Unquoted, on purpose.
        self.rows = db.execute(f"SELECT {selected} FROM {result.table} ORDER BY ctid").fetchall()

    def column(self, name):
        return [row[list(self.types).index(name)] for row in self.rows]


@pytest.fixture
def loaded(dsn, db, tmp_path):
    """Load a file's content, a path or a DataFrame, and read the table back as text."""

    def run(source, table=None, **options):
        if isinstance(source, str | bytes):
            path = tmp_path / "data.csv"
            path.write_bytes(source.encode() if isinstance(source, str) else source)
            source = path
        return Loaded(db, load(dsn, source, table or f"t{next(_numbers)}", LoadOptions(**options)))

    return run
