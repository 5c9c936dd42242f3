"""Predictions, their reasons and the audit, as a user of either edition sees them."""

import re

import pytest

from sqldi.engines.run import refresh
from support.collations import create_loose_collation
from support.editions import connect, edition_database
from support.models import column_of, refusal_of, train_quickly, value_of

PAYMENTS = """
SELECT setseed(0.75);
CREATE TYPE expense AS ENUM ('fuel', 'food', 'rent');
CREATE TABLE payments AS
SELECT i / 10 AS batch, i % 10 AS line, 'v' || i % 6 AS vendor, 'north ' || i % 2 AS place,
       (enum_range(NULL::expense))[i % 3 + 1] AS kind, (random() * 50)::int AS size,
       (100 * (i % 6 + 1) + random() * 20)::numeric(9, 2) AS amount, 'memo m' || i % 3 AS memo,
       NULL::int AS unused
FROM generate_series(0, 599) AS i;
UPDATE payments SET kind = 'rent' WHERE (batch, line) = (1, 2);
UPDATE payments SET amount = amount * 100 WHERE (batch, line) = (2, 0);
UPDATE payments SET place = 'nroth 0' WHERE (batch, line) = (3, 0);
"""
PREDICTED = ["kind", "amount", "place", "unused"]
WRONG = {("(1,2)", "kind"), ("(2,0)", "amount"), ("(3,0)", "place")}


@pytest.fixture(scope="module")
def payments_dsn(edition_server, edition):
    with edition_database(edition_server, edition) as dsn:
        with connect(dsn) as db:
            db.execute(PAYMENTS)
        kinds = {"text": ["memo"], "numeric": ["size", "unused"]}
        train_quickly(dsn, "payments", key=["batch", "line"], predict=PREDICTED, **kinds)
        yield dsn


@pytest.fixture
def payments(payments_dsn):
    """Whatever a test changes is rolled back."""
    with connect(payments_dsn) as db, db.transaction(force_rollback=True):
        yield db


def within(column, words):
    """The SQL condition for a range as a reason has it."""
    low = re.search(r"from ([\d.]+)|([\d.]+) or more", words)
    high = re.search(r"under ([\d.]+)", words)
    return (
        f"{column} >= {low[1] or low[2] if low else -1} AND {column} < {high[1] if high else 1e9}"
    )


def count(db, condition):
    return value_of(db, f"SELECT count(*) FROM payments WHERE {condition}")


def test_a_new_row_gets_its_likeliest_values(payments):
    query = """SELECT * FROM sqldi.predict('payments', '{"vendor": "v1", "memo": "m1"}', %s, %s)"""
    kinds = payments.execute(query, ["kind", None]).fetchall()
    assert [len(kinds), kinds[0][0]] == [3, "food"]
    assert 0.8 < kinds[0][1] < sum(chance for _, chance in kinds) <= 1
    amounts = column_of(payments, query, ["amount", 2])
    # This vendor has 200 to 220, and a bucket may reach across to the next one's.
    assert [120 < float(amount) < 300 and amount[-3] for amount in amounts] == [".", "."]
    assert (
        column_of(payments, query, ["unused", 3]) == column_of(payments, query, ["kind", 0]) == []
    )


def test_a_trigger_fills_a_null(payments):
    payments.execute("""
        CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.kind := (SELECT value FROM sqldi.predict(TG_RELID, to_jsonb(NEW), 'kind', 1));
            RETURN NEW; END $$;
        CREATE TRIGGER fill BEFORE INSERT ON payments FOR EACH ROW EXECUTE FUNCTION fill()""")
    insert = "INSERT INTO payments (vendor, memo, amount) VALUES ('v2', 'm2', 310) RETURNING kind"
    assert value_of(payments, insert) == "rent"


@pytest.mark.parametrize("value", [None, "rent"])
def test_reasons_are_counts_of_the_table(payments, value):
    lines = payments.execute(
        """SELECT e.* FROM payments p,
               sqldi.explain_prediction('payments', to_jsonb(p), 'kind', %s) e
           WHERE (batch, line) = (1, 2)""",
        [value],
    ).fetchall()
    strengths = [abs(line[2]) for line in lines]
    assert strengths == sorted(strengths, reverse=True)
    assert (lines[0][2] > 0) == (value is None)
    names = [line[0] for line in lines if line[0] != "memo"]
    assert len(names) == len(set(names))
    assert {"vendor", "amount", "size"} <= set(names)
    for columns, values, _, rows, agreeing in lines:
        condition = " AND ".join(
            f"{name} IS NULL"
            if shown == "NULL"
            else within(name, shown)
            if name in ("amount", "size")
            else f"'{shown}' = ANY(string_to_array({name}::text, ' ') || {name}::text)"
            for name, shown in zip(columns.split(", "), (values or "NULL").split(", "), strict=True)
        )
        assert rows == count(payments, condition)
        assert agreeing == count(payments, f"{condition} AND kind = '{value or 'fuel'}'")


def test_a_number_is_credited_to_the_columns_that_add_up_to_it(edition_db, edition_dsn):
    edition_db.execute("""
        SELECT setseed(0.1);
        CREATE TABLE sums AS SELECT *, 10 * a + b AS total FROM (
            SELECT random() a, random() b, random() c FROM generate_series(1, 500)) AS drawn""")
    train_quickly(edition_dsn, "sums", predict=["total"])
    query = """SELECT source_column, contribution
               FROM sqldi.explain_prediction(
                   'sums', '{"a": 0.8, "b": 0.9, "c": 0.9}', 'total', 8.9)"""
    credit = dict(edition_db.execute(query).fetchall())
    assert credit["a"] > credit["b"] > 2 > abs(credit["c"])


def test_the_audit_finds_a_swap_a_magnitude_and_a_typing_error(payments):
    found = payments.execute("SELECT * FROM sqldi.suspect_cells('payments', 20)").fetchall()
    assert len(found) == 20
    assert [line[4] for line in found] == sorted((line[4] for line in found), reverse=True)
    assert {line[:2] for line in found[:3]} == WRONG
    worst = {line[1]: line for line in found[:3]}
    assert worst["kind"][2:4] == ("rent", "fuel")
    assert worst["place"][2:4] == ("nroth 0", "north 0")
    assert worst["place"][5].endswith('only one row has "nroth 0"')
    assert float(worst["amount"][3]) == pytest.approx(310, abs=40)
    told = re.fullmatch(
        r'amount is (.*) in (\d+) of the 100 rows where vendor is "v2"', worst["amount"][5]
    )
    assert int(told[2]) == count(payments, f"vendor = 'v2' AND {within('amount', told[1])}") > 85
    alone = """SELECT surprise FROM payments p, sqldi._predictions('payments', 'kind', to_jsonb(p))
               WHERE (batch, line) = (1, 2)"""
    assert value_of(payments, alone) == pytest.approx(worst["kind"][4], abs=1e-6)


def test_a_condition_is_the_callers_own_code(payments):
    payments.execute("CREATE FUNCTION is_early(int) RETURNS boolean RETURN $1 % 100 = 1")
    query = "SELECT key FROM sqldi._suspect_cells('payments', NULL, '{kind}', %s)"
    keys = column_of(payments, query, ["is_early(payments.batch) -- the first"])
    assert (len(keys), keys[0]) == (10, "(1,2)")


def test_renames_and_wider_types_keep_their_predictions(payments):
    query = "SELECT key, expected, surprise FROM sqldi.suspect_cells('payments', 5, %s)"
    before = payments.execute(query, [["kind"]]).fetchall()
    payments.execute("""
        ALTER TYPE expense RENAME VALUE 'fuel' TO 'petrol';
        ALTER TABLE payments RENAME kind TO sort;
        ALTER TABLE payments RENAME vendor TO payee; ALTER TABLE payments ALTER size TYPE numeric;
        SELECT sqldi.follow_ddl()""")
    assert payments.execute(query, [["sort"]]).fetchall() == [
        (key, label.replace("fuel", "petrol"), pytest.approx(surprise))
        for key, label, surprise in before
    ]


@pytest.mark.parametrize(
    ("call", "sqlstate", "hint"),
    [
        (
            "predict('payments', '{}', 'vendor')",
            "55000",
            "sqldi train public.payments --predict place,kind,amount,unused,vendor",
        ),
        ("predict('payments', '{}', 'batch, line')", "42809", "categorical"),
        ("suspect_cells('payments', 1, '{memo}')", "42809", "categorical"),
        ("suspect_cells('payments', 1, '{knd}')", "42703", "Use one of them"),
        ("suspect_cells('payments', -1)", "22023", "NULL for all"),
        ("predict('payments', '{}', 'kind', -1)", "22023", "NULL for all"),
        ("""predict('payments', '{"size": "big"}', 'kind')""", "22P02", "integer"),
        ("explain_prediction('payments', '{}', 'kind', 'gas')", "22P02", "expense"),
    ],
)
def test_a_mistake_gets_a_hint(payments, call, sqlstate, hint):
    refusal = refusal_of(payments, f"SELECT * FROM sqldi.{call}")
    assert refusal.sqlstate == sqlstate
    assert hint in refusal.message_hint


def test_a_share_predicts_but_does_not_audit(people, edition_dsn):
    owner, reader = people.owner, people.reader
    create_loose_collation(owner, "loose")
    owner.execute("""
        CREATE TABLE pets AS SELECT ('Pet ' || i % 2) COLLATE loose AS pet, i % 2 = 0 AS barks,
            '' AS secret FROM generate_series(1, 60) i""")
    train_quickly(owner.info.dsn, "pets", predict="all", ignore=["secret"])
    refresh(owner.info.dsn, "pets")
    predict = """SELECT value FROM sqldi.predict('pets', '{"pet": "PET 1"}', 'barks', 1)"""
    audit = "SELECT key FROM sqldi.suspect_cells('pets', 1)"
    assert re.fullmatch(r"\(0,\d+\)", value_of(owner, audit))
    assert refusal_of(reader, predict).sqlstate == refusal_of(reader, audit).sqlstate == "42501"
    owner.execute("SELECT sqldi.share('pets', %s)", [reader.info.user])
    assert value_of(reader, predict) == "false"
    assert "SELECT on every trained column" in refusal_of(reader, audit).message_hint
    owner.execute(f"GRANT SELECT (pet, barks) ON pets TO {reader.info.user}")
    assert value_of(reader, audit) is None


@pytest.mark.parametrize("key", [{"key": "id"}, {"ignore": ["id"]}])
def test_a_prediction_gains_nothing_from_its_own_cell(edition_db, edition_dsn, key):
    edition_db.execute("""
        SELECT setseed(0.3);
        CREATE TABLE noise AS SELECT i AS id, 'n' || (random() * 3000)::int AS rare, random() AS x,
            'g' || i % 7 AS g, 'k' AS same, i % 100 = 0 AS seldom, random() < 0.5 AS coin,
            random() AS draw
        FROM generate_series(1, 600) i""")
    train_quickly(
        edition_dsn, "noise", categorical=["rare", "same"], predict=["coin", "draw"], **key
    )
    query = """SELECT {} FROM noise JOIN sqldi._predictions('noise', %s, VARIADIC ARRAY(
                   SELECT to_jsonb(n) FROM noise n ORDER BY id)) ON place = id"""
    assert value_of(edition_db, query.format("avg((predicted::bool = coin)::int)"), ["coin"]) < 0.58
    assert value_of(edition_db, query.format("corr(predicted::float8, draw)"), ["draw"]) < 0.15


def test_every_type_comes_back_as_it_was(edition_db, edition_dsn):
    values = {
        "bigint": "9007199254740993123",
        "numeric(5, -2)": "1200",
        "numeric": "0.1",
        "real": "0.1",
        "float8": "1e-300",
        "money": "12.34",
        "date": "1900-02-03",
        "timestamp(0)": "1969-01-02 03:04:05",
        "timestamptz": "2024-01-02 03:04:05.25+02",
        "time": "23:59:01",
        "interval": "-26 hours",
    }
    for index, (kind, value) in enumerate(values.items()):
        edition_db.execute(f"""
            CREATE TABLE IF NOT EXISTS typed AS
            SELECT i % 2 = 0 AS even FROM generate_series(1, 40) i;
            ALTER TABLE typed ADD c{index} {kind} DEFAULT '{value}'""")
    edition_db.execute("UPDATE typed SET c0 = c0 + 1 WHERE even")
    names = [f"c{index}" for index in range(len(values))]
    train_quickly(edition_dsn, "typed", numeric=names, predict="all")
    edition_db.execute("SET DateStyle = 'German'; SET TimeZone = 'Asia/Tokyo'")
    for name, kind in zip(names, values, strict=True):
        query = f"""SELECT value::{kind} = {name} FROM (SELECT * FROM typed LIMIT 1) t,
                    sqldi.predict('typed', to_jsonb(t), '{name}', 1)"""
        assert value_of(edition_db, query), kind
    assert value_of(edition_db, "SELECT max(surprise) FROM sqldi.suspect_cells('typed')") < 0.5
