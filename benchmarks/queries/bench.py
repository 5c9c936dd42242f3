"""What every case is given."""

from dataclasses import dataclass, field

from benchmarks.datasets import Dataset, TrainedColumn, ensure_trained
from benchmarks.server import Database


@dataclass(frozen=True)
class Bench:
    database: Database
    scale: float
    seed: int
    rounds: int
    full_baselines: bool
    used: dict[Dataset, TrainedColumn] = field(default_factory=dict)

    def trained(self, dataset: Dataset) -> TrainedColumn:
        if dataset not in self.used:
            self.used[dataset] = ensure_trained(self.database, dataset, self.scale, self.seed)
        return self.used[dataset]
