"""Collations under which different texts are equal. Only a server that has ICU can make one."""

import pytest
from psycopg import sql

_LOOSE = "CREATE COLLATION {} (provider = icu, locale = {}, deterministic = false)"


def create_loose_collation(db, name, *, keeps_accents=False, or_strict=False):
    """It ignores case. Without ICU the test is skipped, or with `or_strict` gets a plain one."""
    if db.execute("SELECT FROM pg_collation WHERE collname = 'und-x-icu'").rowcount:
        locale = f"und-u-ks-level{2 if keeps_accents else 1}"
        db.execute(sql.SQL(_LOOSE).format(sql.Identifier(name), locale))
    elif or_strict:
        db.execute(sql.SQL('CREATE COLLATION {} FROM "C"').format(sql.Identifier(name)))
    else:
        pytest.skip("this server has no ICU")
