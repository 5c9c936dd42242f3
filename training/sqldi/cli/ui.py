"""`sqldi ui`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from sqldi.api.session import Session
from sqldi.cli.common import DsnOption, report_progress, stderr, stdout
from sqldi.errors import SqldiError


def ui(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. The traffic is not encrypted.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=65535, help="Default: 8713, or a free one."),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    dsn: DsnOption = None,
) -> None:
    """Serve the web interface and the REST API, until Ctrl-C."""
    if not all(map(find_spec, ("fastapi", "fastapi_offline", "uvicorn"))):
        raise SqldiError(
            "The web interface needs the extra ui, which is not installed.",
            "Install sqldi again with it, as in: pip install '.[ui]'",
        )
    from sqldi.web.refusals import WebSpelling
    from sqldi.web.server import serve

    session = Session(dsn, report_progress, spelling=WebSpelling())
    stderr.print(f"Connected to {session.target.description}", style="dim")
    stderr.print("Open this address. Whoever has it acts as your database role. Ctrl-C stops it.")
    serve(session, host, port, stdout.print, browse=not no_browser)
