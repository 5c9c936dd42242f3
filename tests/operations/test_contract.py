"""What both editions promise, as the database's owner sees it. Scores are checked against numpy."""

import threading

import numpy as np
import pytest

from sqldi.engines.run import refresh
from sqldi.service.worker import Worker
from support.answers import VECTOR_TABLES, retrain, scores_of
from support.editions import as_role, as_superuser, connect, trained_database
from support.models import column_of, refusal_of, temporary_role, value_of
from support.training import assert_vendor_groups_separate
from support.waiting import wait_for

CALLS = [
    "similarity({table}, {column}, 'v1', {value})",
    "semantic_cluster({table}, {column}, 'v1', 'v2', {value})",
    "analogy({table}, {column}, 'kind', 'v1', 'fuel', {value}, 'food')",
    "commonality({table}, {column}, {value})",
    "most_similar({table}, {column}, {value})",
    "explain_similarity({table}, {column}, 'v1', {value})",
    "explain_commonality({table}, {column}, {value})",
]


def calls(table="'orders'", column="'vendor'", value="'v3'"):
    names = {"table": table, "column": column, "value": value}
    return [f"SELECT * FROM sqldi.{call.format(**names)}" for call in CALLS]


@pytest.fixture(scope="module")
def db(edition_server, edition):
    with trained_database(edition_server, edition) as dsn, connect(dsn) as connection:
        connection.execute("CREATE TABLE untrained (vendor text, kind text)")
        yield connection


def embeddings(db, column):
    query = "SELECT value, rows, embedding::real[] FROM sqldi.embeddings('orders', %s)"
    found = db.execute(query, [column]).fetchall()
    return {value: np.array(vector) for value, _, vector in found}, [row[1] for row in found]


def unit(vector):
    return vector / np.linalg.norm(vector)


def cosine(a, b):
    return unit(a) @ unit(b)


def test_scores_follow_their_definitions(db):
    (vendors, rows), (kinds, _) = embeddings(db, "vendor"), embeddings(db, "kind")
    v1, v2, v3 = (vendors[name] for name in ("v1", "v2", "v3"))
    fuel, source, other = ((1 + cosine(kinds["food"], x)) / 2 for x in (kinds["fuel"], v3, v1))
    expected = [
        cosine(v1, v3),
        cosine(v1, unit(v2) + unit(v3)),
        fuel * source / (other + 0.001),
        cosine(v3, np.average(list(vendors.values()), axis=0, weights=rows)),
    ]
    assert [value_of(db, call) for call in calls()[:4]] == pytest.approx(expected, abs=1e-5)
    across = value_of(db, "SELECT sqldi.similarity('orders', 'vendor', 'v1', 'fuel', 'kind')")
    assert across == pytest.approx(cosine(v1, kinds["fuel"]), abs=1e-5)

    nearest = sorted(vendors, key=lambda name: -cosine(vendors[name], v3))[1:11]
    assert column_of(db, calls()[4]) == nearest
    among = "SELECT * FROM sqldi.most_similar('orders', 'vendor', 'v1', NULL, 'kind')"
    assert column_of(db, among) == ["fuel", "food"]


def test_explanations_name_the_columns_that_set_values_apart(db):
    similar, common = (set(column_of(db, call)) for call in calls()[5:])
    assert {"kind", "amount"} <= similar & common


@pytest.mark.parametrize("value", ["NULL", "'never seen'", "'V1'"])
def test_an_unknown_value_scores_null(db, value):
    assert [column_of(db, call) for call in calls(value=value)] == [[None]] * 4 + [[]] * 3


def test_values_are_read_as_their_column_would(db):
    def commonality(column, value):
        return value_of(db, "SELECT sqldi.commonality('orders', %s, %s)", [column, value])

    assert commonality("code", "0101") == commonality("code", "101") is not None
    # A far number has two tokens, so its one known vector is scaled, and rounds otherwise.
    assert commonality("amount", "1e9") == pytest.approx(commonality("amount", "5007"), abs=1e-6)
    assert commonality("amount", "5008") == commonality("amount", "5007") is not None
    assert commonality("code", "101.5") is commonality("amount", "NaN") is None


@pytest.mark.parametrize(
    ("arguments", "sqlstate", "hint"),
    [
        ({"table": "'untrained'"}, "55000", "sqldi train public.untrained"),
        ({"column": "'note'"}, "42703", "sqldi train public.orders"),
        ({"column": "'note'", "value": "NULL"}, "42703", "sqldi train public.orders"),
        ({"column": "NULL"}, "22004", "sqldi.columns"),
        ({"table": "NULL"}, "22004", "sqldi.columns"),
        ({"column": "'code'", "value": "'x'"}, "22P02", ""),
    ],
)
def test_every_scoring_function_raises_the_same_error(db, arguments, sqlstate, hint):
    for call in calls(**arguments):
        refusal = refusal_of(db, call)
        assert refusal.sqlstate == sqlstate, call
        assert hint in (refusal.message_hint or ""), call


@pytest.mark.parametrize(
    ("call", "sqlstate"),
    [
        ("most_similar('orders', 'vendor', 'v1', -1)", "22023"),
        ("embeddings('orders', 'note')", "42703"),
        ("deploy('orders', 7)", "42704"),
        ("drop_version('orders', 1)", "55006"),
        ("share('orders', 'nobody at all')", "42704"),
        ("unshare('untrained', 'public')", "55000"),
        ("refresh('untrained')", "55000"),
        ("disable_ai_query('untrained')", "55000"),
        ("auto_refresh('orders', 2)", "22023"),
        ("enable_ai_query('orders', 'missing')", "42703"),
        ("enable_ai_query('pg_class')", "42501"),
        ("cancel_job(999)", "42704"),
    ],
)
def test_bad_arguments_get_a_hint(db, call, sqlstate):
    refusal = refusal_of(db, f"SELECT * FROM sqldi.{call}")
    assert refusal.sqlstate == sqlstate
    assert refusal.message_hint


def test_refresh_rollback_and_drop(trained_db, trained_dsn):
    db, first = trained_db, scores_of(trained_db)
    db.execute("INSERT INTO orders VALUES ('new', 'v20', 'v1', 'fuel', 101, 50)")
    assert refresh(trained_dsn, "orders").refreshed_from == 1
    assert value_of(db, calls(value="'v20'")[0]) > 0
    db.execute("SELECT sqldi.deploy('orders', 1)")
    assert scores_of(db) == first
    assert retrain(trained_dsn, 8).version == 3
    db.execute("SELECT sqldi.drop_version('orders', 1)")
    assert column_of(db, "SELECT version FROM sqldi.models") == [3]
    db.execute("SELECT sqldi.disable_ai_query('orders')")
    assert refusal_of(db, calls()[0]).sqlstate == "55000"
    assert value_of(db, VECTOR_TABLES) == 0


def test_sharing(trained_db, trained_dsn, edition_server):
    with (
        connect(as_superuser(edition_server, trained_dsn)) as admin,
        temporary_role(admin) as role,
        connect(as_role(trained_dsn, role)) as guest,
    ):
        trained_db.execute("SELECT sqldi.share('orders', %s)", [role])
        # An explanation also reads the table, which a share does not open.
        for call in calls()[:5]:
            assert guest.execute(call).fetchall() == trained_db.execute(call).fetchall()
        trained_db.execute("SELECT sqldi.unshare('orders', %s)", [role])
        assert {refusal_of(guest, call).sqlstate for call in calls()} == {"42501"}


def test_a_worker_runs_queued_jobs(trained_db, trained_dsn):
    db = trained_db
    assert value_of(db, "SELECT sqldi.cancel_job(sqldi.refresh('orders'))")
    db.execute("SELECT sqldi.enable_ai_query('orders', 'id', ignored_columns => '{note}')")
    db.execute("SELECT sqldi.auto_refresh('orders', 1)")
    states = "SELECT state FROM sqldi.training_jobs ORDER BY job_id"
    worker = Worker(trained_dsn)
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        wait_for(db, "count(finished_at) >= 3 FROM sqldi.training_jobs")
        assert column_of(db, "SELECT alive FROM sqldi.workers") == [True]
    finally:
        worker.stop()
        thread.join()
    assert column_of(db, states)[:3] == ["succeeded", "cancelled", "succeeded"]
    assert value_of(db, "SELECT refresh_share FROM sqldi.objects") == 1
    assert_vendor_groups_separate(db, "orders")
