"""sqldi.most_similar on a million vectors, against two other exact searches."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import faiss
import numpy as np
from pgvector.psycopg import register_vector
from psycopg import sql

from benchmarks.datasets import ITEMS, NOISE, Dataset, TrainedColumn
from benchmarks.queries.answers import same_answers
from benchmarks.queries.bench import Bench
from benchmarks.queries.pgvector_sql import exact_neighbors
from benchmarks.queries.query import Answer
from benchmarks.report import Duration, Ratio, Row, Table, at_least
from benchmarks.server import SERIAL
from benchmarks.timing import time_interleaved, time_once
from sqldi.pg.session import Connection

_NEIGHBORS = 10
_PROBES = 20
_PGVECTOR_PROBES = 2
_TARGETS = {ITEMS: 10, NOISE: 3}
_TARGET_AGAINST_PGVECTOR = 50


class _FaissSearch:
    """A search by faiss. It runs in this process, so it pays for no round trip and no SQL."""

    def __init__(self, connection: Connection, trained: TrainedColumn) -> None:
        faiss.omp_set_num_threads(1)
        register_vector(connection)
        self.tokens: list[str] = []
        vectors = np.empty((trained.tokens, trained.dimensions), dtype=np.float32)
        query = sql.SQL(
            "COPY (SELECT token, embedding FROM {} WHERE column_id = {}) TO STDOUT (FORMAT binary)"
        ).format(trained.vector_table, trained.column_id)
        with connection.cursor().copy(query) as copy:
            copy.set_types(["text", "vector"])
            for position, (token, embedding) in enumerate(copy.rows()):
                self.tokens.append(token)
                vectors[position] = embedding.to_numpy()
        faiss.normalize_L2(vectors)
        self._positions = {token: position for position, token in enumerate(self.tokens)}
        self._index = faiss.IndexFlatIP(trained.dimensions)
        self._index.add(vectors)

    def __call__(self, value: str) -> Answer:
        query = self._index.reconstruct(self._positions[value])
        (scores,), (positions,) = self._index.search(query[np.newaxis], _NEIGHBORS + 1)
        nearest = [(self.tokens[p], float(s)) for p, s in zip(positions, scores, strict=True)]
        return _without(value, nearest)


def measure(bench: Bench) -> list[Table]:
    rows = [row for dataset in _TARGETS for row in _measure(bench, dataset)]
    trained = bench.trained(ITEMS)
    note = (
        f"The {_NEIGHBORS} nearest of {trained.tokens:,} vectors of {trained.dimensions} "
        f"dimensions, on one thread, one query at a time. A time is the mean over {_PROBES} random "
        f"keys, or {_PGVECTOR_PROBES} for pgvector. faiss {faiss.__version__} runs inside the "
        "client, with all of the CPU's instructions. The vectors of noise are random."
    )
    return [Table("most_similar", note, rows)]


def _measure(bench: Bench, dataset: Dataset) -> list[Row]:
    trained = bench.trained(dataset)
    with ExitStack() as connections:
        connection = connections.enter_context(bench.database.connect(SERIAL))
        by_faiss = _FaissSearch(connection, trained)
        tokens = sorted(by_faiss.tokens)
        picks = np.random.default_rng(bench.seed).choice(len(tokens), _PROBES, replace=False)
        probes = [tokens[pick] for pick in picks]
        best = bench.database.describe()["sqldi.kernel"]
        native = {
            kernel: partial(
                _search_natively,
                connections.enter_context(bench.database.connect({"sqldi.kernel": kernel})),
                dataset,
            )
            for kernel in ((best, "avx2") if best == "avx512" else (best,))
        }
        first_call = time_once(partial(native[best], probes[0]))
        searches: dict[str, Callable[[str], Answer]] = {**native, "faiss": by_faiss}
        contenders = {name: partial(_each, search, probes) for name, search in searches.items()}
        by_pgvector = partial(_search_by_pgvector, connection, trained)
        contenders["pgvector"] = partial(_each, by_pgvector, probes[:_PGVECTOR_PROBES])
        timings = time_interleaved(contenders, bench.rounds)

    def row(kernel: str, against: str, target: float) -> Row:
        own, other = (Duration.of(t, len(t.answer)) for t in (timings[kernel], timings[against]))
        return {
            "vectors": dataset.table,
            "kernel": kernel,
            "against": against,
            "native, ms": own,
            "baseline, ms": other,
            **at_least(target, Ratio(other.best_ms / own.best_ms)),
            "same answer": all(map(same_answers, timings[kernel].answer, timings[against].answer)),
        }

    return [
        *(row(kernel, "faiss", _TARGETS[dataset]) for kernel in native),
        row(best, "pgvector", _TARGET_AGAINST_PGVECTOR),
        {
            "vectors": dataset.table,
            "against": "none: the first call",
            "native, ms": Duration.of(first_call),
        },
    ]


def _each(search: Callable[[str], Answer], values: list[str]) -> list[Answer]:
    return [search(value) for value in values]


def _search_natively(connection: Connection, dataset: Dataset, value: str) -> Answer:
    query = "SELECT neighbor, score FROM sqldi.most_similar(%s, %s, %s, %s)"
    return connection.execute(query, [dataset.table, dataset.column, value, _NEIGHBORS]).fetchall()


def _search_by_pgvector(connection: Connection, trained: TrainedColumn, value: str) -> Answer:
    # Fetching one more row and dropping the value itself is cheaper than filtering every row.
    query = exact_neighbors(trained, value, _NEIGHBORS + 1)
    return _without(value, connection.execute(query).fetchall())


def _without(value: str, nearest: Answer) -> Answer:
    return [row for row in nearest if row[0] != value][:_NEIGHBORS]
