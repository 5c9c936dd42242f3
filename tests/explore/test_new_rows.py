"""A model's methods take rows that are not in the table."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import sqldi
from support.editions import trained_database

ROW = {"vendor": "v1", "broker": "v2", "kind": "fuel", "code": 101, "amount": 52}
TYPED = """
CREATE TABLE typed AS
SELECT i AS id, nullif(i % 4, 0) AS code, i % 2 = 0 AS flag, date '2020-01-01' + i % 3 AS day,
       timestamptz '2020-01-01 00:00+00' + i * interval '5 hours' AS at, int4send(i % 2) AS bytes,
       (i - 9) * interval '5 hours' AS wait, ('{0.1, NaN, Infinity}'::float4[])[1 + i % 3] AS size,
       ARRAY['t' || i % 2, 't' || i % 5] AS tags, jsonb_build_object('a', i % 2) AS tree
FROM generate_series(1, 30) AS i
"""


@pytest.fixture(scope="module")
def database(edition_server, edition):
    with trained_database(edition_server, edition) as dsn, sqldi.connect(dsn, quiet=True) as opened:
        yield opened


@pytest.fixture(scope="module")
def model(database):
    return database.model("orders")


@pytest.fixture(scope="module")
def first(model):
    return model.rows("c1").iloc[0]


@pytest.mark.parametrize("keywords", [{}, {"where": "kind = 'food'"}, {"among": "vendor"}])
def test_a_row_finds_what_its_key_finds(model, first, keywords):
    expected = model.most_similar("c1", 5, **keywords)["score"]
    for row in (first, first.to_dict()):
        found = model.most_similar(row, 6, **keywords)
        scores = found["score"][found.iloc[:, 0] != "c1"][:5]
        assert list(scores) == pytest.approx(list(expected), abs=1e-4)


def test_a_row_stands_for_a_key_in_a_cluster_and_an_analogy(model, first):
    for ask in (
        lambda one: model.cluster([one, "c12"], 400),
        lambda one: model.analogy("c2", one, "c12", 400),
    ):
        as_row, as_key = (ask(one).set_index("id")["score"] for one in (first, "c1"))
        assert as_row.drop("c1").to_dict() == pytest.approx(as_key.to_dict(), abs=1e-4)


def test_a_row_is_explained(model):
    odd = ROW | {"kind": "toys"}
    parts = model.explain(odd)
    assert parts["row_values"][0] == "toys (new)"
    assert parts.attrs["score"] == model.commonality(odd) < model.commonality(ROW)
    assert "the row" in model.plot_explanation(odd).get_suptitle()


def test_a_frame_is_scored_under_its_own_index(model):
    rows = [ROW, {}, ROW | {"code": None, "amount": Decimal("5001.5")}]
    scores = model.commonality(pd.DataFrame(rows, index=["x", "y", "x"]))
    assert list(scores.index) == ["x", "y", "x"]
    assert list(scores.isna()) == [False, True, False]
    assert list(scores) == pytest.approx([model.commonality(row) for row in rows], nan_ok=True)
    assert model.commonality(pd.DataFrame(columns=["kind"])).empty


def test_the_types_of_a_frame_are_read_as_the_columns(database):
    database.sql(TYPED)
    labels = ["code", "day", "bytes", "size", "tree"]
    model = database.train(
        "typed", key="id", categorical=labels, dimensions=16, epochs=0, threads=1
    )
    frame = database.sql("SELECT *, sqldi.commonality('typed', 'id', id) AS score FROM typed")
    expected = list(frame.pop("score"))
    assert list(model.commonality(frame)) == pytest.approx(expected, abs=1e-4)

    frame = frame.astype({"code": float, "size": np.float32, "day": "datetime64[ns]"})
    frame["tags"] = frame["tags"].map(np.array)
    assert list(model.commonality(frame)) == pytest.approx(expected, abs=1e-4)
    row = frame.iloc[0].to_dict() | {"wait": dt.timedelta(hours=-40), "flag": np.False_}
    assert model.commonality(row) == pytest.approx(expected[0], abs=1e-4)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: model.commonality({"vendr": "v1"}), "no such column"),
        (lambda model: model.commonality({"Vendor": "v1", "vendor": "v2"}), "twice"),
        (lambda model: model.commonality(pd.DataFrame({"code": [1, 1.5]})), "cannot hold 1.5"),
        (lambda model: model.commonality("c1"), "Rows are needed"),
        (lambda model: model.commonality(pd.DataFrame(columns=["kind"] * 2)), "two columns"),
        (lambda model: model.most_similar({"note": "untrained"}), "no value"),
        (lambda model: model.most_similar(pd.Series(["c1", "c2"])), "One value"),
        (lambda model: model.explain({}), "no value"),
        (lambda model: model.explain("c1", ROW), "by itself"),
    ],
)
def test_a_mistake_is_refused_with_a_hint(model, call, words):
    with pytest.raises(sqldi.SqldiError, match=words) as raised:
        call(model)
    assert raised.value.hint
