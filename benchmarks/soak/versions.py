"""The table, its changing models, and the right scores of each version."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from threading import Event
from typing import TypeAlias

import numpy as np
from psycopg import errors, sql

from sqldi.engines.run import TrainResult, refresh, train
from sqldi.options import RunOptions, TrainOptions
from sqldi.pg.session import Connection, fetch_row, training_session

ROWS = 6000
# Too small for the columns of two versions, so every deploy evicts.
CACHE_SIZE = "2MB"
_WIDTHS = (33, 48)
# About as long as a deploy, so that pruning wins some races and loses others.
_LONGEST_PAUSE_SECONDS = 0.2
PROBES = {"id": "i1", "maker": "m1"}

_TABLE = f"""
CREATE TABLE items AS
SELECT 'i' || i AS id, 'm' || i % 1500 AS maker, (random() * 50)::int AS color,
       (random() * 50)::int AS shape
FROM generate_series(1, {ROWS}) AS i;
CREATE INDEX ON items (id);
ANALYZE items
"""
_CHANGE = "UPDATE items SET color = (random() * 50)::int WHERE random() < 0.1"
_EMBEDDINGS = sql.SQL("""
SELECT token, embedding::real[] FROM {} JOIN sqldi.columns USING (column_id)
WHERE version = %s AND column_name = %s
""")

# By column and value, the cosine with that column's probe.
Scores: TypeAlias = dict[str, dict[str, float]]


@dataclass
class Versions:
    # Training and pruning go through the pooler.
    pooled_dsn: str
    connection: Connection
    scores: dict[int, Scores]
    counts: Counter[str]

    @classmethod
    def create(cls, pooled_dsn: str, connection: Connection) -> "Versions":
        connection.execute(_TABLE)
        versions = cls(pooled_dsn, connection, {}, Counter())
        versions.change()
        return versions

    def change(self) -> None:
        """Retrain or refresh, in turn. Deploy the result, roll back, and deploy it again."""
        made = self._retrain() if len(self.scores) % 2 == 0 else self._refresh()
        # The right scores are recorded before the deploy, so that a client can check any version it
        # sees.
        self.scores[made.version] = {column: self._cosines(made, column) for column in PROBES}
        self._deploy(made.version)
        (previous,) = fetch_row(self.connection, "SELECT previous_version FROM sqldi.objects")
        if previous is not None:
            self._race_with_pruning(previous - 1)
            self._race_with_pruning(previous)
            self._deploy(made.version)

    def prune(self, stop: Event) -> None:
        """Do what workers do at each heartbeat, only far more often."""
        with training_session(self.pooled_dsn) as connection:
            while not stop.wait(random.uniform(0, _LONGEST_PAUSE_SECONDS)):
                connection.execute("SELECT sqldi._prune()")
                self.counts["prunings"] += 1

    def _race_with_pruning(self, version: int) -> None:
        """Roll back to a version that may be due for removal. If it has gone, that is refused."""
        with suppress(errors.UndefinedObject):
            self._deploy(version)

    def _retrain(self) -> TrainResult:
        self.counts["retrains"] += 1
        options = TrainOptions(
            key="id",
            categorical=("maker", "color", "shape"),
            dimensions=random.choice(_WIDTHS),
            seed=len(self.scores),
            epochs=0,
            threads=1,
            deploy=False,
        )
        return train(self.pooled_dsn, "items", options)

    def _refresh(self) -> TrainResult:
        self.counts["refreshes"] += 1
        self.connection.execute(_CHANGE)
        self.connection.execute("VACUUM items")
        return refresh(self.pooled_dsn, "items", RunOptions(threads=1, deploy=False))

    def _deploy(self, version: int) -> None:
        self.connection.execute("SELECT sqldi.deploy('items', %s), pg_sleep(0.1)", [version])
        self.counts["deploys"] += 1

    def _cosines(self, made: TrainResult, column: str) -> dict[str, float]:
        query = _EMBEDDINGS.format(sql.Identifier("sqldi_models", f"m_{made.model_id.hex}"))
        rows = self.connection.execute(query, [made.version, column], binary=True).fetchall()
        tokens = [token for token, _ in rows]
        units = np.array([vector for _, vector in rows])
        units /= np.linalg.norm(units, axis=1, keepdims=True)
        cosines = units @ units[tokens.index(PROBES[column])]
        return dict(zip(tokens, cosines.tolist(), strict=True))
