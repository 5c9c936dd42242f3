"""The questions that a model answers."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from psycopg import sql

from sqldi.errors import InputError, SqldiError
from sqldi.explore.display import Card, ShownAsCard, progress_bar
from sqldi.explore.extras import needing
from sqldi.explore.frames import (
    as_count,
    as_params,
    as_text,
    as_texts,
    describe,
    to_frame,
    with_figures,
)
from sqldi.explore.session import Session
from sqldi.options import RunOptions
from sqldi.query import describing, ranking
from sqldi.query.deployed import Deployed, TrainedColumn, bound_condition
from sqldi.query.ranking import Ranked, look_up

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Params: TypeAlias = Sequence[Any] | Mapping[str, Any] | None

_SIMILARITY_PARTS = ("source_column", "contribution", "a_values", "b_values")
_COMMONALITY_PARTS = ("source_column", "share", "usual_share", "row_values")


class Model(ShownAsCard):
    """A table's model, from `Database.train` or `Database.model`. The deployed version answers.

    `column` defaults to the key. `where` is an SQL condition on the table's rows, with `params`
    for its `%s` or `%(name)s`; it applies before the best are chosen.

    An answer has a row per value: the value, its `score`, its number of `rows`, and the table's
    other columns. Where a value has several rows, these hold the median of a numeric column and
    the commonest value of any other.
    """

    def __init__(self, session: Session, table: str) -> None:
        self._session = session
        self._table = table

    @property
    def table(self) -> str:
        """The table's name, with its schema, as it is written in SQL."""
        return self._table

    @property
    def version(self) -> int:
        """The deployed version's number."""
        with self._session.deployed(self._table) as model:
            return model.version

    @property
    def columns(self) -> pd.DataFrame:
        """The trained columns: kind, number of vectors, and rows with a value."""
        with self._session.deployed(self._table) as model:
            return _column_frame(model)

    def most_similar(
        self,
        value: object,
        k: int = 10,
        *,
        column: str | None = None,
        among: str | None = None,
        where: str | None = None,
        params: Params = None,
    ) -> pd.DataFrame:
        """Return the k values most like this one, from its column or from the column `among`."""
        k = as_count("k", k, least=0)
        with self._session.deployed(self._table) as model:
            (known,) = look_up(model, model.column(column), [as_text(value)])
            candidates = known.column if among is None else model.column(among)
            condition = _condition(model, where, params)
            if condition is None:
                answer = _answer(model, candidates, ranking.nearest(model, known, candidates, k))
                if answer["rows"].all():
                    return answer
            best = ranking.rank(model, ranking.similarity(known, candidates), k, condition)
            return _answer(model, candidates, best, condition)

    def cluster(
        self,
        values: Iterable[object],
        k: int = 10,
        *,
        column: str | None = None,
        where: str | None = None,
        params: Params = None,
    ) -> pd.DataFrame:
        """Return the k other values that best belong with these."""
        if not (texts := as_texts(values)):
            raise InputError("A cluster needs at least one value.")
        with self._session.deployed(self._table) as model:
            question = ranking.cluster(look_up(model, model.column(column), texts))
            return _ask(model, question, k, _condition(model, where, params))

    def analogy(
        self,
        source1: object,
        target1: object,
        source2: object,
        k: int = 10,
        *,
        column: str | None = None,
        among: str | None = None,
        where: str | None = None,
        params: Params = None,
    ) -> pd.DataFrame:
        """Answer "source1 is to target1 as source2 is to what?", leaving out those three.

        The sources are values of `column`, and the targets of `among`, which defaults to it.
        """
        with self._session.deployed(self._table) as model:
            first, second = look_up(model, model.column(column), as_texts([source1, source2]))
            targets = first.column if among is None else model.column(among)
            (target,) = look_up(model, targets, [as_text(target1)])
            question = ranking.analogy(first, target, second)
            return _ask(model, question, k, _condition(model, where, params))

    def outliers(
        self,
        k: int = 10,
        *,
        column: str | None = None,
        min_rows: int = 1,
        where: str | None = None,
        params: Params = None,
    ) -> pd.DataFrame:
        """Return the k least typical values, of those trained on at least `min_rows` rows."""
        with self._session.deployed(self._table) as model:
            question = ranking.commonality(model, model.column(column))
            condition = _condition(model, where, params)
            return _ask(model, question, k, condition, as_count("min_rows", min_rows))

    def explain(
        self, a: object, b: object = None, *, column: str | None = None, among: str | None = None
    ) -> pd.DataFrame:
        """Say, column by column, why two values are alike, or what sets one value apart.

        With two, the contributions add up to their similarity; `among` names b's column if it is
        another. With one, the shares add up to 1. `attrs["score"]` holds the score.
        """
        with self._session.deployed(self._table) as model:
            (first,) = look_up(model, model.column(column), [as_text(a)])
            other = None
            if b is not None:
                of_b = first.column if among is None else model.column(among)
                other = (look_up(model, of_b, [as_text(b)])[0].text, of_b.name)
            elif among is not None:
                raise InputError("among names the column of a second value, and there is none.")
            rows, score = describing.explanation(model, first.column.name, first.text, other)
        answer = to_frame(_COMMONALITY_PARTS if other is None else _SIMILARITY_PARTS, rows)
        answer.attrs["score"] = score
        return answer

    def duplicates(
        self,
        min_score: float = 0.99,
        *,
        column: str | None = None,
        same: str | Sequence[str] = (),
        min_rows: int = 1,
        where: str | None = None,
        params: Params = None,
        max_pairs: int = 1_000_000,
    ) -> pd.DataFrame:
        """Return every pair of values that scores at least `min_score`, exactly, best first.

        `same` names columns in which the two must also be exactly equal. Each column comes twice,
        ending in `_a` and `_b`. An answer of more than `max_pairs` is refused, never cut short.
        Needs faiss.
        """
        with needing("faiss"):
            from sqldi.explore import groups
        if not isinstance(min_score, Real) or not -1 <= float(min_score) <= 1:
            raise InputError(f"min_score cannot be {min_score!r}.", "Give a number from -1 to 1.")
        with (
            self._session.deployed(self._table) as model,
            progress_bar(quiet=self._session.quiet) as advance,
        ):
            return groups.duplicates(
                model,
                model.column(column),
                _condition(model, where, params),
                min_score=float(min_score),
                same=as_texts(same),
                min_rows=as_count("min_rows", min_rows),
                max_pairs=as_count("max_pairs", max_pairs),
                advance=advance,
            )

    def segments(
        self,
        k: int = 8,
        *,
        column: str | None = None,
        where: str | None = None,
        params: Params = None,
        seed: int = 1,
    ) -> pd.DataFrame:
        """Split the values into k segments by k-means. Needs faiss.

        Each value comes with its `segment`, from 1 for the largest, that segment's `description`
        by its most over-represented values, and its `score` against the segment's centre.
        """
        with needing("faiss"):
            from sqldi.explore import groups
        count, seed = as_count("k", k), as_count("seed", seed, least=0)
        with self._session.deployed(self._table) as model:
            condition = _condition(model, where, params)
            return groups.segments(model, model.column(column), condition, count, seed)

    def embeddings(
        self, *, column: str | None = None, where: str | None = None, params: Params = None
    ) -> pd.DataFrame:
        """Return every value with its `embedding`. `numpy.stack` makes a matrix of that column."""
        with self._session.deployed(self._table) as model:
            trained, condition = model.column(column), _condition(model, where, params)
            tokens, vectors = describing.read_vectors(model, trained, condition)
            rows, cells = describe(model, trained, tokens, condition)
        return with_figures(cells, {"embedding": list(vectors), "rows": rows})

    def rows(self, values: object, *, column: str | None = None) -> pd.DataFrame:
        """Return the table's own rows for a value or a list of values, in that order."""
        with self._session.deployed(self._table) as model:
            trained = model.column(column)
            known = look_up(model, trained, as_texts(values))
            tokens = [token for value in known for token in value.tokens]
            names = {trained.name: None} | model.source_columns
            found = to_frame(list(names), describing.source_rows(model, trained, tokens))
            return found[list(model.source_columns)]

    def refresh(self, **options: Any) -> "Model":
        """Take in the current rows without learning anew. Takes `sqldi refresh`'s options."""
        from sqldi.explore.runs import run_and_show

        run_and_show(self._session, self._table, RunOptions.from_mapping(options))
        return self

    def plot_map(
        self,
        color: str | pd.Series | None = None,
        *,
        column: str | None = None,
        where: str | None = None,
        params: Params = None,
        max_points: int = 2000,
        seed: int = 1,
    ) -> "Figure":
        """Draw the values in two dimensions, by t-SNE, with similar ones close together.

        `color` is a column's name, or a Series indexed by value. Past `max_points`, it samples.
        """
        with needing("matplotlib"):
            from sqldi.explore import model_plots
        most, seed = as_count("max_points", max_points), as_count("seed", seed, least=0)
        with self._session.deployed(self._table) as model:
            condition = _condition(model, where, params)
            return model_plots.value_map(model, model.column(column), condition, color, most, seed)

    def plot_explanation(
        self, a: object, b: object = None, *, column: str | None = None, among: str | None = None
    ) -> "Figure":
        """Draw what `explain` returns, as bars."""
        with needing("matplotlib"):
            from sqldi.explore import plots
        parts = self.explain(a, b, column=column, among=among)
        if b is None:
            return plots.commonality_bars(parts, str(a))
        return plots.similarity_bars(parts, str(a), str(b))

    def plot_buckets(self, column: str) -> "Figure":
        """Draw a numeric column's buckets over the histogram of its current rows."""
        with needing("matplotlib"):
            from sqldi.explore import model_plots
        with self._session.deployed(self._table) as model:
            return model_plots.bucket_histogram(model, model.column(column))

    def _card(self) -> Card:
        try:
            with self._session.deployed(self._table) as model:
                about = (
                    f"Version {model.version}, from {model.source_rows:,} rows, "
                    f"trained {model.trained_at:%Y-%m-%d %H:%M %Z}"
                )
                return Card(f"Model of {model.relation.name}", [about], _column_frame(model))
        except SqldiError as error:
            return Card(f"Model of {self._table}", [error.message])


def _condition(model: Deployed, where: str | None, params: Params) -> sql.Composed | None:
    if where is None and params is None:
        return None
    if not isinstance(where, str) or not where.strip():
        raise InputError(
            "where must be a condition in SQL, and params needs one.",
            'For example: where="amount > %s", params=[100].',
        )
    return bound_condition(model.connection, where, as_params(params))


def _ask(
    model: Deployed,
    question: ranking.Question,
    k: int,
    condition: sql.Composable | None,
    min_rows: int = 1,
) -> pd.DataFrame:
    best = ranking.rank(model, question, as_count("k", k, least=0), condition, min_rows)
    return _answer(model, question.column, best, condition)


def _answer(
    model: Deployed,
    column: TrainedColumn,
    best: Sequence[Ranked],
    condition: sql.Composable | None = None,
) -> pd.DataFrame:
    rows, cells = describe(model, column, [each.token for each in best], condition)
    scores = np.array([each.score for each in best], float)
    return with_figures(cells, {"score": scores, "rows": np.array(rows, np.int64)})


def _column_frame(model: Deployed) -> pd.DataFrame:
    rows = [(c.name, c.kind.value, c.tokens, c.rows) for c in model.columns.values()]
    return to_frame(("column", "kind", "vectors", "rows"), rows)
