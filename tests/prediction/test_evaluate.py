"""`sqldi evaluate`: a version's figures, and the counts behind its predictions."""

import json
import re
from dataclasses import asdict

import pytest

from sqldi.api.evaluation import evaluate
from sqldi.api.session import Session
from sqldi.errors import SqldiError
from support.cli import assert_refused, run_cli
from support.editions import as_role, connect, edition_database
from support.models import train_quickly

CUSTOMERS = r"""
SELECT setseed(0.25);
CREATE TYPE plan AS ENUM ('monthly', 'yearly');
CREATE TABLE customers AS
SELECT i AS id, plan, 'n' || (random() * 3)::int AS noise, fee, fee * 12 AS yearly_fee,
       date '2024-01-01' + months * 30 AS since,
       CASE WHEN random() < CASE plan WHEN 'monthly' THEN 0.5 ELSE 0.05 END + months / 80.0
            THEN E'gone\x1b[2J' ELSE 'stays' END AS churn
FROM (SELECT i, (enum_range(NULL::plan))[i % 2 + 1] AS plan, (random() * 20)::int AS months,
             (20 + 30 * (i % 2) + random() * 40)::numeric(5, 2) AS fee
      FROM generate_series(1, 1200) AS i) AS drawn
"""


@pytest.fixture(scope="module")
def customers(edition_server, edition):
    with edition_database(edition_server, edition) as dsn, connect(dsn) as db:
        db.execute(CUSTOMERS)
        train_quickly(dsn, "customers", key="id", predict=["churn", "fee"])
        yield dsn


def test_figures_stand_beside_their_baselines_and_a_giveaway_is_named(customers):
    shown = run_cli("evaluate", "customers", "--dsn", customers).stdout
    assert r"Predicting churn = gone\x1b[2J, on 1,200 rows" in shown
    assert "\x1b" not in shown
    for phrase in ("AUC", "R²", "lift in the top tenth", "Calibration", "hidden cells"):
        assert phrase in shown
    assert shown.count("Warning") == 1
    assert "fee is given away by yearly_fee" in shown

    report = json.loads(run_cli("evaluate", "customers", "--json", "--dsn", customers).stdout)
    assert report == asdict(evaluate(Session(customers), "customers"))
    _, churn = report["predictions"]
    figures = {each["measure"]: each for each in churn["figures"]}
    assert 0.7 < figures["AUC"]["score"] < 0.85
    with connect(customers) as db:
        (stay,) = db.execute("SELECT avg((churn = 'stays')::int)::float8 FROM customers").fetchone()
    assert figures["accuracy"]["baseline"] == pytest.approx(stay)


def test_each_fact_can_be_checked_against_the_table(customers):
    def condition(column, said):
        if bounds := re.fullmatch(r"(?:from )?(?:(\S+) (?:to |or more))?(?:under (\S+))?", said):
            low, high = bounds[1] or "-infinity", bounds[2] or "infinity"
            return f"{column} >= '{low}' AND {column} < '{high}'"
        if said.startswith("on a "):
            return f"to_char({column}, 'FMDay') = '{said.removeprefix('on a ')}'"
        return f"{column} = '{said}'"

    fee, churn = evaluate(Session(customers), "customers").predictions
    assert churn.separators[0].source_column == "plan"
    assert "since" in [each.source_column for each in churn.separators]
    assert "of the 600 rows with plan monthly say gone" in churn.separators[0].fact
    with connect(customers) as db:
        for target, each in ((t, each) for t in (fee, churn) for each in t.separators):
            held = condition(each.source_column, each.source_value)
            says = condition(target.column, each.value)
            counted = db.execute(f"""
                SELECT count(*) FILTER (WHERE {held}), count(*) FILTER (WHERE {held} AND {says}),
                       avg(({says})::int)::float8 FROM customers""").fetchone()
            assert counted == pytest.approx((each.rows, each.agreeing_rows, each.overall_share))


def test_two_versions_are_judged_on_the_same_cells_and_noise_is_not_recovered(db, dsn):
    db.execute("""SELECT setseed(0.5); CREATE TABLE t AS
                  SELECT 'a' || i % 12 AS a, 'b' || i % 12 AS b, 'n' || (random() > 0.5) AS noise,
                         'u' || i AS single FROM generate_series(1, 2500) AS i""")
    train_quickly(dsn, "t", categorical=["single"])
    train_quickly(dsn, "t", ignore=["b", "single"], deploy=False)
    whole, poorer = (evaluate(Session(dsn), "t", version) for version in (None, 2))
    assert (whole.version, whole.deployed, poorer.deployed) == (1, True, False)
    assert whole.embeddings.baseline == poorer.embeddings.baseline
    assert whole.embeddings.accuracy > poorer.embeddings.accuracy + 0.2
    a, _, noise = whole.embeddings.columns
    assert (a.cells, a.accuracy) == (2000, 1)
    assert noise.accuracy < 0.55
    assert "predicts no column" in whole.notices[0]
    assert_refused(run_cli("evaluate", "t", "--version", 3, "--dsn", dsn), "versions are 1, 2")


def test_a_reader_sees_only_what_they_may(people, edition_dsn):
    people.owner.execute(
        "CREATE TABLE t AS SELECT i % 3 = 0 AS a, 'b' || i % 6 AS b "
        "FROM generate_series(1, 90) AS i"
    )
    for deploy in (True, False):
        train_quickly(as_role(edition_dsn, people.owner.info.user), "t", predict="a", deploy=deploy)
    role = people.reader.info.user
    reader = Session(as_role(edition_dsn, role))
    with pytest.raises(SqldiError, match="permission denied"):
        evaluate(reader, "t")

    people.owner.execute("SELECT sqldi.share('t', %s)", [role])
    shared = evaluate(reader, "t")
    assert shared.predictions[0].figures[0].score == 1
    assert shared.embeddings is None
    assert "permission denied for table t" in shared.notices[0]

    people.owner.execute(f"GRANT SELECT ON t TO {role}")
    assert evaluate(reader, "t").embeddings.accuracy > 0.6
    with pytest.raises(SqldiError, match="owner alone"):
        evaluate(reader, "t", 2)


def test_odd_columns_a_view_and_a_changed_table(db, dsn):
    db.execute("""
        CREATE TABLE odd AS
        SELECT i % 2 = 0 AS "100%", 'one' AS same, 7.5 AS fixed, NULL::int AS empty,
               timestamp '2024-01-01' + i * interval '12 hours' AS source,
               i % 4 AS place0, 'w' || i % 2 || ' x' AS note,
               ARRAY['t' || i % 2] AS tags, (i % 2)::real AS "{r}", json '1' AS doc
        FROM generate_series(1, 120) AS i;
        CREATE VIEW seen AS SELECT * FROM odd""")
    for table in ("seen", "odd"):
        train_quickly(dsn, table, predict="all", text=["note"], set=["tags"])
        found = evaluate(Session(dsn), table)
        assert found.embeddings.accuracy > found.embeddings.baseline
    facts = " ".join(each.fact for each in found.predictions[0].separators)
    assert "note holding w" in facts
    assert "source in the hour from" in facts
    assert "fixed has a single value" in run_cli("evaluate", "odd", "--dsn", dsn).stdout

    db.execute('DROP VIEW seen; ALTER TABLE odd DROP note, ALTER "{r}" TYPE float8')
    recovered = {c.column: c.accuracy for c in evaluate(Session(dsn), "odd").embeddings.columns}
    assert recovered["100%"] == recovered["{r}"] == 1
    db.execute("TRUNCATE odd")
    assert "too few rows" in evaluate(Session(dsn), "odd").notices[0]


def test_of_a_large_table_only_some_pages_are_read(db, dsn, monkeypatch):
    db.execute("""CREATE TABLE t (a text, b text) PARTITION BY LIST (a);
                  CREATE TABLE part PARTITION OF t DEFAULT WITH (fillfactor = 10);
                  INSERT INTO t SELECT i % 3, i % 6 FROM generate_series(1, 1500) AS i""")
    train_quickly(dsn, "t")
    monkeypatch.setattr("sqldi.query.recovery._SAMPLE_PAGES", 30)
    first, again = (evaluate(Session(dsn), "t").embeddings for _ in range(2))
    assert first == again
    assert 50 < first.columns[0].cells < 750
