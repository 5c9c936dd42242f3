"""What the routes are given, and the parameters that several of them share."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated, TypeAlias
from weakref import WeakSet

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, ConfigDict

from sqldi.api import sql_box
from sqldi.api.session import Session
from sqldi.spelling import spelled
from sqldi.web import limits
from sqldi.web.refusals import WebSpelling
from sqldi.web.tasks import Tasks
from sqldi.web.uploads import Uploads


class Site:
    """What lasts as long as the server."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.tasks = Tasks(session.target.dsn)
        self.uploads = Uploads()
        self.connections = asyncio.Semaphore(limits.CONNECTIONS)
        self.in_use: WeakSet[Session] = WeakSet()

    def close(self) -> None:
        for session in [*self.in_use]:
            session.cancel()
        self.tasks.close()
        self.uploads.folder.cleanup()


class StrictBody(BaseModel):
    # A length also makes pydantic refuse lone surrogates.
    model_config = ConfigDict(extra="forbid", str_max_length=limits.BODY_BYTES)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


TheSite: TypeAlias = Annotated[Site, Depends(_site)]


async def _session(site: TheSite, request: Request) -> AsyncIterator[Session]:
    async with site.connections:
        session = site.session.limited(limits.SECONDS)
        site.in_use.add(session)
        watching = asyncio.create_task(_cancel_when_unwanted(session, request))
        try:
            with spelled(WebSpelling()):
                yield session
        finally:
            watching.cancel()


async def _cancel_when_unwanted(session: Session, request: Request) -> None:
    """A question can have many statements, each of which has the whole time."""
    deadline = time.monotonic() + limits.SECONDS
    while True:
        await asyncio.sleep(0.25)
        if time.monotonic() > deadline or await request.is_disconnected():
            await asyncio.to_thread(session.cancel)


TheSession: TypeAlias = Annotated[Session, Depends(_session)]


def _where(
    session: TheSession,
    where: Annotated[str | None, Query(description="Only the rows that pass this SQL.")] = None,
) -> str | None:
    return sql_box.harmless(session, where)


Where: TypeAlias = Annotated[str | None, Depends(_where)]
TableName: TypeAlias = Annotated[str, Path(description="A table or view, written as in SQL.")]
ColumnName: TypeAlias = Annotated[str | None, Query(description="Default: the key.")]
Count: TypeAlias = Annotated[int, Query(ge=1, le=limits.ROWS_SHOWN)]
Offset: TypeAlias = Annotated[int, Query(ge=0, lt=2**31)]
