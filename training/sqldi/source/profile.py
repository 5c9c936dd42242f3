"""Counts over a whole table, for what a sample of its rows cannot tell."""

from collections.abc import Mapping

from psycopg import sql

from sqldi.pg.session import fetch_row
from sqldi.source.snapshot import Source

# count(DISTINCT) would sort all rows, where this can hash them.
_DISTINCT = sql.SQL("""
SELECT place, count(*) FROM (
    SELECT DISTINCT cell.place, cell.value
    FROM {table} AS source, LATERAL (VALUES {cells}) AS cell (place, value, stride)
    WHERE pg_catalog.hashtext(cell.value) % cell.stride = 0) AS counted
GROUP BY 1
""")


def count_rows(source: Source) -> int:
    if source.relation.is_stored:
        return source.expected_rows
    query = sql.SQL("SELECT count(*) FROM {}").format(source.relation.identifier)
    return int(fetch_row(source.connection, query)[0])


def estimate_distinct(source: Source, strides: Mapping[str, int]) -> dict[str, int]:
    """Count one in so many of each column's values. Unlike a sample of rows, that is unbiased."""
    if not strides:
        return {}
    cells = [
        sql.SQL('({}, {}::text COLLATE "C", {})').format(place, source.columns[name].cell, stride)
        for place, (name, stride) in enumerate(strides.items())
    ]
    query = _DISTINCT.format(table=source.relation.identifier, cells=sql.SQL(", ").join(cells))
    found: dict[int, int] = dict(source.connection.execute(query).fetchall())
    return {name: found.get(place, 0) * strides[name] for place, name in enumerate(strides)}
