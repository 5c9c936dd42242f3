"""How a model is scored against the ground truth. Higher is always better.

Neighbours are found by exact cosine, without the query itself. Commonality is the cosine to the
column's centroid, weighted by rows.
"""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from benchmarks.quality.neighbors import commonality, cosines, nearest
from benchmarks.quality.source import KEY, Array, Matrix, Model
from benchmarks.quality.tables import FlightFacts, Labelled

_NEIGHBORS = 10
_FREQUENT_ROWS = 20
# The constant that ai_analogy adds to its divisor.
_ANALOGY_EPSILON = 0.001

# Db2 13's answer for one Telco customer.
_DB2_CUSTOMER = "3668-QPYBK"
_DB2_NEIGHBORS = ("2207-OBZNX", "6304-IJFSQ", "2108-XWMPY", "1226-UDFZR", "5493-SDRDQ")


def label_from_neighbors(table: Labelled[Array], model: Model) -> float:
    """The AUC of the share of positive labels among each row's nearest keys."""
    queries = _sample(len(table.truth), 3000)
    votes = table.truth[nearest(model.vectors[KEY], queries, _NEIGHBORS)].mean(axis=1)
    return float(roc_auc_score(table.truth[queries], votes))


def agreement_with_db2(table: Labelled[pd.Index], model: Model) -> float:
    """The share of Db2's five nearest customers that are among the model's five."""
    ids = table.truth
    (found,) = nearest(model.vectors[KEY], ids.get_indexer([_DB2_CUSTOMER]), len(_DB2_NEIGHBORS))
    return float(ids[found].isin(_DB2_NEIGHBORS).mean())


def same_aircraft_model(table: Labelled[FlightFacts], model: Model) -> float:
    """The share of a tail number's neighbours that are the same model of aircraft."""
    aircraft = table.truth.aircraft_models.reindex(table.source.values("tailnum"))
    known = np.flatnonzero(aircraft.notna())
    queries = _sample(len(known), 1500)
    return _precision(model.vectors["tailnum"][known], aircraft.iloc[known], queries)


def hidden_carrier_first(table: Labelled[FlightFacts], model: Model) -> float:
    """Of tail numbers with no carrier in any row, the share whose nearest carrier is their own."""
    hidden = table.truth.hidden_carriers
    planes = model.vectors["tailnum"][table.source.values("tailnum").get_indexer(hidden.index)]
    first = cosines(planes, model.vectors["carrier"]).argmax(axis=1)
    return float(np.mean(first == table.source.values("carrier").get_indexer(hidden)))


def route_analogy(table: Labelled[FlightFacts], model: Model) -> float:
    """JFK-LAX is to EWR-LAX as JFK-SFO is to which route? By 3CosMul, as in ai_analogy."""
    routes = table.source.values("route")
    questions = _route_questions(routes, table.source.row_counts("route"))
    source, target, other_source, answer = questions.T
    closeness = (1 + cosines(model.vectors["route"], model.vectors["route"])) / 2
    scores = closeness[target] * closeness[other_source] / (closeness[source] + _ANALOGY_EPSILON)
    np.put_along_axis(scores, questions[:, :3], -np.inf, axis=1)
    return float(np.mean(scores.argmax(axis=1) == answer))


def destination_geography(table: Labelled[FlightFacts], model: Model) -> float:
    """The overlap of each destination's neighbours with its neighbours on the globe."""
    degrees = table.truth.airport_degrees.reindex(table.source.values("dest"))
    known = np.flatnonzero(degrees.lat.notna())
    latitude, longitude = np.radians(degrees.to_numpy()[known]).T
    ring = np.cos(latitude)
    globe = np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    everyone = np.arange(len(known))
    found = nearest(model.vectors["dest"][known], everyone, _NEIGHBORS)
    wanted = nearest(globe, everyone, _NEIGHBORS)
    return float((found[:, :, None] == wanted[:, None, :]).any(axis=2).mean())


def same_directorate(table: Labelled[pd.Series], model: Model) -> float:
    """The share of each cost centre's neighbours that are in its directorate."""
    directorates = table.truth[table.source.values("cost_centre_code")]
    return _precision(model.vectors["cost_centre_code"], directorates, np.arange(len(directorates)))


def established_neighbors(table: Labelled[pd.Series], model: Model) -> float:
    """The share of frequent vendors' neighbours that have more than two rows."""
    rows = table.source.row_counts("vendor")
    found = nearest(model.vectors["vendor"], np.flatnonzero(rows >= _FREQUENT_ROWS), _NEIGHBORS)
    return float(np.mean(rows[found] > 2))


def commonality_follows_rows(table: Labelled[pd.Series], model: Model) -> float:
    """Spearman's correlation of a vendor's commonality with its number of rows."""
    rows = table.source.row_counts("vendor")
    return float(spearmanr(commonality(model.vectors["vendor"], rows), rows).statistic)


def match_is_nearest(table: Labelled[Array], model: Model) -> float:
    """The share of matched rows whose match is the nearest of all other rows."""
    found = nearest(model.vectors[KEY], table.truth.ravel(), 1)
    return float(np.mean(found.ravel() == table.truth[:, ::-1].ravel()))


def outlying_rows(table: Labelled[Array], model: Model) -> float:
    """The AUC of low commonality of the key."""
    scores = model.row_commonality
    if scores is None:
        scores = commonality(model.vectors[KEY], table.source.row_counts(KEY))
    return float(roc_auc_score(table.truth, -scores))


def outlying_baskets(table: Labelled[pd.Series], model: Model) -> float:
    scores = commonality(model.vectors["basket"], table.source.row_counts("basket"))
    return float(roc_auc_score(table.truth[table.source.values("basket")], -scores))


def _sample(population: int, size: int) -> Array:
    return np.random.default_rng(0).permutation(population)[:size]


def _precision(vectors: Matrix, labels: pd.Series, queries: Array) -> float:
    codes, _ = pd.factorize(labels)
    return float(np.mean(codes[nearest(vectors, queries, _NEIGHBORS)] == codes[queries, None]))


def _route_questions(routes: pd.Index, row_counts: Array) -> Array:
    """The positions of four frequent routes: from two origins to two destinations."""
    frequent = {
        tuple(routes[position].split("-")): position
        for position in np.flatnonzero(row_counts >= _FREQUENT_ROWS)
    }
    origins = sorted({origin for origin, _ in frequent})
    questions = []
    for (origin, first), (same_origin, second) in permutations(sorted(frequent), 2):
        for other in origins:
            corners = ((origin, first), (other, first), (origin, second), (other, second))
            if origin == same_origin != other and all(route in frequent for route in corners):
                questions.append([frequent[route] for route in corners])
    return np.array(questions)[_sample(len(questions), 1000)]
