"""`sqldi refresh`: bring a model up to date without learning it again."""

from sqldi.cli.common import DsnOption, connect
from sqldi.cli.run_options import (
    EngineOption,
    JsonOption,
    MasterOption,
    MemoryOption,
    NoDeployOption,
    TableArgument,
    ThreadsOption,
)
from sqldi.options import RunOptions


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
    # Not at the top: this loads the numeric libraries, which other commands can do without.
    from sqldi.cli.training_display import refresh_with_display, show_result

    options = RunOptions(
        threads=threads,
        memory=memory,
        deploy=not no_deploy,
        engine=engine or "local",
        master=master,
    )
    target = connect(dsn)
    show_result(target.dsn, refresh_with_display(target.dsn, table, options), as_json=as_json)
