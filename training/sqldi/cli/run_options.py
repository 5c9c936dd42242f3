"""The arguments and options that several commands share."""

from typing import Annotated

import typer

TableArgument = Annotated[
    str, typer.Argument(metavar="TABLE", help="A table or view, written as in SQL.")
]
ThreadsOption = Annotated[
    int | None, typer.Option(metavar="N", help="Default: all cores.", show_default=False)
]
MemoryOption = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE",
        help="The most memory to use, such as 800MB. Default: 2GB, or for a refresh what its "
        "training had.",
        show_default=False,
    ),
]
NoDeployOption = Annotated[
    bool, typer.Option("--no-deploy", help="Store the new version, but do not serve it yet.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
EngineOption = Annotated[
    str | None,
    typer.Option(metavar="local|spark", help="Where rows are read and folded. Default: local."),
]
MasterOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="The Spark master. Default: Spark's configuration, else this machine."
    ),
]
