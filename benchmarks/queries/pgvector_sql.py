"""What an expert would write by hand on a model's vector table, with no sqldi function.

The top-10 queries rank the vocabulary in pgvector, and then test with EXISTS or a semi-join.
"""

from psycopg import sql

from benchmarks.datasets import TrainedColumn
from benchmarks.server import SERIAL

_FREE_WORKERS = {
    "parallel_setup_cost": "0",
    "parallel_tuple_cost": "0",
    "min_parallel_table_scan_size": "0",
}
PLANS = {
    "default plan": {},
    "no workers": SERIAL,
    "1 worker": _FREE_WORKERS | {"max_parallel_workers_per_gather": "1"},
    "2 workers": _FREE_WORKERS | {"max_parallel_workers_per_gather": "2"},
}

_DISTANCES = """
    SELECT token, embedding <=> (
        SELECT embedding FROM {vectors}
        WHERE column_id = {column_id} AND token_hash = hashtextextended({value} COLLATE "C", 0)
          AND token = {value}) AS distance
    FROM {vectors} WHERE column_id = {column_id}"""

# Under the token's own collation, the comparison could not use the btree on vendor.
_TOP_VENDORS = """
SELECT token, 1 - distance AS score
FROM ({distances} {ranking}) AS vocabulary
WHERE EXISTS (SELECT FROM payments WHERE vendor = token COLLATE "default" {fence}) {filter}
ORDER BY distance LIMIT 10"""

# OFFSET 0 keeps the planner from turning EXISTS into a join that reads all of payments. An inner
# LIMIT is right only while enough of the nearest vendors still have rows, as they do here.
_FORMS = {
    "semi-join, then rank": ("", ""),
    "rank all, then EXISTS": ("ORDER BY distance", "OFFSET 0"),
    "rank 32, then EXISTS": ("ORDER BY distance LIMIT 32", "OFFSET 0"),
    "rank 32, then semi-join": ("ORDER BY distance LIMIT 32", ""),
}


def top_vendors(trained: TrainedColumn, vendor: str, *, with_itself: bool) -> dict[str, str]:
    others = sql.SQL("AND trim(token) <> {}").format(vendor)
    return {
        name: sql.SQL(_TOP_VENDORS)
        .format(
            distances=_distances(trained, vendor),
            ranking=sql.SQL(ranking),
            fence=sql.SQL(fence),
            filter=sql.SQL("") if with_itself else others,
        )
        .as_string()
        for name, (ranking, fence) in _FORMS.items()
    }


def exact_neighbors(trained: TrainedColumn, value: str, count: int) -> str:
    """The nearest `count` values, which include the value itself."""
    query = sql.SQL("SELECT token, 1 - distance FROM ({} ORDER BY distance LIMIT {}) AS nearest")
    return query.format(_distances(trained, value), count).as_string()


def _distances(trained: TrainedColumn, value: str) -> sql.Composed:
    return sql.SQL(_DISTANCES).format(
        vectors=trained.vector_table, column_id=trained.column_id, value=value
    )
