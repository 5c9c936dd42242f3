"""Questions to a deployed model, the map, and the SQL box."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from sqldi.api import asking, charts, sql_box
from sqldi.api.questions import values_of
from sqldi.api.segments import segments
from sqldi.api.values import Answer
from sqldi.errors import InputError
from sqldi.web import limits
from sqldi.web.context import ColumnName, Count, StrictBody, TableName, TheSession, Where
from sqldi.web.replies import AnswerBody, Form, reply

router = APIRouter(tags=["Questions"])

_Values = Annotated[list[str], Query(alias="value", default_factory=list, max_length=100)]
_Points = Annotated[int, Query(ge=1, le=limits.MAP_POINTS, description="More values are sampled.")]


class Predicting(StrictBody):
    """Give a `key` or a `row`."""

    column: str | None = None
    key: str | None = None
    row: dict[str, Any] | None = None


class Selecting(StrictBody):
    sql: str = Field(min_length=1, max_length=100_000)
    dialect: sql_box.Dialect = "either"


@router.get("/objects/{table:name}/values")
def complete(
    session: TheSession, table: TableName, column: ColumnName = None, text: str = "", k: Count = 10
) -> list[str]:
    """Values that hold the text, for completing what is being typed."""
    return asking.complete(session, table, column, text, k)


@router.get("/objects/{table:name}/ask/{question}", response_model=AnswerBody)
def rank(
    session: TheSession,
    table: TableName,
    question: asking.Ranking,
    values: _Values,
    where: Where,
    column: ColumnName = None,
    among: str | None = None,
    k: Count = 10,
    form: Form = "json",
) -> Response:
    """Repeat `value`: any number for a cluster, three for an analogy, and none for outliers."""
    return reply(asking.rank(session, table, question, values, column, among, where, k), form)


@router.post("/objects/{table:name}/predict", response_model=AnswerBody)
def predict(
    session: TheSession, table: TableName, given: Predicting, form: Form = "json"
) -> Response:
    row = given.row if given.key is None else given.key
    if row is None or None not in (given.key, given.row):
        raise InputError("Give either a key or a row.")
    return reply(asking.predict(session, table, row, given.column), form)


@router.get("/objects/{table:name}/recommend", response_model=AnswerBody)
def recommend(
    session: TheSession,
    table: TableName,
    among: str,
    values: _Values,
    column: ColumnName = None,
    k: Count = 10,
    form: Form = "json",
) -> Response:
    """Items of `among` for a value of `column`. If both are the same, the values are a basket."""
    return reply(asking.recommend(session, table, among, values, column, k), form)


@router.get("/objects/{table:name}/map", response_model=AnswerBody)
def value_map(
    session: TheSession,
    table: TableName,
    values: _Values,
    where: Where,
    column: ColumnName = None,
    points: _Points = 1000,
    form: Form = "json",
) -> Response:
    """A place for each value. Each `value` is added to the sample."""
    with values_of(session, table, column, where) as found:
        places = charts.value_places(found.sampled(points, values))
    count, total = len(places.columns[0]), found.column.tokens
    shown = f"{count:,}" if count == total else f"{count:,} of {total:,}"
    return reply(Answer(f"{shown} values of {found.column.name}", places), form)


@router.get("/objects/{table:name}/segments", response_model=AnswerBody)
def map_segments(
    session: TheSession,
    table: TableName,
    values: _Values,
    where: Where,
    column: ColumnName = None,
    points: _Points = 1000,
    k: Annotated[int, Query(ge=1, le=50)] = 6,
    form: Form = "json",
) -> Response:
    """The map's values in segments, each with what marks it."""
    with values_of(session, table, column, where) as found:
        lines = segments(found.sampled(points, values).giving_reasons(True), k, 1)
    return reply(Answer(f"{k} segments", lines), form)


@router.post("/sql", response_model=AnswerBody)
def select(session: TheSession, given: Selecting, form: Form = "json") -> Response:
    """Run one query, in PostgreSQL's or Db2's syntax. It cannot write."""
    most = limits.ROWS_SHOWN if form == "json" else limits.ROWS_DOWNLOADED
    answer = sql_box.select(session, given.sql, given.dialect, most, must_be_whole=form != "json")
    return reply(answer, form)
