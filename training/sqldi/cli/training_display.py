"""What a training or a refresh prints."""

import json
from collections.abc import Callable
from dataclasses import asdict

from sqldi.api.session import Session
from sqldi.api.training import Listener, Trained, Unchanged, next_statement
from sqldi.api.values import Table
from sqldi.cli.common import stderr, stdout
from sqldi.cli.progress import progress_bar
from sqldi.cli.tables import plain_table
from sqldi.printable import printable_line


def show_run(verb: str, run: Callable[[Listener], Trained | Unchanged]) -> Trained | Unchanged:
    def show_kinds(table: str, kinds: Table) -> None:
        stderr.print(f"{verb} {table} with these column kinds:")
        stderr.print(plain_table(kinds.names, kinds.rows()))

    with progress_bar() as advance:
        trained = run(Listener(show_kinds, stderr.print, advance))
    if isinstance(trained, Unchanged):
        return trained
    stderr.print(f"{trained.summary}:")
    rows = [(phase, f"{spent:.2f}") for phase, spent in trained.result.phase_seconds.items()]
    stderr.print(plain_table(("phase", "seconds"), rows, right_aligned={"seconds"}))
    for notice in trained.notices:
        stderr.print(notice)
    return trained


def show_result(session: Session, trained: Trained | Unchanged, *, as_json: bool) -> None:
    if isinstance(trained, Unchanged):
        report = asdict(trained) | {"deployed": True, "job_id": None}
        stdout.print(json.dumps(report, indent=2) if as_json else trained.headline)
        return
    result = trained.result
    if as_json:
        report = asdict(result) | {"suggested_indexes": list(map(asdict, trained.indexes))}
        stdout.print(json.dumps(report, indent=2, default=str))
    else:
        stdout.print(trained.headline)
    for line in trained.index_advice:
        stderr.print(line)
    for line in trained.prediction_lines:
        stderr.print(printable_line(line))
    advice = "Try it in psql" if result.deployed else "To serve it"
    stderr.print(f"{advice}:\n  {next_statement(session, trained)}")
