"""Suspect cells, and matches with the decisions on them."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from sqldi.api import audit, matching, sql_box, tables
from sqldi.api.table_files import as_records
from sqldi.engines.matching.request import MatchRequest
from sqldi.web import limits, work
from sqldi.web.context import Offset, StrictBody, TableName, TheSession, TheSite
from sqldi.web.tasks import TaskState

router = APIRouter(tags=["Cleaning"])


class Auditing(StrictBody):
    columns: list[str] | None = None
    where: str | None = None
    k: int = Field(100, ge=1, le=limits.ROWS_SHOWN)


class Matching(StrictBody):
    """The options of `sqldi match`."""

    table: str
    into: str
    other: str | None = None
    column: str | None = None
    columns: list[str] | None = None
    min_probability: float = MatchRequest.min_probability
    one_to_one: bool = False


class Deciding(StrictBody):
    """`same` is null to take a decision back."""

    source: str
    key: str
    other_source: str
    other_key: str
    same: bool | None


@router.post("/objects/{table:name}/audit", status_code=202)
def find_suspect_cells(
    site: TheSite, session: TheSession, table: TableName, given: Auditing
) -> TaskState:
    """If the model does not predict the columns, a version that does is trained and deployed."""
    where = sql_box.harmless(session, given.where)
    plan = audit.plan_audit(session, table, given.k, given.columns, where)
    name = tables.find_table(session, table).name
    return site.tasks.start("audit", name, partial(work.suspect_cells, plan))


@router.get("/matches")
def list_matches(session: TheSession) -> list[dict[str, str]]:
    return as_records(matching.results(session))


@router.post("/matches", status_code=202)
def match(site: TheSite, session: TheSession, given: Matching) -> TaskState:
    request = MatchRequest(**given.model_dump())
    request.check()
    name = tables.find_table(session, given.table).name
    return site.tasks.start("match", name, partial(work.match, request))


@router.get("/matches/{result:name}/pairs")
def list_pairs(
    session: TheSession,
    result: str,
    show: matching.Showing = "doubtful",
    k: Annotated[int, Query(ge=1, le=100)] = 10,
    offset: Offset = 0,
) -> list[matching.Pair]:
    """The open pairs, the most doubtful or the likeliest first; or those that are decided."""
    return matching.pairs(session, result, show, k, offset)


@router.put("/matches/{result:name}/decisions", status_code=204)
def decide(session: TheSession, result: str, given: Deciding) -> None:
    """The next match into this result obeys the decision, and learns from it."""
    ends = [given.source, given.key, given.other_source, given.other_key]
    matching.decide(session, result, ends, given.same)
