"""The items that suit some holders or a basket, perhaps of an allowed few."""

from collections.abc import Sequence
from typing import Any

from psycopg import sql

from sqldi.query.deployed import Deployed, TrainedColumn

# With a list of allowed items, all are asked for, so that k of them are left.
_BEST = sql.SQL("""
SELECT item::{type}, score, because, place
FROM {call} WITH ORDINALITY AS found (item, score, because, place)
WHERE $4::text[] IS NULL OR item = ANY ($4) ORDER BY place LIMIT $3::integer
""")
_K = "CASE WHEN $4::text[] IS NULL THEN $3::integer END"
_FOR_BASKET = sql.SQL(f"sqldi.recommend_for($1::oid, $2::text, $5::text[], {_K})")
_FOR_HOLDER = sql.SQL(f"sqldi.recommend($1::oid, $6::text, holder, $2::text, {_K})")
_FOR_HOLDERS = sql.SQL("""
SELECT turn - 1, item, score, because
FROM unnest($5::text[]) WITH ORDINALITY AS asked (holder, turn), LATERAL ({}) AS best
ORDER BY turn, place
""")
_TOKENS = """
SELECT (sqldi._read_value(model, value)).token
FROM sqldi._resolve($1::oid, $2) AS model, unnest($3::text[]) AS value
"""


def for_holders(
    model: Deployed,
    column: TrainedColumn,
    holders: Sequence[str],
    among: TrainedColumn,
    k: int,
    allowed: list[str] | None,
) -> list[tuple[Any, ...]]:
    """Each row begins with its holder's place in the list."""
    query = _FOR_HOLDERS.format(_best(_FOR_HOLDER, among))
    return model.query(query, model.relation.oid, among.name, k, allowed, [*holders], column.name)


def for_basket(
    model: Deployed, items: Sequence[str], among: TrainedColumn, k: int, allowed: list[str] | None
) -> list[tuple[Any, ...]]:
    query = _best(_FOR_BASKET, among)
    return [
        row[:3] for row in model.query(query, model.relation.oid, among.name, k, allowed, [*items])
    ]


def allowed_tokens(
    model: Deployed,
    among: TrainedColumn,
    listed: Sequence[str] | None,
    condition: sql.Composable | None,
) -> list[str] | None:
    """The tokens that are listed and have a row that passes. None means all."""
    answers = []
    if listed is not None:
        answers.append(model.query(_TOKENS, model.relation.oid, among.name, [*listed]))
    if condition is not None:
        rows = model.rows_sql(among, condition)
        answers.append(model.query(sql.SQL("SELECT DISTINCT own.token FROM {}").format(rows)))
    if not answers:
        return None
    return [token for (token,) in set(answers[0]).intersection(answers[-1]) if token is not None]


def _best(call: sql.SQL, among: TrainedColumn) -> sql.Composed:
    return _BEST.format(call=call, type=sql.SQL("text" if among.parts else among.reading_type))
