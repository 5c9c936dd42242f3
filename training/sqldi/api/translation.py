"""Translating a script that was written for Db2."""

from sqldi.api.session import Session
from sqldi.api.target import has_target
from sqldi.db2.catalog import Catalog
from sqldi.db2.translation import read_script, translate
from sqldi.errors import SqldiError


def translate_script(data: bytes, encoding: str | None, dsn: str | None) -> tuple[str, list[str]]:
    """Return the script for PostgreSQL, and notices. Only a database in `dsn` must answer."""
    notices: list[str] = []
    script = read_script(data, encoding, notices)
    try:
        session = Session(dsn) if has_target(dsn) else None
    except SqldiError as error:
        if dsn:
            raise
        notices.append(f"Names and types were not looked up. {error.message}")
        session = None
    if session is None:
        return translate(script, Catalog(None, notices)), notices
    with session.connection() as connection:
        return translate(script, Catalog(connection, notices)), notices
