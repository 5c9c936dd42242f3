"""`sqldi audit`, and its like in Python."""

import json

import openpyxl
import pytest

import sqldi
from support.cli import assert_refused, run_cli
from support.editions import as_role
from support.models import ORDERS, ORDERS_KINDS, column_of, create_orders, train_quickly, value_of

PLANTED = r"""
UPDATE orders SET kind = E'=fuel\x1b' WHERE id = 'c1';
UPDATE orders SET amount = amount * 100 WHERE id = 'c12'
"""
OPTIONS = "SELECT options FROM sqldi.models WHERE deployed"


def test_a_table_without_a_model_is_trained_and_its_wrong_cells_come_first(
    edition_db, edition_dsn, tmp_path
):
    edition_db.execute(f"{ORDERS}; {PLANTED}; ALTER TABLE orders DROP note, ADD PRIMARY KEY (id)")
    audit = ("audit", "orders", "--dsn", edition_dsn)
    first = run_cli(*audit, "--out", tmp_path / "cells.xlsx", "--top", 30)
    assert "has no deployed model, so a new version is trained with --predict all" in first.stderr
    assert r'kind of c1 is "=fuel\x1b", expected "fuel"' in first.stdout
    assert "\x1b" not in first.stdout
    header, *rows = openpyxl.load_workbook(tmp_path / "cells.xlsx").active.values
    assert header == ("key", "column_name", "value", "expected", "surprise", "reason")
    assert len(rows) == 30
    assert {row[:2] for row in rows[:2]} == {("c1", "kind"), ("c12", "amount")}

    again = run_cli(*audit, "--json", "-k", 2, "--columns", "kind", "--where", "id LIKE 'c1%' --")
    assert "trained" not in again.stderr
    worst, other = json.loads(again.stdout)
    assert (worst["value"], worst["expected"]) == ("=fuel\x1b", "fuel")
    assert worst["surprise"] > 0.5 > other["surprise"]
    assert other["key"].startswith("c1")


def test_it_trains_only_what_is_lacking_and_with_the_stored_options(db, dsn):
    create_orders(db, dsn, predict=["kind"])
    before = value_of(db, OPTIONS)
    with sqldi.connect(dsn, quiet=True) as database:
        model = database.model("orders")
        assert set(model.audit(5, columns="kind")["column_name"]) == {"kind"}
        assert model.version == 1
        found = model.audit(columns=["amount"], where="vendor = %s", params=["v3"])
        assert set(found["key"]) == set(column_of(db, "SELECT id FROM orders WHERE vendor = 'v3'"))
        assert found["surprise"].is_monotonic_decreasing
        after = value_of(db, OPTIONS)
        assert set(after["predict"]) == {"kind", "amount"}
        for name in ("key", "ignore", "dimensions", "epochs"):
            assert after[name] == before[name]
        assert database.audit("orders", 5000)["column_name"].nunique() == 5
        assert model.audit(0).empty
        assert model.version == 3


def test_a_mistake_is_refused_before_any_training(db, dsn, tmp_path):
    create_orders(db, dsn)
    with sqldi.connect(dsn, quiet=True) as database:
        for options, phrase in [
            ({"columns": "knd"}, "Did you mean kind"),
            ({"columns": "id"}, "is the key"),
            ({"columns": "note"}, "ignored"),
            ({"columns": []}, "No column"),
            ({"where": "knd = 1"}, '"knd" does not exist'),
            ({"k": -1}, "whole number"),
        ]:
            with pytest.raises(sqldi.SqldiError, match=phrase):
                database.audit("orders", **options)
    for name, phrase in [("cells.txt", ".xlsx"), ("absent/cells.csv", "Cannot write")]:
        assert_refused(run_cli("audit", "orders", "--out", tmp_path / name, "--dsn", dsn), phrase)
    assert value_of(db, "SELECT count(*) FROM sqldi.models") == 1


def test_another_role_is_told_what_to_ask_for(people, edition_dsn):
    owner, reader = people.owner.info.user, people.reader.info.user
    people.owner.execute(f"{ORDERS}; GRANT SELECT ON orders TO {reader}")
    audit = ("audit", "orders", "--dsn", as_role(edition_dsn, reader))
    ask = f"Ask its owner, {owner}, for `sqldi train orders` with --predict"
    assert_refused(run_cli(*audit), f"{ask} all")

    train_quickly(as_role(edition_dsn, owner), "orders", **ORDERS_KINDS, predict=["kind"])
    assert_refused(run_cli(*audit, "--columns", "amount"), f"{ask} kind,amount")
    partly = run_cli(*audit, "--json")
    assert "only the others are audited" in partly.stderr
    assert {cell["column_name"] for cell in json.loads(partly.stdout)} == {"kind"}
