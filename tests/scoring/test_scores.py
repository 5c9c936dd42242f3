"""The native functions, the portable ones and NumPy give the same scores."""

import json

import numpy as np
import psycopg
import pytest

from support.models import column_of, create_orders, plan_of, refusal_of, value_of

KERNELS = ["scalar", "avx2", "avx512", "neon"]


def stored(db, column):
    query = "SELECT value, rows, embedding::text FROM sqldi.embeddings('orders', %s)"
    rows = db.execute(query, [column]).fetchall()
    vectors = {value: np.array(json.loads(embedding)) for value, _, embedding in rows}
    return vectors, [count for _, count, _ in rows]


def unit(vector):
    return vector / np.linalg.norm(vector)


def cosine(a, b):
    return unit(a) @ unit(b)


def three_cos_mul(a, b, c, d):
    return (1 + cosine(d, b)) * (1 + cosine(d, c)) / (2 * (1 + cosine(d, a)) + 0.004)


def centroid(vectors, counts):
    return np.average(list(vectors.values()), axis=0, weights=counts)


def check_all_functions(db):
    ids, _ = stored(db, "id")
    vendors, vendor_rows = stored(db, "vendor")
    brokers, _ = stored(db, "broker")
    # Native call, portable call, and the score of a row by NumPy.
    questions = [
        (
            "ai_similarity(id, 'c1')",
            "similarity('orders', 'id', id, 'c1')",
            lambda i, v, b: cosine(ids[i], ids["c1"]),
        ),
        (
            "ai_similarity(vendor, broker)",
            "similarity('orders', 'vendor', vendor, broker, 'broker')",
            lambda i, v, b: cosine(vendors[v], brokers[b]),
        ),
        (
            "ai_semantic_cluster(vendor, 'v1', 'v2', 'v12', 'v3', 'v3')",
            "semantic_cluster('orders', 'vendor', vendor, 'v1', 'v2', 'v12', 'v3', 'v3')",
            lambda i, v, b: cosine(
                vendors[v], sum(unit(vendors[name]) for name in ("v1", "v2", "v12", "v3", "v3"))
            ),
        ),
        (
            "ai_semantic_cluster(vendor, 'v1', broker || '')",
            "semantic_cluster('orders', 'vendor', vendor, 'v1', broker)",
            lambda i, v, b: cosine(vendors[v], unit(vendors["v1"]) + unit(vendors[b])),
        ),
        (
            "ai_analogy('v1', 'c1', vendor, id)",
            "analogy('orders', 'vendor', 'id', 'v1', 'c1', vendor, id)",
            lambda i, v, b: three_cos_mul(vendors["v1"], ids["c1"], vendors[v], ids[i]),
        ),
        (
            "ai_commonality(vendor)",
            "commonality('orders', 'vendor', vendor)",
            lambda i, v, b: cosine(vendors[v], centroid(vendors, vendor_rows)),
        ),
    ]
    for native, portable, reference in questions:
        rows = db.execute(f"SELECT id, vendor, broker, {native}, sqldi.{portable} FROM orders")
        for *values, native_score, portable_score in rows:
            assert native_score == pytest.approx(reference(*values), abs=1e-5), native
            assert portable_score == pytest.approx(native_score, abs=1e-5), portable


@pytest.mark.parametrize("dimensions", [2, 7, 9, 128, 600])
def test_editions_and_numpy_agree(db, dsn, dimensions):
    create_orders(db, dsn, dimensions=dimensions)
    check_all_functions(db)


def test_every_kernel_that_this_cpu_has_agrees(orders):
    automatic = value_of(orders, "SHOW sqldi.kernel")
    accepted = []
    for kernel in KERNELS:
        try:
            orders.execute(f"SET sqldi.kernel = {kernel}")
        except psycopg.errors.InvalidParameterValue:
            continue
        accepted.append(value_of(orders, "SHOW sqldi.kernel"))
        check_all_functions(orders)
    assert accepted[0] == "scalar"
    assert accepted[-1] == automatic
    assert not {"avx2", "neon"} <= set(accepted)


def test_most_similar_is_exact_and_leaves_out_the_value(orders):
    vendors, counts = stored(orders, "vendor")
    rows = dict(zip(vendors, counts, strict=True))
    others = sorted(set(vendors) - {"v1"}, key=lambda v: -cosine(vendors[v], vendors["v1"]))
    found = orders.execute("SELECT * FROM sqldi.most_similar('orders', 'vendor', 'v1', 4)")
    assert found.fetchall() == [
        (v, pytest.approx(cosine(vendors[v], vendors["v1"]), abs=1e-5), rows[v]) for v in others[:4]
    ]


def test_most_similar_among_another_column(orders):
    query = "SELECT neighbor FROM sqldi.most_similar('orders', 'vendor', %s, %s, among => %s)"
    assert column_of(orders, query, ["v1", 5, "kind"]) == ["fuel", "food"]
    assert "v1" in column_of(orders, query, ["v1", None, "broker"])
    assert column_of(orders, query, ["nobody", 5, "kind"]) == []
    assert column_of(orders, query, ["v1", 0, "kind"]) == []
    assert refusal_of(orders, query, ["v1", -1, "kind"]).sqlstate == "22023"


def test_scores_stay_in_range(orders):
    assert set(column_of(orders, "SELECT acos(ai_similarity(id, id)) FROM orders")) == {0}
    same = column_of(orders, "SELECT DISTINCT ai_analogy(id, id, id, id) FROM orders")
    assert same == [pytest.approx(4 / 4.004)]


@pytest.mark.parametrize("missing", ["NULL", "'nobody'"])
@pytest.mark.parametrize(
    "call",
    [
        "ai_similarity(vendor, {})",
        "ai_semantic_cluster(vendor, 'v1', {})",
        "ai_semantic_cluster(vendor, VARIADIC (SELECT ARRAY['v1', {}]))",
        "ai_analogy({}, 'fuel', vendor, kind)",
        "ai_commonality(using_model_column({}, vendor))",
        "sqldi.similarity('orders', 'vendor', vendor, {})",
        "sqldi.semantic_cluster('orders', 'vendor', vendor, 'v1', {})",
        "sqldi.analogy('orders', 'vendor', 'kind', {}, 'fuel', vendor, kind)",
        "sqldi.commonality('orders', 'vendor', {})",
    ],
)
def test_one_unknown_value_makes_the_call_null(orders, call, missing):
    assert column_of(orders, f"SELECT DISTINCT {call.format(missing)} FROM orders") == [None]


def test_a_cluster_takes_any_number_of_values(orders):
    members = ", ".join(f"'c{i}'" for i in range(1, 98))
    listed, from_array, all_rows, portable, empty = orders.execute(
        f"""SELECT ai_semantic_cluster(id, {members}),
                   ai_semantic_cluster(id, VARIADIC ARRAY[{members}] || '{{}}'::text[]),
                   ai_semantic_cluster(id, VARIADIC ARRAY(SELECT id FROM orders)),
                   sqldi.semantic_cluster(
                       'orders', 'id', id, VARIADIC ARRAY(SELECT id FROM orders)),
                   ai_semantic_cluster(id, VARIADIC '{{}}'::text[])
            FROM orders WHERE id = 'c7'"""
    ).fetchone()
    assert listed == from_array
    assert all_rows == pytest.approx(portable, abs=1e-5)
    assert empty is None


def index_lookups(db, query):
    """How many vectors the query fetches."""
    counter = """SELECT pg_stat_get_xact_numscans(indexrelid)
                 FROM pg_index JOIN sqldi.models ON indrelid = vector_table"""
    with db.transaction():
        before = value_of(db, counter)
        db.execute(query)
        return value_of(db, counter) - before


def test_a_value_is_looked_up_once_for_all_rows_and_call_sites(orders):
    orders.execute("SET sqldi.cache_size = 0")
    query = """SELECT ai_similarity(vendor, 'v1'),
                      (SELECT max(ai_similarity(vendor, 'v1')) FROM orders)
               FROM orders WHERE ai_similarity(vendor, 'v1') > -1"""
    assert index_lookups(orders, query) == 20 + 1
    assert index_lookups(orders, "SELECT ai_similarity(vendor, broker) FROM orders") == 20 + 20


def test_past_work_mem_memory_stays_flat_and_scores_the_same(orders):
    query = """SELECT ai_similarity(using_model_column('c' || i % 20000, o.id), o.id),
                      ai_similarity(using_model_column('c' || i % 20000, o.id), 'c1')
               FROM orders o, generate_series(1, 40000) AS i WHERE o.id = 'c1'"""
    roomy = orders.execute(query).fetchall()
    orders.execute("SET work_mem = '256kB'")
    with orders.transaction(), orders.cursor("open") as cursor:
        assert cursor.execute(query).fetchall() == roomy
        used = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name LIKE 'sqldi %'"
        assert 0 < value_of(orders, used) < 2 * 256 * 1024


def test_parallel_workers_give_the_same_scores(orders):
    query = "SELECT id, ai_similarity(id, 'c1'), ai_commonality(amount) FROM orders ORDER BY id"
    serial = orders.execute(query).fetchall()
    orders.execute(
        """SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
           SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off"""
    )
    assert "Workers Launched: 0" not in plan_of(orders, query, "ANALYZE")
    assert "Gather" in plan_of(orders, query)
    assert orders.execute(query).fetchall() == serial


def test_a_bound_function_may_be_given_another_column_on_each_row(orders):
    rows = orders.execute(
        """SELECT sqldi._commonality('orders', ARRAY[c], 'v1'), sqldi.commonality('orders', c, 'v1')
           FROM unnest('{vendor,broker,vendor,kind}'::text[]) AS c"""
    )
    native, portable = zip(*rows, strict=True)
    assert native == pytest.approx(portable, abs=1e-5)


@pytest.mark.parametrize(
    "arguments",
    [
        "NULL, '{id,id}', 'c1', 'c2'",
        "'orders', NULL, 'c1', 'c2'",
        "'orders', '{id}', 'c1', 'c2'",
        "'orders', '{id}', 'c1'",
        "'orders', '{id,id}', VARIADIC ARRAY['c1', 'c2']",
    ],
)
def test_a_bound_function_checks_its_arguments(orders, arguments):
    assert refusal_of(orders, f"SELECT sqldi._similarity({arguments})").sqlstate == "22023"
