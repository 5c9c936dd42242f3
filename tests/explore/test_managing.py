"""Versions, files, sharing and jobs from Python, in both editions."""

import uuid

import pytest

import sqldi
from support.editions import as_role, as_superuser, connect


@pytest.fixture
def database(trained_dsn):
    with sqldi.connect(trained_dsn) as opened:
        yield opened


def versions(database, table=None):
    return database.models(table)[["table", "version", "deployed"]].to_numpy().tolist()


def test_deploying_and_dropping(database):
    model = database.model("orders").refresh(deploy=False)
    assert versions(database) == [["orders", 1, True], ["orders", 2, False]]
    assert database.deploy("orders", database.models("orders")["version"].max()).version == 2
    with pytest.raises(sqldi.QueryError, match="no model version 7") as refusal:
        database.deploy("orders", 7)
    assert refusal.value.sqlstate == "42704"
    with pytest.raises(sqldi.InputError, match="version cannot be 0"):
        database.drop_model("orders", 0)
    with pytest.raises(sqldi.QueryError, match="deployed"):
        database.drop_model("orders", 2)

    database.drop_model("orders", 1)
    assert (versions(database, "orders"), model.version) == ([["orders", 2, True]], 2)
    database.drop_model("orders")
    assert versions(database) == []
    assert len(database.sql("TABLE orders")) == 400


def test_an_imported_model_answers_as_the_exported_one(database, tmp_path):
    file = str(tmp_path / "orders.sqldi")
    database.sql("CREATE SCHEMA other; CREATE TABLE other.copy AS TABLE orders")
    database.sql("SET search_path = other, public")

    assert database.export_model("orders", file) == 1
    assert database.import_model("copy", file, deploy=False) == 1
    assert versions(database, "copy") == [["copy", 1, False]]
    expected = database.model("orders").most_similar("c1")
    assert database.deploy("copy", 1).most_similar("c1").equals(expected)

    with pytest.raises(sqldi.InputError, match="Its versions are 1"):
        database.export_model("orders", file, 2)
    with pytest.raises(sqldi.InputError, match="path is needed"):
        database.export_model("orders", 1)
    with pytest.raises(sqldi.InputError, match="No such file"):
        database.export_model("orders", tmp_path / "missing" / "orders.sqldi")
    with pytest.raises(sqldi.InputError, match=r"db\.export_model\("):
        database.import_model("copy", tmp_path)


def test_sharing(database, edition_server, trained_dsn, capsys):
    role = f"Guest {uuid.uuid4().hex[:8]}"
    with connect(as_superuser(edition_server, trained_dsn)) as admin:
        admin.execute(f'CREATE ROLE "{role}" LOGIN')
    with sqldi.connect(as_role(trained_dsn, role), quiet=True) as guest:
        assert guest.models().empty
        database.share("orders", role)
        assert len(guest.model("orders").outliers(3)) == 3
        with pytest.raises(sqldi.QueryError) as refusal:
            guest.share("orders", "public")
        assert refusal.value.sqlstate == "42501"
        database.unshare("orders", role)
        assert guest.models().empty

    assert "not shared" not in capsys.readouterr().err
    database.unshare("orders", role)
    assert f'not shared with "{role}"' in capsys.readouterr().err
    with pytest.raises(sqldi.QueryError, match="does not exist"):
        database.share("orders", "nobody at all")


def test_jobs_are_listed_and_cancelled(database):
    database.sql("CREATE TABLE idle (n integer)")
    queued = database.sql("SELECT sqldi.refresh('orders')").iloc[0, 0]
    assert database.jobs()[["table", "task", "state"]].to_numpy().tolist() == [
        ["orders", "train", "succeeded"],
        ["orders", "refresh", "queued"],
    ]
    assert database.jobs("idle").empty
    assert (database.cancel_job(queued), database.cancel_job(queued)) == (True, False)
    assert list(database.jobs("orders")["state"]) == ["succeeded", "cancelled"]
    with pytest.raises(sqldi.QueryError, match="no job 999"):
        database.cancel_job(999)


def test_keywords_override_a_config_file(database, edition, tmp_path, capsys):
    config = tmp_path / "orders.toml"
    config.write_text('key = "id"\nignore = ["note"]\ndimensions = 4\nepochs = 0\n')
    model = database.train("orders", config=config, dimensions=6, ignore="broker")
    assert list(model.columns["column"]) == ["id", "vendor", "kind", "code", "amount"]
    assert list(database.models()["dimensions"]) == [33, 6]
    assert ("CREATE INDEX ON orders (id);" in capsys.readouterr().err) == (edition == "native")
    with pytest.raises(sqldi.InputError, match="Did you mean epochs"):
        database.train("orders", config=config, epoch=1)
    with pytest.raises(sqldi.InputError, match="No such file"):
        database.train("orders", config=tmp_path / "missing.toml")
