"""Any row scores from its cells, alike in both editions and in NumPy."""

import hashlib
import json

import numpy as np
import pytest

from sqldi.engines.run import refresh
from support.collations import create_loose_collation
from support.editions import as_role, as_superuser, connect, trained_database
from support.models import column_of, refusal_of, temporary_role, train_quickly, value_of

FUNCTIONS = ("embedding", "commonality", "explain_commonality", "rows_like")
USUAL = {"vendor": "v1", "broker": "v2", "kind": "fuel", "code": 101, "amount": 52}
STRANGERS = [
    {"id": "new1", "vendor": "acme", "broker": "jones", "kind": "toys", "code": 7, "amount": 52},
    {"id": "new2", "vendor": "zenith", "broker": "li", "kind": "books", "code": 8, "amount": 52},
]
TYPED = """
CREATE EXTENSION hstore;
CREATE TYPE mood AS ENUM ('calm', 'cross', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN positive AS numeric(6, 2) NOT NULL CHECK (VALUE > 0);
CREATE DOMAIN short_list AS int[] CHECK (cardinality(VALUE) < 3);
CREATE TABLE typed AS
SELECT i AS id, (i % 5)::int2 AS small, 9007199254740993 + i % 7 AS big,
       ('{0.1, NaN, Infinity, -0, 1e30}'::float4[])[1 + i % 5] AS single,
       CASE WHEN i % 9 = 0 THEN 'NaN' ELSE sqrt(i::float8) END AS "Double %s",
       (i * 1.37)::money AS price, (i % 4)::money AS fee, (i / 3.0)::positive AS cost,
       (i % 6 - 3) * interval '1 month -1 day 90 minutes' AS wait, i * interval '7 hours' AS age,
       timestamptz '2020-03-01 00:30+00' + i * interval '17 hours' AS at,
       timestamptz '2020-03-01 00:30+00' + i % 3 * interval '1 day' AS batch,
       ('{2020-02-01, infinity, 0044-03-15 BC}'::date[])[1 + i % 3] AS day,
       time '22:00' + i * interval '5 minutes' AS clock, i % 2 = 0 AS flag,
       (enum_range(NULL::mood))[1 + i % 3] AS mood, ('p' || i % 3)::char(4) AS padded,
       ('s' || i % 4)::varchar(3) AS brief, md5((i % 4)::text)::uuid AS uuid,
       int4send(i % 3) AS bytes, format('{"b":%s,  "a":"\\u0041"}', i % 3)::json AS document,
       to_jsonb('j' || i % 3) AS tree, ARRAY[i % 2, NULL, 3] AS list,
       format('[0:1]={%s,x}', i % 2)::text[] AS shifted, ARRAY[i % 3]::short_list AS few,
       ROW(i % 2, 'a b')::pair AS pair, int4range(0, 1 + i % 3) AS span,
       'Word' || i % 5 || ' and word' || i % 7 AS note, nullif(i % 4, 0) AS sparse,
       (ARRAY['n/a', 'yes', 'no'])[1 + i % 3] AS answer,
       ARRAY['t' || i % 2, 't' || i % 5] AS tags, point(i, i) AS untrained,
       ARRAY['[1]', format('[2,%s]', i % 2), NULL]::json[] AS documents,
       ARRAY[[i % 2, 1], [2, 3]] AS grid, (i % 4)::bit(3) AS bits, inet '10.0.0.1' + i % 3 AS host,
       (ARRAY['Acme', 'ACME', 'Bolt'])[1 + i % 3] COLLATE caseless AS firm,
       timetz '10:00+02' + i % 3 * interval '1 hour' AS zoned, ARRAY[i % 2, 1]::vector AS spot,
       hstore(ARRAY['a"', 'b' || chr(92)], ARRAY[NULL, i % 2 || ', x']) AS pairs
FROM generate_series(1, 40) AS i
"""
TYPED_KINDS = {
    "key": "id",
    "numeric": ["big", "Double %s", "price", "cost", "age", "at", "clock"],
    "text": ["note"],
    "categorical": [
        *("small", "single", "fee", "wait", "batch", "day", "flag", "mood", "padded", "brief"),
        *("uuid", "bytes", "document", "tree", "list", "shifted", "few", "pair", "span"),
        "pairs",
        *("sparse", "answer", "documents", "grid", "bits", "host", "firm", "zoned", "spot"),
    ],
    "set": ["tags"],
    "weights": {"mood": 3, "note": 0.5, "flag": 0},
    "ignore": ["untrained"],
    "column_null_values": {"answer": ["n/a"]},
}


@pytest.fixture(scope="module")
def dsn(edition_server, edition):
    with trained_database(edition_server, edition) as created, connect(created) as db:
        create_loose_collation(db, "caseless", keeps_accents=True, or_strict=True)
        db.execute(TYPED)
        train_quickly(created, "typed", **TYPED_KINDS)
        yield created


def ask(db, function, row, table="orders"):
    return db.execute(
        f"SELECT * FROM sqldi.{function}(%s, %s)", [table, json.dumps(row)]
    ).fetchall()


def embedding(db, row, table="orders"):
    return np.array(json.loads(ask(db, "embedding", row, table)[0][0]))


def commonality(db, row, table="orders"):
    return ask(db, "commonality", row, table)[0][0]


def key_vectors(db, table="orders"):
    query = "SELECT value, embedding::real[] FROM sqldi.embeddings(%s, 'id')"
    return {key: np.array(vector) for key, vector in db.execute(query, [table])}


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def reference(db, row):
    """Return each column's part of a row of `orders`, the row's vector, and the centroid."""
    parts, fill = {}, 0
    for name in row.keys() - {"id"}:
        table, column, rows, novelty, share, constant, centroid, tokens = db.execute(
            """SELECT vector_table::text, column_id, source_rows, novelty, fill_share, row_constant,
                      row_centroid, sqldi._tokens_in(model, %s)
               FROM sqldi._resolve('orders', %s) AS model""",
            [str(row[name]), name],
        ).fetchone()
        size, fill, parts[name] = len(centroid) - 1, fill + share, 0
        for token in tokens:
            query = f"SELECT rows, working::real[] FROM {table} WHERE (column_id, token) = (%s, %s)"
            seen, working = db.execute(query, [column, token]).fetchone() or (0, None)
            if working is None:
                digest = np.frombuffer(hashlib.sha256(f"{column}:{token}".encode()).digest(), "u1")
                signs = 2.0 * np.resize(np.unpackbits(digest, bitorder="little"), size) - 1
                working = signs * novelty * np.sqrt(np.log1p(rows / max(seen, 1)) / size)
            parts[name] += np.array(working)
    return parts, np.append(sum(parts.values()), constant * min(1, fill)), np.array(centroid)


@pytest.mark.parametrize(
    "row",
    [USUAL, USUAL | {"kind": "food", "amount": 9e5}, {"vendor": "v3"}, {"kind": "é"}, STRANGERS[0]],
)
def test_scores_follow_their_definitions(db, row):
    parts, vector, centroid = reference(db, row)
    assert embedding(db, row) == pytest.approx(vector, abs=1e-5)
    assert commonality(db, row) == pytest.approx(cosine(vector, centroid), abs=1e-5)

    own = vector[:-1]
    shares = dict.fromkeys(USUAL, 0) | {
        name: part @ own / (own @ own) for name, part in parts.items()
    }
    explained = {name: share for name, share, *_ in ask(db, "explain_commonality", row)}
    assert explained == pytest.approx(shares, abs=1e-5)
    assert list(explained.values()) == sorted(explained.values(), reverse=True)

    scores = {key: cosine(vector, other) for key, other in key_vectors(db).items()}
    nearest = ask(db, "rows_like", row)
    best = sorted(scores.values(), reverse=True)[:10]
    assert [score for _, score, _ in nearest] == pytest.approx(best, abs=1e-5)
    assert [scores[key] for key, _, _ in nearest] == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        "",
        """SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'SQL, DMY'; SET bytea_output = escape;
           SET IntervalStyle = sql_standard; SET standard_conforming_strings = off""",
    ],
)
def test_an_unchanged_row_of_any_type_is_its_key(db, settings):
    keys = key_vectors(db, "typed")
    db.execute(settings)
    together = """SELECT embedding::real[] FROM sqldi._row_vectors(
                      'typed', VARIADIC ARRAY(SELECT to_jsonb(t) FROM typed t ORDER BY id))
                  ORDER BY place"""
    expected = np.array([keys[str(key)] for key in range(1, 41)])
    assert np.array(column_of(db, together)) == pytest.approx(expected, abs=1e-4)

    query = """SELECT sqldi.commonality('typed', to_jsonb(t)), sqldi.commonality('typed', 'id', id)
               FROM typed t WHERE id IN (1, 9)"""
    for as_row, as_key in db.execute(query):
        assert as_row == pytest.approx(as_key, abs=1e-4)


def test_an_unchanged_row_is_explained_as_its_key(db):
    query = "SELECT why.* FROM typed t, sqldi.explain_commonality('typed', {}) AS why WHERE id = 12"
    as_row, as_key = (
        {name: rest for name, *rest in db.execute(query.format(call))}
        for call in ("to_jsonb(t)", "'id', id")
    )
    assert as_row.keys() == as_key.keys()
    for name in as_key.keys() - {"document", "documents", "shifted"}:
        assert as_row[name] == pytest.approx(as_key[name], abs=1e-4), name


@pytest.mark.parametrize("row", ["NULL", "'{}'", """'{"id": 1, "cost": null, "answer": "n/a"}'"""])
def test_a_row_without_values_has_no_score(db, row):
    found = [column_of(db, f"SELECT * FROM sqldi.{name}('typed', {row})") for name in FUNCTIONS]
    assert found == [[None], [None], [], []]


def test_a_field_is_read_as_its_column_would_store_it(db):
    given = {"small": 3.0, "cost": "1.3349", "padded": "p1", "list": "{1,NULL,3}"}
    stored = {"small": 3, "cost": 1.33, "padded": "p1  ", "list": [1, None, 3]}
    assert embedding(db, given, "typed") == pytest.approx(embedding(db, stored, "typed"))


@pytest.mark.parametrize(
    ("row", "sqlstate", "words"),
    [
        ({"Small": 1}, "42703", '"Small"'),
        ({"ctid": None}, "42703", '"ctid"'),
        ({"brief": "long"}, "22001", '"brief"'),
        ({"small": 40000}, "22003", '"small"'),
        ({"small": 1.5}, "22P02", '"small"'),
        ({"id": "x"}, "22P02", '"id"'),
        ({"untrained": "x"}, "22P02", '"untrained"'),
        ({"cost": 1e6}, "22003", '"cost"'),
        ({"cost": -1}, "23514", '"cost"'),
        ({"mood": "sad"}, "22P02", '"mood"'),
        ({"day": "2020-02-30"}, "22008", '"day"'),
        ({"note": {"a": 1}}, "42804", '"note"'),
        ({"note": ["a"]}, "42804", '"note"'),
        ({"list": {"a": 1}}, "42804", '"list"'),
        ({"list": ["x"]}, "22P02", '"list"'),
        ({"few": [1, 2, 3]}, "23514", '"few"'),
        ([{"small": 1}], "22023", "array"),
        (None, "22023", "null"),
    ],
)
def test_a_row_that_the_table_cannot_hold_is_refused(db, row, sqlstate, words):
    for name in FUNCTIONS:
        refusal = refusal_of(db, f"SELECT * FROM sqldi.{name}('typed', %s)", [json.dumps(row)])
        assert (refusal.sqlstate, words in refusal.message_primary) == (sqlstate, True), name
        assert refusal.message_hint


@pytest.mark.parametrize(
    ("change", "table", "hint"),
    [
        ("CREATE TABLE bare (a int)", "bare", "sqldi train public.bare"),
        ("ALTER TABLE orders DROP broker", "orders", "sqldi train public.orders"),
        ("UPDATE sqldi._owned_models SET row_constant = NULL", "orders", "refresh public.orders"),
    ],
)
def test_a_model_that_cannot_score_rows_says_what_to_run(db, change, table, hint):
    for name in FUNCTIONS:
        with db.transaction(force_rollback=True):
            db.execute(change)
            refusal = refusal_of(db, f"SELECT * FROM sqldi.{name}('{table}', '{{}}')")
        assert (refusal.sqlstate, hint in refusal.message_hint) == ("55000", True), name


def test_a_model_without_a_key_scores_rows_but_names_none(db, dsn):
    db.execute("CREATE VIEW keyless AS SELECT vendor, kind FROM orders")
    train_quickly(dsn, "keyless")
    usual, odd = ({"vendor": "v1", "kind": kind} for kind in ("fuel", "toys"))
    assert commonality(db, odd, "keyless") < commonality(db, usual, "keyless")
    assert ask(db, "explain_commonality", odd, "keyless")[0][::3] == ("kind", "toys (new)")
    refusal = refusal_of(db, "SELECT * FROM sqldi.rows_like('keyless', '{}')")
    assert (refusal.sqlstate, "--key" in refusal.message_hint) == ("55000", True)


def test_rows_like_takes_k_and_passes_over_deleted_keys(db):
    query = "SELECT neighbor FROM sqldi.rows_like('orders', %s, k => %s)"
    every = column_of(db, query, [json.dumps(USUAL), None])
    assert len(every) == 400
    assert refusal_of(db, query, [json.dumps(USUAL), -1]).sqlstate == "22023"
    with db.transaction(force_rollback=True):
        db.execute(f"CREATE INDEX ON orders (id); DELETE FROM orders WHERE id = '{every[0]}'")
        assert column_of(db, query, [json.dumps(USUAL), 3]) == every[1:4]


def test_a_renamed_label_keeps_its_vector(db):
    before = embedding(db, {"mood": "calm"}, "typed")
    with db.transaction(force_rollback=True):
        db.execute("ALTER TYPE mood RENAME VALUE 'calm' TO 'still'")
        assert embedding(db, {"mood": "still"}, "typed") == pytest.approx(before)


@pytest.mark.parametrize(
    "hiding",
    [
        "",
        "ALTER TABLE typed SET SCHEMA hidden",
        "ALTER TYPE mood SET SCHEMA hidden; ALTER DOMAIN positive SET SCHEMA hidden",
    ],
)
def test_a_share_is_enough(edition_server, dsn, hiding):
    row = json.dumps({"small": 1, "mood": "glad", "note": "word1"})
    with connect(as_superuser(edition_server, dsn)) as db, temporary_role(db) as role:
        table = value_of(db, "SELECT 'typed'::regclass::oid")
        calls = [f"SELECT * FROM sqldi.{name}({table}, '{row}')" for name in FUNCTIONS]
        expected = [db.execute(call).fetchall() for call in calls]
        with connect(as_role(dsn, role)) as stranger:
            assert {refusal_of(stranger, call).sqlstate for call in calls} == {"42501"}
        with db.transaction(force_rollback=True):
            db.execute(f"SELECT sqldi.share('typed', '{role}'); CREATE SCHEMA hidden; {hiding}")
            db.execute(f"SET ROLE {role}")
            assert [db.execute(call).fetchall() for call in calls] == expected


def test_rows_score_in_parallel_workers(db):
    query = "SELECT sqldi.commonality('orders', to_jsonb(o)) FROM orders o WHERE id = 'c7'"
    expected = value_of(db, query)
    db.execute("SET debug_parallel_query = on")
    assert value_of(db, query) == expected


def test_new_values_set_a_row_apart_before_and_after_a_refresh(trained_db, trained_dsn):
    db = trained_db

    def assert_apart(vectors, scores):
        table = column_of(
            db, "SELECT sqldi.commonality('orders', 'id', id) FROM orders WHERE id LIKE 'c%'"
        )
        assert cosine(*vectors) < 0.5
        assert max(scores) < np.quantile(table, 0.02)

    def assert_named(parts):
        assert sum(share for _, share, _, _ in parts) == pytest.approx(1, abs=1e-4)
        assert sum(usual for _, _, usual, _ in parts) == pytest.approx(1, abs=1e-4)
        shown = [held for *_, held in parts]
        assert set(shown[:4]) == {"acme (new)", "jones (new)", "toys (new)", "7 (new)"}
        assert shown[4:] == ["52.00"]

    def as_rows():
        assert_named(ask(db, "explain_commonality", STRANGERS[0]))
        return [[score(db, row) for row in STRANGERS] for score in (embedding, commonality)]

    assert_apart(*as_rows())
    insert = "INSERT INTO orders SELECT * FROM jsonb_populate_recordset(NULL::orders, %s)"
    db.execute(insert, [json.dumps(STRANGERS)])
    refresh(trained_dsn, "orders")

    vectors, scores = as_rows()
    assert_apart(vectors, scores)
    keys = key_vectors(db)
    assert np.array([keys["new1"], keys["new2"]]) == pytest.approx(np.array(vectors), abs=1e-4)
    assert_named(
        db.execute("SELECT * FROM sqldi.explain_commonality('orders', 'id', 'new1')").fetchall()
    )
    of_many = "SELECT row_values FROM sqldi.explain_commonality('orders', 'kind', 'fuel')"
    with db.transaction(force_rollback=True):
        db.execute("UPDATE orders SET vendor = 'acme' WHERE kind = 'fuel' AND vendor <> 'v1'")
        assert "acme (new) (90%), v1 (10%)" in column_of(db, of_many)
    for column, a, b in [("id", "new1", "new2"), ("vendor", "acme", "v1"), ("amount", "52", "55")]:
        pair = f"similarity('orders', '{column}', '{a}', '{b}')"
        parts = dict(row[:2] for row in db.execute(f"SELECT * FROM sqldi.explain_{pair}"))
        assert "(changed rows)" not in parts
        assert sum(parts.values()) == pytest.approx(value_of(db, f"SELECT sqldi.{pair}"), abs=1e-5)


def test_new_words_are_named(db):
    parts = ask(db, "explain_commonality", {"note": "word1 and Zebras"}, "typed")
    assert parts[0][::3] == ("note", "word1 and Zebras (new: zebras)")


def test_explanations_agree_with_the_weights(db, dsn):
    def shares_of_kind(weight):
        db.execute(f"CREATE VIEW by_{weight} AS SELECT id, vendor, broker, kind FROM orders")
        train_quickly(dsn, f"by_{weight}", key="id", weights={"kind": weight})
        rows = ({"vendor": "v1", "broker": "v2", "kind": kind} for kind in ("fuel", "toys"))
        known, new = (
            {name: rest for name, *rest in ask(db, "explain_commonality", row, f"by_{weight}")}
            for row in rows
        )
        return np.array([*known["kind"][:2], new["kind"][0]])

    none, plain, heavy = map(shares_of_kind, (0, 1, 4))
    assert none == pytest.approx(0, abs=1e-6)
    assert (none < plain).all()
    assert (plain < heavy).all()


def test_a_composite_key_names_the_rows_alike(db, dsn):
    db.execute("CREATE VIEW parts AS SELECT kind AS tenant, id, vendor, broker, amount FROM orders")
    train_quickly(dsn, "parts", key=["tenant", "id"])
    query = """SELECT neighbor, score FROM parts p, sqldi.rows_like('parts', to_jsonb(p), 5)
               WHERE id = 'c1'"""
    assert dict(db.execute(query))["(fuel,c1)"] == pytest.approx(1, abs=1e-4)
