"""What `sqldi train` accepts and prints."""

import json
import shlex

import pytest

from sqldi.api.target import Target
from sqldi.cli.psql_command import psql_command
from sqldi.options import has_skipgram
from support.training import scalar


def suggested_statement(result):
    return result.stderr.splitlines()[-1]


@pytest.mark.usefixtures("purchases")
def test_shows_kinds_times_and_a_query_that_runs(db, dsn, run_cli):
    db.execute('ALTER TABLE purchases RENAME vendor TO "[bold]Vendor:smile:"')
    result = run_cli("train", "purchases", "--dsn", dsn)

    assert result.returncode == 0, result.stderr
    assert result.stdout == "Version 1 of the model of purchases is deployed.\n"
    lines = [line.split() for line in result.stderr.splitlines()]
    assert ["id", "text", "key", "unique", "identifier"] in lines
    assert ["[bold]Vendor:smile:", "text", "categorical", "label"] in lines
    timed = {line[0] for line in lines if len(line) == 2}
    assert {"read", "write"} <= timed
    assert ("skipgram" in timed) == has_skipgram()
    answers = db.execute(suggested_statement(result)).fetchall()
    assert (len(answers), answers[0]) == (5, ("v0", pytest.approx(1)))


@pytest.mark.usefixtures("purchases")
def test_options_and_json(db, dsn, run_cli):
    db.execute('ALTER TABLE purchases ADD "a,b" int DEFAULT 1')
    options = (
        "--key vendor --ignore 'id, site' --ignore a,b --categorical amount "
        "--dimensions 9 --epochs 0 --no-deploy --json"
    )
    result = run_cli("train", "purchases", *shlex.split(options), "--dsn", dsn)

    report = json.loads(result.stdout)
    assert (report["version"], report["deployed"], report["rows"]) == (1, False, 2000)
    assert "skipgram" not in report["phase_seconds"]
    assert dict(db.execute("SELECT column_name, kind FROM sqldi.columns")) == {
        "vendor": "key",
        "kind": "categorical",
        "amount": "categorical",
    }
    assert db.execute("SELECT dimensions, deployed FROM sqldi.models").fetchall() == [(9, False)]
    db.execute(suggested_statement(result))
    assert scalar(db, "SELECT deployed FROM sqldi.models")


def test_the_suggested_psql_command_has_no_password(monkeypatch):
    monkeypatch.delenv("SQLDI_HOME", raising=False)
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    monkeypatch.setenv("PGUSER", "ann")
    command = psql_command(Target("dbname='my db' password=hunter2 sslpassword=hunter2", ""))

    assert "hunter2" not in command
    words = shlex.split(command)
    assert (words[0], words[-3:]) == ("PGUSER=ann", ["psql", "--dsn", "dbname='my db'"])
