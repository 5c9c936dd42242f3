"""Listing, deploying, dropping, exporting and importing."""

import json
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from typer.testing import CliRunner

from sqldi.cli.main import app
from sqldi.engines.run import refresh
from sqldi.errors import InputError, SqldiError
from sqldi.pg.relation import find_relation
from sqldi.store import parts
from sqldi.store.exporting import export_model
from sqldi.store.importing import import_model
from sqldi.store.model_file import open_model_file
from support.cli import assert_refused, run_cli
from support.databases import fresh_database
from support.models import refusal_of, train_quickly, value_of
from support.training import catalog_state

# Has an enum and a domain, whose OIDs differ between databases, a column that needs an origin,
# extreme numbers, text, null values and a column without values.
TICKETS = """
    CREATE TYPE mood AS ENUM ('calm', 'cross');
    CREATE DOMAIN price AS numeric;
    CREATE TABLE tickets AS
    SELECT 't' || i AS id, (enum_range(NULL::mood))[i % 2 + 1] AS mood,
           (ARRAY['é', 'n/a', E'a\\n"b', ''])[i % 4 + 1] AS desk, (i % 7 - 1)::price AS cost,
           1e25 + i % 5 AS serial, 1.1::float8 * 10 ^ (i % 3 * 250 - 250) AS size,
           'printer w' || i % 5 || ' w' || i % 3 AS body, NULL::int AS nothing
    FROM generate_series(1, 24) AS i
"""
KINDS = {
    "key": "id",
    "categorical": ("mood", "desk"),
    "numeric": ("cost", "serial", "size", "nothing"),
    "text": ("body",),
    "column_null_values": {"desk": ["n/a"], "cost": [-1]},
    "dimensions": 4,
}
SCORES = """
    SELECT ai_similarity(id, 't1'), ai_commonality(mood), ai_similarity(desk, mood),
           ai_commonality(cost), ai_commonality(serial), ai_commonality(size),
           ai_similarity(body, 'printer w1'), ai_commonality(nothing)
    FROM tickets ORDER BY id
"""
# Written by the first release from TICKETS and KINDS. Never replace it: add one per format.
FORMAT_1 = Path(__file__).with_name("format-1.sqldi")


def export_tickets(db, path, version=None):
    return export_model(db, find_relation(db, "tickets"), path, version)


def import_tickets(db, path):
    return import_model(db, find_relation(db, "tickets"), path)


def all_that_is_stored(db):
    """Every field of the deployed model but those that name it in one database."""
    vectors = value_of(db, "SELECT vector_table::text FROM sqldi.models WHERE deployed")
    local = "'{model_id, object, version, activity, label_ids}'::text[]"
    queries = [
        f"SELECT to_jsonb(m) - {local} FROM sqldi._listed_models m WHERE is_deployed",
        f"SELECT to_jsonb(c) - {local} FROM sqldi._readable_columns c ORDER BY column_id",
        f"SELECT v::text FROM {vectors} v ORDER BY column_id, token",
        SCORES,
        "SELECT * FROM sqldi.explain_similarity('tickets', 'id', 't1', 't2')",
        "SELECT * FROM sqldi.explain_commonality('tickets', 'mood', 'calm')",
    ]
    return [db.execute(query).fetchall() for query in queries]


@pytest.fixture(scope="module")
def source(server):
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute(TICKETS)
        train_quickly(dsn, "tickets", **KINDS)
        yield db


@pytest.fixture(scope="module")
def exported(source, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "tickets.sqldi"
    export_tickets(source, path)
    return path


@pytest.fixture
def target(db):
    db.execute(TICKETS)
    return db


def assert_import_is_refused(db, path, phrase):
    before = catalog_state(db)
    with pytest.raises(InputError, match=phrase) as raised:
        import_tickets(db, path)
    assert raised.value.hint
    assert catalog_state(db) == before


@pytest.mark.parametrize("chunk_bytes", [1, 500, 1 << 20])
def test_an_import_is_identical(source, target, tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(parts, "_CHUNK_BYTES", chunk_bytes)
    export_tickets(source, tmp_path / "model")
    assert import_tickets(target, tmp_path / "model") == 1
    assert all_that_is_stored(target) == all_that_is_stored(source)


def test_a_file_of_the_first_format_imports_and_refreshes(target, dsn):
    import_tickets(target, FORMAT_1)
    imported = target.execute(SCORES).fetchall()
    assert imported[0][0] == pytest.approx(1)
    target.execute("INSERT INTO tickets SELECT * FROM tickets")
    target.execute("UPDATE tickets SET id = 'u' WHERE ctid = '(0,25)'")

    assert refresh(dsn, "tickets").refreshed_from == 1
    assert value_of(target, "SELECT sqldi.similarity('tickets', 'id', 'u', 't1')") > 0.999
    assert value_of(target, "SELECT count(DISTINCT learned_at) FROM sqldi._models") == 1


def test_memory_does_not_grow_with_the_model(db, dsn, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_CHUNK_BYTES", 100_000)
    db.execute("CREATE TABLE tickets AS SELECT i AS id, i % 9 AS x FROM generate_series(1, 6000) i")
    train_quickly(dsn, "tickets", key="id", dimensions=256)
    tracemalloc.start()
    try:
        export_tickets(db, tmp_path / "model")
        import_tickets(db, tmp_path / "model")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "model").stat().st_size / 4


def contents(path):
    with open_model_file(path) as file:
        return file.manifest, [b"".join(chunk) for chunk in file.chunks(parts.VECTORS)]


def test_no_cut_or_changed_byte_changes_what_is_read(exported, tmp_path):
    whole, expected, path = exported.read_bytes(), contents(exported), tmp_path / "damaged"
    places = [*range(60), *range(60, len(whole), 37), *range(len(whole) - 160, len(whole))]
    for place in places:
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match="damaged"):
            contents(path)
    harmless = 0
    for place in places:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            assert contents(path) == expected
            harmless += 1  # A field of the archive that nothing reads, such as a date.
        except InputError:
            pass
    assert harmless < len(places) / 3


def rewritten(exported, path, changes=None, first_column=None, vectors=bytes):
    """A file with right checksums and wrong content."""
    manifest, (part,) = contents(exported)
    manifest["columns"][0] |= first_column or {}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest | (changes or {})))
        archive.writestr("vectors/1.pgcopy", vectors(part))
    return path


def test_a_wrong_file_is_refused_whole(target, exported, tmp_path):
    import_tickets(target, exported)
    for phrase, wrong in [
        ("format version 2", {"changes": {"format_version": 2, "parts": None}}),
        ("tokens of version 3", {"changes": {"token_version": 3}}),
        ("disagree", {"changes": {"row_centroid": [1]}}),
        ("another kind", {"changes": {"format": "other"}}),
        ("incomplete", {"changes": {"columns": [1]}}),
        ("incomplete", {"changes": {"source_rows": "many"}}),
        ("damaged", {"changes": {"learned_at": "once"}}),
        ("damaged", {"changes": {"options": {"seed": "x"}}}),
        ("damaged", {"changes": {"dimensions": 5}}),
        ("damaged", {"changes": {"parts": 2}}),
        ("disagree", {"changes": {"parts": 0}}),
        ("disagree", {"first_column": {"id": 99}}),
        ("disagree", {"first_column": {"centroid": [1]}}),
        ("disagree", {"first_column": {"cuts": [1]}}),
        ("damaged", {"first_column": {"kind": "odd"}}),
        ("does not know, 'odd'", {"changes": {"other_parts": {"odd": 0}}}),
        ("incomplete", {"changes": {"other_parts": [1]}}),
        ("damaged", {"first_column": {"tokens": None}}),
        ("damaged", {"vectors": lambda part: part[:-9]}),
        ("disagree", {"vectors": lambda part: part.replace(b"\3t11", b"\3t12")}),
    ]:
        assert_import_is_refused(target, rewritten(exported, tmp_path / "wrong", **wrong), phrase)
    assert_import_is_refused(target, tmp_path / "missing", "Cannot read")
    assert_import_is_refused(target, tmp_path, "not a regular file")


def test_columns_must_match_by_name_and_type(target, exported):
    target.execute("ALTER TABLE tickets RENAME desk TO table_; ALTER TABLE tickets ADD more int")
    target.execute("ALTER TABLE tickets ALTER size TYPE text")
    assert_import_is_refused(
        target, exported, 'no column "desk"; "size" is of type text, not float8'
    )
    target.execute("ALTER TABLE tickets ADD desk text, ALTER size TYPE float8 USING size::float8")
    assert import_tickets(target, exported) == 1


def test_a_failed_export_leaves_the_old_file(target, exported, tmp_path, monkeypatch):
    import_tickets(target, exported)
    path = tmp_path / "model"
    path.write_text("old")

    def no_space(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr("os.fsync", no_space)
        with pytest.raises(InputError, match="No space"):
            export_tickets(target, path)
    for wrong, phrase in [(tmp_path, "regular file"), (tmp_path / "no" / "x", "Cannot write")]:
        with pytest.raises(InputError, match=phrase):
            export_tickets(target, wrong)
    with pytest.raises(InputError, match="no model version 7"):
        export_tickets(target, path, 7)
    target.execute(f"TRUNCATE {value_of(target, 'SELECT vector_table::text FROM sqldi.models')}")
    with pytest.raises(SqldiError, match="damaged"):
        export_tickets(target, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_commands(target, dsn, exported, tmp_path):
    def sqldi(*arguments):
        command = [*map(str, arguments), "--dsn", dsn]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    def versions():
        listed = json.loads(sqldi("models", "--json"))
        return {model["version"]: model["deployed"] for model in listed}

    assert versions() == {}
    assert "version 1" in sqldi("import", "tickets", exported)
    assert "not deployed" in sqldi("import", "tickets", exported, "--no-deploy")
    assert versions() == {1: True, 2: False}
    assert "version 1" in sqldi("export", "tickets", tmp_path / "model")
    assert "version 2" in sqldi("export", "tickets", tmp_path / "model", "--version", 2)
    sqldi("deploy", "tickets", 2)
    assert versions() == {1: False, 2: True}
    sqldi("deploy", "tickets", 1)
    assert sqldi("models", "tickets").splitlines()[1].split()[:3] == ["tickets", "1", "yes"]
    assert_refused(run_cli("drop", "tickets", "--version", 1, "--dsn", dsn), "is deployed", "Hint")
    sqldi("drop", "tickets", "--version", 2)
    assert versions() == {1: True}
    assert value_of(target, "SELECT previous_model FROM sqldi._objects") is None
    for command in (["deploy", "tickets", 2], ["drop", "tickets", "--version", 2]):
        with pytest.raises(SqldiError, match="no model version 2"):
            sqldi(*command)
    assert "version 3" in sqldi("import", "tickets", exported)
    sqldi("drop", "tickets")
    assert not any(catalog_state(target).values())
    assert value_of(target, "SELECT count(*) FROM tickets") == 24


def test_a_version_that_is_being_deployed_is_not_dropped(target, dsn, exported):
    import_tickets(target, exported)
    import_tickets(target, exported)
    with psycopg.connect(dsn, autocommit=True) as other, ThreadPoolExecutor() as pool:
        with target.transaction():
            target.execute("SELECT sqldi.deploy('tickets', 1)")
            dropping = pool.submit(refusal_of, other, "SELECT sqldi.drop_version('tickets', 1)")
            blocked = f"SELECT pg_blocking_pids({other.info.backend_pid}) <> '{{}}'"
            while not (value_of(target, blocked) or dropping.done()):
                pass
        assert dropping.result().sqlstate == "55006"
