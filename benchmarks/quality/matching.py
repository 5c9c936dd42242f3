"""Matching by the real command with no options, beside pg_trgm, TF-IDF and Splink."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.quality import matching_rivals as rivals
from benchmarks.quality.matching_measures import Found, Lists
from benchmarks.quality.prediction import Bench
from benchmarks.quality.product import create_table
from benchmarks.quality.source import Array
from benchmarks.quality.tables import read_table
from benchmarks.report import Row, progress
from benchmarks.server import Database
from sqldi.errors import SqldiError

_SHARE = "share of rows matched (lower is better)"
_MEASURES: dict[str, Callable[[Lists, Found], float]] = {
    "R@1": Lists.recall_at_one,
    "F1": Lists.f1,
    _SHARE: Lists.share_matched,
}


@dataclass(frozen=True)
class _Task:
    title: str
    load: Callable[[Path], Lists]
    reach: dict[str, float | None]


def _shuffled(rows: pd.DataFrame, is_second: pd.Series, entity: pd.Series) -> Lists:
    """Neither the order of the rows nor their keys may give a match away."""
    order = np.random.default_rng(0).permutation(len(rows))
    cells = rows.iloc[order].reset_index(drop=True)
    return Lists(cells, np.asarray(is_second)[order], np.asarray(entity)[order])


def _linked(rows: pd.DataFrame, pairs: pd.DataFrame) -> Lists:
    ids = rows.pop("id")
    places = [pd.Index(ids).get_indexer(pairs[side]) for side in pairs]
    return _shuffled(rows, ids.str.startswith("b"), rivals.components(len(rows), *places))


def _in_one_file(name: str, data: Path) -> Lists:
    return _linked(read_table(data, name), read_table(data, f"{name}_matches"))


def _in_two_files(name: str, data: Path) -> Lists:
    sides = {side: read_table(data, f"{name}_{side}") for side in "ab"}
    rows = pd.concat(each.assign(id=side + each["id"].astype(str)) for side, each in sides.items())
    pairs = read_table(data, f"{name}_matches", dtype=str)
    return _linked(rows, pd.DataFrame({side: side + pairs[f"{side}_id"] for side in sides}))


def _people(name: str, data: Path, *, once_each: bool = False) -> Lists:
    rows = read_table(data, name, dtype=str).drop(columns="id")
    rows = rows.drop_duplicates("entity") if once_each else rows
    entity = rows.pop("entity").astype(int)
    return _shuffled(rows, np.zeros(len(rows), bool), entity)


_abt_buy, _dblp_acm = partial(_in_one_file, "link_abt_buy"), partial(_in_two_files, "dblp_acm")


def _all_different(rows: pd.DataFrame, is_second: Array | None = None) -> Lists:
    sides = np.zeros(len(rows), bool) if is_second is None else is_second
    return _shuffled(rows, sides, np.arange(len(rows)))


def _one_side(load: Callable[[Path], Lists], is_second: bool, data: Path) -> Lists:
    lists = load(data)
    return _all_different(lists.cells[lists.is_second == is_second])


def _telco(data: Path) -> Lists:
    return _all_different(read_table(data, "telco_churn").drop(columns="customerID"))


def _disjoint_halves(data: Path) -> Lists:
    lists = _dblp_acm(data)
    kept = (lists.entity % 2 == 0) == lists.is_second
    return _all_different(lists.cells[kept], lists.is_second[kept])


MATCHING_TASKS = {
    "match-abt-buy": _Task("Abt-Buy", _abt_buy, {"R@1": 0.94, "F1": 0.90}),
    "match-beer": _Task("Beer", partial(_in_one_file, "link_beer"), {"R@1": 0.90}),
    "match-dblp-acm": _Task("DBLP-ACM", _dblp_acm, {"F1": 0.98}),
    "match-fodors-zagats": _Task(
        "Fodors-Zagats", partial(_in_two_files, "fodors_zagats"), {"F1": 0.95}
    ),
    "match-fake-1000": _Task("fake_1000", partial(_people, "dedupe_fake_1000"), {"F1": 0.94}),
    "match-febrl3": _Task("FEBRL3", partial(_people, "dedupe_febrl3"), {"F1": 0.99}),
    "match-nobody": _Task(
        "FEBRL3 with one row a person",
        partial(_people, "dedupe_febrl3", once_each=True),
        {_SHARE: 0.01},
    ),
    "match-abt-alone": _Task("Abt alone", partial(_one_side, _abt_buy, False), {_SHARE: None}),
    "match-acm-alone": _Task("ACM alone", partial(_one_side, _dblp_acm, True), {_SHARE: None}),
    "match-telco": _Task("Telco", _telco, {_SHARE: None}),
    "match-strangers": _Task("Disjoint halves of DBLP and ACM", _disjoint_halves, {_SHARE: None}),
}


def _by_sqldi(database: Database, lists: Lists) -> Found:
    tables = {"first_list": ~lists.is_second, "second_list": lists.is_second}
    tables = {name: rows for name, rows in tables.items() if rows.any()}
    with database.connect() as connection:
        connection.execute("DROP TABLE IF EXISTS first_list, second_list, found, found_decisions")
        for name, rows in tables.items():
            create_table(connection, name, lists.cells[rows].reset_index(names="id"))
            connection.execute(f"ALTER TABLE {name} ADD PRIMARY KEY (id)")
        command = ["sqldi", "match", *tables, "--into=found", f"--dsn={database.dsn}"]
        run = subprocess.run(
            [sys.executable, "-m", *command], capture_output=True, text=True, check=False
        )
        if run.returncode:
            raise SqldiError("sqldi match failed.", run.stderr)
        query = "SELECT cluster, coalesce(best_match, -1) FROM found ORDER BY key"
        clusters, best = np.array(connection.execute(query).fetchall()).T
    return Found(clusters, best)


def _best(measure: str, lists: Lists, attempts: list[Found]) -> str:
    """A rival is given the best of its attempts, in hindsight."""
    return f"{max(_MEASURES[measure](lists, found) for found in attempts):.3f}"


def run_matching(bench: Bench, names: list[str], *, with_rivals: bool) -> list[Row]:
    rows: list[Row] = []
    for name in names:
        progress(f"Running {name}")
        task = MATCHING_TASKS[name]
        lists = task.load(bench.data)
        attempts = {"sqldi": [_by_sqldi(bench.database, lists)]}
        # Without any true pair, hindsight would pick a threshold that nothing reaches.
        if with_rivals and lists.is_matched.any():
            attempts["pg_trgm"] = rivals.by_pg_trgm(bench.database, lists)
            attempts["3-gram TF-IDF"] = rivals.by_tfidf(lists)
            attempts["Splink"] = rivals.by_splink(lists)
        for measure, reach in task.reach.items():
            scores = {who: _best(measure, lists, found) for who, found in attempts.items()}
            target = "" if reach is None else f"{reach:.2f}"
            rows.append({"task": f"{task.title}, {measure}", "reach": target, **scores})
    return rows
