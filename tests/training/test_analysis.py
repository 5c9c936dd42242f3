"""`sqldi analyze`, held to SQL's own counts and to the model that training then makes."""

import pytest

from sqldi.api.config import read_config
from sqldi.engines import analysis
from sqldi.engines.analysis import analyze
from sqldi.options import TrainOptions
from support.cli import assert_refused
from support.models import train_quickly, value_of

VISITS = """
    SELECT setseed(0.5);
    CREATE TABLE visits AS
    SELECT i AS id, 'guest ' || (3000 * random() ^ 3)::int AS guest,
           nullif(i % 4, 0) * 2.5 AS tip, DATE '2020-01-01' + i % 11 AS day, NULL::text AS nothing,
           'we liked dish ' || (9000 * random() ^ 4)::int || ' on visit ' || i % 50 AS review,
           '{}'::json AS extra
    FROM generate_series(1, 6000) AS i;
    CREATE VIEW seen AS TABLE visits
"""


@pytest.fixture(autouse=True)
def visits(db):
    db.execute(VISITS)


def by_name(found):
    return {column.name: column for column in found.columns}


def test_the_figures_of_a_small_table_are_exact(db, dsn):
    found = analyze(dsn, "visits")
    columns, tokens = by_name(found), train_quickly(dsn, "visits").tokens

    assert (found.rows, found.sampled_rows, found.vocabulary) == (6000, 6000, sum(tokens.values()))
    assert {name: c.tokens for name, c in columns.items() if c.kind != "ignored"} == tokens
    for name, column in columns.items():
        counts = f"SELECT count(DISTINCT {name}::text), count(*) - count({name}) FROM visits"
        assert (column.distinct, column.nulls) == db.execute(counts).fetchone()
    tip, day = columns["tip"], columns["day"]
    assert (tip.influence, tip.discriminator) == (0.75, 3 / 6000)
    assert (tip.mean, tip.minimum, tip.maximum) == (5, 2.5, 7.5)
    assert tip.deviation == pytest.approx(float(value_of(db, "SELECT stddev(tip) FROM visits")))
    assert (day.minimum, day.maximum) == ("2020-01-01", "2020-01-11")
    assert (columns["guest"].most_common, columns["nothing"].most_common) == ("guest 0", None)
    assert (columns["id"].kind, columns["id"].discriminator) == ("key", 1)


@pytest.mark.parametrize(
    ("table", "dimensions", "ignore"),
    [
        ("visits", 128, []),
        ("seen", 8, ["id"]),
        ("visits", 300, []),
        ("visits", 600, ["id", "review"]),
        ("visits", 128, ["id", "guest", "review"]),
    ],
)
def test_the_size_from_a_sample_is_within_a_quarter(
    db, dsn, monkeypatch, table, dimensions, ignore
):
    monkeypatch.setattr(analysis, "SAMPLE_ROWS", 1500)
    found = analyze(dsn, table, TrainOptions(dimensions=dimensions, ignore=ignore))
    train_quickly(dsn, table, dimensions=dimensions, ignore=ignore)

    assert 1200 < found.sampled_rows < 1800
    size = value_of(db, "SELECT size_bytes FROM sqldi.models")
    assert found.model_bytes == pytest.approx(size, rel=0.25)


def test_the_command_writes_the_config_that_training_reads(db, dsn, run_cli, tmp_path):
    db.execute('ALTER TABLE visits RENAME guest TO "[b]Gäst ""x"""')
    config = tmp_path / "visits.toml"
    result = run_cli("analyze", "visits", "--config", config, "--dsn", dsn)

    assert result.returncode == 0, result.stderr
    lines = [line.split() for line in result.stdout.splitlines()]
    assert ["tip", "numeric", "numeric", "quantity", "0.75", "0.0005"] in lines
    assert ["tip", "3", "1,500", "2.5", "(25%)"] in lines
    days = float(value_of(db, "SELECT stddev(day - date '2000-01-01') FROM visits"))
    assert f" {days:.3g} days " in result.stdout
    assert TrainOptions(**read_config(config)) == TrainOptions(
        key="id",
        categorical=['[b]Gäst "x"', "nothing"],
        numeric=["tip", "day"],
        text=["review"],
        ignore=["extra"],
    )
    assert_refused(run_cli("analyze", "visits", "--config", config, "--dsn", dsn), "--replace")
