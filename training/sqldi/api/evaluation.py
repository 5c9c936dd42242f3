"""How good a version of a model is, deployed or not."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from statistics import fmean
from uuid import UUID

from psycopg import errors

from sqldi.api.session import Session
from sqldi.api.tables import find_table
from sqldi.api.values import Table, whole_number
from sqldi.errors import InputError
from sqldi.model.recovery import Recovered
from sqldi.names import find_column
from sqldi.pg.reading import reading
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection, read_only
from sqldi.query.predictors import Predictors, StoredPredictor
from sqldi.query.predictors import Separator as Separator
from sqldi.query.recovery import recover_cells
from sqldi.spelling import command, option
from sqldi.store.parts import VECTORS, part_tables
from sqldi.store.versions import ModelVersion, find_version, require_readable

# A column that alone removes this share of the uncertainty gives the answer away.
_GIVEAWAY = 0.8


@dataclass(frozen=True)
class Figure:
    measure: str
    score: float
    # What a guess scores that ignores the row.
    baseline: float | None


@dataclass(frozen=True)
class CalibrationBin:
    rows: int
    claimed: float
    happened: float


@dataclass(frozen=True)
class ColumnEvaluation:
    column: str
    # The rows that were judged, each without its own vote.
    rows: int
    # Of two labels, the rarer, whose chance is judged.
    positive: str | None
    figures: list[Figure]
    calibration: list[CalibrationBin]
    separators: list[Separator]
    warning: str | None

    @property
    def headline(self) -> str:
        if not self.figures:
            return f"{self.column} has a single value."
        first = self.figures[0]
        return (
            f"{self.column} is predicted with {first.measure} {first.score:.3f}, "
            f"against {first.baseline:.3f} for a guess."
        )


@dataclass(frozen=True)
class Recovery:
    """The share of hidden cells that their rows' neighbours recover, as a mean over columns."""

    accuracy: float
    baseline: float
    columns: list[Recovered]


@dataclass(frozen=True)
class Evaluation:
    table: str
    version: int
    deployed: bool
    embeddings: Recovery | None
    predictions: list[ColumnEvaluation]
    # What could not be judged, and why.
    notices: list[str]

    @property
    def warnings(self) -> list[str]:
        return [each.warning for each in self.predictions if each.warning]

    @property
    def figures(self) -> Table:
        rows = [(c.column, *astuple(figure)) for c in self.predictions for figure in c.figures]
        if found := self.embeddings:
            rows.append((None, "hidden cells recovered", found.accuracy, found.baseline))
        return Table.of_rows(("column", "measure", "score", "baseline"), rows)


def evaluate(session: Session, table: str, version: int | None = None) -> Evaluation:
    """Judge this version, or the deployed one, or else the latest."""
    with _version(session, table, version) as (connection, relation, chosen):
        predictions, notices = stored_evaluations(connection, chosen.model_id), []
        try:
            embeddings = _recovery(connection, relation, chosen)
            reason = "the table has too few rows, or no column whose values repeat"
        except errors.InsufficientPrivilege as error:
            embeddings, reason = None, str(error.diag.message_primary)
        if embeddings is None:
            notices.append(f"The embeddings cannot be judged: {reason}.")
        if not predictions:
            notices.append(
                f"This version predicts no column. To have it do so, give {option('predict')} to "
                f"{command('train', relation.name)}."
            )
    return Evaluation(
        relation.name, chosen.version, chosen.deployed, embeddings, predictions, notices
    )


def predicted_column(
    session: Session, table: str, column: str | None, *, with_separators: bool = False
) -> ColumnEvaluation:
    """Find a predicted column of the deployed version. None means the only one."""
    with _version(session, table, None) as (connection, relation, chosen):
        found = stored_evaluations(connection, chosen.model_id, with_separators=with_separators)
        column = find_column(column, [each.column for each in found]) or column
        if len(matching := [each for each in found if column in (None, each.column)]) == 1:
            return matching[0]
        table = relation.name
        listed = f"It predicts {', '.join(each.column for each in found) or 'no column'}."
        if matching:
            raise InputError(
                f"The model of {table} predicts several columns, so say which you mean.",
                f"Name it, as in {option('column', found[0].column)}. {listed}",
            )
        raise InputError(
            f"The model of {table} does not predict {'a column' if column is None else column}.",
            f"{listed} Name the columns in {option('predict')} of {command('train', table)}.",
        )


def stored_evaluations(
    connection: Connection, model_id: UUID, *, with_separators: bool = True
) -> list[ColumnEvaluation]:
    """Return what a version has stored of its predictions. This reads none of the table's rows."""
    with read_only(connection, {"jit": "off"}):
        parts = {part: t.readable for part, t in part_tables(connection, model_id).items()}
        found = Predictors(connection, model_id, parts)
        return [
            _judged(found, each, found.separators(each) if with_separators else [])
            for each in found.stored
        ]


@contextmanager
def _version(
    session: Session, table: str, version: int | None
) -> Iterator[tuple[Connection, Relation, ModelVersion]]:
    number = None if version is None else whole_number("version", version)
    relation = find_table(session, table)
    with session.connection() as connection:
        chosen = find_version(connection, relation, number)
        require_readable(connection, relation, chosen)
        yield connection, relation, chosen


def _recovery(connection: Connection, relation: Relation, model: ModelVersion) -> Recovery | None:
    with reading(connection, relation):
        vectors = part_tables(connection, model.model_id)[VECTORS].readable
        columns = recover_cells(connection, relation, model.model_id, vectors, model.dimensions)
    if not columns:
        return None
    return Recovery(fmean(c.accuracy for c in columns), fmean(c.baseline for c in columns), columns)


def _judged(
    predictors: Predictors, target: StoredPredictor, separators: list[Separator]
) -> ColumnEvaluation:
    stored, name = target.evaluation, target.column.name
    figures = [
        Figure(measure, stored[field], baseline)
        for measure, field, baseline in (
            ("AUC", "auc", 0.5),
            ("R²", "r2", 0.0),
            ("accuracy", "accuracy", stored.get("baseline_accuracy")),
            ("mean error", "mean_error", stored.get("baseline_mean_error")),
            ("lift in the top tenth", "lift", 1.0),
            ("calibration error", "calibration_error", None),
        )
        if stored.get(field) is not None
    ]
    strengths = stored["strengths"]
    giveaways = [
        predictors.columns[int(source)].name
        for source in sorted(strengths, key=strengths.__getitem__, reverse=True)
        if strengths[source] >= _GIVEAWAY
    ]
    warning = (
        f"{name} is given away by {' or '.join(giveaways)}. If a new row does not have that "
        f"yet, these figures are too good: train with {option('ignore', giveaways)}."
    )
    return ColumnEvaluation(
        name,
        stored["rows"],
        predictors.token(target.column_id, stored["positive"]) if "positive" in stored else None,
        figures,
        [CalibrationBin(*each) for each in stored.get("calibration", [])],
        separators,
        warning if giveaways else None,
    )
