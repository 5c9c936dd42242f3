"""Blank cells are no evidence that two rows are alike."""

import pytest

import sqldi
from support.editions import edition_database

CREATE = r"""
CREATE TABLE payments AS
SELECT CASE i WHEN 1 THEN '' ELSE 'p' || i END AS id, 'v' || i % 20 AS vendor,
       (i % 30)::numeric AS amount, date '2020-01-01' + i % 4 AS trans_date,
       (ARRAY['', ' ', E' \t\r\n', ' a', 'b'])[i % 5 + 1] AS desk, 's' || i % 7 AS site,
       'k' || i % 11 AS kind, 'paid in month' || i % 3 AS note,
       ARRAY['t' || i % 2, '', '  '] AS tags
FROM generate_series(1, 120) AS i;
INSERT INTO payments (id, vendor, desk, site, kind, note, tags)
SELECT 'empty' || i, 'v1', '', ' ', '', '', '{""}' FROM generate_series(1, 3) AS i;
INSERT INTO payments (id, vendor, amount, trans_date)
SELECT 'bare' || i, 'v1', 1, '2020-01-02' FROM generate_series(1, 2) AS i;
INSERT INTO payments
SELECT 'copy', vendor, amount, trans_date, desk, site, kind, note, tags
FROM payments WHERE id = 'p4'
"""
KINDS = {"key": "id", "text": "note", "set": ["tags"], "numeric": ["amount", "trans_date"]}


@pytest.fixture(scope="module")
def database(edition_server, edition):
    with (
        edition_database(edition_server, edition) as address,
        sqldi.connect(address, quiet=True) as opened,
    ):
        opened.sql(CREATE)
        yield opened


@pytest.fixture(scope="module")
def model(database):
    return database.train("payments", **KINDS, dimensions=16, epochs=0, threads=1)


def values_of(database, column):
    return set(database.sql(f"SELECT value FROM sqldi.embeddings('payments', '{column}')")["value"])


def pairs_of(answer):
    return {frozenset(pair) for pair in zip(answer["id_a"], answer["id_b"], strict=True)}


def scores_by_desk(database, edition):
    """Score one row with a NULL desk, then with blank ones, in each way that the edition has."""
    calls = ["sqldi.commonality('payments', to_jsonb(t))"]
    calls += ["ai_commonality(t)"] if edition == "native" else []
    query = """SELECT {} AS score FROM payments AS p, jsonb_populate_record(
                   p, jsonb_build_object('id', 'new', 'desk', {}::text, 'tags', {}::text[])) AS t
               WHERE p.id = 'p4'"""
    cells = [("NULL", "'{t0}'"), ("''", "'{t0,\"\"}'"), (r"E'\t   '", "'{t0,\"    \"}'")]
    return [[database.sql(query.format(c, *cell))["score"][0] for cell in cells] for c in calls]


def test_blank_strings_are_missing_except_in_a_key(database, model, edition):
    assert values_of(database, "desk") == {" a", "b"}
    assert values_of(database, "tags") == {"t0", "t1"}
    assert "" in values_of(database, "id")
    for missing, *blank in scores_by_desk(database, edition):
        assert blank == pytest.approx([missing, missing], abs=1e-6)


def test_nearly_empty_rows_are_not_duplicates(model):
    assert pairs_of(model.duplicates(0.9999)) == {frozenset(["p4", "copy"])}


def test_the_lowest_score_finds_all_that_a_group_by_does(database, model):
    grouped = database.sql("""SELECT a.id AS id_a, b.id AS id_b FROM payments a
                              JOIN payments b USING (vendor, amount, trans_date)
                              WHERE a.id < b.id""")
    found = model.duplicates(-1, same=["vendor", "amount", "trans_date"])
    assert pairs_of(found.dropna(subset="amount_a")) == pairs_of(grouped)
    assert frozenset(["bare1", "bare2"]) in pairs_of(grouped)
