"""A run from a table's name to a deployed model. If it fails, the old model goes on serving."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from sqldi.engines.counting import LimitedCounts
from sqldi.engines.engine import Engine
from sqldi.engines.folding import FoldedColumn, FoldedModel, empty_model, fold
from sqldi.engines.local import LocalEngine
from sqldi.engines.methods import Method, Refreshing, Training
from sqldi.engines.other_parts import OtherParts
from sqldi.engines.plan import plan_columns
from sqldi.engines.predicting import prediction_parts
from sqldi.engines.progress import Phase, Progress, Tracker
from sqldi.engines.recommending import followed_pairs, followed_recommenders, recommenders
from sqldi.engines.requests import resolve
from sqldi.engines.spark.cluster import open_cluster, require_spark
from sqldi.engines.spill import Spill
from sqldi.errors import CancelledError, InputError, SqldiError
from sqldi.model.choosing import Choice
from sqldi.model.fold import Folded
from sqldi.model.vocabulary import Vocabulary
from sqldi.options import RunOptions, TrainOptions, TrainRequest, has_skipgram
from sqldi.pg.reading import again_if_changed, require_unchanged
from sqldi.pg.relation import Relation, find_relation
from sqldi.pg.session import Connection, training_session
from sqldi.source.snapshot import Source, open_source
from sqldi.spelling import command, option
from sqldi.store.catalog import (
    StagedModel,
    column_fields,
    exclusive_training,
    model_fields,
    staged_model,
)
from sqldi.store.dormant import dormant_tuples
from sqldi.store.jobs import Job, record_start, take_up
from sqldi.store.parts import VECTORS
from sqldi.store.queue import Claim
from sqldi.store.stored_model import current_model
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
    # Values and words that are scored, but have no learned meaning: too rare for the memory limit,
    # or new since the last training.
    unlearned_tokens: int
    refreshed_from: int | None
    phase_seconds: dict[str, float]
    # The columns that a refresh went without, because they were dropped or changed.
    lost_columns: tuple[str, ...] = ()

    def notices(self) -> list[str]:
        """Say what the user should know of the model's gaps."""
        if not self.rows:
            return [f"{self.table} has no rows, so every value scores NULL until it is refreshed."]
        notices = [
            f'Column "{name}" has no values, so it always scores NULL.'
            for name, tokens in self.tokens.items()
            if not tokens
        ]
        notices += [
            f'Column "{name}" has been dropped or changed since it was trained, and is left out. '
            f"The model counts as broken until you run: {command('train', self.table)}"
            for name in self.lost_columns
        ]
        if self.unlearned_tokens:
            cause = f"too rare to learn within {option('memory')}"
            if self.refreshed_from is not None:
                cause = "not learned by the last training"
            notices.append(
                f"{self.unlearned_tokens:,} values or words were {cause}. They have scores, but "
                "count as unusual in their rows."
            )
        if self.refreshed_from is None and not has_skipgram():
            notices.append(
                f"Trained without skip-gram, as with {option('epochs', 0)}, because gensim is not "
                "installed. "
                "Analogies may be a little worse."
            )
        return notices


def train(
    dsn: str,
    table: str,
    options: TrainOptions = TrainOptions(),  # noqa: B008 - it is immutable
    progress: Progress | None = None,
    *,
    may_be_empty: bool = False,
    as_followed: bool = False,
) -> TrainResult:
    """Learn a new model version of `table`, which is written as in SQL.

    With `may_be_empty`, a table without rows gets a version in which every value scores NULL.
    With `as_followed`, it learns from the same related columns as the current version.
    """
    run = partial(_run, dsn, table, options, progress, may_be_empty=may_be_empty)
    return again_if_changed(partial(run, as_followed=as_followed))


def refresh(
    dsn: str,
    table: str,
    options: RunOptions = RunOptions(),  # noqa: B008 - it is immutable
    progress: Progress | None = None,
    *,
    may_be_empty: bool = False,
) -> TrainResult:
    """Make a new version from the current rows, with the working vectors and buckets of the old."""
    run = partial(_run, dsn, table, options, progress, is_refresh=True, may_be_empty=may_be_empty)
    return again_if_changed(run)


def run_claimed(dsn: str, claim: Claim, master: str | None = None) -> TrainResult:
    """Run a queued job. The worker that claimed it records any failure."""
    is_refresh = claim.task == "refresh"
    # The master is the worker's to choose, because its password goes there.
    chosen = {**claim.options, "master": master if claim.options.get("engine") == "spark" else None}
    table = str(claim.object_id)
    if is_refresh:
        options = RunOptions.from_mapping(chosen)
    else:
        with training_session(dsn) as connection:
            request = TrainRequest.from_mapping(chosen)
            options = resolve(connection, find_relation(connection, table), request).options
    return again_if_changed(
        partial(_run, dsn, table, options, None, is_refresh=is_refresh, claim=claim)
    )


def _run(
    dsn: str,
    table: str,
    given: RunOptions,
    progress: Progress | None,
    *,
    is_refresh: bool = False,
    may_be_empty: bool = False,
    as_followed: bool = False,
    claim: Claim | None = None,
) -> TrainResult:
    if given.engine == "spark":
        require_spark()
    tracker = Tracker()
    with training_session(dsn) as connection, ExitStack() as run:
        relation = find_relation(connection, table)
        # The lock's own transaction stores the model, so a run that lost it can publish nothing.
        writer, lock = run.enter_context(training_session(dsn)), run.enter_context(ExitStack())
        lock.enter_context(
            exclusive_training(connection, writer, relation, claim.job_id if claim else None)
        )
        if claim is not None:
            take_up(connection, claim)
        method = _method(connection, relation, given, is_refresh)
        options = method.options
        if as_followed:
            method = Training(options, like=current_model(connection, relation))
        following = method.following(connection, relation)

        snapshot = run.enter_context(ExitStack())
        source = snapshot.enter_context(open_source(dsn, relation, *following.relations))
        is_empty = may_be_empty and not source.has_rows()
        if is_empty:
            method = Training(options)
        plan = plan_columns(source, options) if is_empty else method.plan(source)
        plan = following.add_to(plan, source)
        require_unchanged(source.connection)
        if progress is not None:
            progress.planned(plan)
            tracker.listeners.append(progress.advanced)
        task = "refresh" if is_refresh else "train"
        job_id = claim.job_id if claim else record_start(connection, relation, task, options)
        reporting = run.enter_context(training_session(dsn))
        job = Job(reporting, job_id, claim, [connection, writer, source.connection])
        run.enter_context(_failure_recorded(job, tracker))
        tracker.listeners.append(job.advance)
        engine, budget = run.enter_context(_engine(options)), options.budget()

        tracker.begin(Phase.READ)
        batches = engine.read(source, plan.columns).kept()
        start = partial(LimitedCounts, plan.columns, plan.kept, budget, source.expected_rows)
        counts = batches.add_up(start, tracker.advance)
        vocabulary = Vocabulary.of(counts)
        followed = followed_pairs(engine, source, plan.columns, vocabulary, tracker.advance)
        require_unchanged(source.connection)
        if not engine.needs_snapshot_to_the_end:
            snapshot.close()  # It holds back vacuum.

        tracker.begin(Phase.ENCODE)
        others = run.enter_context(closing(OtherParts()))
        if is_empty:
            folded, unlearned = empty_model(plan.columns, vocabulary), 0
        else:
            _require_tokens(vocabulary)
            rows = batches.map(vocabulary.encode).kept()
            working = method.working(rows, vocabulary, tracker)
            if not options.predict:
                batches.discard()
            spill = run.enter_context(closing(Spill[Folded]()))
            folded = fold(
                rows, plan.columns, vocabulary, working, budget=budget, spill=spill, tracker=tracker
            )
            unlearned = len(vocabulary) - len(working.numbers)
            del working
            for each in (c for c in folded.columns if c.column.name in method.dormant):
                others.add(dormant_tuples(each.column_id, method.dormant.pop(each.column.name)))
            others.add(prediction_parts(batches, plan.columns, vocabulary, options, tracker))
            others.add(recommenders(rows, folded, source.columns, vocabulary, options, tracker))
            others.add(followed_recommenders(followed, options, tracker))

        tracker.begin(Phase.WRITE)
        parts, token_version = [VECTORS, *others.names], plan.columns[0].token_version
        with staged_model(connection, relation, options, parts, writer, token_version) as model:
            _write(model, folded, source, engine, tracker)
            others.write(model)
            version = model.publish(counts.rows, *source.state, method.base, deploy=options.deploy)
            job.succeed(writer, tracker.phase_seconds(), version)
        lock.close()

    return TrainResult(
        table=relation.name,
        version=version,
        model_id=model.model_id,
        job_id=job.job_id,
        deployed=options.deploy,
        rows=counts.rows,
        choices=plan.choices,
        tokens={each.column.name: each.totals.tokens for each in folded.columns},
        unlearned_tokens=unlearned,
        refreshed_from=None if method.base is None else method.base.version,
        phase_seconds=tracker.phase_seconds(),
        lost_columns=tuple(c.column.name for c in method.base.lost_columns) if method.base else (),
    )


@contextmanager
def _engine(options: TrainOptions) -> Iterator[Engine]:
    if options.engine == "local":
        with closing(LocalEngine(options.budget())) as local:
            yield local
        return
    from sqldi.engines.spark.engine import SparkEngine  # pyspark is an extra.

    with (
        open_cluster(options.master) as cluster,
        closing(SparkEngine(cluster, options.budget())) as distributed,
    ):
        yield distributed


def _method(
    connection: Connection, relation: Relation, given: RunOptions, is_refresh: bool
) -> Method:
    if not is_refresh:
        assert isinstance(given, TrainOptions)
        return Training(given)
    base = current_model(connection, relation)
    options = TrainOptions.from_mapping(base.options).run_with(given)
    # A version of an empty table has learned nothing that could be kept.
    return Refreshing(base, options) if base.source_rows else Training(options)


def _require_tokens(vocabulary: Vocabulary) -> None:
    if not len(vocabulary):
        raise InputError(
            "The source had no values by the time that it was read.",
            "Train a table or a view whose rows stay the same within a transaction.",
        )


def _write(
    model: StagedModel,
    whole: FoldedModel,
    source: Source,
    engine: Engine,
    tracker: Tracker,
) -> None:
    columns = whole.columns
    total = sum(folded.totals.tokens for folded in columns)
    written = 0
    # The key goes first, because other machines may write it, and need the table to themselves.
    for folded in sorted(columns, key=lambda each: each.partitioned is None):
        if folded.partitioned is not None:
            written = folded.totals.tokens
            engine.write(folded.partitioned, model, tracker.part(0, written / total))
        for piece in folded.pieces:
            constant = folded.totals.constant
            copy_vectors(model.connection, model.vectors, folded.column_id, piece, constant)
            written += len(piece.rows)
            tracker.advance(written / total)
    model.describe(model_fields(whole.rows, source.related), [_fields(c, source) for c in columns])


def _fields(folded: FoldedColumn, source: Source) -> dict[str, object]:
    name, related = folded.column.name, source.related if folded.column.is_related else None
    origin = related.followed[name] if related else source.columns[name]
    fields = column_fields(folded.column_id, folded.column, origin, folded.totals, folded.counted)
    if related:
        fields["path"] = related.paths[name] | {"token_share": folded.token_share}
    return fields | folded.row_fields


@contextmanager
def _failure_recorded(job: Job, tracker: Tracker) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if job.is_cancelled:
            job.fail(tracker.phase_seconds(), None)
            raise CancelledError(job.job_id) from None
        reason = error.message if isinstance(error, SqldiError) else str(error)
        job.fail(tracker.phase_seconds(), reason or repr(error))
        raise
    except BaseException:
        job.fail(tracker.phase_seconds(), None)
        raise
