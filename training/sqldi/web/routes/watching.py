"""How tasks and the server are doing."""

from fastapi import APIRouter, Response

from sqldi.api import performance
from sqldi.api.values import Answer
from sqldi.perf.findings import Diagnosis
from sqldi.web.context import Count, TheSession, TheSite
from sqldi.web.refusals import RefusalError
from sqldi.web.replies import AnswerBody, Form, reply
from sqldi.web.tasks import TaskState

router = APIRouter()


@router.get("/tasks", tags=["Tasks"])
async def list_tasks(site: TheSite) -> list[TaskState]:
    return site.tasks.listed()


@router.get("/tasks/{task_id}", tags=["Tasks"])
async def task_state(site: TheSite, task_id: str) -> TaskState:
    return site.tasks.find(task_id).status


@router.get("/tasks/{task_id}/result", tags=["Tasks"], response_model=AnswerBody)
def task_result(site: TheSite, task_id: str, form: Form = "json") -> Response:
    task = site.tasks.find(task_id)
    if task.status.state != "succeeded":
        raise task.failure or RefusalError(
            409, f"The task is {task.status.state}, and has no result.", "See its state."
        )
    return reply(task.result, form)


@router.post("/tasks/{task_id}/cancel", tags=["Tasks"])
def cancel_task(site: TheSite, task_id: str) -> TaskState:
    task = site.tasks.find(task_id)
    task.cancel()
    return task.status


@router.get("/findings", tags=["Performance"])
def findings(session: TheSession, since: str | None = None, until: str | None = None) -> Diagnosis:
    """What `sqldi report` finds. A time is as in SQL, or as in `2h` for that long ago."""
    return performance.diagnose(session, since, until)


@router.get("/history", tags=["Performance"], response_model=AnswerBody)
def history(
    session: TheSession,
    since: str = "1h",
    until: str | None = None,
    points: Count = 120,
    form: Form = "json",
) -> Response:
    return reply(Answer("History", performance.history(session, since, until, points)), form)
