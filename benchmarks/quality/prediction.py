"""Predictions and wrong cells, by the real command and the native functions, beside rivals.

Labels get the mean of five folds, and numbers one held-out fifth. Swapped categories and amounts
times 100 are planted in Birmingham's 2018, which is scored by a model of 2017.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from psycopg import sql
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import accuracy_score, f1_score, r2_score, roc_auc_score

from benchmarks.quality import product
from benchmarks.quality.source import Array
from benchmarks.quality.tables import read_flights, read_table
from benchmarks.report import Row, progress
from benchmarks.server import Database

_FOLDS = 5
_BINS = 10
_MOST_CATEGORIES = 255
_SPENDING = ["vendor", "amount", "vat_code", "cost_centre_code", "directorate", "expense_category"]
_FLIGHTS = ["month", "dep_time", "dep_delay", "carrier", "origin", "dest", "air_time", "distance"]


@dataclass(frozen=True)
class Bench:
    data: Path
    database: Database

    def answers(
        self, trained: pd.DataFrame, asked: pd.DataFrame | None, predict: str, *calls: str
    ) -> pd.DataFrame:
        """Train with no option but --predict, and evaluate the calls on a row `t` for each row.

        The rows are those of `asked`, which arrive after the training, or else the trained ones.
        """
        with self.database.connect() as connection:
            connection.execute("DROP TABLE IF EXISTS cases")
            product.create_table(connection, "cases", trained.reset_index(names="id"))
            connection.execute("ALTER TABLE cases ADD PRIMARY KEY (id)")
            product.run_training(self.database, "cases", "--predict", predict)
            if asked is not None:
                connection.execute("TRUNCATE cases")
                product.copy_rows(connection, "cases", asked.reset_index(names="id"))
            query = sql.SQL("SELECT id, {} FROM cases t").format(sql.SQL(", ".join(calls)))
            found = pd.DataFrame(connection.execute(query).fetchall(), columns=["id", *calls])
        return found.set_index("id").loc[(trained if asked is None else asked).index]


def _rival(trained: pd.DataFrame, asked: pd.DataFrame, target: str) -> Array:
    """Untuned boosting. A column of too many labels keeps its commonest."""
    features = pd.concat([trained, asked]).drop(columns=target)
    for name in features.select_dtypes(exclude="number"):
        commonest = trained[name].value_counts().index[:_MOST_CATEGORIES]
        features[name] = features[name].where(features[name].isin(commonest)).astype("category")
    old, new, truth = features.loc[trained.index], features.loc[asked.index], trained[target]
    if pd.api.types.is_numeric_dtype(truth):
        return np.asarray(
            HistGradientBoostingRegressor(random_state=0).fit(old, truth).predict(new)
        )
    if truth.nunique() > 2:
        return _commonest_label(trained, asked, target)
    model = HistGradientBoostingClassifier(random_state=0).fit(old, truth)
    return np.asarray(model.predict_proba(new)[:, 1])


def _commonest_label(trained: pd.DataFrame, asked: pd.DataFrame, target: str) -> Array:
    """Untuned boosting diverges on so many labels, and a GROUP BY is the stronger rival."""
    found = pd.Series(trained[target].mode()[0], asked.index)
    for group in (["cost_centre_code"], ["vendor"], ["vendor", "cost_centre_code"]):
        usual = trained.value_counts([*group, target]).reset_index().drop_duplicates(group)
        found = asked[group].join(usual.set_index(group)[target], on=group)[target].fillna(found)
    return np.asarray(found)


def _result(
    task: str, score: float, reach: float, rival: str = "", of_rival: float | None = None
) -> Row:
    shown = {"sqldi": f"{score:.3g}", "reach": f"{reach:.3g}"}
    return {"task": task, **shown, "rival": rival, "its score": of_rival and f"{of_rival:.3g}"}


def _folds(rows: pd.DataFrame, target: str) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    rows = rows.dropna(subset=target)
    folds = np.random.default_rng(0).permutation(len(rows)) % _FOLDS
    return [(rows[folds != fold], rows[folds == fold]) for fold in range(_FOLDS)]


def _numbers(
    title: str, load: Callable[[Path], pd.DataFrame], target: str, bench: Bench
) -> list[Row]:
    trained, asked = _folds(load(bench.data), target)[0]
    found = bench.answers(trained, asked, target, f"ai_predict(t, '{target}')::float8")
    rival = r2_score(asked[target], _rival(trained, asked, target))
    return [
        _result(f"{title}, R²", r2_score(asked[target], found), rival - 0.03, "boosting", rival)
    ]


def _labels(
    title: str, load: Callable[[Path], pd.DataFrame], target: str, reach: float, bench: Bench
) -> list[Row]:
    """The score is the mean over the folds, and the calibration is of the likeliest label."""
    scores, claimed, happened = [], [], []
    best = f"ai_predict(t, '{target}')"
    for trained, asked in _folds(load(bench.data), target):
        found = bench.answers(
            trained, asked, target, best, f"ai_probability(t, '{target}', {best})"
        )
        label, chance, truth = found[best], found.iloc[:, 1], asked[target]
        is_binary = truth.nunique() == 2
        own = np.where(label == truth.max(), chance, 1 - chance) if is_binary else label
        measure = roc_auc_score if is_binary else accuracy_score
        scores.append([measure(truth, each) for each in (own, _rival(trained, asked, target))])
        claimed += chance.tolist()
        happened += (label == truth).tolist()
    score, rival = np.mean(scores, axis=0)
    name = "boosting" if is_binary else "GROUP BY vendor and cost centre"
    bins = np.minimum(np.multiply(claimed, _BINS).astype(int), _BINS - 1)
    error = np.abs(np.bincount(bins, np.subtract(claimed, happened))).sum() / len(bins)
    return [
        _result(f"{title}, {'AUC' if is_binary else 'accuracy'}", score, reach, name, rival),
        _result(f"{title}, calibration error (lower is better)", error, 0.03),
    ]


def _hospital(bench: Bench) -> list[Row]:
    dirty, clean = (
        read_table(bench.data, f"cells_hospital_{name}", dtype=str).drop(columns="id")
        for name in ("dirty", "clean")
    )
    found = bench.answers(dirty, None, "all", *(f"ai_surprise(t, '{name}')" for name in dirty))
    is_wrong = (dirty.fillna("") != clean.fillna("")).to_numpy().ravel()
    score = f1_score(is_wrong, found.astype(float).to_numpy().ravel() > 0.5)
    return [_result("Hospital, F1 of cells over 0.5", score, 0.92)]


def _planted(bench: Bench) -> list[Row]:
    rows, rng = _spending(bench.data, "trans_date"), np.random.default_rng(0)
    year = rows.pop("trans_date").str[:4]
    trained, asked = rows[year == "2017"], rows[year == "2018"].copy()
    swapped, scaled = np.split(rng.permutation(asked.index)[:200], 2)
    drawn = rng.choice(trained.expense_category.dropna(), len(swapped))
    wrong = {
        "expense_category": swapped[asked.expense_category[swapped] != drawn],
        "amount": scaled,
    }
    asked.loc[swapped, "expense_category"] = drawn
    asked.loc[scaled, "amount"] *= 100
    found = bench.answers(
        trained, asked, ",".join(wrong), *(f"ai_surprise(t, '{c}')" for c in wrong)
    )

    usual = trained.groupby("vendor").expense_category.value_counts(normalize=True)
    pairs = pd.MultiIndex.from_frame(asked[["vendor", "expense_category"]])
    rarity = -usual.reindex(pairs).fillna(0).set_axis(asked.index)
    rivals = (rarity.where(asked.vendor.isin(trained.vendor)), _to_median(asked, trained))
    return [
        _result(
            f"Birmingham, of {len(planted)} wrong in {name}, those in the worst 100",
            _among_worst(found[call], planted, 100),
            reach,
            "GROUP BY vendor",
            _among_worst(rival, planted, 100),
        )
        for (name, planted), call, rival, reach in zip(
            wrong.items(), found, rivals, (64, 85), strict=True
        )
    ]


def _trained_amounts(bench: Bench) -> list[Row]:
    rows = _spending(bench.data).tail(60_000).copy()
    planted = np.random.default_rng(0).permutation(rows.index)[:50]
    rows.loc[planted, "amount"] *= 100
    found = bench.answers(rows, None, "amount", "ai_surprise(t, 'amount')").iloc[:, 0]
    scores = (_among_worst(each, planted, 500) for each in (found, _to_median(rows, rows)))
    title = "Birmingham, of 50 wrong amounts in 60,000 trained rows, those in the worst 500"
    return [_result(title, next(scores), 48, "GROUP BY vendor", next(scores))]


def _to_median(asked: pd.DataFrame, trained: pd.DataFrame) -> pd.Series:
    return (asked.amount / asked.vendor.map(trained.groupby("vendor").amount.median())).abs()


def _among_worst(scores: pd.Series, planted: Array, count: int) -> int:
    return int(scores.astype(float).nlargest(count).index.isin(planted).sum())


def _telco(data: Path) -> pd.DataFrame:
    return read_table(data, "telco_churn").drop(columns="customerID").rename(columns=str.lower)


def _adult(data: Path) -> pd.DataFrame:
    return read_table(data, "adult").drop(columns="id").sample(25_000, random_state=0)


def _spending(data: Path, *more: str) -> pd.DataFrame:
    codes = dict.fromkeys(["vat_code", "cost_centre_code"], str)
    return read_table(data, "birmingham_spending", dtype=codes)[[*_SPENDING, *more]]


def _some_spending(data: Path) -> pd.DataFrame:
    return _spending(data).sample(40_000, random_state=0)


def _delays(_data: Path) -> pd.DataFrame:
    flights = read_flights("flights.csv.zip").dropna(subset="arr_delay")
    return flights.sample(30_000, random_state=0)[[*_FLIGHTS, "arr_delay"]]


PREDICTION_TASKS: dict[str, Callable[[Bench], list[Row]]] = {
    "predict-churn": partial(_labels, "Telco churn", _telco, "churn", 0.85),
    "predict-income": partial(_labels, "Adult income", _adult, "income", 0.92),
    "predict-category": partial(
        _labels, "Birmingham category", _some_spending, "expense_category", 0.70
    ),
    "predict-charges": partial(_numbers, "Telco monthly charges", _telco, "monthlycharges"),
    "predict-delay": partial(_numbers, "Arrival delay", _delays, "arr_delay"),
    "audit-hospital": _hospital,
    "audit-new-payments": _planted,
    "audit-amounts": _trained_amounts,
}
WITHOUT_DATA_FILES = ("predict-delay",)


def run_predictions(bench: Bench, names: list[str]) -> list[Row]:
    rows = []
    for name in names:
        progress(f"Running {name}")
        rows += PREDICTION_TASKS[name](bench)
    return rows
