"""Tables, and the files that become tables."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import Field

from sqldi.api import objects
from sqldi.api.objects import ObjectDetails
from sqldi.ingest.options import LoadOptions
from sqldi.query.objects import ObjectState
from sqldi.web import work
from sqldi.web.context import Count, Offset, StrictBody, TableName, TheSession, TheSite
from sqldi.web.tasks import TaskState

router = APIRouter(tags=["Objects"])

_Small = Annotated[int, Field(lt=2**31)]


class Loading(StrictBody):
    """The options of `sqldi load`. What is left out is worked out from the file."""

    table: str | None = None
    replace: bool = False
    alter: bool = False
    delimiter: str | None = None
    quotes: bool = True
    encoding: str | None = None
    sheet: str | None = None
    header_line: _Small | None = None
    first_line: _Small | None = None
    last_line: _Small | None = None
    decimal_mark: str | None = None
    date_order: str | None = None
    first_year: _Small | None = None
    null_values: list[str] | None = None
    types: dict[str, str] = Field(default_factory=dict)


@router.get("/objects")
def list_objects(
    session: TheSession, search: str = "", k: Count = 200, offset: Offset = 0
) -> list[ObjectState]:
    """The tables and views that this role can reach, those with a model first."""
    return objects.list_objects(session, search, k, offset)


@router.get("/objects/{table:name}")
def describe_object(session: TheSession, table: TableName) -> ObjectDetails:
    return objects.describe_object(session, table)


@router.get("/database")
async def database(site: TheSite) -> dict[str, str]:
    return {"description": site.session.target.description}


@router.post("/files", status_code=201)
async def upload_file(site: TheSite, request: Request, name: str) -> dict[str, str]:
    """The request's body is the file, as from `curl --data-binary @orders.csv`."""
    return {"id": await site.uploads.store(name, request.stream())}


@router.post("/files/{file_id}/load", status_code=202)
def load_file(site: TheSite, _session: TheSession, file_id: str, given: Loading) -> TaskState:
    """If the file is ambiguous, the task fails with a hint that names the option to give."""
    path, options = site.uploads.find(file_id), LoadOptions(**given.model_dump(exclude={"table"}))
    return site.tasks.start("load", path.name, partial(work.load, path, given.table, options))
