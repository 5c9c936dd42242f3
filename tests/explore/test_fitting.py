"""`sqldi.fit`: answers speak the frame's own language, and join back to it."""

import gc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqldi
from support.databases import fresh_database

QUICK = {"dimensions": 16, "epochs": 0, "threads": 1, "quiet": True}


@pytest.fixture(scope="module")
def dsn(server):
    with fresh_database(server) as created:
        yield created


@pytest.fixture
def fit(dsn):
    return lambda frame, **options: sqldi.fit(frame, dsn=dsn, **QUICK, **options)


def customers(rows=120):
    n = np.arange(rows)
    return pd.DataFrame(
        {
            "Plan Type": np.where(n % 2, "gold", "basic"),
            "MonthlyCharges": np.where(n % 2, 80.5, 20.5) + n % 7,
            "TotalCharges": [" " if i == 3 else f"{i % 11 * 10.5}" for i in n],
            "Churn": np.where(n % 2, "No", "Yes"),
            7: pd.Categorical(n % 5),
        },
        index=n[::-1] * 1004 + 1001,
    )


def assert_joins_back(answer, frame, column="MonthlyCharges"):
    assert len(answer)
    assert list(answer[column]) == list(frame.loc[answer.index, column])


def test_a_frame_without_a_key_is_asked_by_its_index(fit):
    frame = customers()
    before = frame.copy()
    model = fit(frame, predict="Churn", weights={7: 0.5})
    pd.testing.assert_frame_equal(frame, before)
    kinds = dict(zip(model.columns["column"], model.columns["kind"], strict=True))
    assert (kinds["TotalCharges"], kinds[7]) == ("numeric", "categorical")

    near = model.most_similar(1001, 5, where="MonthlyCharges > 81", reasons=True)
    assert list(near.columns) == ["score", "reason", "rows", *frame.columns]
    assert 1001 not in near.index
    assert set(near["Plan Type"]) == {"gold"}
    for answer in (
        near,
        model.outliers(),
        model.segments(2),
        model.cluster(near.index[:2]),
        model.rows([2005, 1001]),
    ):
        assert_joins_back(answer, frame)
    assert list(model.rows([2005, 1001]).index) == [2005, 1001]
    assert set(model.explain(1001, 2005)["source_column"]) == {*frame.columns, "(constant)"}
    assert list(model.most_similar(1, column=7).columns[:4]) == [7, "score", "rows", "Plan Type"]

    pairs = model.duplicates(0.9, same=7)
    assert list(frame.loc[pairs["index_a"], 7]) == list(frame.loc[pairs["index_b"], 7])
    assert len(pairs)
    legend = model.plot_map(frame["Churn"], max_points=20).axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["No", "Yes"]

    predicted = model.predict(frame.drop(columns="Churn"))
    pd.testing.assert_series_equal(predicted["predicted"], frame["Churn"], check_names=False)
    assert model.predict([1001, 2005])["predicted"].to_dict() == {1001: "No", 2005: "Yes"}
    stored = model.outliers(len(frame))["score"]
    assert list(model.commonality(frame)[stored.index]) == pytest.approx(list(stored), abs=1e-4)
    assert model.most_similar(frame.loc[2005], 1)["score"].iloc[0] == pytest.approx(1, abs=1e-4)
    with pytest.raises(sqldi.InputError, match="index has no 0"):
        model.most_similar(0)


def test_a_frames_own_key_is_used(fit):
    frame = customers().assign(customerID=lambda f: "c" + f.index.astype(str))
    frame.loc[3009, "Plan Type"] = "basic"
    model = fit(frame, ignore=["totalcharges"])
    near = model.most_similar("c1001")
    assert near.columns[0] == "customerID"
    assert_joins_back(near, frame, "customerID")
    pd.testing.assert_frame_equal(model.most_similar(1001), near)
    wrong = model.audit(1, columns="Plan Type")
    assert (wrong.index[0], *wrong.iloc[0, :2]) == (3009, "c3009", "Plan Type")


def test_a_named_index_names_the_rows_and_is_no_trait(fit):
    frame = customers().rename_axis("Account")
    model = fit(frame)
    assert "Account" not in list(model.columns["column"])
    near = model.most_similar(1001, where="Account < 50000")
    assert near.index.name == "Account"
    assert near.index.max() < 50000
    assert_joins_back(near, frame)

    levels = frame.set_index("Plan Type", append=True)
    assert_joins_back(fit(levels).most_similar((1001, "gold")), levels)


def test_a_key_that_repeats_names_entities(fit):
    frame = customers().assign(Shop=lambda f: np.arange(len(f)) % 6)
    answer = fit(frame, key="Shop").most_similar(0, 2)
    assert sorted(answer["Shop"]) == [2, 4]
    assert list(answer["rows"]) == [20, 20]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_rows_go_by_their_position(fit, convert):
    frame = customers().drop(columns=7).reset_index(drop=True)
    model = fit(convert(frame))
    assert_joins_back(model.most_similar(0), frame)
    assert list(model.commonality(convert(frame))) == list(model.commonality(frame))


def test_names_that_a_table_cannot_have(fit):
    names = ["xmin", "x" * 70, "x" * 71, ("a", 1), "row_position"]
    frame = customers().set_axis(names, axis=1)
    assert list(fit(frame).outliers().columns[2:]) == names
    with pytest.raises(sqldi.InputError, match="two columns named 'a'"):
        fit(frame.set_axis(list("aabcd"), axis=1))


def test_the_table_goes_with_its_model_unless_it_is_named(fit, dsn):
    gc.collect()
    with sqldi.connect(dsn, quiet=True) as database:

        def tables():
            return list(
                database.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")[
                    "tablename"
                ]
            )

        model = fit(customers())
        assert len(tables()) == 1
        del model
        with pytest.raises(sqldi.InputError, match='no column "nope"'):
            fit(customers(), ignore=["nope"])
        assert tables() == []
        fit(customers(), table="kept")
        fit(customers(40), table="kept", replace=True)
        assert tables() == ["kept"]
        assert list(database.models()["source_rows"]) == [120, 40]
