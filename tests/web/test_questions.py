"""Questions through the REST API, in both editions."""

import csv
import io

import openpyxl
import pytest

from sqldi.api.questions import values_of
from sqldi.api.session import Session
from support.editions import as_role, as_superuser, connect, trained_database
from support.models import temporary_role, train_quickly
from support.shops import PURCHASES, train_purchases
from support.web import body_of, cells_of, path_of, refusal_of, serving

ODD = '"a/ask/b\n""%s"" {x} $1"'
ODD_TABLE = f"""
CREATE TABLE {ODD} AS
SELECT (ARRAY['=1+1', '<b>it''s</b>', '100%', 'a\\b'])[i % 4 + 1] AS "n%me {{0}}", i % 2 AS flag
FROM generate_series(1, 80) AS i
"""
# Every fourth row of a shop is red, in step with the order of the rows.
BUSY = """
CREATE TABLE busy AS
SELECT 's' || i / 8000 AS shop, CASE WHEN i / 8000 = 2 THEN 'green' WHEN i % 4 = 0 THEN 'red'
                                     ELSE 'blue' END AS colour
FROM generate_series(0, 23999) AS i
"""


@pytest.fixture(scope="module")
def address(edition_server, edition):
    with trained_database(edition_server, edition) as dsn, connect(dsn) as db:
        db.execute(f"{ODD_TABLE}; {BUSY}; {PURCHASES}")
        train_quickly(dsn, ODD, categorical=["n%me {0}"])
        train_quickly(dsn, "busy")
        train_purchases(dsn, predict=["colour"])
        yield dsn


@pytest.fixture(scope="module")
def site(address):
    with serving(address) as running:
        yield running


@pytest.mark.parametrize(
    ("question", "params"),
    [
        ("similar", {"value": "c1"}),
        ("similar", {"column": "vendor", "value": "v1", "where": "id LIKE 'c1%' -- these"}),
        ("similar", {"column": "vendor", "value": "v1", "among": "broker"}),
        ("dissimilar", {"column": "vendor", "value": "v1"}),
        ("cluster", {"column": "vendor", "value": ["v1", "v2", "v3", "v4"]}),
        ("analogy", {"column": "vendor", "value": ["v1", "100", "v15"], "among": "code"}),
        ("outliers", {"where": "kind = 'food'"}),
    ],
)
def test_an_answer_has_reasons_and_its_sql_gives_the_same(site, question, params):
    answer = site.read(f"objects/orders/ask/{question}", k=4, **params)
    assert len(answer["rows"]) == 4
    assert all(cells_of(answer, "reason"))
    again = body_of(site.select(answer["sql"], dialect="postgresql"))
    assert cells_of(again, "score") == pytest.approx(cells_of(answer, "score"), abs=1e-4)


def test_similar_and_dissimilar_are_the_two_ends(site):
    def kinds(question):
        answer = site.read(f"objects/orders/ask/{question}", column="vendor", value="v1", k=5)
        return set(cells_of(answer, "kind"))

    assert (kinds("similar"), kinds("dissimilar")) == ({"fuel"}, {"food"})


def test_reasons_from_a_sample_are_near_the_exact_ones(site, address):
    answer = site.read("objects/busy/ask/similar", column="shop", value="s0", k=1)
    assert "about 800" in answer["notes"][0]
    with values_of(Session(address), "busy", "shop") as values:
        (exact,) = values.giving_reasons(True).most_similar("s0", 1, None)["reason"]
    assert exact in (
        "colour is blue in 75% and 75% of their rows (50% of all)",
        "colour is red in 25% and 25% of their rows (17% of all)",
    )
    for rough, word in zip(cells_of(answer, "reason")[0].split(), exact.split(), strict=True):
        assert rough == word or abs(int(rough[:-1]) - int(word[:-1])) <= 5
    parts = "SELECT min(rows) FROM sqldi._column_parts('busy', 'shop', '{s0}', NULL, NULL, 0, 800)"
    with connect(address) as db:
        assert 700 < db.execute(parts).fetchone()[0] < 900


def test_predictions_and_recommendations(site):
    for row in ({"key": "1"}, {"row": {"product": "p4", "price": "3.5"}}):
        answer = body_of(site.post("objects/purchases/predict", json=row))
        assert answer["headline"].startswith("colour is likely colour ")
        assert (
            body_of(site.select(answer["sql"]))["rows"][0][0] == answer["rows"][0][0] == "product"
        )
    for given in (
        {"column": "customer_id", "value": 1},
        {"column": "product", "value": ["p1", "p5"]},
    ):
        answer = site.read("objects/purchases/recommend", among="product", k=3, **given)
        assert [int(item[1:]) % 4 for item in cells_of(answer, "item")] == [1, 1, 1]
        assert cells_of(body_of(site.select(answer["sql"])), "item") == cells_of(answer, "item")


def test_values_are_completed(site):
    assert site.read("objects/orders/values", column="vendor", text="V1", k=2) == ["v1", "v10"]
    assert site.read(path_of(ODD, "values"), column="n%me {0}", text="%") == ["100%"]
    assert all(
        "5003." in v for v in site.read("objects/orders/values", column="amount", text="5003.")
    )


def test_the_map_is_a_sample_that_holds_what_was_searched_for(site):
    shown = cells_of(site.read("objects/orders/map", points=40), "id")
    wanted = next(f"c{n}" for n in range(1, 400) if f"c{n}" not in shown)
    assert len(shown) == 40
    for path in ("map", "segments"):
        found = site.read(f"objects/orders/{path}", points=40, value=wanted, k=2)
        assert set(cells_of(found, "id")) == {*shown, wanted}
    assert len({(int(key[1:]) % 20 < 10, segment) for key, segment, *_ in found["rows"]}) == 2


def test_names_and_values_stay_text(site):
    path, params = path_of(ODD, "ask/similar"), {"column": "n%me {0}", "value": "<b>it's</b>"}
    assert site.read(path_of(ODD, "")[:-1])["state"]["name"] == ODD
    answer = site.read(path, **params)
    assert {row[0] for row in answer["rows"]} == {"=1+1", "100%", "a\\b"}
    assert {row[0] for row in body_of(site.select(answer["sql"]))["rows"]} == {
        "=1+1",
        "100%",
        "a\\b",
    }
    assert len(site.read(path_of(ODD, "segments"), column="n%me {0}", k=2)["rows"]) == 4
    text = site.get(path, params=params | {"format": "csv"}).text
    assert "'=1+1" in [row[0] for row in csv.reader(io.StringIO(text))]
    book = openpyxl.load_workbook(
        io.BytesIO(site.get(path, params=params | {"format": "xlsx"}).content)
    )
    assert ("=1+1", "s") in [(cell.value, cell.data_type) for cell in book.active["A"]]


@pytest.mark.parametrize(
    ("path", "status", "phrase"),
    [
        ("objects/nothing", 400, "nothing"),
        ("objects/a%00b/versions", 400, ""),
        ("objects?search=%00", 400, ""),
        ("objects/orders/values?text=%00", 400, ""),
        ("objects/orders/ask/similar?value=%00", 400, ""),
        ("objects/orders/ask/similar?value=nobody", 400, "nobody"),
        ("objects/orders/ask/similar?value=v1&column=vendr", 400, "Did you mean vendor?"),
        ("objects/orders/ask/analogy?value=c1", 400, "3 values"),
        ("objects/orders/ask/outliers?k=100000", 422, "1000"),
        ("objects/orders/ask/outliers?where=colour=1", 400, "colour"),
        ("objects/orders/map?where=false", 400, "Check the condition"),
        ("objects/orders/buckets?version=9", 400, "version 9"),
        ("matches/orders/pairs", 400, "match"),
        ("tasks/nothing", 404, "task"),
        ("nowhere", 404, "/docs"),
    ],
)
def test_a_mistake_gets_a_message(site, path, status, phrase):
    assert phrase in refusal_of(site.get(path), status)


def test_it_has_the_rights_of_its_role_and_no_more(edition_server, address):
    with (
        connect(as_superuser(edition_server, address)) as admin,
        temporary_role(admin) as role,
        serving(as_role(address, role)) as site,
    ):
        reading = [
            "values?column=vendor",
            "ask/outliers",
            "map?column=vendor",
            "segments?column=vendor",
            "export",
            "buckets",
        ]
        assert site.read("objects") == []
        admin.execute(f"GRANT SELECT (id, vendor) ON orders TO {role}")
        assert site.read("objects/orders")["state"]["has_model"]
        for path in reading:
            assert site.get(f"objects/orders/{path}").status_code in (400, 403), path
        refusal_of(site.select("TABLE orders"), 403)

        admin.execute(f"SELECT sqldi.share('orders', '{role}')")
        answer = site.read("objects/orders/ask/similar", column="vendor", value="v1")
        assert answer["columns"] == ["vendor", "score", "rows", "id"]
        assert "no reasons" in answer["notes"][0]
        assert set(cells_of(site.read("objects/orders/segments", column="vendor"), "reason")) == {
            ""
        }

        admin.execute(f"GRANT SELECT (broker, kind, code, amount) ON orders TO {role}")
        assert all(cells_of(site.read("objects/orders/ask/outliers"), "reason"))
        assert "own" in refusal_of(site.post("objects/orders/versions/1/deploy"), 403)
