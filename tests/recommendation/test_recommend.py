"""sqldi.recommend and sqldi.recommend_for, from a stored recommender and from the rows."""

import pytest

from sqldi.engines.erasing import erase
from sqldi.engines.run import refresh
from sqldi.pg.relation import find_relation
from sqldi.pg.session import training_session
from sqldi.store.exporting import export_model
from sqldi.store.importing import import_model
from support.dumps import dump_of, restored
from support.editions import as_superuser, connect, edition_database
from support.models import column_of, refusal_of, temporary_role, train_quickly, value_of
from support.shops import (
    POPULAR,
    PURCHASES,
    RECOMMEND,
    RECOMMEND_FOR,
    part,
    recommend,
    recommend_for,
    train_purchases,
)

# The first has a stored recommender, and the second is answered from the rows.
both_ways = pytest.mark.parametrize("among", ["product", "colour"])


@pytest.fixture(scope="module")
def shop_dsn(edition_server, edition):
    with edition_database(edition_server, edition) as dsn:
        with connect(dsn) as db:
            db.execute(PURCHASES)
        train_purchases(dsn)
        yield dsn


@pytest.fixture
def shop(edition_server, shop_dsn):
    """A superuser's connection, whose changes are undone."""
    dsn = as_superuser(edition_server, shop_dsn)
    with connect(dsn) as db, db.transaction(force_rollback=True):
        yield db


def refused(db, query, parameters):
    with db.transaction(force_rollback=True):
        return refusal_of(db, query, parameters)


def held_by(db, customer, among):
    query = f"SELECT DISTINCT {among} FROM purchases WHERE customer_id = %s"
    return column_of(db, query, [customer])


def number(item):
    return int(item.removeprefix("p"))


def test_only_the_pair_that_looks_like_purchases_is_stored(shop):
    pairs = f"SELECT DISTINCT column_id, partner FROM {part(shop, 'items')} ORDER BY 1"
    assert shop.execute(pairs).fetchall() == [(2, 3), (3, 2)]


@pytest.mark.parametrize("customer", [5, 6, 103])
def test_new_items_of_the_customers_taste_come_first(shop, customer):
    found, held = recommend(shop, str(customer), 5), held_by(shop, customer, "product")
    assert [number(item) % 4 for item, _, _ in found] == [customer % 4] * 5
    assert all(item not in held and score > 0 and why in held for item, score, why in found)


def test_customers_are_recommended_to_a_product(shop):
    found = recommend(shop, "p9", 5, column="product", among="customer_id")
    assert [int(item) % 4 for item, _, _ in found] == [1] * 5


def test_a_pair_without_a_recommender_is_answered_from_the_rows(shop):
    (first, second, *_) = recommend_for(shop, ["colour 3"], among="colour")
    assert {first[0], second[0]} == {"colour 4", "colour 5"}
    assert first[2] == second[2] == "colour 3"


def test_because_is_the_held_item_with_the_greatest_weight(shop):
    weights = f"""
        SELECT held.token, weight FROM {part(shop, "neighbors")} n
        JOIN {part(shop, "items")} held USING (column_id, partner, code),
        unnest(codes, weights) AS link (code, weight) JOIN {part(shop, "items")} new USING (code)
        WHERE new.column_id = n.column_id AND new.token = %s AND held.token = ANY (%s)
        ORDER BY weight DESC"""
    for item, score, because in recommend(shop, "5"):
        found = shop.execute(weights, [item, held_by(shop, 5, "product")]).fetchall()
        assert (because, score) == (found[0][0], sum(weight for _, weight in found) / 1e6)


@both_ways
def test_without_history_the_popular_items_come_marked(shop, among):
    popular = f"""SELECT {among} FROM purchases GROUP BY 1
                  ORDER BY count(DISTINCT customer_id) DESC, {among} COLLATE "C" LIMIT 10"""
    found = recommend(shop, "9999", among=among)
    assert [(item, why) for item, _, why in found] == [
        (item, POPULAR) for item in column_of(shop, popular)
    ]
    assert recommend(shop, None, among=among) == found
    for basket in ([], None, [None, "unknown"]):
        assert recommend_for(shop, basket, among=among) == found


@both_ways
def test_any_k_continues_the_same_order_to_the_last_item(shop, among):
    everything = recommend(shop, "5", None, among=among)
    items = [item for item, _, _ in everything] + held_by(shop, 5, among)
    assert sorted(items) == sorted(column_of(shop, f"SELECT DISTINCT {among} FROM purchases"))
    scores = [score for _, score, _ in everything]
    assert scores == sorted(scores, reverse=True)
    assert [score <= 0 for score in scores] == [why == POPULAR for _, _, why in everything]
    for k in (0, 1, 7, 60, 2**31 - 1):
        assert recommend(shop, "5", k, among=among) == everything[:k]


@both_ways
def test_a_basket_is_a_history(shop, among):
    held = held_by(shop, 5, among)
    expected = recommend(shop, "5", None, among=among)
    assert recommend_for(shop, [*held, held[0], "unknown", None], None, among) == expected


def test_many_customers_get_k_items_in_stock_by_one_query(shop):
    found = shop.execute("""
        SELECT customer, item FROM generate_series(1, 12) AS customer, LATERAL (
            SELECT item
            FROM sqldi.recommend('purchases', 'customer_id', customer::text, 'product', NULL)
            WHERE item LIKE '%7' ORDER BY score DESC LIMIT 3) AS best""").fetchall()
    assert len(found) == 36
    expected = [item for item, _, _ in recommend(shop, "11", None) if item.endswith("7")]
    assert [item for customer, item in found if customer == 11] == expected[:3]


@both_ways
def test_values_are_read_as_their_column_reads_them(shop, among):
    assert recommend(shop, " 007", among=among) == recommend(shop, "7", among=among)
    padded, plain = (recommend_for(shop, [v], among="customer_id") for v in ("007", "7"))
    assert padded == plain
    assert plain[0][2] == "7"
    assert refused(shop, RECOMMEND, ["customer_id", "seven", among, 1]).sqlstate == "22P02"


def test_an_item_whose_rows_are_gone_is_left_out_where_an_index_tells(shop):
    before = recommend(shop, "5", None)
    shop.execute("CREATE INDEX ON purchases (product)")
    shop.execute("DELETE FROM purchases WHERE product IN (%s, %s)", [before[0][0], before[-1][0]])
    assert recommend(shop, "5", None) == before[1:-1]
    assert recommend(shop, "5", 3) == before[1:4]


@pytest.mark.parametrize(
    ("arguments", "state", "hint"),
    [
        (["customer_id", "5", "price", 1], "42809", "--categorical"),
        (["note", "words", "product", 1], "42809", "--categorical"),
        (["product", "p1", "product", 1], "22023", "recommend_for"),
        (["customer_id", "5", "product", -1], "22023", "NULL for all"),
        (["customer_id", "5", "colour", -1], "22023", "NULL for all"),
        (["customer_id", "5", "nothing", 1], "42703", "Use one of them"),
        (["customer_id", "5", None, 1], "22004", "sqldi.columns"),
        ([None, "5", "product", 1], "22004", "sqldi.columns"),
        (["price", ["1"], 1], "42809", "--categorical"),
        (["product", ["p1"], -1], "22023", "NULL for all"),
        ([None, ["p1"], 1], "22004", "sqldi.columns"),
    ],
)
def test_a_mistake_gets_a_hint(shop, arguments, state, hint):
    error = refused(shop, RECOMMEND if len(arguments) == 4 else RECOMMEND_FOR, arguments)
    assert error.sqlstate == state
    assert hint in error.message_hint


def test_a_share_serves_stored_recommenders_but_not_the_rows(shop):
    expected = (
        recommend(shop, "5"),
        recommend_for(shop, ["p1"]),
        recommend(shop, "5", among="colour"),
    )
    with temporary_role(shop) as role:
        shop.execute(f"SET ROLE {role}")
        assert refused(shop, RECOMMEND, ["customer_id", "5", "product", 1]).sqlstate == "42501"
        assert refused(shop, RECOMMEND_FOR, ["product", ["p1"], 1]).sqlstate == "42501"
        shop.execute(f"RESET ROLE; SELECT sqldi.share('purchases', '{role}'); SET ROLE {role}")
        assert (recommend(shop, "5"), recommend_for(shop, ["p1"])) == expected[:2]
        error = refused(shop, RECOMMEND, ["customer_id", "5", "colour", 1])
        assert (error.sqlstate, "reads the rows" in error.message_detail) == ("42501", True)
        shop.execute(f"RESET ROLE; GRANT SELECT ON purchases TO {role}; SET ROLE {role}")
        assert recommend(shop, "5", among="colour") == expected[2]


def test_a_restored_dump_recommends_alike(edition_server, shop_dsn, shop):
    with restored(edition_server, dump_of(edition_server, shop_dsn)) as (copy, _):
        assert recommend(copy, "5", None) == recommend(shop, "5", None)


def test_recommenders_follow_their_version(edition_dsn, edition_db, tmp_path):
    db = edition_db
    db.execute(PURCHASES)
    db.execute(f"""
        CREATE TYPE ware AS ENUM ({", ".join(f"'p{n}'" for n in range(80))});
        ALTER TABLE purchases ALTER product TYPE ware USING product::ware""")
    train_purchases(edition_dsn)
    ((best, score, because),) = recommend(db, "5", 1)
    buyers = recommend(db, because, column="product", among="customer_id")
    beside = [score for _, score, _ in recommend_for(db, [because])]

    db.execute(f"""ALTER TYPE ware RENAME VALUE '{best}' TO 'best';
                   ALTER TYPE ware RENAME VALUE '{because}' TO '{best}'""")
    renamed = recommend(db, "5", 3)
    assert renamed[0] == ("best", score, best)
    assert recommend(db, best, column="product", among="customer_id") == buyers
    assert [score for _, score, _ in recommend_for(db, [best])] == beside

    with training_session(edition_dsn) as connection:
        relation = find_relation(connection, "purchases")
        export_model(connection, relation, tmp_path / "model")
        db.execute("SELECT sqldi.disable_ai_query('purchases')")
        assert value_of(db, "SELECT count(*) FROM pg_tables WHERE schemaname = 'sqldi_models'") == 0
        import_model(connection, relation, tmp_path / "model")
    db.execute("INSERT INTO purchases (id, customer_id, product) VALUES (0, 5, 'best')")
    assert recommend(db, "5", 3) == renamed

    refresh(edition_dsn, "purchases")
    assert "best" not in [item for item, _, _ in recommend(db, "5", None)]
    db.execute("DELETE FROM purchases WHERE customer_id = 5")
    erase(edition_dsn, "purchases")
    assert {why for _, _, why in recommend(db, "5")} == {POPULAR}
    assert value_of(db, "SELECT count(*) FROM pg_tables WHERE tablename ~ '_holdings$'") == 1


@pytest.mark.parametrize("rows", [400, 1600])
def test_a_key_of_two_columns_holds_items_and_is_recommended(edition_dsn, edition_db, rows):
    db = edition_db
    db.execute(PURCHASES)
    db.execute(f"""DELETE FROM purchases WHERE id > {rows};
                   ALTER TABLE purchases ADD store integer;
                   UPDATE purchases SET store = customer_id % 4, customer_id = customer_id / 4""")
    train_purchases(
        edition_dsn, key=["store", "customer_id"], ignore=["id"], categorical=["product"]
    )
    assert (part(db, "items") is not None) == (rows > 500)
    found = recommend(db, "(1, 007)", 2, column="(store, customer_id)")
    assert [(number(item) % 4, score > 0) for item, score, _ in found] == [(1, True)] * 2
    found = recommend(db, "p1", 2, column="product", among="store, customer_id")
    assert [item[:3] for item, _, _ in found] == ["(1,"] * 2


def test_a_basket_needs_a_column_of_holders(edition_dsn, edition_db):
    edition_db.execute(PURCHASES)
    edition_db.execute("CREATE VIEW prices AS SELECT product, price FROM purchases")
    train_quickly(edition_dsn, "prices")
    error = refusal_of(edition_db, "SELECT sqldi.recommend_for('prices', 'product', '{p1}')")
    assert (error.sqlstate, "--categorical" in error.message_hint) == ("55000", True)
