"""Rights, changes and copies cover the related tables, in both editions."""

import psycopg
import pytest
from psycopg import errors

from sqldi.engines.erasing import erase
from sqldi.engines.run import refresh
from sqldi.errors import SqldiError
from sqldi.pg.relation import find_relation
from sqldi.store.exporting import export_model
from sqldi.store.importing import import_model
from support.dumps import dump_of, restored
from support.editions import as_role
from support.models import value_of
from support.related import (
    CATEGORY,
    SHOP,
    TABLES,
    assert_tastes_found,
    explained,
    follow,
    health,
    neighbors,
    trained_columns,
)

SCORE = "SELECT sqldi.similarity('customer', 'customer_id', '1', '5')"
DENIED = (errors.InsufficientPrivilege, SqldiError)


@pytest.fixture
def owner_dsn(people, edition_dsn):
    people.owner.execute(SHOP)
    return as_role(edition_dsn, people.owner.info.user)


def assert_hidden(reader, match):
    with pytest.raises(errors.InsufficientPrivilege, match=match):
        reader.execute(SCORE)
    with pytest.raises(errors.InsufficientPrivilege):
        reader.execute("SELECT * FROM sqldi.recommend_for('customer', 'product_id', '{1}')")
    for view in ("columns", "buckets"):
        assert value_of(reader, f"SELECT count(*) FROM sqldi.{view}") == 0


def test_using_the_model_takes_select_on_all_that_it_learned_from(people, owner_dsn):
    owner, reader, name = people.owner, people.reader, people.reader.info.user
    follow(owner_dsn)
    vectors = value_of(owner, "SELECT sqldi._view_of(vector_table)::text FROM sqldi.models")
    owner.execute(f"GRANT SELECT ON customer, orders, line, product TO {name}")
    assert_hidden(reader, "category, which you may not read")
    with pytest.raises(errors.InsufficientPrivilege):
        reader.execute(f"TABLE {vectors}")
    owner.execute(f"GRANT SELECT (category_id) ON category TO {name}")
    assert_hidden(reader, "category")
    owner.execute(f"GRANT SELECT (name) ON category TO {name}")
    assert_tastes_found(reader)
    assert CATEGORY in explained(reader)

    owner.execute("ALTER TABLE line ENABLE ROW LEVEL SECURITY")
    assert_hidden(reader, "line, which has row security")
    owner.execute("ALTER TABLE line DISABLE ROW LEVEL SECURITY")

    # Neither a drop nor a table of the same name opens what it held.
    owner.execute(f"""DROP TABLE category CASCADE;
                      CREATE TABLE category (category_id int, name text);
                      GRANT SELECT ON category TO {name}; SELECT sqldi.follow_ddl()""")
    assert_hidden(reader, "has been dropped")
    assert_tastes_found(owner)


def test_sharing_takes_the_right_to_grant(people, owner_dsn):
    admin, owner, reader = people.admin, people.owner, people.reader
    ours, share = owner.info.user, f"SELECT sqldi.share('customer', '{reader.info.user}')"
    admin.execute("ALTER TABLE category OWNER TO postgres")
    for dsn in (owner_dsn, as_role(owner_dsn, "postgres")):
        with pytest.raises(DENIED, match=f"category, because {ours} may not read it"):
            follow(dsn)

    admin.execute(f"GRANT SELECT ON category TO {ours}")
    follow(owner_dsn)
    with pytest.raises(errors.InsufficientPrivilege, match="cannot be shared"):
        owner.execute(share)
    admin.execute(f"GRANT SELECT ON category TO {ours} WITH GRANT OPTION")
    owner.execute(share)
    assert_tastes_found(reader)
    owner.execute(f"GRANT SELECT ON customer TO {reader.info.user}")
    with pytest.raises(errors.InsufficientPrivilege, match="to explain"):
        explained(reader)

    admin.execute(f"REVOKE GRANT OPTION FOR SELECT ON category FROM {ours}")
    assert_hidden(reader, "may not read")
    with pytest.raises(DENIED, match="cannot be shared"):
        refresh(owner_dsn, "customer")
    admin.execute(f"REVOKE SELECT ON category FROM {ours}")
    with pytest.raises(errors.InsufficientPrivilege, match="category"):
        owner.execute(SCORE)


def test_a_share_takes_the_right_to_grant_a_detached_partition(people, owner_dsn):
    admin, owner, reader = people.admin, people.owner, people.reader
    ours, share = owner.info.user, f"SELECT sqldi.share('customer', '{reader.info.user}')"
    admin.execute(f"""
        CREATE TABLE visit (customer_id int REFERENCES customer, ward text)
            PARTITION BY LIST (ward);
        CREATE TABLE closed PARTITION OF visit DEFAULT;
        INSERT INTO visit SELECT i, 'ward ' || i % 4 FROM generate_series(1, 100) AS i;
        GRANT SELECT ON visit TO {ours} WITH GRANT OPTION""")
    follow(owner_dsn)
    owner.execute(share)
    assert_tastes_found(reader)
    admin.execute("ALTER TABLE visit DETACH PARTITION closed")
    assert_hidden(reader, "permission denied")
    with pytest.raises(errors.InsufficientPrivilege, match="closed cannot be shared"):
        owner.execute(share)
    admin.execute(f"GRANT SELECT ON closed TO {ours} WITH GRANT OPTION")
    assert_tastes_found(reader)
    admin.execute("DROP TABLE closed")
    assert_tastes_found(reader)


def test_changes_to_related_rows_make_it_stale_and_a_refresh_reads_them(edition_db, edition_dsn):
    db = edition_db
    db.execute(SHOP)
    db.execute("SELECT pg_stat_force_next_flush()")
    follow(edition_dsn)
    assert health(db) == ("ok", None)
    db.execute("""INSERT INTO orders VALUES (999, 101);
                  INSERT INTO line
                  SELECT 999, i % 20 * 4 + 2, 1 FROM generate_series(1, 300) AS i""")
    assert health(db)[0] == "stale"
    assert "(changed rows)" in explained(db, 101, 2)
    db.execute("SELECT pg_stat_force_next_flush()")
    refresh(edition_dsn, "customer")
    assert health(db) == ("ok", None)
    assert {int(other) % 4 for other in neighbors(db, 101)} == {2}
    assert "(changed rows)" not in explained(db, 101, 2)


def test_renames_are_followed_and_a_drop_loses_only_its_columns(edition_db, edition_dsn):
    db = edition_db
    db.execute(SHOP)
    db.execute("SELECT pg_stat_force_next_flush()")
    follow(edition_dsn)
    before = value_of(db, SCORE)
    db.execute("""ALTER TABLE category RENAME name TO title; ALTER TABLE line RENAME TO item;
                  ALTER TABLE item RENAME order_id TO sale;
                  ALTER TABLE item ALTER product_id TYPE bigint;
                  CREATE SCHEMA moved; ALTER TABLE product SET SCHEMA moved""")
    renamed = "orders.item.product.category.title"
    assert renamed in explained(db)
    assert health(db)[0] == "ok"
    refresh(edition_dsn, "customer")
    assert renamed in trained_columns(db)
    assert value_of(db, SCORE) == pytest.approx(before, abs=1e-5)

    db.execute("DROP TABLE category CASCADE")
    assert health(db) == ("broken", f'dropped or changed since training: "{renamed}"')
    assert renamed not in explained(db)
    assert refresh(edition_dsn, "customer").lost_columns == (renamed,)
    assert_tastes_found(db)
    assert health(db)[0] == "broken"
    assert value_of(db, "SELECT sqldi.commonality('customer', '{\"age\": 30}')") is not None
    follow(edition_dsn)
    assert health(db)[0] == "ok"


def test_a_dump_keeps_the_model_and_its_guard(people, owner_dsn, edition_server, edition):
    owner, name = people.owner, people.reader.info.user
    owner.execute("ALTER TABLE line ADD gone int, ADD kind text; ALTER TABLE line DROP gone")
    follow(owner_dsn)
    owner.execute(f"""ALTER TABLE category RENAME TO kinds; CREATE TABLE category (LIKE kinds);
                      GRANT SELECT ON {TABLES} TO {name}""")
    if edition == "portable":
        owner.execute("SELECT sqldi.follow_ddl()")
    with (
        restored(edition_server, dump_of(edition_server, owner_dsn)) as (_, dsn),
        psycopg.connect(dsn, user=owner.info.user, autocommit=True) as copy,
        psycopg.connect(dsn, user=name, autocommit=True) as reader,
    ):
        assert_hidden(reader, "kinds, which you may not read")
        assert explained(copy) == explained(owner)
        refresh(as_role(dsn, owner.info.user), "customer")
        assert value_of(copy, SCORE) == pytest.approx(value_of(owner, SCORE), abs=1e-5)


def test_an_import_finds_the_related_tables_beside_its_own(people, owner_dsn, tmp_path):
    owner, reader, path = people.owner, people.reader, tmp_path / "shop.sqldi"
    follow(owner_dsn)
    expected = explained(owner)
    export_model(owner, find_relation(owner, "customer"), path)
    people.admin.execute(f"""CREATE SCHEMA copy AUTHORIZATION {owner.info.user};
                             GRANT USAGE ON SCHEMA copy TO PUBLIC""")
    owner.execute("SET search_path = copy, public; CREATE TABLE customer (LIKE public.customer)")
    with pytest.raises(errors.UndefinedTable, match='learns from a table "orders"'):
        import_model(owner, find_relation(owner, "customer"), path)
    owner.execute(f"DROP TABLE customer; {SHOP}")
    import_model(owner, find_relation(owner, "customer"), path)
    assert explained(owner) == expected

    owner.execute(f"GRANT SELECT ON customer TO {reader.info.user}")
    reader.execute("SET search_path = copy, public")
    assert_hidden(reader, "copy.category")
    refresh(owner_dsn, "copy.customer")
    assert_tastes_found(owner)


def test_erasing_forgets_a_related_value_and_follows_nothing_new(db, dsn):
    db.execute(SHOP)
    follow(dsn)
    before = trained_columns(db)
    db.execute("""UPDATE category SET name = 'games' WHERE name = 'toys';
                  ALTER TABLE line ADD secret text DEFAULT 'x'""")
    erase(dsn, "customer")
    assert trained_columns(db) == before
    names = "SELECT array_agg(value ORDER BY value) FROM sqldi.embeddings('customer', %s)"
    assert value_of(db, names, [CATEGORY]) == ["books", "fresh fruit", "games", "tools"]


def test_a_rebuilt_table_keeps_its_model(db, dsn):
    db.execute(SHOP)
    follow(dsn)
    before = explained(db)
    db.execute("""CREATE TABLE fresh AS SELECT age, city, customer_id FROM customer;
                  DROP TABLE customer CASCADE; ALTER TABLE fresh RENAME TO customer""")
    assert explained(db) == before
