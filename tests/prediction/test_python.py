"""Predictions as DataFrames and plots, and what a training says of them."""

from datetime import date

import pandas as pd
import pytest

import sqldi
from support.cli import run_cli
from support.editions import connect, edition_database
from support.models import create_orders, train_quickly

TYPED = """
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TABLE typed AS
SELECT 'g' || i % 2 AS grp, i % 2 = 0 AS flag, 10 + 10 * (i % 2) AS whole,
       date '2024-01-01' + 100 * (i % 2) AS day, (enum_range(NULL::mood))[i % 2 + 1] AS mood
FROM generate_series(1, 100) AS i
"""


@pytest.fixture(scope="module")
def orders_dsn(edition_server, edition):
    with edition_database(edition_server, edition) as dsn, connect(dsn) as db:
        create_orders(db, dsn, predict=["kind", "amount"])
        db.execute(TYPED)
        train_quickly(dsn, "typed", predict=["flag", "whole", "day", "mood"], numeric=["whole"])
        yield dsn


@pytest.fixture
def database(orders_dsn):
    with sqldi.connect(orders_dsn, quiet=True) as connected:
        yield connected


def test_a_frame_keeps_its_index_and_agrees_with_single_rows_and_keys(database):
    model = database.model("orders")
    rows = model.rows(["c1", "c12"]).set_axis(["x", "x"])
    found = model.predict(rows, "kind")
    assert list(found.index) == ["x", "x"]
    assert list(found["predicted"]) == ["fuel", "food"]
    by_key = model.predict(["c1", "c12"], "kind")
    pd.testing.assert_frame_equal(by_key, found.set_axis(["c1", "c12"]))
    for one in ("c12", rows.iloc[1], rows.iloc[1].to_dict()):
        assert model.predict(one, "kind").to_numpy().tolist() == found[1:].to_numpy().tolist()

    new = pd.DataFrame({"vendor": ["v1", "v12", None], "amount": [52, 5003, None]}, index=[7, 3, 5])
    fuel = model.predict(new, "kind", "fuel")
    assert fuel["probability"][7] > 0.9 > 0.1 > fuel["probability"][3]
    assert fuel["surprise"].isna().all()
    assert model.predict(rows, "amount")["predicted"].tolist() == pytest.approx([53, 5003], 0.05)
    assert model.predict(new[:0], "kind").shape == (0, 3)


def test_values_have_their_columns_type(database):
    model = database.model("typed")
    row = {"grp": "g1", "flag": False, "whole": 20, "day": date(2024, 4, 10), "mood": "cross"}
    for column in ("flag", "whole", "day", "mood"):
        (value,) = model.predict(row | {column: None}, column)["predicted"]
        assert (value, type(value)) == (row[column], type(row[column]))


def test_a_composite_key_names_a_row(db, dsn):
    db.execute("""CREATE TABLE lines (bill int, line int, shop text, price money,
                                      PRIMARY KEY (bill, line));
                  INSERT INTO lines SELECT i / 4, i % 4, 's' || i % 2, 5 + 20 * (i % 2)
                  FROM generate_series(0, 99) AS i""")
    train_quickly(dsn, "lines", predict=["shop", "price"])
    with sqldi.connect(dsn, quiet=True) as database:
        model = database.model("lines")
        assert model.predict([(3, 1), (3, 2)], "shop").loc[(3, 1), "predicted"] == "s1"
        assert model.predict((3, 1), "price", 25)["probability"].item() > 0.9
        assert model.predict((3, 1), "shop", "unheard of")["probability"].item() < 0.01


def test_reasons_are_counts_and_can_be_drawn(database):
    model = database.model("orders")
    reasons = model.explain_prediction({"vendor": "v1", "code": 101, "amount": 52}, "kind")
    assert reasons.attrs["value"] == "fuel"
    vendor = reasons.set_index("source_column").loc["vendor"]
    assert (vendor["source_value"], vendor["rows"], vendor["agreeing_rows"]) == ("v1", 20, 20)
    assert model.explain_prediction("c1", "kind", "food").attrs["probability"] < 0.1
    for column in ("kind", "amount"):
        figure = model.plot_prediction("c1", column)
        assert figure._repr_png_().startswith(b"\x89PNG")
        drawn = [bar.get_width() for bar in figure.axes[0].patches]
        assert sorted(drawn) == sorted(model.explain_prediction("c1", column)["contribution"])


def test_evaluate_and_what_separates_a_columns_values(database):
    model = database.model("orders")
    figures = model.evaluate()
    assert figures.set_index(["column", "measure"]).loc["kind", "accuracy"].tolist() == [1, 0.5]
    assert figures["measure"].iloc[-1] == "hidden cells recovered"
    assert "ignore=[" in figures.attrs["warnings"][0]
    assert model.explain_column("kind")["strength"].is_monotonic_decreasing


def test_mistakes_say_what_to_do(database):
    model = database.model("orders")
    for call, phrase in [
        (lambda: model.predict("c1"), "column='kind'"),
        (lambda: model.predict("c1", "knd"), "Did you mean kind"),
        (lambda: model.predict("c1", "vendor"), "predict"),
        (lambda: model.explain_column("vendor"), "It predicts kind, amount"),
        (lambda: model.predict("nobody", "kind"), "nobody"),
        (lambda: model.predict({"amount": "much"}, "kind"), "much"),
        (lambda: database.model("typed").predict("g1", "flag"), "no key"),
    ]:
        with pytest.raises(sqldi.SqldiError, match=phrase):
            call()


def test_a_training_ends_with_a_figure_and_a_query_that_runs(database, orders_dsn):
    lines = run_cli("train", "typed", "--dsn", orders_dsn).stderr.splitlines()
    assert "flag is predicted with AUC 1.000, against 0.500 for a guess." in lines
    tried = database.sql(lines[-1])
    assert tried["predicted"].tolist() == [str(flag).lower() for flag in tried["flag"]]
