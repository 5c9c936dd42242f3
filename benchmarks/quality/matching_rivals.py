"""Other ways to match rows. Each gives several attempts, of which the best counts."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from benchmarks.quality.matching_measures import Found, Lists
from benchmarks.quality.source import Array
from benchmarks.server import Database
from sqldi.errors import SqldiError

_CANDIDATES = 20
_ROWS_AT_ONCE = 1000
_SIMILARITIES = np.arange(0.02, 1, 0.02).tolist()
_MATCH_WEIGHTS = np.arange(-30, 30, 0.5).tolist()
_MOST_BLOCKED_PAIRS = 300_000
_TRIGRAMS = "SELECT show_trgm(t) FROM unnest(%s::text[]) WITH ORDINALITY AS u (t, n) ORDER BY n"


def components(count: int, first: Array, second: Array) -> Array:
    graph = sp.coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def _attempts(lists: Lists, pairs: pd.DataFrame, thresholds: list[float]) -> list[Found]:
    """Cluster the pairs above each threshold, and for two lists also the mutual best alone."""
    count = len(lists.cells)
    pairs = pd.concat([pairs, pairs.rename(columns={"a": "b", "b": "a"})], ignore_index=True)
    tops = pairs.sort_values("score", ascending=False, kind="stable").drop_duplicates("a")
    best = np.full(count, -1)
    best[tops.a] = tops.b
    choices = [pairs, tops[best[tops.b] == tops.a]] if lists.is_second.any() else [pairs]
    accepted = (each[each.score >= least] for each in choices for least in thresholds)
    return [Found(components(count, each.a, each.b), best) for each in accepted]


def _by_similarity(
    lists: Lists, prepare: Callable[[list[str]], Callable[[Array], Array]]
) -> list[Found]:
    """Try the whole row, and the first column alone, which is the name."""
    attempts, count = [], len(lists.cells)
    for cells in (lists.cells, lists.cells.iloc[:, :1]):
        similarities = prepare([" ".join(str(c) for c in r if pd.notna(c)) for r in cells.values])
        found = []
        for rows in np.array_split(np.arange(count), count // _ROWS_AT_ONCE + 1):
            scores = similarities(rows)
            scores[np.arange(len(rows)), rows] = 0
            if lists.is_second.any():
                scores[lists.is_second[rows, None] == lists.is_second] = 0
            nearest = np.argpartition(-scores, _CANDIDATES)[:, :_CANDIDATES]
            kept = np.take_along_axis(scores, nearest, axis=1).ravel()
            pairs = {"a": rows.repeat(_CANDIDATES), "b": nearest.ravel(), "score": kept}
            found.append(pd.DataFrame(pairs)[kept > 0])
        attempts += _attempts(lists, pd.concat(found), _SIMILARITIES)
    return attempts


def by_pg_trgm(database: Database, lists: Lists) -> list[Found]:
    """similarity() is the Jaccard index of the extension's trigrams, and is much quicker here."""

    def prepare(texts: list[str]) -> Callable[[Array], Array]:
        with database.connect() as connection:
            connection.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
            trigrams = [found for (found,) in connection.execute(_TRIGRAMS, [texts])]
        held = CountVectorizer(analyzer=list, dtype=np.float32).fit_transform(trigrams)
        sizes = np.diff(held.indptr)

        def jaccard(rows: Array) -> Array:
            shared = (held[rows] @ held.T).toarray()
            return np.asarray(shared / np.maximum(sizes[rows, None] + sizes - shared, 1))

        return jaccard

    return _by_similarity(lists, prepare)


def by_tfidf(lists: Lists) -> list[Found]:
    def prepare(texts: list[str]) -> Callable[[Array], Array]:
        vectorizer = TfidfVectorizer(
            analyzer="char_wb", ngram_range=(3, 3), sublinear_tf=True, dtype=np.float32
        )
        units = vectorizer.fit_transform(texts)
        return lambda rows: np.asarray((units[rows] @ units.T).toarray())

    return _by_similarity(lists, prepare)


def by_splink(lists: Lists) -> list[Found]:
    """Follow its tutorial, with the library's comparisons and every affordable blocking rule."""
    try:
        import splink
        from splink.internals.exceptions import EMTrainingException
    except ImportError:
        raise SqldiError("Splink is not installed.", "Install the extra bench-quality.") from None

    cells = lists.cells.astype("string").apply(lambda column: column.str.lower())
    sizes = {name: _equal_pairs(cells[name]) for name in cells}
    blocks = sorted(
        (name for name in cells if sizes[name] <= _MOST_BLOCKED_PAIRS), key=sizes.__getitem__
    )
    first = cells.columns[0]
    # Long names are seldom equal, so their beginnings make blocks too.
    rules = [splink.block_on(name) for name in [*blocks, f"substr({first}, 1, 5)"]]
    settings = splink.SettingsCreator(
        link_type="link_only" if lists.is_second.any() else "dedupe_only",
        comparisons=[_comparison(name) for name in cells],
        blocking_rules_to_generate_predictions=rules,
    )
    engine, cells = splink.DuckDBAPI(), cells.reset_index(names="unique_id")
    sides = [cells[rows] for rows in (~lists.is_second, lists.is_second) if rows.any()]
    tables = [engine.register(pa.Table.from_pandas(side, preserve_index=False)) for side in sides]
    linker = splink.Linker(tables, settings, log_level=logging.ERROR)
    training, second = linker.training, cells.columns[2]
    sure = splink.block_on(first) if lists.is_second.any() else splink.block_on(first, second)
    training.estimate_probability_two_random_records_match([sure], recall=0.7)
    training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
    sessions = [sure, *(splink.block_on(name) for name in blocks if name not in (first, second))]
    for rule in sessions[:4]:
        # A rule may give no pairs at all.
        with suppress(EMTrainingException):
            training.estimate_parameters_using_expectation_maximisation(rule)
    found = linker.inference.predict().as_pandas_dataframe()
    pairs = {"a": found.unique_id_l, "b": found.unique_id_r, "score": found.match_weight}
    return _attempts(lists, pd.DataFrame(pairs), _MATCH_WEIGHTS)


def _equal_pairs(cells: pd.Series) -> int:
    sizes = cells.value_counts()
    return int((sizes * (sizes - 1)).sum() // 2)


def _comparison(name: str) -> Any:
    from splink import comparison_library as library

    if name in ("first_name", "given_name", "surname"):
        return library.NameComparison(name)
    if name == "email":
        return library.EmailComparison(name)
    if name in ("dob", "date_of_birth"):
        written = "%Y-%m-%d" if name == "dob" else "%Y%m%d"
        return library.DateOfBirthComparison(name, input_is_string=True, datetime_format=written)
    if name in ("soc_sec_id", "postcode", "street_number", "phone"):
        return library.DamerauLevenshteinAtThresholds(name)
    return library.JaroWinklerAtThresholds(name).configure(term_frequency_adjustments=True)
