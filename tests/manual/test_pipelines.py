"""The commands of docs/pipelines.md work as written, before and after the table has rows."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sqldi.engines.run import run_claimed
from sqldi.store.queue import Queue
from support.cli import cli_environment
from support.editions import connect
from support.models import ORDERS, column_of
from support.pages import code_blocks
from support.servers import REPOSITORY
from support.waiting import wait_for

PAGE = REPOSITORY / "docs" / "pipelines.md"


def test_the_page(db, dsn, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # test_dbt.py runs the other block.
    (script,) = (block for block in code_blocks(PAGE, "sh") if not block.startswith("dbt"))
    command = ["bash", "-e", "-c", script]
    environment = cli_environment({"SQLDI_DSN": dsn, "PATH": path})

    db.execute(f"{ORDERS}; CREATE TABLE kept AS TABLE orders; TRUNCATE orders")
    for change in ("SELECT", "INSERT INTO orders TABLE kept"):
        db.execute(change)
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    (call,) = code_blocks(PAGE, "sql")
    with connect(dsn) as waiter, ThreadPoolExecutor() as pool:
        waiting = pool.submit(waiter.execute, call)
        wait_for(db, "EXISTS (SELECT FROM sqldi.training_jobs WHERE state = 'queued')")
        run_claimed(dsn, Queue(600).claim(db))
        waiting.result()
    assert column_of(db, "SELECT source_rows FROM sqldi.models ORDER BY version") == [400, 400]
