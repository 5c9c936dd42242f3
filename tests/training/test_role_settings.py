"""Commands work, and scores stay, whatever the role's settings or the database's encoding."""

import subprocess
from datetime import datetime

import pandas as pd
import pytest
from psycopg.conninfo import make_conninfo

import sqldi
from benchmarks.pooler import can_have_pooler, pooled
from sqldi.errors import QueryError
from sqldi.install.installer import install_portable
from sqldi.install.upgrade import upgrade_database
from support.editions import EDITIONS, connect, database_name, edition_database, owned_database
from support.first_release import run_old_cli
from support.models import column_of, train_quickly
from support.servers import reachable_directory, temporary_server

EVENTS = r"""
CREATE TABLE public.events AS
SELECT 'v\' || i % 10 AS vendor, date '2020-01-13' + i % 50 AS day, i % 9 * interval '1 h' AS wait,
       timestamptz '2020-01-13' + i * interval '1 h' AS seen, i / 7::float8 AS "größe"
FROM generate_series(1, 300) AS i
"""
ODD_SETTINGS = {
    "IntervalStyle": "sql_standard",
    "extra_float_digits": "-10",
    "bytea_output": "escape",
    "standard_conforming_strings": "off",
    "array_nulls": "off",
    "quote_all_identifiers": "on",
    "search_path": "''",
    "default_transaction_isolation": "serializable",
}
CUTS = (
    "SELECT array_agg(upper_bound ORDER BY column_name, bucket) FROM sqldi.buckets GROUP BY version"
)


def use_everything(dsn, path):
    with sqldi.connect(dsn, quiet=True) as db:
        db.load(pd.DataFrame({"a": ["é\\"]}), "public.loaded")
        db.analyze("public.events")
        model = db.train("public.events", epochs=0, dimensions=4, numeric=["größe"]).refresh()
        db.export_model("public.events", path)
        assert db.import_model("public.events", path) == 3
        assert isinstance(db.models()["trained_at"].iloc[0], datetime)
        assert len(db.jobs()) == 2
        assert len(model.most_similar("v\\1", column="vendor", k=3)) == 3
        assert db.erase("public.events").version == 4


@pytest.mark.parametrize(("style", "has_pooler"), [("'SQL, DMY'", False), ("German", True)])
def test_formats_that_the_database_sets(edition_db, edition_dsn, tmp_path, style, has_pooler):
    edition_db.execute(EVENTS)
    for name, value in (ODD_SETTINGS | {"DateStyle": style}).items():
        edition_db.execute(f"ALTER DATABASE {database_name(edition_dsn)} SET {name} = {value}")
    if has_pooler and can_have_pooler():
        with pooled(edition_dsn, 3) as dsn:
            use_everything(dsn, tmp_path / "m")
    else:
        use_everything(edition_dsn, tmp_path / "m")
    assert upgrade_database(edition_dsn)
    train_quickly(make_conninfo(edition_dsn, options="-c extra_float_digits=1"), "public.events")
    erased, plain = column_of(edition_db, CUTS)
    assert erased == plain


def test_a_role_that_is_read_only_can_look_but_not_train(trained_dsn, tmp_path):
    dsn = make_conninfo(trained_dsn, options="-c default_transaction_read_only=on")
    with sqldi.connect(dsn, quiet=True) as db:
        db.analyze("orders")
        assert db.export_model("orders", tmp_path / "m") == 1
        with pytest.raises(QueryError, match="default_transaction_read_only"):
            db.train("orders")


def test_a_database_in_sql_ascii(edition_server, edition, tmp_path):
    name = f"ascii_{edition}"
    with connect(edition_server.dsn("postgres")) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'")
    dsn = edition_server.dsn(name)
    with connect(make_conninfo(dsn, client_encoding="UTF8")) as db:
        if edition == "native":
            db.execute("CREATE EXTENSION sqldi CASCADE")
        else:
            install_portable(dsn)
        # Wherever the sample cuts these, it splits a character of some.
        db.execute(
            EVENTS.replace("\nFROM", ", repeat('x', i % 3) || repeat('€', 2000) AS note FROM")
        )
    use_everything(dsn, tmp_path / "m")


YEN = """LC_MONETARY
int_curr_symbol "JPY "
currency_symbol "Y"
mon_decimal_point "."
mon_thousands_sep ","
mon_grouping 3
positive_sign ""
negative_sign "-"
frac_digits 0
END LC_MONETARY
"""
PRICES = """
CREATE TABLE prices AS
SELECT 'v' || i / 30 AS vendor, (i * 37)::money AS price, (i / 60 - 2)::money AS fee
FROM generate_series(1, 300) AS i
"""
PORTABLE = """SELECT sqldi.similarity('prices', 'price', price::text, min(price) OVER ()::text)
              FROM prices ORDER BY price"""
NATIVE = "SELECT ai_similarity(price, (SELECT min(price) FROM prices)) FROM prices ORDER BY price"


@pytest.fixture(scope="module")
def yen_server():
    """A server that knows the locale `yen`, whose money has no decimals."""
    with reachable_directory() as locales, pytest.MonkeyPatch.context() as patch:
        command = ["localedef", "--force", "--quiet", locales / "yen"]
        subprocess.run(command, input=YEN, text=True, check=False)
        patch.setenv("LOCPATH", str(locales))
        with temporary_server() as server:
            yield server


def in_yen(dsn):
    return make_conninfo(dsn, options="-c lc_monetary=yen")


@pytest.mark.parametrize("name", EDITIONS)
def test_money_keeps_its_bucket(yen_server, name):
    with edition_database(yen_server, name) as dsn, connect(dsn) as db:
        db.execute(PRICES)
        train_quickly(dsn, "prices", numeric=["price"], categorical=["fee"])
        expected = column_of(db, PORTABLE)
        assert len(set(expected)) > 3
        train_quickly(in_yen(dsn), "prices", numeric=["price"], categorical=["fee"])
        for locale in ("C", "yen"):
            db.execute(f"SET lc_monetary = '{locale}'")
            for query in (PORTABLE, NATIVE) if name == "native" else (PORTABLE,):
                assert column_of(db, query) == pytest.approx(expected, abs=1e-5)
        with sqldi.connect(in_yen(dsn), quiet=True) as session:
            found = session.model("prices").outliers(column="fee")["fee"]
        assert set(found) == set(column_of(db, "SELECT fee FROM prices"))


def test_an_upgrade_keeps_the_scores_of_money_without_decimals(yen_server):
    with owned_database(yen_server) as plain, connect(dsn := in_yen(plain)) as db:
        with connect(make_conninfo(dsn, user="postgres")) as admin:
            admin.execute("CREATE EXTENSION vector")
        db.execute(PRICES)
        run_old_cli("install", "--sql-only", "--dsn", dsn)
        run_old_cli("train", "prices", "--numeric", "price", "--epochs", "0", "--dsn", dsn)
        before = column_of(db, PORTABLE)
        assert len(set(before)) > 3
        upgrade_database(dsn)
        assert column_of(db, PORTABLE) == pytest.approx(before)
