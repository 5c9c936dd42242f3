"""The questions that a deployed model answers about the values of a column."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import TypeAlias

import numpy as np
from psycopg import sql

from sqldi.api.contrasts import COMMON_TO_ALL, contrasts
from sqldi.api.reasons import Wording
from sqldi.api.session import Session
from sqldi.api.values import Params, Table, whole_number
from sqldi.errors import InputError
from sqldi.model.arrays import Doubles, Vectors
from sqldi.names import find_column
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection, read_only, require_catalog
from sqldi.query import describing, new_rows, ranking
from sqldi.query.conditions import bound_condition
from sqldi.query.deployed import Deployed, TrainedColumn, find_deployed
from sqldi.query.ranking import Known, Ranked, look_up
from sqldi.spelling import option

NewRow: TypeAlias = new_rows.NewRow
Given: TypeAlias = str | NewRow

_SIMILARITY_PARTS = ("source_column", "contribution", "a_values", "b_values", "fact")
_COMMONALITY_PARTS = ("source_column", "share", "usual_share", "row_values", "fact")
_REMAINDERS = {
    "(constant)": COMMON_TO_ALL,
    "(changed rows)": "the rows have changed since training",
}


@dataclass(frozen=True)
class ModelSummary:
    table: str
    version: int
    trained_at: datetime
    source_rows: int
    # Each trained column's kind, number of vectors, and rows with a value.
    columns: Table


# Where someone waits for reasons, they rest on about this many rows in all.
ROWS_FOR_REASONS = 8000


@dataclass(frozen=True)
class Values:
    """The values of one column that have a row which passes a condition. `values_of` makes it.

    A value is given as the text that PostgreSQL would read, and a row may stand in its place. An
    answer has a row for each value: the value, its `score`, its number of `rows`, and what is
    typical of them in the other columns.
    """

    model: Deployed
    column: TrainedColumn
    condition: sql.Composable | None
    # Whether an answer also has a `reason` in words.
    with_reasons: bool = False
    # The tokens that `vectors` keeps to, if not all.
    sample: Sequence[str] | None = None
    # If set, reasons rest on a sample of about this many rows of each value that has more.
    most_rows: int | None = None

    def giving_reasons(self, wanted: bool) -> "Values":
        return replace(self, with_reasons=bool(wanted))

    def sampled(self, count: int, including: Sequence[str]) -> "Values":
        wanted = [t for known in look_up(self.model, self.column, including) for t in known.tokens]
        chosen = describing.sampled_tokens(self.model, self.column, self.condition, count)
        most_rows = max(ROWS_FOR_REASONS // max(len(chosen), 1), 5)
        return replace(self, sample=[*chosen, *wanted], most_rows=most_rows)

    def vectors(self) -> tuple[list[str], Vectors]:
        return describing.read_vectors(self.model, self.column, self.condition, only=self.sample)

    @cached_property
    def may_explain(self) -> bool:
        return describing.may_explain(self.model, self.column)

    @property
    def readable_columns(self) -> list[str]:
        return list(self.model.source_columns)

    def readable_column(self, name: object) -> str:
        if (found := find_column(name, self.model.source_columns)) is None:
            raise InputError(
                f"{self.model.relation.name} has no column {name!r} that you may read.",
                f"The columns are {', '.join(self.model.source_columns)}.",
            )
        return found

    def most_similar(self, given: Given, k: int, among: str | None = None) -> Table:
        k, candidates = whole_number("k", k, least=0), self._among(among)
        (known,) = self._known([given])
        question = ranking.similarity(known, candidates.column)
        if self.condition is None and (isinstance(given, str) or candidates.column.kind.is_key):
            if isinstance(given, str):
                best = ranking.nearest(self.model, known, candidates.column, k)
            else:
                best = [Ranked(*found) for found in new_rows.nearest_keys(self.model, given, k)]
            # This quick way may name values whose rows have gone. If so, rank by the rows.
            if (answer := candidates._answer(best, question))["rows"].all():
                return answer
        return candidates._best(question, k)

    def least_similar(self, given: Given, k: int, among: str | None = None) -> Table:
        candidates = self._among(among)
        question = ranking.similarity(self._known([given])[0], candidates.column)
        return candidates._best(replace(question, lowest_first=True), k)

    def cluster(self, given: Sequence[Given], k: int) -> Table:
        if not given:
            raise InputError("A cluster needs at least one value.")
        return self._best(ranking.cluster(self._known(given)), k)

    def analogy(
        self, source1: Given, target1: Given, source2: Given, k: int, among: str | None = None
    ) -> Table:
        first, second = self._known([source1, source2])
        targets = self._among(among)
        (target,) = targets._known([target1])
        return targets._best(ranking.analogy(first, target, second), k)

    def outliers(self, k: int, min_rows: int = 1) -> Table:
        question = ranking.commonality(self.model, self.column)
        return self._best(question, k, whole_number("min_rows", min_rows))

    def explain(self, a: str, b: str | None, among: str | None = None) -> tuple[Table, float]:
        """Return the parts and the score of a's similarity to b, or without b its commonality."""
        (first,) = look_up(self.model, self.column, [a])
        if b is None and among is not None:
            raise InputError("among names the column of a second value, and there is none.")
        if b is None:
            rows, score = describing.explanation(self.model, self.column.name, a, None)
            names, facts = _COMMONALITY_PARTS, Wording(self.model).traits(first)
        else:
            (second,) = look_up(self.model, self._among(among).column, [b])
            other = (b, second.column.name)
            rows, score = describing.explanation(self.model, self.column.name, a, other)
            contributions = {name: share for name, share, *_ in rows}
            names = _SIMILARITY_PARTS
            facts = contrasts(self.model, first, second, contributions)
        facts = _REMAINDERS | facts
        return Table.of_rows(names, [(*row, facts.get(row[0])) for row in rows]), score

    def embeddings(self) -> Table:
        tokens, vectors = self.vectors()
        rows, cells = self.describe(tokens)
        return cells.with_figures({"embedding": list(vectors), "rows": rows})

    def source_rows(self, texts: Sequence[str]) -> Table:
        """Return the table's own rows for these values, in their order."""
        known = look_up(self.model, self.column, texts)
        tokens = [token for value in known for token in value.tokens]
        names = self.model.row_names(self.column)
        found = Table.of_rows(names, describing.source_rows(self.model, self.column, tokens))
        return Table(self.readable_columns, [found[name] for name in self.readable_columns])

    def describe(self, tokens: Sequence[str]) -> tuple[list[int], Table]:
        """Return each token's number of rows, and a table of its value and its typical cells."""
        # A typical cell takes sorting all of a value's rows, which a sample is meant to avoid.
        only = None if self.sample is None else ()
        names, rows = describing.typical_rows(self.model, self.column, tokens, self.condition, only)
        by_token = {row[0]: row for row in rows}
        gone = (None, 0, *[None] * len(names))
        found = [by_token.get(token, gone) for token in tokens]
        values = describing.typed_values(self.model, self.column, tokens)
        cells = [(value, *row[2:]) for value, row in zip(values, found, strict=True)]
        return [row[1] for row in found], Table.of_rows([self.column.name, *names], cells)

    def _known(self, given: Sequence[Given]) -> list[Known]:
        texts = [each for each in given if isinstance(each, str)]
        values = iter(look_up(self.model, self.column, texts))
        return [
            next(values)
            if isinstance(each, str)
            else Known(self.column, None, [], new_rows.vector_of(self.model, each))
            for each in given
        ]

    def _among(self, name: str | None) -> "Values":
        return self if name is None else replace(self, column=self.model.column(name))

    def _best(self, question: ranking.Question, k: int, min_rows: int = 1) -> Table:
        k = whole_number("k", k, least=0)
        best = ranking.rank(self.model, question, k, self.condition, min_rows)
        return self._answer(best, question)

    def _answer(self, best: Sequence[Ranked], question: ranking.Question) -> Table:
        tokens = [each.token for each in best]
        rows, cells = self.describe(tokens)
        figures: dict[str, object] = {"score": np.array([each.score for each in best], float)}
        if self.with_reasons:
            figures["reason"] = self._reasons(tokens, question) if tokens else []
        return cells.with_figures(figures | {"rows": np.array(rows, np.int64)})

    def _reasons(self, tokens: Sequence[str], question: ranking.Question) -> list[str]:
        wording, given = Wording(self.model, self.most_rows), question.given
        if not given:
            return wording.oddities(self.column, tokens)
        if question.lowest_first:
            return wording.likenesses(self.column, tokens, -question.direction, None)
        alone = given[0] if len(given) == 1 else None
        return wording.likenesses(self.column, tokens, question.direction, alone)


@contextmanager
def values_of(
    session: Session,
    table: str,
    column: str | None = None,
    where: str | None = None,
    params: Params = None,
) -> Iterator[Values]:
    """Yield a column's values, by default the key's. In the block, model and rows do not change."""
    with deployed_model(session, table) as model:
        yield Values(
            model,
            model.column(column),
            condition_of(model.connection, model.relation, where, params),
        )


def commonality_of_rows(session: Session, table: str, rows: Sequence[NewRow]) -> Doubles:
    with deployed_model(session, table) as model:
        return new_rows.commonalities(model, rows)


def explain_row(session: Session, table: str, row: NewRow) -> tuple[Table, float]:
    """Return the parts and the score of a row's commonality."""
    with deployed_model(session, table) as model:
        parts, score = new_rows.explanation(model, row)
        return Table.of_rows(_COMMONALITY_PARTS, [(*p, p[-1] or "empty") for p in parts]), score


def summarize(session: Session, table: str) -> ModelSummary:
    with deployed_model(session, table) as model:
        rows = model.listed_columns()
        columns = Table.of_rows(("column", "kind", "vectors", "rows"), rows)
        name = model.relation.name
        return ModelSummary(name, model.version, model.trained_at, model.source_rows, columns)


@contextmanager
def deployed_model(session: Session, table: str) -> Iterator[Deployed]:
    with session.connection() as connection, read_only(connection, {"jit": "off"}):
        require_catalog(connection)
        yield find_deployed(connection, table)


def condition_of(
    connection: Connection, relation: Relation, where: str | None, params: Params
) -> sql.Composed | None:
    if where is None and params is None:
        return None
    if not isinstance(where, str) or not where.strip():
        raise InputError(
            "where must be a condition in SQL, and params needs one.",
            f"For example: {option('where', 'amount > 100')}.",
        )
    return bound_condition(connection, relation, where, params)
