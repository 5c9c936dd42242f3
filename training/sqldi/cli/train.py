"""`sqldi train` and `sqldi refresh`: make a new version of a model."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from sqldi.api.config import read_config
from sqldi.cli.common import (
    DsnOption,
    JsonOption,
    MasterOption,
    NoDeployOption,
    TableArgument,
    connect,
)
from sqldi.errors import InputError
from sqldi.options import RunOptions, TrainOptions, TrainRequest

_DEFAULTS = TrainOptions()

ThreadsOption = Annotated[
    int | None, typer.Option(metavar="N", help="Default: all cores.", show_default=False)
]
MemoryOption = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE",
        help="The most memory to use, at least 512MB. Default: 2GB, or for a refresh what its "
        "training had.",
        show_default=False,
    ),
]
EngineOption = Annotated[
    str | None,
    typer.Option(metavar="local|spark", help="Where rows are read and folded. Default: local."),
]


def _columns_option(help_text: str, metavar: str = "A,B") -> object:
    return typer.Option(
        metavar=metavar, help=help_text, show_default=False, rich_help_panel="Columns"
    )


def _number_option(help_text: str, default: int) -> object:
    return typer.Option(metavar="N", help=f"{help_text} Default: {default}.", show_default=False)


def train(
    table: TableArgument,
    key: Annotated[
        list[str] | None, _columns_option("The column or columns that name a row or an entity.")
    ] = None,
    categorical: Annotated[
        list[str] | None, _columns_option("Columns whose values are labels or codes.")
    ] = None,
    numeric: Annotated[
        list[str] | None, _columns_option("Numbers, dates and times, to be grouped into ranges.")
    ] = None,
    text: Annotated[list[str] | None, _columns_option("Columns to be split into words.")] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="A,B",
            help="Arrays that are sets of labels, such as tags.",
            show_default=False,
            rich_help_panel="Columns",
        ),
    ] = None,
    ignore: Annotated[list[str] | None, _columns_option("Columns to leave out.")] = None,
    null_values: Annotated[
        list[str] | None,
        _columns_option(
            "Values that count as NULL, in all columns or in one. They are compared as the "
            "column's type. Start with = if a value contains one; a comma needs --config.",
            "[COL=]X,Y",
        ),
    ] = None,
    predict: Annotated[
        list[str] | None,
        _columns_option("Columns to predict and to check for wrong cells.", "A,B|all"),
    ] = None,
    weight: Annotated[
        list[str] | None,
        _columns_option("How much a column counts in its rows, 0 to 100. Default: 1.", "COL=W"),
    ] = None,
    buckets: Annotated[
        list[str] | None,
        _columns_option("About how many ranges a column gets, 2 to 1000. Default: 20.", "COL=N"),
    ] = None,
    follow: Annotated[
        bool | None,
        typer.Option(
            "--follow/--no-follow",
            help="Learn from the tables around it too, along their foreign keys.",
            show_default=False,
            rich_help_panel="Columns",
        ),
    ] = None,
    follow_path: Annotated[
        list[str] | None,
        _columns_option("Follow only these paths, such as invoice.invoice_line.track.", "PATH"),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A TOML file of these options. Flags override it."),
    ] = None,
    reset_options: Annotated[
        bool, typer.Option("--reset-options", help="Forget the options that the model has stored.")
    ] = False,
    if_needed: Annotated[
        bool,
        typer.Option(
            "--if-needed",
            help="Do nothing if the deployed model has these options and is healthy, and only "
            "refresh if it is stale. The table may be empty.",
        ),
    ] = False,
    dimensions: Annotated[
        int | None, _number_option("The length of each vector, 2 to 2000.", _DEFAULTS.dimensions)
    ] = None,
    epochs: Annotated[
        int | None,
        _number_option("Skip-gram passes. 0 is faster, and a bit worse.", _DEFAULTS.epochs),
    ] = None,
    seed: Annotated[
        int | None,
        _number_option("With --threads 1, a seed always gives the same model.", _DEFAULTS.seed),
    ] = None,
    threads: ThreadsOption = None,
    memory: MemoryOption = None,
    no_deploy: NoDeployOption = False,
    engine: EngineOption = None,
    master: MasterOption = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """Learn a model of a table or view. Options that are not given stay as its model has them."""
    from sqldi.api import tables, training
    from sqldi.cli.training_display import show_result, show_run

    configured = {} if config is None else read_config(config)
    session = connect(dsn)
    stored = tables.column_names(session, table)
    names_in = partial(TrainRequest.split_names, stored=stored)
    given = {
        "key": names_in(key) or None,
        "categorical": names_in(categorical),
        "numeric": names_in(numeric),
        "text": names_in(text),
        "set": names_in(sets),
        "ignore": names_in(ignore),
        **_null_values(null_values or [], stored),
        "predict": names_in(predict) if predict else None,
        "weights": _numbers("--weight", weight or [], float, stored),
        "buckets": _numbers("--buckets", buckets or [], int, stored),
        "follow": follow,
        "follow_paths": _paths(follow_path) if follow_path else None,
        "dimensions": dimensions,
        "epochs": epochs,
        "seed": seed,
        "threads": threads,
        "memory": memory,
        "engine": engine,
        "master": master,
        "deploy": False if no_deploy else None,
    }
    flags = {name: value for name, value in given.items() if value is not None}
    request = TrainRequest([configured, flags], reset_options, if_needed)
    trained = show_run("Training", partial(training.train, session, table, request))
    show_result(session, trained, as_json=as_json)


def refresh(
    table: TableArgument,
    threads: ThreadsOption = None,
    memory: MemoryOption = None,
    no_deploy: NoDeployOption = False,
    engine: EngineOption = None,
    master: MasterOption = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """Make a new model version from the current rows, with what the last training learned."""
    from sqldi.api import training
    from sqldi.cli.training_display import show_result, show_run

    options = RunOptions(
        threads=threads,
        memory=memory,
        deploy=not no_deploy,
        engine=engine or "local",
        master=master,
    )
    session = connect(dsn)
    trained = show_run("Refreshing", partial(training.refresh, session, table, options))
    show_result(session, trained, as_json=as_json)


def erase(table: TableArgument, as_json: JsonOption = False, dsn: DsnOption = None) -> None:
    """Train again as before, and drop all other versions, so that nothing deleted stays stored."""
    from sqldi.api import training
    from sqldi.cli.training_display import show_result, show_run

    session = connect(dsn)
    trained = show_run("Training", partial(training.erase, session, table))
    show_result(session, trained, as_json=as_json)


def _paths(arguments: list[str]) -> list[str]:
    """Split at the commas that are not within a step's parentheses."""
    return [path.strip() for each in arguments for path in re.split(r",(?![^(]*\))", each)]


def _numbers(
    flag: str, arguments: list[str], number: type[float], stored: Collection[str]
) -> dict[str, float]:
    """Read COL=N, and lists of that."""
    numbers = {}
    for argument in arguments:
        for part in [argument] if argument.rpartition("=")[0] in stored else argument.split(","):
            name, _, value = part.rpartition("=")
            try:
                numbers[name if name in stored else name.strip()] = number(value)
            except ValueError:
                name = ""
            if not name:
                raise InputError(
                    f"{flag} cannot be {part!r}.",
                    f"Give a column and a {'whole ' if number is int else ''}number, such as "
                    f"{flag} age=4.",
                )
    return numbers


def _null_values(arguments: list[str], stored: Collection[str]) -> dict[str, Any]:
    """Read X,Y and COL=X,Y. An unknown COL is kept, so that training refuses it with a guess."""
    general: list[str] = []
    by_column: dict[str, list[str]] = {}
    for argument in arguments:
        if "=" not in argument:
            general += argument.split(",")
            continue
        prefixes = [name for name in stored if argument.startswith(f"{name}=")]
        name = max(prefixes, key=len, default=argument.partition("=")[0])
        values = by_column.setdefault(name, []) if name else general
        values += argument[len(name) + 1 :].split(",")
    return {"null_values": general or None, "column_null_values": by_column}
