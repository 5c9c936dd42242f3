"""`sqldi models`, `deploy`, `drop`, `export` and `import`.

Each command imports the library itself, so that `sqldi --help` need not load it.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

from sqldi.cli.common import DsnOption, connect, stderr, stdout
from sqldi.cli.run_options import JsonOption, NoDeployOption, TableArgument
from sqldi.cli.tables import plain_table
from sqldi.pg.session import Connection, training_session

if TYPE_CHECKING:
    from sqldi.pg.relation import Relation
    from sqldi.store.versions import ModelVersion

_LAST_VERSION = 2**31 - 1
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
    """List model versions."""
    from sqldi.pg.relation import find_relation
    from sqldi.store.versions import list_versions

    with training_session(connect(dsn).dsn) as connection:
        relation = None if table is None else find_relation(connection, table)
        versions = list_versions(connection, relation)
    if as_json:
        print(json.dumps([asdict(version) for version in versions], default=_as_text, indent=2))
    elif versions:
        stdout.print(plain_table(_HEADERS, [_cells(each) for each in versions], _NUMBERS))
    else:
        stderr.print("There are no models. `sqldi train` makes one.")


def deploy(
    table: TableArgument,
    version: Annotated[
        int, typer.Argument(metavar="VERSION", min=1, max=_LAST_VERSION, help="See `sqldi models`.")
    ],
    dsn: DsnOption = None,
) -> None:
    """Serve another version of a model, newer or older."""
    from sqldi.store.versions import deploy_version

    with _opened(dsn, table) as (connection, relation):
        deploy_version(connection, relation, version)
    stdout.print(f"Deployed version {version} of the model of {relation.name}.")


def drop(
    table: TableArgument,
    version: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=_LAST_VERSION, help="Only this version, which is not deployed."
        ),
    ] = None,
    dsn: DsnOption = None,
) -> None:
    """Drop a table's model, in all its versions. The table stays."""
    from sqldi.store.versions import drop_all_versions, drop_version

    with _opened(dsn, table) as (connection, relation):
        if version is None:
            drop_all_versions(connection, relation)
        else:
            drop_version(connection, relation, version)
    dropped = "every version" if version is None else f"version {version}"
    stdout.print(f"Dropped {dropped} of the model of {relation.name}.")


def export(
    table: TableArgument,
    file: FileArgument,
    version: Annotated[
        int | None, typer.Option(metavar="N", help="Default: the deployed one, else the latest.")
    ] = None,
    dsn: DsnOption = None,
) -> None:
    """Write a model version to a file. The file holds the table's values."""
    from sqldi.store.exporting import export_model

    with _opened(dsn, table) as (connection, relation):
        exported = export_model(connection, relation, file, version)
    stdout.print(f"Wrote version {exported.version} of the model of {relation.name} to {file}.")


def import_(
    table: TableArgument,
    file: FileArgument,
    no_deploy: NoDeployOption = False,
    dsn: DsnOption = None,
) -> None:
    """Make an exported model the next version of a table that has the same columns."""
    from sqldi.store.importing import import_model

    with _opened(dsn, table) as (connection, relation):
        version = import_model(connection, relation, file, deploy=not no_deploy)
    outcome = "It is not deployed" if no_deploy else "It is deployed"
    stdout.print(
        f"Imported {file} as version {version} of the model of {relation.name}. {outcome}."
    )


@contextmanager
def _opened(dsn: str | None, table: str) -> Iterator[tuple[Connection, "Relation"]]:
    from sqldi.pg.relation import find_relation

    with training_session(connect(dsn).dsn) as connection:
        yield connection, find_relation(connection, table)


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
