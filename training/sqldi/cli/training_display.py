"""What a training run shows on stderr."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from rich import progress
from rich.console import Console

from sqldi.cli.common import stderr, stdout
from sqldi.cli.tables import plain_table
from sqldi.engines.plan import Plan
from sqldi.engines.progress import ACTIVITIES, Phase
from sqldi.engines.run import TrainResult, refresh, train
from sqldi.model.columns import Kind
from sqldi.options import RunOptions, TrainOptions
from sqldi.pg.session import training_session
from sqldi.query.examples import deploy_statement, similarity_query
from sqldi.query.indexes import IndexSuggestion, suggest_indexes


class _Display:
    """A progress bar on a terminal, and a line per phase in a log."""

    def __init__(self, console: Console, verb: str) -> None:
        self._verb = verb
        self._console = console
        self._phase = Phase.INSPECT
        self.bar = progress.Progress(
            progress.TextColumn("{task.description:<26}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_interactive,
        )
        self._task = self.bar.add_task(ACTIVITIES[self._phase], total=100)

    def planned(self, plan: Plan) -> None:
        rows = [(c.name, c.type_name, c.kind, c.reason) for c in plan.choices]
        self._console.print(f"{self._verb} {plan.table} with these column kinds:")
        self._console.print(plain_table(("column", "type", "kind", "why"), rows))

    def advanced(self, phase: Phase, percent: float) -> None:
        if self.bar.disable and phase is not self._phase:
            self._console.print(f"{ACTIVITIES[phase]}...", style="dim")
        self._phase = phase
        self.bar.update(self._task, description=ACTIVITIES[phase], completed=percent)


def train_with_display(dsn: str, table: str, options: TrainOptions) -> TrainResult:
    return _with_display("Training", partial(train, dsn, table, options))


def refresh_with_display(dsn: str, table: str, options: RunOptions) -> TrainResult:
    return _with_display("Refreshing", partial(refresh, dsn, table, options))


def _with_display(verb: str, run: Callable[[_Display], TrainResult]) -> TrainResult:
    display = _Display(stderr, verb)
    with display.bar:
        result = run(display)

    seconds = result.phase_seconds
    stderr.print(
        f"Stored {sum(result.tokens.values()):,} vectors from {result.rows:,} rows "
        f"in {sum(seconds.values()):.1f} s:"
    )
    rows = [(phase, f"{spent:.2f}") for phase, spent in seconds.items()]
    stderr.print(plain_table(("phase", "seconds"), rows, right_aligned={"seconds"}))
    for notice in result.notices():
        stderr.print(notice)
    return result


def show_result(dsn: str, result: TrainResult, *, as_json: bool) -> None:
    with training_session(dsn) as connection:
        kinds = {choice.name: choice.kind for choice in result.choices}
        indexes = suggest_indexes(connection, result.table, kinds, result.tokens)
    if as_json:
        report = asdict(result) | {"suggested_indexes": [asdict(index) for index in indexes]}
        stdout.print(json.dumps(report, indent=2, default=str))
    else:
        state = "deployed" if result.deployed else "stored but not deployed"
        stdout.print(f"Version {result.version} of the model of {result.table} is {state}.")
    _show_indexes(indexes)
    _show_next_step(dsn, result)


def _show_indexes(indexes: list[IndexSuggestion]) -> None:
    if indexes:
        stderr.print(
            "With a btree index on the scored column, ORDER BY score LIMIT n ranks the column's "
            "values and reads only the best ones' rows:"
        )
    for index in indexes:
        if index.statement is None:
            stderr.print(
                f'  "{index.column}" ({index.values:,} values) is a view\'s column, so its base '
                "table's column needs the index, if it has none."
            )
        else:
            stderr.print(f"  {index.statement}  -- {index.values:,} values")


def _show_next_step(dsn: str, result: TrainResult) -> None:
    with training_session(dsn) as connection:
        if not result.deployed:
            statement = deploy_statement(connection, result.table, result.version)
            stderr.print(f"To serve it:\n  {statement}")
        else:
            query = similarity_query(connection, result.table, _example_column(result))
            stderr.print(f"Try it in psql:\n  {query}")


def _example_column(result: TrainResult) -> str:
    """Prefer labels, which a user will recognise, with enough values to rank."""
    fitness = {
        choice.name: (
            min(result.tokens[choice.name], 6),
            choice.kind is Kind.CATEGORICAL,
            choice.kind is Kind.KEY,
        )
        for choice in result.choices
        if choice.kind is not Kind.IGNORED
    }
    return max(fitness, key=fitness.__getitem__)
