import subprocess
from contextlib import ExitStack

import pytest

from support.cli import SQLDI, cli_environment
from support.training import CREATE_PURCHASES


@pytest.fixture
def purchases(db):
    """Also a view `gated`, whose read waits for as long as advisory lock 1 is held."""
    db.execute(CREATE_PURCHASES)
    db.execute("""
        CREATE VIEW gated AS
        SELECT vendor, kind FROM purchases
        UNION ALL SELECT 'v1', 'fuel' FROM pg_advisory_xact_lock_shared(1)""")


@pytest.fixture
def start_sqldi(tmp_path):
    """Start a command in the background. It is stopped at the end of the test."""
    with ExitStack() as cleanup:

        def start(*arguments, command=SQLDI):
            process = subprocess.Popen(
                [*command, *map(str, arguments)],
                env=cli_environment({"TMPDIR": tmp_path}),
                stderr=subprocess.PIPE,
                text=True,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        yield start
