"""Training and refreshing a model, and what to tell the user afterwards."""

from collections.abc import Callable
from dataclasses import dataclass

from sqldi.api.evaluation import ColumnEvaluation, stored_evaluations
from sqldi.api.session import Session
from sqldi.api.tables import find_table, full_name
from sqldi.api.values import Advance, Table
from sqldi.engines import erasing, run
from sqldi.engines.plan import Plan
from sqldi.engines.progress import ACTIVITIES, Phase
from sqldi.engines.requests import Need, resolve
from sqldi.model.kinds import KINDS
from sqldi.options import RunOptions, TrainRequest
from sqldi.pg.session import training_session
from sqldi.query.examples import deploy_statement, prediction_query, similarity_query
from sqldi.query.indexes import IndexSuggestion, suggest_indexes

_MOST_HEADLINES = 3


@dataclass(frozen=True)
class Listener:
    """Hears how a run goes. An exception from any of the functions ends the run."""

    # Takes the table's name, and each column with its kind and the reason for it.
    on_plan: Callable[[str, Table], None]
    on_notice: Callable[[str], None]
    advance: Advance

    def planned(self, plan: Plan) -> None:
        rows = [(c.name, c.type_name, c.kind, c.reason) for c in plan.choices]
        self.on_plan(plan.table, Table.of_rows(("column", "type", "kind", "why"), rows))
        if plan.paths:
            self.on_notice(f"Following {', '.join(plan.paths)}.")

    def advanced(self, phase: Phase, percent: float) -> None:
        self.advance(ACTIVITIES[phase], percent / 100)


@dataclass(frozen=True)
class Unchanged:
    """The outcome of a training that was not needed."""

    table: str
    version: int | None

    @property
    def headline(self) -> str:
        return f"Version {self.version} of the model of {self.table} is up to date."


@dataclass(frozen=True)
class Trained:
    result: run.TrainResult
    notices: list[str]
    indexes: list[IndexSuggestion]
    predictions: list[ColumnEvaluation]

    @property
    def headline(self) -> str:
        state = "deployed" if self.result.deployed else "stored but not deployed"
        return f"Version {self.result.version} of the model of {self.result.table} is {state}."

    @property
    def summary(self) -> str:
        vectors, seconds = sum(self.result.tokens.values()), sum(self.result.phase_seconds.values())
        return f"Stored {vectors:,} vectors from {self.result.rows:,} rows in {seconds:.1f} s"

    @property
    def prediction_lines(self) -> list[str]:
        """Among many predicted columns, some are bound to give others away."""
        if (more := len(self.predictions) - _MOST_HEADLINES) > 0:
            shown = self.predictions[:_MOST_HEADLINES]
            return [*(each.headline for each in shown), f"It predicts {more} more."]
        return [line for each in self.predictions for line in (each.headline, each.warning) if line]

    @property
    def index_advice(self) -> list[str]:
        """The lines that suggest `indexes`."""
        ranked = (
            "With a btree index on the scored column, ORDER BY score LIMIT n ranks the column's "
            "values and reads only the best ones' rows:"
        )
        probed = "With a btree index on the key, sqldi.most_similar passes over deleted rows:"
        # A composite key has no ranked scan.
        composite = {choice.name for choice in self.result.choices if choice.parts}
        advice = []
        for reason, lines in (
            (ranked, [_index_line(each) for each in self.indexes if each.column not in composite]),
            (probed, [_index_line(each) for each in self.indexes if each.column in composite]),
        ):
            advice += [reason, *lines] if lines else []
        return advice


def _index_line(index: IndexSuggestion) -> str:
    if index.statement:
        return f"  {index.statement}  -- {index.values:,} values"
    return (
        f'  "{index.column}" ({index.values:,} values) is a view\'s column, so its base '
        "table's column needs the index, if it has none."
    )


def train(
    session: Session, table: str, request: TrainRequest, listener: Listener
) -> Trained | Unchanged:
    relation = find_table(session, table)
    name = relation.identifier.as_string()
    with session.address() as dsn:
        with training_session(dsn) as connection:
            # This finds the model, and so the options, of a table that has been rebuilt.
            connection.execute("SELECT sqldi._prune()")
            resolved = resolve(connection, relation, request)
        if resolved.need is Need.NOTHING:
            return Unchanged(relation.name, resolved.version)
        if resolved.notice:
            listener.on_notice(resolved.notice)
        start = run.refresh if resolved.need is Need.REFRESH else run.train
        result = start(dsn, name, resolved.options, listener, may_be_empty=request.if_needed)
        return _with_advice(dsn, result)


def refresh(session: Session, table: str, options: RunOptions, listener: Listener) -> Trained:
    with session.address() as dsn:
        return _with_advice(dsn, run.refresh(dsn, full_name(session, table), options, listener))


def erase(session: Session, table: str, listener: Listener) -> Trained:
    """Train as before, and remove all that earlier versions held of values that have gone."""
    with session.address() as dsn:
        return _with_advice(dsn, erasing.erase(dsn, full_name(session, table), listener))


def next_statement(session: Session, trained: Trained) -> str:
    """Write SQL that tries the new version, or that deploys it if it is not yet deployed."""
    result = trained.result
    with session.address() as dsn, training_session(dsn) as connection:
        if result.deployed and trained.predictions:
            return prediction_query(connection, result.table, trained.predictions[0].column)
        if result.deployed and (column := _example_column(result)):
            return similarity_query(connection, result.table, column)
        if result.deployed:
            return "SELECT * FROM sqldi.columns;"
        return deploy_statement(connection, result.table, result.version)


def _with_advice(dsn: str, result: run.TrainResult) -> Trained:
    with training_session(dsn) as connection:
        kinds = {choice.name: choice.kind for choice in result.choices if not choice.is_related}
        tokens = {name: count for name, count in result.tokens.items() if name in kinds}
        parts = [part for choice in result.choices for part in choice.parts]
        indexes = suggest_indexes(connection, result.table, kinds, tokens, parts)
        judged = stored_evaluations(connection, result.model_id, with_separators=False)
    return Trained(result, result.notices(), indexes, judged)


def _example_column(result: run.TrainResult) -> str | None:
    """Choose a column with enough values to rank, and prefer labels, which a user recognises."""
    follows = any(choice.is_related for choice in result.choices)
    fitness = {
        choice.name: (
            follows and KINDS[choice.kind].is_key,
            min(result.tokens[choice.name], 6),
            KINDS[choice.kind].has_labels,
            not KINDS[choice.kind].is_key,
        )
        for choice in result.choices
        if choice.is_trained and not choice.parts and not choice.is_related
    }
    return max(fitness, key=fitness.__getitem__, default=None)
