"""Which paths are followed, and what a model learns from them."""

import json

import psycopg
import pytest

import sqldi
from sqldi.errors import InputError
from support.cli import assert_refused, run_cli
from support.databases import fresh_database
from support.models import value_of
from support.related import (
    CATEGORY,
    SHOP,
    assert_tastes_found,
    explained,
    follow,
    neighbors,
    trained_columns,
)


@pytest.fixture(scope="module")
def shop_dsn(server):
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute(SHOP)
        follow(dsn)
        yield dsn


@pytest.fixture
def shop(shop_dsn):
    """Whatever a test changes is rolled back."""
    with psycopg.connect(shop_dsn) as connection:
        yield connection
        connection.rollback()


def test_neighbours_share_their_taste_and_not_their_city(shop):
    assert_tastes_found(shop)
    best = """SELECT customer_id FROM customer
              ORDER BY ai_similarity(customer_id, 5) DESC NULLS LAST LIMIT 10"""
    assert {customer % 4 for (customer,) in shop.execute(best)} == {1}


def test_rows_without_children_have_vectors_too(shop):
    scored = "SELECT count(ai_similarity(customer_id, 5)) FROM customer"
    assert value_of(shop, scored) == 105
    assert set(neighbors(shop, 101, 4)) == {"102", "103", "104", "105"}


@pytest.mark.parametrize(
    ("column", "a", "b"), [("customer_id", 4, 8), ("city", "city 1", "city 2")]
)
def test_explanations_name_the_path_and_add_up(shop, column, a, b):
    parts = explained(shop, a, b, key=column)
    score = value_of(
        shop, "SELECT sqldi.similarity('customer', %s, %s, %s)", [column, str(a), str(b)]
    )
    assert "(changed rows)" not in parts
    assert sum(share for share, _, _ in parts.values()) == pytest.approx(score, abs=1e-4)
    assert {CATEGORY, "orders (rows)", "orders.line.quantity (mean)"} <= set(parts)


def test_an_explanation_shows_what_the_children_hold(shop):
    parts = explained(shop, 4, 8)
    assert parts[CATEGORY][1:] == ["fresh fruit", "fresh fruit"]
    assert parts["orders.line (rows)"][1:] == ["9", "9"]
    assert parts["orders.line.product_id"][0] > 10 * abs(parts["city"][0])
    query = (
        "SELECT sum(share), sum(usual_share) FROM sqldi.explain_commonality('customer', %s, '4')"
    )
    assert shop.execute(query, ["customer_id"]).fetchone() == pytest.approx((1, 1), abs=1e-3)


def test_a_new_row_is_scored_by_its_own_cells(shop):
    row = json.dumps({"city": "city 1", "age": 30})
    query = "SELECT source_column FROM sqldi.explain_commonality('customer', %s::jsonb)"
    assert {name for (name,) in shop.execute(query, [row])} == {"city", "age"}
    native, portable = shop.execute(
        "SELECT ai_commonality(c), sqldi.commonality('customer', to_jsonb(c)) FROM customer c"
    ).fetchone()
    assert native == pytest.approx(portable, abs=1e-5)


@pytest.mark.parametrize(
    "among",
    ["orders.line.product_id", "product_id", "orders.line.product", "line.product.product_id"],
)
def test_a_followed_column_is_recommended_under_any_of_its_names(shop, among):
    query = (
        "SELECT item::int, because::int FROM sqldi.recommend('customer', 'customer_id', '5', %s, 5)"
    )
    found = shop.execute(query, [among]).fetchall()
    owned = "SELECT product_id FROM line JOIN orders USING (order_id) WHERE customer_id = 5"
    bought = {product for (product,) in shop.execute(owned)}
    assert len(found) == 5
    assert all(item % 4 == 1 and item not in bought and why in bought for item, why in found)


def test_pairs_without_a_stored_recommender_are_read_along_the_path(shop):
    shop.execute("INSERT INTO line SELECT order_id, 2 FROM orders WHERE customer_id = 9")
    by_key = "SELECT item, because FROM sqldi.recommend('customer', 'customer_id', '5', %s, 1)"
    by_basket = "SELECT item, because FROM sqldi.recommend_for('customer', %s, '{tools}', 1)"
    for query in (by_key, by_basket):
        assert shop.execute(query, ["category.name"]).fetchall() == [("toys", "tools")]


def test_a_followed_column_has_neighbours_of_its_own(shop):
    assert {int(item) % 4 for item in neighbors(shop, 6, 5, key="product_id")} == {2}
    shop.execute("ALTER TABLE customer ADD product_id int")
    with pytest.raises(psycopg.errors.UndefinedColumn, match="not in the model"):
        neighbors(shop, 6, key="product_id")


def test_python_asks_as_of_any_model(shop_dsn):
    with sqldi.connect(shop_dsn, quiet=True) as database:
        model = database.model("customer")
        assert set(model.most_similar(5, k=5)["customer_id"] % 4) == {1}
        assert CATEGORY in model.explain(1, 5).to_string()
        assert CATEGORY in set(model.columns["column"])
        assert len(model.outliers(k=3)) == 3
        assert len(model.segments(4)) > 0


def test_python_recommends_along_a_path(shop_dsn, shop):
    def in_sql(call):
        return shop.execute(f"SELECT item::int, score, because FROM sqldi.{call}").fetchall()

    def rows_of(frame):
        return list(frame.itertuples(index=False, name=None))

    products = in_sql("recommend('customer', 'customer_id', '5', 'orders.line.product')")
    basket = in_sql("recommend_for('customer', 'product', '{1, 5}')")
    buyers = in_sql("recommend('customer', 'product', '1', 'customer_id')")
    assert len(products) == len(basket) == len(buyers) == 10
    with sqldi.connect(shop_dsn, quiet=True) as database:
        model = database.model("customer")
        assert rows_of(model.recommend(5, "orders.line.product")) == products
        assert rows_of(model.recommend(5, "product", only=[products[3][0]])) == products[3:4]
        assert rows_of(model.recommend_for([1, 5], "product")) == basket
        assert rows_of(model.recommend(1, "customer_id", column="product")) == buyers
        with pytest.raises(InputError, match="related table"):
            model.recommend(5, "product", where="age > 30")


def test_the_command_prints_its_paths_and_keeps_them(db, dsn):
    db.execute(SHOP)
    quick = ("--dsn", dsn, "--epochs", 0, "--dimensions", 9)
    first = run_cli("train", "customer", "--follow-path", "orders.line", *quick)
    assert "Following orders, orders.line." in first.stderr
    assert "orders.line.product_id" in trained_columns(db)
    assert CATEGORY not in trained_columns(db)

    db.execute("ALTER TABLE line RENAME TO item")
    assert "Following orders, orders.item." in run_cli("train", "customer", *quick).stderr
    assert run_cli("train", "customer", "--no-follow", *quick).returncode == 0
    assert trained_columns(db) == {"customer_id", "city", "age"}

    wrong = run_cli("train", "customer", "--follow-path", "orders.items.product", *quick)
    assert_refused(wrong, 'along "orders.items.product"', "Did you mean orders.item?")


def test_a_table_without_foreign_keys_is_told_how_to_get_them(db, dsn):
    db.execute("CREATE TABLE alone AS SELECT i AS id, i % 3 AS kind FROM generate_series(1, 50) i")
    with pytest.raises(InputError, match="no foreign keys") as raised:
        follow(dsn, "alone")
    assert "ADD FOREIGN KEY" in raised.value.hint


def test_a_row_with_very_many_children_is_one_among_the_others(db, dsn):
    db.execute(SHOP)
    db.execute("""INSERT INTO line SELECT 4, i % 20 * 4 + 1, 1 FROM generate_series(1, 10000) AS i;
                  ALTER TABLE customer DROP city, DROP age""")
    follow(dsn)
    assert_tastes_found(db)
    assert {int(other) % 4 for other in neighbors(db, 5)} == {1}
    assert "(changed rows)" not in explained(db, 5, 9)
    lengths = """SELECT max(vector_norm(embedding)) FILTER (WHERE value = '5'),
                        avg(vector_norm(embedding))
                 FROM sqldi.embeddings('customer', 'customer_id')"""
    crowded, usual = db.execute(lengths).fetchone()
    assert crowded < 1.5 * usual


def test_an_ignored_key_is_not_followed_and_predictions_use_own_columns(db, dsn):
    db.execute(SHOP)
    follow(dsn, "product", ignore=["category_id"])
    assert not any("category" in name for name in trained_columns(db, "product"))
    assert {int(item) % 4 for item in neighbors(db, 6, 5, "product", "product_id")} == {2}

    follow(dsn, "product", predict=["all"])
    predicted = (
        "SELECT count(ai_predict(p, 'category_id')), count(ai_predict(p, 'price')) FROM product p"
    )
    assert db.execute(predicted).fetchone() == (80, 80)
    assert value_of(db, "SELECT count(*) FROM sqldi.suspect_cells('product', 3)") <= 3


def test_cycles_self_references_composite_keys_and_odd_names(db, dsn):
    db.execute("""
        CREATE EXTENSION citext;
        CREATE TYPE mood AS ENUM ('calm', 'busy');
        CREATE TABLE "Team %s" (site citext, "no." int, mood mood, lead int,
                                PRIMARY KEY (site, "no."));
        CREATE TABLE staff (id int PRIMARY KEY, boss int REFERENCES staff, site citext, "no." int,
                            FOREIGN KEY (site, "no.") REFERENCES "Team %s");
        CREATE TABLE note (sender int REFERENCES staff, receiver int REFERENCES staff, day date,
                           "a topic whose name is very long, and quite in the way" text)
            PARTITION BY HASH (sender);
        CREATE TABLE note_0 PARTITION OF note FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE note_1 PARTITION OF note FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO "Team %s" SELECT 'North', i, (enum_range(NULL::mood))[i % 2 + 1], i + 1
        FROM generate_series(0, 5) AS i;
        INSERT INTO staff SELECT i, nullif(i / 6, 0), 'NORTH', i % 6
        FROM generate_series(1, 60) AS i;
        ALTER TABLE "Team %s" ADD FOREIGN KEY (lead) REFERENCES staff;
        INSERT INTO note SELECT i % 60 + 1, i * 7 % 59 + 1, DATE '2024-01-01' + i,
                                'it''s ~b ' || i % 3 FROM generate_series(1, 300) AS i""")
    follow(dsn, "staff")
    parts = explained(db, 7, 8, "staff", "id")
    assert "(changed rows)" not in parts
    assert parts["(site,no.).mood"][1:] == ["busy", "calm"]
    assert parts["staff(boss) (rows)"][1:] == ["6", "6"]
    assert parts["boss.no."][1:] == ["1", "1"]
    topic = "note(sender).a topic whose name is very long, and quite in the way"
    assert parts[topic][1:] == ["it's ~b 0", "it's ~b 1"]
    assert not any("note_0" in name for name in parts)

    follow(dsn, '"Team %s"', follow_paths=["staff.note(sender).receiver.note(sender)"])
    parts = explained(db, "(north,1)", "(north,2)", '"Team %s"', "(site, no.)")
    assert "(changed rows)" not in parts
    assert any(name.endswith("receiver.note(sender) (rows)") for name in parts)


def test_a_second_fan_takes_a_few_children_of_each_parent(db, dsn):
    db.execute(SHOP)
    follow(dsn, follow_paths=["orders.line.product.line"])
    counted = explained(db)["orders.line.product.line (rows)"]
    assert 9 < float(counted[1]) <= 9 * 8
