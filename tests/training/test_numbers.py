"""Extreme numbers are odd, times of day are a circle, and timestamps have hours and weekdays."""

import pytest

from sqldi.engines.run import refresh
from sqldi.pg.relation import find_relation
from sqldi.store.exporting import export_model
from sqldi.store.importing import import_model
from support.databases import fresh_database
from support.editions import connect
from support.models import column_of, train_quickly, value_of

# Amounts of about 5 to 300, paid from Monday to Friday, 9 to 5 in Sydney's winter.
PAYMENTS = """
    SELECT setseed(0.25);
    CREATE TABLE payments AS
    SELECT i AS id, 's' || i % 4 || (random() * 3)::int AS shop,
           'i' || i % 4 || (random() * 3)::int AS item, 'c' || (random() * 9)::int AS city,
           exp(random_normal(3.8, 0.6))::numeric(14, 4) AS amount,
           random_normal(1000, 50)::int AS grams,
           TIMESTAMPTZ '2024-04-08 09:00+10'
               + (i % 20 * 7 + floor(random() * 5)) * INTERVAL '24 hours'
               + random() * INTERVAL '8 hours' AS paid
    FROM generate_series(1, 1000) AS i
"""
ODD = [
    ("amount", "9500000"),
    ("amount", "5000"),
    ("amount", "-4000"),
    ("amount", "0.0001"),
    ("grams", "3"),
    ("paid", "'2024-06-05 03:00+10'"),
    ("paid", "'2024-06-09 11:00+10'"),
    ("paid", "'1970-01-01 11:00+10'"),
]
ORDINARY = [
    ("amount", "(SELECT max(amount) * 1.1 FROM payments)"),
    ("amount", "0"),
    ("grams", "(SELECT min(grams) - 10 FROM payments)"),
    ("paid", "'2024-09-25 11:00+10'"),
    ("paid", "'2025-06-02 09:30+10'"),
    ("paid", "'2024-06-05 17:05+10'"),
]


def train_payments(db, dsn, change=None):
    db.execute(PAYMENTS)
    if change:
        db.execute(change)
    train_quickly(dsn, "payments", key="id", numeric=["grams"], dimensions=128)


def oddest(db, count):
    query = "SELECT id FROM payments ORDER BY ai_commonality(id) LIMIT %s"
    return column_of(db, query, [count])


def tokens_of(db, column, value, table="payments"):
    query = f"SELECT sqldi._tokens_in(sqldi._resolve('{table}', '{column}'), ({value})::text)"
    return value_of(db, query)


@pytest.fixture(scope="module")
def payments(server):
    with fresh_database(server) as dsn, connect(dsn) as db:
        train_payments(db, dsn)
        yield db


@pytest.mark.parametrize(("column", "value"), ODD)
def test_a_trained_extreme_is_the_oddest_row(db, dsn, column, value):
    train_payments(db, dsn, f"UPDATE payments SET {column} = {value} WHERE id = 10")
    assert oddest(db, 1) == [10]


def test_several_extremes_on_both_sides(db, dsn):
    change = """UPDATE payments SET amount = (ARRAY[9e6, 9e6, 9.1e6, 2e4, -7e5, 3e9])[id]
                WHERE id <= 6"""
    train_payments(db, dsn, change)
    assert sorted(oddest(db, 6)) == [1, 2, 3, 4, 5, 6]


def test_a_refresh_finds_new_extremes_but_not_what_is_just_past_the_range(db, dsn):
    train_payments(db, dsn)
    buckets = "SELECT count(*) FROM sqldi.buckets WHERE deployed"
    before = value_of(db, buckets)
    for number, (column, value) in [*enumerate(ORDINARY, 101), *enumerate(ODD, 1)]:
        db.execute(f"UPDATE payments SET {column} = {value} WHERE id = {number}")
    refresh(dsn, "payments")
    assert sorted(oddest(db, len(ODD))) == list(range(1, len(ODD) + 1))
    assert value_of(db, buckets) == before

    far = (
        "SELECT sum(contribution) FROM sqldi.explain_similarity('payments', 'amount', '1e7', '50')"
    )
    score = value_of(db, "SELECT sqldi.similarity('payments', 'amount', '1e7', '50')")
    assert value_of(db, f"{far} WHERE source_column <> '(changed rows)'") == pytest.approx(
        score, abs=1e-4
    )


@pytest.mark.parametrize(("column", "value"), [*ODD, *ORDINARY])
def test_only_a_far_value_makes_a_new_row_the_oddest(payments, column, value):
    changed = f"jsonb_build_object('{column}', CAST({value} AS text))"
    commonality = f"""
        SELECT sqldi.commonality('payments', to_jsonb(p) || {changed})
               < (SELECT min(ai_commonality(id)) FROM payments)
        FROM payments p WHERE id = 1"""
    assert value_of(payments, commonality) == ((column, value) in ODD)
    known = column_of(payments, f"SELECT value FROM sqldi.embeddings('payments', '{column}')")
    is_known = set(tokens_of(payments, column, value)) <= set(known)
    assert is_known == ((column, value) in ORDINARY)
    native = value_of(
        payments, f"SELECT ai_similarity({column}, {value}) FROM payments WHERE id = 1"
    )
    portable = f"SELECT sqldi.similarity('payments', '{column}', {column}::text, ({value})::text)"
    assert native is not None
    assert native == pytest.approx(
        value_of(payments, f"{portable} FROM payments WHERE id = 1"), abs=1e-5
    )


def test_a_far_number_is_odd_where_each_row_has_its_own_bucket(db, dsn):
    train_payments(db, dsn, "DELETE FROM payments WHERE id > 20")
    db.execute("UPDATE payments SET amount = 9500000 WHERE id = 10")
    refresh(dsn, "payments")
    assert oddest(db, 1) == [10]


def test_a_wide_gap_is_far_and_the_next_whole_number_is_not(db, dsn):
    db.execute("""
        CREATE TABLE t AS SELECT i % 2 * 5000 + 50 + i % 97 AS two, 2023 + i % 2 AS year
        FROM generate_series(1, 400) AS i""")
    train_quickly(dsn, "t", numeric=["two", "year"])
    counts = [len(tokens_of(db, "two", value, "t")) for value in (150, 2500, 5040, 5150, 9000)]
    assert counts == [1, 2, 1, 1, 2]
    assert len(tokens_of(db, "year", 2025, "t")) == 1


def test_a_timestamp_is_the_same_in_every_time_zone(payments):
    score = "SELECT ai_similarity(paid, '2024-06-03 09:30+10') FROM payments ORDER BY id LIMIT 50"
    scores = column_of(payments, score)
    with payments.transaction():
        payments.execute("SET LOCAL TimeZone = 'America/St_Johns'")
        assert column_of(payments, score) == scores
        assert tokens_of(payments, "paid", "'2024-06-03 09:30+10'")[1:] == [
            "23:00 to 23:59",
            "Monday",
        ]


def test_a_timestamp_is_like_those_of_its_hour_and_weekday_and_says_why(payments):
    pair = "'payments', 'paid', '2024-06-03 09:30+10', %s"
    alike, other_day, neither = (
        value_of(payments, f"SELECT sqldi.similarity({pair})", [other])
        for other in ("2024-08-05 09:30+10", "2024-08-07 09:30+10", "2024-08-07 15:30+10")
    )
    assert alike > other_day > neither
    parts = f"SELECT source_column, contribution FROM sqldi.explain_similarity({pair})"
    parts = dict(payments.execute(parts, ["2024-08-05 09:30+10"]))
    assert "(changed rows)" not in parts
    assert sum(parts.values()) == pytest.approx(alike, abs=1e-4)


def test_a_model_file_keeps_the_further_tokens(db, dsn, tmp_path):
    clock = """ALTER TABLE payments ADD clock time;
               UPDATE payments SET clock = paid AT TIME ZONE 'UTC';"""
    train_payments(db, dsn, clock)
    cells = [*ODD, ("clock", "'00:30'")]
    before = [tokens_of(db, *cell) for cell in cells]
    table = find_relation(db, "payments")
    export_model(db, table, tmp_path / "model", 1)
    assert import_model(db, table, tmp_path / "model") == 2
    assert [tokens_of(db, *cell) for cell in cells] == before


def test_an_emptied_bucket_stands_for_a_bucket_and_not_for_an_hour(db, dsn):
    train_payments(db, dsn)
    db.execute("DELETE FROM payments WHERE paid > '2024-07-01'")
    refresh(dsn, "payments")
    last_two = """
        SELECT DISTINCT ON (b.rows > 0) embedding::text
        FROM sqldi.buckets b JOIN sqldi.embeddings('payments', 'paid') ON value = token
        WHERE deployed AND column_name = 'paid' ORDER BY b.rows > 0, bucket DESC"""
    emptied, filled = column_of(db, last_two)
    assert emptied == filled


def test_a_timestamp_carries_only_what_varies(db, dsn):
    db.execute("""
        CREATE TABLE t AS
        SELECT start + i * INTERVAL '1 day' AS daily, start + i * INTERVAL '7 days' AS weekly,
               start + i * INTERVAL '3 minutes' AS brief, start + i * INTERVAL '1 hour' AS days
        FROM generate_series(1, 100) AS i, CAST('2024-01-01' AS timestamp) AS start""")
    train_quickly(dsn, "t")
    further = [
        tokens_of(db, column, "'2024-01-05 00:10'", "t")[1:]
        for column in ("daily", "weekly", "brief", "days")
    ]
    assert further == [["Friday"], [], [], ["00:00 to 00:59"]]


@pytest.mark.parametrize("type_name", ["time", "timetz"])
@pytest.mark.parametrize("hours", [24, 8])
def test_times_of_day_are_a_circle(db, dsn, type_name, hours):
    db.execute(f"""
        SET TimeZone = 'UTC'; SELECT setseed(0.25);
        CREATE TABLE t AS
        SELECT 'g' || i % 7 AS gate,
               (TIME '20:00' + random() * INTERVAL '{hours} hours')::{type_name} AS clock
        FROM generate_series(1, 2000) AS i""")
    train_quickly(dsn, "t")
    across, before, far = (
        value_of(db, "SELECT sqldi.similarity('t', 'clock', '23:55', %s)", [other])
        for other in ("00:05", "22:15", "03:55")
    )
    assert across > before > far
    # A chart places the rows by this expression.
    reading = value_of(db, "SELECT sqldi._reading_sql(sqldi._resolve('t', 'clock'), 'clock')")
    inside = f"SELECT count(*) FROM t JOIN sqldi.buckets ON {reading} BETWEEN low AND high"
    assert value_of(db, inside) == 2000
    assert tokens_of(db, "clock", "'24:00'", "t") == tokens_of(db, "clock", "'00:00'", "t")


def test_the_number_of_buckets_can_be_chosen(db, dsn):
    db.execute("CREATE TABLE t AS SELECT x AS a, x AS b, x AS c FROM generate_series(100.5, 999) x")
    train_quickly(dsn, "t", buckets={"a": 4, "c": 200})
    counts = """SELECT count(*) FROM sqldi.buckets WHERE deployed
                GROUP BY column_name ORDER BY column_name"""
    assert column_of(db, counts) == [4, 20, 200]
    refresh(dsn, "t")
    assert column_of(db, counts) == [4, 20, 200]
