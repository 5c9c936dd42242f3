"""A model's answers, in both editions, against the portable SQL functions."""

import numpy as np
import pandas as pd
import pytest

import sqldi
from sqldi.query.deployed import Deployed
from support.editions import as_role, as_superuser, connect, edition_database

# Vendors v0 to v9 are one group, and v10 to v19 the other.
CREATE = """
CREATE TABLE "Odd %s Table" AS
SELECT i AS id, 'v' || (i % 20) AS "Vendor %",
       CASE WHEN i % 20 < 10 THEN 'fuel' ELSE 'food' END AS kind,
       (CASE WHEN i % 20 < 10 THEN 50 ELSE 5000 END + i % 7)::numeric AS amount,
       'site ' || (i * i % 11) AS score, i % 3 = 0 AS urgent,
       CASE WHEN i % 20 < 10 THEN 'diesel pump' ELSE 'school meals' END AS note,
       CASE WHEN i < 20 THEN 'rare' END AS remark, json_build_array(i % 2) AS extra,
       CASE WHEN i % 2 = 0 THEN date 'infinity' ELSE date '2020-01-01' END AS until
FROM generate_series(1, 300) i;
CREATE INDEX ON "Odd %s Table" (id)
"""
TABLE, VENDOR = '"Odd %s Table"', "Vendor %"


@pytest.fixture(scope="module")
def address(edition_server, edition):
    with edition_database(edition_server, edition) as created:
        yield created


@pytest.fixture(scope="module")
def database(address):
    with sqldi.connect(address, quiet=True) as opened:
        opened.sql(CREATE)
        yield opened


@pytest.fixture(scope="module")
def model(database):
    return database.train(TABLE, key="id", text="note", dimensions=16, epochs=0, threads=1)


def reference(database, call, column="id", where="true"):
    """Score every value that passes by a portable function. In `call`, t is the table."""
    query = f"""SELECT v AS value, sqldi.{call} AS score
                FROM (SELECT DISTINCT "{column}"::text AS v FROM {TABLE} WHERE {where}) AS found,
                     CAST('{TABLE}' AS regclass) AS t"""
    return database.sql(query).set_index("value")["score"]


def assert_best(answer, expected, k, lowest=False):
    """Ties may come in any order, so compare the scores, and then each value's own."""
    best = expected.sort_values(ascending=lowest).head(k)
    assert list(answer["score"]) == pytest.approx(list(best), abs=1e-5)
    own = expected[answer.iloc[:, 0].astype(str)]
    assert list(answer["score"]) == pytest.approx(list(own), abs=1e-5)


def test_neighbors_come_with_their_rows(database, model):
    answer = model.most_similar(np.int64(7), 5)
    assert_best(answer, reference(database, "similarity(t, 'id', v, '7')").drop("7"), 5)
    assert list(answer.columns[:7]) == [
        "id",
        "score",
        "rows",
        VENDOR,
        "kind",
        "amount",
        "source_score",
    ]
    assert list(answer[VENDOR]) == [f"v{number % 20}" for number in answer["id"]]
    assert answer["amount"].dtype == float


def test_the_filter_applies_before_the_top_k(database, model):
    expected = reference(database, "similarity(t, 'id', v, '7')", where="kind = 'food'")
    assert set(model.most_similar(7, 5)["kind"]) == {"fuel"}
    assert_best(model.most_similar(7, 5, where="kind = %s", params=["food"]), expected, 5)
    assert_best(model.most_similar(7, 5, where="kind LIKE 'foo%' -- a comment"), expected, 5)
    nothing = model.most_similar(7, where="kind = %(kind)s", params={"kind": "x' OR 'a' = 'a"})
    assert nothing.empty
    assert list(nothing.columns) == list(model.most_similar(7).columns)


def test_a_value_of_many_rows_shows_the_typical_of_those_that_pass(model):
    answer = model.most_similar("v1", 30, column=VENDOR, where="id > 100").set_index(VENDOR)
    amounts = [50 + i % 7 for i in range(101, 301) if i % 20 == 2]
    assert len(answer) == 19
    assert list(answer.loc["v2", ["rows", "amount", "kind"]]) == [10, sorted(amounts)[4], "fuel"]
    assert answer.loc["v2", "until"] == "infinity"
    assert model.most_similar("v1", column=VENDOR)["remark"].isna().all()


@pytest.mark.parametrize("where", [None, "id > 0"])
def test_neighbors_among_labels_buckets_and_words(model, where):
    def nearest(among):
        return model.most_similar("v1", 1, column=VENDOR, among=among, where=where).iloc[0]

    assert nearest("kind")["kind"] == "fuel"
    assert nearest("note")["note"] in ("diesel", "pump")
    assert nearest("note")["rows"] == 150
    assert nearest("amount")["kind"] == "fuel"
    assert nearest("urgent")["urgent"] in (True, False)


def test_cluster(database, model):
    expected = reference(database, "semantic_cluster(t, 'id', v, '1', '15')", where="urgent")
    assert_best(model.cluster(pd.Series([1, 15]), 6, where="urgent"), expected.drop("15"), 6)
    assert len(model.cluster(range(1, 201), 500)) == 100


def test_analogy(database, model):
    expected = reference(
        database, f"analogy(t, 'kind', '{VENDOR}', 'fuel', 'v1', 'food', v)", VENDOR
    )
    answer = model.analogy("fuel", "v1", "food", 4, column="kind", among=VENDOR)
    assert_best(answer, expected.drop("v1"), 4)
    assert set(answer["kind"]) == {"food"}


def test_outliers(database, model):
    assert_best(model.outliers(5), reference(database, "commonality(t, 'id', v)"), 5, lowest=True)
    assert model.outliers(min_rows=2).empty
    assert len(model.outliers(50, column=VENDOR, min_rows=15)) == 20


def test_explanations_add_up(model):
    alike, odd = model.explain(1, 2), model.explain("v3", column=VENDOR)
    assert alike["contribution"].sum() == pytest.approx(alike.attrs["score"], abs=1e-4)
    assert odd["share"].sum() == pytest.approx(1, abs=1e-4)
    across = model.explain(1, "fuel", among="kind")
    nearest = model.most_similar(1, 1, among="kind")
    assert across.attrs["score"] == pytest.approx(nearest["score"][0], abs=1e-5)


def test_duplicates_are_all_the_close_pairs_of_the_embeddings(database, model):
    stored = model.embeddings(where="id <= 200")
    units = np.stack(stored["embedding"]).astype(float)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    close = np.argwhere(np.triu(units @ units.T >= 0.9, 1))
    answer = model.duplicates(0.9, where="id <= 200")
    pairs = answer[["id_a", "id_b"]].to_numpy()
    assert sorted(pairs.tolist()) == sorted(stored["id"].to_numpy()[close].tolist())
    assert list(answer[f"{VENDOR}_b"]) == [f"v{number % 20}" for number in answer["id_b"]]
    assert answer["score"].is_monotonic_decreasing
    expected = reference(database, f"similarity(t, 'id', v, '{pairs[-1, 0]}')")
    assert answer["score"].iloc[-1] == pytest.approx(expected[str(pairs[-1, 1])], abs=1e-5)
    assert list(model.duplicates(where="false").columns) == list(answer.columns)


def test_duplicates_that_must_agree_in_some_columns(model):
    every = model.duplicates(0.5)
    agree = every[(every["amount_a"] == every["amount_b"]) & (every["extra_a"] == every["extra_b"])]
    answer = model.duplicates(0.5, same=["amount", "extra"], max_pairs=len(agree))
    assert 0 < len(answer) < len(every)
    assert (
        answer[["id_a", "id_b"]].to_numpy().tolist() == agree[["id_a", "id_b"]].to_numpy().tolist()
    )


def test_segments_are_described_by_what_they_have_in_excess(model):
    answer = model.segments(2, column=VENDOR)
    found = answer[["segment", "kind", "description"]].drop_duplicates()
    assert sorted(found["segment"]) == [1, 2]
    for _, kind, description in found.itertuples(index=False):
        assert f"kind: {kind} (100% vs 50%)" in description


def test_rows(model):
    assert list(model.rows([9, 3])["id"]) == [9, 3]
    assert sorted(model.rows("v1", column=VENDOR)["id"]) == list(range(1, 301, 20))


@pytest.mark.parametrize(
    ("ask", "phrase"),
    [
        (lambda m: m.most_similar("FUEL", column="kind"), "Did you mean 'fuel'"),
        (lambda m: m.most_similar(1, column="Kinds"), "Did you mean kind"),
        (lambda m: m.most_similar(float("nan")), "missing value"),
        (lambda m: m.most_similar([1, 2]), "cluster()"),
        (lambda m: m.most_similar("one"), "invalid input syntax"),
        (lambda m: m.explain("one"), "name the column"),
        (lambda m: m.most_similar(1, "kind"), "k cannot be"),
        (lambda m: m.most_similar(1, where="nope = 1"), "does not exist"),
        (lambda m: m.most_similar(1, params=[1]), "params needs one"),
        (lambda m: m.cluster([]), "at least one"),
        (lambda m: m.explain(1, 999), "knows no '999'"),
        (lambda m: m.duplicates(95), "from -1 to 1"),
        (lambda m: m.duplicates(0, max_pairs=999), "More than 999 pairs"),
        (lambda m: m.duplicates(same="sum"), "no column 'sum'"),
        (lambda m: m.segments(3, column="kind"), "cannot form 3 segments"),
    ],
)
def test_bad_input(model, ask, phrase):
    with pytest.raises(sqldi.SqldiError) as refusal:
        ask(model)
    assert phrase in str(refusal.value)


def test_a_shared_model_answers_without_the_rows(edition_server, address, database, model):
    with connect(as_superuser(edition_server, address)) as admin:
        admin.execute("CREATE ROLE explorer LOGIN")
    with sqldi.connect(as_role(address, "explorer"), quiet=True) as guest:
        with pytest.raises(sqldi.QueryError) as refusal:
            guest.model(TABLE)
        assert refusal.value.sqlstate == "42501"
        database.sql("SELECT sqldi.share(%s, 'explorer')", [TABLE])
        answer = guest.model(TABLE).outliers(3)
        assert list(answer.columns) == ["id", "score", "rows"]
        assert list(answer["score"]) == pytest.approx(list(model.outliers(3)["score"]), abs=1e-5)
        with pytest.raises(sqldi.QueryError, match="permission denied"):
            guest.model(TABLE).outliers(where="urgent")


def test_deleted_values_are_left_out_and_new_ones_need_a_refresh(database, model):
    database.sql(f"CREATE TABLE changing AS SELECT id, kind, amount FROM {TABLE}")
    changing = database.train("changing", dimensions=8, epochs=0, threads=1)
    gone = changing.most_similar(1, 3)["id"]
    database.sql("DELETE FROM changing WHERE id = ANY (%s)", [gone])
    database.sql("INSERT INTO changing VALUES (999, 'fuel', 51), (2, 'fuel', 52)")
    assert len(set(changing.most_similar(1, 3)["id"]) - set(gone)) == 3
    assert len(changing.embeddings()) == 297
    assert changing.embeddings().set_index("id").loc[2, "rows"] == 2
    with pytest.raises(sqldi.InputError, match="refresh"):
        changing.most_similar(999)
    assert changing.refresh().version == 2
    assert changing.most_similar(999, 1)["kind"][0] == "fuel"


def test_the_native_edition_ranks_by_the_ranked_scan(database, model, edition, monkeypatch):
    plans, query = [], Deployed.query

    def explaining(self, statement, *params):
        text = statement if isinstance(statement, str) else statement.as_string(self.connection)
        if "NULLS LAST" in text:
            self.connection.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off")
            plans.append(str(query(self, f"EXPLAIN {text}", *params)))
        return query(self, statement, *params)

    monkeypatch.setattr(Deployed, "query", explaining)
    model.most_similar(1, 2, where="urgent")
    model.cluster([1, 2], 2)
    model.analogy(1, 2, 3, 2)
    model.outliers(2)
    assert ["Ranked Scan" in plan for plan in plans] == [edition == "native"] * 4
