"""Running contenders on tasks: one model for each table, and a cache of the rivals' scores.

The cache goes by task, seed and table content. Empty it after changing a rival, a measure or the
numeric buckets. sqldi is always trained anew.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

from benchmarks.quality import product, rivals, sentences
from benchmarks.quality.source import Model, Source
from benchmarks.quality.tables import Labelled
from benchmarks.quality.tasks import Task
from benchmarks.report import progress
from benchmarks.server import Database

# Scores by task, then by contender. None means "not run". A contender that cannot do a task has no
# entry.
Scores: TypeAlias = dict[str, dict[str, float | None]]

PRODUCT = "sqldi"
PRODUCT_EPOCHS = {PRODUCT: None, "sqldi-epochs-0": 0}
RIVALS: dict[str, Callable[[Source, int], Model]] = {
    "cbow": rivals.cbow,
    "skip-gram": rivals.skip_gram,
    "one-hot": rivals.one_hot,
    "tfidf": rivals.tfidf,
    "tfidf-svd": rivals.tfidf_svd,
    "isolation-forest": rivals.isolation_forest,
    "minilm": sentences.minilm,
}
CONTENDERS = (*PRODUCT_EPOCHS, *RIVALS)


@dataclass(frozen=True)
class Contest:
    data: Path
    seed: int
    # A function, so that a run of rivals alone starts no server.
    database: Callable[[], Database]
    cache_directory: Path | None = None
    only_cached_rivals: bool = False
    spark_master: str | None = None

    def run(self, tasks: Mapping[str, Task[Any]], contenders: list[str]) -> Scores:
        scores: Scores = {name: {} for name in tasks}
        for load in dict.fromkeys(task.load for task in tasks.values()):
            table = load(self.data)
            for contender in contenders:
                model = cache(partial(self._fit, contender, table.source))
                for name, task in tasks.items():
                    if task.load is load and _can_attempt(contender, task):
                        scores[name][contender] = self._score(contender, name, task, table, model)
        return scores

    def _fit(self, contender: str, source: Source) -> Model:
        progress(f"Training {contender} on {source.name}")
        if contender in RIVALS:
            return RIVALS[contender](source, self.seed)
        epochs, master = PRODUCT_EPOCHS[contender], self.spark_master
        return product.train(self.database(), source, self.seed, epochs=epochs, master=master)

    def _score(
        self,
        contender: str,
        task_name: str,
        task: Task[Any],
        table: Labelled[Any],
        model: Callable[[], Model],
    ) -> float | None:
        if contender not in RIVALS or self.cache_directory is None:
            return task.measure(table, model())
        file_name = f"{contender}.{task_name}.seed-{self.seed}.{table.source.fingerprint}.txt"
        saved = self.cache_directory / file_name
        if not saved.exists():
            if self.only_cached_rivals:
                return None
            self.cache_directory.mkdir(parents=True, exist_ok=True)
            saved.write_text(f"{task.measure(table, model())}\n")
        return float(saved.read_text())


def _can_attempt(contender: str, task: Task[Any]) -> bool:
    return RIVALS.get(contender) is not rivals.isolation_forest or task.finds_outlying_rows
