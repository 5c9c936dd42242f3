"""Predicting a column of rows that are given, or that their keys name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from sqldi.api.evaluation import predicted_column
from sqldi.api.questions import Given, deployed_model
from sqldi.api.session import Session
from sqldi.api.values import Table
from sqldi.query import predictions
from sqldi.query.deployed import Deployed

_REASON_FIELDS = ("source_column", "source_value", "contribution", "rows", "agreeing_rows")


@dataclass(frozen=True)
class Reasons:
    column: str
    # The value that is explained, as text, and its chance.
    value: str | None
    probability: float | None
    parts: Table


def predict(
    session: Session, table: str, rows: Sequence[Given], column: str | None, value: str | None
) -> Table:
    """`probability` is that of `value`, or without one that of the prediction."""
    with _predicting(session, table, rows, column) as (model, name, given):
        found = Table.of_rows(("", "own", "surprise"), predictions.predictions(model, name, given))
        chances = (
            found["own"] if value is None else predictions.probabilities(model, name, value, given)
        )
    figures = [np.array(each, float) for each in (chances, found["surprise"])]
    return Table(("predicted", "probability", "surprise"), [found.columns[0], *figures])


def explain_prediction(
    session: Session, table: str, row: Given, column: str | None, value: str | None
) -> Reasons:
    """Give the reasons for and against `value`, or without one the prediction."""
    with _predicting(session, table, [row], column) as (model, name, given):
        parts = Table.of_rows(_REASON_FIELDS, predictions.reasons(model, name, given[0], value))
        if value is None:
            ((value, probability, _),) = predictions.predictions(model, name, given, as_text=True)
        else:
            (probability,) = predictions.probabilities(model, name, value, given)
    return Reasons(name, value, probability, parts)


@contextmanager
def _predicting(
    session: Session, table: str, rows: Sequence[Given], column: str | None
) -> Iterator[tuple[Deployed, str, list[str]]]:
    name = predicted_column(session, table, None).column if column is None else column
    with deployed_model(session, table) as model:
        yield model, model.column(name).name, predictions.rows_json(model, rows)
