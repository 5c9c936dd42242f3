"""A change of type or of enum labels that loses nothing keeps the model, with the same scores."""

import pytest

import sqldi
from sqldi.engines.progress import Phase
from sqldi.engines.run import refresh, train
from sqldi.errors import SqldiError
from sqldi.options import TrainOptions
from support.dumps import dump_of, restored
from support.editions import connect
from support.models import column_of, refusal_of, train_quickly, value_of
from support.training import Once

TABLE = """
CREATE TYPE tier AS ENUM ('basic', 'plus', 'gold', 'none');
CREATE DOMAIN town AS text;
CREATE TABLE t AS
SELECT i AS id, (i % 7)::smallint AS code, ('p' || i % 3)::varchar(9) AS plan,
       ('s' || i % 4)::char(5) AS size, (i % 5 / 10.0)::real AS rate, ('c' || i % 6)::town AS city,
       (enum_range(NULL::tier))[1 + i % 4] AS tier, (i % 9 / 10.0)::real AS weight,
       i % 11 AS amount, DATE '2020-01-01' + i % 13 AS day
FROM generate_series(1, 90) AS i;
CREATE INDEX ON t (id); CREATE INDEX ON t (code); CREATE INDEX ON t (size);
CREATE INDEX ON t (tier); CREATE INDEX ON t (rate)
"""
LABELS = ["code", "plan", "size", "rate", "city", "tier"]
NUMBERS = ["weight", "amount", "day"]
OPTIONS = {
    "key": "id",
    "categorical": LABELS,
    "numeric": NUMBERS,
    "column_null_values": {"tier": ["none"], "rate": ["0.4"]},
}


def rename(*pairs):
    return "; ".join(f"ALTER TYPE tier RENAME VALUE '{old}' TO '{new}'" for old, new in pairs)


SWAP = rename(("plus", "x"), ("gold", "plus"), ("x", "gold"))
CHANGES = {
    "widened": """
        ALTER TABLE t ALTER id TYPE bigint, ALTER code TYPE numeric, ALTER plan TYPE text,
            ALTER size TYPE text, ALTER rate TYPE float8, ALTER city TYPE text,
            ALTER tier TYPE text, ALTER weight TYPE float8, ALTER amount TYPE numeric(9, 2),
            ALTER day TYPE timestamp;
        DROP TYPE tier, town""",
    "renamed": rename(("plus", "silver"), ("none", "unknown")),
    "swapped": SWAP,
    "name reused": rename(("plus", "silver")) + "; ALTER TYPE tier ADD VALUE 'plus' BEFORE 'basic'",
    "swapped, then text": f"{SWAP}; ALTER TABLE t ALTER tier TYPE text",
    "another enum": f"""
        {SWAP}; CREATE TYPE level AS ENUM ('none', 'plus', 'gold', 'basic');
        ALTER TABLE t ALTER tier TYPE level USING tier::text::level""",
}


@pytest.fixture
def db(edition_db, edition_dsn):
    edition_db.execute(TABLE)
    edition_db.execute("SELECT pg_stat_force_next_flush()")
    train_quickly(edition_dsn, "t", **OPTIONS)
    return edition_db


def answers(db, edition):
    """Values are named by their first row, so that answers compare whatever they are called."""
    queries = [
        f"SELECT sqldi.commonality('t', '{name}', {name}::text) FROM t WHERE id <= 4 ORDER BY id"
        for name in ["id", *LABELS, *NUMBERS]
    ]
    first_row = "SELECT min(id) FROM t WHERE tier::text = {}"
    queries += [
        f"""SELECT ({first_row.format("neighbor")}) + score
            FROM sqldi.most_similar('t', 'tier', (SELECT tier::text FROM t WHERE id = 1))""",
        f"""SELECT ({first_row.format("value")}) + (embedding::real[])[1]
            FROM sqldi.embeddings('t', 'tier') ORDER BY 1""",
        "SELECT score FROM sqldi.most_similar('t', 'rate', (SELECT min(rate)::text FROM t))",
        "SELECT contribution FROM sqldi.explain_similarity('t', 'id', '1', '2')",
        """SELECT share FROM t, sqldi.explain_commonality('t', 'tier', tier::text)
           WHERE id = 1 ORDER BY source_column""",
    ]
    if edition == "native":
        queries += [f"SELECT ai_commonality({n}) FROM t ORDER BY id" for n in [*LABELS, *NUMBERS]]
    found = [column_of(db, query) for query in queries]
    assert all(any(rows) for rows in found)
    return [value for rows in found for value in rows]


@pytest.mark.parametrize("change", CHANGES)
def test_the_scores_stay(db, edition_dsn, edition, change, tmp_path):
    before = pytest.approx(answers(db, edition), abs=1e-5)
    db.execute(CHANGES[change])
    assert answers(db, edition) == before
    assert value_of(db, "SELECT status FROM sqldi.objects") == "ok"
    if change == "name reused":
        assert value_of(db, "SELECT sqldi.commonality('t', 'tier', 'plus')") is None

    with sqldi.connect(edition_dsn) as database:
        model = database.model("t")
        for name in ("tier", "rate"):
            own, other = column_of(db, f"SELECT {name} FROM t WHERE id IN (1, 2) ORDER BY id")
            found = model.most_similar(own, column=name)
            assert other in list(found[name])
            assert found["rows"].all()
        database.export_model("t", tmp_path / "t.sqldi")
        database.import_model("t", tmp_path / "t.sqldi")
    assert answers(db, edition) == before

    db.execute("SELECT sqldi.deploy('t', 1)")
    assert answers(db, edition) == before
    assert refresh(edition_dsn, "t").unlearned_tokens == 0
    assert answers(db, edition) == before


@pytest.mark.parametrize("change", ["widened", "swapped", "name reused"])
def test_a_dump_keeps_them(db, edition_dsn, edition_server, edition, change):
    before = pytest.approx(answers(db, edition), abs=1e-5)
    db.execute(CHANGES[change])
    if edition == "portable" and change == "name reused":
        db.execute("SELECT sqldi.follow_ddl()")
    with restored(edition_server, dump_of(edition_server, edition_dsn)) as (copy, _):
        assert answers(copy, edition) == before


def test_a_file_fits_a_widened_table(db, edition_dsn, edition, tmp_path):
    before = pytest.approx(answers(db, edition), abs=1e-5)
    with sqldi.connect(edition_dsn) as database:
        database.export_model("t", tmp_path / "t.sqldi")
        db.execute(CHANGES["widened"])
        assert database.import_model("t", tmp_path / "t.sqldi")
    assert answers(db, edition) == before


@pytest.mark.parametrize("edition", ["native"], indirect=True, scope="module")
def test_the_ranked_scan_goes_on(db, edition):
    query = "SELECT ai_commonality({}) FROM t ORDER BY 1 DESC NULLS LAST LIMIT 80"
    queries = [query.format(name) for name in ("id", "code", "size", "tier")]
    before = [column_of(db, query) for query in queries]
    db.execute("SET enable_seqscan = off; SET enable_sort = off")
    for change in ("swapped", "widened"):
        db.execute(CHANGES[change])
        assert [column_of(db, query) for query in queries] == before
        assert all("Ranked By" in str(column_of(db, f"EXPLAIN {query}")) for query in queries)


def test_a_swap_under_an_old_snapshot_can_be_retried(db, edition_dsn):
    with connect(edition_dsn) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        db.execute(SWAP)
        refusal = refusal_of(reader, "SELECT sqldi.commonality('t', 'tier', 'plus')")
        assert refusal.sqlstate == "40001"


def test_a_swap_during_training_fails_the_run(db, edition_dsn):
    swapping = Once(Phase.ENCODE, lambda: db.execute(SWAP))
    with pytest.raises(SqldiError, match="renamed during training"):
        train(edition_dsn, "t", TrainOptions(**OPTIONS, epochs=0), swapping)


def test_python_answers_beside_a_lost_column(db, edition_dsn, tmp_path):
    db.execute("ALTER TABLE t ALTER amount TYPE json USING to_json(amount)")
    with sqldi.connect(edition_dsn) as database:
        assert len(database.model("t").most_similar(1)) == 10
        refresh(edition_dsn, "t")
        database.export_model("t", tmp_path / "t.sqldi")
        database.import_model("t", tmp_path / "t.sqldi")
    assert "amount" not in column_of(db, "SELECT column_name FROM sqldi.columns WHERE deployed")


def test_a_refresh_needs_a_column_to_learn_from(db, edition_dsn):
    db.execute("ALTER TABLE t " + ", ".join(f"DROP {name}" for name in LABELS + NUMBERS))
    with pytest.raises(SqldiError, match="dropped or changed"):
        refresh(edition_dsn, "t")
    assert column_of(db, "SELECT * FROM sqldi.explain_similarity('t', 'id', '1', '2')")
