"""What the translation changes, keeps and refuses."""

import random

import pytest

from sqldi.db2.translation import translate
from sqldi.errors import InputError


@pytest.mark.parametrize(
    "script",
    [
        "",
        "SELECT '\u2019\u00a0' -- \u2019\u00a0",
        " \r\n-- WITH UR, isn't it",
        "SELECT 'it''s YEAR(x) ? WITH UR\\', \"a USING MODEL COLUMN b\" /* /* :x */ ' */ FROM t;;",
        "WITH ur AS (SELECT 1), day (n) AS (SELECT 2) SELECT * FROM ur, day",
        "WITH rs (n) AS (SELECT 1) SELECT my.year(n), acct#, t.current date FROM rs t",
        "CREATE TABLE month (a DECIMAL(5, 2), b DEC(5)); INSERT INTO month (a) VALUES (1)",
        "SELECT a::decimal(5,2), b[1:n], now() + INTERVAL '1' DAY, c::double precision FROM t",
        "SELECT CASE WHEN a THEN b END, a IS TRUE, USER, d + day FROM t ORDER BY 1 DESC LIMIT 1",
        "SELECT ROUND(ts, 'MM'), ROUND(x) FROM a JOIN model USING (id) FOR UPDATE",
        "CREATE TABLE t (a CHAR(5), b TIME(3), c VARCHAR(9)); SELECT a - b, '1.30', d - 1 FROM t",
        "FETCH NEXT FROM c; SHOW  x; SELECT 1e5, .5, 0x1F, X'1F', N'é', 1a",
    ],
)
def test_everything_else_is_kept(script):
    assert translate(script) == script


@pytest.mark.parametrize(
    ("db2", "postgres"),
    [
        (
            'SELECT Ai_Similarity(a, f(1, 2) uSing Model column T."b c") FROM t WITH ur;',
            'SELECT Ai_Similarity(a, using_model_column(f(1, 2), T."b c")) FROM t;',
        ),
        (
            "SELECT AI_COMMONALITY(a -- 1\r\n  USING /* 2 */ MODEL\r\nCOLUMN b) FROM t",
            "SELECT AI_COMMONALITY(using_model_column(a -- 1\r\n  , /* 2 */\r\n b)) FROM t",
        ),
        (
            "SELECT AI_COMMONALITY('x' USING MODEL COLUMN a) FROM t GROUP BY t.a",
            "SELECT AI_COMMONALITY(using_model_column('x', a)) FROM t GROUP BY t.a",
        ),
        (
            "SELECT AVG(AI_COMMONALITY(b USING MODEL COLUMN Limit)) FROM t",
            'SELECT AVG(AI_COMMONALITY(using_model_column(b, "limit"))) FROM t',
        ),
        (
            "SELECT a FROM t FOR /* 1 */ READ\nONLY WITH -- 2\nCS; SELECT 1 OPTIMIZE FOR 1 ROW",
            "SELECT a FROM t /* 1 */\n -- 2\n; SELECT 1",
        ),
        (
            "VALUES (?, :a, :S.B-1-C, :A-1, ?); SELECT $2,? WHERE?=1",
            "VALUES ($1, $2, $3, $2-1, $4); SELECT $2,$3 WHERE $4=1",
        ),
        (
            "SELECT a DESC FROM t; SELECT a FROM t ORDER BY a DESC, desc",
            'SELECT a "desc" FROM t; SELECT a FROM t ORDER BY a DESC, desc',
        ),
        ("SET CURRENT SCHEMA = 'DSNAIDB';", "SET search_path = dsnaidb, public;"),
        (
            "SET SCHEMA Sales; SET CURRENT SQLID='a b'",
            'SET search_path = sales, public; SET search_path = "a b", public',
        ),
        ("SELECT CURRENT/**/TIME, -a day FROM t", 'SELECT LOCALTIME/**/, -a "day" FROM t'),
    ],
)
def test_only_db2s_words_change(db2, postgres):
    assert translate(db2) == postgres
    assert translate(postgres) == postgres


@pytest.mark.parametrize(
    ("third_line", "problem"),
    [
        ("/* a /* b */ ' */ 'it''s\n\n", "string is never closed"),
        ("'", "string is never closed"),
        ('"name\nFROM t', "quoted name is never closed"),
        ("/* a /* b */\nFROM t", "comment is never closed"),
        ("/*", "comment is never closed"),
        ("f(a;\nSELECT 1)", '"(" is never closed'),
        ("a)", "closes nothing"),
        ("\u2018a\u2019", "typographic quote"),
        ("a\u00a0FROM t", "U+00A0"),
        ("AI_COMMONALITY(a USING MODEL b)", "lacks a word"),
        ("AI_COMMONALITY(a MODEL COLUMN b)", "lacks a word"),
        ("AI_COMMONALITY(USING MODEL COLUMN b)", "no value"),
        ("AI_COMMONALITY(a USING MODEL COLUMN)", "one column's name"),
        ("AI_COMMONALITY(a USING MODEL COLUMN 'b')", "one column's name"),
        ("AI_COMMONALITY(a USING MODEL COLUMN t.)", "one column's name"),
        ("AI_COMMONALITY(a USING MODEL COLUMN b USING MODEL COLUMN c)", "one column's name"),
        ("AI_COMMONALITY(UPPER(a USING MODEL COLUMN b))", "not directly in an argument"),
        ("* FROM SYSAIDB.SYSAIOBJECTS", "SYSAIDB.SYSAIOBJECTS is Db2's"),
        ('* FROM "SYSIBM"."SYSTABLES"', "cannot be translated"),
        ("DIGITS(a) FROM t", "DIGITS is Db2's"),
        ("a FROM t GROUP BY a WITH ROLLUP", "WITH ROLLUP is Db2's"),
        ("1; SET CURRENT DEGREE = 'ANY'", "SET CURRENT is Db2's"),
        ("1; SET CURRENT SCHEMA = :s", "only a name"),
        ("CHAR(a, ',')", "CHAR cannot be translated"),
        ("SYSFUN.AI_SIMILARITY(c, a, c, b, 'S', 'T')", "with these arguments"),
        ("a INTO :x FROM t", "INTO a host variable"),
        (":a:null", "indicator variable"),
        ("a FROM t WITH RS USE AND KEEP UPDATE LOCKS", "USE AND KEEP"),
    ],
)
def test_bad_input_is_refused_with_its_line(third_line, problem):
    with pytest.raises(InputError) as raised:
        translate(f"SELECT 'a\r\nb' FROM t WITH UR; SELECT -- it's /*\n{third_line}")
    assert raised.value.message.startswith("Line 3: ")
    assert problem in raised.value.message
    assert raised.value.hint


def test_a_damaged_query_is_translated_or_refused_and_keeps_its_lines():
    query = """WITH do ( a ) AS ( SELECT YEAR ( ? ) year FROM SYSIBM.SYSDUMMY1 ) SELECT SUM ( a ) ,
        DECIMAL ( AI_SIMILARITY ( a , :b USING MODEL COLUMN t . c ) , 5 , 2 ) AS desc , d + 1 DAY
        , STRIP ( CHAR ( d - CURRENT DATE ) , L ) , CAST ( MONTH ( d - '1.1.2000' ) AS INT )
        FROM t JOIN do ON 1 = 1 WHERE a > 'x' GROUP BY a HAVING a ORDER BY desc WITH UR ;"""
    words = query.split()
    generator = random.Random(1)
    translated = 0
    for _ in range(600):
        damaged = words.copy()
        for _ in range(3):
            position = generator.randrange(len(damaged))
            damaged[position : position + 2] = generator.sample(words, generator.randrange(2))
        try:
            result = translate("\n".join(damaged))
        except InputError:
            continue
        translated += 1
        assert result.count("\n") == len(damaged) - 1
    assert translated > 10
