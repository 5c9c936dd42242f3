"""Reasons and facts in words, on a table whose shares are known, in both editions."""

import csv
import json

import openpyxl
import pytest
from pyarrow import parquet

import sqldi
from support.cli import assert_refused, run_cli
from support.editions import as_role, as_superuser, connect, edition_database

# A quarter of the customers leave. Of those 60% are seniors, and of the others 20%.
CREATE = """
CREATE TABLE customers AS
SELECT 'c' || i AS customer_id, CASE WHEN leaves THEN 'Yes' ELSE 'No' END AS churn,
       CASE WHEN i / 4 % 5 < CASE WHEN leaves THEN 3 ELSE 1 END
            THEN 'senior' ELSE 'adult' END AS age,
       CASE WHEN leaves THEN 'monthly' ELSE 'yearly' END AS contract,
       CASE WHEN i = 7 THEN 9500000 ELSE 20 + i % 97 END AS monthly_charges,
       CASE WHEN i % 50 = 7 THEN '=1+1' ELSE 'shop ' || i % 3 END AS shop,
       i % 8 AS agent_id, i % 3 + 100 AS region_id, 'item ' || i % 199 AS item
FROM generate_series(0, 399) AS i, CAST(i % 4 = 0 AS boolean) AS leaves
"""


@pytest.fixture(scope="module")
def address(edition_server, edition):
    with edition_database(edition_server, edition) as created:
        yield created


@pytest.fixture(scope="module")
def model(address):
    with sqldi.connect(address, quiet=True) as database:
        database.sql(CREATE)
        options = {"dimensions": 32, "epochs": 0, "threads": 1, "ignore": ["Item"]}
        yield database.train("customers", key="CUSTOMERID", weights={"SHOP": 2}, **options)


def facts_of(parts):
    return dict(zip(parts["source_column"], parts["fact"], strict=True))


def test_a_row_is_compared_with_a_group_and_the_rest(model):
    parts = model.explain("c0", "Yes", among="Churn")
    assert facts_of(parts)["age"] == "senior: 60% of churn = Yes, 20% of the rest"
    assert facts_of(parts)["contract"] == "monthly: 100% of churn = Yes, 0% of the rest"
    bars = model.plot_explanation("c0", "Yes", among="churn").axes[0].get_yticklabels()
    assert [bar.get_text() for bar in bars] == list(parts["source_column"][:-1])


def test_two_groups_are_compared_with_the_strongest_first(model):
    parts = model.explain("Yes", "No", column="churn")
    assert parts["contribution"][:-1].abs().is_monotonic_decreasing
    assert set(parts["source_column"][:2]) == {"churn", "contract"}
    assert facts_of(parts)["age"] == "senior: 60% of churn = Yes, 20% of churn = No"
    bars = model.plot_explanation("Yes", "No", column="churn").axes[0].get_yticklabels()
    assert bars[0].get_text() == "contract"


def test_reasons_are_true_of_their_rows(model):
    (own,) = model.rows("c1").to_dict("records")
    answer = model.most_similar("c1", 30, reasons=True)
    assert list(answer.columns[:4]) == ["customer_id", "score", "reason", "rows"]
    for row in answer.to_dict("records"):
        for clause in row["reason"].split("; "):
            name = clause.split()[1]
            same = f"same {name} ({own[name]})"
            assert clause == (
                same if row[name] == own[name] else f"similar {name} ({own[name]} and {row[name]})"
            )
    assert "reason" not in model.most_similar("c1")


def test_an_outlier_says_what_sets_it_apart(model):
    worst = model.outliers(1, reasons=True).iloc[0]
    assert worst["customer_id"] == "c7"
    assert "monthly_charges is 9500000 (among the highest 0.2%)" in worst["reason"]
    assert "shop is =1+1 (2% of rows)" in worst["reason"]


def test_every_question_has_reasons(model):
    for answer in (
        model.cluster(["c0", "c4"], 3, reasons=True),
        model.analogy("No", "c1", "Yes", 3, column="churn", among="customer_id", reasons=True),
        model.most_similar({"Contract": "monthly", "CHURN": "Yes"}, 3, reasons=True),
        model.most_similar("Yes", 1, column="churn", among="age", reasons=True),
    ):
        assert answer["reason"].str.contains("monthly|Yes").all()
    buckets = model.outliers(2, column="MonthlyCharges", reasons=True)
    assert buckets["reason"].str.contains("of").all()
    segments = model.segments(2, column="agent_id", reasons=True)
    assert "contract is monthly for 100% of the segment (25% of all)" in segments["reason"].iloc[-1]
    assert model.outliers(where="false", reasons=True).empty


def test_an_entity_shows_no_identifier_but_its_own(model):
    answer = model.most_similar("shop 0", column="shop").set_index("shop").loc["shop 1"]
    assert answer["region_id"] == 101
    assert answer[["customer_id", "agent_id", "item"]].isna().all()
    assert answer["churn"] == "No"


def test_a_condition_may_use_headers(model):
    where = """customers.MonthlyCharges > 100 AND "CHURN" = 'Yes' AND shop <> 'AgentID' """
    answer = model.outliers(500, where=where)
    assert len(answer) == sum(20 + i % 97 > 100 for i in range(0, 400, 4))


def test_the_commands_hand_over_the_same_answers(model, address, tmp_path):
    def ask(*arguments):
        result = run_cli(*arguments, "--dsn", address)
        assert result.returncode == 0, result.stderr
        return result.stdout

    near = json.loads(
        ask("similar", "customers", "c1", "--where", "churn = 'Yes'", "-k", 3, "--json")
    )
    expected = model.most_similar("c1", 3, where="churn = 'Yes'", reasons=True)
    assert near == expected.to_dict("records")

    shown = ask("outliers", "customers", "--out", tmp_path / "odd.xlsx").splitlines()
    assert "c7  " in shown[0]
    assert "among the highest" in shown[0]
    assert "shop: =1+1" in shown[1]
    sheet = openpyxl.load_workbook(tmp_path / "odd.xlsx").active
    worst = dict(zip((cell.value for cell in sheet[1]), sheet[2], strict=True))
    assert (worst["shop"].value, worst["shop"].data_type) == ("=1+1", "s")
    assert worst["monthly_charges"].value == 9500000

    assert "Segment 2: " in ask("segments", "customers", "-k", 2, "--out", tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(encoding="utf-8-sig") as file:
        lines = list(csv.DictReader(file))
    assert len(lines) == 400
    assert all(line["reason"] and float(line["score"]) for line in lines)
    assert "'=1+1" in {line["shop"] for line in lines}

    ask("similar", "customers", "shop 1", "--column", "SHOP", "--out", tmp_path / "shops.parquet")
    assert parquet.read_table(tmp_path / "shops.parquet").num_rows == 3
    assert_refused(run_cli("similar", "customers", "C1", "--dsn", address), "Did you mean 'c1'")
    assert_refused(run_cli("outliers", "customers", "--out", "odd.pdf"), ".xlsx")


def test_a_shared_model_gives_no_reasons(edition_server, address, model):
    with connect(as_superuser(edition_server, address)) as admin:
        admin.execute("CREATE ROLE manager LOGIN; SELECT sqldi.share('customers', 'manager')")
    result = run_cli("outliers", "customers", "--json", "--dsn", as_role(address, "manager"))
    assert list(json.loads(result.stdout)[0]) == ["customer_id", "score", "rows"]
    assert "there are no reasons" in result.stderr
