"""The kinds that columns get when the user names none."""

import pytest

from sqldi.engines.plan import make_plan
from sqldi.ingest import flights
from sqldi.options import TrainOptions
from sqldi.pg.relation import find_relation
from sqldi.source.snapshot import open_source


@pytest.fixture
def kinds_of(db, dsn):
    def choose(table, **options):
        with open_source(dsn, find_relation(db, table)) as source:
            plan = make_plan(source, TrainOptions(**options))
        return {choice.name: choice.kind for choice in plan.choices}

    return choose


def test_kinds_by_type_name_and_values(db, kinds_of):
    db.execute("CREATE TYPE mood AS ENUM ('up', 'down'); CREATE DOMAIN weight AS real")
    expected = {
        "key": {"customer": "md5(i::text)::uuid"},
        "categorical": {
            "city": "'city ' || i % 9",
            "long_label": "'a long label that many rows have in common, number ' || i % 9",
            "active": "i % 2 = 0",
            "mood": "'up'::mood",
            "address": "'10.0.0.1'::inet",
            "senior": "i % 2",
            "dept_id": "i % 9",
            "storeID": "(i % 9)::numeric",
            "zipcode": "10000 + i % 50",
        },
        "numeric": {
            "salary": "i * 37",
            "amount_paid": "i % 90",
            "num_items": "i % 9",
            "price": "i / 7.0",
            "weight": "i::weight",
            "cost": "i::money",
            "born": "date '2000-01-01' + i",
            "seen": "now() + i * interval '1 s'",
            "wait": "i * interval '1 s'",
        },
        "text": {
            "review": "'the parcel came on day ' || i || ' and all was well'",
            "review_in_chinese": "repeat('包裹按时到达', 4) || i",
        },
        "ignored": {
            "email": "i || '@example.org'",
            "photo": "'x'::bytea",
            "document": "'{}'::jsonb",
            "tags": "ARRAY[i]",
            "embedding": "'[1,2]'::vector",
        },
    }
    columns = [f'{e} AS "{name}"' for group in expected.values() for name, e in group.items()]
    db.execute(f"CREATE TABLE t AS SELECT {', '.join(columns)} FROM generate_series(1, 500) i")

    assert kinds_of("t") == {name: kind for kind, group in expected.items() for name in group}


def test_constraints_outrank_values(db, kinds_of):
    db.execute("""
        CREATE TABLE shops (shop int PRIMARY KEY);
        CREATE TABLE sales (receipt text UNIQUE, day date PRIMARY KEY, shop int REFERENCES shops);
        INSERT INTO shops VALUES (1);
        INSERT INTO sales VALUES ('a', '2020-01-01', 1), ('b', '2020-01-02', 1)""")

    assert kinds_of("sales") == {"receipt": "ignored", "day": "key", "shop": "categorical"}
    assert kinds_of("sales", key="receipt", numeric=["day", "shop"]) == {
        "receipt": "key",
        "day": "numeric",
        "shop": "numeric",
    }


def test_part_of_a_primary_key_is_not_the_key(db, kinds_of):
    db.execute("CREATE TABLE t (a text, b text, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 2)")
    assert kinds_of("t") == {"a": "categorical", "b": "categorical", "(a, b)": "key"}


def test_a_serial_first_column_is_the_key_and_a_unique_measurement_is_not(db, kinds_of):
    db.execute("CREATE TABLE t AS SELECT i AS n, i * i AS area FROM generate_series(1, 99) i")
    db.execute("CREATE VIEW swapped AS SELECT area, n FROM t")

    assert kinds_of("t") == {"n": "key", "area": "numeric"}
    assert kinds_of("swapped") == {"area": "numeric", "n": "numeric"}


def test_a_few_rows_do_not_prove_a_column_unique(db, kinds_of):
    db.execute("CREATE TABLE t AS SELECT 'n' || i AS name, i AS id FROM generate_series(1, 3) i")
    assert kinds_of("t") == {"name": "categorical", "id": "key"}


def test_flight_numbers_are_codes_but_distances_and_clock_times_are_not(db, kinds_of):
    assert flights.load(db) == 336_776
    not_numeric = {name: kind for name, kind in kinds_of("flights").items() if kind != "numeric"}
    assert not_numeric == dict.fromkeys(
        ["carrier", "flight", "tailnum", "origin", "dest"], "categorical"
    )
