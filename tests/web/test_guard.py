"""Who may use the server, and what the SQL box may do, even as a superuser."""

import http.client
import io
import re

import httpx
import psycopg
import pyarrow.parquet as pq
import pytest

from sqldi.api import sql_box
from sqldi.api.session import Session
from sqldi.errors import QueryError
from sqldi.web import limits
from sqldi.web.refusals import refusal_of as as_refusal
from support.cli import assert_refused, run_cli
from support.models import create_orders, value_of
from support.servers import reachable_directory
from support.waiting import wait_for
from support.web import body_of, cells_of, refusal_of, serving

NEVER_RESET = "SELECT stats_reset IS NULL FROM pg_stat_database WHERE datname = current_database()"
FUNCTIONS = """
CREATE SEQUENCE counter;
CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1';
CREATE VIEW wiping AS SELECT wipe();
"""


@pytest.fixture(scope="module")
def admin(address):
    with psycopg.connect(address, autocommit=True) as connection:
        create_orders(connection, address, predict=["kind"])
        connection.execute(FUNCTIONS)
        yield connection


@pytest.fixture
def open_folder():
    """One in which the database server could make a file."""
    with reachable_directory() as folder:
        folder.chmod(0o777)
        yield folder


@pytest.fixture
def stranger(site):
    with httpx.Client(base_url=site.root, trust_env=False) as client:
        yield client


@pytest.mark.parametrize("token", [None, "wrong", ""])
def test_every_route_needs_the_token(site, stranger, token):
    paths = body_of(site.get(f"{site.root}/openapi.json"))["paths"]
    routes = [(method, re.sub("{.*?}", "1", path)) for path in paths for method in paths[path]]
    assert ("get", "/api/objects") in routes
    others = ["/", "/docs", "/openapi.json", "/static/app.js", "/nowhere"]
    for method, path in [*routes, *(("get", path) for path in others)]:
        params = {} if token is None else {"token": token}
        assert "token" in refusal_of(stranger.request(method, path, params=params), 401)


def test_the_address_leaves_a_cookie_that_scripts_cannot_read(site, stranger):
    assert "HttpOnly" in stranger.get(site.address).headers["set-cookie"]
    assert body_of(stranger.get("/api/objects"))[0]["name"] == "orders"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "127.0.0.1.elsewhere.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_is_refused_even_with_the_token(site, headers):
    refusal_of(site.get("objects", headers=headers), 403)
    assert site.get("objects", headers={"Origin": site.root}).is_success


def test_a_large_request_is_refused_before_it_is_read(site):
    connection = http.client.HTTPConnection(site.root.removeprefix("http://"))
    length = {"Content-Length": str(limits.UPLOAD_BYTES + 1)}
    connection.request("POST", f"/api/files?name=a.csv&token={site.token}", headers=length)
    assert connection.getresponse().status == 413
    connection.close()
    without_length = iter([b" " * limits.BODY_BYTES, b" "])
    assert "1 MB" in refusal_of(site.post("sql", content=without_length), 413)


@pytest.mark.parametrize("name", ["../a.csv", "..", "", "a\0.csv", "a" * 300])
def test_a_file_cannot_choose_its_place(site, name):
    refusal_of(site.post("files", params={"name": name}, content=b"a\n1\n"))


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM orders",
        "DELETE FROM orders RETURNING id",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT 1; DELETE FROM orders",
        "SELECT 1; COMMIT; DELETE FROM orders",
        "SELECT 1) AS q (c0); DELETE FROM orders; SELECT * FROM (SELECT 1",
        "SET TRANSACTION READ WRITE",
        "SELECT * INTO copied FROM orders",
        "CREATE TEMP TABLE copied AS TABLE orders",
        "SELECT * FROM orders FOR UPDATE",
        "DO 'BEGIN DELETE FROM orders; END'",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "COPY orders TO '{file}'",
        "SELECT lo_export(lo_from_bytea(0, 'a'), '{file}')",
        "SELECT nextval('counter')",
        "SELECT ('counter'::regclass).nextval",
        'SELECT pg_catalog."pg_stat_reset" /* */ ()',
        "SELECT pg_advisory_lock(1)",
        "SELECT set_config('transaction_read_only', 'off', false)",
        "SELECT query_to_xml('SELECT pg_stat' || '_reset()', true, true, '')",
        "SELECT sqldi.disable_ai_query('orders')",
        "SELECT sqldi._suspect_cells('orders', 1, '{{kind}}', 'pg_stat' || '_reset() IS NULL')",
        "SELECT wipe()",
        "TABLE wiping",
        "DELETE FROM orders WITH UR",
    ],
)
def test_the_sql_box_cannot_write(site, admin, open_folder, statement):
    for dialect in ("either", "db2"):
        refusal_of(site.select(statement.format(file=open_folder / "out"), dialect=dialect))
    assert value_of(admin, "SELECT count(*) FROM orders") == 400
    assert value_of(admin, NEVER_RESET)
    assert value_of(admin, "SELECT NOT is_called AND to_regclass('copied') IS NULL FROM counter")
    assert not list(open_folder.iterdir())


@pytest.mark.parametrize(
    "where", ["pg_stat_reset() IS NULL", "true); DELETE FROM orders; --", "EXISTS (TABLE wiping)"]
)
def test_a_condition_cannot_write(site, admin, where):
    refusal_of(site.get("objects/orders/ask/outliers", params={"where": where}))
    assert value_of(admin, "SELECT count(*) FROM orders") == 400


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT 1 AS a, '100%' AS a; -- twice", [[1, "100%"]]),
        (
            "SELECT random() < 2, 9007199254740993, NULL, '{1}'::int[]",
            [[True, "9007199254740993", None, "{1}"]],
        ),
        ("SELECT 'infinity'::date, 'NaN'::float8, 1.50", [["infinity", "NaN", 1.5]]),
        (
            "SELECT ';--' AS \"share (%)\", 'menu&\"'; /* the best match (so far) */",
            [[";--", 'menu&"']],
        ),
        ("SELECT 1; " + "-" * 200 + "\n;", [[1]]),
        ("SELECT count(*) FROM sqldi.most_similar('orders', 'vendor', 'v1', 3)", [[3]]),
        ("SELECT STRIP(' a ') FROM SYSIBM.SYSDUMMY1 WITH UR", [["a"]]),
        (
            """SELECT VENDOR FROM ORDERS
               ORDER BY AI_SIMILARITY(VENDOR, 'v1' USING MODEL COLUMN VENDOR) DESC
               FETCH FIRST 1 ROWS ONLY""",
            [["v1"]],
        ),
    ],
)
def test_the_sql_box_reads_both_dialects(site, query, rows):
    assert body_of(site.select(query))["rows"] == rows


def test_rows_are_limited_and_a_download_is_whole_or_refused(site):
    endless = "SELECT generate_series(1, 2000000000) AS n"
    shown = body_of(site.select(endless))
    assert cells_of(shown, "n") == list(range(1, limits.ROWS_SHOWN + 1))
    assert shown["headline"] == "The first 1,000 rows"
    assert "LIMIT" in refusal_of(site.post("sql?format=csv", json={"sql": endless}))
    whole = site.post("sql?format=csv", json={"sql": f"{endless} LIMIT 5000"})
    assert len(whole.text.splitlines()) == 5001
    wide = body_of(
        site.select("SELECT repeat('a', 99999), repeat('b', 99999) FROM orders, orders o")
    )
    assert 0 < len(wide["rows"]) < limits.ROWS_SHOWN


def test_a_download_is_never_cut_and_can_be_read(site):
    long = "SELECT repeat('a', 40000)"
    assert "cut" in body_of(site.select(long))["notes"][0]
    assert "32,767" in refusal_of(site.post("sql?format=csv", json={"sql": long}))
    many = {"sql": "SELECT 1, 2, 3, 4, 5, 6 FROM generate_series(1, 90000)"}
    assert "CSV" in refusal_of(site.post("sql?format=xlsx", json=many))
    twice = site.post(
        "sql?format=parquet", json={"sql": "SELECT 1 a, 'Infinity'::numeric a, 3 a_2"}
    )
    assert pq.read_table(io.BytesIO(twice.content)).to_pylist() == [
        {"a": 1, "a_3": "Infinity", "a_2": 3}
    ]


def test_a_query_ends_when_nobody_waits_for_it(site, admin, address):
    sleeping = "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')"
    with serving(address) as other:
        for running in (site, other):
            connection = http.client.HTTPConnection(running.root.removeprefix("http://"))
            headers = {"Content-Type": "application/json"}
            body = '{"sql": "SELECT pg_sleep(59)"}'
            connection.request("POST", f"/api/sql?token={running.token}", body, headers)
            wait_for(admin, sleeping)
            running.process.terminate() if running is other else connection.close()
            wait_for(admin, f"NOT {sleeping}", seconds=40)
            connection.close()


def test_time_is_limited(site, address):
    limit = body_of(site.select("SELECT current_setting('statement_timeout')::interval = '60s'"))
    assert limit["rows"] == [[True]]
    with pytest.raises(QueryError) as raised:
        sql_box.select(
            Session(address).limited(1), "SELECT pg_sleep(30)", "either", 1, must_be_whole=False
        )
    assert as_refusal(raised.value).status == 408


def test_a_port_that_is_taken_is_named(site, address):
    port = site.root.rpartition(":")[2]
    assert_refused(run_cli("ui", "--no-browser", "--port", port, "--dsn", address), port, "--port")
