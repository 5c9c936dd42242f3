"""`sqldi refresh`: bring a model up to date without learning it again."""

from functools import partial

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
