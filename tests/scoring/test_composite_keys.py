"""A key of several columns, in both editions."""

import psycopg
import pytest

import sqldi
from sqldi.engines.run import refresh, train
from sqldi.errors import InputError
from sqldi.options import TrainOptions
from support.cli import run_cli
from support.collations import create_loose_collation
from support.dumps import dump_of, restored
from support.editions import EDITIONS, as_role, as_superuser, connect, edition_database
from support.training import scalar

KEY = "(tenant, order_no)"
QUICK = {"dimensions": 32, "epochs": 0}
CREATE_ORDERS = """
CREATE TABLE orders (tenant int, order_no int, shop text, item text,
                     PRIMARY KEY (tenant, order_no));
INSERT INTO orders SELECT t, i, 'shop' || t || i % 3, 'item' || t || i % 4
FROM generate_series(1, 4) AS t, generate_series(1, 50) AS i
"""
AWKWARD = ["", " ", "a b", " a", "a,b", '"', '""', "\\", '\\"', "(x)", ")", "NULL", "é\n", "{a}"]


def trained(dsn, table, **options):
    return train(dsn, table, TrainOptions(**QUICK, **options))


def create_orders(dsn):
    with connect(dsn) as db:
        db.execute(CREATE_ORDERS)
    trained(dsn, "orders")


@pytest.fixture(scope="module", params=EDITIONS)
def shared(request, server):
    """A trained `orders`, which tests must not change."""
    with edition_database(server, request.param) as dsn:
        create_orders(dsn)
        yield dsn


@pytest.fixture(params=EDITIONS)
def own(request, server):
    with edition_database(server, request.param) as dsn:
        create_orders(dsn)
        yield dsn


def kinds(db, table="orders"):
    query = "SELECT column_name, kind FROM sqldi.columns WHERE object = %s::regclass AND deployed"
    return dict(db.execute(query, [table]).fetchall())


def neighbors(db, key=KEY, value="(1,4)", k=3, table="orders", function="most_similar"):
    query = f"SELECT neighbor FROM sqldi.{function}(%s, %s, %s, %s::int)"
    return [neighbor for (neighbor,) in db.execute(query, [table, key, value, k])]


def score(db, a="(1,4)", b="(2,4)", key=KEY, table="orders"):
    return scalar(db, "SELECT sqldi.similarity(%s, %s, %s, %s)", [table, key, a, b])


def test_the_primary_key_names_the_rows(shared):
    with connect(shared) as db:
        assert kinds(db) == {KEY: "key"} | dict.fromkeys(["tenant", "shop", "item"], "categorical")
        assert neighbors(db) == ["(1,16)", "(1,28)", "(1,40)"]
        assert score(db, b="(1,16)") == pytest.approx(1)
        assert score(db) < 0.7
        assert score(db, "1", "2", "tenant") < 0.9
        with pytest.raises(psycopg.errors.UndefinedColumn, match="only a part of the key"):
            score(db, "4", "5", "order_no")


def test_other_spellings_mean_the_same(shared):
    with connect(shared) as db:
        for value in ["(1, 4)", '("1","04")', " ( 1 ,4.0 ) "]:
            assert neighbors(db, value=value) == neighbors(db)
        for key in ["tenant,order_no", "tenant, order_no", '("tenant",ORDER_NO)']:
            assert neighbors(db, key) == neighbors(db)
        among = "SELECT count(*) FROM sqldi.most_similar('orders', %s, '(1,4)', NULL, %s)"
        assert scalar(db, among, [KEY, "tenant,order_no"]) == 199
        typed = "SELECT sqldi.similarity('orders', %s, ROW(1, 4), ROW(2, 4))"
        assert scalar(db, typed, [KEY]) == score(db)
        assert [score(db, value) for value in ["(9,9)", "(1,)", "(1,4.5)", None]] == [None] * 4
        with pytest.raises(psycopg.errors.UndefinedColumn):
            neighbors(db, "(order_no, tenant)")


@pytest.mark.parametrize(
    "value", ["4", "1,4", "(1)", "(1,4,5)", "(1,4", '(1,"4)', "(1,x)", "(1,4)x"]
)
def test_a_malformed_key_is_an_error(shared, value):
    with connect(shared) as db:
        for ask in (lambda: score(db, value), lambda: neighbors(db, value=value)):
            with pytest.raises(psycopg.errors.InvalidTextRepresentation):
                ask()


def test_explanations_add_up(shared):
    with connect(shared) as db:
        query = "SELECT * FROM sqldi.explain_similarity('orders', %s, '(1, 4)', '(1,7)')"
        parts = {row[0]: row[1:] for row in db.execute(query, [KEY])}
        assert parts.keys() == {"tenant", "shop", "item", "(constant)"}
        assert parts["item"][1:] == ("item10", "item13")
        total = sum(part[0] for part in parts.values())
        assert total == pytest.approx(score(db, b="(1,7)"), abs=1e-4)


def test_the_native_functions_take_the_key_as_a_row(db, dsn):
    create_orders(dsn)
    calls = {
        f"ai_similarity({KEY}, '(1, 4)')": "sqldi.similarity('orders', key, own, '(1,4)')",
        f"ai_similarity(ROW(1::int8, '4'), {KEY})": "sqldi.similarity('orders', key, own, '(1,4)')",
        "ai_similarity(orders, '(1, 4)')": "sqldi.similarity('orders', key, own, '(1,4)')",
        "ai_similarity(orders, ROW(1, 4))": "sqldi.similarity('orders', key, own, '(1,4)')",
        f"ai_similarity(orders, {KEY})": "1",
        f"ai_commonality({KEY})": "sqldi.commonality('orders', key, own)",
        f"ai_semantic_cluster({KEY}, '(1,4)', (2, 5))": (
            "sqldi.semantic_cluster('orders', key, own, '(1,4)', '(2,5)')"
        ),
        f"ai_analogy('shop11', '(1,4)', shop, {KEY})": (
            "sqldi.analogy('orders', 'shop', key, 'shop11', '(1,4)', shop, own)"
        ),
        "ai_similarity(shop, using_model_column('(1,4)', '(tenant,order_no)'))": (
            "sqldi.similarity('orders', 'shop', shop, '(1,4)', key)"
        ),
    }
    for native, portable in calls.items():
        query = f"""SELECT count(*) FROM orders, LATERAL (VALUES (%s, {KEY}::text)) AS v (key, own)
                    WHERE abs({native} - {portable}) < 1e-4"""
        assert scalar(db, query, [KEY]) == 200, native
    pair = """SELECT ai_similarity((a.tenant, a.order_no), b.key)
              FROM orders a, (SELECT (tenant, order_no) AS key, * FROM orders) b
              WHERE (a.tenant, a.order_no, b.tenant, b.order_no) = (1, 4, 2, 4)"""
    assert scalar(db, pair) == pytest.approx(score(db), abs=1e-5)
    assert scalar(db, "SELECT max(ai_similarity(tenant, 1)) FROM orders") == pytest.approx(1)
    with pytest.raises(psycopg.errors.InvalidTextRepresentation, match="not a value of the key"):
        db.execute(f"SELECT ai_similarity({KEY}, ROW(1, 4, 5)) FROM orders")
    with pytest.raises(psycopg.errors.InvalidColumnReference):
        db.execute("SELECT ai_similarity((order_no, tenant), '(1,4)') FROM orders")


def test_any_text_and_date_can_be_a_part(db, dsn):
    db.execute("""CREATE TABLE odd ("A,b" text, day date, shop text, PRIMARY KEY ("A,b", day))""")
    db.execute(
        """INSERT INTO odd SELECT word, DATE '2024-01-31' + i, 'shop' || i
           FROM unnest(%s::text[]) AS word, generate_series(0, 1) AS i""",
        [AWKWARD],
    )
    trained(dsn, "odd")
    key, keys = "(A,b, day)", {key for (key,) in db.execute('SELECT ("A,b", day)::text FROM odd')}
    db.execute("SET DateStyle = German")
    both = """SELECT count(*) FROM odd
              WHERE ai_similarity(("A,b", day), ("A,b", day)::text) IS NOT NULL"""
    assert scalar(db, both) == len(keys)
    for function in ("most_similar", "_portable_most_similar"):
        found = neighbors(db, key, '("a b", 31.01.2024)', None, "odd", function)
        assert set(found) == keys - {'("a b",2024-01-31)'}
    model = sqldi.connect(dsn).model("odd")
    assert list(model.rows([(word, "2024-01-31") for word in AWKWARD])["A,b"]) == AWKWARD


@pytest.mark.parametrize(
    ("columns", "row", "expected"),
    [
        ("a int REFERENCES ids, b int REFERENCES ids", "i / 5 + 1, i % 5 + 1", "ab"),
        ("a int, b int", "i / 5, (i * 7) % 40 + 100", "ab"),
        ("a int, b int", "i / 5, i % 5 + 1", "a"),
        ("a int, line_no int", "i / 5, i % 5 * 10", "a"),
        ("a int, store_id int", "i / 5, i % 5 + 1", ["a", "store_id"]),
        ("a int, b text", "i, 'x' || i % 2", "b"),
    ],
)
def test_a_part_is_trained_if_it_repeats_and_is_no_counter(db, dsn, columns, row, expected):
    names = ", ".join(column.split()[0] for column in columns.split(", "))
    db.execute(f"""CREATE TABLE ids (id int PRIMARY KEY);
                   INSERT INTO ids SELECT generate_series(1, 50);
                   CREATE TABLE t ({columns}, PRIMARY KEY ({names}));
                   INSERT INTO t SELECT {row} FROM generate_series(0, 99) AS i""")
    trained(dsn, "t")
    assert kinds(db, "t") == {f"({names})": "key"} | dict.fromkeys(expected, "categorical")


def test_each_front_end_takes_a_list_of_columns(db, dsn, tmp_path):
    db.execute(CREATE_ORDERS)
    db.execute("""CREATE TABLE t AS SELECT *, tenant * 100 + order_no AS "a,b" FROM orders""")
    done = run_cli("train", "t", "--key", "order_no,tenant", "--epochs", "0", "--dsn", dsn)
    assert "CREATE INDEX ON t (order_no, tenant);" in done.stdout + done.stderr
    assert kinds(db, "t")["(order_no, tenant)"] == "key"
    database = sqldi.connect(dsn)
    database.train("t", key="a,b", **QUICK)
    assert kinds(db, "t")["a,b"] == "key"
    database.train("t", key="tenant, order_no", ignore=["tenant"], categorical=["order_no"])
    assert kinds(db, "t").keys() == {KEY, "order_no", "shop", "item", "a,b"}
    with pytest.raises(InputError, match='no column "nope"'):
        database.train("t", key=["tenant", "nope"])

    config = tmp_path / "orders.toml"
    assert run_cli("analyze", "orders", "--config", str(config), "--dsn", dsn).returncode == 0
    database.train("orders", config=config, **QUICK)
    assert kinds(db).keys() == {KEY, "tenant", "shop", "item"}

    queue = "SELECT sqldi.enable_ai_query('t', %s, categorical_columns => '{tenant}')"
    for given, stored in {"a,b": "a,b", "tenant, order_no": ["tenant", "order_no"]}.items():
        with db.transaction(force_rollback=True):
            job = scalar(db, queue, [given])
            query = "SELECT options -> 'key' FROM sqldi._jobs WHERE job_id = %s"
            assert scalar(db, query, [job]) == stored
    with pytest.raises(psycopg.errors.UndefinedColumn):
        db.execute(queue, ["tenant,nope"])


def test_python_answers_join_back_to_the_table(shared):
    model = sqldi.connect(shared).model("orders")
    answer = model.most_similar((1, 4), 3)
    assert list(answer[KEY]) == ["(1,16)", "(1,28)", "(1,40)"]
    assert answer[["tenant", "order_no", "rows"]].to_numpy().tolist() == [
        [1, number, 1] for number in (16, 28, 40)
    ]
    assert list(model.most_similar("(1,4)", 2, where="order_no > 20")["order_no"]) == [28, 40]
    assert set(model.cluster([(2, 1), (2, 2)], 5, column="tenant,order_no")["tenant"]) == {2}
    assert list(model.most_similar((3, 4), 1, among="tenant")["tenant"]) == [3]
    assert len(model.embeddings()[["tenant", "order_no"]].drop_duplicates()) == 200
    assert len(model.outliers(4)) == 4
    assert "tenant" in set(model.explain((1, 4))["source_column"])


def test_deleted_keys_are_passed_over_and_a_refresh_takes_new_ones(own):
    with connect(own) as db:
        db.execute("DELETE FROM orders WHERE (tenant, order_no) = (1, 16)")
        db.execute("INSERT INTO orders VALUES (1, 99, 'shop11', 'item10')")
        assert neighbors(db, k=2) == ["(1,28)", "(1,40)"]
        db.execute(
            "ALTER TABLE orders DROP CONSTRAINT orders_pkey; CREATE INDEX ON orders (tenant)"
        )
        assert neighbors(db, k=1) == ["(1,16)"]
        db.execute("CREATE INDEX ON orders (order_no, tenant, shop)")
        assert neighbors(db, k=1) == ["(1,28)"]
        refresh(own, "orders")
        assert neighbors(db) == ["(1,28)", "(1,40)", "(1,99)"]


def test_reading_takes_select_on_every_part(own, server):
    with connect(as_superuser(server, own)) as admin:
        if not scalar(admin, "SELECT to_regrole('key_reader')"):
            admin.execute("CREATE ROLE key_reader LOGIN")
        admin.execute("GRANT SELECT (tenant, shop, item) ON orders TO key_reader")
        with connect(as_role(own, "key_reader")) as reader:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                neighbors(reader)
            assert scalar(reader, "SELECT count(*) FROM sqldi._readable_key_parts") == 0
            admin.execute("GRANT SELECT (order_no) ON orders TO key_reader")
            assert neighbors(reader, k=1) == ["(1,16)"]


def test_the_key_follows_ddl(own):
    status = "SELECT status FROM sqldi.objects"
    with connect(own) as db:
        trained(own, "orders", key=["tenant", "order_no"])
        before, key = score(db), "(tenant, number)"
        db.execute("""ALTER TABLE orders RENAME order_no TO number;
                      ALTER TABLE orders ALTER number TYPE bigint; SELECT sqldi.follow_ddl()""")
        assert score(db, key=key) == before
        db.execute("""CREATE TABLE new AS SELECT item, number, shop, tenant FROM orders;
                      DROP TABLE orders; ALTER TABLE new RENAME TO orders""")
        db.execute("SELECT sqldi.follow_ddl()")
        assert score(db, key=key) == before
        options = "SELECT options -> 'key' FROM sqldi.models WHERE deployed"
        assert scalar(db, options) == ["tenant", "number"]

        db.execute("ALTER TABLE orders DROP number; SELECT sqldi.follow_ddl()")
        assert scalar(db, status) == "broken"
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=r'"number".*dropped'):
            score(db, key=key)
        assert refresh(own, "orders").lost_columns == (key,)
        assert scalar(db, status) == "broken"
        assert score(db, "1", "1", "tenant") == pytest.approx(1)
        sqldi.connect(own).train("orders")
        assert "key" not in kinds(db).values()


def test_a_renamed_label_in_a_part_asks_for_a_refresh(db, dsn):
    db.execute("""CREATE TYPE side AS ENUM ('l', 'r');
                  CREATE TABLE t (a side, b int, c text, PRIMARY KEY (a, b));
                  INSERT INTO t VALUES ('l', 1, 'x'), ('l', 2, 'y'), ('r', 1, 'x')""")
    trained(dsn, "t")
    db.execute("ALTER TYPE side RENAME VALUE 'l' TO 'left'")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="other names now"):
        score(db, "(left,1)", "(r,1)", "a,b", "t")
    refresh(dsn, "t")
    assert score(db, "(left,1)", "(left,1)", "a,b", "t") == pytest.approx(1)


def test_a_model_file_and_a_dump_keep_the_key(db, dsn, server, tmp_path):
    create_orders(dsn)
    path, before = tmp_path / "orders.sqldi", score(db)
    db.execute("""CREATE TABLE copy AS SELECT item, shop, order_no::int8, tenant FROM orders;
                  CREATE TABLE lacking AS SELECT item, shop, tenant FROM orders""")
    database = sqldi.connect(dsn)
    database.export_model("orders", path)
    database.import_model("copy", path)
    assert score(db, table="copy") == before
    with pytest.raises(InputError, match='no column "order_no"'):
        database.import_model("lacking", path)

    db.execute("ALTER TABLE orders DROP shop, ADD note text")
    with (
        restored(server, dump_of(server, dsn)) as (_, copy_dsn),
        connect(as_superuser(server, copy_dsn)) as copy,
    ):
        assert score(copy) == before


def test_a_key_may_come_from_a_column_that_ignores_case(db, dsn):
    create_loose_collation(db, "loose", keeps_accents=True)
    db.execute("""CREATE TABLE t (a text COLLATE loose, b int, c text, PRIMARY KEY (a, b));
                  INSERT INTO t VALUES ('Ab', 1, 'x'), ('Ab', 2, 'x'), ('c', 1, 'y')""")
    trained(dsn, "t")
    query = """SELECT min(sqldi.similarity('t', 'a,b', '(' || a || ',1)', '(Ab,2)')),
                      min(ai_similarity((a, b), '(Ab,2)')) FROM t WHERE a = 'ab'"""
    assert db.execute(query).fetchone() == pytest.approx((1, 1))


def test_a_row_is_like_its_key(shared):
    query = """SELECT neighbor, score FROM orders, sqldi.rows_like('orders', to_jsonb(orders), 4)
               WHERE (tenant, order_no) = (1, 4)"""
    with connect(shared) as db:
        found = dict(db.execute(query).fetchall())
    assert found == pytest.approx({f"(1,{number})": 1 for number in (4, 16, 28, 40)}, abs=1e-4)


def test_the_keys_of_rows_that_a_filter_rejects_are_not_read(db, dsn):
    create_orders(dsn)
    db.execute("""
        CREATE TYPE pair AS (tenant text, order_no text);
        CREATE TABLE mentions AS
        SELECT i % 10 <> 0 AS is_valid,
               ('1', CASE WHEN i % 10 <> 0 THEN i::text ELSE 'x' END)::pair AS key
        FROM generate_series(1, 1000) AS i;
        SET seq_page_cost = 1000""")
    query = f"""SELECT count(sqldi._commonality('orders', ARRAY['{KEY}'], key))
                FROM mentions WHERE is_valid"""
    assert db.execute(query).fetchone() == (45,)
