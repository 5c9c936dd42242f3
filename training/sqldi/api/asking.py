"""Whole answers: a headline, the lines with their reasons, and the SQL that gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

from sqldi.api.predictions import explain_prediction
from sqldi.api.questions import ROWS_FOR_REASONS, Values, deployed_model, values_of
from sqldi.api.reasons import percent, short
from sqldi.api.recommendations import offer_of
from sqldi.api.session import Session
from sqldi.api.values import Answer, Table
from sqldi.errors import InputError
from sqldi.query.describing import matching_values
from sqldi.query.predictions import rows_json
from sqldi.query.statements import formatted, ranking_statement

Ranking: TypeAlias = Literal["similar", "dissimilar", "cluster", "analogy", "outliers"]

# How many values each takes, and its headline.
_RANKINGS = {
    "similar": (1, "Most like {0}"),
    "dissimilar": (1, "Least like {0}"),
    "cluster": (None, "Closest to {all}"),
    "analogy": (3, "{0} is to {1} as {2} is to …"),
    "outliers": (0, "The least typical"),
}


def rank(
    session: Session,
    table: str,
    question: Ranking,
    given: Sequence[str],
    column: str | None,
    among: str | None,
    where: str | None,
    k: int,
) -> Answer:
    """`among` is the column of the answers, and of an analogy's second value."""
    count, headline = _RANKINGS[question]
    if count not in (None, len(given)):
        raise InputError(
            f"The question {question} takes {count} value{'s' * (count != 1)}, not {len(given)}.",
            "For an analogy, give a, b and c of: a is to b as c is to what?"
            if count == 3
            else None,
        )
    if among is not None and question in ("cluster", "outliers"):
        raise InputError(f"The question {question} is about one column.", "Leave out among.")
    with values_of(session, table, column, where) as values:
        model, notes = values.model, []
        if not values.may_explain:
            notes.append("There are no reasons, because you may not read all of the rows.")
        most_rows = max(ROWS_FOR_REASONS // max(k, 10), 100)
        quick = replace(values, with_reasons=values.may_explain, most_rows=most_rows)
        lines = _ranked(quick, question, given, among, k)
        if values.may_explain and (among or values.column.rows > values.column.tokens):
            notes.append(f"For a value with many rows, reasons rest on about {most_rows} of them.")
        ranked = values.column if among is None else model.column(among)
        query = ranking_statement(
            model, question, values.column, ranked, given, values.condition, k
        )
        if ranked.kind.has_buckets:
            notes.append("The answer lists buckets, and its SQL the numbers in them.")
    shown = list(map(short, given))
    return Answer(headline.format(*shown, all=", ".join(shown)), lines, query, notes)


def _ranked(
    values: Values, question: Ranking, given: Sequence[str], among: str | None, k: int
) -> Table:
    match question:
        case "similar":
            return values.most_similar(given[0], k, among)
        case "dissimilar":
            return values.least_similar(given[0], k, among)
        case "cluster":
            return values.cluster(given, k)
        case "analogy":
            return values.analogy(given[0], given[1], given[2], k, among)
        case "outliers":
            return values.outliers(k)


def predict(
    session: Session, table: str, row: str | Mapping[str, object], column: str | None
) -> Answer:
    """Predict a cell of the row that a key names, or of one that is given."""
    found = explain_prediction(session, table, row, column, None)
    with deployed_model(session, table) as model:
        arguments = (model.relation.name, *rows_json(model, [row]), found.column)
        query = formatted(
            model,
            "SELECT * FROM sqldi.explain_prediction(%L,\n    %L::jsonb,\n    %L);",
            *arguments,
        )
    if found.value is None or found.probability is None:
        return Answer(f"{found.column} had no values to learn from", found.parts, query)
    chance = percent(found.probability)
    headline = f"{found.column} is likely {short(found.value)}, with a chance of {chance}"
    note = "A contribution is in log odds, and speaks against the prediction where it is negative."
    return Answer(headline, found.parts, query, [note])


def recommend(
    session: Session,
    table: str,
    among: str,
    given: Sequence[str],
    column: str | None,
    k: int,
) -> Answer:
    """Recommend to one value of `column`, or, where that is `among`, to a basket of its items."""
    with offer_of(session, table, among) as offer:
        model, items = offer.model, offer.among
        holders = model.any_column(column)
        if holders == items:
            lines = offer.recommend_for(given, k)
            call = f"recommend_for(%L, %L, ARRAY[{', '.join(['%L'] * len(given))}]::text[], {k})"
            arguments = [items.name, *given]
        elif len(given) == 1:
            found = offer.recommend(given, holders.name, k)
            lines = Table(found.names[1:], found.columns[1:])
            call, arguments = f"recommend(%L, %L, %L, %L, {k})", [holders.name, *given, items.name]
        else:
            raise InputError(f"Name one value of {holders.name}.", "Only a basket has several.")
        query = formatted(model, f"SELECT * FROM sqldi.{call};", model.relation.name, *arguments)
    return Answer(f"Recommended for {', '.join(map(short, given))}", lines, query)


def complete(session: Session, table: str, column: str | None, text: str, k: int) -> list[str]:
    """Return values of the column that hold the text, whatever their case."""
    with deployed_model(session, table) as model:
        return matching_values(model, model.any_column(column), text, k)
