"""The application, and serving it."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from sqldi.api.session import Session
from sqldi.errors import InputError, SqldiError
from sqldi.web.context import Site
from sqldi.web.guard import Guard, Tokens
from sqldi.web.refusals import refuse
from sqldi.web.routes import cleaning, models, objects, questions, watching

_USUAL_PORT = 8713
_STATIC = Path(__file__).parent / "static"
_ABOUT = """Send the token that `sqldi ui` printed as `Authorization: Bearer TOKEN`.
A failure has a `message` and a `hint`. Long work answers 202 with a task to follow."""


def create_app(site: Site) -> FastAPI:
    app = FastAPIOffline(
        title="sqldi",
        version=version("sqldi"),
        description=_ABOUT,
        redoc_url=None,
        lifespan=_lifespan,
    )
    app.state.site = site
    for routes in (objects, models, questions, cleaning, watching):
        app.include_router(routes.router, prefix="/api")
    for failure in (SqldiError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(failure, refuse)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_route("/", lambda _: FileResponse(_STATIC / "index.html"), include_in_schema=False)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    try:
        yield
    finally:
        app.state.site.close()


def serve(
    session: Session, host: str, port: int | None, announce: Callable[[str], None], *, browse: bool
) -> None:
    """Run until interrupted. Without a port, take the usual one, or else any that is free."""
    tokens = Tokens()
    with _listen(host, port) as listener:
        port = listener.getsockname()[1]
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        address = f"http://{f'[{name}]' if ':' in name else name}:{port}/?token="
        app = Guard(create_app(Site(session)), tokens, host, port)
        # An access log would hold the token, and users' values.
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        announce(address + tokens.lasting)
        if browse:
            tokens.for_one_use = secrets.token_urlsafe(32)
            first = address + tokens.for_one_use
            threading.Thread(target=webbrowser.open, args=[first], daemon=True).start()
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, _USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}.",
            "Choose another --host or --port.",
        ) from None
