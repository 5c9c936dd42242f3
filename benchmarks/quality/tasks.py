"""Each task: a table, a measure, and the floor that sqldi must reach."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from benchmarks.quality import measures, tables
from benchmarks.quality.source import Model
from benchmarks.quality.tables import Labelled, Truth


@dataclass(frozen=True)
class Task(Generic[Truth]):
    title: str
    load: Callable[[Path], Labelled[Truth]]
    measure: Callable[[Labelled[Truth], Model], float]
    floor: float | None = None

    @property
    def needs_data_files(self) -> bool:
        return self.load not in (tables.flights, tables.few_malignant_tumours)

    @property
    def finds_outlying_rows(self) -> bool:
        return self.measure is measures.outlying_rows


OUTLIER_TASKS: dict[str, Task[Any]] = {
    name: Task(f"outliers: {subject}, AUC", load, measures.outlying_rows)
    for name, subject, load in (
        ("solar-flares", "solar flares", tables.solar_flares),
        ("attacks", "KDD attacks", tables.network_attacks),
        ("mushrooms", "mushrooms", tables.few_poisonous_mushrooms),
        ("tumours", "breast cancer", tables.few_malignant_tumours),
        ("mixed-rows", "mixed Telco rows", tables.mixed_customers),
    )
}
OUTLIER_MEAN = "outlier-mean"
OUTLIER_MEAN_TITLE = "outliers, mean AUC of five"
OUTLIER_MEAN_FLOOR = 0.91

TASKS: dict[str, Task[Any]] = {
    "churn": Task("Telco churn, AUC", tables.telco, measures.label_from_neighbors, 0.80),
    "income": Task("Adult income, AUC", tables.adult, measures.label_from_neighbors, 0.86),
    "aircraft": Task("aircraft model, P@10", tables.flights, measures.same_aircraft_model, 0.81),
    "carrier": Task("hidden carrier first", tables.flights, measures.hidden_carrier_first, 0.93),
    "routes": Task("route analogy", tables.flights, measures.route_analogy, 0.75),
    "geography": Task(
        "destination geography", tables.flights, measures.destination_geography, 0.33
    ),
    "cost-centres": Task(
        "Birmingham cost centres, P@10", tables.birmingham, measures.same_directorate, 0.47
    ),
    "restaurants": Task(
        "Fodors-Zagats, R@1", tables.fodors_zagats, measures.match_is_nearest, 0.97
    ),
    "papers": Task("DBLP-ACM, R@1", tables.dblp_acm, measures.match_is_nearest, 0.95),
    **OUTLIER_TASKS,
    # Chance is 0.5, and any sound method tells these rows from full ones almost without error.
    "empty-rows": Task(
        "mostly empty rows, AUC", tables.mostly_empty_customers, measures.outlying_rows, 0.98
    ),
    "baskets": Task(
        "outlying non-key values, AUC", tables.mushroom_baskets, measures.outlying_baskets
    ),
    "common-vendors": Task(
        "frequent vendors are common", tables.birmingham, measures.commonality_follows_rows
    ),
    "crowding": Task(
        "neighbours with over two rows", tables.birmingham, measures.established_neighbors
    ),
    "db2": Task(
        "agreement with Db2's top five", tables.telco_with_churn, measures.agreement_with_db2
    ),
}
