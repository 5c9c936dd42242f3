"""Everything that a database says about its trained `orders`, for comparing two of them."""

from sqldi.pg.session import has_native_functions
from support.models import ORDERS_KINDS, column_of, train_quickly

PORTABLE_SCORES = """
SELECT sqldi.similarity('orders', 'id', id, 'c1'),
       sqldi.commonality('orders', 'amount', amount::text),
       sqldi.semantic_cluster('orders', 'vendor', vendor, 'v1', 'v2'),
       sqldi.analogy('orders', 'vendor', 'kind', 'v1', 'fuel', vendor, kind)
FROM (SELECT * FROM orders ORDER BY id LIMIT 3) AS few
"""
NATIVE_SCORES = """
SELECT ai_similarity(id, 'c1'), ai_commonality(amount), ai_semantic_cluster(vendor, 'v1', 'v2'),
       ai_analogy('v1', 'fuel', vendor, kind)
FROM orders ORDER BY id LIMIT 3
"""
_NEIGHBORS = "SELECT * FROM sqldi.most_similar('orders', 'vendor', 'v1', 3)"
_RANKING = "SELECT id FROM orders ORDER BY ai_similarity(id, 'c1') DESC NULLS LAST, id LIMIT 3"
VECTOR_TABLES = "SELECT count(*) FROM pg_tables WHERE schemaname = 'sqldi_models'"

_CATALOG_VIEWS = {
    "objects": "object, deployed_version, previous_version, trained_at, source_rows, shared_with",
    "models": "object, version, deployed, trained_at, tokens, options, vector_table",
    "columns": "*",
    "buckets": "*",
    "training_jobs": "*",
}


def retrain(dsn, dimensions):
    return train_quickly(dsn, "orders", **ORDERS_KINDS, dimensions=dimensions)


def scoring_queries(db):
    native = [NATIVE_SCORES, _RANKING] if has_native_functions(db) else []
    return [PORTABLE_SCORES, _NEIGHBORS, *native]


def scores_of(db):
    scores = [db.execute(query).fetchall() for query in scoring_queries(db)]
    assert all(rows and None not in rows[0] for rows in scores)
    return scores


def catalog_of(db):
    catalog = {
        view: column_of(db, f"SELECT v::text FROM (SELECT {names} FROM sqldi.{view}) v ORDER BY 1")
        for view, names in _CATALOG_VIEWS.items()
    }
    assert all(catalog.values())
    return catalog
