"""Going through a result's pairs, and storing what a person decides about them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from psycopg import sql

from sqldi.engines.matching.result import MARK, ResultTable, key_note
from sqldi.errors import InputError
from sqldi.pg.relation import SourceColumn, composite_column, describe_columns, find_relation
from sqldi.pg.session import Connection, raw_query
from sqldi.source.records import key_sql

Showing: TypeAlias = Literal["doubtful", "likeliest", "decided"]
Cells: TypeAlias = dict[str, str | None]

_LONGEST_CELL = 300

_RESULTS = """
SELECT c.oid::regclass::text, ltrim(substr(description, length(%(mark)s) + 1))
FROM pg_description
JOIN pg_class c ON (classoid, objoid, objsubid) = ('pg_class'::regclass, c.oid, 0)
WHERE starts_with(description, %(mark)s) AND pg_get_userbyid(relowner) = current_user ORDER BY 1
"""
# Two rows that are each other's best make one pair. Less than one chance in twenty makes none.
_PAIRS = sql.SQL("""
WITH lines AS (
    SELECT ARRAY[source, {key}] AS one, ARRAY[best_source, {best_match}] AS other,
           probability, reason
    FROM {result} WHERE best_match IS NOT NULL AND probability >= 0.05
), found AS (
    SELECT least(one, other) || greatest(one, other) AS ends, max(probability) AS probability,
           min(reason) AS reason
    FROM lines GROUP BY 1
), decided AS (
    SELECT least(one, other) || greatest(one, other) AS ends, bool_and(same) AS same
    FROM (SELECT ARRAY[source, {decided_key}], ARRAY[other_source, {other_key}], same
          FROM {decisions}) AS given (one, other, same)
    GROUP BY 1
)
SELECT ends, probability, reason, same FROM found FULL JOIN decided USING (ends)
WHERE (same IS NOT NULL) = ($1 = 'decided') AND array_position(ends, NULL) IS NULL
ORDER BY CASE $1 WHEN 'doubtful' THEN abs(probability - 0.5) ELSE -probability END, ends
LIMIT $2 OFFSET $3
""")
_FORGET = sql.SQL("""
DELETE FROM {} WHERE (source, key, other_source, other_key) IN (($1, $2, $3, $4), ($3, $4, $1, $2))
""")
_DECIDE = sql.SQL(
    "INSERT INTO {} (source, key, other_source, other_key, same) VALUES ($1, $2, $3, $4, $5)"
)


@dataclass(frozen=True)
class Pair:
    source: str
    key: str
    other_source: str
    other_key: str
    probability: float | None
    reason: str | None
    same: bool | None
    # None where spellings were matched, or the row has gone.
    cells: Cells | None
    other_cells: Cells | None


def list_results(connection: Connection) -> list[tuple[str, str]]:
    return connection.execute(_RESULTS, {"mark": MARK}).fetchall()


class Review:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._relation = find_relation(connection, name)
        notes = dict(list_results(connection))
        if self._relation.name not in notes:
            raise InputError(f"{name} is not the result of a match of yours.", "Run a match first.")
        self._notes = notes[self._relation.name]
        self._result, self._decisions = ResultTable(connection, self._relation.name, []).identifiers

    def pairs(self, show: Showing, k: int, offset: int) -> list[Pair]:
        decisions = find_relation(self._connection, self._decisions.as_string())
        own, decided = (describe_columns(self._connection, r) for r in (self._relation, decisions))
        query = _PAIRS.format(
            result=self._result,
            decisions=self._decisions,
            key=key_sql(own["key"]),
            best_match=key_sql(own["best_match"]),
            decided_key=key_sql(decided["key"]),
            other_key=key_sql(decided["other_key"]),
        )
        found = raw_query(self._connection, query, show, k, offset)
        ends = {tuple(row[0][start : start + 2]) for row in found for start in (0, 2)}
        cells = {
            source: self._cells(source, [key for each, key in ends if each == source])
            for source in {source for source, _ in ends}
        }
        return [
            Pair(a, key, b, other, chance, reason, same, cells[a].get(key), cells[b].get(other))
            for (a, key, b, other), chance, reason, same in found
        ]

    def decide(self, ends: Sequence[str], same: bool | None) -> None:
        raw_query(self._connection, _FORGET.format(self._decisions), *ends)
        if same is not None:
            raw_query(self._connection, _DECIDE.format(self._decisions), *ends, same)

    def _cells(self, source: str, keys: Collection[str]) -> dict[str, Cells]:
        if key_note(source, "")[:-1] not in self._notes:
            return {}
        relation = find_relation(self._connection, source)
        columns = describe_columns(self._connection, relation)
        if (key := self._key(source, columns)) is None:
            return {}
        texts = [
            sql.SQL("left({}::text, {})").format(c.cell, _LONGEST_CELL) for c in columns.values()
        ]
        query = sql.SQL("SELECT {0}, {1} FROM {2} WHERE {0} = ANY ($1::text[])").format(
            key_sql(key), sql.SQL(", ").join(texts), relation.identifier
        )
        rows = raw_query(self._connection, query, list(keys))
        return {found: dict(zip(columns, cells, strict=True)) for found, *cells in rows}

    def _key(self, source: str, columns: dict[str, SourceColumn]) -> SourceColumn | None:
        for name, column in columns.items():
            if key_note(source, name) in self._notes:
                return column
        listed = self._notes.partition(key_note(source, "(")[:-1])[2].partition(").")[0]
        if columns.keys() >= set(parts := listed.split(", ")):
            return composite_column([columns[name] for name in parts])
        return None
