"""The passes that make a version's predictors. A refresh runs all of them again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from sqldi.engines.engine import Dataset
from sqldi.engines.progress import Phase, Tracker
from sqldi.model.arrays import Batch
from sqldi.model.budget import Budget
from sqldi.model.kinds import Column
from sqldi.model.prediction.choosing import terms_of
from sqldi.model.prediction.predictor import (
    Effort,
    Predictor,
    TargetCounts,
    TargetPlan,
    fit,
    plan_target,
)
from sqldi.model.prediction.sample import TargetSample
from sqldi.model.prediction.sources import Coder, Rows, Source, is_filled, rows_of, size_of, take
from sqldi.model.vocabulary import Vocabulary
from sqldi.options import TrainOptions
from sqldi.store.predictors import code_tuples, predictor_tuples

_SAMPLE_ROWS = 40_000


def prediction_parts(
    batches: Dataset[Batch],
    columns: Sequence[Column],
    vocabulary: Vocabulary,
    options: TrainOptions,
    tracker: Tracker,
) -> Iterator[tuple[str, bytes]]:
    """Yield the name of a part with some of its tuples, until all are made."""
    if not options.predict:
        return
    # A new row brings only its own cells, so nothing else may vote.
    vocabulary = vocabulary.of_own_columns()
    batches = batches.map(partial(Batch.first, columns=len(vocabulary.columns)))
    ids = [column_id for column_id, column in enumerate(columns, 1) if not column.is_key]
    coded: set[int] = set()
    for target, predictor in _predictors(batches, vocabulary, options, tracker):
        yield from predictor_tuples(predictor, target.strengths, ids)
        terms = [target.outcomes, *(term for source in target.sources for term in source)]
        coded |= {term.column for term in terms if term.cuts is None}
    for index in sorted(coded):
        yield from code_tuples(ids[index], vocabulary.columns[index])


def _predictors(
    batches: Dataset[Batch],
    vocabulary: Vocabulary,
    options: TrainOptions,
    tracker: Tracker,
) -> Iterator[tuple[TargetPlan, Predictor]]:
    """A column without values gets none."""
    filled = {
        index: int(vocabulary.filled_rows[index])
        for index, entry in enumerate(vocabulary.columns)
        if entry.column.is_predictable
        and options.predicts(entry.column.name)
        and vocabulary.filled_rows[index]
    }
    if not filled:
        return
    tracker.begin(Phase.PREDICT)
    budget, rows = options.budget(), batches.map(partial(rows_of, vocabulary=vocabulary))
    effort = Effort.of(len(filled), vocabulary.source_rows)
    wanted = int(_SAMPLE_ROWS * effort.depth)
    shares = _sample_shares(filled, vocabulary, budget, wanted)
    sample = rows.add_up(partial(TargetSample, shares, options.seed), tracker.part(0, 0.1)).rows()
    terms = terms_of(vocabulary, sample)

    def sample_of(column: int) -> Rows:
        return take(sample, np.flatnonzero(is_filled(sample[column]))[:wanted])

    targets = []
    for column in filled:
        targets.append(plan_target(terms, column, sample_of(column), effort))
        tracker.advance(0.1 + 0.2 * len(targets) / len(filled))
    done, step = 0.3, 0.35 / len(targets)
    for group in _grouped(targets, vocabulary, budget):
        on_progress = tracker.part(done, done := done + step * len(group))
        counts = rows.add_up(partial(TargetCounts, group), on_progress, is_large=True)
        for target in group:
            own = Coder(sample_of(target.outcomes.column))
            # BLAS threads slow these small products down.
            with threadpool_limits(1):
                predictor = fit(counts.pop(own), own, int(budget.fitted_cells * effort.depth**1.5))
            yield target, predictor
            tracker.advance(done := done + step)


def _sample_shares(
    filled: dict[int, int], vocabulary: Vocabulary, budget: Budget, wanted: int
) -> dict[int, float]:
    cells = len(vocabulary.columns) + vocabulary.token_rows.sum() / vocabulary.source_rows
    # The samples of columns that most rows have are mostly the same rows.
    apart = 1 + sum(2 * rows < vocabulary.source_rows for rows in filled.values())
    each = max(min(wanted, budget.sample_tokens / cells / apart), 100)
    return {column: each / rows for column, rows in filled.items()}


def _grouped(
    targets: list[TargetPlan], vocabulary: Vocabulary, budget: Budget
) -> Iterator[list[TargetPlan]]:
    """Yield as many as can be counted in one pass. One that alone is too large loses sources."""
    cells = [vocabulary.source_rows + int(entry.rows.sum()) for entry in vocabulary.columns]

    def most_pairs(source: Source, target: TargetPlan) -> int:
        is_listed = len(source) == 1 and not vocabulary.columns[source[0].column].column.has_labels
        rows = cells[source[0].column] if is_listed else vocabulary.source_rows
        return min(size_of(source) * target.outcomes.size, rows)

    group: list[TargetPlan] = []
    room = budget.counted_pairs
    for target in targets:
        kept, needed = [], 0
        for source in target.sources:
            if needed + most_pairs(source, target) <= budget.counted_pairs:
                kept.append(source)
                needed += most_pairs(source, target)
        if needed > room:
            yield group
            group, room = [], budget.counted_pairs
        group.append(replace(target, sources=kept))
        room -= needed
    yield group
