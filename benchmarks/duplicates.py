"""Time `Model.duplicates` on a table with a row per key, beside a plain faiss search."""

import argparse

import faiss
import numpy as np

import sqldi
from benchmarks.datasets import ITEMS, ensure_trained, recipe
from benchmarks.hardware import describe_hardware
from benchmarks.report import Row, Table, progress
from benchmarks.server import private_server, reusable_database
from benchmarks.timing import time_once
from sqldi.model.arrays import Vectors
from sqldi.model.geometry import unit_length

_KEYS_AT_FULL_SCALE = 1_000_000


def measure(model: sqldi.Model, min_scores: list[float]) -> Table:
    units = unit_length(np.stack(model.embeddings()["embedding"]))
    rows: list[Row] = []
    for min_score in min_scores:
        progress(f"Finding the pairs at {min_score}")
        rows.append(_compare(model, units, min_score))
    note = "One run each. `duplicates` also reads the vectors and the pairs' rows; faiss does not."
    return Table(f"Duplicates among {len(units):,} keys", note, rows)


def _compare(model: sqldi.Model, units: Vectors, min_score: float) -> Row:
    ours = time_once(lambda: len(model.duplicates(min_score)))
    plain = time_once(lambda: _plain_search(units, min_score))
    return {
        "min_score": min_score,
        "pairs": ours.answer,
        "duplicates, s": ours.best,
        "pairs by plain faiss": plain.answer,
        "plain faiss, s": plain.best,
    }


def _plain_search(units: Vectors, min_score: float) -> int:
    index = faiss.IndexFlatIP(units.shape[1])
    index.add(units)
    # Each pair is found from both sides, and each vector finds itself.
    return (len(index.range_search(units, min_score)[2]) - len(units)) // 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=100_000)
    parser.add_argument("--min-score", type=float, nargs="+", default=[0.99, 0.9])
    arguments = parser.parse_args()
    with private_server(None) as server:
        database = reusable_database(server, "duplicates", recipe())
        ensure_trained(database, ITEMS, arguments.keys / _KEYS_AT_FULL_SCALE, seed=1)
        with sqldi.connect(database.dsn, quiet=True) as opened:
            print(measure(opened.model(ITEMS.table), arguments.min_score).markdown())
    print("; ".join(f"{name}: {value}" for name, value in describe_hardware().items()))


if __name__ == "__main__":
    main()
