"""Telling whether the last part of a key only numbers the rows that share the other parts."""

from collections.abc import Sequence

from psycopg import sql

from sqldi.model.columns import Family
from sqldi.model.naming import is_named_as_counter, names_another_thing
from sqldi.pg.session import fetch_row
from sqldi.source.snapshot import Source

# The key's index gives the first groups without a full scan.
_COUNTS_UP = sql.SQL("""
SELECT 2 * count(*) FILTER (WHERE counts_up) > count(*) FROM (
    SELECT min({last}::numeric) >= 0 AND max({last}::numeric) <= 2 * count(*)
    FROM {relation} GROUP BY {others} LIMIT 1000) AS groups (counts_up)
""")


def is_counter(source: Source, parts: Sequence[str]) -> bool:
    """Tell whether the last part, a whole number, is named as one or mostly runs 1, 2, 3..."""
    *others, last = (source.columns[name] for name in parts)
    if last.facts.is_foreign_key or names_another_thing(parts[-1], source.relation.name):
        return False
    if is_named_as_counter(parts[-1]):
        return True
    groups = [
        sql.SQL("{}::text" if other.facts.family is Family.STRUCTURED else "{}").format(other.cell)
        for other in others
    ]
    query = _COUNTS_UP.format(
        last=last.cell, relation=source.relation.identifier, others=sql.SQL(", ").join(groups)
    )
    return bool(fetch_row(source.connection, query)[0])
