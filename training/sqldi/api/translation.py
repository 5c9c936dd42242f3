"""Translating a script that was written for Db2."""

from sqldi.db2.translation import read_script, translate


def translate_script(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """Return the script for PostgreSQL, and notices about how its bytes were read."""
    notices: list[str] = []
    return translate(read_script(data, encoding, notices)), notices
