"""Translated queries give the rows of queries written for PostgreSQL.

Those score with the portable functions, which are told their model and columns.
"""

import psycopg
import pytest

from sqldi.db2.translation import translate

KIND_TO_V1 = "AI_SIMILARITY(KIND, 'v1' USING MODEL COLUMN VENDOR)"
KIND_TO_V1_PORTABLY = "sqldi.similarity('orders', 'kind', kind, 'v1', 'vendor')"
V1_TO_V2 = "AI_SIMILARITY('v1' USING MODEL COLUMN VENDOR, 'v2')"
V1_TO_V2_PORTABLY = "sqldi.similarity('orders', 'vendor', 'v1', 'v2')"

# Each is valid in both dialects once its {score} is filled in.
PLACES = {
    "rows": "SELECT id, {score} FROM orders WHERE code = 101 ORDER BY id",
    "where": "SELECT kind, count(*) FROM orders WHERE {score} > 0.3 GROUP BY kind ORDER BY 1",
    "group by": "SELECT kind, count(*), {score} FROM orders GROUP BY kind ORDER BY 1",
    "having": "SELECT kind, sum(code) FROM orders GROUP BY kind HAVING {score} > 0.3 ORDER BY 1",
    "order by": "SELECT kind FROM orders GROUP BY kind ORDER BY {score} DESC, kind",
    "grouped by the score": "SELECT {score}, count(*) FROM orders GROUP BY {score} ORDER BY 1",
    "in an aggregate": "SELECT code, avg({score}) FROM orders GROUP BY code ORDER BY 1",
    "beside an aggregate": "SELECT max({score}), {score} FROM orders GROUP BY kind ORDER BY 1",
    "distinct": "SELECT DISTINCT {score} FROM orders ORDER BY {score}",
    "distinct groups": "SELECT DISTINCT {score} FROM orders GROUP BY kind, code ORDER BY {score}",
    "window": "SELECT id, {score}, count(*) OVER () FROM orders ORDER BY id LIMIT 3",
    "window over groups": """SELECT kind, sum({score}) OVER (ORDER BY {score}, kind)
                             FROM orders GROUP BY kind ORDER BY 1""",
    "rollup": "SELECT kind, count(*), {score} FROM orders GROUP BY ROLLUP (kind) ORDER BY 1",
    "rollup of no rows": """SELECT kind, count(*), {score} FROM orders WHERE code < 0
                            GROUP BY ROLLUP (kind)""",
    "union": """SELECT kind, {score} FROM orders GROUP BY kind UNION ALL
                SELECT id, {score} FROM orders WHERE id = 'c1' ORDER BY 1""",
    "cte": """WITH ur AS (SELECT kind, {score} AS s FROM orders GROUP BY kind)
              SELECT * FROM (SELECT * FROM ur) ORDER BY 1""",
    "joins": """SELECT kind, count(*), {score} FROM orders, wanted a LEFT JOIN wanted b
                ON a.name < b.name WHERE a.name IS DISTINCT FROM vendor GROUP BY kind ORDER BY 1""",
    "aggregate in a sub-select": """SELECT id, {score}, (SELECT count(*) FROM wanted)
                                    FROM orders ORDER BY id LIMIT 3""",
}
PLACES_FOR_CONSTANTS = {
    "total": "SELECT count(*), {score} FROM orders",
    "total of no rows": "SELECT count(*), {score} FROM orders WHERE code < 0 -- none",
    "total with having": "SELECT sum(code) FROM orders HAVING count(*) > 0 OR {score} > 2",
    "having alone": "SELECT {score} FROM orders HAVING 1 = 1",
    "empty grouping set": "SELECT count(*), {score} FROM orders WHERE code < 0 GROUP BY ()",
    "groups": "SELECT code, count(*), {score} FROM orders GROUP BY code ORDER BY 1",
}

PAIRS = {
    "the alias chooses the model": (
        """SELECT O.KIND, COUNT(*),
                  AI_SIMILARITY(O.KIND USING MODEL COLUMN R.KIND, 'v1' USING MODEL COLUMN R.VENDOR),
                  AI_COMMONALITY('v1' USING MODEL COLUMN O.VENDOR)
           FROM ORDERS O JOIN REFUNDS R ON R.ID = O.ID GROUP BY O.KIND ORDER BY 1""",
        """SELECT o.kind, count(*), sqldi.similarity('refunds', 'kind', o.kind, 'v1', 'vendor'),
                  sqldi.commonality('orders', 'vendor', 'v1')
           FROM orders o JOIN refunds USING (id) GROUP BY 1 ORDER BY 1""",
    ),
    "a value from a table without a model": (
        """SELECT NAME, AI_SEMANTIC_CLUSTER(NAME USING MODEL COLUMN PUBLIC.ORDERS.BROKER, 'v4')
           FROM WANTED, PUBLIC.ORDERS GROUP BY NAME ORDER BY NAME""",
        """SELECT name, sqldi.semantic_cluster('orders', 'broker', name, 'v4')
           FROM wanted ORDER BY 1""",
    ),
    "a view that renames columns": (
        f"SELECT KIND, {KIND_TO_V1} FROM SWAPPED GROUP BY KIND ORDER BY 1",
        """SELECT kind, sqldi.similarity('orders', 'kind', kind, 'v1', 'broker')
           FROM orders GROUP BY 1 ORDER BY 1""",
    ),
    "a column merged by a join": (
        """SELECT R.VENDOR, AI_COMMONALITY('v1' USING MODEL COLUMN VENDOR)
           FROM ORDERS JOIN REFUNDS R USING (VENDOR) GROUP BY R.VENDOR ORDER BY 1""",
        """SELECT vendor, sqldi.commonality('orders', 'vendor', 'v1')
           FROM refunds GROUP BY 1 ORDER BY 1""",
    ),
    "aggregates and grouped expressions as values": (
        """SELECT AI_SIMILARITY(MAX(BROKER) USING MODEL COLUMN BROKER,
                                LOWER(KIND) USING MODEL COLUMN KIND)
           FROM ORDERS GROUP BY LOWER(KIND) ORDER BY 1""",
        """SELECT sqldi.similarity('orders', 'broker', max(broker), kind, 'kind')
           FROM orders GROUP BY kind ORDER BY 1""",
    ),
    "one column spelled two ways": (
        """SELECT DISTINCT AI_SIMILARITY(KIND, 'v1' USING MODEL COLUMN O.VENDOR) FROM ORDERS O
           GROUP BY KIND ORDER BY AI_SIMILARITY(KIND, 'v1' USING MODEL COLUMN "vendor")""",
        f"SELECT DISTINCT {KIND_TO_V1_PORTABLY} FROM orders ORDER BY 1",
    ),
    "the column of a grouped outer query": (
        f"""SELECT KIND, (SELECT {KIND_TO_V1} FROM SYSIBM.SYSDUMMY1),
                   (SELECT MAX(AI_COMMONALITY(NAME USING MODEL COLUMN O.BROKER)) FROM WANTED)
            FROM ORDERS O GROUP BY KIND ORDER BY 1""",
        f"""SELECT kind, {KIND_TO_V1_PORTABLY},
                   (SELECT max(sqldi.commonality('orders', 'broker', name)) FROM wanted)
            FROM orders GROUP BY 1 ORDER BY 1""",
    ),
    "an analogy, with every trailing clause": (
        """SELECT VENDOR, SYSIBM.AI_ANALOGY('fuel' USING MODEL COLUMN KIND,
                  'v1' USING MODEL COLUMN VENDOR, 'food', VENDOR) SIMILAR
           FROM ORDERS GROUP BY VENDOR ORDER BY SIMILAR DESC
           FETCH FIRST 3 ROWS ONLY FOR FETCH ONLY OPTIMIZE FOR 3 ROWS WITH UR;""",
        """SELECT DISTINCT vendor,
                  sqldi.analogy('orders', 'kind', 'vendor', 'fuel', 'v1', 'food', vendor)
           FROM orders ORDER BY 2 DESC LIMIT 3""",
    ),
    "a call within a call": (
        f"""SELECT KIND, AI_COMMONALITY(CASE WHEN {KIND_TO_V1} > 0.3 THEN 'v1' ELSE 'v12' END
                                        USING MODEL COLUMN BROKER)
            FROM ORDERS GROUP BY KIND ORDER BY 1""",
        f"""SELECT DISTINCT kind, sqldi.commonality('orders', 'broker',
                   CASE WHEN {KIND_TO_V1_PORTABLY} > 0.3 THEN 'v1' ELSE 'v12' END)
            FROM orders ORDER BY 1""",
    ),
    "scores cut to two digits": (
        f"""SELECT DISTINCT DECIMAL({KIND_TO_V1}, 5, 2), ROUND({KIND_TO_V1}, 2)
            FROM ORDERS ORDER BY 1""",
        f"""SELECT DISTINCT trunc({KIND_TO_V1_PORTABLY}::numeric, 2),
                   round({KIND_TO_V1_PORTABLY}::numeric, 2) FROM orders ORDER BY 1""",
    ),
    "numbers": (
        """SELECT DEC(-0.678, 3, 2), DECIMAL(7.9), DECIMAL(7.9, 3), INTEGER(2.9), DOUBLE(1) / 4,
                  TRUNCATE(DOUBLE(0.678), 1), CAST(1.5 AS DECIMAL(5, 2)) FROM SYSIBM.SYSDUMMY1""",
        "SELECT -0.67, 7::numeric, 7::numeric, 2, 0.25::float8, 0.6, 1.50",
    ),
    "date fields": (
        """SELECT YEAR(PAID) YEAR, MONTH(PAID) MONTH, MAX(DAY(PAID)) / 2 DAY FROM REFUNDS
           GROUP BY YEAR(PAID), MONTH(PAID) ORDER BY YEAR, MONTH""",
        """SELECT to_char(paid, 'YYYY')::int, to_char(paid, 'MM')::int,
                  max(to_char(paid, 'DD')::int) / 2 FROM refunds GROUP BY 1, 2 ORDER BY 1, 2""",
    ),
    "fields of strings": (
        """SELECT QUARTER('2024-05-09'), HOUR('2024-05-09 13:45:00'), MINUTE('13:45:00'), D.IBMREQD
           FROM SYSIBM.SYSDUMMY1 D""",
        "SELECT 2, 13, 45, 'Y'",
    ),
    "durations": (
        """SELECT PAID + 1 YEAR, R.PAID - (1 + 1) MONTHS - DAY(PAID) DAYS, 2 DAYS + PAID
           FROM REFUNDS R WHERE ID = 'c1' AND PAID < CURRENT DATE - 30 DAYS
           AND CURRENT TIMESTAMP > PAID""",
        "SELECT '2024-11-21'::date, '2023-08-31'::date, '2023-11-23'::date",
    ),
    "a duration keeps the type of what it is added to": (
        """SELECT DATE('31.01.2024') + 1 MONTH, TIMESTAMP('2024-01-31-13.30.00') - -1 DAY + 2 HOURS,
                  T.AT + 1 HOUR - 1 DAY, CASE WHEN 1 = 1 THEN T.ON END + 1 YEAR
           FROM (SELECT TIMESTAMP '2024-01-02 10:00' AS AT, DATE '2024-02-29' AS "on") T""",
        """SELECT '2024-02-29'::date, '2024-02-01 15:30'::timestamp, '2024-01-01 11:00'::timestamp,
                  '2025-02-28'::date""",
    ),
    "differences": (
        """SELECT DATE('3/15/2000') - '12/31/1999', PAID - DATE('2025-01-22'),
                  TIME('11:02:26') - '00:32:56', YEAR(PAID - '1990-11-22'),
                  MONTH((PAID + 1 DAY - DATE('1990-01-01'))), DAYS(PAID) - DAYS('2023-01-01'),
                  HOUR(TIME('13.30.00') - TIME('10:45:00')), YEAR(PAID - 11 MONTHS),
                  TIMESTAMP('2024-03-02-10.00.00') - TIMESTAMP('2024-01-01-09.59.58.5')
           FROM REFUNDS WHERE ID = 'c1'""",
        "SELECT 215, -10201, 102930, 32, 10, 324, 2, 2022, 201000001.5",
    ),
    "casts cut off": (
        """SELECT CAST(2.9 AS INTEGER), CAST(-0.678 AS DECIMAL(5, 2)), CAST(N AS SMALLINT) * 2,
                  CAST(N / 2 AS NUMERIC(3, 1)), CAST(N AS DEC), CAST(NULL AS INT), CAST('7' AS INT),
                  CAST(COUNT(*) + 0.5 AS BIGINT) FROM (SELECT 2.99 AS N) GROUP BY N""",
        "SELECT 2, -0.67, 4, 1.4, 2, NULL, 7, 1",
    ),
    "dates as numbers": (
        """SELECT INTEGER(PAID), INT(TIME('13.30.05')), BIGINT(TIMESTAMP('2024-01-02-03.04.05.9')),
                  DAYS('0001-01-01'), DAYS(PAID), HOUR('13.30.00'), SECOND('13:30:59.9')
           FROM REFUNDS WHERE ID = 'c1'""",
        "SELECT 20231121, 133005, 20240102030405, 1, 738845, 13, 59",
    ),
    "strings": (
        """SELECT STRIP('  a b '), STRIP('00120', L, '0'), STRIP(' a ', TRAILING), STRIP(CHAR(42)),
                  CHAR(PAID), CHAR(PAID, USA), CHAR(PAID, EUR), CHAR(TIME('13:30:00')), CHAR(-0.50),
                  CHAR('abcdef', 3), CHAR(TIMESTAMP('2024-01-02 03:04:05')), ID CONCAT UCASE(ID),
                  CONCAT(ID, NULL), VALUE(NULL, 1) FROM REFUNDS WHERE ID = 'c1'""",
        """SELECT 'a b', '120', ' a', '42', '2023-11-21', '11/21/2023', '21.11.2023', '13.30.00',
                  '-.50', 'abc', '2024-01-02-03.04.05.000000', 'c1C1', NULL, 1""",
    ),
    "the functions of Db2's first release": (
        """SELECT SYSFUN.AI_SIMILARITY('KIND', KIND, 'VENDOR', 'v1', 'PUBLIC', 'ORDERS'),
                  SYSFUN.AI_SEMANTIC_CLUSTER('VENDOR', VENDOR, 'VENDOR', 'v2', 'PUBLIC', 'ORDERS'),
                  SYSFUN.AI_SIMILARITY(VENDOR, 'v1') FROM ORDERS WHERE ID = 'c1'""",
        f"""SELECT {KIND_TO_V1_PORTABLY}, ai_similarity(vendor, 'v2'), ai_similarity(vendor, 'v1')
            FROM orders WHERE id = 'c1'""",
    ),
    "aliases beside the keywords they spell": (
        """SELECT LEFT(LEFT.NAME, 1) LEFT, LEFT.NAME DESC, CASE WHEN 1 = 1 THEN 2 END END,
                  USER AS USER, 3 LIMIT
           FROM WANTED LEFT LEFT JOIN WANTED ONLY ON ONLY.NAME = LEFT.NAME
           ORDER BY LIMIT, USER, END, DESC DESC LIMIT 2""",
        "SELECT 'v', name, 2, user, 3 FROM wanted ORDER BY name DESC LIMIT 2",
    ),
}


def assert_same_rows(shop, db2_query, postgres_query, parameters=None):
    translated = translate(db2_query)
    assert translate(translated) == translated
    found = psycopg.RawCursor(shop).execute(translated, parameters).fetchall()
    expected = shop.execute(postgres_query).fetchall()
    assert expected
    assert found == [
        tuple(pytest.approx(v, abs=1e-5) if isinstance(v, float) else v for v in row)
        for row in expected
    ]


@pytest.mark.parametrize("query", PLACES.values(), ids=PLACES)
def test_a_model_column_works_anywhere_in_a_query(shop, query):
    assert_same_rows(shop, query.format(score=KIND_TO_V1), query.format(score=KIND_TO_V1_PORTABLY))


@pytest.mark.parametrize("query", PLACES_FOR_CONSTANTS.values(), ids=PLACES_FOR_CONSTANTS)
def test_a_model_column_can_be_the_only_link_to_the_model(shop, query):
    assert_same_rows(shop, query.format(score=V1_TO_V2), query.format(score=V1_TO_V2_PORTABLY))


@pytest.mark.parametrize(("db2_query", "postgres_query"), PAIRS.values(), ids=PAIRS)
def test_same_rows_as_postgres(shop, db2_query, postgres_query):
    assert_same_rows(shop, db2_query, postgres_query)


def test_host_variables_and_markers_take_parameters(shop):
    assert_same_rows(
        shop,
        """SELECT VENDOR, AI_SIMILARITY(VENDOR, :WS-BROKER USING MODEL COLUMN BROKER) AS SCORE
           FROM ORDERS WHERE VENDOR <> :WS-BROKER AND YEAR(?) = 2024
           GROUP BY VENDOR ORDER BY SCORE DESC FETCH FIRST :N ROWS ONLY""",
        """SELECT DISTINCT vendor, sqldi.similarity('orders', 'vendor', vendor, 'v3', 'broker')
           FROM orders WHERE vendor <> 'v3' ORDER BY 2 DESC LIMIT 4""",
        ("v3", "2024-02-29", 4),
    )
