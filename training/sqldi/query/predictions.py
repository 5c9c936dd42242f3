"""Predictions of a column, their reasons, and the cells that they speak against."""

import json
from collections.abc import Sequence
from typing import Any

from psycopg import sql

from sqldi.errors import InputError
from sqldi.model.columns import Family
from sqldi.pg.relation import describe_columns
from sqldi.query.deployed import Deployed
from sqldi.query.describing import Rows
from sqldi.query.new_rows import NewRow
from sqldi.query.ranking import look_up

_PREDICTIONS = sql.SQL("""
SELECT place, {}, probability, surprise
FROM sqldi._predictions($1::oid, $2::text, VARIADIC $3::text[]::jsonb[]) AS p (place, value)
""")
# The labels that no trained row has share the outcome 0.
_PROBABILITIES = """
WITH asked AS MATERIALIZED (
    SELECT p, coalesce(named.outcome, CASE WHEN named.token IS NOT NULL THEN 0 END) AS wanted
    FROM sqldi._predictor_of($1::oid, $2::text) AS p,
         unnest(sqldi._coded_rows(p, jsonb_build_object($2::text, $3::text))) AS named)
SELECT (one).place,
       coalesce(chances[array_position(outcomes, wanted)], (asked.p).shares[wanted] * unlisted)
       / CASE wanted WHEN 0 THEN (asked.p).outcome_rows[0] + 1 ELSE 1 END
FROM asked, sqldi._chances(p, sqldi._coded_rows(p, VARIADIC $4::text[]::jsonb[]))
"""
_REASONS = "SELECT * FROM sqldi.explain_prediction($1::oid, $2::jsonb, $3::text, $4::text)"
_SUSPECTS = "SELECT * FROM sqldi._suspect_cells($1::oid, $2::integer, $3::text[], $4::text)"


def rows_json(model: Deployed, given: Sequence[str | NewRow]) -> list[str]:
    """A text is a key, and stands for its row in the table."""
    rows = iter(model.with_stored_names([each for each in given if not isinstance(each, str)]))
    return [_row_of(model, e) if isinstance(e, str) else json.dumps(next(rows)) for e in given]


def _row_of(model: Deployed, given: str) -> str:
    if not any(column.kind.is_key for column in model.columns.values()):
        raise InputError(
            f"The model of {model.relation.name} has no key, so {given!r} names no row.",
            "Give the row itself.",
        )
    key = model.column(None)
    # A cell that the caller may not read must be refused, and not pass for NULL.
    names = [sql.Identifier(n) for column in model.usable_columns for n in column.source_names]
    check = sql.SQL("SELECT {} FROM {} LIMIT 0")
    model.query(check.format(sql.SQL(", ").join(names), model.relation.identifier))
    query = sql.SQL("SELECT to_jsonb(source.*)::text FROM {} LIMIT 2")
    tokens = look_up(model, key, [given])[0].tokens
    found = model.query(query.format(model.rows_sql(key, None, only_listed=True)), list(tokens))
    if len(found) != 1:
        raise InputError(
            f"{model.relation.name} has {'several rows' if found else 'no row'} for {given!r}.",
            "Give the row itself.",
        )
    return str(found[0][0])


def predictions(
    model: Deployed, column: str, rows: Sequence[str], *, as_text: bool = False
) -> Rows:
    """Return each row's predicted value, its probability, and the surprise of its own cell."""
    query = _PREDICTIONS.format(sql.SQL("value") if as_text else _typed(model, column))
    found: list[tuple[Any, ...]] = [(None, None, None)] * len(rows)
    for place, *cells in model.query(query, model.relation.oid, column, list(rows)):
        found[place - 1] = tuple(cells)
    return found


def probabilities(
    model: Deployed, column: str, value: str, rows: Sequence[str]
) -> list[float | None]:
    found = dict(model.query(_PROBABILITIES, model.relation.oid, column, value, list(rows)))
    return [found.get(place) for place in range(1, len(rows) + 1)]


def reasons(model: Deployed, column: str, row: str, value: str | None) -> Rows:
    return model.query(_REASONS, model.relation.oid, row, column, value)


def suspect_cells(
    model: Deployed, k: int, columns: list[str] | None, condition: str | None
) -> Rows:
    return model.query(_SUSPECTS, model.relation.oid, k, columns, condition)


def _typed(model: Deployed, column: str) -> sql.SQL:
    """Write `value` in the column's type, if Python has one for it."""
    source = describe_columns(model.connection, model.relation).get(column)
    if source is None or source.has_junior_type or source.facts.family is Family.STRUCTURED:
        return sql.SQL("value")
    return sql.SQL(f"value::{model.column(column).type_name}")
