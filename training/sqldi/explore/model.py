"""The questions that a model answers."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from sqldi.api.questions import Values, commonality_of_rows, explain_row, summarize, values_of
from sqldi.api.recommendations import Offer, offer_of
from sqldi.api.values import Params, Table
from sqldi.errors import InputError, SqldiError
from sqldi.explore.display import Card, ShownAsCard, progress_bar
from sqldi.explore.extras import needing
from sqldi.explore.frames import as_params, as_text, as_texts, records_frame, to_frame
from sqldi.explore.labels import TableLabels
from sqldi.explore.new_rows import (
    all_as_given,
    as_given,
    as_pandas,
    as_rows,
    given_rows,
    index_for,
    is_row,
)
from sqldi.explore.session import PythonSession, as_options
from sqldi.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Model(ShownAsCard):
    """A table's model, from `sqldi.fit`, `Database.train` or `Database.model`.

    The deployed version answers, and each call sees one snapshot of the model and the rows.

    `column` defaults to the key. `where` is an SQL condition on the table's rows, with `params`
    for its `%s` or `%(name)s`; it applies before the best are chosen.

    An answer has a row per value: the value, its `score`, its number of `rows`, and the table's
    other columns. Where a value has several rows, these hold the median of a numeric column and
    the commonest value of any other. `reasons=True` adds a `reason` in words. A column whose name
    the answer needs gets the prefix `source_`. The values of a numeric column are its buckets, and
    those of a text column are its words. A composite key's parts come as columns too.

    Integers with NULLs are `Int64`. `numeric` becomes `float64`, unless a value is beyond 2^53.
    A date that Python cannot hold, such as `infinity`, comes as text.

    In `most_similar`, `cluster`, `analogy` and `explain`, a new row may stand for a value. It is a
    dict or a Series, labelled by the table's columns.
    """

    def __init__(
        self, session: PythonSession, table: str, labels: TableLabels | None = None
    ) -> None:
        self._session = session
        self._labels = labels or TableLabels()
        self._table = table

    @property
    def table(self) -> str:
        """The table's name, with its schema, as it is written in SQL."""
        return self._table

    @property
    def version(self) -> int:
        """The deployed version's number."""
        return summarize(self._session, self._table).version

    @property
    def columns(self) -> pd.DataFrame:
        """The trained columns: kind, number of vectors, and rows with a value."""
        return self._labels.named(to_frame(summarize(self._session, self._table).columns))

    def most_similar(
        self,
        value: object,
        k: int = 10,
        *,
        column: str | None = None,
        among: str | None = None,
        where: str | None = None,
        params: Params = None,
        reasons: bool = False,
    ) -> pd.DataFrame:
        """Return the k values most like this one, from its column or from the column `among`."""
        if is_row(value) and column is None:
            column = among
        given = as_given(self._labels.value(value, column))
        with self._values(column, where, params) as values:
            found = values.giving_reasons(reasons).most_similar(
                given, k, self._labels.column(among)
            )
        return self._answer(found, column if among is None else among)

    def cluster(
        self,
        values: Iterable[object],
        k: int = 10,
        *,
        column: str | None = None,
        where: str | None = None,
        params: Params = None,
        reasons: bool = False,
    ) -> pd.DataFrame:
        """Return the k other values that best belong with these."""
        given = all_as_given(self._labels.values(values, column))
        with self._values(column, where, params) as candidates:
            return self._answer(candidates.giving_reasons(reasons).cluster(given, k), column)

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
        reasons: bool = False,
    ) -> pd.DataFrame:
        """Answer "source1 is to target1 as source2 is to what?", leaving out those three.

        The sources are values of `column`, and the targets of `among`, which defaults to it.
        """
        targets = column if among is None else among
        pairs = ((source1, column), (target1, targets), (source2, column))
        a, b, c = (as_given(self._labels.value(*pair)) for pair in pairs)
        with self._values(column, where, params) as values:
            found = values.giving_reasons(reasons).analogy(a, b, c, k, self._labels.column(among))
        return self._answer(found, targets)

    def outliers(
        self,
        k: int = 10,
        *,
        column: str | None = None,
        min_rows: int = 1,
        where: str | None = None,
        params: Params = None,
        reasons: bool = False,
    ) -> pd.DataFrame:
        """Return the k least typical values, of those trained on at least `min_rows` rows."""
        with self._values(column, where, params) as values:
            return self._answer(values.giving_reasons(reasons).outliers(k, min_rows), column)

    def commonality(self, rows: pd.DataFrame | pd.Series | Mapping[str, Any]) -> pd.Series | float:
        """Score rows that need not be in the table. Low means outlier; an empty row gets NaN.

        A DataFrame gives a Series with its index, by one query. A dict or a Series gives a number.
        """
        rows = as_pandas(rows)
        scores = commonality_of_rows(self._session, self._table, as_rows(self._labels.rows(rows)))
        if isinstance(rows, pd.DataFrame):
            return pd.Series(scores, index=rows.index, name="score")
        return float(scores[0])

    def explain(
        self, a: object, b: object = None, *, column: str | None = None, among: str | None = None
    ) -> pd.DataFrame:
        """Say, column by column, why two values are alike, or what sets one value apart.

        With two, the contributions add up to their similarity; `among` names b's column if it is
        another. With one, the shares add up to 1. The strongest come first, each with a `fact`.
        `attrs["score"]` holds the score.
        """
        a = self._labels.value(a, column)
        b = None if b is None else self._labels.value(b, column if among is None else among)
        if not (is_row(a) or is_row(b)):
            with self._values(column) as values:
                other = None if b is None else as_text(b)
                parts, score = values.explain(as_text(a), other, self._labels.column(among))
        elif b is None and column is None and among is None:
            parts, score = explain_row(self._session, self._table, as_rows(a)[0])
        else:
            raise InputError("A row is explained by itself.", "Leave out the other arguments.")
        answer = self._labels.named(to_frame(parts))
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

        `same` names columns in which the two must also be exactly equal, or both NULL. Each column
        comes twice, ending in `_a` and `_b`. An answer of more than `max_pairs` is refused, never
        cut short, as is one of over both 100 MB and 2 kB times `max_pairs`. Rows that fill under
        half as many columns as the average are left out, unless `min_score` is -1. Needs faiss.
        """
        with needing("faiss"):
            from sqldi.api.duplicates import duplicates
        with (
            self._values(column, where, params) as values,
            progress_bar(quiet=self._session.quiet) as advance,
        ):
            found = duplicates(
                values,
                min_score=min_score,
                same=as_texts(self._labels.columns(same)),
                min_rows=min_rows,
                max_pairs=max_pairs,
                advance=advance,
            )
        sides = {
            f"{name}_{side}": cells.array.take(places)
            for name, cells in self._labels.listed(to_frame(found.values), column).items()
            for side, places in zip("ab", found.pairs.T, strict=True)
        }
        answer = pd.DataFrame(sides, copy=False)
        answer.insert(2, "score", found.scores)
        return answer

    def segments(
        self,
        k: int = 8,
        *,
        column: str | None = None,
        where: str | None = None,
        params: Params = None,
        seed: int = 1,
        reasons: bool = False,
    ) -> pd.DataFrame:
        """Split the values into k segments by k-means.

        Each value comes with its `segment`, from 1 for the largest, that segment's `description`
        by its most over-represented values, and its `score` against the segment's centre.
        """
        from sqldi.api.segments import segments  # This is slow to load.

        with self._values(column, where, params) as values:
            return self._answer(segments(values.giving_reasons(reasons), k, seed), column)

    def embeddings(
        self, *, column: str | None = None, where: str | None = None, params: Params = None
    ) -> pd.DataFrame:
        """Return every value with its `embedding`. `numpy.stack` makes a matrix of that column."""
        with self._values(column, where, params) as values:
            return self._answer(values.embeddings(), column)

    def rows(self, values: object, *, column: str | None = None) -> pd.DataFrame:
        """Return the table's own rows for a value or a list of values, in that order."""
        return self._rows(as_texts(self._labels.values(values, column)), column)

    def predict(
        self, rows: object, column: str | None = None, value: object = None
    ) -> pd.DataFrame:
        """Predict a column for a key, a list of keys, a dict, a Series, or a DataFrame's rows.

        The answer has the keys or the DataFrame's index, the `predicted` value, its `probability`
        or that of `value`, and the `surprise` of the row's own cell. `column` defaults to the only
        one that is predicted.
        """
        from sqldi.api.predictions import predict

        rows = as_pandas(rows)
        given, index = given_rows(self._labels.rows(rows)), index_for(rows)
        wanted = None if value is None else as_text(value)
        found = predict(self._session, self._table, given, self._labels.column(column), wanted)
        return to_frame(found).set_axis(index)

    def explain_prediction(
        self, row: object, column: str | None = None, value: object = None
    ) -> pd.DataFrame:
        """Say what speaks for and against the prediction for a key or a row, or for `value`.

        Of the `rows` with each `source_value`, `agreeing_rows` have that value. `attrs` holds the
        `column`, the `value` and its `probability`.
        """
        from sqldi.api.predictions import explain_prediction

        wanted = None if value is None else as_text(value)
        given, column = as_given(self._labels.value(row, None)), self._labels.column(column)
        found = explain_prediction(self._session, self._table, given, column, wanted)
        answer = self._labels.named(to_frame(found.parts))
        answer.attrs.update(column=found.column, value=found.value, probability=found.probability)
        return answer

    def recommend(
        self,
        value: object,
        among: str,
        k: int = 10,
        *,
        column: str | None = None,
        only: Iterable[object] | None = None,
        where: str | None = None,
        params: Params = None,
    ) -> pd.DataFrame:
        """Return the k values of `among` that suit this one best, and share no row with it yet.

        Each `item` has a `score`, and `because` names the held item that counted most, or is
        "(popular)". `only` lists the items that may be offered. A list of values gets k each, and
        a first column `value`. `where` cannot choose among a related table's items.
        """
        is_many = pd.api.types.is_list_like(value) and not isinstance(value, tuple | pd.DataFrame)
        given = list(value) if is_many and isinstance(value, Iterable) else [value]
        with self._offer(among, only, where, params) as offer:
            holders = as_texts(self._labels.values(given, column))
            answer = to_frame(offer.recommend(holders, self._labels.column(column), k))
        places = answer.pop("place")
        if is_many:
            answer.insert(0, "value", [given[place] for place in places])
        return answer

    def recommend_for(
        self,
        items: object,
        among: str,
        k: int = 10,
        *,
        only: Iterable[object] | None = None,
        where: str | None = None,
        params: Params = None,
    ) -> pd.DataFrame:
        """Return the k other values of `among` that go best with these, as `recommend` does."""
        with self._offer(among, only, where, params) as offer:
            return to_frame(offer.recommend_for(as_texts(items), k))

    def explain_column(self, column: str | None = None) -> pd.DataFrame:
        """Say which columns separate a predicted column's values, strongest first, with counts."""
        from sqldi.api.evaluation import Separator, predicted_column

        column = self._labels.column(column)
        found = predicted_column(self._session, self._table, column, with_separators=True)
        return self._labels.named(records_frame(Separator, found.separators))

    def audit(
        self,
        k: int = 100,
        *,
        columns: str | Sequence[str] | None = None,
        where: str | None = None,
        params: Params = None,
    ) -> pd.DataFrame:
        """Return the k cells that are likeliest to be wrong, with what was expected and why.

        If the model does not predict `columns`, by default all, a version that does is trained.
        """
        from sqldi.api import audit

        names = None if columns is None else as_texts(self._labels.columns(columns))
        plan = audit.plan_audit(self._session, self._table, k, names, where, as_params(params))
        if plan.notice:
            self._session.show(Card(plan.notice))
        if plan.training:
            from sqldi.api.training import train  # This is slow to load.

            run = partial(train, self._session, self._table, plan.training)
            self._session.show_run(run, with_kinds=True)
        return self._labels.cells(to_frame(audit.suspect_cells(self._session, plan)), self._rows)

    def evaluate(self, version: int | None = None) -> pd.DataFrame:
        """Return each `measure` of a version, with its `score` and the `baseline` of a guess.

        The embeddings' figure has no `column`. `attrs` holds the `version`, the `warnings`, and
        each predicted column's `calibration`.
        """
        from sqldi.api.evaluation import evaluate

        found = evaluate(self._session, self._table, version)
        for line in [*found.warnings, *found.notices]:
            self._session.show(Card(line))
        answer = self._labels.named(to_frame(found.figures))
        calibration = {c.column: list(map(asdict, c.calibration)) for c in found.predictions}
        answer.attrs.update(version=found.version, warnings=found.warnings, calibration=calibration)
        return answer

    def refresh(self, **options: Any) -> "Model":
        """Take in the current rows without learning anew. Takes `sqldi refresh`'s options."""
        from sqldi.api.training import refresh  # This is slow to load.

        run = partial(
            refresh, self._session, self._table, as_options(RunOptions.from_mapping, options)
        )
        self._session.show_run(run, with_kinds=False)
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
            from sqldi.api import charts
            from sqldi.explore import plots
        with self._values(column, where, params) as values:
            if not isinstance(color, pd.Series | None):
                color = values.readable_column(self._labels.column(color))
            found = charts.value_map(values, max_points, seed)
        stored = to_frame(found.cells)
        cells = self._labels.listed(stored.copy(), column)
        if isinstance(color, str):
            colors = (
                stored[color].astype("category") if color in found.categorical else stored[color]
            )
        else:
            colors = (
                None if color is None else self._labels.aligned(_by_value(color), cells, column)
            )
        return plots.scatter(found.points, list(cells.iloc[:, 0]), colors, found.title)

    def plot_explanation(
        self, a: object, b: object = None, *, column: str | None = None, among: str | None = None
    ) -> "Figure":
        """Draw what `explain` returns, as bars."""
        with needing("matplotlib"):
            from sqldi.explore import plots
        parts = self.explain(a, b, column=column, among=among)
        if b is None:
            return plots.commonality_bars(parts, _called(a, column))
        return plots.similarity_bars(parts, _called(a, column), _called(b, among or column))

    def plot_prediction(
        self, row: object, column: str | None = None, value: object = None
    ) -> "Figure":
        """Draw what `explain_prediction` returns, as bars."""
        with needing("matplotlib"):
            from sqldi.explore import plots
        parts = self.explain_prediction(row, column, value)
        return plots.prediction_bars(parts, _called(row, None))

    def plot_buckets(self, column: str) -> "Figure":
        """Draw a numeric column's buckets over the histogram of its current rows."""
        with needing("matplotlib"):
            from sqldi.api import charts
            from sqldi.explore import plots
        with self._values(column) as values:
            found = charts.bucket_histogram(values)
        return plots.buckets(found.title, found.counts, found.buckets)

    def _offer(
        self, among: str, only: object, where: str | None, params: Params
    ) -> AbstractContextManager[Offer]:
        listed = None if only is None else as_texts(only)
        among = self._labels.column(among)
        return offer_of(self._session, self._table, among, listed, where, as_params(params))

    def _values(
        self, column: str | None, where: str | None = None, params: Params = None
    ) -> AbstractContextManager[Values]:
        column = self._labels.column(column)
        return values_of(self._session, self._table, column, where, as_params(params))

    def _answer(self, found: Table, column: str | None) -> pd.DataFrame:
        return self._labels.answer(to_frame(found), column)

    def _rows(self, texts: Sequence[str], column: str | None = None) -> pd.DataFrame:
        with self._values(column) as known:
            return self._labels.source_rows(to_frame(known.source_rows(texts)))

    def _card(self) -> Card:
        try:
            model = summarize(self._session, self._table)
        except SqldiError as error:
            return Card(f"Model of {self._table}", [error.message])
        about = (
            f"Version {model.version}, from {model.source_rows:,} rows, "
            f"trained {model.trained_at:%Y-%m-%d %H:%M %Z}"
        )
        return Card(f"Model of {model.table}", [about], to_frame(model.columns))


def _called(value: object, column: object) -> str:
    if is_row(value):
        return "the row"
    return str(value) if column is None else f"{column} = {value}"


def _by_value(color: pd.Series) -> pd.Series:
    if not color.index.is_unique:
        raise InputError(
            "color must be a column's name, or a Series whose index holds each value once."
        )
    return color
