"""Arrays, numbers and drivers' parameters as arguments. A mistake is an error, never a NULL."""

import asyncio

import asyncpg
import psycopg
import pytest

from support.editions import edition_database
from support.models import (
    column_of,
    create_orders,
    orders_database,
    refusal_of,
    train_quickly,
    value_of,
)

VENDORS = "ai_semantic_cluster(vendor, 'v1', 'v2')"
CODES = "ai_semantic_cluster(code, 101, 102)"
ODD = """
    CREATE TABLE odd AS
    SELECT ARRAY['t' || i % 3, 't' || i % 5] AS tags, ARRAY[i % 4, 1] AS numbers,
           (ARRAY['a', 'b', '{a,b}', 'c'])[1 + i % 4] AS label, DATE '2020-01-01' + i % 7 AS day,
           (i % 6 / 10.0 + 1e-15)::float8 AS ratio
    FROM generate_series(1, 200) AS i"""


def create_odd(db, dsn):
    db.execute(ODD)
    train_quickly(dsn, "odd", categorical=("tags", "numbers", "label", "day", "ratio"))


def scores(call, table="orders"):
    return f"SELECT {call} FROM {table} ORDER BY ctid"


def assert_same(found, expected):
    assert found
    assert None not in found
    assert found == pytest.approx(expected, abs=1e-5)


def untyped(db, query, *values):
    """Sends each parameter as text without a type, as node-postgres does."""
    result = db.pgconn.exec_params(query.encode(), [value.encode() for value in values])
    assert not result.error_message
    return [float(result.get_value(row, 0)) for row in range(result.ntuples)]


def by_asyncpg(dsn, query, *values):
    """Runs the query as a new connection's first. asyncpg encodes by the types that it is told."""

    async def fetch():
        parts = psycopg.conninfo.conninfo_to_dict(dsn)
        db = await asyncpg.connect(
            host=parts["host"], port=parts.get("port"), user=parts["user"], database=parts["dbname"]
        )
        try:
            return [row[0] for row in await db.fetch(query, *values)]
        finally:
            await db.close()

    return asyncio.run(fetch())


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("vendor, ARRAY['v1', 'v2']", VENDORS),
        ("vendor, '{v1,v2}'", VENDORS),
        ("vendor, '{v1,v2}'::varchar[]", VENDORS),
        ("vendor, VARIADIC '{v1,v2}'", VENDORS),
        ("vendor, ARRAY(SELECT 'v' || i FROM generate_series(1, 2) AS i)", VENDORS),
        ("using_model_column(vendor, 'vendor'), ARRAY['v1', 'v2']", VENDORS),
        ("vendor, ARRAY[broker, kind]", "ai_semantic_cluster(vendor, broker, kind)"),
        ("code, ARRAY[101, 102]", CODES),
        ("code, '{101,102}'", CODES),
    ],
)
def test_an_array_is_the_cluster(orders, call, expected):
    found = column_of(orders, scores(f"ai_semantic_cluster({call})"))
    assert_same(found, column_of(orders, scores(expected)))


def test_what_the_model_knows_as_one_value_stays_one(db, dsn):
    create_odd(db, dsn)
    for column, value in [
        ("tags", "ARRAY['t1', 't2']"),
        ("tags", "'{t1,t2}'"),
        ("numbers", "ARRAY[2, 1]"),
        ("label", "'{a,b}'"),
    ]:
        expected = column_of(db, scores(f"ai_similarity({column}, {value})", "odd"))
        for call in ("ai_semantic_cluster(", f"sqldi.semantic_cluster('odd', '{column}', "):
            assert_same(column_of(db, scores(f"{call}{column}, {value})", "odd")), expected)


@pytest.mark.parametrize(
    "call",
    [
        "ai_similarity(vendor, ARRAY['v1'])",
        "ai_similarity(vendor, using_model_column(orders, vendor))",
        "ai_analogy(vendor, kind, ARRAY['v1'], 'fuel')",
        "ai_commonality(using_model_column(ARRAY['v1'], vendor))",
        "ai_semantic_cluster(vendor, 'v1', ARRAY['v2', 'v3'])",
        "ai_semantic_cluster(vendor, ('v1', 'v2'))",
        "sqldi.similarity('orders', 'vendor', vendor, ARRAY['v1'])",
        "sqldi.most_similar('orders', 'vendor', ARRAY['v1'])",
        "sqldi.commonality('orders', 'vendor', orders)",
    ],
)
def test_an_array_or_a_row_in_place_of_one_value_is_an_error(orders, call):
    refusal = refusal_of(orders, scores(call))
    assert refusal.sqlstate == "42804"
    assert "one value" in refusal.message_hint


def test_a_value_list_always_holds_text(orders):
    assert value_of(orders, "SELECT (sqldi._value_list_in('{99999}', 23, -1))[1]") == "99999"


@pytest.mark.parametrize("kind", ["server", "cold_server"])
def test_drivers_pass_a_list_without_a_cast(request, kind):
    with orders_database(request.getfixturevalue(kind)) as dsn:
        for member, values, call in (
            ("vendor", ["v1", "v2"], VENDORS),
            ("code", ["101", "102"], CODES),
        ):
            with psycopg.connect(dsn) as db:
                expected = column_of(db, scores(call))
            query = scores(f"ai_semantic_cluster({member}, VARIADIC $1)")
            assert_same(by_asyncpg(dsn, query, values), expected)
            for form in (query, query.replace("VARIADIC", "")):
                with psycopg.connect(dsn) as db:
                    assert_same(untyped(db, form, '{{"{}","{}"}}'.format(*values)), expected)
                with psycopg.connect(dsn) as db:
                    assert_same(column_of(db, form.replace("$1", "%s"), [values]), expected)
            query = scores(f"ai_semantic_cluster({member}, $1, $2)")
            assert_same(by_asyncpg(dsn, query, *values), expected)


@pytest.fixture(scope="module")
def portable_dsn(edition_server, edition):
    with edition_database(edition_server, edition) as dsn:
        with psycopg.connect(dsn, autocommit=True) as db:
            create_orders(db, dsn)
            create_odd(db, dsn)
        yield dsn


@pytest.fixture
def portable(portable_dsn):
    with psycopg.connect(portable_dsn, autocommit=True) as db:
        yield db


CALLS = {
    "SELECT score FROM sqldi.most_similar('orders', 'code', {}, k => 3)": 1,
    "SELECT sqldi.commonality('orders', 'code', {})": 1,
    "SELECT share FROM sqldi.explain_commonality('orders', 'code', {})": 1,
    "SELECT sqldi.similarity('orders', 'code', {}, {})": 2,
    "SELECT sqldi.similarity('orders', 'code', {}, {}, b_column => 'amount')": 2,
    "SELECT contribution FROM sqldi.explain_similarity('orders', 'code', {}, {})": 2,
    "SELECT sqldi.semantic_cluster('orders', 'code', {}, {})": 2,
    "SELECT sqldi.semantic_cluster('orders', 'code', {}, {}, {})": 3,
    "SELECT sqldi.analogy('orders', 'code', 'amount', {}, {}, {}, {})": 4,
}


@pytest.mark.parametrize("query", CALLS)
def test_portable_functions_take_numbers_beside_untyped_values(portable, portable_dsn, query):
    values = ["101", "102", "107", "108"][: CALLS[query]]
    expected = column_of(portable, query.format(*(f"'{value}'::text" for value in values)))
    for mask in range(2 ** len(values)):
        spelled = [value if mask >> i & 1 else f"'{value}'" for i, value in enumerate(values)]
        assert_same(column_of(portable, query.format(*spelled)), expected)
    for type_name in ("bigint", "numeric(8, 2)", "varchar"):
        spelled = [f"{value}::{type_name}" for value in values]
        assert_same(column_of(portable, query.format(*spelled)), expected)
    numbers = [int(value) for value in values]
    assert_same(column_of(portable, query.replace("{}", "%s"), numbers), expected)
    numbered = query.format("$1", "$2", "$3", "$4")
    assert_same(untyped(portable, numbered, *values), expected)
    assert_same(by_asyncpg(portable_dsn, numbered, *values), expected)


def test_the_portable_cluster_takes_an_array(portable, portable_dsn):
    query = "SELECT sqldi.semantic_cluster('orders', 'code', {}, {})"
    expected = column_of(portable, query.format("'107'", "'101', '102'"))
    for member in ("'107'", "107", "'107'::text", "107::bigint"):
        for others in ("ARRAY['101', '102']", "ARRAY[101, 102]", "'{101,102}'"):
            for keyword in ("", "VARIADIC "):
                assert_same(column_of(portable, query.format(member, keyword + others)), expected)
        listed = query.format(member, "VARIADIC $1")
        assert_same(by_asyncpg(portable_dsn, listed, ["101", "102"]), expected)
    assert refusal_of(portable, query.replace(", {})", ")").format(107)).sqlstate == "22023"


def test_typed_values_do_not_depend_on_settings(portable):
    portable.execute("SET extra_float_digits = -5; SET DateStyle = German; SET TimeZone = 'Japan'")
    for column, value in (("ratio", "ratio"), ("day", "day"), ("day", "day::timestamptz")):
        call = f"sqldi.commonality('odd', '{column}', {{}})"
        same = f"{call.format(value)} = {call.format(f'sqldi.token({column})')}"
        assert value_of(portable, f"SELECT bool_and(({same}) IS TRUE) FROM odd")
