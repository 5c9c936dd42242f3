"""Null values, and options from a file."""

import pytest

from sqldi.api.config import read_config
from sqldi.engines.run import refresh
from sqldi.errors import InputError
from sqldi.options import TrainOptions
from support.models import column_of, train_quickly, value_of

SURVEY = """
    CREATE TABLE survey AS
    SELECT CASE WHEN i <= 2 THEN 'N/A' ELSE 'p' || i END AS person,
           (ARRAY['yes', 'no', 'N/A', '', '-1'])[i % 5 + 1]::varchar(5) AS answer,
           (ARRAY[30, 40, -1, 999])[i % 4 + 1] AS age,
           (ARRAY[1.5, -1, 999])[i % 3 + 1]::numeric(6, 2) AS rate,
           (ARRAY['2020-01-01', '2021-01-01', '1900-01-01'])[i % 3 + 1]::date AS seen
    FROM generate_series(1, 120) AS i
"""
CONFIG = """\
key = "person"
ignore = ["rate", "seen"]
null-values = ["N/A", -1]
epochs = 0
dimensions = 8

[column_null_values]
age = [999]
"""


def values_of(db, column):
    return set(column_of(db, "SELECT value FROM sqldi.embeddings('survey', %s)", [column]))


def test_null_values_are_neither_trained_nor_scored(db, dsn):
    db.execute(SURVEY)
    result = train_quickly(
        dsn,
        "survey",
        null_values=["N/A", "-1", "", "1900-01-01"],
        column_null_values={"age": [999]},
    )

    assert (result.choices[0].kind, result.tokens["person"]) == ("key", 118)
    assert values_of(db, "answer") == {"yes", "no"}
    assert values_of(db, "age") == {"30", "40"}
    assert values_of(db, "rate") == {"1.5", "999"}
    assert values_of(db, "seen") == {"2020-01-01", "2021-01-01"}
    for column, nulls in {
        "person": {"N/A"},
        "answer": {"N/A", "", "-1"},
        "age": {"-1", "999"},
        "rate": {"-1.00"},
        "seen": {"1900-01-01"},
    }.items():
        for score in (
            f"ai_commonality({column})",
            f"sqldi.commonality('survey', '{column}', {column}::text)",
        ):
            query = f"SELECT {column}::text FROM survey WHERE {score} IS NULL"
            assert set(column_of(db, query)) == nulls


def test_flags_override_the_file(db, dsn, run_cli, tmp_path):
    db.execute(SURVEY)
    (tmp_path / "survey.toml").write_text(CONFIG)
    flags = ["--numeric", "rate", "--dimensions", 9, "--null-values", "rate=999,1.5"]
    result = run_cli("train", "survey", "--config", tmp_path / "survey.toml", *flags, "--dsn", dsn)

    assert result.returncode == 0, result.stderr
    assert dict(db.execute("SELECT column_name, tokens FROM sqldi.columns")) == {
        "person": 83,  # The others are left with no value.
        "answer": 2,
        "age": 2,
        "rate": 0,
    }
    assert value_of(db, "SELECT dimensions FROM sqldi.models") == 9
    assert value_of(db, "SELECT options -> 'epochs' FROM sqldi.models") == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_config_file_as_any_editor_saves_it(tmp_path, encoding, line_end):
    (tmp_path / "c.toml").write_text(CONFIG, encoding, newline=line_end)
    assert TrainOptions(**read_config(tmp_path / "c.toml")) == TrainOptions(
        key="person",
        ignore=["rate", "seen"],
        null_values=["N/A", "-1"],
        column_null_values={"age": ["999"]},
        epochs=0,
        dimensions=8,
    )


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"key = id", "line 1"),
        (b"epoch = 1", "Did you mean epochs"),
        (b"ignore = 'a,b'", "list of column names"),
        (b"key = 'caf\xe9'", "not UTF-8"),
    ],
)
def test_a_bad_config_file_is_named(tmp_path, content, phrase):
    (tmp_path / "c.toml").write_bytes(content)
    with pytest.raises(InputError, match=phrase) as raised:
        read_config(tmp_path / "c.toml")
    assert "c.toml" in raised.value.message


def test_the_first_token_definition_keeps_its_blanks(db, dsn):
    db.execute(SURVEY)
    db.execute("UPDATE survey SET answer = ' ' WHERE answer = 'no'")
    train_quickly(dsn, "survey")
    assert values_of(db, "answer") == {"yes", "N/A", "-1"}
    db.execute("UPDATE sqldi._models SET token_version = 1")
    refresh(dsn, "survey")
    assert values_of(db, "answer") == {"yes", "N/A", "-1", " "}
    db.execute("UPDATE sqldi._columns SET null_tokens = NULL")
    refresh(dsn, "survey")
    assert values_of(db, "answer") == {"yes", "N/A", "-1", " ", ""}
