"""The two ways to come by a model's columns and working vectors: learn them, or keep them."""

from typing import Protocol

import numpy as np

from sqldi.engines.engine import Collected, Dataset
from sqldi.engines.learning import learn
from sqldi.engines.plan import Plan, make_plan, plan_refresh
from sqldi.engines.progress import Phase, Tracker
from sqldi.model.arrays import Encoded, find_tokens
from sqldi.model.vocabulary import Vocabulary
from sqldi.model.working import Working
from sqldi.options import TrainOptions
from sqldi.source.snapshot import Source
from sqldi.store.stored_model import StoredModel


class Method(Protocol):
    options: TrainOptions

    @property
    def base(self) -> StoredModel | None:
        """The version whose working vectors are kept."""

    def plan(self, source: Source) -> Plan: ...

    def working(self, rows: Dataset[Encoded], vocabulary: Vocabulary, tracker: Tracker) -> Working:
        """Make the first pass over the rows, which encodes them, and begin the phase FOLD."""


class Training:
    base = None

    def __init__(self, options: TrainOptions) -> None:
        options.require_trainable()
        self.options = options

    def plan(self, source: Source) -> Plan:
        return make_plan(source, self.options)

    def working(self, rows: Dataset[Encoded], vocabulary: Vocabulary, tracker: Tracker) -> Working:
        return learn(rows, vocabulary, self.options, tracker)


class Refreshing:
    def __init__(self, base: StoredModel, options: TrainOptions) -> None:
        self.base = base
        self.options = options

    def plan(self, source: Source) -> Plan:
        return plan_refresh(source, self.base, self.options)

    def working(self, rows: Dataset[Encoded], vocabulary: Vocabulary, tracker: Tracker) -> Working:
        rows.map(_row_count).add_up(Collected[int], tracker.advance)
        tracker.begin(Phase.FOLD)
        numbers, vectors = [], []
        for entry in vocabulary.columns:
            tokens, stored = self.base.working_vectors(entry.column.name)
            places = find_tokens(tokens, entry.counted.former_tokens or entry.tokens)
            still_present = np.argsort(places)[np.count_nonzero(places < 0) :]
            numbers.append(places[still_present] + entry.span.start)
            vectors.append(stored[still_present])
        return Working(np.concatenate(numbers), np.concatenate(vectors))


def _row_count(rows: Encoded) -> int:
    return len(rows.fill)
