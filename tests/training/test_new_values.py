"""Values that come and go between refreshes, weights, and what makes a label unusual."""

import numpy as np
import pytest

from sqldi.engines.erasing import erase
from sqldi.engines.run import refresh
from sqldi.errors import InputError
from sqldi.pg.relation import find_relation
from sqldi.store.exporting import export_model
from sqldi.store.importing import import_model
from sqldi.store.model_file import open_model_file
from support.cli import assert_refused
from support.models import column_of, create_orders, refusal_of, train_quickly, value_of

SCORES = "SELECT sqldi.similarity('orders', 'id', id, 'c1') FROM orders ORDER BY id"
LEAVE = """CREATE TABLE away AS SELECT * FROM orders WHERE vendor IN ('v3', 'v14');
           DELETE FROM orders USING away WHERE orders.id = away.id"""
DORMANT = """SELECT oid::regclass::text FROM pg_class
             WHERE relname ~ '_dormant(_view)?$' AND relkind IN ('r', 'v')"""


def test_a_value_that_comes_back_keeps_its_meaning(people, tmp_path):
    db, dsn = people.owner, people.owner.info.dsn
    create_orders(db, dsn)
    before = column_of(db, SCORES)
    db.execute(LEAVE)
    for _ in range(3):
        refresh(dsn, "orders")
    export_model(db, find_relation(db, "orders"), tmp_path / "model")
    import_model(db, find_relation(db, "orders"), tmp_path / "model")
    for vendor in ("v3", "v14"):
        db.execute("INSERT INTO orders SELECT * FROM away WHERE vendor = %s", [vendor])
        assert refresh(dsn, "orders").unlearned_tokens == 0
    assert column_of(db, SCORES) == pytest.approx(before, abs=1e-5)


def test_what_is_kept_of_it_is_the_owners_and_can_be_erased(people, tmp_path):
    db, dsn = people.owner, people.owner.info.dsn
    create_orders(db, dsn)
    db.execute(f"{LEAVE}; GRANT SELECT ON orders TO PUBLIC")
    refresh(dsn, "orders")
    for stored in column_of(db, DORMANT):
        assert value_of(db, f"SELECT count(*) FROM {stored}") == 2
        assert refusal_of(people.reader, f"TABLE {stored}").sqlstate == "42501"
    for role, parts in ((db, {"vectors", "dormant"}), (people.reader, {"vectors"})):
        export_model(role, find_relation(role, "orders"), tmp_path / "model")
        with open_model_file(tmp_path / "model") as file:
            assert set(file.parts) == parts
    erase(dsn, "orders")
    assert column_of(db, DORMANT) == []


def test_rows_of_new_values_are_the_oddest_and_not_alike(db, dsn):
    create_orders(db, dsn)
    db.execute("""INSERT INTO orders VALUES ('x', 'x1', 'x2', 'x3', 901, 52),
                  ('y', 'y1', 'y2', 'y3', 902, 52), ('twin', 'y1', 'y2', 'y3', 902, 53)""")
    refresh(dsn, "orders")
    oddest = column_of(db, "SELECT id FROM orders ORDER BY ai_commonality(id) LIMIT 3")
    assert set(oddest) == {"x", "y", "twin"}
    assert value_of(db, "SELECT sqldi.similarity('orders', 'id', 'x', 'y')") < 0.4
    assert value_of(db, "SELECT sqldi.similarity('orders', 'id', 'twin', 'y')") > 0.9


def test_a_label_with_one_odd_row_is_unusual(db, dsn):
    db.execute("""
        CREATE TABLE goods AS
        SELECT 'b' || i % 60 AS basket, 'k' || k AS kind, 's' || k AS shelf, 'm' || k AS maker
        FROM generate_series(0, 1199) AS i,
             LATERAL (SELECT (i % 60 + (i = 67)::int) % 3) AS chosen (k)""")
    train_quickly(dsn, "goods")
    ranked = "SELECT basket FROM goods ORDER BY ai_commonality(basket) LIMIT 1"
    assert value_of(db, ranked) == "b7"


def test_a_weight_scales_its_columns_share_and_lasts(db, dsn, run_cli):
    def shares():
        query = """SELECT c.column_name, sum(v.rows * vector_norm(working) ^ 2)
                   FROM sqldi.columns c JOIN {} v USING (column_id)
                   WHERE deployed AND kind <> 'key' GROUP BY 1 ORDER BY 1"""
        table = value_of(db, "SELECT vector_table::text FROM sqldi.models WHERE deployed")
        return np.array([share for _, share in db.execute(query.format(table))])

    create_orders(db, dsn)
    plain = shares()
    assert run_cli("train", "orders", "--weight", "broker=4,code=0", "--dsn", dsn).returncode == 0
    np.testing.assert_allclose(shares(), plain * [1, 4, 0, 1, 1], rtol=0.05)

    db.execute("""ALTER TABLE orders RENAME broker TO bidder;
                  INSERT INTO orders VALUES ('x', 'v1', 'v2', 'fuel', 901, 52),
                                            ('y', 'v1', 'v2', 'fuel', NULL, 52)""")
    refresh(dsn, "orders")
    assert value_of(db, "SELECT sqldi.similarity('orders', 'id', 'x', 'y')") == pytest.approx(1)
    weights = "SELECT options -> 'weights' FROM sqldi.models WHERE deployed"
    assert value_of(db, weights) == {"bidder": 4, "code": 0}
    assert run_cli("train", "orders", "--ignore", "code", "--dsn", dsn).returncode == 0
    assert value_of(db, weights) == {"bidder": 4}
    assert_refused(run_cli("train", "orders", "--weight", "kind", "--dsn", dsn), "--weight age=4")


def test_settings_that_cannot_apply_are_refused(db, dsn):
    create_orders(db, dsn)
    columns = ("vendor", "broker", "kind", "code", "amount")
    for options, phrase in [
        ({"weights": {"id": 2}}, "is the key"),
        ({"weights": {"vendr": 2}}, "no column"),
        ({"weights": {"kind": -1}}, "cannot be"),
        ({"weights": {"kind": float("nan")}}, "cannot be"),
        ({"weights": dict.fromkeys(columns, 0), "ignore": ["note"]}, "Every column"),
        ({"buckets": {"kind": 5}}, "not numeric"),
        ({"buckets": {"amount": 2.5}}, "cannot be"),
    ]:
        with pytest.raises(InputError, match=phrase):
            train_quickly(dsn, "orders", key="id", **options)
    for argument in (
        'weights => \'{"kind": "a"}\'',
        "buckets => '{\"amount\": 2.5}'",
        "weights => '[]'",
    ):
        assert (
            refusal_of(db, f"SELECT sqldi.enable_ai_query('orders', {argument})").sqlstate
            == "22023"
        )
    assert value_of(db, "SELECT sqldi.enable_ai_query('orders', weights => '{\"kind\": 0.5}')")
