"""The tutorial, the recipes and the Python page run as written."""

import re

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import sqldi
from benchmarks.duplicates import measure
from support.databases import fresh_database
from support.pages import code_blocks
from support.servers import REPOSITORY

DOCS = REPOSITORY / "docs"

CUSTOMERS = """
SELECT CASE i WHEN 1 THEN '7590-VHVEG' WHEN 2 THEN '5575-GNVDE' ELSE 'C-' || i END AS "customerID",
       (ARRAY['Month-to-month', 'One year', 'Two year'])[i % 3 + 1] AS "Contract",
       20.5 + i % 3 * 30 + i % 7 AS "MonthlyCharges",
       CASE WHEN i % 3 = 0 AND i % 5 > 0 THEN 'Yes' ELSE 'No' END AS "Churn"
FROM generate_series(1, 200) i
"""
# One supermarket under two names, and a payment to it, the 600th, that is for fuel.
# The 300th is miscoded.
PAYMENTS = """
CREATE TABLE payments AS
SELECT i AS id, date '2016-01-01' + i % 7 AS trans_date,
       (ARRAY['asda home shopping', 'ASDA Home Shopping.', 'shell', 'rail', 'books'])[i % 5 + 1]
           AS vendor,
       (ARRAY[20, 20, 60, 150, 8])[kind] + i % 3 + 0.5 AS amount,
       (ARRAY['Purchases Food', 'Purchases Food', 'Vehicle Fuel', 'Travel', 'Books'])
           [CASE i WHEN 300 THEN 5 ELSE kind END] AS expense_category,
       (ARRAY['Schools', 'Schools', 'Roads', 'Corporate', 'Libraries'])[kind] AS directorate
FROM generate_series(1, 600) i, CAST(CASE i WHEN 600 THEN 3 ELSE i % 5 + 1 END AS integer) AS kind
"""


@pytest.fixture(scope="module")
def address(server):
    with fresh_database(server) as dsn:
        yield dsn


@pytest.fixture(scope="module")
def database(address):
    with sqldi.connect(address, quiet=True) as opened:
        opened.load(opened.sql(CUSTOMERS), "customers")
        opened.sql(PAYMENTS)
        for table, column in (("customers", "churn"), ("payments", "expense_category")):
            opened.train(table, predict=column, dimensions=16, threads=1)
        opened.match("payments", into="vendors", column="vendor")
        yield opened


def test_the_recipes(database):
    # tests/manual/test_flagging.py runs the trigger.
    blocks = [block for block in code_blocks(DOCS / "recipes.md", "sql") if "TRIGGER" not in block]
    statements = "".join(blocks).split(";\n")[:-1]
    answers = [database.sql(statement) for statement in statements]
    assert not [s for s, answer in zip(statements, answers, strict=True) if answer.empty]
    alike, _, at_risk, _, miscoded, spellings, offers, _, _, unlike_its_vendor, analogy = answers
    assert set(alike["contract"]) == {"One year"}
    assert set(at_risk["contract"]) == {"Month-to-month"}
    assert list(miscoded.iloc[0, :3]) == ["300", "Books", "Purchases Food"]
    assert set(spellings["spellings"][0]) == {"asda home shopping", "ASDA Home Shopping."}
    assert set(offers["item"]) == {"ASDA Home Shopping.", "rail", "books"}
    assert unlike_its_vendor["id"][0] == 600
    assert analogy["vendor"][0] == "shell"


def test_the_python_page(address, database, tmp_path, monkeypatch):
    database.sql(CUSTOMERS).to_csv(tmp_path / "telco_churn.csv.gz", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SQLDI_DSN", address)
    names = {}
    exec("".join(code_blocks(DOCS / "python.md", "python")), names)
    names["db"].close()
    assert isinstance(names["near"], pd.DataFrame)
    assert set(names["near"]["churn"]) == {"Yes"}
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_the_benchmark_finds_what_plain_faiss_finds(database):
    (row,) = measure(database.model("customers"), [0.999]).rows
    assert row["pairs"] == row["pairs by plain faiss"] > 0


def test_the_tutorial(address, tmp_path, monkeypatch):
    notebook = nbformat.read(DOCS / "tutorial.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    monkeypatch.setenv("SQLDI_DSN", address)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    updates = []

    class Client(NotebookClient):
        def process_message(self, msg, cell, cell_index):
            if msg["msg_type"] == "update_display_data":
                updates.append(msg["content"]["data"]["text/plain"])
            return super().process_message(msg, cell, cell_index)

    Client(notebook, timeout=600).execute()

    def result_of(call):
        (cell,) = (cell for cell in code if call in cell.source)
        return cell.outputs[-1].data

    assert "LAX" in result_of('most_similar("SFO"')["text/plain"]
    assert re.search(r"(?m)^0 +AA ", result_of("analogy(")["text/plain"])
    assert re.search(r"(?m)^0 +DL ", result_of("model.predict(")["text/plain"])
    assert "N14228" in result_of("model.audit(")["text/plain"]
    assert re.search("DELTA AIR LINES +Delta Air Lines", result_of("db.match(")["text/plain"])
    assert "is deployed" in result_of("db.train(")["text/html"]
    assert any(update.startswith("Refining by skip-gram: ") for update in updates)
    assert all("image/png" in cell.outputs[-1].data for cell in code if ".plot" in cell.source)
    assert not [
        output for cell in code for output in cell.outputs if output.output_type == "stream"
    ]
