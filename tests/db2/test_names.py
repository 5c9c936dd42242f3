"""With a database, Db2's names find their columns, and the columns' types are known."""

import psycopg
import pytest

from sqldi.db2.catalog import Catalog
from sqldi.db2.translation import translate
from sqldi.errors import InputError
from support.cli import assert_refused, run_cli
from support.databases import fresh_database
from support.models import train_quickly

TABLES = """
    CREATE TABLE churn AS
    SELECT 'C' || n AS customer_id, (ARRAY['Check', 'Card'])[n % 2 + 1] AS payment_method,
           CASE WHEN n % 3 = 0 THEN 'Yes' ELSE 'No' END AS churn, n * 1.5 AS total_charges,
           DATE '2020-01-31' AS joined, DATE '2021-03-01' AS left_on, n AS "Rows"
    FROM generate_series(1, 30) AS n;
    CREATE SCHEMA lab;
    CREATE TABLE lab.churn (customerid text, "Pay Method" text, a_b int, "A b" int)
"""


@pytest.fixture(scope="module")
def dsn(server):
    with fresh_database(server) as created:
        with psycopg.connect(created, autocommit=True) as connection:
            connection.execute(TABLES)
        train_quickly(created, "churn", key="customer_id")
        yield created


@pytest.fixture
def translated(dsn):
    def run(script):
        notices = []
        found = translate(script, Catalog(connection, notices))
        assert translate(found, Catalog(connection, [])) == found
        with connection.transaction(force_rollback=True):
            connection.execute(found)
        return found, "\n".join(notices)

    with psycopg.connect(dsn, autocommit=True) as connection:
        yield run


@pytest.mark.parametrize(
    ("db2", "postgres"),
    [
        (
            "SELECT C.CUSTOMERID, ROWS FROM CHURN C ORDER BY TOTALCHARGES FETCH FIRST ROW ONLY",
            'SELECT C.customer_id, "Rows" FROM CHURN C ORDER BY total_charges FETCH FIRST ROW ONLY',
        ),
        (
            'SELECT "CHURN"."CUSTOMERID", "CHURN" FROM "PUBLIC"."CHURN"',
            'SELECT "churn".customer_id, churn FROM "public"."churn"',
        ),
        (
            "WITH T AS (SELECT * FROM CHURN) SELECT T.CUSTOMERID FROM T WHERE TOTALCHARGES > 1",
            "WITH T AS (SELECT * FROM CHURN) SELECT T.customer_id FROM T WHERE total_charges > 1",
        ),
        (
            (
                "SELECT TOTALCHARGES FROM (SELECT SUM(TOTALCHARGES) TOTALCHARGES FROM CHURN"
                " ORDER BY TOTALCHARGES)"
            ),
            (
                "SELECT TOTALCHARGES FROM (SELECT SUM(total_charges) TOTALCHARGES FROM CHURN"
                " ORDER BY TOTALCHARGES)"
            ),
        ),
        (
            "SELECT 1 FROM CHURN A JOIN LAB.CHURN B ON A.CUSTOMERID = B.CUSTOMERID",
            "SELECT 1 FROM CHURN A JOIN LAB.CHURN B ON A.customer_id = B.CUSTOMERID",
        ),
        (
            "SET SCHEMA 'LAB'; SELECT CUSTOMERID, PAYMETHOD FROM CHURN",
            'SET search_path = lab, public; SELECT CUSTOMERID, "Pay Method" FROM CHURN',
        ),
        ("UPDATE CHURN SET TOTALCHARGES = 0", "UPDATE CHURN SET total_charges = 0"),
        (
            "SELECT LEFTON - JOINED, JOINED + 1 DAY FROM CHURN WHERE JOINED < '03.04.2024'",
            (
                "SELECT sqldi.db2_minus(left_on, JOINED), CAST(JOINED + 1 * INTERVAL '1 day' AS"
                " date) FROM CHURN WHERE JOINED < '2024-04-03'"
            ),
        ),
        (
            "SELECT SYSFUN.AI_COMMONALITY('CUSTOMERID', CUSTOMERID, 'PUBLIC', 'CHURN') FROM CHURN",
            (
                "SELECT sqldi.commonality('public.churn', 'customer_id', CAST(customer_id AS text))"
                " FROM CHURN"
            ),
        ),
    ],
)
def test_names_and_types_come_from_the_database(translated, db2, postgres):
    assert translated(db2)[0] == postgres


def test_a_name_that_fits_two_columns_is_refused(translated):
    with pytest.raises(InputError, match=r"Line 2: .* could be the column"):
        translated("SELECT\nAB FROM LAB.CHURN")


@pytest.mark.parametrize(
    "call",
    [
        "AI_SIMILARITY(PAYMENTMETHOD, '{}' USING MODEL COLUMN CHURN)",
        "AI_SIMILARITY('{}', CHURN)",
        "AI_SEMANTIC_CLUSTER(CHURN, 'No', '{}')",
        "AI_ANALOGY('{}', 'Card', CHURN, PAYMENTMETHOD)",
        "SYSFUN.AI_SIMILARITY('CHURN', CHURN, 'CHURN', '{}', 'PUBLIC', 'CHURN')",
        "CHURN = '{}'",
        "CHURN NOT IN ('No', '{}')",
    ],
)
def test_a_value_in_another_case_is_pointed_out(translated, call):
    query = f"SELECT\n{call} FROM CHURN"
    script, notices = translated(query.format("YES"))
    assert "Line 2: the model knows no 'YES' in churn, but it knows 'Yes'." in notices
    assert "'YES'" in script
    assert "knows" not in translated(query.format("Yes"))[1]


def test_the_command_uses_a_database_if_there_is_one(dsn, tmp_path):
    script = tmp_path / "query.sql"
    script.write_text("SELECT CUSTOMERID, DUE_DATE - SENT FROM CHURN")
    for result in (
        run_cli("translate", script, "--dsn", dsn),
        run_cli("translate", script, env={"SQLDI_DSN": dsn}),
    ):
        assert result.stdout.startswith("SELECT customer_id,")
        assert "CUSTOMERID was taken for the column customer_id" in result.stderr
    nowhere = f"host={tmp_path}"
    result = run_cli("translate", script, env={"SQLDI_DSN": nowhere})
    assert result.stdout == script.read_text()
    assert "were not looked up" in result.stderr
    assert "if DUE_DATE is a date" in result.stderr
    assert_refused(run_cli("translate", script, "--dsn", nowhere), "onnect")
