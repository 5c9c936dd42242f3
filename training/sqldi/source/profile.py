"""Counts over a whole table, for what a sample of its rows cannot tell."""

from collections.abc import Mapping

from psycopg import sql

from sqldi.pg.session import fetch_row
from sqldi.source.snapshot import Source

_DISTINCT = sql.SQL("""
count(DISTINCT {text}) FILTER (WHERE pg_catalog.hashtext({text}) % {stride} = 0)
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
    counts = [
        _DISTINCT.format(
            text=sql.SQL('({}::text COLLATE "C")').format(source.columns[name].cell), stride=stride
        )
        for name, stride in strides.items()
    ]
    query = sql.SQL("SELECT {} FROM {}").format(
        sql.SQL(", ").join(counts), source.relation.identifier
    )
    found = fetch_row(source.connection, query)
    return {name: count * strides[name] for name, count in zip(strides, found, strict=True)}
