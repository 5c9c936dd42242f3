"""A later training starts from the options that the model has stored."""

import pytest

import sqldi
from sqldi.engines.run import run_claimed
from sqldi.store.queue import Queue
from support.models import ORDERS, column_of, value_of

QUICK = ("--epochs", 0, "--dimensions", 4)
KINDS = "SELECT column_name, kind FROM sqldi.columns WHERE deployed"
VERSIONS = "SELECT (version, refreshed_from)::text FROM sqldi.models WHERE deployed"


@pytest.fixture
def db(edition_db):
    edition_db.execute(ORDERS)
    return edition_db


@pytest.fixture
def train(edition_dsn, run_cli, db):
    def run(*options):
        result = run_cli("train", "orders", *options, "--dsn", edition_dsn)
        assert result.returncode == 0, result.stderr
        return result

    return run


def kinds(db):
    return dict(db.execute(KINDS).fetchall())


def test_the_command_remembers_says_so_and_can_forget(db, train):
    first = train("--ignore", "broker,kind", "--null-values", "code=101,102", *QUICK, "--no-deploy")
    assert "Starting from" not in first.stderr
    db.execute("ALTER TABLE orders RENAME broker TO agent")

    second = train("--categorical", "kind")
    told = "version 1: --ignore agent --null-values code=101,102 --dimensions 4"
    assert told in second.stderr
    assert "--reset-options" in second.stderr
    assert "agent" not in kinds(db)
    assert kinds(db)["kind"] == "categorical"
    assert value_of(db, "SELECT sqldi.commonality('orders', 'code', '101')") is None

    assert "Starting from" not in train("--reset-options", "--epochs", 0).stderr
    assert kinds(db)["agent"] == "categorical"
    assert value_of(db, "SELECT dimensions FROM sqldi.models WHERE deployed") == 128


def test_python_and_sql_remember_too(db, edition_dsn, capsys):
    with sqldi.connect(edition_dsn) as python:
        python.train("orders", ignore="broker", epochs=0, dimensions=4)
        python.train("orders")
        assert "ignore=['broker']" in "".join(capsys.readouterr())
        assert "broker" not in kinds(db)
        assert python.analyze("orders").columns.set_index("column").kind["broker"] == "ignored"

    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_hint))
    for arguments, has_broker in [
        ("seed => 2", False),
        ("epochs => 0, reset_options => true", True),
    ]:
        notices.clear()
        db.execute(f"SELECT sqldi.enable_ai_query('orders', {arguments})")
        assert any("reset_options" in hint for hint in notices) is not has_broker
        run_claimed(edition_dsn, Queue(600).claim(db))
        assert ("broker" in kinds(db)) is has_broker


def test_a_kind_that_no_longer_suits_its_column_is_forgotten(db, edition_dsn):
    with sqldi.connect(edition_dsn, quiet=True) as python:
        python.train("orders", numeric="code", ignore="amount", epochs=0, dimensions=4)
        db.execute(
            "ALTER TABLE orders ALTER code TYPE bool USING code > 105, ALTER amount TYPE text"
        )
        python.train("orders")
    assert kinds(db)["code"] == "categorical"
    assert "amount" not in kinds(db)


def test_if_needed_does_the_least_that_will_do(db, edition_dsn, tmp_path):
    config = tmp_path / "orders.toml"
    config.write_text('ignore = ["note", "kind"]\nepochs = 0\ndimensions = 4\n')

    def declared(change="SELECT", **options):
        db.execute(f"{change}; SELECT pg_stat_force_next_flush()")
        with sqldi.connect(edition_dsn, quiet=True) as python:
            python.train("orders", config=config, if_needed=True, **options)
        return value_of(db, VERSIONS)

    assert declared() == "(1,)"
    assert declared(threads=1, ignore=["kind", "note"]) == "(1,)"
    assert declared("DELETE FROM orders WHERE id = 'c1'") == "(1,)"
    assert declared("UPDATE orders SET code = code + 1 WHERE kind = 'fuel'") == "(2,1)"
    assert declared("UPDATE sqldi._owned_jobs SET state = 'failed'") == "(3,2)"
    assert declared(seed=5) == "(4,)"
    assert declared() == "(4,)"
    assert declared(reset_options=True) == "(5,)"
    assert declared("ALTER TABLE orders DROP broker") == "(6,)"


def test_an_empty_table_gets_a_model_whose_scores_are_null(
    db, train, edition, edition_dsn, run_cli
):
    db.execute("CREATE TABLE kept AS TABLE orders; TRUNCATE orders")
    assert "--if-needed" in run_cli("train", "orders", "--dsn", edition_dsn).stderr
    options = ("--if-needed", "--key", "id", "--text", "note", *QUICK)
    assert "has no rows" in train(*options).stderr
    assert train(*options).stdout == "Version 1 of the model of orders is up to date.\n"
    assert run_cli("check", "--dsn", edition_dsn).returncode == 0

    db.execute("INSERT INTO orders TABLE kept")
    scores = [f"sqldi.commonality('orders', '{name}', {name}::text)" for name in kinds(db)]
    if edition == "native":
        scores += [f"ai_similarity({name}, {name})" for name in kinds(db)]
    query = (
        f"SELECT DISTINCT unnest(ARRAY[{', '.join(scores)}]) IS NULL FROM (TABLE orders LIMIT 3) o"
    )
    assert column_of(db, query) == [True]
    assert column_of(db, "SELECT * FROM sqldi.most_similar('orders', 'vendor', 'v1')") == []

    train(*options)
    assert value_of(db, VERSIONS) == "(2,)"
    assert column_of(db, query) == [False]
