"""The command tree, and the one place where failures become messages and exit codes."""

import atexit
import gc
import os
import sys
import traceback
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer
from rich.text import Text

from sqldi.cli import answers, server, versions
from sqldi.cli.analyze import analyze
from sqldi.cli.audit import audit
from sqldi.cli.common import stderr, stdout
from sqldi.cli.demo import demo
from sqldi.cli.evaluate import evaluate
from sqldi.cli.install import install, upgrade
from sqldi.cli.load import load
from sqldi.cli.match import match
from sqldi.cli.psql import PASS_ARGUMENTS_THROUGH, psql
from sqldi.cli.report import report
from sqldi.cli.train import erase, refresh, train
from sqldi.cli.translate import translate
from sqldi.cli.ui import ui
from sqldi.cli.worker import worker
from sqldi.errors import SqldiError, file_errors

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(ui)
app.command()(load)
app.command()(analyze)
app.command()(train)
app.command()(refresh)
app.command()(erase)
app.command()(evaluate)
app.command()(answers.similar)
app.command()(answers.outliers)
app.command()(answers.segments)
app.command()(audit)
app.command()(match)
app.command()(versions.models)
app.command()(versions.check)
app.command()(versions.deploy)
app.command()(versions.drop)
app.command()(versions.export)
app.command("import")(versions.import_)
app.command(context_settings=PASS_ARGUMENTS_THROUGH)(psql)
app.command()(install)
app.command()(upgrade)
app.command()(translate)
app.command()(worker)
app.command()(report)
app.add_typer(server.app, name="server")


def _print_version(requested: bool) -> None:
    if requested:
        stdout.print(f"sqldi {version('sqldi')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Learn what the values in a PostgreSQL table mean, and query them by similarity in SQL."""


def main() -> None:
    # By default, a tenth of a training goes into searching the libraries' objects for cycles.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # OpenBLAS's idle threads would spin for 2**26 cycles after each product.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # typer itself ends quietly on Ctrl-C (status 130) and on a closed pipe (status 1).
    try:
        with file_errors():
            app(prog_name="sqldi")
    except SqldiError as error:
        _fail(error.message, error.hint)
    except MemoryError:
        _fail("Out of memory.")
    except Exception:  # noqa: BLE001 - a bug's traceback may quote a value too
        stderr.print(traceback.format_exc(), end="")
        sys.exit(1)


def _fail(message: str, hint: str | None = None) -> NoReturn:
    stderr.print(Text.assemble(("Error: ", "bold red"), message))
    if hint:
        stderr.print(Text.assemble(("Hint: ", "bold"), hint))
    sys.exit(1)
