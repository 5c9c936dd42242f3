"""Values that their column holds equal are one value."""

import pytest
from psycopg.types.json import Jsonb

from sqldi.engines.analysis import analyze
from sqldi.engines.run import refresh
from support.cli import run_cli
from support.collations import create_loose_collation
from support.dumps import dump_of, restored
from support.editions import connect, edition_database
from support.models import column_of, plan_of, refusal_of, train_quickly, value_of

VISITS = """
CREATE TABLE visits AS
SELECT (CASE WHEN i > 120 THEN 'V' ELSE 'v' END || i % 60) COLLATE "100% loose" AS guest,
       (ARRAY['Acme', 'Straße', 'Café', 'n/a', 'Acme', 'Straße', 'Café', 'N/A',
              'ACME', 'STRASSE', 'cafe', 'dune'])[i % 12 + 1] COLLATE "100% loose" AS shop,
       'item' || i % 4 || i % 3 AS item
FROM generate_series(1, 180) AS i
"""
OPTIONS = {"key": "guest", "null_values": ["N/a"]}
SPELLINGS = "SELECT value, rows FROM sqldi.embeddings('visits', 'shop')"


def create_visits(db, dsn):
    create_loose_collation(db, "100% loose")
    db.execute(VISITS)
    train_quickly(dsn, "visits", **OPTIONS)


@pytest.fixture(scope="module")
def visits(edition_server, edition):
    with edition_database(edition_server, edition) as dsn, connect(dsn) as db:
        create_visits(db, dsn)
        yield db


def test_the_commonest_spelling_is_stored(visits):
    assert dict(visits.execute(SPELLINGS)) == {"Acme": 45, "Straße": 45, "Café": 45, "dune": 15}
    guests = column_of(visits, "SELECT value FROM sqldi.embeddings('visits', 'guest')")
    assert sorted(guests) == sorted(f"v{number}" for number in range(60))


def test_an_analysis_counts_values_and_not_spellings(visits):
    distinct = {c.name: c.distinct for c in analyze(visits.info.dsn, "visits").columns}
    assert distinct == {"guest": 60, "shop": 5, "item": 12}


def test_every_spelling_scores_alike(visits, edition):
    ways = ["sqldi.similarity('visits', '{0}', {0}, %s)"]
    ways += ["ai_similarity({0}, %s)"] if edition == "native" else []
    for way in ways:
        for column, value, rows in (
            ("shop", "strasse", 45),
            ("shop", "CAFÈ", 45),
            ("guest", "V7", 3),
        ):
            query = f"SELECT {way.format(column)} FROM visits WHERE {column} = %s"
            assert column_of(visits, query, [value, value]) == pytest.approx([1] * rows)
        unscored = f"SELECT count(*) FROM visits WHERE {way.format('shop')} IS NULL"
        assert value_of(visits, unscored, ["acme"]) == 30
        assert value_of(visits, unscored, ["acne"]) == 180


def test_a_row_scores_alike_in_every_spelling(visits, edition):
    ways = ["sqldi.commonality('visits', to_jsonb(visit))"]
    ways += ["ai_commonality(visit)"] if edition == "native" else []
    for way in ways:
        query = f"SELECT {way} FROM jsonb_populate_record(NULL::visits, %s) AS visit"
        known, null, new = (
            {value_of(visits, query, [Jsonb({"shop": shop, "item": "item00"})]) for shop in shops}
            for shops in (["Straße", "STRASSE", "strasse"], ["n/A", None], ["Zoë", "ZOE"])
        )
        assert len(known) == len(null) == len(new) == 1
        assert len(known | null | new) == 3


def test_neighbors_leave_out_the_value_in_any_spelling(visits):
    neighbors = "SELECT neighbor FROM sqldi.most_similar('visits', 'shop', 'aCmE')"
    assert sorted(column_of(visits, neighbors)) == ["Café", "Straße", "dune"]


def test_an_explanation_finds_the_rows_of_every_spelling(visits):
    query = "SELECT * FROM sqldi.explain_similarity('visits', 'shop', 'acme', 'CAFE')"
    parts = {name: share for name, share, *_ in visits.execute(query)}
    assert set(parts) == {"shop", "item", "(constant)"}
    score = value_of(visits, "SELECT sqldi.similarity('visits', 'shop', 'Acme', 'Café')")
    assert sum(parts.values()) == pytest.approx(score, abs=1e-4)


def test_an_index_finds_the_stored_spelling(visits):
    (spelling,) = column_of(
        visits, "SELECT sqldi._spelling_sql(sqldi._resolve('visits', 'guest'), '''V7''')"
    )
    with visits.transaction():
        visits.execute("SET LOCAL enable_seqscan = off")
        plan = plan_of(visits, f"SELECT {spelling}")
    assert any("Index Cond" in line and "token_hash" not in line and "V7" in line
               for line in plan.splitlines()), plan  # fmt: skip


def test_a_ranking_has_the_rows_of_every_spelling(db, dsn):
    create_visits(db, dsn)
    db.execute('CREATE INDEX ON visits (shop COLLATE "C"); CREATE INDEX ON visits (shop); ANALYZE')
    db.execute("SET enable_seqscan = off; SET enable_sort = off")
    best = "SELECT shop FROM visits ORDER BY ai_similarity(shop, 'acme') DESC NULLS LAST LIMIT 45"
    assert sorted(column_of(db, best)) == ["ACME"] * 15 + ["Acme"] * 30


def test_a_refresh_follows_a_value_to_another_spelling(db, dsn):
    create_visits(db, dsn)
    score = "SELECT sqldi.similarity('visits', 'shop', 'Acme', 'Café')"
    before = value_of(db, score)
    db.execute("UPDATE visits SET shop = 'acme' WHERE shop = 'Acme'")
    assert refresh(dsn, "visits").unlearned_tokens == 0
    assert set(dict(db.execute(SPELLINGS))) == {"acme", "Straße", "Café", "dune"}
    assert value_of(db, score) == pytest.approx(before, abs=1e-5)


def test_an_imported_model_knows_every_spelling(visits, db, dsn, tmp_path):
    create_loose_collation(db, "100% loose")
    db.execute(VISITS)
    for command, target in ("export", visits.info.dsn), ("import", dsn):
        result = run_cli(command, "visits", tmp_path / "visits.sqldi", "--dsn", target)
        assert result.returncode == 0, result.stderr
    scores = "SELECT sqldi.similarity('visits', 'shop', shop, 'acme') FROM visits"
    assert column_of(db, scores) == column_of(visits, scores)


def test_a_restored_model_knows_every_spelling(visits, edition_server):
    scores = "SELECT sqldi.similarity('visits', 'shop', shop, 'acme') FROM visits"
    with restored(edition_server, dump_of(edition_server, visits.info.dsn)) as (copy, _):
        assert column_of(copy, scores) == column_of(visits, scores)


def test_a_shared_model_knows_every_spelling(people, edition_dsn):
    create_visits(people.owner, f"{edition_dsn} user={people.owner.info.user}")
    score = "SELECT sqldi.similarity('visits', 'shop', 'acme', 'ACME')"
    assert refusal_of(people.reader, score).sqlstate == "42501"
    people.owner.execute("SELECT sqldi.share('visits', %s)", [people.reader.info.user])
    assert value_of(people.reader, score) == pytest.approx(1)


def test_the_first_token_definition_keeps_spellings_apart(db, dsn):
    create_visits(db, dsn)
    db.execute("UPDATE sqldi._models SET token_version = 1")
    assert value_of(db, "SELECT count(ai_commonality(shop)) FROM visits") == 105
    refresh(dsn, "visits")
    assert {"Acme", "ACME"} <= set(dict(db.execute(SPELLINGS)))


@pytest.mark.parametrize(
    ("type_name", "one", "same", "other"),
    [
        ("citext", "Ab", "aB", "c"),
        ("citext[]", "{Ab}", "{aB}", "{c}"),
        ('char(4) COLLATE "100% loose"', "ab", "AB ", "c"),
        ('text[] COLLATE "100% loose"', "{ab,c}", "{AB,c}", "{c,ab}"),
        ("jsonb", '{"a": 1.0}', '{"a": 1}', '{"a": 2}'),
        ("numeric[]", "{1.50}", "{1.5}", "{2}"),
        ("float8[]", "{0}", "{-0}", "{2}"),
        ("interval[]", "{1 day}", "{24 hours}", "{1 hour}"),
        ("numrange", "[1,2)", "[1.0,2.00)", "[1,2]"),
    ],
)
def test_types_whose_equality_is_wider_than_their_text(db, dsn, type_name, one, same, other):
    db.execute("CREATE EXTENSION citext")
    create_loose_collation(db, "100% loose", or_strict="loose" not in type_name)
    db.execute(f"CREATE TABLE t (x {type_name}, y text)")
    db.cursor().executemany(
        "INSERT INTO t VALUES (%s, %s)", zip([one, same, other], "abc", strict=True)
    )
    assert train_quickly(dsn, "t", categorical=["x", "y"]).tokens["x"] == 2
    for score in "ai_similarity(x, %s)", "sqldi.similarity('t', 'x', x::text, %s)":
        scores = column_of(db, f"SELECT {score} FROM t ORDER BY y", [same])
        assert scores[:2] == pytest.approx([1, 1])
        assert scores[2] < 0.99
