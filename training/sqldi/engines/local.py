"""Training on this machine, from a table's name to a deployed model."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from uuid import UUID

import psycopg
from threadpoolctl import threadpool_limits

from sqldi.engines.passes import FoldedColumn, LocalPasses
from sqldi.engines.plan import make_plan
from sqldi.engines.progress import Phase, Progress, Tracker
from sqldi.errors import SqldiError
from sqldi.model.kinds import Choice
from sqldi.options import TrainOptions
from sqldi.store.catalog import StagedModel, exclusive_training, staged_model
from sqldi.store.jobs import Job
from sqldi.store.relation import SourceColumn, find_relation
from sqldi.store.session import training_session
from sqldi.store.source import open_source
from sqldi.store.vectors import copy_vectors


@dataclass(frozen=True)
class TrainResult:
    table: str
    version: int
    model_id: UUID
    job_id: int
    deployed: bool
    rows: int
    choices: list[Choice]
    # The number of stored vectors of each trained column.
    tokens: dict[str, int]
    phase_seconds: dict[str, float]


def train(
    dsn: str,
    table: str,
    options: TrainOptions = TrainOptions(),  # noqa: B008 - it is immutable
    progress: Progress | None = None,
) -> TrainResult:
    """Train a new model version of `table`, which is written as in SQL.

    However this fails, the model that was deployed before goes on serving.
    """
    tracker = Tracker()
    with training_session(dsn) as connection, ExitStack() as run:
        relation = find_relation(connection, table)
        run.enter_context(exclusive_training(connection, relation))

        # The snapshot ends with the read, so that it does not hold back vacuum while we learn.
        with open_source(dsn, relation) as source:
            plan = make_plan(source, options)
            if progress is not None:
                progress.planned(plan)
                tracker.listeners.append(progress.advanced)
            job = Job(connection, relation, options)
            run.enter_context(_failure_recorded(job, tracker))
            tracker.listeners.append(job.report)
            passes = run.enter_context(LocalPasses(plan.columns, options, tracker))
            expected_rows = source.expected_rows
            with closing(source.read(plan.columns)) as batches:
                passes.read(batches, expected_rows)

        run.enter_context(threadpool_limits(options.thread_count()))
        columns = passes.learn()

        tracker.begin(Phase.WRITE)
        tracker.listeners.remove(job.report)  # Nobody would see it before the commit.
        with staged_model(connection, relation, options) as model:
            _write(model, columns, source.columns, tracker)
            version = model.publish(passes.source_rows, deploy=options.deploy)
            job.finish("succeeded", tracker.phase_seconds(), version=version)

    return TrainResult(
        table=relation.name,
        version=version,
        model_id=model.model_id,
        job_id=job.job_id,
        deployed=options.deploy,
        rows=passes.source_rows,
        choices=plan.choices,
        tokens={folded.column.name: folded.totals.tokens for folded in columns},
        phase_seconds=tracker.phase_seconds(),
    )


def _write(
    model: StagedModel,
    columns: Sequence[FoldedColumn],
    sources: dict[str, SourceColumn],
    tracker: Tracker,
) -> None:
    total = sum(folded.totals.tokens for folded in columns)
    written = 0
    for column_id, folded in enumerate(columns, 1):
        type_oid = sources[folded.column.name].type_oid
        model.add_column(column_id, folded.column, type_oid, folded.totals, folded.vocabulary)
        for part in folded.parts:
            copy_vectors(
                model.connection, model.vector_table, column_id, part, folded.totals.constant
            )
            written += len(part.rows)
            tracker.advance(written / total)


@contextmanager
def _failure_recorded(job: Job, tracker: Tracker) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # If the connection is what failed, the next run marks the job.
        with suppress(psycopg.Error):
            if isinstance(error, Exception):
                reason = error.message if isinstance(error, SqldiError) else str(error)
                job.finish("failed", tracker.phase_seconds(), error=reason or repr(error))
            else:
                job.finish("cancelled", tracker.phase_seconds())
        raise
