"""`sqldi train`: learn a model of a table or view."""

import json
from collections.abc import Collection
from dataclasses import asdict
from typing import Annotated

import typer

from sqldi.cli.common import DsnOption, connect, stdout
from sqldi.errors import InputError
from sqldi.options import TrainOptions

_DEFAULTS = TrainOptions()


def _columns_option(help_text: str, metavar: str = "A,B") -> object:
    return typer.Option(
        metavar=metavar, help=help_text, show_default=False, rich_help_panel="Column kinds"
    )


def train(
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="A table or view, written as in SQL.")
    ],
    key: Annotated[
        list[str] | None, _columns_option("The column that names a row or an entity.", "COL")
    ] = None,
    categorical: Annotated[
        list[str] | None, _columns_option("Columns whose values are labels or codes.")
    ] = None,
    numeric: Annotated[
        list[str] | None, _columns_option("Numbers, dates and times, to be grouped into ranges.")
    ] = None,
    ignore: Annotated[list[str] | None, _columns_option("Columns to leave out.")] = None,
    dimensions: Annotated[
        int, typer.Option(metavar="N", help="The length of each vector.")
    ] = _DEFAULTS.dimensions,
    epochs: Annotated[
        int, typer.Option(metavar="N", help="Skip-gram passes. 0 is much faster, and a bit worse.")
    ] = _DEFAULTS.epochs,
    seed: Annotated[
        int, typer.Option(metavar="N", help="With --threads 1, a seed always gives the same model.")
    ] = _DEFAULTS.seed,
    threads: Annotated[
        int | None, typer.Option(metavar="N", help="Default: all cores.", show_default=False)
    ] = None,
    no_deploy: Annotated[
        bool, typer.Option("--no-deploy", help="Store the new version, but do not serve it yet.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    dsn: DsnOption = None,
) -> None:
    """Learn a model of a table or view. Columns that are not named get a kind automatically."""
    # Not at the top: these load the numeric libraries, which other commands can do without.
    from sqldi.cli.training_display import show_indexes, show_next_step, train_with_display
    from sqldi.store.indexes import suggest_indexes
    from sqldi.store.relation import describe_columns, find_relation
    from sqldi.store.session import training_session

    target = connect(dsn)
    with training_session(target.dsn) as connection:
        stored = describe_columns(connection, find_relation(connection, table))
    keys = _column_names(key, stored)
    if len(keys) > 1:
        raise InputError(
            f"A model has at most one key, and --key names {len(keys)}.",
            "Choose one, or train a view that joins them into one column.",
        )
    options = TrainOptions(
        key=keys[0] if keys else None,
        categorical=_column_names(categorical, stored),
        numeric=_column_names(numeric, stored),
        ignore=_column_names(ignore, stored),
        dimensions=dimensions,
        epochs=epochs,
        seed=seed,
        threads=threads,
        deploy=not no_deploy,
    )
    result = train_with_display(target.dsn, table, options)
    with training_session(target.dsn) as connection:
        kinds = {choice.name: choice.kind for choice in result.choices}
        indexes = suggest_indexes(connection, result.table, kinds, result.tokens)
    if as_json:
        report = asdict(result) | {"suggested_indexes": [asdict(index) for index in indexes]}
        stdout.print(json.dumps(report, indent=2, default=str))
    else:
        state = "deployed" if result.deployed else "stored but not deployed"
        stdout.print(f"Version {result.version} of the model of {result.table} is {state}.")
    show_indexes(indexes)
    show_next_step(target.dsn, result)


def _column_names(arguments: list[str] | None, stored: Collection[str]) -> list[str]:
    """Split each argument at its commas, unless the whole of it is a column's name."""
    names = []
    for argument in arguments or []:
        parts = [argument] if argument in stored else argument.split(",")
        names += [part if part in stored else part.strip() for part in parts]
    return [name for name in dict.fromkeys(names) if name]
