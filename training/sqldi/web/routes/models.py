"""Making a model, and its versions."""

import secrets
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.background import BackgroundTask

from sqldi.api import jobs, models, objects, tables
from sqldi.api.evaluation import Evaluation
from sqldi.api.values import Answer
from sqldi.engines.analysis import TableProfile
from sqldi.options import TrainRequest
from sqldi.store.versions import ModelVersion
from sqldi.web import work
from sqldi.web.context import StrictBody, TableName, TheSession, TheSite
from sqldi.web.replies import AnswerBody, Form, reply
from sqldi.web.tasks import TaskState

router = APIRouter(tags=["Models"])

_Version = Annotated[int | None, Query(ge=1, lt=2**31, description="Default: the deployed one.")]


class TrainingChoices(StrictBody):
    """The options of `sqldi train`. Those that are left out stay as the model has them."""

    key: list[str] | None = None
    categorical: list[str] = Field(default_factory=list)
    numeric: list[str] = Field(default_factory=list)
    text: list[str] = Field(default_factory=list)
    set: list[str] = Field(default_factory=list)
    ignore: list[str] = Field(default_factory=list)
    predict: list[str] = Field(default_factory=list)
    null_values: list[str] = Field(default_factory=list)
    weights: dict[str, float] = Field(default_factory=dict)
    buckets: dict[str, int] = Field(default_factory=dict)
    follow: bool | None = None
    follow_paths: list[str] = Field(default_factory=list)
    dimensions: int | None = None
    epochs: int | None = None
    memory: str | None = None
    deploy: bool = True
    reset_options: bool = False


@router.get("/objects/{table:name}/profile")
def profile(site: TheSite, session: TheSession, table: TableName) -> TableProfile:
    """Each column's statistics and suggested kind, as `sqldi analyze` gives them."""
    found: TableProfile = site.tasks.run(partial(work.analyze, tables.full_name(session, table)))
    return found


@router.post("/objects/{table:name}/train", status_code=202)
def train(
    site: TheSite, session: TheSession, table: TableName, given: TrainingChoices
) -> TaskState:
    name = tables.find_table(session, table).name
    request = TrainRequest.from_mapping(given.model_dump(exclude_unset=True))
    return site.tasks.start("train", name, partial(work.train, name, request))


@router.post("/objects/{table:name}/refresh", status_code=202)
def refresh(site: TheSite, session: TheSession, table: TableName) -> TaskState:
    name = tables.find_table(session, table).name
    return site.tasks.start("refresh", name, partial(work.refresh, name))


@router.post("/jobs/{job_id}/cancel")
def cancel_job(session: TheSession, job_id: int) -> dict[str, bool]:
    """Stop a training that a worker or a command runs."""
    return {"cancelled": jobs.cancel_job(session, job_id)}


@router.get("/objects/{table:name}/versions")
def list_versions(session: TheSession, table: TableName) -> list[ModelVersion]:
    return models.list_models(session, table)


@router.post("/objects/{table:name}/versions/{version}/deploy")
def deploy(session: TheSession, table: TableName, version: int) -> dict[str, str | int]:
    """Serve this version. To roll back, deploy an older one."""
    return {"table": models.deploy(session, table, version), "version": version}


@router.get("/objects/{table:name}/evaluation")
def evaluate(
    site: TheSite, _session: TheSession, table: TableName, version: _Version = None
) -> Evaluation:
    found: Evaluation = site.tasks.run(partial(work.evaluate, table, version))
    return found


@router.get("/objects/{table:name}/buckets", response_model=AnswerBody)
def buckets(
    session: TheSession, table: TableName, version: _Version = None, form: Form = "json"
) -> Response:
    return reply(Answer("Buckets", objects.buckets(session, table, version)), form)


@router.get("/objects/{table:name}/export", response_class=FileResponse)
def export(
    site: TheSite, session: TheSession, table: TableName, version: _Version = None
) -> Response:
    """The file that `sqldi import` reads. It holds the table's values."""
    path = Path(site.uploads.folder.name, secrets.token_hex(8))
    name, number = models.export_model(session, table, path, version)
    return FileResponse(
        path, filename=f"{name}-{number}.sqldi", background=BackgroundTask(path.unlink)
    )
