"""What tasks do. Each takes a session and a listener last, and runs in the task's process."""

from collections.abc import Callable
from pathlib import Path

from sqldi.api import audit, evaluation, matching, tables, training
from sqldi.api.session import Session
from sqldi.api.values import Advance, Answer, Table
from sqldi.engines.analysis import TableProfile
from sqldi.engines.matching.request import MatchRequest
from sqldi.errors import InputError
from sqldi.ingest.options import LoadOptions
from sqldi.options import RunOptions, TrainRequest
from sqldi.web import limits

_NOTHING = Table((), ())


def load(
    path: Path, table: str | None, options: LoadOptions, session: Session, advance: Advance
) -> Answer:
    try:
        done = tables.load(session, path, table, options, advance)
    except InputError as error:  # Its user knows the file by its name alone.
        raise InputError(error.message.replace(f"{path.parent}/", ""), error.hint) from None
    columns = Table.of_rows(
        ("header", "column", "type", "table"), [(*c, done.table) for c in done.columns]
    )
    return Answer(f"Loaded {done.rows:,} rows into {done.table}.", columns, None, done.notices)


def analyze(table: str, session: Session, _advance: Advance) -> TableProfile:
    return tables.analyze(session, table, TrainRequest())


def evaluate(
    table: str, version: int | None, session: Session, _advance: Advance
) -> evaluation.Evaluation:
    return evaluation.evaluate(session, table, version)


def train(table: str, request: TrainRequest, session: Session, advance: Advance) -> Answer:
    return _run(lambda listener: training.train(session, table, request, listener), advance)


def refresh(table: str, session: Session, advance: Advance) -> Answer:
    return _run(lambda listener: training.refresh(session, table, RunOptions(), listener), advance)


def _run(
    start: Callable[[training.Listener], training.Trained | training.Unchanged], advance: Advance
) -> Answer:
    done = start(training.Listener(lambda *_: None, lambda _: None, advance))
    if isinstance(done, training.Unchanged):
        return Answer(done.headline, _NOTHING)
    notes = [f"{done.summary}.", *done.prediction_lines, *done.notices]
    advice = "\n".join(
        line.strip() if "CREATE INDEX" in line else f"-- {line}" for line in done.index_advice
    )
    return Answer(done.headline, _NOTHING, advice or None, notes)


def suspect_cells(plan: audit.Audit, session: Session, advance: Advance) -> Answer:
    notes = [plan.notice] if plan.notice else []
    if plan.training:
        train(plan.table, plan.training, session, advance)
    advance("Checking the cells", 0.5)
    cells = audit.suspect_cells(session.limited(limits.AUDIT_SECONDS), plan)
    likely = sum(surprise > 0.5 for surprise in cells["surprise"])
    count = len(cells["surprise"])
    headline = f"{likely:,} of these {count:,} cells score over 0.5, and are worth a look."
    return Answer(headline, cells, None, notes)


def match(request: MatchRequest, session: Session, advance: Advance) -> Answer:
    done = matching.match(session, request, advance)
    return Answer(done.headline, _NOTHING, None, done.notes)
