"""Model.recommend and Model.recommend_for give the answers of the SQL, as DataFrames."""

import pandas as pd
import pytest

import sqldi
from sqldi.errors import SqldiError
from support.databases import fresh_database
from support.editions import connect
from support.shops import PURCHASES, recommend, recommend_for, train_purchases


@pytest.fixture(scope="module")
def shop(server):
    with fresh_database(server) as dsn, connect(dsn) as db:
        db.execute(PURCHASES)
        train_purchases(dsn)
        with sqldi.connect(dsn) as database:
            yield db, database.model("purchases")


def rows_of(frame):
    return list(frame.itertuples(index=False, name=None))


def test_one_value_a_basket_and_many_values(shop):
    db, model = shop
    found = model.recommend(5, "product", column="customer_id")
    assert list(found) == ["item", "score", "because"]
    assert rows_of(found) == recommend(db, "5")
    assert rows_of(model.recommend_for(["p1"], "colour", 3)) == recommend_for(db, [], 3, "colour")
    assert rows_of(model.recommend_for("p1", "product", 3)) == recommend_for(db, ["p1"], 3)
    many = model.recommend(pd.Series([7, 5], index=[3, 1]), "product", 2, column="customer_id")
    assert rows_of(many) == [(c, *row) for c in (7, 5) for row in recommend(db, str(c), 2)]
    assert list(model.recommend([], "product", column="customer_id")) == ["value", *found]


def test_items_have_their_columns_type_and_a_filter_leaves_k(shop):
    db, model = shop
    ranked = [int(item) for item, _, _ in recommend(db, "p1", None, "product", "customer_id")]

    def items(**filters):
        return model.recommend("p1", "customer_id", 3, column="product", **filters)["item"].tolist()

    assert items() == ranked[:3]
    assert items(only=[f"0{item}" for item in ranked[::-1][:9]]) == ranked[-9:-6]
    large = [item for item in ranked if item > 180]
    assert items(where="customer_id > %s", params=[180]) == large[:3]
    assert items(where="customer_id > 180", only=[large[-1], 4]) == large[-1:]
    assert items(only=[]) == []


@pytest.mark.parametrize(
    ("among", "k", "complaint"),
    [
        ("price", 1, "takes labels"),
        ("prodcut", 1, "not in the model"),
        ("product", 1.5, "k cannot"),
    ],
)
def test_mistakes_are_refused(shop, among, k, complaint):
    with pytest.raises(SqldiError, match=complaint):
        shop[1].recommend(5, among, k, column="customer_id")
