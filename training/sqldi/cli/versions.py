"""`sqldi models`, `check`, `deploy`, `drop`, `export` and `import`."""

import json
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

from sqldi.api.values import LARGEST_INTEGER
from sqldi.cli.common import (
    DsnOption,
    JsonOption,
    NoDeployOption,
    TableArgument,
    connect,
    stderr,
    stdout,
)
from sqldi.cli.tables import plain_table
from sqldi.printable import printable_line

if TYPE_CHECKING:
    from sqldi.store.health import Health
    from sqldi.store.versions import ModelVersion

_HEADERS = ("table", "version", "deployed", "trained", "refresh of", "rows", "vectors", "size")
_NUMBERS = ("version", "refresh of", "rows", "vectors", "size")

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A model file.")]


def models(
    table: Annotated[
        str | None, typer.Argument(metavar="[TABLE]", help="Default: all that you may use.")
    ] = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """List model versions, and any problem with a model."""
    from sqldi.api import models

    session = connect(dsn)
    versions = models.list_models(session, table)
    found = models.check(session, [] if table is None else [table]) if versions or not table else []
    if as_json:
        health = {each.table: asdict(each) for each in found}
        listed = [
            asdict(v) | {"health": health.get(v.table) if v.deployed else None} for v in versions
        ]
        print(json.dumps(listed, default=_as_text, indent=2))
        return
    if versions:
        stdout.print(plain_table(_HEADERS, [_cells(each) for each in versions], _NUMBERS))
    else:
        stderr.print("There are no models. `sqldi train` makes one.")
    for problem in (each for each in found if not each.is_ok):
        stdout.print(_described(problem))


def check(
    tables: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TABLE]...", help="Default: all that you may use."),
    ] = None,
    max_changed: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="The share of changed rows past which a model is stale. Default: that of its "
            "automatic refresh, else 0.1.",
        ),
    ] = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """Exit with 1 if a model is broken, stale or missing, or its last job failed."""
    from sqldi.api import models

    found = models.check(connect(dsn), tables or [], max_changed)
    if as_json:
        print(json.dumps(list(map(asdict, found)), indent=2))
    else:
        for line in map(_described, found) if found else ["There are no models."]:
            stdout.print(line)
    if not all(each.is_ok for each in found):
        raise typer.Exit(1)


def deploy(
    table: TableArgument,
    version: Annotated[
        int,
        typer.Argument(metavar="VERSION", min=1, max=LARGEST_INTEGER, help="See `sqldi models`."),
    ],
    dsn: DsnOption = None,
) -> None:
    """Serve another version of a model, newer or older."""
    from sqldi.api import models

    name = models.deploy(connect(dsn), table, version)
    stdout.print(f"Deployed version {version} of the model of {name}.")


def drop(
    table: TableArgument,
    version: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=LARGEST_INTEGER,
            help="Only this version, which is not deployed.",
        ),
    ] = None,
    dsn: DsnOption = None,
) -> None:
    """Drop a table's model, in all its versions. The table stays."""
    from sqldi.api import models

    name = models.drop(connect(dsn), table, version)
    dropped = "every version" if version is None else f"version {version}"
    stdout.print(f"Dropped {dropped} of the model of {name}.")


def export(
    table: TableArgument,
    file: FileArgument,
    version: Annotated[
        int | None, typer.Option(metavar="N", help="Default: the deployed one, else the latest.")
    ] = None,
    dsn: DsnOption = None,
) -> None:
    """Write a model version to a file. The file holds the table's values."""
    from sqldi.api.models import export_model

    name, written = export_model(connect(dsn), table, file, version)
    stdout.print(f"Wrote version {written} of the model of {name} to {file}.")


def import_(
    table: TableArgument,
    file: FileArgument,
    no_deploy: NoDeployOption = False,
    dsn: DsnOption = None,
) -> None:
    """Make an exported model the next version of a table that has the same columns."""
    from sqldi.api.models import import_model

    name, version = import_model(connect(dsn), table, file, deploy=not no_deploy)
    outcome = "It is not deployed" if no_deploy else "It is deployed"
    stdout.print(f"Imported {file} as version {version} of the model of {name}. {outcome}.")


def _described(health: "Health") -> str:
    if not health.is_ok:
        problem = printable_line(f"{health.table}: {health.status}, {health.problem}")
        return f"{problem}\n  {health.remedy}"
    if health.changed_share is None:
        return f"{health.table}: ok, but its changes cannot be counted"
    return f"{health.table}: ok"


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _cells(model: "ModelVersion") -> list[str]:
    return [
        model.table,
        str(model.version),
        "yes" if model.deployed else "",
        f"{model.trained_at.astimezone():%Y-%m-%d %H:%M}",
        str(model.refreshed_from or ""),
        f"{model.source_rows:,}",
        "" if model.tokens is None else f"{model.tokens:,}",
        "" if model.size_bytes is None else decimal(model.size_bytes),
    ]
