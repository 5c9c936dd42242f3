"""The two ways to come by a model's columns and working vectors: learn them, or keep them."""

from typing import Protocol

import numpy as np

from sqldi.engines.engine import Collected, Dataset
from sqldi.engines.following import Following, Keeping, Searching
from sqldi.engines.learning import learn
from sqldi.engines.plan import Plan, make_plan, plan_refresh
from sqldi.engines.progress import Phase, Tracker
from sqldi.model.arrays import Encoded
from sqldi.model.dormant import Dormant, carry_over
from sqldi.model.vocabulary import Vocabulary
from sqldi.model.working import Working
from sqldi.options import TrainOptions
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection
from sqldi.source.snapshot import Source
from sqldi.store.dormant import read_dormant
from sqldi.store.respelling import respelled
from sqldi.store.stored_model import StoredModel


class Method(Protocol):
    options: TrainOptions
    # What `working` has found no use for, by the name of its column.
    dormant: dict[str, Dormant]

    @property
    def base(self) -> StoredModel | None:
        """The version whose working vectors are kept."""

    def following(self, connection: Connection, relation: Relation) -> Following: ...

    def plan(self, source: Source) -> Plan: ...

    def working(self, rows: Dataset[Encoded], vocabulary: Vocabulary, tracker: Tracker) -> Working:
        """Make the first pass over the rows, which encodes them, and begin the phase FOLD."""


class Training:
    base = None

    def __init__(self, options: TrainOptions, like: StoredModel | None = None) -> None:
        """With `like`, it follows no columns but those that this version has."""
        options.require_trainable()
        self.dormant: dict[str, Dormant] = {}
        self.options = options
        self._like = like

    def following(self, connection: Connection, relation: Relation) -> Following:
        if self._like is None and self.options.follows:
            return Searching(connection, relation, self.options)
        return Keeping(connection, self._like, with_tokens=False)

    def plan(self, source: Source) -> Plan:
        return make_plan(source, self.options)

    def working(self, rows: Dataset[Encoded], vocabulary: Vocabulary, tracker: Tracker) -> Working:
        return learn(rows, vocabulary, self.options, tracker)


class Refreshing:
    def __init__(self, base: StoredModel, options: TrainOptions) -> None:
        self.base = base
        self.dormant: dict[str, Dormant] = {}
        self.options = options

    def following(self, connection: Connection, relation: Relation) -> Following:
        return Keeping(connection, self.base, with_tokens=True)

    def plan(self, source: Source) -> Plan:
        return plan_refresh(source, self.base, self.options)

    def working(self, rows: Dataset[Encoded], vocabulary: Vocabulary, tracker: Tracker) -> Working:
        rows.map(_row_count).add_up(Collected[int], tracker.advance)
        tracker.begin(Phase.FOLD)
        numbers, vectors = [], []
        earlier = read_dormant(self.base)
        for entry in vocabulary.columns:
            name, tokens = entry.column.name, entry.counted.former_tokens or entry.tokens
            stored, learned = self.base.working_vectors(name)
            stored = respelled(self.base, name, stored, tokens)
            places, kept, left = carry_over(tokens, stored, learned, earlier[name])
            numbers.append(places + entry.span.start)
            vectors.append(kept)
            if len(left.digests):
                self.dormant[name] = left
        return Working(np.concatenate(numbers), np.concatenate(vectors))


def _row_count(rows: Encoded) -> int:
    return len(rows.fill)
