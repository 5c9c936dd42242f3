"""Scores of rows that are given, and so need not be in the table."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from sqldi.errors import InputError
from sqldi.model.arrays import Doubles
from sqldi.query.deployed import Deployed
from sqldi.query.describing import Rows

# A row's cells by their columns' names, as values that JSON has.
NewRow: TypeAlias = Mapping[str, Any]

_COMMONALITIES = "SELECT * FROM sqldi._row_commonalities($1::oid, VARIADIC $2::text[]::jsonb[])"


def commonalities(model: Deployed, rows: Sequence[NewRow]) -> Doubles:
    """Return NaN for a row that has no score."""
    scores = np.full(len(rows), np.nan)
    given = list(map(json.dumps, model.with_stored_names(rows)))
    for place, score in model.query(_COMMONALITIES, model.relation.oid, given):
        scores[place - 1] = score
    return scores


def vector_of(model: Deployed, row: NewRow) -> Doubles:
    ((vector,),) = _ask(model, "SELECT sqldi.embedding($1::oid, $2::jsonb)::real[]", row)
    if vector is None:
        raise _without_score(model)
    return np.array(vector)


def nearest_keys(model: Deployed, row: NewRow, k: int) -> Rows:
    query = "SELECT neighbor, score FROM sqldi.rows_like($1::oid, $2::jsonb, $3::integer)"
    return _ask(model, query, row, k)


def explanation(model: Deployed, row: NewRow) -> tuple[Rows, float]:
    ((score,),) = _ask(model, "SELECT sqldi.commonality($1::oid, $2::jsonb)", row)
    if score is None:
        raise _without_score(model)
    return _ask(model, "SELECT * FROM sqldi.explain_commonality($1::oid, $2::jsonb)", row), score


def _ask(model: Deployed, query: str, row: NewRow, *params: object) -> Rows:
    return model.query(
        query, model.relation.oid, json.dumps(*model.with_stored_names([row])), *params
    )


def _without_score(model: Deployed) -> InputError:
    names = ", ".join(column.name for column in model.usable_columns if not column.kind.is_key)
    return InputError(
        f"The row has no value that the model of {model.relation.name} can score.",
        f"Give it one in any of {names}.",
    )
