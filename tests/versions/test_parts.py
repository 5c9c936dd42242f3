"""A part that is only listed in sqldi._parts shares the whole life of its version."""

import pytest
from psycopg import sql

from sqldi.options import TrainOptions
from sqldi.pg.relation import find_relation
from sqldi.store.catalog import staged_model
from sqldi.store.exporting import export_model
from sqldi.store.importing import import_model
from sqldi.store.parts import VECTORS
from support.editions import as_role, as_superuser, connect
from support.models import column_of, refusal_of, train_quickly, value_of

PAIRS = [(1, "a", 3), (2, "b", 4)]
ADD_PART = """
CREATE OR REPLACE VIEW sqldi._parts AS {} UNION ALL
VALUES ('pairs', '_pairs', 'column_id smallint NOT NULL, token text, rows bigint',
        '{{column_id, token, rows}}'::name[], 'column_id', 'rows', false)
"""
ADD_COLUMN = """
INSERT INTO sqldi._owned_columns (
    object, model_id, column_id, column_name, kind, column_type, tokens, rows)
VALUES ('t', %s, 1, 'x', 'categorical', 'text', 0, 0)
"""


@pytest.fixture
def admin(edition_server, edition_dsn):
    with connect(as_superuser(edition_server, edition_dsn)) as connection:
        yield connection


@pytest.fixture
def db(edition_db, admin):
    """The table `t` has a deployed version with the part `pairs`."""
    listed = value_of(admin, "SELECT pg_get_viewdef('sqldi._parts')").rstrip(";")
    admin.execute(ADD_PART.format(listed))
    edition_db.execute("CREATE TABLE t AS SELECT 'a' AS x")
    relation = find_relation(edition_db, "t")
    with staged_model(edition_db, relation, TrainOptions(), [VECTORS, "pairs"]) as model:
        edition_db.execute(ADD_COLUMN, [model.model_id])
        fill = sql.SQL("INSERT INTO {} VALUES (%s, %s, %s)").format(model.parts["pairs"].name)
        edition_db.cursor().executemany(fill, PAIRS)
        model.publish(1, None, {}, None, deploy=True)
    return edition_db


def read_pairs(db):
    deployed = value_of(db, "SELECT model_id FROM sqldi.models WHERE deployed")
    stored = "SELECT sqldi._view_of(part_table) FROM sqldi._part_tables(%s) WHERE part = 'pairs'"
    return f"SELECT * FROM {value_of(db, stored, [deployed])} ORDER BY 1"


def stored_tables(db):
    return column_of(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'sqldi_models'")


def test_it_is_guarded_as_the_model_is(db, admin, edition_dsn, edition):
    reader = f"reader_of_parts_{edition}"
    admin.execute(f"CREATE ROLE {reader} LOGIN")
    with connect(as_role(edition_dsn, reader)) as other:
        assert refusal_of(other, read_pairs(db)).sqlstate == "42501"
        db.execute(f"GRANT SELECT ON t TO {reader}")
        assert other.execute(read_pairs(db)).fetchall() == PAIRS


def test_it_is_exported_and_imported(db, tmp_path):
    relation, before = find_relation(db, "t"), read_pairs(db)
    export_model(db, relation, tmp_path / "model")
    assert import_model(db, relation, tmp_path / "model") == 2
    assert read_pairs(db) != before
    assert db.execute(read_pairs(db)).fetchall() == PAIRS


def test_it_counts_in_the_size_and_is_pruned(db, edition_dsn):
    sizes = "SELECT sum(pg_total_relation_size('sqldi_models.' || t)) FROM unnest(%s::text[]) t"
    size = value_of(db, "SELECT size_bytes FROM sqldi.models")
    assert size == value_of(db, sizes, [stored_tables(db)])
    train_quickly(edition_dsn, "t")
    assert sum(name.endswith("_pairs") for name in stored_tables(db)) == 1
    train_quickly(edition_dsn, "t")
    assert sum(name.endswith("_pairs") for name in stored_tables(db)) == 0


def test_it_follows_its_table_to_a_new_owner_and_to_the_grave(db, admin, edition):
    heir = f"heir_of_parts_{edition}"
    admin.execute(f"CREATE ROLE {heir}; ALTER TABLE t OWNER TO {heir}; SELECT sqldi.follow_ddl()")
    owners = "SELECT tableowner FROM pg_tables WHERE schemaname = 'sqldi_models'"
    assert column_of(admin, owners) == [heir, heir]
    admin.execute("DROP TABLE t; SELECT sqldi.follow_ddl()")
    assert stored_tables(admin) == []
